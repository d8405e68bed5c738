"""Sparse products as `embedding_bag`, which is one quick kernel on the CPU and on CUDA."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class SparseRows(NamedTuple):
    """A matrix in compressed rows. Without `values`, its entries are ones."""

    offsets: Tensor
    """(rows + 1)"""
    columns: Tensor
    values: Tensor | None = None
    transposed: "SparseRows | None" = None
    """Needed for gradients: `embedding_bag`'s own would sort the entries at every call."""

    def __matmul__(self, dense: Tensor) -> Tensor:
        if dense.requires_grad and torch.is_grad_enabled():
            return _Product.apply(self, dense)
        return functional.embedding_bag(
            self.columns,
            dense.detach().contiguous(),
            self.offsets,
            mode="sum",
            per_sample_weights=self.values,
            include_last_offset=True,
        )


def tally(keys: Tensor, size: int) -> Tensor:
    """As `bincount`, which on CUDA would wait for the card to learn the size."""
    return keys.new_zeros(size).index_add_(0, keys, torch.ones_like(keys))


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, matrix: SparseRows, dense: Tensor) -> Tensor:
        context.transposed = matrix.transposed
        return matrix @ dense

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[None, Tensor]:
        return None, context.transposed @ slope
