import numpy as np
import pytest

from melserve.models.loading import load_voice
from recipes.distillation.manifest import Prompt
from recipes.distillation.shards import read_frames
from recipes.distillation.synthesis import Waveform
from recipes.distillation.teacher import SAMPLE_RATE

pytest.importorskip("pyloudnorm", reason="needs the dependency group bench")

from recipes.distillation.postprocessing import process_waveforms


def test_process_waveforms_normalizes_loudness_and_skips_silence(tmp_path, caplog):
    tone = np.sin(2 * np.pi * 997 * np.arange(SAMPLE_RATE) / SAMPLE_RATE)
    waveforms = [Waveform(index, 1.0, gain * tone) for index, gain in enumerate((0.02, 0, 0.9))]
    prompts = [Prompt("af_heart", "", [], [], [], False)] * 3
    clips = process_waveforms(tmp_path, 0, waveforms, prompts, load_voice("en-fastspeech2").vocoder)
    assert [clip.prompt_index for clip in clips] == [0, 2]
    assert "skipped prompt 1" in caplog.text
    for clip in clips:
        # At 997 Hz, a sine's loudness in LUFS equals its RMS level in dBFS.
        level = 20 * read_frames(tmp_path, clip, "samples").std().log10()
        assert float(level) == pytest.approx(-19, abs=0.3)
