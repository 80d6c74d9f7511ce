"""An imported voice through a real server, with the default settings."""

import base64
import io

import soundfile

from oracles.cases import TEXTS
from tests.servers import ServerProcess


def faults_when_served(files, case):
    """Prints each fault, and returns their number."""
    if "phonemes" in case:
        body = {"phonemes": case["phonemes"][0]}
    else:
        body = {"text": case.get("texts", TEXTS)[1] + " \N{SNOWMAN}"}
    with ServerProcess("--voice", files / case["source"]) as server:
        result = server.result(**body)
        precision = server.client.get("/ready").json()["precision"]
    samples, rate = soundfile.read(io.BytesIO(base64.b64decode(result["data"])))
    times = [time for word in result["words"] for time in (word["start"], word["end"])]
    is_large = "full-size" in files.parent.name  # a small matrix stays in fp32
    checks = {
        f"the precision is {precision}": precision == "int8" or not is_large,
        "a stage has no fast path": not any("no fast path" in line for line in server.log),
        "it is silent": abs(samples).max() > 0,
        f"the words' times are {times}": times == sorted(times)
        and 0 < times[-1] <= len(samples) / rate + 0.01,
        "no warning names the snowman": "phonemes" in body
        or any("\N{SNOWMAN}" in warning for warning in result["warnings"]),
    }
    faults = [fault for fault, passed in checks.items() if not passed]
    for fault in faults:
        print(f"     {fault}")
    return len(faults)
