"""Running `melserve train` on networks small enough for a test."""

import json

from melserve.service.cli import main

TEXTS = [
    "The boat left at noon.",
    "We paid 5 dollars, and went home.",
    '"Wait here, said the man.',
    "Is it raining?",
    "Nobody knew the way.",
    "She sells warm bread.",
]
_STACK = {"blocks": ["conformer", "convolution"], "hidden": 32}
TINY = {
    "fastspeech2": {"width": 32, "encoder": _STACK, "decoder": _STACK},
    "tacotron2": {
        "embedding_width": 32, "encoder_width": 32, "memory_width": 32, "prenet_width": 32,
        "attention_lstm_width": 32, "decoder_lstm_width": 32, "postnet": {"width": 32, "layers": 2},
        "reduction": 6,
    },
    "vocoder": {"width": 32, "hidden": 32},
}  # fmt: skip


def arguments(corpus, out, model, *options, **settings):
    network = {} if "--from" in options else {"network": TINY[model]}
    config = out.with_name(f".{out.name}.json")  # hidden, since it may lie in the corpus
    small = {"batch_frames": 400, "crops": 3, "crop_frames": 16}
    config.write_text(json.dumps(network | small | settings))
    fixed = ["--model", model, "--out", out, "--config", config, "--device", "cpu"]
    return [str(item) for item in ("train", corpus, *fixed, *options)]


def train(corpus, out, model, *options, **settings):
    return main(arguments(corpus, out, model, *options, **settings))


def zero_middle(path):
    """Overwrite the middle third of a file with zeros, as a disk fault may."""
    content = bytearray(path.read_bytes())
    length = len(content) // 3
    content[length : 2 * length] = bytes(length)
    path.write_bytes(content)
