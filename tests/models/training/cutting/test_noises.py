import numpy as np
import pytest
import soundfile
from tqdm import tqdm

from melserve.models.training.cutting.noises import find_noises
from melserve.models.training.cutting.passages import find_passages
from melserve.models.training.cutting.voice_activity import Activity, measure_activity

RATE = 22050
TIMES = np.arange(int(0.4 * RATE)) / RATE
HISS = np.random.default_rng(0).standard_normal(len(TIMES))
NOISES = {
    "beep": 0.1 * np.sin(2 * np.pi * 900 * TIMES),
    "rustle": 0.05 * HISS * np.sin(np.pi * TIMES / TIMES[-1]) ** 2,
}


@pytest.mark.parametrize("kind", NOISES)
def test_no_passage_holds_a_noise_that_is_close_between_two_sentences(kind, spoken, tmp_path):
    before, after = spoken[0].samples[: int((spoken[0].words[-1].end + 0.05) * RATE)], spoken[1]
    gap = np.zeros(int(0.06 * RATE))
    samples = np.concatenate([before, gap, NOISES[kind], gap, after.samples])
    soundfile.write(tmp_path / "talk.wav", samples, RATE)
    activity = measure_activity(tmp_path / "talk.wav", kind.encode(), tqdm(disable=True))
    (_, end), (start, _) = (passage.span() for passage in find_passages(activity))
    noise = (len(before) + len(gap)) / RATE
    assert spoken[0].words[-1].end - 0.05 < end < noise + 0.02
    assert noise + 0.38 < start < noise + 0.46 + after.words[0].start


def noise_frames(*sounds):
    """Each sound is its frames, its level and its probability."""
    frames, levels, speech = zip(*sounds, strict=True)
    return int(find_noises(Activity(np.repeat(speech, frames), np.repeat(levels, frames))).sum())


def test_breaths_consonants_and_doubtful_speech_are_not_noises():
    speech, pause = (40, -20.0, 1.0), (10, -70.0, 0.0)
    assert noise_frames(speech, pause, (5, -22, 0.8), pause, speech) >= 5
    assert not noise_frames(speech, pause, (5, -45, 0.1), pause, speech)
    assert not noise_frames(speech, pause, (4, -22, 0.1), (2, -50, 0.1), speech)
    assert not noise_frames(*[(8, -20, 0.7), pause] * 9)


def test_speech_that_music_runs_into_is_kept():
    assert not noise_frames((900, -20.0, 0.0), (20, -20.0, 1.0), (10, -70.0, 0.0))
