"""An LSTM cell over a sequence whose inputs, or some of them, are known ahead."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from melserve.models.tacotron2.lstm import LstmCell, lstm_precision
from melserve.models.training.teacher_forcing.repeated import repeated_product

CellStep = Callable[[list[Tensor], Tensor, Tensor], tuple[Tensor, Tensor]]


def given(lstm: LstmCell, known: Tensor) -> tuple[tuple[Tensor, ...], CellStep]:
    """For a first input [batch, steps, inputs] that is known ahead, as in teacher forcing.

    Returns its share of each step's gates, and a step that takes that share in its place.
    """
    width = known.shape[-1]
    ahead, looped = lstm.gates.weight.split([width, lstm.gates.in_features - width], 1)
    shares = functional.linear(known, ahead, lstm.gates.bias)
    product = repeated_product(looped.T, shares.dtype)

    def step(inputs: list[Tensor], hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        gates = inputs[0].float() + product(torch.cat([*inputs[1:], hidden], -1))
        return lstm.advance(gates, hidden, cell)

    return shares.unbind(1), step


def unroll(lstm: LstmCell, sequence: Tensor) -> Tensor:
    """[batch, steps, inputs] to [batch, steps, width], from a zero state."""
    hidden = cell = torch.zeros(len(sequence), lstm.width, device=sequence.device)
    if sequence.is_cpu or lstm.zoneout or (lstm.training and lstm.dropout):
        (shares, step), outputs = given(lstm, sequence), []
        for share in shares:
            hidden, cell = step([share], hidden, cell)
            outputs.append(hidden)
        return torch.stack(outputs, 1)
    # Nothing alters the state between steps, so cuDNN can run them all.
    matrices = lstm.gates.weight.split([sequence.shape[-1], lstm.width], 1)
    bias = lstm.gates.bias
    weights = [*(matrix.contiguous() for matrix in matrices), bias, torch.zeros_like(bias)]
    state = (hidden[None], cell[None])
    with lstm_precision(sequence) as sequence:
        return torch.lstm(sequence, state, weights, True, 1, 0.0, lstm.training, False, True)[0]
