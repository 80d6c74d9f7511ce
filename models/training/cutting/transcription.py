"""The words of each passage.

Whisper takes as long over one sentence as over thirty seconds, so passages are packed into its
window, and its attention then says in which phrase each word lies. Each window's result is cached,
which is how interrupted work resumes.
"""

import json
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from melserve.models.audio.files import Samples
from melserve.models.cache import cache_path, digest, read_cache_entry, write_cache_entry
from melserve.models.training.cutting.audio import ANALYSIS_RATE, evened, read_spans
from melserve.models.training.cutting.passages import Passage
from melserve.models.training.cutting.voice_activity import FRAME_SECONDS
from melserve.models.training.cutting.whisper import (
    POSITION_SECONDS,
    WINDOW_SECONDS,
    HeardWord,
    Whisper,
)

logger = logging.getLogger(__name__)

VERSION = b"1"  # raise it when the decoding or the placing of words changes
BATCH = 6  # windows
GAP_SECONDS = 0.2  # between two passages in a window
LANGUAGE_WINDOWS = 3  # spread over all the speech, since an introduction may be in another
RETRY_SECONDS = 12  # of a window, for the passages that Whisper passed over
FEWEST_LETTERS_A_SECOND = 1.5
MARK_BONUS = 1.0  # in nats, for a pause that follows punctuation
LOG_SECONDS = 60  # between lines of progress, where there is no terminal for a bar


class PlacedWord(NamedTuple):
    text: str
    probability: float
    phrase: int
    share: float  # of its attention, between that phrase and the likelier of its neighbours


Place = tuple[Path, Passage]


def letter_count(words: Iterable[PlacedWord]) -> int:
    return sum(character.isalpha() for word in words for character in word.text)


class _Window(NamedTuple):
    places: list[Place]
    samples: Samples
    starts: list[float]  # of the phrases, in seconds


def _packed(places: Sequence[Place], seconds: float) -> list[list[Place]]:
    groups: list[list[Place]] = []
    room = 0.0
    for place in places:
        if place[1].seconds + GAP_SECONDS > room:
            groups.append([])
            room = seconds
        groups[-1].append(place)
        room -= place[1].seconds + GAP_SECONDS
    return groups


def _windows(groups: Sequence[list[Place]]) -> Iterator[_Window]:
    passages: dict[Path, list[Passage]] = {}
    for path, passage in (place for group in groups for place in group):
        passages.setdefault(path, []).append(passage)
    clips = (
        samples
        for path, own in passages.items()
        for samples in read_spans(path, ANALYSIS_RATE, map(Passage.span, own))
    )
    margin = round(GAP_SECONDS / 2 * ANALYSIS_RATE)
    for group in groups:
        parts: list[Samples] = []
        starts = []
        for _, (edges,) in group:
            begin = sum(map(len, parts)) / ANALYSIS_RATE
            inner = (GAP_SECONDS / 2 + (edge - edges[0]) * FRAME_SECONDS for edge in edges[1:-1])
            starts += [begin + seconds for seconds in (0, *inner)]
            parts.append(np.pad(evened(next(clips), ANALYSIS_RATE), margin))
        yield _Window(group, np.concatenate(parts), starts)


def place_words(words: Sequence[HeardWord], starts: list[float], end: float) -> list[PlacedWord]:
    """The likeliest way to deal the words, in their order, to phrases that begin at `starts`."""
    if not words:
        return []
    attention = np.stack([word.attention for word in words])[:, : round(end / POSITION_SECONDS)]
    shares = np.add.reduceat(
        attention, np.round(np.array(starts) / POSITION_SECONDS).astype(int), 1
    )
    shares = (shares + 1e-4) / (shares + 1e-4).sum(1, keepdims=True)
    steps = np.arange(len(starts))[:, None] - np.arange(len(starts))  # [to, from]
    totals, sources = np.log(shares[0]), []
    for before, own in zip(words, shares[1:], strict=False):
        bonus = 0 if before.text[-1:].isalpha() else MARK_BONUS
        choices = totals + np.select([steps > 0, steps < 0], [bonus, -np.inf])
        sources.append(choices.argmax(1))
        totals = choices.max(1) + np.log(own)
    phrases = [int(totals.argmax())]
    for source in reversed(sources):
        phrases.append(int(source[phrases[-1]]))
    padded = np.pad(shares, [(0, 0), (1, 1)])
    shares /= shares + np.maximum(padded[:, :-2], padded[:, 2:])
    return [
        PlacedWord(word.text, word.probability, phrase, float(own[phrase]))
        for word, phrase, own in zip(words, reversed(phrases), shares, strict=True)
    ]


