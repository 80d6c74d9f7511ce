"""NVIDIA's Tacotron2, from either repository."""

from typing import Any

from melserve.models.audio.mel import MelConvention
from melserve.models.importers.checkpoint import Checkpoint
from melserve.models.importers.layouts.tacotron2 import UNBIASED, tacotron2_config
from melserve.models.importers.layouts.voice import build_voice, usual_table
from melserve.models.importers.symbol_tables import nvidia_text
from melserve.models.importers.weights import Names
from melserve.models.text.tokens import TextConfig
from melserve.models.voice import Voice, VoiceConfig

_ATTENTION = "decoder.attention_layer"
NAMES = {
    "encoder.embedding": "embedding",
    "encoder.convs.convs.{}": "encoder.convolutions.{}.0.conv",
    "encoder.convs.norms.{}": "encoder.convolutions.{}.1",
    "prenet.{}": "decoder.prenet.layers.{}.linear_layer",
    "attention_lstm": "decoder.attention_rnn",
    "attention.query": f"{_ATTENTION}.query_layer.linear_layer",
    "attention.key": f"{_ATTENTION}.memory_layer.linear_layer",
    "attention.score": f"{_ATTENTION}.v.linear_layer",
    "attention.location_conv": f"{_ATTENTION}.location_layer.location_conv.conv",
    "attention.location": f"{_ATTENTION}.location_layer.location_dense.linear_layer",
    "decoder_lstm": "decoder.decoder_rnn",
    "frames": "decoder.linear_projection.linear_layer",
    "gate": "decoder.gate_layer.linear_layer",
    "postnet.convs.{}": "postnet.convolutions.{}.0.conv",
    "postnet.norms.{}": "postnet.convolutions.{}.1",
}


def shared_text(checkpoint: Checkpoint) -> TextConfig:
    """The table has rows for letters and for phones, and nothing shows which were trained."""
    return nvidia_text(checkpoint.assume("tokens", "characters"))


def lineage_voice(
    checkpoint: Checkpoint,
    names: Names,
    tables: list[TextConfig],
    usual_mel: MelConvention,
    **stated_mel: Any,
) -> Voice:
    """NVIDIA's network, as any of the toolkits that copied it saves it."""
    weights = checkpoint.weights.named(names)
    bands = weights["postnet.convs.0.weight"].shape[1]
    network = tacotron2_config(
        weights,
        bands,
        postnet_input="frame",
        inference_dropout=checkpoint.hint("prenet_dropout", 0.5),
    )
    text = usual_table(checkpoint, len(weights["encoder.embedding.weight"]), *tables)
    mel = checkpoint.mel(usual_mel, bands, **stated_mel)
    return build_voice(
        checkpoint, weights, VoiceConfig(network=network, text=text, mel=mel), UNBIASED
    )


def import_voice(checkpoint: Checkpoint) -> Voice:
    return lineage_voice(checkpoint, NAMES, [shared_text(checkpoint)], MelConvention())
