"""The image's health check. It imports nothing heavy, and ignores proxy settings."""

import os
import sys
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path

from melserve.service.cli import parse


def server_arguments(processes: Path = Path("/proc")) -> list[str]:
    """Those of the container's oldest `melserve serve`, which may have been given a port."""
    for folder in sorted(processes.glob("[0-9]*"), key=lambda folder: int(folder.name)):
        with suppress(OSError, ValueError):
            words = os.fsdecode((folder / "cmdline").read_bytes()).split("\0")[:-1]
            if "melserve" in Path(words[words.index("serve") - 1]).name:
                return words[words.index("serve") :]
    return ["serve"]


def check(arguments: list[str]) -> str | None:
    """What is wrong, if anything."""
    settings = parse(arguments)
    host = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    connection = HTTPConnection(host, settings.port, timeout=4)
    try:
        connection.request("GET", "/health")
        status = connection.getresponse().status
    except OSError as error:
        return f"no answer: {error}"
    finally:
        connection.close()
    return None if status == 200 else f"/health answered {status}"


if __name__ == "__main__":
    sys.exit(check(server_arguments()))
