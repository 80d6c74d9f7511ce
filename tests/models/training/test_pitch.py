import numpy as np
import pytest

from melserve.models.audio.mel import MelConvention
from melserve.models.training.pitch import track_pitch


@pytest.mark.parametrize("hz", [70, 120, 230, 480])
def test_a_glide_is_followed_and_noise_is_unvoiced(hz):
    true = hz * np.linspace(1, 1.3, 86 * 256)
    phase = 2 * np.pi * true.cumsum() / 22050
    tone = sum(np.sin(k * phase) / k for k in range(1, 10)) / 5
    noise = np.random.default_rng(0).normal(0, 0.02, 40 * 256)
    track, voiced = track_pitch(np.concatenate([tone, noise]).astype(np.float32), MelConvention())
    np.testing.assert_allclose(track[3:83], true[::256][3:83], rtol=0.01)
    assert voiced[3:83].all() and voiced[90:].mean() < 0.2
