"""Check the importers, the networks and the losses against each toolkit's own code."""

import argparse
import json
import logging
import re
import shutil
import subprocess
import sys
import zipfile

import numpy as np

from oracles.compare import TOLERANCE, errors_of
from oracles.environments import HOME, ROOT, python_of
from oracles.served import faults_when_served

RECORDED = ROOT / "tests" / "models" / "importers" / "recorded"
ENVIRONMENTS = {
    "parakeet": "paddle",
    "paddlespeech": "paddle",
    "torchaudio": "speechbrain",
    "speechbrain": "speechbrain",
    "speechbrain_fastspeech2": "speechbrain",
    "espnet": "espnet",
    "parallel_wavegan": "espnet",
    "transformers": "espnet",
    "coqui": "coqui",
}


def make_cases(family):
    folder = HOME / "cases" / family
    shutil.rmtree(folder, ignore_errors=True)
    command = [python_of(ENVIRONMENTS[family]), "-m", f"oracles.toolkits.{family}", folder]
    run = subprocess.run(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if run.returncode:
        sys.exit(f"{run.stdout[-3000:]}\n{family}'s own code failed")
    return sorted(folder.iterdir())


def record(case):
    """It keeps all the tokens, but the mels of only a few texts."""
    with np.load(case / "expected.npz") as arrays:
        kept = {name: arrays[name] for name in arrays if not re.fullmatch(r"mel\.([3-9]|..)", name)}
    np.savez(case / "expected.npz", **kept)
    RECORDED.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(RECORDED / f"{case.name}.zip", "w") as archive:
        for path in sorted(path for path in case.rglob("*") if path.is_file()):
            member = zipfile.ZipInfo(path.relative_to(case).as_posix())  # with no date
            archive.writestr(member, path.read_bytes(), zipfile.ZIP_LZMA)


def main():
    parser = argparse.ArgumentParser("python -m oracles", description=__doc__)
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=", ".join(ENVIRONMENTS))
    parser.add_argument("--record", action="store_true", help="renew the tests' small cases")
    options = parser.parse_args()
    if unknown := set(options.families) - set(ENVIRONMENTS):
        parser.error(f"unknown family {unknown.pop()}; choose from {', '.join(ENVIRONMENTS)}")
    logging.disable(logging.WARNING)
    failed = False
    for family in options.families or ENVIRONMENTS:
        for case in make_cases(family):
            errors, fields = errors_of(case), json.loads((case / "case.json").read_text())
            if fields.get("served"):
                errors["served"] = faults_when_served(case / "files", fields)
            passed = max(errors.values()) <= TOLERANCE
            failed |= not passed
            figures = ", ".join(f"{name} {error:.1g}" for name, error in errors.items())
            print(f"{'ok  ' if passed else 'FAIL'} {case.name}: {figures}", flush=True)
            if options.record and passed and fields["recorded"]:
                record(case)
    sys.exit(failed)


if __name__ == "__main__":
    main()
