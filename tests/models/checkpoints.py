"""Checkpoints for tests to load, change and break."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest
import torch

RECORDED = Path(__file__).parent / "importers" / "recorded"


def recorded(name, folder):
    """The files of a recorded case."""
    with zipfile.ZipFile(RECORDED / f"{name}.zip") as archive:
        archive.extractall(folder / name)
    return folder / name / "files"


def rewrite(path, change):
    """`change` alters what a torch file holds, in place."""
    content = torch.load(path, weights_only=True)
    change(content)
    torch.save(content, path)
    return str(path)


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def needs_espeak():
    if not shutil.which("espeak-ng"):
        pytest.skip("espeak-ng is not installed")


def real_checkpoints():
    if not (data := os.environ.get("MELSERVE_TEST_DATA")):
        pytest.skip("MELSERVE_TEST_DATA is not set")
    return Path(data, "checkpoints")
