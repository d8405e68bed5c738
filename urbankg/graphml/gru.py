"""A GRU cell that is quick for many nodes on the CPU, where torch's own works on slices."""

from typing import Any

import torch
from torch import Tensor, nn

MANY = 500


class GatedUpdate(nn.GRUCell):
    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        if hx is None or hx.is_cuda or len(hx) < MANY:
            return super().forward(input, hx)
        return _Update.apply(input, hx, self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)


class _Update(torch.autograd.Function):
    """With the letters of `nn.GRUCell`: r resets, z keeps, n is new, and q is the state's part in
    n. It works in place where it can, as the time goes to reading and writing memory."""

    @staticmethod
    def forward(
        context: Any, x: Tensor, h: Tensor, w: Tensor, u: Tensor, b: Tensor, c: Tensor
    ) -> Tensor:
        (wr, wz, wn), (ur, uz, un) = w.T.chunk(3, 1), u.T.chunk(3, 1)
        (br, bz, bn), (cr, cz, cn) = b.chunk(3), c.chunk(3)
        r = torch.addmm(br + cr, x, wr).addmm_(h, ur).sigmoid_()
        z = torch.addmm(bz + cz, x, wz).addmm_(h, uz).sigmoid_()
        q = torch.addmm(cn, h, un)
        # tanh(x) is 2 sigmoid(2x) - 1, which takes a quarter of the time.
        n = torch.addmm(2 * bn, x, 2 * wn).addcmul_(r, q, value=2).sigmoid_().mul_(2).sub_(1)
        context.save_for_backward(x, h, w, u, r, z, q, n)
        return torch.lerp(n, h, z)

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, ...]:
        x, h, w, u, r, z, q, n = context.saved_tensors
        # Side by side, so that x's three parts and h's three each need one product.
        slopes = x.new_empty(len(x), 4 * h.shape[1])
        dn, dr, dz, dq = slopes.chunk(4, 1)
        dh = slope * z
        passed = slope - dh
        torch.mul((h - n).mul_(passed), z, out=dz)
        torch.ops.aten.tanh_backward(passed, n, grad_input=dn)
        torch.mul(dn, r, out=dq)
        torch.mul(torch.addcmul(q, q, r, value=-1, out=passed), dq, out=dr)
        gate, sums = h.shape[1], slopes.sum(0)
        of_x, of_h = slopes[:, :-gate], slopes[:, gate:]
        return (
            of_x @ w.roll(gate, 0),
            dh.addmm_(of_h, u),
            (of_x.T @ x).roll(-gate, 0),
            of_h.T @ h,
            sums[:-gate].roll(-gate),
            sums[gate:],
        )
