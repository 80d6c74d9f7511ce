"""`make clients` runs these in an environment of their own, against melserve's."""

import os
import sys

import pytest

from tests.manual import code_blocks, pointed_at
from tests.servers import COMMAND, ServerProcess

os.environ["OTEL_SDK_DISABLED"] = "true"


SERVER = [os.environ.get("SERVER_PYTHON", sys.executable), *COMMAND[1:]]


@pytest.fixture(scope="session")
def server():
    options = ("--api-key", "sesame", "--voice", "lj-fastspeech2", "--voice", "onyx=lj-tacotron2")
    with ServerProcess(*options, command=SERVER) as running:
        yield running


@pytest.fixture
def from_the_guide():
    """Runs the guide's example for a framework against a default server, and gives its `tts`."""
    with ServerProcess(command=SERVER) as running:

        def run(framework):
            blocks = code_blocks("docs/connect-a-voice-agent.md")
            [code] = [code for _, code in blocks if code.startswith(f"from {framework}")]
            exec(pointed_at(code, running.url), variables := {})
            return variables["tts"]

        yield run
