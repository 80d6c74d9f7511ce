"""A stand-in for torch.cuda's streams and graphs, so that the GPU backend runs on a CPU.

As on a GPU, a graph holds the operations that were captured, with their very tensors, and a
replay runs no Python of the network's. It says nothing of timing, or of work that overlaps.
"""

import weakref
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from melserve.service.engine import engine
from melserve.service.engine.backends.cuda import backend, gpu


def _zero_indices(tensor):
    return torch.zeros_like(tensor) if tensor.dtype == torch.int64 else tensor


class _Recorder(TorchDispatchMode):
    def __init__(self, operations):
        super().__init__()
        self.operations = operations

    def __torch_dispatch__(self, function, _, arguments=(), options=None):
        if function in (torch.ops.aten.item.default, torch.ops.aten._local_scalar_dense.default):
            raise RuntimeError("operation not permitted when stream is capturing")
        # A capture reads and writes no values: its inputs may be stale, or in use by a replay.
        if function._schema.is_mutable:
            result = arguments[0]
        elif function.is_view:
            result = function(*arguments, **(options or {}))
        else:
            result = function(
                *tree_map_only(torch.Tensor, _zero_indices, arguments), **(options or {})
            )
        self.operations.append((function, arguments, options or {}, tree_leaves(result)))
        return result


class Event:
    def __init__(self, blocking):
        pass

    def record(self, stream):
        pass

    def synchronize(self):
        pass


class SimulatedCuda:
    """What the backend did. Each capture is said to take `graph_bytes` more of its pool."""

    def __init__(self):
        self.capture_count = 0
        self.destroyed_count = 0
        self.reserved_bytes = 0
        self.graph_bytes = 0

    def count_destruction(self):
        self.destroyed_count += 1


class CudaGraph:
    def __init__(self, cuda):
        self.operations = []
        self._cuda = cuda
        self._recorder = _Recorder(self.operations)
        weakref.finalize(self, cuda.count_destruction)

    def capture_begin(self, pool, capture_error_mode):
        self._cuda.capture_count += 1
        self._cuda.reserved_bytes += self._cuda.graph_bytes
        self._recorder.__enter__()

    def capture_end(self):
        self._recorder.__exit__(None, None, None)

    @torch.inference_mode()
    def replay(self):
        for function, arguments, options, recorded in self.operations:
            results = tree_leaves(function(*arguments, **options))
            for old, new in zip(recorded, results, strict=True):
                if torch.is_tensor(old) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


@contextmanager
def simulated_cuda(kind=backend.CudaBackend):
    """Within it, an engine on the CPU with the default precision gets that backend."""
    cuda = SimulatedCuda()
    choose_backend = engine.choose_backend
    stand_ins = {
        "Stream": lambda device, priority: object(),
        "Event": Event,
        "stream": nullcontext,
        "graph_pool_handle": object,
        "CUDAGraph": partial(CudaGraph, cuda),
        "get_device_properties": lambda _: SimpleNamespace(total_memory=80 * 2**30),
        "reset_peak_memory_stats": lambda _: None,
        "memory_allocated": lambda _: 0,
        "max_memory_allocated": lambda _: cuda.graph_bytes,
        "memory_reserved": lambda _: cuda.reserved_bytes,
    }

    def choose_simulated(device, precision, *arguments):
        return (
            kind(device) if precision == "auto" else choose_backend(device, precision, *arguments)
        )

    with ExitStack() as stack:
        stack.callback(gpu.get_gpu.cache_clear)
        stack.enter_context(patch.dict(backend._shared_graphs))
        stack.enter_context(patch.multiple(torch.cuda, **stand_ins))
        stack.enter_context(patch.object(engine, "choose_backend", choose_simulated))
        yield cuda
