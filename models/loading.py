"""From a name, a path or a hub address to a voice or a vocoder."""

import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path

from melserve.models.audio.mel import MelConvention, MelScale
from melserve.models.errors import VoiceError
from melserve.models.importers.files import hub
from melserve.models.importers.hints import Hints, parse_hints
from melserve.models.storage import CONFIG_FILE, WEIGHTS_FILE, is_stored_folder, read_config
from melserve.models.text.registry import is_installed
from melserve.models.vocoders.base import Vocoder
from melserve.models.vocoders.converted import converted, is_convertible
from melserve.models.vocoders.source_filter import SourceFilter
from melserve.models.vocoders.stored import is_vocoder_folder, read_vocoder
from melserve.models.vocoders.typical_speech import ESPNET_MEL, LJ_SPEECH_SCALE
from melserve.models.voice import VOCODER_FOLDER, Voice, VoiceConfig, read_voice

logger = logging.getLogger(__name__)

BUNDLE = Path(__file__).parent / "voices"
ENGLISH_VOICES = ("en-fastspeech2", "lj-fastspeech2", "lj-tacotron2")
BUNDLED_VOICES = (*ENGLISH_VOICES, "de-fastspeech2")
BUNDLED_VOCODER = BUNDLE / "vocoder"

_FILE_SUFFIXES = re.compile(r"(?<=.)(\.(pth?|ckpt|bin|pkl|pdparams|safetensors|zip|tar|t?gz))+$")


def default_voices() -> list[str]:
    """The bundled voices whose extras are installed."""
    configs = {name: read_config(BUNDLE / name, VoiceConfig) for name in BUNDLED_VOICES}
    return [name for name, config in configs.items() if is_installed(config.text.front_end)]


def _locate(source: str) -> Path:
    try:
        if source.startswith(hub.SCHEME):
            path = hub.download(source)
        else:
            path = BUNDLE / source if source in BUNDLED_VOICES else Path(source).expanduser()
        if source and (path.is_dir() or path.is_file()):
            return path
    except (OSError, RuntimeError) as error:  # the latter for an unknown user's ~
        raise VoiceError(f"cannot read {source}: {error}") from error
    raise VoiceError(
        f"{source} is neither a bundled voice ({', '.join(BUNDLED_VOICES)}) nor a file or a folder"
    )


def _read_stored(folder: Path, hints: Hints) -> Voice | Vocoder:
    if hints:
        logger.warning("%s: hints apply only to other toolkits' checkpoints", folder.name)
    folder = folder.resolve()  # a symlink may be retargeted between the reads of two files
    return read_vocoder(folder) if is_vocoder_folder(folder) else read_voice(folder)


def _read(source: str, hints: Hints, as_vocoder: bool = False) -> Voice | Vocoder:
    path = _locate(source)
    if is_stored_folder(path):
        found = _read_stored(path, hints)
        if source in BUNDLED_VOICES and isinstance(found, Voice) and found.vocoder is None:
            found.vocoder = read_vocoder(BUNDLED_VOCODER)  # the package holds it once
        return found
    if (path / WEIGHTS_FILE).is_file() or is_stored_folder(path / VOCODER_FOLDER):
        missing = CONFIG_FILE if (path / WEIGHTS_FILE).is_file() else WEIGHTS_FILE
        raise VoiceError(f"the voice {source} lacks its {missing}")
    # Only now, so that starting with voices of our own never pays for the importers.
    from melserve.models.importers.finding import import_checkpoint, unpacked

    with unpacked(path) as content:
        for folder in (content, *content.glob("*/")) if content != path else ():
            if is_stored_folder(folder):
                return _read_stored(folder, hints)
        return import_checkpoint(content, hints, as_vocoder)


def voices_in(source: str) -> list[Path]:
    """The voices in a folder of them, by name; none for any other source.

    One that lacks a file is listed too, so that it fails to load and does not just vanish.
    """
    folder = Path(os.path.expanduser(source))  # noqa: PTH111 - Path's own raises for an unknown user
    if source in BUNDLED_VOICES or not source or not folder.is_dir() or _has_stored_file(folder):
        return []
    children = [
        child
        for child in sorted(folder.glob("[!.]*"))
        if _has_stored_file(child) or (child / VOCODER_FOLDER).is_dir()
    ]
    if not any((child / WEIGHTS_FILE).is_file() for child in children):
        return []  # another toolkit's checkpoint
    return [
        child for child in children if not (is_stored_folder(child) and is_vocoder_folder(child))
    ]


