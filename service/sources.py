"""From what a user names to voices, a lexicon and keys. The server reads them again on SIGHUP."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from melserve.models.errors import MelserveError
from melserve.models.loading import default_voices, load_voice, voice_name, voices_in
from melserve.models.text.lexicon import read_lexicon
from melserve.models.voice import Voice
from melserve.service.key_file import read_key_file
from melserve.service.settings import ServeSettings, SourceSettings, SpeakingSettings


def read_source(source: str, settings: SourceSettings) -> Voice:
    vocoder = None if settings.vocoder is None else str(settings.vocoder)
    return load_voice(source, vocoder, hints=settings.hint)


def _list_voice_sources(sources: Sequence[str]) -> dict[str, str]:
    """Map each voice's name to its source, in the order of `sources`."""
    sources_by_name: dict[str, str] = {}
    for source in sources:
        match = None if Path(source).exists() else re.fullmatch(r"([\w.-]+)=(.+)", source)
        if match:
            entries = [(match[1], match[2])]
        elif directories := voices_in(source):
            # `--voice voices/main --voice voices` makes main the default.
            entries = [
                (directory.name, str(directory))
                for directory in directories
                if not _is_same_path(directory, sources_by_name.get(directory.name))
            ]
        else:
            entries = [(voice_name(source), source)]
        for name, voice_source in entries:
            if name in sources_by_name:
                raise MelserveError(
                    f"two voices are called {name}; name one with --voice NAME=PATH"
                )
            sources_by_name[name] = voice_source
    return sources_by_name


def _is_same_path(directory: Path, source: str | None) -> bool:
    return source is not None and directory.resolve() == Path(source).expanduser().resolve()


def read_voices(sources: Sequence[str], settings: SourceSettings) -> dict[str, Voice]:
    sources_by_name = _list_voice_sources(sources or default_voices())
    return {name: read_source(source, settings) for name, source in sources_by_name.items()}


def read_own_lexicon(
    settings: SpeakingSettings, voices: Mapping[str, Voice]
) -> dict[str, str] | None:
    texts = [voice.config.text for voice in voices.values()]
    return read_lexicon(settings.lexicon, texts) if settings.lexicon else None


def read_api_keys(settings: ServeSettings) -> list[str]:
    """Return the keys that the server starts with."""
    if not all(settings.api_key):
        raise MelserveError("--api-key is empty; pass a key or omit the option")
    if settings.api_key_file is None:
        return list(settings.api_key)
    keys, error = read_key_file(settings.api_key_file)
    if error or not keys:
        raise MelserveError(
            error or f"{settings.api_key_file} is empty or has only comments; add a key to it"
        )
    return [*settings.api_key, *keys]
