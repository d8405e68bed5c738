"""The GCNN: PATCHY-SAN (Niepert et al., 2016), two convolutions over canonical receptive fields."""

from torch import Tensor, nn

FILTERS = 64


class FieldConvolution(nn.Module):
    def __init__(self, width: int, fields: int, field_size: int) -> None:
        super().__init__()
        # A convolution whose stride is its kernel, one field, is a dense layer applied to each.
        self.within = nn.Linear(field_size * width, FILTERS)
        self.across = nn.Conv1d(FILTERS, FILTERS, kernel_size=3)
        self.outputs = FILTERS * (fields - 2)

    def forward(self, states: Tensor, fields: Tensor) -> Tensor:
        """(N, width) and (B, fields, field_size), where N stands for no node -> (B, outputs)."""
        padded = nn.functional.pad(states, (0, 0, 0, 1))
        patches = padded.index_select(0, fields.flatten()).view(*fields.shape[:2], -1)
        # The second is a dense layer over windows, which has less to set up than `conv1d`.
        windows = self.within(patches).relu().unfold(1, 3, 1).flatten(2)
        maps = nn.functional.linear(windows, self.across.weight.flatten(1), self.across.bias)
        return maps.relu().transpose(1, 2).flatten(1)
