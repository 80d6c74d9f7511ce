import os
import subprocess
import sys

import pytest

from recipes import torch_source

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems have one build")

PINS = torch_source.CONSTRAINTS_FILE.read_text().splitlines()
CUDA_12_PINS = {"torch==2.14.1", "torchaudio==2.11.0"}
INDEX_OPTION = "--extra-index-url https://download.pytorch.org/whl"


def generate_constraints(tmp_path, nvidia_smi_output, **variables):
    if nvidia_smi_output is not None:
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\nprintf '{nvidia_smi_output}'")
        (tmp_path / "nvidia-smi").chmod(0o755)
    variables |= {"PATH": str(tmp_path), "PIP_CONFIG_FILE": os.devnull}
    command = [sys.executable, torch_source.__file__]
    return subprocess.check_output(command, env=variables, text=True).splitlines()


@pytest.mark.parametrize(
    "nvidia_smi_output",
    [
        None,
        "NVIDIA-SMI has failed because it could not communicate with the driver.\\n",
        "470.256.02, 7.5\\n",
    ],
)
def test_constraints_select_cpu_build_without_usable_driver(tmp_path, nvidia_smi_output):
    assert generate_constraints(tmp_path, nvidia_smi_output) == [f"{INDEX_OPTION}/cpu", *PINS]


@pytest.mark.parametrize(
    "nvidia_smi_output", ["550.54.15, 9.0\\n", "580.65.06, 8.6\\n580.65.06, 7.0\\n"]
)
def test_constraints_select_cuda_12_release_for_old_driver_or_gpu(tmp_path, nvidia_smi_output):
    option, *pins = generate_constraints(tmp_path, nvidia_smi_output)
    assert option == f"{INDEX_OPTION}/cu126"
    assert set(pins) - set(PINS) == CUDA_12_PINS
    assert len(pins) == len(PINS)


def test_constraints_select_default_build_for_cuda_13(tmp_path):
    assert generate_constraints(tmp_path, "580.65.06, 12.0\\n") == PINS


@pytest.mark.parametrize("name", ["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"])
def test_constraints_add_no_index_to_custom_pip_source(tmp_path, name):
    variables = {name: tmp_path.as_uri()}
    assert generate_constraints(tmp_path, None, **variables) == PINS
    pins = generate_constraints(tmp_path, "550.54.15, 9.0\\n", **variables)
    assert set(pins) - set(PINS) == CUDA_12_PINS
