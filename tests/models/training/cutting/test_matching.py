import random

import pytest

from melserve.models.training.cutting.matching import TranscriptFinder, reader_of

BOOK = """Chapter 3

The Harbour

Mr. Okonkwo paid $40 for the boat in 1984, and he never once regretted it. A storm came up
from the south that night. "Yes," she said. Nobody in the village slept.

The Morning After

By dawn the water had gone down again. Yes!
"""


@pytest.fixture
def finder():
    return TranscriptFinder(BOOK, reader_of("en"))


def test_clips_get_the_transcripts_words_in_any_order(finder):
    pairs = [
        ("By dawn, the water had gone down again.", "By dawn the water had gone down again."),
        ("Yes.", "Yes!"),
        (
            "Mister Oconco paid forty dollars for the boat in nineteen eighty-four.",
            "Mr. Okonkwo paid $40 for the boat in 1984,",
        ),
        ("and he never once", "and he never once"),
        ("Storm came up from the south that knight.", "A storm came up from the south that night."),
        (
            "A storm came up from the south that night.",
            "A storm came up from the south that night.",
        ),
    ]
    assert [(heard, finder.find(heard)) for heard, _ in pairs] == pairs


@pytest.mark.parametrize(
    "heard",
    [
        "This recording is in the public domain.",
        "Nobody in the whole of the village slept.",
        "By dawn the water had gone down again, thankfully.",
        "Mr. Okonkwo paid forty dollars in nineteen eighty-four, and he never once regretted it.",
        "Yes.",  # too short to be looked for anywhere but next
        "",
    ],
)
def test_what_differs_by_whole_words_is_not_found(finder, heard):
    assert finder.find(heard) is None


@pytest.mark.parametrize("seed", range(5))
def test_each_sentence_of_a_text_with_gaps_is_found_or_missed_whole(seed):
    draw = random.Random(seed)
    words = ["".join(draw.choices("бвгдклмнаеиоу", k=draw.randint(2, 8))) for _ in range(300)]
    sentences = [" ".join(draw.choices(words, k=draw.randint(5, 14))) + "." for _ in range(120)]
    written = [own for at, own in enumerate(sentences) if at % 40 < 25]
    finder = TranscriptFinder(" ".join(written), reader_of("ru"))
    for sentence in sentences:
        heard = sentence.replace(draw.choice("бвгд"), "т", 1)
        assert finder.find(heard) == (sentence if sentence in written else None)


@pytest.mark.parametrize(
    ("language", "clips"),
    [
        ("zh", ["今天天气很好，", "我们聊了很久", "才回家。", "他刚从北京回来。"]),
        ("ja", ["私たちは公園へ", "散歩に行きました。", "途中で古い友達に会いました。"]),
    ],
)
def test_a_text_without_spaces_is_found_between_any_two_characters(language, clips):
    finder = TranscriptFinder("第一章\n\n" + "".join(clips), reader_of(language))
    assert finder.find("这句话不在书里面") is None
    assert [finder.find(clip.rstrip("，。")) for clip in clips] == clips
