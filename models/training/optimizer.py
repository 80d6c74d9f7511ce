"""Muon for the weight matrices and AdamW for the rest, with one schedule."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from melserve.models.training.muon import Muon
from melserve.models.training.precision import product_type
from melserve.models.training.settings import Hyperparameters

SMALLEST_MATRIX = 32  # narrower ones, like depthwise kernels, gain nothing from Muon
SLICE_ROWS = 256  # Muon's cost grows with the square of a matrix's shorter side


def rate_at(step: int, total_steps: int | None, settings: Hyperparameters) -> float:
    """Warm up, hold, then fall linearly to zero. The total is unknown while a run is timed."""
    left = 1.0 if total_steps is None else (1 - step / total_steps) / settings.decay_share
    return settings.rate * min(1.0, (step + 1) / settings.warm_up_steps, left)


def _slices(weight: Tensor) -> tuple[Tensor, ...]:
    matrix = weight.flatten(1)
    return matrix.chunk(
        math.ceil(len(matrix) / SLICE_ROWS) if min(matrix.shape) > SLICE_ROWS else 1
    )


class Optimizer:
    def __init__(
        self, network: nn.Module, settings: Hyperparameters, capturable: bool = False
    ) -> None:
        """With `capturable`, `apply_gradients` can be recorded in a CUDA graph."""
        self._settings = settings
        self._matrices: list[tuple[Tensor, tuple[Tensor, ...]]] = []
        others = []
        for name, weight in network.named_parameters():
            inner = weight.ndim > 1 and "embedding" not in name and "head" not in name
            if inner and min(weight.flatten(1).shape) >= SMALLEST_MATRIX:
                # Muon takes only 2-D tensors: it updates views that share the weight's memory.
                self._matrices.append((weight, _slices(weight.detach().view(len(weight), -1))))
            elif weight.requires_grad:
                others.append(weight)
        views = [view for _, slices in self._matrices for view in slices]
        dtype = product_type(others[0].device, settings.mixed_precision)
        self._parts: list[torch.optim.Optimizer] = [
            Muon(views, settings.weight_decay, dtype),
            torch.optim.AdamW(
                others, betas=(0.9, 0.98), weight_decay=0.0, fused=True, capturable=capturable
            ),
        ]

    def step(self, step: int, total_steps: int | None) -> None:
        self.apply_gradients(rate_at(step, total_steps, self._settings))

    def apply_gradients(self, learning_rate: float | Tensor) -> None:
        for weight, views in self._matrices:
            assert weight.grad is not None
            for view, gradient in zip(views, _slices(weight.grad), strict=True):
                view.grad = gradient
        for part in self._parts:
            part.param_groups[0]["lr"] = learning_rate
            part.step()

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)
