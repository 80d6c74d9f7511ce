import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import uv

ROOT = Path(__file__).parents[2]
VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
INTERPRETER = Path(sys.executable).resolve()


@pytest.fixture
def bin_directory(tmp_path):
    """Return the only directory on the script's PATH, with no Python interpreter in it."""
    directory = tmp_path / "bin"
    directory.mkdir()
    for name in ("cat", "mkdir", "rm"):
        (directory / name).symlink_to(shutil.which(name))
    (tmp_path / ".python-version").write_text(f"{VERSION}\n")
    return directory


def create_venv(bin_directory):
    variables = {"PATH": str(bin_directory), "HOME": str(bin_directory.parent), "UV_OFFLINE": "1"}
    return subprocess.run(
        [ROOT / "recipes/create_venv.sh", "venv"],
        cwd=bin_directory.parent,
        env=variables,
        capture_output=True,
        text=True,
    )


def test_create_venv_replaces_environment_of_other_version(tmp_path, bin_directory):
    (bin_directory / f"python{VERSION}").symlink_to(INTERPRETER)
    (tmp_path / "venv/lib/python3.11").mkdir(parents=True)
    assert create_venv(bin_directory).returncode == 0
    assert [path.name for path in (tmp_path / "venv/lib").iterdir()] == [f"python{VERSION}"]


def test_create_venv_uses_uv_when_versioned_command_is_missing(tmp_path, bin_directory):
    (bin_directory / "uv").symlink_to(uv.find_uv_bin())
    (bin_directory / "python").symlink_to(INTERPRETER)
    assert create_venv(bin_directory).returncode == 0
    assert (tmp_path / f"venv/bin/python{VERSION}").resolve() == INTERPRETER
    subprocess.run([tmp_path / "venv/bin/python", "-c", "import pip"], check=True)


def test_create_venv_names_missing_interpreter_in_one_line(bin_directory):
    result = create_venv(bin_directory)
    [message] = result.stderr.splitlines()
    assert result.returncode == 1
    assert message.startswith(f"Install Python {VERSION} ")
