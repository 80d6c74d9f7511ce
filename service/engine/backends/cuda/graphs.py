"""A stage's CUDA graphs, which all voices of its shape share."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from melserve.models.stages import Stage
from melserve.service.engine.backends.cuda.gpu import Gpu
from melserve.service.engine.backends.cuda.shapes import Shape
from melserve.service.engine.backends.cuda.weights import get_weights
from melserve.service.engine.backends.eager import check_outputs
from melserve.service.engine.batching import collate
from melserve.service.engine.runners.base import Array, Call

ALIGNMENT = 256  # bytes; CUDA's fastest kernels need that of a tensor's start
PADDING_VALUE = 1  # fills unused rows; it is valid as a token, a length, an index and a factor

Columns = Sequence[Any]  # for each input, its rows: an array, or a sequence of unpadded ones
StageFunction = Callable[..., Sequence[Tensor]]  # takes the stage, and then its inputs


class CapturedGraph(NamedTuple):
    """The graph copies `inputs` to the device, runs the stage, and copies back into `outputs`."""

    shape: Shape
    graph: torch.cuda.CUDAGraph
    inputs: Sequence[Array]
    outputs: Sequence[Array]


def _compute_offsets(tensors: Iterable[Tensor]) -> list[int]:
    """Return each tensor's byte offset in a buffer that holds them in turn, and then their end."""
    offsets = [0]
    for tensor in tensors:
        offsets.append(offsets[-1] + math.ceil(tensor.nbytes / ALIGNMENT) * ALIGNMENT)
    return offsets


def _create_views(buffer: Tensor, templates: Sequence[Tensor]) -> list[Tensor]:
    return [
        buffer[offset : offset + template.nbytes].view(template.dtype).view(template.shape)
        for offset, template in zip(_compute_offsets(templates), templates, strict=False)
    ]


def _fill_input(target: Array, rows: Sequence[Any]) -> None:
    if target.ndim == 1:
        target[: len(rows)] = rows
    else:
        for index, row in enumerate(rows):
            target[index, : len(row)] = row
            if len(row) < target.shape[1]:
                target[index, len(row) :] = 0
    if len(rows) < len(target):
        target[len(rows) :] = PADDING_VALUE


