"""How far melserve is from what a toolkit made of the same files."""

import json
from collections import defaultdict

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

import melserve
from melserve.models.audio.mel import mel_spectrogram
from melserve.models.loading import load_vocoder, load_voice
from melserve.models.text.frontend import FrontEnd
from melserve.models.training.losses.fastspeech2 import fastspeech2_loss
from melserve.models.training.losses.tacotron2 import tacotron2_loss
from melserve.models.training.teacher_forcing.fastspeech2 import FastSpeech2Output, Variances
from melserve.models.training.teacher_forcing.tacotron2 import teacher_force_tacotron2
from oracles.cases import TEXTS, WAVE

TOLERANCE = 1e-3


def distance(ours, theirs):
    """The largest difference; infinite where a shape differs, or a value is not a number."""
    pairs = [(np.asarray(one), np.asarray(other)) for one, other in zip(ours, theirs, strict=True)]
    if any(one.shape != other.shape for one, other in pairs):
        return np.inf
    return max(float(np.nan_to_num(abs(one - other), nan=np.inf).max()) for one, other in pairs)


def _vocode(vocoder, mels):
    # Padding that is far from zero shows any leak.
    batch = pad_sequence(mels, batch_first=True, padding_value=3.0)
    samples, _ = vocoder(batch, torch.tensor([len(mel) for mel in mels]), None)
    return [row[: len(mel) * vocoder.mel.hop] for row, mel in zip(samples, mels, strict=True)]


def _audio_errors(vocoder, expected):
    mels, audios = list(expected["mel"].values()), expected["audio"].values()
    return {
        "audio alone": distance([_vocode(vocoder, [mel])[0] for mel in mels], audios),
        "audio batched": distance(_vocode(vocoder, mels), audios),
    }


def _teacher_forcing_errors(network, expected):
    tokens, (mel,) = expected["tokens"]["0"][None], expected["target"].values()
    lengths = torch.tensor([len(mel)])
    output = teacher_force_tacotron2(
        network, tokens, torch.tensor([tokens.shape[1]]), mel[None], lengths
    )
    ours = [getattr(output, name)[0] for name in expected["forced"]]
    errors = {"teacher forcing": distance(ours, expected["forced"].values())}
    if expected["loss"]:
        losses = tacotron2_loss(output, mel[None], lengths)
        ours = [getattr(losses, name) for name in expected["loss"]]
        errors["loss"] = distance(ours, expected["loss"].values())
    return errors


def load_case_voice(files, case):
    vocoder = str(files / case["vocoder"]) if "vocoder" in case else None
    return load_voice(str(files / case["source"]), vocoder, hints=case.get("hints"))


@torch.no_grad()
def _voice(files, case, expected):
    voice = load_case_voice(files, case)
    request, count = case.get("request", {}) | {"format": "mel"}, len(expected["mel"])
    with melserve.load(voice, device="cpu", precision="fp32-batched") as tts:
        if "phonemes" in case:
            speeches = [
                tts.synthesize(phonemes=row, include=["phonemes"], **request)
                for row in case["phonemes"]
            ]
            ids = voice.config.text.symbols.index
            tokens = [[ids(entry.symbol) for entry in own.phonemes] for own in speeches]
            alone = batched = [speech.mel for speech in speeches]
        else:
            texts, front_end = case.get("texts", TEXTS), FrontEnd(voice.config.text)
            tokens = [next(front_end.pieces(text, [])).tokens for text in texts]
            alone = [tts.synthesize(text, **request).mel for text in texts[:count]]
            batched = [speech.mel for speech in tts.synthesize(texts[:count], **request)]
    errors = {
        "tokens": distance(tokens, expected["tokens"].values()),
        "mel alone": distance(alone, expected["mel"].values()),
        "mel batched": distance(batched, expected["mel"].values()),
    }
    if expected["features"]:
        mel = mel_spectrogram(torch.from_numpy(WAVE), voice.config.mel)
        features = voice.config.mel_scale.from_mel(mel)
        errors["mel convention"] = distance([features], expected["features"].values())
    if expected["forced"]:
        errors |= _teacher_forcing_errors(voice.network, expected)
    return errors | (_audio_errors(voice.vocoder, expected) if expected["audio"] else {})


@torch.no_grad()
def _vocoder(files, case, expected):
    return _audio_errors(load_vocoder(str(files / case["source"])), expected)


def _fastspeech2_loss(_files, case, expected):
    errors, true = {}, expected["true"]
    for variant in case["variants"]:
        padding, postnet = variant.split()
        given = {name: array.clone().requires_grad_() for name, array in expected["given"].items()}
        predicted = Variances(*(given[name] for name in Variances._fields))
        losses = fastspeech2_loss(
            FastSpeech2Output(
                given["before"], given["after"] if postnet == "postnet" else None, predicted
            ),
            true["mel"],
            Variances(*(true[name] for name in Variances._fields)),
            true["token_lengths"],
            true["frame_lengths"],
            padding,
        )
        sum(losses).backward()
        ours = {name: array.grad for name, array in given.items() if array.grad is not None}
        ours["values"] = torch.stack(losses).detach()
        theirs = expected[variant]
        errors[variant] = distance(ours.values(), [theirs[name] for name in ours])
    return errors


def errors_of(folder):
    """Each check that the case allows, with its largest difference."""
    case, expected = json.loads((folder / "case.json").read_text()), defaultdict(dict)
    with np.load(folder / "expected.npz") as arrays:
        for name, array in arrays.items():
            group, _, key = name.partition(".")
            expected[group][key] = torch.from_numpy(array)
    check = {"voice": _voice, "vocoder": _vocoder, "fastspeech2_loss": _fastspeech2_loss}
    return check[case["kind"]](folder / "files", case, expected)
