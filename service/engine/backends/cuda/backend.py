"""The fast path on a GPU: fused kernels, fp16 and CUDA graphs."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from melserve.models.stages import Stage
from melserve.service.engine.backends.cuda import fusion
from melserve.service.engine.backends.cuda.gpu import Gpu, get_gpu
from melserve.service.engine.backends.cuda.graphs import GpuStage, StageGraphs
from melserve.service.engine.backends.cuda.shapes import iter_shapes
from melserve.service.engine.backends.cuda.weights import convert_stage, get_weights, run_stage
from melserve.service.engine.backends.eager import Compiled, EagerBackend, Probed, tensors
from melserve.service.engine.runners.base import Call

logger = logging.getLogger(__name__)


class Variant(NamedTuple):
    """One way to run a stage."""

    precision: str
    is_fused: bool = False

    def __str__(self) -> str:
        return "fused kernels" if self.is_fused else self.precision


# Keyed on all that a graph depends on. Like the graphs, an entry outlives its voices.
_shared_graphs: dict[tuple[Gpu, type[Stage], str, Variant], StageGraphs] = {}


class CudaBackend(EagerBackend):
    # One for each stream of a FastSpeech2 voice. Each waits for its own step's results.
    workers = 3
    serialises_stages = True

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self.use_gpu_budgets()
        self.rates = self.rates._replace(products=1e14)  # on tensor cores
        self.gpu = get_gpu(device)

    def collate(self, calls: Sequence[Call]) -> Sequence[Any]:
        """Return each input's rows. They are padded as they are copied to the pinned buffer."""
        return list(zip(*(call.inputs for call in calls), strict=True))

    def release_memory(self) -> None:
        with self.gpu.capture_lock:  # freeing memory would break a capture
            super().release_memory()

    def get_variants(self, stage: Stage) -> list[Variant]:
        """Return the ways to run `stage`, fastest first.

        The encoders decide the durations and the pitch, so they stay in fp32.
        """
        if not (stage.tolerates_fp16 and stage.traceable):
            return [Variant("fp32")]
        plain = [Variant("fp16"), Variant("fp32")]
        return [Variant("fp16", True), *plain] if fusion.can_fuse(stage, self.device) else plain

    def create_graphs(self, stage: Stage, precision: str) -> StageGraphs:
        def run(stage: Stage, *inputs: Tensor) -> Sequence[Tensor]:
            return run_stage(stage, precision, *inputs)

        return StageGraphs(stage, run, self.gpu)

    def _compile_variant(self, stage: Stage, probed: Probed, variant: Variant) -> GpuStage:
        """Return the stage in that variant, or raise if its outputs differ from fp32's."""
        example = [tensor.to(self.device) for tensor in tensors(probed.examples[0].inputs)]
        converted = convert_stage(stage, variant.precision, example)
        if variant.is_fused:
            fusion.fuse_stage(converted)
        weights = [weight.clone() for weight in get_weights(converted) if weight.numel()]
        self.check_device()  # the stage's own stream is about to read the weights
        key = (self.gpu, type(stage), stage.structure, variant)
        graphs = _shared_graphs.get(key) or self.create_graphs(converted, variant.precision)
        run = GpuStage(graphs, weights)
        self.check(stage, run, probed)
        if stage.traceable and key not in _shared_graphs:
            _shared_graphs[key] = graphs
            try:
                step_count = probed.sizes[0]
                graphs.capture(list(iter_shapes(stage, probed.room, step_count)), step_count)
                self.check(stage, run, probed)
            except (RuntimeError, ValueError) as error:
                self.check_device()
                logger.warning("no CUDA graphs for the %s: %s", stage.name, error)
                graphs.graphs = []
        return run

    def _compile_stage(self, stage: Stage, probed: Probed) -> Compiled:
        *faster_variants, reference = self.get_variants(stage)
        for variant in faster_variants:
            try:
                return Compiled(self._compile_variant(stage, probed, variant), variant.precision)
            except Exception as error:  # Triton's errors and its C compiler's have no common base
                self.check_device()
                logger.warning("no %s for the %s: %s", variant, stage.name, error)
        return Compiled(self._compile_variant(stage, probed, reference))

    def compile(self, stages: Mapping[Stage, Probed]) -> dict[Stage, Compiled]:
        # The vocoder goes first, since it needs most of the scratch memory.
        with self.gpu.capture_lock:
            compiled = {
                stage: self._compile_stage(stage, stages[stage]) for stage in reversed(list(stages))
            }
        for stage in compiled:
            stage.to("meta")  # the converted copies hold all the weights that are still needed
        self.release_memory()
        return compiled
