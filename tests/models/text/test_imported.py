"""What the imported voices' front ends do beyond the toolkits' own tokens."""

import random
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from melserve.models.errors import NothingToSpeakError, VoiceError
from melserve.models.loading import load_voice
from melserve.models.text.frontend import FrontEnd
from melserve.models.text.imported.numerals import in_numerals
from melserve.models.text.imported.romaji import romanise
from oracles.sentences import SENTENCES
from tests.models.checkpoints import needs_espeak, recorded

CASES = {
    "openjtalk": "espnet-japanese-prosody",
    "accent": "espnet-japanese-accent-with-pause",
    "pinyin": "espnet-mandarin-phone",
    "romaji": "coqui-tacotron2-ja-ja",
    "gruut": "coqui-tacotron2-gruut-en",
    "espeak": "coqui-tacotron2-espeak-en",
}


@cache
def config_of(name):
    if name == "espeak":
        needs_espeak()
    with TemporaryDirectory() as folder:
        return load_voice(str(recorded(CASES[name], Path(folder)))).config.text


def read(name, text, lexicon=None):
    warnings = []
    pieces = list(FrontEnd(config_of(name)).with_lexicon(lexicon).pieces(text, warnings))
    return pieces, warnings


def tokens(name, text, lexicon=None):
    return [piece.tokens for piece in read(name, text, lexicon)[0]]


def with_voice(name, voice):
    return config_of(name).model_copy(update={"front_end_options": (("voice", voice),)})


@pytest.mark.parametrize(
    ("name", "text", "written"),
    [
        ("openjtalk", "ｶﾞｽは15円です。猫？", "ｶﾞｽ は 15 15 円 です 猫"),
        ("romaji", "猫が 15匹いる。", "猫 が 15 15 匹 いる"),
        ("pinyin", "他有20个。好！", "他 有 20 20 个 好"),
        ("gruut", "Pay $5, Ann.", "Pay $5 $5 Ann"),
        ("espeak", "Rest in the hut for a few days.", "Rest in the hut for a few days"),
    ],
)
def test_each_word_has_its_place_in_the_text(name, text, written):
    spans = [word.span for piece in read(name, text)[0] for word in piece.words]
    assert [text[start:end] for start, end in spans] == written.split()


def test_words_that_espeak_runs_together_keep_their_own_sounds():
    [piece], _ = read("espeak", "It is in the hut.")
    assert ["".join(word.phones) for word in piece.words[2:4]] == ["ɪn", "ðə"]
    assert piece.word_tokens[2][1] == piece.word_tokens[3][0]


@pytest.mark.parametrize(
    ("name", "text", "same", "lexicon"),
    [
        ("openjtalk", "私は東海林です。", "私はしょうじです。", {"東海林": "しょうじ"}),
        ("openjtalk", '<speak>私は<sub alias="猫">X</sub>です。</speak>', "私は猫です。", None),
        ("pinyin", "我在ABC工作。", "我在银行工作。", {"abc": "银行"}),
        ("pinyin", "2024年有1,500个,占3.05%", "二零二四年有一千五百个，占百分之三点零五。", None),
        ("gruut", "A zib.", "A cat.", {"zib": "/kæt/"}),
        ("gruut", "A zib.", "A cat.", {"zib": "K AE1 T"}),
        ("espeak", "It is 21.", "It is twenty one.", None),
    ],
)
def test_numbers_lexicons_and_ssml(name, text, same, lexicon):
    assert tokens(name, text, lexicon) == tokens(name, same)


@pytest.mark.parametrize(
    ("name", "text", "lost"),
    [
        ("openjtalk", "猫と☃です。", "☃"),
        ("romaji", "猫と☃です。", "☃"),
        ("pinyin", "我在ABC。", "ABC"),
    ],
)
def test_what_is_not_spoken_is_named(name, text, lost):
    assert read(name, text)[1] == [f"Could not speak '{lost}'; it was left out."]


def test_each_part_of_a_long_japanese_sentence_has_its_start_and_end():
    pieces, _ = read("openjtalk", "彼女が窓を開けると、" * 20 + "寒いですか？")
    symbols = config_of("openjtalk").symbols
    ends = [symbols[piece.tokens[0]] + symbols[piece.tokens[-2]] for piece in pieces]
    assert len(ends) > 2 and ends == ["^$"] * (len(ends) - 1) + ["^?"]


@pytest.mark.parametrize("name", CASES)
def test_any_text_gives_ordered_words_within_the_limit(name):
    draw, config = random.Random(0), config_of(name)
    letters = "".join(SENTENCES[config.language[:2]]) + " \n\0ー々っ1.5%[[]]-…☃\u3099ｶﾞé" * 8
    for length in (1, 1, 2, 3, 8, 20, 60, 400):
        text = "".join(draw.choices(letters, k=length))
        try:
            pieces, _ = read(name, text)
        except NothingToSpeakError:
            continue
        starts = [word.span[0] for piece in pieces for word in piece.words]
        assert starts == sorted(starts) and starts[-1] < len(text)
        assert all(len(piece.tokens) <= config.max_tokens for piece in pieces)


def test_a_french_liaison_does_not_stay_in_the_dictionary():
    front_end = FrontEnd(with_voice("gruut", "fr-fr"))
    said = [front_end.transcript(text).words[0].phones for text in ("les amis", "les chats")]
    assert said == [tuple("lez"), tuple("le")]


def test_what_is_missing_is_named(monkeypatch):
    with pytest.raises(VoiceError, match="pip install gruut-lang-sw"):
        FrontEnd(with_voice("gruut", "sw"))
    with pytest.raises(VoiceError, match="-v nonesuch failed"):
        FrontEnd(with_voice("espeak", "nonesuch"))
    monkeypatch.setenv("PATH", "")
    with pytest.raises(VoiceError, match="needs the program espeak-ng"):
        FrontEnd(with_voice("espeak", "de"))


def test_small_kana_and_numerals():
    assert romanise("キョーッチャファティウィシェヴァンカァ") == "kyo:qchafatiwishebaNka:"
    assert [in_numerals(own, "ja") for own in ("１２％", "007", "猫")] == [
        "十二パーセント",
        "零零七",
        "猫",
    ]
