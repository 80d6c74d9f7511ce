"""A whole training step at the reference sizes, beside torchaudio's and ESPnet's, on one batch."""

import argparse
import importlib.util
import os
import statistics
import sys
import time

import torch
from accelerate import Accelerator
from torch.nn import functional

from benchmarks.peers import torchaudio_model
from melserve.models.fastspeech2.config import Scale
from melserve.models.text.registry import new_text_config
from melserve.models.training.batches import Batch
from melserve.models.training.checkpoint import TrainingCheckpoint
from melserve.models.training.examples import Example
from melserve.models.training.loop import Trainer
from melserve.models.training.objective import Objective
from melserve.models.training.settings import Hyperparameters, changed
from melserve.models.training.voice_setup import PRESETS
from melserve.models.voice import Voice, VoiceConfig, build_network
from melserve.service.commands.tuning import tune_for_training
from melserve.service.engine.backends.device import choose_device
from oracles.environments import python_of

TOKENS, FRAMES_A_TOKEN, SYMBOLS = 70, 8, 70  # LJ Speech's average clip
FRAMES = TOKENS * FRAMES_A_TOKEN
# From ESPnet's LJ Speech recipe, where it differs from the constructor's defaults.
ESPNET_RECIPE = {
    "aheads": 2, "elayers": 4, "dlayers": 4, "positionwise_conv_kernel_size": 3,
    "postnet_chans": 256, "duration_predictor_chans": 256, "energy_predictor_chans": 256,
    "pitch_predictor_chans": 256, "pitch_predictor_layers": 5, "pitch_predictor_kernel_size": 5,
    "pitch_embed_kernel_size": 1, "energy_embed_kernel_size": 1, "pitch_embed_dropout": 0.0,
    "energy_embed_dropout": 0.0, "use_masking": True,
    **{f"transformer_{stack}_{part}dropout_rate": 0.2
       for stack in ("enc", "dec") for part in ("", "positional_", "attn_")},
}  # fmt: skip


def make_batch(rows, device):
    batch = Batch(
        torch.randint(1, SYMBOLS - 1, (rows, TOKENS)),
        torch.randn(rows, FRAMES, 80),
        torch.full((rows, TOKENS), FRAMES_A_TOKEN),
        *torch.randn(2, rows, TOKENS),
        *torch.tensor([[TOKENS], [FRAMES], [0]]).expand(-1, rows).contiguous(),
    )
    return Batch(*(part.to(device) for part in batch))


def our_step(model, batch):
    network, device = PRESETS[model, "reference"], batch.mel.device
    if model == "fastspeech2":
        scale = {"scale": Scale(mean=0, std=1, log=True)}
        network = changed(network, {"pitch": scale, "energy": scale})
    config = VoiceConfig(network=network, text=new_text_config("phonemes"))
    objective = Objective(Voice(config, build_network(config), None), None, Hyperparameters()).to(
        device
    )
    run = TrainingCheckpoint(model, "", 0, {}, {}, [])
    trainer = Trainer(objective, Hyperparameters(), Accelerator(cpu=device.type == "cpu"), run)
    return objective, lambda: trainer.step(Example(batch, None, True))


def torchaudio_loss(batch):
    model, mel = torchaudio_model(), batch.mel.mT.contiguous()
    stops = functional.one_hot(batch.frame_lengths - 1).float()

    def loss():
        before, after, gate, _ = model(batch.tokens, batch.token_lengths, mel, batch.frame_lengths)
        errors = functional.mse_loss(before, mel) + functional.mse_loss(after, mel)
        return errors + functional.binary_cross_entropy_with_logits(gate, stops)

    return model, loss


def espnet_loss(batch):
    from espnet2.tts.fastspeech2 import FastSpeech2

    model, lengths = FastSpeech2(SYMBOLS, 80, **ESPNET_RECIPE), batch.token_lengths
    inputs = (
        *(batch.tokens[:, 1:], lengths - 1),  # it adds an end token of its own
        *(batch.mel, batch.frame_lengths, batch.durations, lengths),
        *(batch.log_pitch[..., None], lengths, batch.log_energy[..., None], lengths),
    )
    return model, lambda: model(*inputs)[0]


def peer_step(make_loss, batch, narrow):
    model, loss = make_loss(batch)
    optimizer = torch.optim.Adam(model.to(batch.mel.device).parameters(), 1e-4)

    def step():
        optimizer.zero_grad()
        with torch.autocast(batch.mel.device.type, torch.bfloat16, enabled=narrow):
            value = loss()
        value.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        value.item()

    return model, step


def compare_steps(model, batch, round_count):
    """Print the speed of our training step and of the peer's, which take turns."""
    peers = {"tacotron2": ("torchaudio", torchaudio_loss), "fastspeech2": ("ESPnet", espnet_loss)}
    peer, make_loss = peers[model]
    steps = {
        "melserve": our_step(model, batch),
        f"{peer}, fp32": peer_step(make_loss, batch, False),
        f"{peer}, bf16": peer_step(make_loss, batch, True),
    }
    seconds = {name: [] for name in steps}
    for _ in range(1 + round_count):  # the first round warms up
        for name, (_, step) in steps.items():
            start = time.perf_counter()
            step()
            torch.get_device_module(batch.mel.device).synchronize()
            seconds[name].append(time.perf_counter() - start)
    for name, (network, _) in steps.items():
        speed = len(batch.mel) * FRAMES / statistics.median(seconds[name][1:])
        size = sum(weight.numel() for weight in network.parameters()) / 1e6
        print(f"{model:12} {name:17} {size:5.1f}M weights {speed:8.0f} frames/s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["tacotron2", "fastspeech2"])
    parser.add_argument("--rows", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    if not importlib.util.find_spec("espnet2"):
        python = python_of("espnet")
        os.execv(python, [python, "-m", "benchmarks.training", *sys.argv[1:]])
    tune_for_training()
    batch = make_batch(options.rows, choose_device(options.device))
    for model in options.models:
        compare_steps(model, batch, options.rounds)


if __name__ == "__main__":
    main()
