"""When a piece's words, tokens and decoder steps are heard, in seconds from its start."""

import math
from bisect import bisect_left

import numpy as np

from melserve.service.engine.chunk import Chunk, Floats, TimedMark, TimedPhoneme, TimedWord
from melserve.service.engine.runners.base import Runner
from melserve.service.engine.runners.fastspeech2 import FastSpeech2Runner


class Timing:
    """Each is reported once, with the first chunk in which it has begun and its end is known."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._rate = runner, runner.stages.config.mel.frame_rate
        self._pause = round(runner.piece.pause * self._rate)
        self._words = self._marks = self._tokens = self._steps = 0  # that have been reported

    def fill(self, chunk: Chunk, sent: int) -> None:
        """`sent` counts the piece's frames, up to this chunk's last."""
        runner = self._runner
        bounds: list[float] = [0, *runner.token_ends.tolist()]
        last = len(runner.mel) if runner.stop_reason else math.inf
        times = [(self._pause + min(bound, last)) / self._rate for bound in bounds]
        before = math.inf if chunk.stop_reason == "duration" else sent
        begun = bisect_left(bounds, before, hi=len(bounds) - 1)  # tokens
        chunk.words = self._new_words(times, begun)
        chunk.marks = self._new_marks(times, bool(chunk.stop_reason))
        if runner.controls.with_phonemes:
            if chunk.stop_reason:  # those that were never reached are there too, with no length
                begun, times[-1] = len(runner.piece.tokens), (self._pause + sent) / self._rate
            chunk.phonemes = self._new_phonemes(times, begun, bool(chunk.stop_reason))
        if chunk.alignments is not None:
            chunk.step_times = self._new_steps(len(chunk.alignments))

    def _new_words(self, times: list[float], begun: int) -> list[TimedWord]:
        piece, words = self._runner.piece, []
        for at in range(self._words, len(piece.words)):
            word, (first, last) = piece.words[at], piece.word_tokens[at]
            if last >= len(times) or first >= begun:
                break
            words.append(
                TimedWord(word.text, times[first], times[last], word.span, word.punctuation)
            )
        self._words += len(words)
        return words

    def _new_marks(self, times: list[float], is_last: bool) -> list[TimedMark]:
        """Those of words that were never reached stand at the end."""
        piece = self._runner.piece
        marks = [
            TimedMark(name, times[piece.word_tokens[word][0]])
            for name, word in piece.bookmarks[self._marks :]
            if is_last or word < self._words
        ]
        self._marks += len(marks)
        return marks

    def _new_phonemes(self, times: list[float], begun: int, is_last: bool) -> list[TimedPhoneme]:
        runner, first = self._runner, self._tokens
        piece, symbols = runner.piece, runner.stages.config.text.symbols
        if not is_last and self._words < len(piece.words):  # none comes ahead of its word
            begun = min(begun, piece.word_tokens[self._words][0])
        ranges = enumerate(piece.word_tokens[: self._words])
        words = {token: word for word, tokens in ranges for token in range(*tokens)}
        values = runner.variances().tolist() if isinstance(runner, FastSpeech2Runner) else None
        self._tokens = max(first, begun)
        return [
            TimedPhoneme(
                symbols[piece.tokens[at]],
                times[at],
                times[at + 1],
                words.get(at),
                0,
                *(None if math.isnan(value) else value for value in (values[at] if values else ())),
            )
            for at in range(first, begun)
        ]

    def _new_steps(self, count: int) -> Floats:
        self._steps += count
        steps = np.arange(self._steps - count, self._steps)
        return np.asarray((self._pause + self._runner.heard_at(steps)) / self._rate, np.float32)
