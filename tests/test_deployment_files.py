import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(
    ("device", "cuda", "source"),
    [("cpu", "13", "cpu"), ("cuda", "12", "twelve"), ("cuda", "13", ""), ("cuda", "11", None)],
)
def test_image_installs_requested_torch_build(tmp_path, device, cuda, source):
    constraints_file = shutil.copy(ROOT / "constraints.txt", tmp_path)
    [choice] = re.findall(r"RUN (case .*?esac)", (ROOT / "Dockerfile").read_text(), re.S)
    variables = {
        "DEVICE": device,
        "CUDA": cuda,
        "CPU_TORCH_SOURCE": "cpu",
        "CUDA_12_TORCH_SOURCE": "twelve",
        "PIP_CONSTRAINT": constraints_file,
    }
    run = subprocess.run(
        ["sh", "-c", f'{choice} && printf "$source"'], env=variables, capture_output=True, text=True
    )
    assert (None if run.returncode else run.stdout) == source
    assert ("\ntorch==" in Path(constraints_file).read_text()) == (cuda != "12")


def test_the_image_finds_a_driver_that_kubernetes_has_mounted():
    last_stage = (ROOT / "Dockerfile").read_text().rpartition("FROM ")[2]
    assert re.search(r"^ENV .*LD_LIBRARY_PATH=\S*/usr/local/nvidia/lib64", last_stage, re.M)


@pytest.mark.skipif(not shutil.which("kustomize"), reason="needs kustomize")
def test_the_gpu_manifest_asks_for_a_gpu_and_scales_later():
    text = subprocess.check_output(["kustomize", "build", ROOT / "docker/kubernetes-gpu"])
    specs = {own["kind"]: own["spec"] for own in yaml.safe_load_all(text)}
    [container] = specs["Deployment"]["template"]["spec"]["containers"]
    assert container["image"] == "melserve:cuda" and container["livenessProbe"]
    assert container["resources"]["limits"] == {"cpu": "2", "memory": "8Gi", "nvidia.com/gpu": 1}
    assert specs["HorizontalPodAutoscaler"]["metrics"][0]["pods"]["target"]["averageValue"] == "64"
