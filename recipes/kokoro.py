"""Kokoro-82M as a teacher. It reads melserve's own phonemes, so that text and sound agree."""

import json
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

from melserve.models.text.en.arpabet import FROM_IPA
from melserve.models.text.frontend import FrontEnd
from melserve.models.text.registry import new_text_config
from melserve.models.text.tables import word_set
from melserve.models.text.words import Word

REPOSITORY = "onnx-community/Kokoro-82M-v1.0-ONNX"
SAMPLE_RATE, STYLE_WIDTH = 24000, 256

# Kokoro has one letter for each diphthong and affricate.
OWN_LETTERS = {"eɪ": "A", "aɪ": "I", "aʊ": "W", "ɔɪ": "Y", "oʊ": "O", "t͡ʃ": "ʧ", "d͡ʒ": "ʤ"}
VOWEL = "[AIWYOQiuɑɔəɛɜɪʊʌæaɒ]"
NO_VOWEL_NEXT = rf"(?![ˈˌ]?{VOWEL})"
# Each pair is a pattern and its replacement, applied in order within a word.
SHARED_RULES = [("(?<=[ˈˌ])ɚ", "ɜɹ"), ("ɚ", "əɹ"), (f"(?<=[^ɹ])əl{NO_VOWEL_NEXT}", "ᵊl")]
AMERICAN_RULES = [("(?<=[AIWYOiuɑɔəɛɜɪʊʌæɹ])t(?=[əɪiᵊ](?!n))", "T")]  # the flap of "water"
BRITISH_RULES = [
    ("O", "Q"),
    ("æ", "a"),
    ("ɑ(?!ɹ|$)", "ɒ"),
    ("ɔ(?=[ŋfsθɡ])", "ɒ"),
    ("([ɑɔɜ])", r"\1ː"),
    (f"[ɪi]ɹ{NO_VOWEL_NEXT}", "ɪə"),
    (f"ɛɹ{NO_VOWEL_NEXT}", "ɛː"),
    (f"ʊɹ{NO_VOWEL_NEXT}", "ʊə"),
    (f"ɹ{NO_VOWEL_NEXT}", ""),
    ("(?<=[ˈˌ])i|u", r"\g<0>ː"),
]
# Kokoro's own front end leaves these unstressed inside a phrase; a dictionary stresses them.
WEAK_WORDS = word_set("""
    a am an and are as at be been but by can could for from had has have he her him his if in is
    it its me my of on or our shall she should than that the them their to us was we were will
    with would you your
""")


@cache
def _front_end() -> FrontEnd:
    return FrontEnd(new_text_config("phonemes"))


@cache
def _letters() -> dict[str, str]:
    letters = {}
    for ipa, phone in FROM_IPA.items():
        stress, sound = (ipa[0], ipa[1:]) if ipa[0] in "ˈˌ" else ("", ipa)
        if sound != ("ə" if stress else "ʌ"):  # AH is a schwa only where it has no stress
            letters[phone] = stress + OWN_LETTERS.get(sound, sound)
    return letters


def _spell(word: Word, british: bool) -> str:
    spelling = "".join(_letters()[phone] for phone in word.phones)
    for pattern, replacement in SHARED_RULES + (BRITISH_RULES if british else AMERICAN_RULES):
        spelling = re.sub(pattern, replacement, spelling)
    if word.text.lower() in WEAK_WORDS and not (word.punctuation or word.is_letter):
        spelling = re.sub("[ˈˌ]", "", spelling)
    return spelling + word.punctuation


@cache
def _load_vocabulary() -> dict[str, int]:
    tokenizer = json.loads(Path(hf_hub_download(REPOSITORY, "tokenizer.json")).read_bytes())
    return dict(tokenizer["model"]["vocab"])


def encode_words(words: Sequence[Word], speaker: str) -> list[int]:
    """Return Kokoro's token ids, with a boundary token at each end. British names start with b."""
    spelling = " ".join(_spell(word, speaker.startswith("b")) for word in words)
    return [0, *(_load_vocabulary()[letter] for letter in spelling), 0]


def download_model() -> str:
    return hf_hub_download(REPOSITORY, "onnx/model.onnx")


def read_styles(style_file: Path) -> np.ndarray:
    """Return [token count without the boundary tokens, STYLE_WIDTH]."""
    return np.fromfile(style_file, np.float32).reshape(-1, STYLE_WIDTH)


@cache
def _load_session(threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(download_model(), options)


def speak(text: str, style_file: Path, threads: int = 1) -> np.ndarray:
    """Synthesize `text` on the CPU. `style_file` is named for its speaker."""
    tokens = encode_words(_front_end().transcript(text).words, style_file.stem)
    inputs = {
        "input_ids": np.array([tokens]),
        "style": read_styles(style_file)[None, len(tokens) - 2],
        "speed": np.ones(1, np.float32),
    }
    return _load_session(threads).run(None, inputs)[0].ravel()
