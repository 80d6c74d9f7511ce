"""A stage as ONNX Runtime should see it: some of torch's functions are traded for faster ones."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from melserve.models.audio import fourier as torch_fourier
from melserve.models.layers import window_product
from melserve.models.stages import Stage
from melserve.service.engine.backends.onnx import fourier
from melserve.service.engine.backends.onnx.int8 import int8_layers, int8_product


def _lstm(sequence: Tensor, _: Any, weights: list[Tensor], *__: Any) -> tuple[Tensor, ...]:
    """One layer and one direction, batch first, from a zero state. Torch would unroll it."""
    batch, length, width = *sequence.shape[:2], weights[1].shape[1]
    ahead, looped, *biases = (
        torch.cat([weight.chunk(4)[gate] for gate in (0, 3, 1, 2)])[None] for weight in weights
    )
    states = torch.onnx.ops.symbolic(
        "LSTM",
        (sequence.transpose(0, 1), ahead, looped, torch.cat(biases, 1)),
        {"hidden_size": width},
        dtype=torch.float32,
        shape=(length, 1, batch, width),
    )
    return states[:, 0].transpose(0, 1), states[-1], states[-1]  # nothing reads the last two


def _convolution(sequence: Tensor, weight: Tensor) -> Tensor:
    image, kernels = (
        sequence[:, None].permute(0, 3, 1, 2),
        weight.unflatten(1, (sequence.shape[2], 1, -1)),
    )
    output = functional.conv2d(image, kernels, padding=(0, kernels.shape[3] // 2))
    return output.permute(0, 2, 3, 1).squeeze(1)


_REPLACEMENTS: dict[Any, Any] = {
    window_product: _convolution,
    torch_fourier.real_fft: fourier.real_fft,
    torch_fourier.inverse_real_fft: fourier.inverse_real_fft,
    torch.lstm: _lstm,
}


class _Lowering(TorchFunctionMode):
    def __init__(self, lowered: "Lowered") -> None:
        self._stage, self._layers = lowered.stage, iter(lowered.int8)

    def __torch_function__(
        self, function: Any, _: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        product = int8_product(self._stage, function, arguments, options or {})
        if product is None or self._stage.int8 is None:
            return _REPLACEMENTS.get(function, function)(*arguments, **(options or {}))
        outputs = next(self._layers).forward(product, self._stage.int8.scaling)
        return outputs if function is functional.linear else outputs[:, None].permute(0, 3, 1, 2)


class Lowered(nn.Module):
    """All that differs between voices of one shape, or between processors, is a weight of this."""

    def __init__(self, stage: Stage, calls: Sequence[Sequence[Tensor]]) -> None:
        super().__init__()
        self.stage, self.int8 = stage, nn.ModuleList(int8_layers(stage, calls))

    def weights(self) -> dict[str, Tensor]:
        return dict([*self.named_parameters(), *self.named_buffers()])

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        with _Lowering(self):
            outputs: tuple[Tensor, ...] = self.stage(*inputs)
        return outputs
