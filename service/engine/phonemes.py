"""From a caller's phonemes to pieces. A voice's own list gives the pieces that it came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import numpy as np

from melserve.models.errors import InputError
from melserve.models.fastspeech2.config import FastSpeech2Config, Scale
from melserve.models.text.notices import quote
from melserve.models.text.tokens import GAP, Tokenizer
from melserve.models.text.words import CLAUSE_PAUSE, PUNCTUATION, SENTENCE_PAUSE, Piece, Word
from melserve.models.voice import VoiceConfig
from melserve.service import limits
from melserve.service.engine.controls import Controls
from melserve.service.engine.runners.base import Array
from melserve.service.request import Phoneme

SHORTEST_PAUSE = 0.05  # seconds; a shorter gap inside a piece goes to the phoneme ahead of it
DEVIATIONS = 20  # from the voice's mean, within which a pitch or an energy must lie
VARIANCES = ("pitch", "energy")


@dataclass(slots=True)
class PhonemePiece(Piece):
    frames: Array = field(kw_only=True)  # of each token; -1 leaves it to the network
    variances: Array = field(kw_only=True)  # [tokens, 2]: pitch and energy; NaN likewise


def _scales(network: FastSpeech2Config) -> tuple[Array, Array, Array]:
    """The means, the deviations and the use of logarithms. One that goes by frame has NaN."""
    parts = (network.pitch, network.energy)
    scales = [part.scale or Scale(mean=0, std=1) for part in parts]
    means = np.where([own.level == "token" for own in parts], [own.mean for own in scales], np.nan)
    return means, np.array([own.std for own in scales]), np.array([own.log for own in scales])


def physical(values: Array, network: FastSpeech2Config) -> Array:
    """[tokens, 2]. In float64, so that `normalised` gives back the network's very numbers."""
    means, deviations, is_log = _scales(network)
    result: Array = values * deviations + means
    np.exp(result, out=result, where=is_log)
    return result


def normalised(values: Array, network: FastSpeech2Config) -> Array:
    means, deviations, is_log = _scales(network)
    result: Array = (np.where(is_log, np.log(values.clip(1e-300)), values) - means) / deviations
    return result


def _refusal(place: int, cause: str) -> InputError:
    return InputError(f"phonemes[{place}]: {cause}", f"phonemes[{place}]")


