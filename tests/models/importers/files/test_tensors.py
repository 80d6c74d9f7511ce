import collections
import datetime
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from melserve.models.errors import VoiceError
from melserve.models.importers.files.tensors import read_tensors

MATRIX = torch.arange(2400.0).view(40, 60)
SAVERS = {
    "torch": torch.save,
    "old torch": lambda content, path: torch.save(
        content, path, _use_new_zipfile_serialization=False
    ),
    **{
        f"pickle {protocol}": lambda content, path, protocol=protocol: path.write_bytes(
            pickle.dumps({name: np.asarray(value) for name, value in content.items()}, protocol)
        )
        for protocol in (2, 4, 5)
    },
    "safetensors": save_file,
}


class Toucher:
    """Unpickling this makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("kind", SAVERS)
def test_reads_by_content_and_refuses_any_truncation(kind, tmp_path):
    path = tmp_path / "no-suffix"
    SAVERS[kind]({"weight": MATRIX}, path)
    assert torch.equal(read_tensors(path)["weight"], MATRIX)
    whole = path.read_bytes()
    for size in (20, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(VoiceError, match="truncated"):
            read_tensors(path)


@pytest.mark.parametrize("kind", ["torch", "old torch"])
def test_views_types_and_harmless_extras(kind, tmp_path):
    tensors = {
        "view": MATRIX.T[3:9, ::2], "shared": MATRIX, "half": MATRIX.half(), "empty": torch.ones(0),
        "bf16": MATRIX.bfloat16(), "count": torch.tensor(3), "learnt": torch.nn.Parameter(MATRIX),
    }  # fmt: skip
    extras = {
        "time": datetime.timedelta(1), "rate": np.float64(0.5), "set": {1},
        "nested": collections.defaultdict(dict, a={"b": 1}), "queue": collections.deque([1]),
    }  # fmt: skip
    SAVERS[kind]({"model": collections.OrderedDict(tensors), **extras}, tmp_path / "file")
    content = read_tensors(tmp_path / "file")
    torch.testing.assert_close(content["model"], tensors)
    assert (content["rate"], content["nested"], content["time"]) == (0.5, {"a": {"b": 1}}, None)


def test_arrays_keep_their_order_of_axes_and_bytes(tmp_path):
    arrays = {"fortran": MATRIX.numpy().T, "big": MATRIX.numpy().T.astype(">f4")}
    (tmp_path / "file").write_bytes(pickle.dumps(arrays))
    assert all(torch.equal(value, MATRIX.T) for value in read_tensors(tmp_path / "file").values())


@pytest.mark.parametrize(
    "save",
    [
        SAVERS["torch"],
        SAVERS["old torch"],
        lambda content, path: path.write_bytes(pickle.dumps(content)),
        lambda content, path: np.save(path, content, allow_pickle=True),
    ],
)
def test_nothing_in_a_pickle_runs(save, tmp_path):
    save({"extra": Toucher(tmp_path / "ran"), "r": 2}, tmp_path / "file.npy")
    assert read_tensors(tmp_path / "file.npy") == {"extra": None, "r": 2}
    assert not (tmp_path / "ran").exists()


def test_shared_parts_are_not_multiplied_and_loops_are_refused(tmp_path):
    doubled, loop = [], []
    for _ in range(30):
        doubled = [doubled, doubled]
    loop.append(loop)
    (tmp_path / "file").write_bytes(pickle.dumps(doubled))
    first, second = read_tensors(tmp_path / "file")
    assert first is second
    (tmp_path / "file").write_bytes(pickle.dumps(loop))
    with pytest.raises(VoiceError, match="nests deeper"):
        read_tensors(tmp_path / "file")


def test_a_tensor_cannot_outgrow_its_file(tmp_path):
    torch.save({"weight": torch.ones(1).expand(10**6, 10**6)}, tmp_path / "file")
    with pytest.raises(VoiceError, match="larger than its data"):
        read_tensors(tmp_path / "file")


def test_torchscript_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "file", "w") as archive:
        for name in ("data.pkl", "constants.pkl"):
            archive.writestr(f"model/{name}", pickle.dumps(()))
    with pytest.raises(VoiceError, match="TorchScript"):
        read_tensors(tmp_path / "file")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"<html>Sign in</html>", "not a torch, Paddle or safetensors file"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
    ],
)
def test_what_a_failed_download_leaves(content, message, tmp_path):
    (tmp_path / "model.pth").write_bytes(content)
    with pytest.raises(VoiceError, match=message):
        read_tensors(tmp_path / "model.pth")
