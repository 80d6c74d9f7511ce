"""Muon (Jordan and others, 2024): momentum, made orthogonal by Newton-Schulz iteration.

Torch's own always iterates in bf16, which is very slow on a CPU without instructions for it, and
takes the matrices one at a time.
"""

from collections import defaultdict

import torch
from torch import Tensor

MOMENTUM = 0.95
ITERATIONS, (LINEAR, CUBIC, QUINTIC) = 5, (3.4445, -4.7750, 2.0315)
ADAM_SIZE = 0.2  # the root mean square of a typical Adam update, so that one rate suits both


def _orthogonal(updates: Tensor) -> Tensor:
    """[matrices, rows, columns] of unit norm, with no more rows than columns."""
    for _ in range(ITERATIONS):
        gram = updates @ updates.mT
        gram = torch.baddbmm(gram, gram, gram, beta=CUBIC, alpha=QUINTIC)
        updates = torch.baddbmm(updates, gram, updates, beta=LINEAR)
    return updates


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: list[Tensor], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__([{"params": matrices}], {"lr": 0.0})
        self._weight_decay, self._dtype = weight_decay, dtype
        self._by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for matrix in matrices:
            self._by_shape[matrix.shape].append(matrix)

    def _compute_directions(self, matrices: list[Tensor]) -> Tensor:
        """Update the momenta, and return the stacked Nesterov directions, each of unit norm."""
        gradients = []
        momenta = []
        for matrix in matrices:
            assert matrix.grad is not None
            state = self.state[matrix]
            if not state:
                state["momentum_buffer"] = torch.zeros_like(matrix)
            gradients.append(matrix.grad)
            momenta.append(state["momentum_buffer"])
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        directions = torch.stack(gradients).lerp_(torch.stack(momenta), MOMENTUM)
        norms = directions.norm(dim=(1, 2), keepdim=True)
        return directions.div_(norms.clamp(min=1e-7)).to(self._dtype)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Launch a fixed number of kernels per matrix shape. `lr` may be a tensor."""
        learning_rate = self.param_groups[0]["lr"]
        for (rows, columns), matrices in self._by_shape.items():
            updates = self._compute_directions(matrices)
            updates = _orthogonal(updates.mT).mT if rows > columns else _orthogonal(updates)
            changes = torch.stack(matrices).mul_(self._weight_decay)
            changes.add_(updates, alpha=ADAM_SIZE * max(rows, columns) ** 0.5)
            torch._foreach_sub_(matrices, changes.mul_(learning_rate).unbind())
