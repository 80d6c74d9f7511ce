from dataclasses import replace

import pytest

from melserve.models.importers import symbol_tables
from melserve.models.text.registry import new_text_config
from melserve.models.text.tokens import TextConfig, Tokenizer
from melserve.models.text.words import Word

WORDS = [
    Word("I", (0, 1), "", ("AY1",)),
    Word("go", (2, 4), ";", ("G", "OW1")),
    Word("up", (6, 8), ".", ("AH1", "P")),
]
ESPNET = ["<blank>", "<unk>", "AY1", "G", "OW1", "AH1", " ", ",", ".", "<eos>"]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (new_text_config("phonemes"), "^|AY1| |G|OW1|;|AH1|P|."),
        (new_text_config("characters"), "^|i| |g|o|;|u|p|."),
        (symbol_tables.nvidia_text("characters"), "i| |g|o|;| |u|p|."),
        (symbol_tables.nvidia_text("phonemes"), "@AY1| |@G|@OW1|;| |@AH1|@P|."),
        (symbol_tables.torchaudio_text("phonemes"), "AY| |G|OW|;| |AH|P|."),
        (symbol_tables.parakeet_text("phonemes"), "<s>|AY1| |G|OW1| |AH1|P| |.|</s>"),
        (symbol_tables.ming024_text(with_pinyin=True), "@AY1|@G|@OW1|@AH1|@P"),
        (
            symbol_tables.espnet_text("phonemes", ESPNET, True, False),
            "AY1|G|OW1|,|AH1|<unk>|.|<eos>",
        ),
        (symbol_tables.text_config("characters", "_igo", blank="_"), "_|i|_|g|_|o|_"),
    ],
)
def test_symbols_and_each_words_range(config, expected):
    tokenizer = Tokenizer(config)
    is_spelt = config.kind == "characters"
    words = [replace(word, phones=None) for word in WORDS] if is_spelt else WORDS
    piece = tokenizer.encode(words)
    assert "|".join(config.symbols[token] for token in piece.tokens) == expected
    ranges = [piece.tokens[first:last] for first, last in piece.word_tokens]
    assert ranges == [tokenizer.word_ids(word) for word in words]


def test_a_special_symbol_must_be_in_the_table():
    with pytest.raises(ValueError, match="lacks '~'"):
        TextConfig(kind="characters", symbols=("a",), end="~")


def test_a_voices_own_pronunciation_yields_to_the_callers():
    config = new_text_config("phonemes").model_copy(update={"pronunciations": (("to", "T UW1"),)})
    for is_given, vowel in ((False, "UW1"), (True, "AH0")):
        ids = Tokenizer(config).word_ids(Word("To", (0, 2), "", ("T", "AH0"), is_given))
        assert [config.symbols[index] for index in ids] == ["T", vowel]