class _Reader:
    def __init__(self, entries: Sequence[Phoneme], config: VoiceConfig) -> None:
        self._entries, self._text, self._rate = entries, config.text, config.mel.frame_rate
        text, spellings = config.text, dict(config.text.spellings)
        self._ids = {symbol: index for index, symbol in enumerate(text.symbols)}
        self._marks = {spellings.get(mark, mark): mark for mark in PUNCTUATION}
        self._between = {*self._marks, spellings.get(GAP, GAP), text.start, text.end}
        used = {entry.symbol for entry in entries}
        self._is_framed = bool({text.start, text.end} - {text.blank} & used)
        self._blank = [self._ids[text.blank]] if text.blank and text.blank not in used else []
        self._tokenizer = Tokenizer(text)
        self._has_words = any(entry.word is not None for entry in entries)
        self.variances = np.array([(own.pitch, own.energy) for own in entries], float)
        self._times = np.array([(own.start, own.end) for own in entries], float)
        self.is_timed = ~np.isnan(self._times[:, 0])
        for place, entry in enumerate(entries):
            if entry.symbol not in self._ids:
                cause = f"the voice has no symbol {quote(entry.symbol)}; /voices lists its symbols"
                raise _refusal(place, cause)

    def _starts_word(self, place: int) -> bool:
        last, entry = self._entries[place - 1 : place + 1]
        return last.symbol in self._between and entry.symbol not in self._between

    def _starts_piece(self, place: int) -> bool:
        last, entry = self._entries[place - 1 : place + 1]
        if self._times[place, 0] - self._times[place - 1, 1] >= SHORTEST_PAUSE:
            return True
        if last.piece is not None and entry.piece is not None:
            return last.piece != entry.piece
        if self._is_framed:
            return entry.symbol == self._text.start or last.symbol == self._text.end
        return self._starts_word(place) and self._mark_before(place) in (".", "?", "!")

    def _mark_before(self, place: int) -> str:
        """The punctuation between the last sound and that place."""
        silent = {*self._between, self._text.blank} - self._marks.keys()
        for entry in reversed(self._entries[max(0, place - 4) : place]):
            if entry.symbol not in silent:
                return self._marks.get(entry.symbol, "")
        return ""

    def _within_limit(self, first: int, last: int) -> Iterator[tuple[int, int]]:
        """A piece that is longer than the voice was trained on is halved, between two words."""
        if (last - first) * (1 + len(self._blank)) <= max(2, self._text.max_tokens):
            yield first, last
            return
        middle, reach = (first + last) // 2, (last - first) // 4
        starts = filter(self._starts_word, range(middle - reach, middle + reach))
        cut = min(starts, key=lambda place: abs(place - middle), default=middle)
        yield from self._within_limit(first, cut)
        yield from self._within_limit(cut, last)

    def _pause(self, first: int) -> float:
        start, end = self._times[first, 0], self._times[first - 1, 1] if first else 0.0
        frames = float(np.rint(start * self._rate) - np.rint(end * self._rate))
        if not np.isnan(frames):
            return max(0, frames) / self._rate
        mark = self._mark_before(first)
        return SENTENCE_PAUSE if mark in (".", "?", "!") else CLAUSE_PAUSE if mark else 0.0

    def _frames(self, first: int, last: int) -> Array:
        starts, ends = np.rint(self._times[first:last] * self._rate).T
        ends[:-1] = np.fmax(ends[:-1], starts[1:])
        frames: Array = np.nan_to_num(ends - starts, nan=-1).astype(np.int64)
        if frames.clip(0).sum() > limits.DECODER_STEPS:
            seconds = limits.DECODER_STEPS / self._rate
            raise _refusal(first, f"its sentence lasts over {seconds:.0f} s; times are in seconds")
        return frames

    def _tokens(self, first: int, last: int) -> list[tuple[int, int | None]]:
        """Each with its place in the list, or None where the voice needs one that is not there."""
        own, mark = self._entries[first:last], "." if last == len(self._entries) else ","
        frame = self._tokenizer.encode([Word("", (0, 0), mark)])
        [(middle, _)] = frame.word_tokens
        head, tail = frame.tokens[:middle], frame.tokens[middle:]
        if self._mark_before(last):
            tail = tail[-1:] if self._text.end else []
        tokens: list[tuple[int, int | None]] = []
        if own[0].symbol not in (self._text.start, self._text.blank):
            tokens += [(token, None) for token in head]
        for place, entry in enumerate(own, first):
            tokens += [(self._ids[entry.symbol], place), *((blank, None) for blank in self._blank)]
        return tokens + [(token, None) for token in tail if own[-1].symbol != self._text.end]

    def _words(self, places: Sequence[int | None]) -> Iterator[tuple[Word, tuple[int, int]]]:
        """A word's text is its symbols, and its span is their places in the list."""

        def word_of(token: tuple[int, int]) -> int | None:
            entry = self._entries[token[1]]
            return entry.word if self._has_words else None if entry.symbol in self._between else 0

        tokens = [(at, place) for at, place in enumerate(places) if place is not None]
        words = [list(own) for word, own in groupby(tokens, word_of) if word is not None]
        for own in words or [tokens]:
            (start, first), (stop, last) = own[0], own[-1]
            text = " ".join(self._entries[place].symbol for _, place in own)
            yield Word(text, (first, last + 1)), (start, stop + 1)

    def _piece(self, first: int, last: int) -> PhonemePiece:
        tokens, places = zip(*self._tokens(first, last), strict=True)
        is_given = np.array([place is not None for place in places])
        frames = np.full(len(places), 0 if self.is_timed[first:last].any() else -1)
        variances = np.full((len(places), 2), np.nan)
        frames[is_given] = self._frames(first, last)
        variances[is_given] = self.variances[first:last]
        words, ranges = zip(*self._words(places), strict=True)
        return PhonemePiece(
            list(words),
            list(tokens),
            list(ranges),
            pause=self._pause(first),
            frames=frames,
            variances=variances,
        )

    def pieces(self) -> list[PhonemePiece]:
        count = len(self._entries)
        bounds = pairwise([0, *filter(self._starts_piece, range(1, count)), count])
        return [self._piece(*part) for whole in bounds for part in self._within_limit(*whole)]


def _check_variances(values: Array, network: FastSpeech2Config) -> None:
    is_far = np.abs(normalised(values.clip(-1e30, 1e30), network)) > DEVIATIONS
    for place, column in np.argwhere(is_far)[:1].tolist():
        low, high = physical(np.array([[-DEVIATIONS] * 2, [DEVIATIONS] * 2]), network)[:, column]
        raise _refusal(
            place, f"this voice takes a {VARIANCES[column]} from {low:.3g} to {high:.3g}"
        )


def pieces_of_phonemes(
    entries: Sequence[Phoneme], config: VoiceConfig, controls: Controls, warnings: list[str]
) -> list[PhonemePiece]:
    reader, network = _Reader(entries, config), config.network
    has_values, obeyed = ~np.isnan(reader.variances), [False, False]
    if network.kind == "fastspeech2":
        _check_variances(reader.variances, network)
        obeyed = [part.level == "token" for part in (network.pitch, network.energy)]
        fixed = {"speed": reader.is_timed.all(), "pitch": obeyed[0] and has_values[:, 0].all()}
        for name, is_fixed in fixed.items():
            if is_fixed and getattr(controls.prosody, name) != 1:
                warnings.append(f"{name} has no effect: every phoneme brings its own")
    elif reader.is_timed.any():
        warnings.append("the phonemes' times set only the pauses: Tacotron2 keeps its own pace")
    for name, is_given, is_obeyed in zip(VARIANCES, has_values.any(0), obeyed, strict=True):
        if is_given and not is_obeyed:
            warnings.append(f"the phonemes' {name} has no effect: this voice takes none by token")
    return reader.pieces()
