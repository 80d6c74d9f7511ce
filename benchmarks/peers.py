"""The peers, in process and as shipped. Each function returns a client for `measure`."""

import importlib.util
import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import torch

from melserve.models.text.en.arpabet import PHONES

FRAMES, FRAME_SECONDS = 560, 256 / 22050  # for a sentence of 100 characters
PHONES_A_SENTENCE = 70


def piper_audio(text, threads=None, speaker="en_US-ljspeech-medium"):
    from recipes.make_corpus import load_piper

    chunks = load_piper(speaker, threads).synthesize(text)
    return np.concatenate([chunk.audio_int16_array for chunk in chunks])


def piper():
    return lambda text: (len(piper_audio(text)) / 22050, None)


def piper_process():
    """In a process of its own, with one thread."""
    own = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    return lambda text: (len(own.submit(piper_audio, text, 1).result()) / 22050, None)


def torchaudio_model(**options):
    # The model is plain Python; the package's native library fails beside other builds of torch.
    path = Path(importlib.util.find_spec("torchaudio").origin).parent / "models" / "tacotron2.py"
    spec = importlib.util.spec_from_file_location("torchaudio_tacotron2", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.Tacotron2(**options)


def torchaudio_tacotron2(rows, characters, device):
    model = torchaudio_model(
        decoder_max_step=FRAMES * characters // 100, decoder_early_stopping=False
    )
    model.to(device).eval()

    @torch.inference_mode()
    def speak(text):
        tokens = torch.tensor([list(text.encode())] * rows, device=device)
        return model.infer(tokens)[0].cpu()[:, 0].numel() * FRAME_SECONDS, None

    return speak


@cache
def _conformer():
    import transformers

    torch.manual_seed(0)
    model = transformers.FastSpeech2ConformerWithHifiGan(
        transformers.FastSpeech2ConformerWithHifiGanConfig()
    )
    durations = model.model.duration_predictor.linear
    durations.weight.data.zero_()
    durations.bias.data.fill_(np.log1p(FRAMES / PHONES_A_SENTENCE))
    return model.eval()


def save_conformer(folder):
    """The peer's own weights, saved its own way, for us to import."""
    _conformer().save_pretrained(folder)
    symbols = ["<blank>", "<unk>", *PHONES, *",.?!'", "..", "<sos/eos>"]
    Path(folder, "vocab.json").write_text(json.dumps({s: at for at, s in enumerate(symbols)}))
    return folder


def transformers_conformer(rows, audio, device):
    model = _conformer().to(device)

    @torch.inference_mode()
    def speak(text):
        count = round(len(text) * PHONES_A_SENTENCE / 100)
        tokens = torch.randint(2, 70, (rows, count), device=device)
        mel = model.model(tokens, return_dict=True)["spectrogram"]
        (model.vocoder(mel) if audio else mel).cpu()
        return mel[..., 0].numel() * FRAME_SECONDS, None

    return speak