class StageGraphs:
    """Runs `function` on `stage` with any voice's weights, which it copies into `stage` first."""

    def __init__(self, stage: Stage, function: StageFunction, gpu: Gpu) -> None:
        self.stage = stage
        self.function = partial(function, stage)
        self.graphs: list[CapturedGraph] = []  # ascending by length, and then by batch size
        self.call_counts: Counter[str] = Counter()  # "replayed", and "launched" without a graph
        self._gpu = gpu
        self._stream = gpu.get_stream(stage.name)
        self._weights = [weight for weight in get_weights(stage) if weight.numel()]
        self._loaded_weights: Sequence[Tensor] | None = None
        self._varying_inputs = {
            axes[0]: index
            for index, (axes, _) in enumerate(stage.inputs.values())
            if axes and isinstance(axes[0], str)
        }

    @torch.inference_mode()
    def capture(self, shapes: Sequence[Shape], step_count: int) -> None:
        """Capture each of `shapes` that the memory limits allow."""
        graphs: dict[int, CapturedGraph] = {}
        # The largest go first, so that the others fit into the scratch memory that those leave.
        sizes = [shape.batch_size * max(shape.lengths.values()) for shape in shapes]
        for index in sorted(range(len(shapes)), key=sizes.__getitem__, reverse=True):
            try:
                if graph := self._capture_shape(shapes[index], step_count):
                    graphs[index] = graph
            except torch.OutOfMemoryError:
                continue  # such a batch is run in parts
        self.graphs = [graphs[index] for index in sorted(graphs)]

    def _create_inputs(self, shape: Shape, step_count: int) -> list[Tensor]:
        inputs = list(self.stage.inputs.values())
        if self.stage.is_recurrent:
            inputs[-1] = inputs[-1]._replace(axes=(step_count, *inputs[-1].axes))
        return [
            torch.full(shape.resolve(axes), PADDING_VALUE, dtype=dtype, device=self._gpu.device)
            for axes, dtype in inputs
        ]

    def _capture_shape(self, shape: Shape, step_count: int) -> CapturedGraph | None:
        # A plain call comes first: the libraries choose and load their kernels outside a capture.
        inputs = self._create_inputs(shape, step_count)
        expected: list[Tensor] = []
        scratch_bytes = self._gpu.measure_peak_bytes(
            lambda: expected.extend(self.function(*inputs))
        )
        offsets = _compute_offsets([*inputs, *expected])
        buffer = self._stream.host_buffer
        if offsets[-1] > len(buffer):
            return None
        views = _create_views(buffer, [*inputs, *expected])

        def run() -> None:
            uploaded = buffer[: offsets[len(inputs)]].to(
                self._gpu.device, non_blocking=True, copy=True
            )
            outputs = self.function(*_create_views(uploaded, inputs))
            for target, output in zip(views[len(inputs) :], outputs, strict=True):
                target.copy_(output, non_blocking=True)

        graph = self._gpu.capture_graph(run, self._stream, scratch_bytes + offsets[-1])
        if graph is None:
            return None
        arrays = [view.numpy() for view in views]
        captured = CapturedGraph(shape, graph, arrays[: len(inputs)], arrays[len(inputs) :])
        first_row = expected[0][:1].cpu()
        with self._stream.lock:
            for array in captured.inputs:
                array.fill(PADDING_VALUE)
            captured.outputs[0][0] = 0
            self._stream.run(graph.replay)
            check_outputs([views[len(inputs)][:1]], [first_row], "a call without a graph")
        return captured

    def _select_graph(self, columns: Columns) -> CapturedGraph | None:
        """Return the smallest graph for the batch, or else the one that holds most of its rows."""
        lengths = {
            axis: max(map(len, columns[index])) for axis, index in self._varying_inputs.items()
        }
        selected = None
        for graph in self.graphs:
            if selected and graph.shape.lengths != selected.shape.lengths:
                break
            if selected or graph.shape.holds(lengths):
                selected = graph
                if graph.shape.batch_size >= len(columns[0]):
                    break
        return selected

    def _load_weights(self, weights: Sequence[Tensor]) -> None:
        if weights is not self._loaded_weights:
            self._stream.run(partial(torch._foreach_copy_, self._weights, list(weights)))
            self._loaded_weights = weights

    def _replay(self, graph: CapturedGraph, columns: Columns) -> list[Array]:
        self.call_counts["replayed"] += 1
        for target, rows in zip(graph.inputs, columns, strict=True):
            _fill_input(target, rows)
        self._stream.run(graph.graph.replay)
        return [output[: len(columns[0])].copy() for output in graph.outputs]

    @torch.inference_mode()
    def _launch(self, columns: Columns) -> list[Array]:
        self.call_counts["launched"] += 1
        batch = collate([Call(self.stage, row, 0) for row in zip(*columns, strict=True)])
        inputs = [torch.from_numpy(array).to(self._gpu.device) for array in batch]
        return [output.cpu().numpy() for output in self.function(*inputs)]

    def run(self, weights: Sequence[Tensor], columns: Columns) -> list[Array]:
        """Return the outputs for a batch. They may be padded along the axes that vary."""
        graph = self._select_graph(columns)
        with self._stream.lock:
            self._load_weights(weights)
            if graph is None:
                return self._launch(columns)
            size = graph.shape.batch_size
            parts = [
                self._replay(graph, [rows[start : start + size] for rows in columns])
                for start in range(0, len(columns[0]), size)
            ]
        if len(parts) == 1:
            return parts[0]
        return [np.concatenate(outputs) for outputs in zip(*parts, strict=True)]


@dataclass(frozen=True)
class GpuStage:
    """One voice's stage: its own weights, and the graphs of its shape."""

    graphs: StageGraphs
    weights: Sequence[Tensor]

    def __call__(self, columns: Columns, use_idle_cores: bool = False) -> list[Array]:
        return self.graphs.run(self.weights, columns)
