"""Its code is no package, so its network is restated here, a row at a time, on its own names."""

import json

import numpy as np
import pytest
import torch
import yaml
from torch.nn import functional

from melserve.models.fastspeech2.attention import sinusoids
from melserve.models.loading import load_voice
from melserve.models.text.frontend import FrontEnd
from oracles.cases import TEXTS, random_values
from tests.support import speak

WIDTH, BANDS = 8, 10
STACKS, VARIANCES = ("encoder", "decoder"), ("pitch", "energy")


def random_weights(rows):
    layers = {"mel_linear": (BANDS, WIDTH)}
    for block in (f"{stack}.layer_stack.0" for stack in STACKS):
        layers |= {f"{block}.slf_attn.{x}": (WIDTH, WIDTH) for x in ("w_qs", "w_ks", "w_vs", "fc")}
        layers |= {f"{block}.{part}.layer_norm": (WIDTH,) for part in ("slf_attn", "pos_ffn")}
        layers |= {f"{block}.pos_ffn.w_1": (6, WIDTH, 9), f"{block}.pos_ffn.w_2": (WIDTH, 6, 1)}
    for name in (f"variance_adaptor.{kind}_predictor" for kind in ("duration", *VARIANCES)):
        layers[f"{name}.linear_layer"] = (1, 5)
        for n, inputs in ((1, WIDTH), (2, 5)):
            layers[f"{name}.conv_layer.conv1d_{n}.conv"] = (5, inputs, 3)
            layers[f"{name}.conv_layer.layer_norm_{n}"] = (5,)
    shapes = {"encoder.src_word_emb.weight": (rows, WIDTH), "speaker_emb.weight": (2, WIDTH)}
    for n, (outputs, inputs) in enumerate([(7, BANDS), (BANDS, 7)]):
        name = f"postnet.convolutions.{n}"
        layers |= {f"{name}.0.conv": (outputs, inputs, 5), f"{name}.1": (outputs,)}
        shapes |= {f"{name}.1.running_{part}": (outputs,) for part in ("mean", "var")}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    shapes |= {f"variance_adaptor.{kind}_embedding.weight": (6, WIDTH) for kind in VARIANCES}
    random = np.random.RandomState(0)
    weights = {
        name: torch.tensor(random_values(name, shape, random)) for name, shape in shapes.items()
    }
    weights |= {f"variance_adaptor.{kind}_bins": torch.linspace(-1, 1, 5) for kind in VARIANCES}
    return weights | {
        f"{stack}.position_enc": sinusoids(torch.arange(999), WIDTH)[None] for stack in STACKS
    }


