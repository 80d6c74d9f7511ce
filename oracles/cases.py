"""Writing a case: files that a toolkit saved, and what that toolkit makes of them.

This runs in the toolkit's environment, and uses nothing of melserve's. Paddle's has no torch.
"""

import json
import math
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import ml_dtypes
import numpy as np

TEXTS = ["Hello world!", "The dog, my friend, was in and out.", "Stop; who came?"]
STEP_LIMIT = 14
BANDS = 10  # few, to keep the recorded cases small
WAVE = 0.1 * np.random.RandomState(0).standard_normal(2048).astype(np.float32)


def random_values(name, shape, random):
    """Of a size that keeps every layer alive. Rounded to bf16, so that the files compress."""
    values = random.standard_normal(shape)
    leaf = name.rpartition(".")[2]
    if leaf in ("running_var", "_variance", "weight_g", "original0", "scale", "alpha") or (
        leaf == "weight" and len(shape) == 1
    ):
        values = random.uniform(0.6, 1.3, shape)
    elif len(shape) < 2:
        values = 0.2 * values
    elif "embed" not in name:
        values = 1.2 * values / math.sqrt(math.prod(shape[1:]))
    if (
        "duration_predictor.linear" in name or "durPred.linear" in name
    ):  # a few frames a token, and none for some
        values = 0.4 * values + (len(shape) == 1)
    return np.asarray(values, np.float32).astype(ml_dtypes.bfloat16).astype(np.float32)


def randomise(network, seed=0, keep=()):
    """Every weight and statistic, or mix-ups between norms and biases would stay hidden."""
    random = np.random.RandomState(seed)
    for name, tensor in network.state_dict().items():
        if tensor.is_floating_point() and not any(part in name for part in keep):
            tensor.copy_(tensor.new_tensor(random_values(name, tuple(tensor.shape), random)))
    return network.eval()


def until_gates_vary(try_seed, frames_a_step=1):
    """The mels of the first seed whose texts stop at different steps, none of them at once."""
    for seed in range(500):
        mels = try_seed(seed)
        steps = {len(mel) // frames_a_step for mel in mels}
        if min(steps) > 2 and len(steps) > 1:
            return mels
    raise RuntimeError("no seed gave gates that vary")


@contextmanager
def no_dropout():
    """Most toolkits fix the prenet's dropout in their code."""
    with patch("torch.nn.functional.dropout", lambda values, *_, **__: values):
        yield


def random_mels(bands):
    random = np.random.RandomState(1)
    return [(random.standard_normal((n, bands)) - 1).astype(np.float32) for n in (9, 5)]


class Case:
    """`recorded` says that it is small enough to keep for the ordinary tests."""

    def __init__(self, name, recorded=True):
        self.folder = Path(sys.argv[1], name)
        self.files = self.folder / "files"
        self.files.mkdir(parents=True)
        self._fields, self._arrays = {"recorded": recorded}, {}

    def expect(self, **groups):
        """Each group is a list of arrays, or a dict of them."""
        for group, arrays in groups.items():
            for key, array in arrays.items() if isinstance(arrays, dict) else enumerate(arrays):
                array = array.detach() if hasattr(array, "detach") else array
                self._arrays[f"{group}.{key}"] = np.asarray(array)

    def write(self, kind, **fields):
        (self.folder / "case.json").write_text(json.dumps(self._fields | fields | {"kind": kind}))
        np.savez(self.folder / "expected.npz", **self._arrays)

    def voice(self, source, tokens, mels, **fields):
        """The inputs are `texts`, by default TEXTS, or `phonemes`, which are lists of symbols.

        A voice that is `served` must also speak through a server with the default settings.
        """
        self.expect(tokens=tokens, mel=mels)
        self.write("voice", source=source, **fields)

    def tacotron2(self, source, tokens, mels, hints=None, **fields):
        request = {"guard": False, "max_decoder_steps": STEP_LIMIT}
        hints = {"prenet_dropout": "0"} if hints is None else hints
        self.voice(source, tokens, mels, hints=hints, request=request, **fields)

    def vocoder(self, source, mels, audios):
        self.expect(mel=mels, audio=[audio.flatten() for audio in audios])
        self.write("vocoder", source=source)
