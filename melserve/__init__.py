"""Text to speech with Tacotron2 and FastSpeech2. `load` is the way in."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from melserve.models.errors import MelserveError
    from melserve.service.library.speech import Speech, SpeechChunk
    from melserve.service.library.stream import SpeechStream
    from melserve.service.library.synthesizer import Synthesizer, load

__all__ = ["MelserveError", "Speech", "SpeechChunk", "SpeechStream", "Synthesizer", "load"]

_MODULES = {
    "MelserveError": "models.errors",
    "Speech": "service.library.speech",
    "SpeechChunk": "service.library.speech",
    "SpeechStream": "service.library.stream",
    "Synthesizer": "service.library.synthesizer",
    "load": "service.library.synthesizer",
}


def __getattr__(name: str) -> object:
    """On first use, so that `melserve --help` and the health check never wait for torch."""
    if name not in _MODULES:
        raise AttributeError(f"module 'melserve' has no attribute {name!r}")
    return getattr(import_module(f"melserve.{_MODULES[name]}"), name)
