"""An LSTM cell as one matrix product, which is what a fast path can quantise."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from melserve.models.layers import dropout, in_fp32


@contextmanager
def lstm_precision(sequence: Tensor) -> Iterator[Tensor]:
    """Gives the sequence for a whole LSTM to read. Under any autocast cuDNN's would run in fp16,
    where a third of the gates' gradients round to zero, so on a GPU it runs in fp32."""
    if sequence.is_cuda:
        with in_fp32(sequence.device):
            yield sequence.float()
    else:
        yield sequence


class LstmCell(nn.Module):
    """Columns are [inputs, hidden]; rows are the gates in torch's order (i, f, g, o)."""

    def __init__(self, inputs: int, width: int, dropout: float, zoneout: float) -> None:
        super().__init__()
        self.gates = nn.Linear(inputs + width, 4 * width)
        self.width, self.dropout, self.zoneout = width, dropout, zoneout

    def forward(self, inputs: list[Tensor], hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        return self.advance(self.gates(torch.cat([*inputs, hidden], -1)).float(), hidden, cell)

    def advance(self, gates: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        """The next hidden and cell states, from the gates before their activations."""
        admit, keep, _, emit = gates.sigmoid().chunk(4, -1)
        candidate = gates[:, 2 * self.width : 3 * self.width].tanh()
        new_cell = torch.addcmul(keep * cell, admit, candidate)
        return self.regularise(hidden, cell, emit * new_cell.tanh(), new_cell)

    def regularise(
        self, hidden: Tensor, cell: Tensor, new_hidden: Tensor, new_cell: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Apply zoneout and dropout to the new states."""
        if self.zoneout:
            new_hidden, new_cell = self._zone(hidden, new_hidden), self._zone(cell, new_cell)
        if self.training and self.dropout:
            new_hidden = dropout(new_hidden, self.dropout)
        return new_hidden, new_cell

    def _zone(self, old: Tensor, new: Tensor) -> Tensor:
        if self.training:
            return torch.where(torch.rand_like(new) < self.zoneout, old, new)
        return torch.lerp(new, old, self.zoneout)
