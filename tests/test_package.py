import ast
import re
import shutil
import site
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.servers import ServerProcess

ROOT = Path(__file__).parent.parent


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_run_one_way():
    for path in (ROOT / "models").rglob("*.py"):
        banned = ["melserve.service", "fastapi", "starlette"]
        if "training" not in path.relative_to(ROOT).parts:
            banned.append("melserve.models.training")
        assert not [name for name in imports_of(path) if name.startswith(tuple(banned))], path


def read_requirements():
    """Return the package's requirements, with those of every extra."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"].values()
    lines = [*project["dependencies"], *(line for extra in extras for line in extra)]
    return [Requirement(line) for line in lines if not line.startswith("melserve[")]


def test_directly_imported_libraries_are_declared():
    declared = {canonicalize_name(requirement.name) for requirement in read_requirements()}
    paths = [*(ROOT / "models").rglob("*.py"), *(ROOT / "service").rglob("*.py")]
    modules = {name.partition(".")[0] for path in paths for name in imports_of(path)}
    distributions = packages_distributions()
    # Each CUDA build of torch selects its own Triton.
    for module in modules - sys.stdlib_module_names - {"melserve", "triton"}:
        assert declared & set(map(canonicalize_name, distributions[module])), module


def test_constraints_pin_every_requirement_and_no_cuda_library():
    """If this fails, run `make constraints`."""
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    versions = dict(line.split("==") for line in lines)
    for requirement in read_requirements():
        assert versions[canonicalize_name(requirement.name)] in requirement.specifier
    assert not [name for name in versions if re.match("cuda-|nvidia-|triton$", name)]


def test_the_bundled_voices_stay_within_40_mb():
    assert sum(path.stat().st_size for path in (ROOT / "models/voices").rglob("*")) <= 40e6


def run(*command, **options):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **options)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_speaks_beside_a_models_py(tmp_path, source):
    copy, environment, elsewhere = tmp_path / "copy", tmp_path / "venv", tmp_path / "elsewhere"
    for name in ("melserve", "models", "service"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("LICENSE", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    if source == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", copy)  # by way of the sdist
        [target] = (copy / "dist").glob("*.whl")
    else:
        run("git init -q && git add . && git -c user.name=t -c user.email=t@example.org "
            "commit -qm copy", shell=True, cwd=copy)  # fmt: skip
        target = f"git+{copy.as_uri()}"
    # The new environment borrows this one's dependencies, but not its link to the checkout.
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    pip = [environment / "bin/python", "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    run(*pip, "--ignore-installed", target)
    shutil.rmtree(copy)
    assert [path.name for path in packages.iterdir() if "." not in path.name] == ["melserve"]
    elsewhere.mkdir()
    (elsewhere / "models.py").write_text("raise SystemExit('the wrong models')")
    command = [environment / "bin/melserve"]
    with ServerProcess(command=command, cwd=elsewhere, env={"PYTHONPATH": "."}) as server:
        for voice in ("lj-fastspeech2", "lj-tacotron2", "de-fastspeech2"):
            assert server.result(text="Hello, world.", voice=voice)["duration"] > 0.5
        assert "<title>melserve" in server.client.get("/").text
        for name in ("playground.js", "playground.css"):
            assert server.client.get(f"/static/{name}").status_code == 200
        assert not [line for line in server.log if "exporting" in line]
    run(environment / "bin/python", "-c", "import melserve; melserve.load", cwd=elsewhere)
