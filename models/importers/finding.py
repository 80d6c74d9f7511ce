"""From a file, a folder or an archive to the one checkpoint that is meant."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from melserve.models.errors import VoiceError
from melserve.models.importers.checkpoint import Checkpoint
from melserve.models.importers.families import VOCODERS, Family, convert, recognise
from melserve.models.importers.files.archives import inside, unpack
from melserve.models.importers.files.documents import read_document
from melserve.models.importers.files.formats import WEIGHT_FORMATS, format_of
from melserve.models.importers.hints import VOCODER_PREFIX, Hints
from melserve.models.importers.toolkit_config import ToolkitConfig
from melserve.models.storage import CONFIG_FILE, WEIGHTS_FILE
from melserve.models.vocoders.base import Vocoder
from melserve.models.voice import Voice

logger = logging.getLogger(__name__)

MAX_FILES, MAX_CANDIDATES = 2000, 12
# Large, and never what is meant: opening them would only cost time.
_NEVER_MEANT = ("do_[0-9]*", "*.pdopt", "optimizer*", "discriminator*", "*.npz", "spn_predictor*")


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """An archive's content, for as long as it is needed; any other path as it is."""
    kind = format_of(path) if path.is_file() else None
    if kind not in ("zip", "tar"):
        yield path
        return
    with TemporaryDirectory(prefix="melserve-") as temporary:
        # Importers look a few folders up for a config, which must not lead out of ours.
        folder = Path(temporary, "unpacked", "from", path.name)
        folder.mkdir(parents=True)
        unpack(path, folder, kind == "zip")
        try:
            yield folder
        except VoiceError as error:
            raise VoiceError(str(error).replace(str(folder), str(path))) from error


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__")))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def _packed_model(meta: Path) -> Path | None:
    """ESPnet's pack says which of its files is the model."""
    name = ToolkitConfig(read_document(meta), str(meta)).get("files.model_file", None)
    return None if name is None else inside(meta.parent, str(name).lstrip("/"), meta)


def _candidates(folder: Path, faults: list[VoiceError]) -> list[Path]:
    files = [path for path in islice(_files(folder), MAX_FILES + 1) if path.is_file()]
    metas = [path for path in files if path.name == "meta.yaml"]
    if packed := [model for meta in metas if (model := _packed_model(meta))]:
        return packed
    if len(files) > MAX_FILES:
        raise VoiceError(f"{folder} holds more than {MAX_FILES} files; name the checkpoint itself")
    found: dict[Path, Path] = {}  # a link and its target count once
    for path in files:
        twin = path.name == "pytorch_model.bin" and path.with_name("model.safetensors") in files
        if twin or any(fnmatch(path.name, pattern) for pattern in _NEVER_MEANT):
            continue
        try:
            if format_of(path) in WEIGHT_FORMATS:
                found.setdefault(path.resolve(), path)
        except VoiceError as fault:
            faults.append(fault)
    return list(found.values())


def _is_ours(config: Path) -> bool:
    return "format_version" in read_document(config)


def _several(folder: Path, paths: list[Path]) -> VoiceError:
    names = ", ".join(str(path.relative_to(folder)) for path in paths[:MAX_CANDIDATES])
    return VoiceError(f"{folder} holds several checkpoints ({names}); name the one to use")


def import_checkpoint(path: Path, hints: Hints, as_vocoder: bool) -> Voice | Vocoder:
    """Where a folder holds both a voice and a vocoder, `as_vocoder` chooses."""
    faults: list[VoiceError] = []
    paths = _candidates(path, faults) if path.is_dir() else [path]
    if len(paths) > MAX_CANDIDATES:
        raise _several(path, paths)
    wanted: list[tuple[Checkpoint, Family]] = []
    others: list[tuple[Checkpoint, Family]] = []
    for file in paths:
        try:
            checkpoint = Checkpoint(file, hints, VOCODER_PREFIX if as_vocoder else "")
            family = recognise(checkpoint)
            (wanted if (family in VOCODERS) == as_vocoder else others).append((checkpoint, family))
        except VoiceError as fault:
            faults.append(fault)
        if len(wanted) > 1:
            break
    if len(found := wanted or others) > 1:
        raise _several(path, paths)
    if not found and (path / CONFIG_FILE).is_file() and _is_ours(path / CONFIG_FILE):
        raise VoiceError(f"the voice {path} lacks its {WEIGHTS_FILE}")
    if not found:
        raise faults[0] if faults else VoiceError(f"{path} holds no checkpoint")
    for skipped in faults:
        logger.warning("passing over a file: %s", skipped)
    return convert(*found[0])
