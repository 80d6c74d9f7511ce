import pytest
import torch

from melserve.models.training.teacher_forcing.repeated import repeated_product


@pytest.mark.parametrize("shape", [(5, 5), (3, 5, 5)])
def test_gradients_equal_autograds_own(shape):
    torch.manual_seed(0)
    matrix, first = torch.randn(shape, requires_grad=True), torch.randn(3, 5, requires_grad=True)
    gradients = []
    for product in (repeated_product(matrix, torch.float32), lambda x: (x[:, None] @ matrix)[:, 0]):
        rows = first
        for _ in range(4):
            rows = product(rows).tanh()
        gradients.append(torch.autograd.grad(rows.square().sum(), (matrix, first)))
    torch.testing.assert_close(*gradients)
