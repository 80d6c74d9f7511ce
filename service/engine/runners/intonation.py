"""The rise at the end of a yes-or-no question, for a voice whose corpus had none."""

import numpy as np

from melserve.models.text.language import Language
from melserve.models.text.words import Piece
from melserve.service.engine.runners.base import Array


def rising_pitch(
    piece: Piece, word: int, language: Language, variances: Array, durations: Array, rise: float
) -> Array:
    """Each token's pitch from that word's accent on, NaN before it. The pitch climbs from the
    usual one by `rise` semitones. `variances` has the predicted pitch and energy, [tokens, 2]."""
    symbols = [language.config.symbols[token] for token in piece.tokens]
    (first, last), end = piece.word_tokens[word], piece.word_tokens[-1][1]
    start = max(
        (at for at in range(first, last) if language.is_stressed(symbols[at])), default=first
    )
    hz, energy = variances.T
    usual = np.median(np.repeat(hz[:end], durations[:end].clip(1)))
    # The height is reached on the last vowel, since a final consonant may have no voice.
    vowels = [at for at in range(start, end) if language.is_vowel(symbols[at])]
    peak = (vowels[-1] if vowels else end - 1) - start
    # It climbs where the speech is loud, since a rise on a whispered last syllable is not heard.
    weights = (durations.clip(1) * np.fmax(energy**2, 1e-12))[start:]
    progress = ((weights.cumsum() - weights / 2) / weights[: peak + 1].sum()).clip(max=1)
    return np.concatenate([np.full(start, np.nan), usual * 2 ** (progress * rise / 12)])