def reference_mel(weights, tokens, heads, level, chained):
    def layer(name, rows):
        weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        if weight.ndim == 1:
            return functional.layer_norm(rows, weight.shape, weight, bias)
        if weight.ndim == 2:
            return rows @ weight.T + bias
        return functional.conv1d(rows.T, weight, bias, padding="same").T

    def stack(name, rows):
        rows = rows + weights[f"{name}.position_enc"][0, : len(rows)]
        attention, ffn = f"{name}.layer_stack.0.slf_attn", f"{name}.layer_stack.0.pos_ffn"
        three = (layer(f"{attention}.w_{x}s", rows).chunk(heads, 1) for x in "qkv")
        mixed = [
            (q @ k.T / q.shape[1] ** 0.5).softmax(1) @ v for q, k, v in zip(*three, strict=True)
        ]
        rows = layer(
            f"{attention}.layer_norm", rows + layer(f"{attention}.fc", torch.cat(mixed, 1))
        )
        return layer(
            f"{ffn}.layer_norm", rows + layer(f"{ffn}.w_2", layer(f"{ffn}.w_1", rows).relu())
        )

    def predict(kind, rows):
        name = f"variance_adaptor.{kind}_predictor"
        for n in (1, 2):
            rows = layer(f"{name}.conv_layer.conv1d_{n}.conv", rows).relu()
            rows = layer(f"{name}.conv_layer.layer_norm_{n}", rows)
        return layer(f"{name}.linear_layer", rows)[:, 0]

    def vary(rows):
        varied = rows
        for kind in VARIANCES:
            values, name = predict(kind, varied if chained else rows), f"variance_adaptor.{kind}"
            varied = (
                varied
                + weights[f"{name}_embedding.weight"][
                    torch.bucketize(values, weights[f"{name}_bins"])
                ]
            )
        return varied

    rows = stack("encoder", weights["encoder.src_word_emb.weight"][tokens])
    rows = rows + weights["speaker_emb.weight"][0]
    durations = predict("duration", rows).expm1().round().clamp(min=0).long()
    rows = (vary(rows) if level == "phoneme" else rows).repeat_interleave(durations, 0)
    rows = mel = layer("mel_linear", stack("decoder", rows if level == "phoneme" else vary(rows)))
    for n in (0, 1):
        name = f"postnet.convolutions.{n}"
        parts = (
            weights[f"{name}.1.{x}"] for x in ("running_mean", "running_var", "weight", "bias")
        )
        rows = functional.batch_norm(layer(f"{name}.0.conv", rows.tanh() if n else rows), *parts)
    return mel + rows


def save(root, weights, level=None):
    """Where its repository keeps each file."""
    files = {
        "config/LJ/model.yaml": {"transformer": {"encoder_head": 4, "decoder_head": 4}},
        "config/LJ/preprocess.yaml": {
            "preprocessing": {kind: {"feature": f"{level}_level"} for kind in VARIANCES}
        },
        "preprocessed_data/LJ/stats.json": dict.fromkeys(VARIANCES, (-3, 11, 200, 50)),
        "preprocessed_data/LJ/speakers.json": {"bob": 1, "ann": 0},
    }
    for name, content in files.items() if level else ():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(json.dumps(content) if "json" in name else yaml.safe_dump(content))
    path = root / "output/ckpt/LJ/900000.pth.tar"
    path.parent.mkdir(parents=True)
    torch.save({"model": weights, "optimizer": {"lr": np.float64(1e-3)}}, path)
    return str(path)


@pytest.mark.parametrize(
    ("rows", "stated_level", "reference"),
    [
        (361, "phoneme", (4, "phoneme", True)),
        (361, "frame", (4, "frame", True)),
        (361, None, (2, "phoneme", True)),
        (152, None, (2, "frame", False)),
    ],
)
def test_mel(rows, stated_level, reference, tmp_path):
    weights = random_weights(rows)
    voice = load_voice(save(tmp_path, weights, stated_level))
    for text, speech in zip(TEXTS, speak(voice, TEXTS, format="mel"), strict=True):
        tokens = FrontEnd(voice.config.text).transcript(text).tokens
        np.testing.assert_allclose(
            speech.mel, reference_mel(weights, tokens, *reference), atol=1e-4
        )


def test_tokens_speakers_and_scale(tmp_path):
    config = load_voice(save(tmp_path, random_weights(361), "phoneme")).config
    tokens = FrontEnd(config.text).transcript("Go, my cat!").tokens
    assert tokens == [105, 123, 357, 118, 86, 116, 70, 133]  # G OW1 sp M AY1 K AE1 T
    assert (config.speakers, config.network.pitch.scale.mean) == (("ann", "bob"), 200)


def test_hints_stand_in_for_its_configs(tmp_path, caplog):
    path = save(tmp_path, random_weights(361))
    network = load_voice(path, hints={"heads": "4", "variance_level": "frame"}).config.network
    assert (network.decoder.heads, network.energy.level) == (4, "frame")
    assert "assuming heads" not in caplog.text
    load_voice(path)
    assert "assuming heads=2" in caplog.text
    assert "assuming variance_level=token" in caplog.text
