"""Loading voices on the GPU's backend, which in a rehearsal runs on simulated graphs."""

import logging.handlers
import tempfile
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import melserve
from benchmarks.works import prepare_work
from melserve.service.commands.tuning import tune_for_speaking
from melserve.service.engine.backends.cuda import shapes
from melserve.service.engine.backends.cuda.backend import CudaBackend
from melserve.service.settings import EngineSettings
from tests.simulated_cuda import simulated_cuda

FEW_SHAPES = {"BATCH_SIZES": (1,), "TOKEN_COUNTS": (112,), "FRAME_COUNTS": (64,)}


@contextmanager
def load_voices(options, names, simulated_backend=CudaBackend):
    """Yield a synthesizer of those works, and fail if any stage fell back to a slower variant."""
    warnings = logging.handlers.BufferingHandler(1000)
    warnings.setLevel(logging.WARNING)
    logging.getLogger("melserve.service.engine.backends").addHandler(warnings)
    tune_for_speaking(EngineSettings())
    with ExitStack() as stack:
        if options.is_rehearsal:
            stack.enter_context(simulated_cuda(simulated_backend))
            if simulated_backend is CudaBackend:
                stack.enter_context(patch.multiple(shapes, **FEW_SHAPES))
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        voices = [prepare_work(name, directory).voice for name in names]
        yield stack.enter_context(melserve.load(voices, device=options.device))
    assert not warnings.buffer, [record.getMessage() for record in warnings.buffer]
