from dataclasses import replace

import numpy as np
import pytest
import soundfile

from benchmarks.alignment import aligned, boundary_errors
from melserve.models.training.corpus.layouts import read_corpus
from tests.models.checkpoints import real_checkpoints


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch, own_cache):
    """The features of these clips are computed once for all the tests."""
    monkeypatch.setenv("MELSERVE_CACHE", str(tmp_path_factory.getbasetemp() / "alignment"))


@pytest.fixture
def clips():
    data = real_checkpoints().parent
    return read_corpus(data / "ljspeech-mini", data / "alignments")


def without_grids(clips):
    return [replace(clip, textgrid=None) for clip in clips]


def test_word_boundaries_agree_with_the_montreal_forced_aligner(clips):
    results = aligned(without_grids(clips))
    assert all(durations.sum() == recording.frames for recording, _, durations in results)
    errors = boundary_errors(results, clips)
    assert len(errors) > 2000 and np.mean(np.abs(errors) < 0.05) >= 0.85


def test_pauses_are_found_where_an_editor_has_put_silence_around_the_room_tone(clips, tmp_path):
    clips, rng = without_grids(clips)[:40], np.random.default_rng(0)
    pauses = []
    for margin in (0, 4400):
        for at, clip in enumerate(clips):
            samples, rate = soundfile.read(clip.path)
            noisy = np.pad(samples + 0.003 * rng.standard_normal(len(samples)), margin)
            soundfile.write(tmp_path / f"{at}.wav", noisy, rate)
        own = [replace(clip, path=tmp_path / f"{at}.wav") for at, clip in enumerate(clips)]
        pauses.append(sum(sum(found[text.word_tokens[:-1, 1]]) for _, text, found in aligned(own)))
    assert pauses[1] > 0.8 * pauses[0] > 500


def test_textgrids_are_used_where_given_and_wrong_ones_are_named(clips, tmp_path):
    errors = boundary_errors(aligned(clips), clips)
    assert len(errors) > 2000 and np.mean(np.abs(errors) < 0.012) > 0.98
    (tmp_path / "broken").write_text("not a TextGrid")
    clips[0] = replace(clips[0], textgrid=clips[1].textgrid)
    clips[1] = replace(clips[1], textgrid=tmp_path / "broken")
    faults = [result for _, _, result in aligned(clips) if isinstance(result, str)]
    assert len(faults) == 2 and "lasts" in faults[0] and "unreadable" in faults[1]


def test_just_the_transcripts_that_do_not_fit_are_named(clips):
    clips = without_grids(clips)
    words = clips[8].text.split()
    wrong = {
        0: clips[2].text,
        8: " ".join(words[: len(words) // 2]),
        20: clips[20].text + " and nobody ever said these few words at all",
    }
    for index, text in wrong.items():
        clips[index] = replace(clips[index], text=text)
    results = [result for _, _, result in aligned(clips)]
    assert [at for at, result in enumerate(results) if isinstance(result, str)] == list(wrong)


def test_the_clips_of_a_second_speaker_are_not_taken_for_wrong_ones(clips, tmp_path):
    clips = without_grids(clips)
    for at in range(0, len(clips), 2):  # played more slowly, the voice is a man's
        samples, rate = soundfile.read(clips[at].path)
        soundfile.write(path := tmp_path / f"{at}.wav", samples, int(0.7 * rate))
        clips[at] = replace(clips[at], path=path, speaker="low")
    assert not [result for _, _, result in aligned(clips) if isinstance(result, str)]


def test_shuffled_transcripts_are_warned_of(clips, caplog):
    clips = sorted(without_grids(clips), key=lambda clip: len(clip.text))
    aligned([replace(clip, text=other.text) for clip, other in zip(clips[1:], clips, strict=False)])
    assert "hardly better than wrong ones" in caplog.text
