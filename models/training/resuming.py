"""Whether a command continues the run that its `--out` holds, or would write over it."""

import zlib
from collections.abc import Sequence
from pathlib import Path

from melserve.models.errors import TrainingError
from melserve.models.training.checkpoint import TrainingCheckpoint
from melserve.models.training.corpus.clip import Clip
from melserve.models.training.options import AUTO, TrainingOptions
from melserve.models.training.settings import Fields

SAMPLED_CLIPS = 200


def origin_of(options: TrainingOptions, shapes: Fields) -> Fields:
    """By the name of each option that cannot change within a run."""
    start = options.start
    if start and Path(start).exists():
        start = str(Path(start).resolve())
    names = {"from": start, "size": options.size, "tokens": options.tokens}
    return names | {"language": options.language, "config": shapes or None}


def checksum(clip: Clip) -> int:
    return zlib.crc32(clip.text.encode(errors="replace"))


def corpus_sample(clips: Sequence[Clip]) -> list[int]:
    return sorted(set(map(checksum, clips)))[:SAMPLED_CLIPS]


def is_same_corpus(run: TrainingCheckpoint, clips: Sequence[Clip]) -> bool:
    """Clips may be added, corrected and removed, while half of the old ones remain."""
    return 2 * len(set(run.corpus).intersection(map(checksum, clips))) >= len(run.corpus)


def check_same_options(run: TrainingCheckpoint, options: TrainingOptions, shapes: Fields) -> None:
    advice = "or choose another --out"
    if options.model not in (AUTO, run.model) or run.seed != options.seed:
        raise TrainingError(
            f"{options.out} holds a run with --model {run.model} --seed {run.seed}; "
            f"give the same to resume it, {advice}"
        )
    for name, given in origin_of(options, shapes).items():
        if given is not None and given != run.origin.get(name, given):
            raise TrainingError(
                f"{options.out} holds a run that began with another --{name}; leave it out to "
                f"resume that run, {advice}"
            )
