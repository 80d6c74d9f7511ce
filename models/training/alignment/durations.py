"""The frames of each token of a corpus, kept on disk."""

import json
import logging
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from torch import Tensor
from tqdm import tqdm

from melserve.models.cache import cache_path, digest, read_cache_entry, write_cache_entry
from melserve.models.text.frontend import FrontEnd
from melserve.models.training.alignment import fit, textgrid
from melserve.models.training.alignment.chain import Integers, Transcript, build_chain
from melserve.models.training.alignment.hmm import Aligner, best_path
from melserve.models.training.corpus.clip import UnusableClipError
from melserve.models.training.features import Recording
from melserve.models.training.parallel import in_parallel
from melserve.models.voice import VoiceConfig

logger = logging.getLogger(__name__)

VERSION = b"5"  # raise it when the aligner or the check of the fit changes
ALIGNER_FRAMES = 150_000  # the aligner learns from this much, about half an hour
OWN_ALIGNER_FRAMES = 15_000  # about three minutes
MEASURED_CLIPS = 100

Pair = tuple[Recording, Transcript]


def _log_mel(recording: Recording, config: VoiceConfig) -> Tensor:
    return recording.features().mel * config.mel.nats


def _sample(pairs: Sequence[Pair]) -> list[Pair]:
    count = len(pairs) * ALIGNER_FRAMES // _frames(pairs)
    return random.Random(0).sample(pairs, min(len(pairs), count))


def _frames(pairs: Sequence[Pair]) -> int:
    return sum(recording.frames for recording, _ in pairs)


def _train(pairs: Sequence[Pair], config: VoiceConfig) -> Aligner:
    examples = [(_log_mel(item, config), build_chain(text)) for item, text in _sample(pairs)]
    return Aligner(examples, len(config.text.symbols))


def _norms(aligner: Aligner, pairs: Sequence[Pair], config: VoiceConfig) -> fit.Norms:
    fits = in_parallel(
        lambda pair: fit.right_and_wrong_fit(aligner.scores(_log_mel(pair[0], config)), pair[1]),
        _sample(pairs)[:MEASURED_CLIPS],
    )
    return fit.Norms.of(*zip(*fits, strict=True))


def _align(aligner: Aligner, norms: fit.Norms, config: VoiceConfig, pair: Pair) -> list[int] | str:
    recording, transcript = pair
    scores, chain = aligner.scores(_log_mel(recording, config)), build_chain(transcript)
    path, frame_rate = best_path(scores, chain), config.mel.frame_rate
    own_fit = fit.measure_fit(scores, transcript, chain, path)
    if fault := norms.misfit(own_fit, frame_rate):
        return fault
    if grid := recording.clip.textgrid:
        piece = FrontEnd(config.text).transcript(recording.clip.text)
        try:
            penalties = textgrid.penalties(grid, piece, chain, len(scores), frame_rate)
        except UnusableClipError as error:
            return str(error)
        path = best_path(scores, chain, penalties)
    durations = np.bincount(chain.owners[path], minlength=len(transcript.tokens))
    return list(map(int, durations))


def _groups(pairs: Sequence[Pair]) -> Iterator[tuple[list[int], Sequence[Pair]]]:
    """The places of the pairs that share an aligner, and the pairs from which it learns.

    One Gaussian a state cannot describe several voices, so a speaker who says enough has their own.
    """
    by_speaker, others = defaultdict(list), []
    for place, (recording, _) in enumerate(pairs):
        by_speaker[recording.clip.speaker].append(place)
    for places in by_speaker.values():
        if _frames(own := [pairs[place] for place in places]) >= OWN_ALIGNER_FRAMES:
            yield places, own
        else:
            others += places
    if others:
        yield others, pairs


def _align_all(pairs: Sequence[Pair], config: VoiceConfig) -> tuple[bool, list[list[int] | str]]:
    """Also whether the transcripts of any speaker are unrelated to the audio."""
    results: dict[int, list[int] | str] = {}
    unrelated = False
    with tqdm(desc="alignment", total=len(pairs), disable=None) as bar:
        for places, examples in _groups(pairs):
            own, aligner = [pairs[place] for place in places], _train(examples, config)
            norms = _norms(aligner, own, config)
            unrelated |= norms.is_unrelated
            aligned = in_parallel(partial(_align, aligner, norms, config), own, bar)
            results.update(zip(places, aligned, strict=True))
    return unrelated, [results[place] for place in range(len(pairs))]


def align(pairs: Sequence[Pair], config: VoiceConfig) -> list[Integers | str]:
    """For each pair, durations that sum to its frames, or why it is unusable."""
    sources = (
        part
        for recording, transcript in pairs
        for part in (
            recording.features_path.name.encode(),
            recording.clip.speaker.encode(errors="replace"),
            *(array.tobytes() for array in transcript),
            recording.clip.textgrid.read_bytes() if recording.clip.textgrid else b"",
        )
    )
    path = cache_path("alignments", VERSION, *map(digest, sources))
    content = read_cache_entry(path)
    if content is None:
        content = json.dumps(_align_all(pairs, config)).encode()
        write_cache_entry(path, content)
    unrelated, results = json.loads(content)
    if unrelated:
        logger.warning(
            "the transcripts fit the audio hardly better than wrong ones would. Check that each "
            "line has its own clip's text, and that --language is right"
        )
    return [result if isinstance(result, str) else np.array(result) for result in results]
