"""Tacotron2's sizes from its shapes, and torch's separate matrices joined into ours.

Beside our own names, an importer supplies `encoder.lstm`, `frames` and `gate`, and both LSTM
cells under torch's names.
"""

from typing import Any

import torch

from melserve.models.importers.layouts.voice import postnet_config
from melserve.models.importers.weights import Weights
from melserve.models.tacotron2.config import Tacotron2Config
from melserve.models.tacotron2.network import ENDED_LOGIT

UNBIASED = ("prenet.*.bias", "attention.key.bias", "attention.score.bias")  # in the reference
LSTM_PARTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


def _join_lstms(weights: Weights) -> None:
    for part in LSTM_PARTS:
        weights[f"encoder.forwards.{part}_l0"] = weights[f"encoder.lstm.{part}_l0"]
        weights[f"encoder.backwards.{part}_l0"] = weights[f"encoder.lstm.{part}_l0_reverse"]
    for cell in ("attention_lstm", "decoder_lstm"):
        inputs, hidden, bias, hidden_bias = (weights[f"{cell}.{part}"] for part in LSTM_PARTS)
        weights[f"{cell}.gates.weight"] = torch.cat([inputs, hidden], 1)
        weights[f"{cell}.gates.bias"] = bias + hidden_bias


def _join_heads(weights: Weights, has_gate: bool) -> None:
    if not has_gate:
        weights["gate.weight"] = torch.zeros_like(weights["frames.weight"][:1])
        weights["gate.bias"] = torch.tensor([-ENDED_LOGIT])
    for part in ("weight", "bias"):
        weights[f"heads.{part}"] = torch.cat([weights[f"frames.{part}"], weights[f"gate.{part}"]])


def tacotron2_config(weights: Weights, bands: int, **variants: Any) -> Tacotron2Config:
    """Also leaves every weight under our name for it."""
    _join_lstms(weights)
    _join_heads(weights, variants.get("has_gate", True))
    location = weights["attention.location_conv.weight"]  # [filters, 2, kernel]
    weights["attention.location_conv.weight"] = location.flatten(1)
    encoder_width, embedding_width, encoder_kernel = weights["encoder.convs.convs.0.weight"].shape
    attention_width, memory_width = weights["attention.key.weight"].shape
    return Tacotron2Config(
        embedding_width=embedding_width,
        encoder_layers=weights.count("encoder.convs.convs.{}.weight"),
        encoder_width=encoder_width,
        encoder_kernel=encoder_kernel,
        memory_width=memory_width,
        prenet_width=len(weights["prenet.0.weight"]),
        attention_lstm_width=weights["attention_lstm.weight_hh"].shape[1],
        attention_width=attention_width,
        location_filters=location.shape[0],
        location_kernel=location.shape[2],
        decoder_lstm_width=weights["decoder_lstm.weight_hh"].shape[1],
        reduction=len(weights["frames.weight"]) // bands,
        gates=len(weights["gate.weight"]),
        postnet=postnet_config(weights),
        **variants,
    )
