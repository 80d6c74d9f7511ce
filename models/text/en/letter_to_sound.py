"""Guesses a pronunciation from the spelling, with the network of `recipes/letter_to_sound.py`.

Two bidirectional LSTM layers read the letters. A third LSTM then labels each with its phones,
from the last letter to the first.
"""

import json
from functools import cache, lru_cache
from string import ascii_lowercase

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from melserve.models.text.en.arpabet import Phones, is_vowel, with_one_main_stress
from melserve.models.text.en.tables import TABLES

WEIGHTS = TABLES / "letter_to_sound.safetensors"

_Array = NDArray[np.float32]


class _Lstm:
    """Multiplies by vectors only. BLAS would share a product of matrices among threads of its own,
    which wait on cores that the voices are using."""

    def __init__(self, weights: dict[str, _Array], name: str) -> None:
        self._input, self._state = (weights[name % f"weight_{side}h"] for side in "ih")
        self._bias = weights[name % "bias_ih"] + weights[name % "bias_hh"]
        self.start: _Array = np.zeros(self._state.shape[1], np.float32)

    def step(self, given: _Array, hidden: _Array, cell: _Array) -> tuple[_Array, _Array]:
        gates = (self._input @ given + self._state @ hidden + self._bias).reshape(4, -1)
        admit, keep, _, emit = 0.5 + 0.5 * np.tanh(0.5 * gates)
        cell = keep * cell + admit * np.tanh(gates[2])
        return emit * np.tanh(cell), cell

    def run(self, sequence: _Array) -> _Array:
        hidden = cell = self.start
        outputs = []
        for given in sequence:
            hidden, cell = self.step(given, hidden, cell)
            outputs.append(hidden)
        return np.array(outputs)


class LetterToSound:
    """Holds no state of a word, so threads may share it."""

    def __init__(self) -> None:
        with safe_open(WEIGHTS, "numpy") as file:
            self._sounds = [label.split() for label in json.loads(file.metadata()["labels"])]
            stored = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        self._weights = weights = {
            name: tensor * stored.get(f"{name}.scale", 1) for name, tensor in stored.items()
        }
        self._encoder = [
            [_Lstm(weights, f"encoder.%s_l{layer}{way}") for way in ("", "_reverse")]
            for layer in range(2)
        ]
        self._decoder = _Lstm(weights, "decoder.%s_l0")
        self.guess = lru_cache(maxsize=4096)(self._guess)

    def _guess(self, word: str) -> Phones:
        """Nothing if the network finds no vowel to say."""
        letters = [ascii_lowercase.index(letter) for letter in word if letter in ascii_lowercase]
        labels = self._labels(letters[::-1])[::-1] if letters else []
        phones = [phone for label in labels for phone in self._sounds[label]]
        single = tuple(now for last, now in zip(["", *phones], phones, strict=False) if now != last)
        return with_one_main_stress(single) if any(map(is_vowel, single)) else ()

    def _labels(self, letters: list[int]) -> list[int]:
        weights = self._weights
        encoded = weights["letters.weight"][letters]
        for forward, backward in self._encoder:
            encoded = np.hstack([forward.run(encoded), backward.run(encoded[::-1])[::-1]])
        hidden = cell = self._decoder.start
        labels = [0]
        for letter in encoded:
            given = np.concatenate([letter, weights["labels.weight"][labels[-1]]])
            hidden, cell = self._decoder.step(given, hidden, cell)
            labels.append(
                int((weights["output.weight"] @ hidden + weights["output.bias"]).argmax())
            )
        return labels[1:]


@cache
def letter_to_sound() -> LetterToSound:
    return LetterToSound()
