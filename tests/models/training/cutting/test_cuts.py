import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
import soundfile

from melserve.models.audio.files import read_mono
from melserve.models.training.cutting.audio import evened, read_spans
from melserve.models.training.cutting.cuts import NO_WORDS, Cut, cut_passage, without_noisy
from melserve.models.training.cutting.passages import Passage, find_passages
from melserve.models.training.cutting.transcription import PlacedWord, place_words
from melserve.models.training.cutting.voice_activity import Activity
from melserve.models.training.cutting.whisper import HeardWord


@pytest.mark.parametrize("seed", range(20))
def test_passages_hold_all_the_speech_once_and_are_short_enough(seed):
    rng = np.random.default_rng(seed)
    lengths = np.stack([rng.integers(6, 900, 40), rng.integers(1, 40, 40)], 1).ravel()
    speech = np.repeat(np.resize([1.0, 0.0], 80), lengths)
    passages = find_passages(Activity(speech, rng.normal(size=len(speech))))
    covered = np.zeros(len(speech))
    for passage in passages:
        assert all(a < b for a, b in pairwise(passage.edges)) and passage.seconds < 14
        covered[passage.edges[0] : passage.edges[-1]] += 1
    assert covered.max() == 1 and covered[speech > 0].all()


def test_spans_are_the_recordings_own_samples_and_memory_stays_small(tmp_path):
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, 8_000_000).astype("f4")
    soundfile.write(tmp_path / "long.wav", samples, 8000, "FLOAT")
    spans = [(0, 1), (1, 20), (900.5, 910), (995, 1005)]
    tracemalloc.start()
    found = list(read_spans(tmp_path / "long.wav", 8000, spans))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    for (start, end), own in zip(spans, found, strict=True):
        assert np.array_equal(own, samples[int(8000 * start) : 8000 * end])
    assert peak < samples.nbytes / 4


def test_joined_and_damaged_mp3_files_are_read_to_their_end(tmp_path):
    content = b""
    for rate, channels in ((44100, 2), (22050, 1)):
        tone = 0.3 * np.sin(np.arange(3 * rate) * 2000 / rate)
        soundfile.write(tmp_path / "part.mp3", np.stack([tone] * channels, 1), rate)
        content += (tmp_path / "part.mp3").read_bytes() + b"\xff\xfb\x90" * 99
    (tmp_path / "joined.mp3").write_bytes(content)
    [last] = read_spans(tmp_path / "joined.mp3", 16000, [(4.5, 5.5)])
    assert len(last) == 16000 and last.std() == pytest.approx(0.3 / 2**0.5, rel=0.1)
    with pytest.raises(ValueError, match="Invalid data"):  # a clip's text would no longer fit
        read_mono(tmp_path / "joined.mp3", 16000)


def test_the_level_is_evened_whatever_the_pauses(spoken):
    samples = spoken[1].samples
    quiet = evened(np.pad(samples / 50, (0, 99999)), 22050)
    np.testing.assert_allclose(quiet[: len(samples)], evened(samples, 22050), rtol=0.05)


def test_words_go_to_phrases_in_their_order():
    def heard(text, *shares):
        return HeardWord(text, 1, np.repeat(shares, 50))

    words = [heard(" Go", 9, 1, 0), heard(" on.", 4, 0, 6), heard(" Stop", 1, 9, 0)]
    words.append(heard(" here.", 0, 1, 9))
    assert [word.phrase for word in place_words(words, [0, 1, 2], 3)] == [0, 0, 1, 2]


def cuts(*phrases, **changes):
    """Each phrase lasts 1.6 s. The changes are to the last word of the first."""
    words = [PlacedWord(f" {w}", 1, at, 1) for at, text in enumerate(phrases) for w in text.split()]
    if changes:
        at = len(phrases[0].split()) - 1
        words[at] = words[at]._replace(**changes)
    return list(cut_passage(Passage(tuple(range(0, 50 * len(phrases) + 1, 50))), words))


def test_a_passage_is_cut_where_a_sentence_surely_ends_and_noises_are_cut_off():
    assert cuts("", "We left,", "and slept.", "Did you?", "") == [
        Cut((0, 1.6), "", NO_WORDS),
        Cut((1.6, 4.8), "We left, and slept."),
        Cut((4.8, 6.4), "Did you?"),
        Cut((6.4, 8), "", NO_WORDS),
    ]
    assert [cut.text for cut in cuts("We left.", "Did you?", share=0.6)] == ["We left. Did you?"]


def test_doubtful_clips_say_why():
    assert "unsure of 'left.'" in cuts("We left.", probability=0.1)[0].doubt
    assert "beside it" in cuts("We left.", share=0.3)[0].fault
    assert "no words were heard" in cuts("We had left", "", "by then.")[0].fault
    assert "more words" in cuts("again and " * 9)[0].fault


def test_only_speech_over_an_unusual_noise_is_left_out():
    def faults(*floors):
        levels = np.concatenate([np.resize([-20.0, -25, floor], 100) for floor in floors])
        own = [Cut((3.2 * at + 0.3, 3.2 * at + 2.9), "Go.") for at in range(len(floors))]
        return [bool(cut.fault) for cut in without_noisy(own, Activity(levels, levels))]

    assert faults(-70, -40, -65, -80) == [False, True, False, False]
    assert not any(faults(-45, -47, -44))
