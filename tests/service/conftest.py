import threading

import pytest

import melserve
from melserve.models.loading import load_voice
from melserve.service.engine.engine import Engine
from melserve.service.settings import EngineSettings
from tests.servers import ServerProcess


@pytest.fixture(scope="session")
def server():
    """`melserve serve` with its defaults, and Wyoming."""
    with ServerProcess("--wyoming-port", 0) as running:
        yield running


@pytest.fixture(scope="session")
def fp32_server():
    with ServerProcess("--precision", "fp32") as running:
        yield running


@pytest.fixture(scope="session")
def keyed_server():
    options = ("--api-key", "sesame", "--voice", "lj-fastspeech2", "--wyoming-port", 0)
    with ServerProcess(*options) as running:
        yield running


@pytest.fixture(scope="session")
def tts():
    """`melserve.load` with its defaults."""
    with melserve.load(device="cpu") as loaded:
        yield loaded


@pytest.fixture(params=["en-fastspeech2", "lj-tacotron2"])
def voice(request):
    return request.param


class Gate:
    """Holds the worker ahead of each step until the test lets it through."""

    def __init__(self, engine):
        self._steps, self._run = [], engine.workers.run
        self.arrived, self._permits = threading.Semaphore(0), threading.Semaphore(0)
        self._open = False
        engine.workers.run = self._guarded

    def _guarded(self, voice, pieces, wide):
        first_words = [piece.text.words[0].text.lower() for piece in pieces]
        self._steps.append((pieces[0].call.stage.name, first_words))
        self.arrived.release()
        if not self._open:
            self._permits.acquire()
        return self._run(voice, pieces, wide)

    def batches(self, stage):
        """The first word of each piece, for each step of that stage."""
        return [words for name, words in self._steps if name == stage]

    def wait(self):
        assert self.arrived.acquire(timeout=60)

    def allow(self):
        self._permits.release()

    def open(self):
        self._open = True
        self.allow()


@pytest.fixture
def gated():
    """Makes an engine and its closed gate."""
    made = []

    def make(voice="lj-fastspeech2", change=lambda voice: None, **options):
        loaded = load_voice(voice)
        engine = Engine(EngineSettings(device="cpu", precision="fp32-batched", **options))
        made.append((engine, Gate(engine)))
        engine.load({voice: loaded}).result()
        change(loaded)
        return made[-1]

    yield make
    for engine, gate in made:
        gate.open()
        engine.close()
