"""Print constraints.txt, adapted to the build of torch that suits this machine.

It runs before anything is installed, so it uses only the standard library.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

CONSTRAINTS_FILE = Path(__file__).parents[1] / "constraints.txt"
TORCH_INDEX_URL = "https://download.pytorch.org/whl"
PIP_SOURCE_OPTION = re.compile(r"\.(index-url|extra-index-url|find-links|no-index)=")
MIN_CUDA_12_DRIVER = 525
MIN_CUDA_13_DRIVER = 580
MIN_CUDA_13_CAPABILITY = 7.5
# torch 2.15 and later have no build for CUDA 12. torchaudio must match torch's CUDA version.
CUDA_12_VERSIONS = {"torch": "2.14.1", "torchaudio": "2.11.0"}


def read_output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def query_gpus():
    """Return each GPU's major driver version and compute capability."""
    if not shutil.which("nvidia-smi"):
        return []
    output = read_output(
        "nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"
    )
    rows = re.findall(r"^(\d+)[\d.]*, ([\d.]+)$", output, re.M)
    return [(int(driver), float(capability)) for driver, capability in rows]


def choose_build(gpus):
    """Return the name of PyTorch's index for `gpus`, or None for the default CUDA 13 build."""
    if not gpus or gpus[0][0] < MIN_CUDA_12_DRIVER:
        return "cpu"
    supports_cuda_13 = all(
        driver >= MIN_CUDA_13_DRIVER and capability >= MIN_CUDA_13_CAPABILITY
        for driver, capability in gpus
    )
    return None if supports_cuda_13 else "cu126"


def has_custom_pip_source():
    return bool(
        PIP_SOURCE_OPTION.search(read_output(sys.executable, "-m", "pip", "config", "list"))
    )


def build_constraints():
    """Return the text of a pip constraints file that selects this machine's build of torch."""
    build = choose_build(query_gpus())
    versions = dict(line.split("==") for line in CONSTRAINTS_FILE.read_text().splitlines())
    if build == "cu126":
        versions |= CUDA_12_VERSIONS
    lines = [f"{name}=={version}" for name, version in versions.items()]
    if build and sys.platform == "linux" and not has_custom_pip_source():
        # pip prefers that index's wheels, because a local version such as +cpu sorts higher.
        lines.insert(0, f"--extra-index-url {TORCH_INDEX_URL}/{build}")
    return "\n".join(lines)


if __name__ == "__main__":
    print(build_constraints())
