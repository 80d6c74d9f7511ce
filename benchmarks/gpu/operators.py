"""Counting a call's operators, its casts of weights, and the bytes that the operators move."""

from collections import Counter

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_ALLOCATIONS = ("empty", "new_empty", "empty_like", "empty_strided")


def _get_address(tensor):
    return tensor.untyped_storage().data_ptr()


class OperatorCounter(TorchDispatchMode):
    """Views and allocations launch nothing, so they are not counted. Nor are Triton's kernels."""

    def __init__(self, weights):
        super().__init__()
        self.names = Counter()
        self.byte_count = 0
        self.weight_cast_count = 0
        self._weight_addresses = {_get_address(weight) for weight in weights if weight.numel()}

    @property
    def operator_count(self):
        return self.names.total()

    def __torch_dispatch__(self, function, _, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        inputs = [leaf for leaf in tree_leaves(arguments) if torch.is_tensor(leaf)]
        outputs = [leaf for leaf in tree_leaves(result) if torch.is_tensor(leaf)]
        name = function.overloadpacket.__name__
        is_view = {*map(_get_address, outputs)} <= {*map(_get_address, inputs)}
        if name not in _ALLOCATIONS and (function._schema.is_mutable or not is_view):
            self.names[name] += 1
            self.byte_count += sum(tensor.nbytes for tensor in (*inputs, *outputs))
            if name == "_to_copy" and _get_address(inputs[0]) in self._weight_addresses:
                self.weight_cast_count += 1
        return result


def count_operators(run, weights=()):
    """Under no_grad, unlike under inference_mode, composite operators are seen as their parts."""
    with torch.no_grad(), OperatorCounter(weights) as counter:
        run()
    return counter
