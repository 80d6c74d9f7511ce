"""What SIGHUP does. The keys are renewed apart from the rest, so that a broken voice cannot keep
a revoked key alive."""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from melserve.models.cache import digest
from melserve.models.errors import MelserveError
from melserve.models.voice import Voice
from melserve.service.api.middleware.access import ApiKeys
from melserve.service.engine.engine import Engine
from melserve.service.key_file import read_key_file
from melserve.service.metrics import Metrics
from melserve.service.settings import ServeSettings
from melserve.service.signals import wait_for_reload_request
from melserve.service.sources import read_own_lexicon, read_voices

logger = logging.getLogger(__name__)

QUIET_SECONDS, QUIET_TRIES = 0.2, 25


class _WatchedFile:
    """A file of lines. Unlike a voice's files, one that is half written may still parse."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.accepted = self._content()

    def _content(self) -> bytes:
        return self._path.read_bytes() if self._path and self._path.is_file() else b""

    def renew(self, use: Callable[[], None]) -> None:
        if self._path and self._path.exists() and not self._path.is_file():
            raise MelserveError(f"{self._path} is not a regular file, so it cannot be read again")
        content = self._content()
        for _ in range(QUIET_TRIES if content != self.accepted else 0):
            time.sleep(QUIET_SECONDS)
            if content == (content := self._content()):
                break
        rest = self.accepted.removeprefix(content)
        is_cut = rest != self.accepted and rest[:1].strip(b"\r\n") and not content.endswith(b"\n")
        if is_cut or content != self._content():
            raise MelserveError(f"{self._path} seems half written; end its last line")
        use()
        self.accepted = content


class KeyReloader:
    def __init__(self, settings: ServeSettings, keys: ApiKeys) -> None:
        self._settings = settings
        self._keys = keys
        self._key_file = _WatchedFile(settings.api_key_file)

    def _read_keys(self) -> None:
        if self._settings.api_key_file is None:
            return
        file_keys, error = read_key_file(self._settings.api_key_file)
        if error:  # an invalid line must not keep a revoked key valid
            file_keys = [key for key in file_keys if key in self._keys.valid]
        self._keys.valid = [*self._settings.api_key, *file_keys]
        if not self._keys.valid:
            logger.warning("no API key is valid, so every request for speech gets a 401")
        if error:
            raise MelserveError(f"{error}. No key was added, and removed keys are revoked")

    def reload(self) -> None:
        self._key_file.renew(self._read_keys)


def _select_names_with_vocoder(voices: Mapping[str, Voice]) -> set[str]:
    return {name for name, voice in voices.items() if not voice.may_lack_vocoder}


class VoiceLoader:
    """Loads the voices and the lexicon into a new engine, and again at each reload.

    The voices in `voice_order` come first, in that order. So a new voice never becomes the
    default, nor the first of its language, nor the one whose language the lexicon is for.
    """

    def __init__(self, settings: ServeSettings, voice_order: Sequence[str] = ()) -> None:
        self._settings = settings
        self._lexicon_file = _WatchedFile(settings.lexicon)
        voices = self._read_voices(voice_order)
        lexicon = read_own_lexicon(settings, voices)
        self.engine = Engine(settings)
        self.engine.load(voices, lexicon)
        self._names_with_vocoder = _select_names_with_vocoder(voices)

    def _read_voices(self, voice_order: Sequence[str]) -> dict[str, Voice]:
        voices = read_voices(self._settings.voice, self._settings)
        ordered_voices = {name: voices[name] for name in voice_order if name in voices} | voices
        default_name = next(iter(ordered_voices))
        first_listed_name = next(iter(voices))
        if voice_order and default_name != voice_order[0]:
            logger.warning("the default voice %s is gone; %s is next", voice_order[0], default_name)
        if default_name != first_listed_name:
            logger.warning(
                "%s stays the default voice, but a restart would choose %s; "
                "pass the default voice as the first --voice",
                default_name,
                first_listed_name,
            )
        return ordered_voices

    def _reload_voices(self, voice_order: Sequence[str]) -> None:
        voices = self._read_voices(voice_order)
        for name, voice in voices.items():
            if voice.may_lack_vocoder and name in self._names_with_vocoder:
                raise MelserveError(
                    f"the voice {name} has lost its vocoder/ directory; restore it, or add "
                    '"has_vocoder": false to its config.json'
                )
        self.engine.load(voices, read_own_lexicon(self._settings, voices)).result()
        self._names_with_vocoder = _select_names_with_vocoder(voices)

    def reload(self, voice_order: Sequence[str]) -> None:
        self._lexicon_file.renew(lambda: self._reload_voices(voice_order))

    def compute_digest(self) -> bytes:
        """Hash the voices and the lexicon that the engine serves."""
        voices = [
            (name, voice.weights_hash, voice.config.model_dump_json())
            for name, voice in self.engine.voices.items()
        ]
        return digest(repr((voices, self._lexicon_file.accepted)).encode())


def _run_reload(metrics: Metrics, part_name: str, reload_part: Callable[[], None]) -> None:
    try:
        reload_part()
    except Exception as error:
        metrics.reloads.labels("failed").inc()
        logger.error("the reload of the %s failed: %s", part_name, error)
    else:
        metrics.reloads.labels("ok").inc()
        logger.info("reloaded the %s", part_name)


def start_reload_threads(
    metrics: Metrics, reload_keys: Callable[[], None], reload_voices: Callable[[], None]
) -> None:
    """Serve reload requests, including any from start-up. Those during a reload cause one more.

    The voices have their own thread, so that a slow export cannot delay a key's revocation.
    """
    voice_reload_requested = threading.Event()

    def run_key_reloads() -> None:
        while True:
            wait_for_reload_request()
            voice_reload_requested.set()
            _run_reload(metrics, "keys", reload_keys)

    def run_voice_reloads() -> None:
        while voice_reload_requested.wait():
            voice_reload_requested.clear()
            _run_reload(metrics, "voices and lexicon", reload_voices)

    for target in (run_key_reloads, run_voice_reloads):
        threading.Thread(target=target, name="melserve-reload", daemon=True).start()
