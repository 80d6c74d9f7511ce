"""Every kind of network on devices that hold no values. A look at the host, a tensor that was made
on the wrong device, or a type that CUDA's autocast does not mend fails here as on a GPU."""

import warnings
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.nn.utils.stateless import _reparametrize_module
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks.resynthesis import CONVENTIONS
from benchmarks.training import make_batch
from melserve.models.loading import ENGLISH_VOICES, choose_vocoder, load_voice
from melserve.models.tacotron2.lstm import lstm_precision
from melserve.models.training.acoustic import teacher_force
from melserve.models.training.batches import Batch
from melserve.models.training.precision import mixed_precision
from melserve.models.training.settings import LossSettings
from melserve.models.vocoders.stages import Vocode
from melserve.service.engine.backends.cuda.weights import run_stage
from tests.stages import VOICE_NAMES, create_inputs, load_traceable_stages

# On CUDA these are compiled at their first use, by a compiler that the image need not have.
COMPILED_AT_RUN_TIME = ("exp2", "sinc", "erfc", "erfinv", "special_", "logit", "lgamma")
needs_cuda_build = pytest.mark.skipif(not torch.version.cuda, reason="needs a CUDA build of torch")


class OneDevice(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, function, _, arguments=(), options=None):
        self.names.add(function.__name__)
        tensors = [own for own in tree_leaves((arguments, options)) if torch.is_tensor(own)]
        assert not any(own.is_cpu and own.ndim for own in tensors), f"{function} met the host"
        return function(*arguments, **(options or {}))


def check(stage):
    stage.eval().requires_grad_(False).to("meta")
    inputs = create_inputs(stage, "meta")
    with OneDevice() as calls:
        outputs = stage.run(*inputs)
    assert all(own.is_meta and len(own) == len(inputs[0]) for own in outputs)
    assert not [name for name in calls.names if name.startswith(COMPILED_AT_RUN_TIME)]


@pytest.mark.parametrize("name", VOICE_NAMES)
def test_a_voices_stages_stay_on_their_device(name, tmp_path):
    for stage in load_traceable_stages(name, tmp_path):
        check(stage)


@contextmanager
def on_fake_cuda(module):
    """CUDA's own autocast rules apply, and no GPU is needed."""
    with FakeTensorMode(), patch("torch.cuda.is_bf16_supported", return_value=True):
        weights = {
            name: torch.empty(own.shape, dtype=own.dtype, device="cuda")
            for name, own in (*module.named_parameters(), *module.named_buffers())
        }
        with (
            patch("torch.cuda.amp.common.amp_definitely_not_available", return_value=False),
            _reparametrize_module(module, weights),
            torch.backends.cudnn.flags(enabled=False),  # it would ask the driver
            warnings.catch_warnings(action="ignore"),  # an LSTM asks where its weights lie
        ):
            yield


@needs_cuda_build
@pytest.mark.parametrize("name", VOICE_NAMES)
def test_a_voices_stages_run_under_cudas_autocast(name, tmp_path):
    for stage in load_traceable_stages(name, tmp_path):
        with on_fake_cuda(stage.eval()), torch.no_grad():
            inputs = create_inputs(stage, "cuda")
            outputs = run_stage(stage, "fp16" if stage.tolerates_fp16 else "fp32", *inputs)
        assert all(own.is_cuda and own.dtype != torch.float16 for own in outputs)


@needs_cuda_build
@pytest.mark.parametrize("name", ENGLISH_VOICES)
def test_a_voices_losses_run_under_cudas_autocast(name, monkeypatch):
    voice, real = load_voice(name), make_batch(2, "cpu")
    real = real._replace(mel=real.mel[:, :12])
    monkeypatch.setattr(FakeTensor, "__int__", lambda _: 12, raising=False)  # the longest row
    with on_fake_cuda(voice.network.train()), mixed_precision(torch.device("cuda")):
        batch = Batch(*(torch.empty(own.shape, dtype=own.dtype, device="cuda") for own in real))
        _, terms = teacher_force(voice.network, batch, LossSettings())
    assert all(term.mean.is_cuda and term.mean.dtype == torch.float32 for term in terms.values())


def test_an_lstm_on_a_gpu_escapes_autocast():
    sequence = SimpleNamespace(is_cuda=True, device=torch.device("cpu"), float=lambda: "in fp32")
    with torch.autocast("cpu"), lstm_precision(sequence) as given:
        assert given == "in fp32" and not torch.is_autocast_enabled("cpu")


@pytest.mark.parametrize("name", CONVENTIONS)
def test_a_vocoder_is_recorded_only_if_it_never_looks_at_the_host(name):
    stage = Vocode(choose_vocoder(CONVENTIONS[name], None, None))
    if stage.traceable:
        check(stage)
    else:
        with pytest.raises(Exception, match="met"):
            check(stage)
