"""What the engine relies on, for every vocoder, and the mel conversion."""

import math

import pytest
import torch

from melserve.models.audio.mel import MelConvention, MelScale, mel_spectrogram
from melserve.models.vocoders.base import Excitation
from melserve.models.vocoders.converted import converted
from melserve.models.vocoders.griffin_lim import GriffinLim
from melserve.models.vocoders.hifigan import HifiGan, HifiGanConfig
from melserve.models.vocoders.source_filter import SourceFilter, SourceFilterConfig
from melserve.models.vocoders.stored import read_vocoder, write_vocoder
from melserve.models.vocoders.typical_speech import ESPNET_MEL, LJ_SPEECH_SCALE
from oracles.cases import randomise

OURS = MelConvention()
WIDER_FRAMES = ESPNET_MEL.model_copy(
    update={"sample_rate": 24000, "fft_size": 2048, "hop": 300, "window": 1200}
)
V3 = {
    "strides": (8, 8, 4), "stride_kernels": (16, 16, 8), "block_kernels": (3, 5, 7),
    "dilations": ((1, 2), (2, 6), (3, 12)), "plain_convs": False,
}  # fmt: skip


def light(**variants):
    return SourceFilter(SourceFilterConfig(width=8, hidden=8, **variants), OURS).eval()


def hifigan(mel=OURS, **variants):
    return randomise(HifiGan(HifiGanConfig(width=32, **variants), mel))


STREAMING = {
    "v1": hifigan,
    "v3": lambda: hifigan(**V3),
    "reflecting": lambda: hifigan(padding="reflect", edge_frames=5),
    "odd strides": lambda: hifigan(MelConvention(hop=15), strides=(5, 3), stride_kernels=(10, 6)),
    "light": light,
    "light with one filter per frame": lambda: light(filters_per_frame=1),
    "converted": lambda: converted(light(), ESPNET_MEL, LJ_SPEECH_SCALE),
}
WHOLE = {
    "retimed": lambda: converted(light(), WIDER_FRAMES, MelScale()),
    "griffin-lim": lambda: GriffinLim(OURS),
}


@pytest.fixture(autouse=True)
def _repeatable():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def vocode(vocoder, mel, lengths=None, first=0, anchor=0, phase=0.0):
    fields = (anchor, float(phase), first, 1.0)
    dtypes = (torch.long, torch.float64, torch.long, torch.float32)
    excitation = (
        torch.full([len(mel)], x, dtype=dtype) for x, dtype in zip(fields, dtypes, strict=True)
    )
    return vocoder(mel, torch.tensor(lengths or [mel.shape[1]]), Excitation(*excitation))


@pytest.mark.parametrize("kind", STREAMING)
def test_windows_equal_the_whole(kind):
    vocoder = STREAMING[kind]()
    hop, context = vocoder.mel.hop, vocoder.context
    mel = torch.randn(1, 2 * context + 12, 80) - 3
    whole, phases = vocode(vocoder, mel)
    for start in (0, context + 4, 2 * context + 8):
        first = max(0, start - context)
        window, phase = (
            mel[:, first : start + 4 + context],
            0 if phases is None else phases[0, start],
        )
        samples, _ = vocode(vocoder, window, None, first, start - first, phase)
        kept = samples[:, (start - first) * hop :][:, : 4 * hop]
        torch.testing.assert_close(
            kept, whole[:, start * hop :][:, : 4 * hop], atol=2e-4, rtol=1e-3
        )


def test_hifigans_context_covers_all_that_a_frame_depends_on():
    vocoder, mel = hifigan(**V3), (torch.randn(1, 41, 80) / 9).requires_grad_()
    with torch.enable_grad():
        vocode(vocoder, mel)[0][0, 20 * 256 : 21 * 256].sum().backward()
    reach = (mel.grad[0].any(1).nonzero() - 20).abs().max()
    assert (reach, HifiGanConfig().context) == (vocoder.context, 13)


@pytest.mark.parametrize("kind", STREAMING | WHOLE)
@pytest.mark.parametrize("frames", [1, 7])
def test_a_row_ignores_its_padding_and_has_hop_samples_a_frame(kind, frames):
    vocoder, mel = (STREAMING | WHOLE)[kind](), torch.randn(2, 12, 80) - 3
    alone, batched = vocode(vocoder, mel[1:, :frames])[0], vocode(vocoder, mel, [12, frames])[0]
    assert (alone.shape, batched.shape) == (
        (1, frames * vocoder.mel.hop),
        (2, 12 * vocoder.mel.hop),
    )
    torch.testing.assert_close(batched[1:, : alone.shape[1]], alone, atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("kind", ["reflecting", "converted"])
def test_stored_and_read_back(kind, tmp_path):
    vocoder, mel = STREAMING[kind](), torch.randn(1, 5, 80)
    write_vocoder(tmp_path, vocoder)
    assert torch.equal(vocode(read_vocoder(tmp_path), mel)[0], vocode(vocoder, mel)[0])


@pytest.mark.parametrize(("theirs", "nats"), [(ESPNET_MEL, 0.2), (WIDER_FRAMES, 0.3)])
def test_a_converted_mel_is_close_to_the_true_one(theirs, nats):
    """A longer window deepens the valleys between harmonics, which no map of bands undoes."""

    def mel_of_a_vowel(convention):
        harmonics = torch.arange(1, 45)[:, None]
        angles = 2 * math.pi * 200 * harmonics * torch.arange(8000) / convention.sample_rate
        noise = 1e-3 * torch.randn(8000)
        return mel_spectrogram((0.1 * angles.sin() / harmonics).sum(0) + noise, convention)[5:-5]

    ours = converted(light(), theirs, MelScale()).convert(mel_of_a_vowel(theirs)).mean(0)
    assert (ours - mel_of_a_vowel(OURS).mean(0))[3:-2].abs().mean() < nats
