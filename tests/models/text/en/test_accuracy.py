"""Floors on the benchmark's scores. Those on outside data need MELSERVE_TEST_DATA."""

import os
from pathlib import Path

import pytest

from benchmarks import front_end as scores
from tests.models.text.speaking import front_end

DATA = os.environ.get("MELSERVE_TEST_DATA", "")
needs_data = pytest.mark.skipif(not DATA, reason="MELSERVE_TEST_DATA is not set")


@needs_data
def test_normalisation_word_for_word():
    differences, total = scores.normalisation_differences(front_end(), Path(DATA))
    assert len(differences) <= 0.19 * total, differences


@needs_data
def test_homographs():
    right, total = scores.homograph_score(front_end(), Path(DATA))
    assert right >= 0.9 * total


@needs_data
def test_texts_that_were_once_misread():
    lines = Path(DATA, "misread.tsv").read_text("utf-8").splitlines()[1:]
    rows = [line.split("\t") for line in lines if not line.startswith("homograph")]
    assert scores.misread(front_end(), rows) == []


def test_readings_from_many_fields():
    assert scores.misread(front_end(), scores.own_rows("fields.tsv")) == []


def test_hard_sentences():
    rows = scores.own_rows("sentences.tsv")
    assert len(scores.misread(front_end(), rows)) <= 0.1 * len(rows)


def test_letter_to_sound():
    right, total = scores.letter_to_sound_score(every=8)
    assert right >= 0.7 * total
