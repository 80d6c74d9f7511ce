#!/bin/sh
# Usage: create_venv.sh DIRECTORY [VERSION]
# Creates an empty virtual environment with that Python version, by default the one in
# .python-version. If that interpreter is not on PATH, uv finds or downloads it.
set -eu

venv_directory=$1
version=${2:-$(cat .python-version)}
log_file=build/create-venv.log
uv_directory=$PWD/build/uv

# pyenv's python3.X commands run only if that version is selected.
create_from_path() {
    PYENV_VERSION=$version "python$version" -m venv --clear "$venv_directory"
}

# Inside the checkout, pyenv's python3 would select the missing version from .python-version.
install_uv() {
    command -v uv || (cd / && python3 -m pip install --upgrade --target "$uv_directory" uv)
}

create_with_uv() {
    PATH=$PATH:$uv_directory/bin uv run --no-project --isolated --python "$version" \
        python -m venv --clear "$venv_directory"
}

mkdir -p build
echo "Creating $venv_directory with Python $version"
if ! { create_from_path || { install_uv && create_with_uv; }; } > "$log_file" 2>&1; then
    # Without ensurepip, venv fails after it has linked the interpreter, which is make's target.
    rm -f "$venv_directory/bin/python$version"
    echo "Install Python $version with its venv module, and put python$version on PATH. It could not be found or downloaded: see $log_file" >&2
    exit 1
fi
