from pathlib import Path

from melserve.models.text.en.homographs import homographs
from tests.models.text.speaking import phones, words


def is_right(label, sentence):
    start = sentence.index("*")
    word = next(word for word in words(sentence.replace("*", "")) if word.span[0] == start)
    if label not in ("n", "v"):
        return word.phones == tuple(label.split())
    pair = homographs()._pairs[word.text.lower()]
    return word.phones == (pair.noun if label == "n" else pair.verb)


def test_development_sentences():
    lines = Path(__file__).with_name("homographs.tsv").read_text("utf-8").splitlines()[1:]
    wrong = [line for line in lines if not is_right(*line.split("\t"))]
    assert len(wrong) <= 0.06 * len(lines), wrong


def test_one_sentence_can_hold_both_readings():
    assert phones("We record a record")[1::2] == ["R IH0 K AO1 R D", "R EH1 K ER0 D"]


def test_common_words_with_a_rare_second_reading_keep_the_usual_one():
    assert phones("nice evening") == ["N AY1 S", "IY1 V N IH0 NG"]


def test_a_command_and_a_broadcast():
    assert phones("Resume playback.")[0] == "R IH0 Z UW1 M"
    assert phones("Watch it live on TV.")[2] == "L AY1 V"