def _remembered[Stored](
    paths: Sequence[Path], compute: Callable[[list[int]], Iterable[Stored]]
) -> list[Stored]:
    """What is stored at each path. `compute` is given the places of those that have nothing."""
    found, missing = {}, []
    for at, path in enumerate(paths):
        content = read_cache_entry(path)
        if content is None:
            missing.append(at)
        else:
            found[at] = json.loads(content)
    for at, result in zip(missing, compute(missing) if missing else (), strict=True):
        found[at] = result
        write_cache_entry(paths[at], json.dumps(result).encode())
    return [found[at] for at in range(len(paths))]


class Transcriber:
    def __init__(self, name: str, device: torch.device) -> None:
        self.name, self._device = name, device
        # A model's folder may be saved anew under the same name.
        self._saved = sorted(file.stat().st_mtime for file in Path(name).glob("*.safetensors"))

    @cached_property
    def _whisper(self) -> Whisper:
        return Whisper(self.name, self._device)

    def _path(self, task: str, *windows: _Window) -> Path:
        sounds = (digest(own.samples.tobytes() + repr(own.starts).encode()) for own in windows)
        model = repr((self.name, self._saved, task)).encode()
        return cache_path("transcriptions", VERSION, model, *sounds)

    def language_probabilities(self, places: Sequence[Place]) -> dict[str, float]:
        groups = _packed(places, WINDOW_SECONDS)
        middles = (np.arange(LANGUAGE_WINDOWS) + 0.5) * len(groups) / LANGUAGE_WINDOWS
        windows = list(_windows([groups[at] for at in sorted(set(map(int, middles)))]))
        return _remembered(
            [self._path("language", *windows)],
            lambda _: [self._whisper.language_probabilities([own.samples for own in windows])],
        )[0]

    def _batch(self, windows: list[_Window], language: str) -> Iterator[list[PlacedWord]]:
        """For each passage of the windows, its words, with the phrases counted within it."""

        def compute(missing: list[int]) -> Iterator[list[PlacedWord]]:
            own = [windows[at] for at in missing]
            heard = self._whisper.transcribe([window.samples for window in own], language)
            for window, words in zip(own, heard, strict=True):
                yield place_words(words, window.starts, len(window.samples) / ANALYSIS_RATE)

        results = _remembered([self._path(language, window) for window in windows], compute)
        for window, rows in zip(windows, results, strict=True):
            words, first = list(map(PlacedWord._make, rows)), 0
            for _, passage in window.places:
                own = range(first, first := first + len(passage.edges) - 1)
                yield [w._replace(phrase=w.phrase - own.start) for w in words if w.phrase in own]

    def _sweep(
        self, places: Sequence[Place], language: str, seconds: float, label: str
    ) -> dict[Place, list[PlacedWord]]:
        groups = _packed(places, seconds)
        windows, heard = _windows(groups), list[list[PlacedWord]]()
        with tqdm(desc=label, total=len(places), unit="passage", disable=None) as bar:
            logged = time.monotonic()
            while batch := list(islice(windows, BATCH)):
                heard += self._batch(batch, language)
                bar.update(len(heard) - bar.n)
                if bar.disable and time.monotonic() - logged > LOG_SECONDS:
                    logger.info("%s: %d of %d passages", label, len(heard), len(places))
                    logged = time.monotonic()
        return dict(zip(places, heard, strict=True))

    def transcribe(self, places: Sequence[Place], language: str) -> dict[Place, list[PlacedWord]]:
        """The places must be in each recording's order."""
        heard = self._sweep(places, language, WINDOW_SECONDS, "transcribing")
        passed_over = [
            place
            for place, words in heard.items()
            if letter_count(words) < FEWEST_LETTERS_A_SECOND * (place[1].seconds - 1)
        ]
        if passed_over:
            heard |= self._sweep(passed_over, language, RETRY_SECONDS, "transcribing again")
        return heard
