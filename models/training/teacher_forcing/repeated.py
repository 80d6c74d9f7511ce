"""A matrix that multiplies at every step of a teacher-forced loop.

Autograd would form the matrix's whole gradient at each step and add them up, which is most of a
training step's time. Here the steps only collect their terms, and one product sums them.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Product = Callable[[Tensor], Tensor]
ProductTerms = list[tuple[Tensor, Tensor]]  # each step's input, and its output's gradient


def _times(matrix: Tensor) -> Product:
    if matrix.ndim == 3:
        return lambda rows: torch.bmm(rows[:, None], matrix)[:, 0]
    if matrix.is_cpu and matrix.dtype == torch.bfloat16:
        # oneDNN would otherwise lay the matrix out anew for each product.
        packed = torch.ops.mkldnn._reorder_linear_weight(matrix.T.contiguous(), 16)
        return lambda rows: torch.ops.mkldnn._linear_pointwise(rows, packed, None, "none", [], "")
    return lambda rows: rows @ matrix


class _Total(torch.autograd.Function):
    """Every step depends on its output, so its backward pass runs after all of theirs."""

    @staticmethod
    def forward(context: Any, matrix: Tensor, terms: ProductTerms) -> Tensor:
        context.terms, context.by_row = terms, matrix.ndim == 3
        return matrix.new_empty(0)

    @staticmethod
    def backward(context: Any, _: Tensor) -> tuple[Tensor, None]:
        inputs, gradients = (torch.stack(part, 1) for part in zip(*context.terms, strict=True))
        context.terms.clear()
        if not context.by_row:
            inputs, gradients = inputs.flatten(0, 1), gradients.flatten(0, 1)
        return (gradients.mT @ inputs).mT, None


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        rows: Tensor,
        _total: Tensor,
        ahead: Product,
        back: Product,
        terms: ProductTerms,
    ) -> Tensor:
        context.save_for_backward(rows)
        context.back, context.terms = back, terms
        return ahead(rows)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        context.terms.append((context.saved_tensors[0], gradient))
        return context.back(gradient.contiguous()), None, None, None, None


def repeated_product(matrix: Tensor, dtype: torch.dtype) -> Product:
    """Of [batch, inputs] with [inputs, outputs], or with a batch of such, one for each row."""
    terms: ProductTerms = []
    matrix = matrix.to(dtype)
    total = _Total.apply(matrix, terms)
    ahead, back = _times(matrix.detach()), _times(matrix.detach().mT)
    step: Callable[..., Tensor] = _Step.apply
    return lambda rows: step(rows.to(dtype), total, ahead, back, terms)
