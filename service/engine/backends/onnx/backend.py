"""Stages through ONNX Runtime, with a single-threaded worker on each core."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np
import onnxruntime
import torch

from melserve.models.stages import Part, Stage
from melserve.service.engine.backends.eager import (
    Compiled,
    EagerBackend,
    Probed,
    tensors,
)
from melserve.service.engine.backends.onnx.graphs import OnnxGraph, graphs_of
from melserve.service.engine.backends.onnx.int8 import has_fixed_ranges
from melserve.service.engine.backends.onnx.lowering import Lowered
from melserve.service.engine.batching import collate
from melserve.service.engine.cost import Rates
from melserve.service.engine.runners.base import Array, Call

logger = logging.getLogger(__name__)

WIDEST = 4  # threads for one call; these networks' products are too small to feed more
# With fewer bytes of weights, a stage's products are too brief for threads to share.
LARGE_STAGE = 2**23
# Lengths are multiples of this: a kernel rounds the values past its last whole vector differently.
LENGTH_STEP = 8
SLOWER_FUSED = ["SkipLayerNormFusion", "BiasGeluFusion"]


def _session(
    graph: OnnxGraph, weights: Mapping[str, Array], threads: int
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    # Both would keep memory for every size of input that has ever come.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Work is handed out in small parts, so that a core that is busy elsewhere holds up little.
    options.add_session_config_entry("session.dynamic_block_base", "2")
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(weights[name]) for name in graph.weights]
    options.add_external_initializers(graph.weights, values)
    return onnxruntime.InferenceSession(
        graph.content, options, ["CPUExecutionProvider"], disabled_optimizers=SLOWER_FUSED
    )


class _OnnxStage:
    """A call that may use idle cores is cut into a part for each, if its stage allows that.
    Otherwise a large stage has a second session for it, since a session's threads are fixed."""

    def __init__(self, graph: OnnxGraph, lowered: Lowered, helpers: Executor, cores: int) -> None:
        held = lowered.weights()
        self._weights = {name: held[name].detach().contiguous().numpy() for name in graph.weights}
        self._narrow = self._wide = _session(graph, self._weights, 1)
        self._inputs = [value.name for value in self._narrow.get_inputs()]
        self._stage, self._helpers, self._cores = lowered.stage, helpers, cores
        is_large = sum(weight.nbytes for weight in self._weights.values()) >= LARGE_STAGE
        self.is_multithreaded = cores > 1 and is_large and not self._stage.is_separable
        if self.is_multithreaded:
            self._wide = _session(graph, self._weights, cores)

    def _run(self, session: onnxruntime.InferenceSession, inputs: Sequence[Array]) -> list[Array]:
        outputs: list[Array] = session.run(None, dict(zip(self._inputs, inputs, strict=True)))
        return outputs

    def __call__(self, inputs: Sequence[Array], wide: bool) -> Sequence[Array]:
        if not (wide and self._stage.is_separable and len(inputs[0]) == 1):
            return self._run(self._wide if wide else self._narrow, inputs)
        parts = [
            Part(
                collate([Call(self._stage, [own[0] for own in part.inputs], 0)], LENGTH_STEP),
                part.kept,
            )
            for part in self._stage.split(inputs, self._cores)
        ]
        others = [self._helpers.submit(self._run, self._narrow, own.inputs) for own in parts[:-1]]
        last, *rest = self._run(self._narrow, parts[-1].inputs)
        firsts = [*(other.result()[0] for other in others), last]
        kept = [first[:, part.kept] for first, part in zip(firsts, parts, strict=True)]
        return [np.concatenate(kept, 1), *rest]


class OnnxBackend(EagerBackend):
    is_batch_invariant = True

    def __init__(self, cores: int) -> None:
        super().__init__(torch.device("cpu"))
        self.workers, self.rates, self.length_step = cores, Rates(4e5, 2e10, 5e10), LENGTH_STEP
        self.widest = min(cores, WIDEST)
        self._helpers = ThreadPoolExecutor(
            max(1, self.widest - 1), "melserve-helper", self.enter_thread
        )

    def close(self) -> None:
        self._helpers.shutdown()

    def calibrates(self, stage: Stage) -> bool:
        return stage.traceable and has_fixed_ranges(stage)

    def _fast(self, graph: OnnxGraph, lowered: Lowered, probed: Probed) -> Compiled:
        run = _OnnxStage(graph, lowered, self._helpers, self.widest)
        self.check(lowered.stage, run, probed)
        int8 = lowered.stage.int8 if len(lowered.int8) else None
        return Compiled(
            run,
            "int8" if int8 else "fp32",
            shares_batches=int8 is None or int8.scaling != "piece",
            prefers_one_batch=lowered.stage.is_recurrent
            and run.is_multithreaded
            and self.widest == self.workers,
        )

    def compile(self, stages: Mapping[Stage, Probed]) -> dict[Stage, Compiled]:
        compiled = super().compile(stages)
        traceable = [
            Lowered(stage, [tensors(call.inputs) for call in probed.examples])
            for stage, probed in stages.items()
            if stage.traceable
        ]
        for lowered, graph in zip(traceable, graphs_of(traceable, self.workers), strict=True):
            try:
                if graph:
                    compiled[lowered.stage] = self._fast(graph, lowered, stages[lowered.stage])
            except Exception as error:  # ONNX Runtime's errors have no common base
                logger.warning("no fast path for the %s: %s", lowered.stage.name, error)
        if all(isinstance(own.run, _OnnxStage) for own in compiled.values()):
            for stage in compiled:
                stage.to("meta")  # the sessions hold all the weights that are still needed
        return compiled