def _has_stored_file(folder: Path) -> bool:
    return (folder / CONFIG_FILE).is_file() or (folder / WEIGHTS_FILE).is_file()


def voice_name(source: str) -> str:
    """What requests call the voice."""
    if source.startswith(hub.SCHEME):
        return hub.parse(source)["name"]
    path = Path(source)
    if path.is_dir():
        return Path(os.path.abspath(path)).name  # noqa: PTH100 - resolve() would follow a symlink
    return _FILE_SUFFIXES.sub("", path.name)  # not its target's, which in a cache is a hash


def load_vocoder(source: str, hints: Hints | None = None) -> Vocoder:
    """A voice stands for its own vocoder."""
    found = _read(source, hints or {}, as_vocoder=True)
    vocoder = found.vocoder if isinstance(found, Voice) else found
    if vocoder is None:
        raise VoiceError(f"{source} is a voice, and has no vocoder of its own")
    return vocoder


def _misfit(voice: MelConvention, vocoder: MelConvention) -> str | None:
    """The first field that differs. A floor only says how deep silence is, so any will do."""
    fields = (field for field, value in voice if getattr(vocoder, field) != value)
    return next((field for field in fields if field != "floor"), None)


def _bundled_vocoder(mel: MelConvention) -> Vocoder | None:
    if not is_stored_folder(BUNDLED_VOCODER):
        return None
    bundled = read_vocoder(BUNDLED_VOCODER)
    if mel == bundled.mel:
        return bundled
    is_espnets = _misfit(mel.model_copy(update={"normalised": False}), ESPNET_MEL) is None
    is_known = is_espnets or not mel.normalised
    if not (isinstance(bundled, SourceFilter) and is_known and is_convertible(mel, bundled.mel)):
        logger.warning(
            "the bundled vocoder cannot serve this mel, so Griffin-Lim is used, which sounds "
            "rough; give a vocoder with --vocoder"
        )
        return None
    if mel.normalised:
        logger.warning(
            "the voice's mel statistics are lost; assuming LJ Speech's. Its own vocoder, given "
            "with --vocoder, needs none"
        )
    logger.info("converting the voice's mel for the bundled vocoder")
    return converted(bundled, mel, LJ_SPEECH_SCALE if mel.normalised else MelScale())


def choose_vocoder(
    mel: MelConvention, given: str | None, own: Vocoder | None, hints: Hints | None = None
) -> Vocoder | None:
    """The one given, else the voice's own, else the bundled one, converting if need be."""
    if given is None:
        return _bundled_vocoder(mel) if own is None else own
    vocoder = load_vocoder(given, hints)
    if field := _misfit(mel, vocoder.mel):
        raise VoiceError(
            f"the vocoder {given} does not fit the voice: its mel has {field} "
            f"{getattr(vocoder.mel, field)}, and the voice's has {getattr(mel, field)}"
        )
    return vocoder


def load_voice(
    source: str, vocoder: str | None = None, *, hints: Mapping[str, str] | None = None
) -> Voice:
    """`hints` say what another toolkit's files do not; docs/checkpoints.md lists them."""
    voice_hints, vocoder_hints = parse_hints(hints or {})
    if vocoder_hints and vocoder is None:
        raise VoiceError(f"the hint vocoder.{next(iter(vocoder_hints))} needs --vocoder")
    voice = _read(source, voice_hints)
    if not isinstance(voice, Voice):
        raise VoiceError(f"{source} is a vocoder, not a voice; give it with --vocoder")
    voice.vocoder = choose_vocoder(voice.config.mel, vocoder, voice.vocoder, vocoder_hints)
    voice.may_lack_vocoder &= vocoder is None
    if voice.may_lack_vocoder and voice.vocoder:
        logger.warning(
            "%s has no vocoder/ directory, so the bundled vocoder is used; if that is intended, "
            'add "has_vocoder": false to its config.json',
            source,
        )
    return voice


def load_start(source: str) -> Voice | Vocoder:
    """What `train --from` names: a voice, or a vocoder."""
    start = _read(source, {})
    if isinstance(start, Voice):
        start.vocoder = choose_vocoder(start.config.mel, None, start.vocoder)
    return start
