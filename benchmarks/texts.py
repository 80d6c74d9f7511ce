"""Ever new sentences, so that no cache anywhere can help."""

import random

SUBJECTS = "the old sailor,a careful student,our neighbor,the tired nurse,my younger brother,her manager,that stranger,the local baker,every visitor,a quiet child"  # noqa: E501
VERBS = "carried,painted,noticed,repaired,borrowed,described,measured,delivered,remembered,ordered"
OBJECTS = "a heavy basket,the broken window,some fresh bread,three small boxes,the yellow bicycle,an empty bottle,the missing letter,a wooden ladder,the morning paper,several blankets"  # noqa: E501
PLACES = "near the harbor,before the storm,behind the station,after a long day,in the garden,without a word,during the winter,on the way home,across the square,for the second time"  # noqa: E501
JOINTS = "and,while,but,because,although,until"


def _pick(generator, choices):
    return generator.choice(choices.split(","))


def sentence(generator, characters):
    """Within a word of the length asked for."""
    words = []
    while len(" ".join(words)) < characters + 10:
        for part in (SUBJECTS, VERBS, OBJECTS, PLACES, JOINTS):
            words += _pick(generator, part).split()
    return " ".join(words)[: characters + 3].rpartition(" ")[0].capitalize() + "."


def texts(characters, seed):
    """Endless. A text of over 100 characters is several sentences."""
    generator = random.Random(seed)
    while True:
        count = max(1, round(characters / 100))
        yield " ".join(sentence(generator, min(characters, 100)) for _ in range(count))
