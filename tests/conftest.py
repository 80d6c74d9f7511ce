import os
import sys

import pytest
from hypothesis.internal.conjecture import providers

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Tests run side by side, and a thread of torch's that spins as it waits would hold another's core.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"

import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads this when it is first imported


@pytest.fixture(autouse=True, scope="session")
def _disable_hypothesis_source_constants():
    """Hypothesis also draws literals from whichever modules are loaded, which defeats its seed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(providers, "_get_local_constants", providers.Constants)
        yield


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MELSERVE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _untuned():
    """A command that a test calls tunes this whole process."""
    threads, interval = torch.get_num_threads(), sys.getswitchinterval()
    yield
    torch.set_num_threads(threads)
    sys.setswitchinterval(interval)
