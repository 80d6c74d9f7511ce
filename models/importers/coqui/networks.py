"""Coqui's Tacotron2 and HiFi-GAN."""

from torch.nn.utils.fusion import fuse_linear_bn_weights

from melserve.models.importers import nvidia
from melserve.models.importers.checkpoint import Checkpoint
from melserve.models.importers.coqui.mel import mel_of, scale_of
from melserve.models.importers.coqui.text import text_of
from melserve.models.importers.layouts.hifigan import (
    hifigan_config,
    hifigan_names,
    input_bands,
    original_hifigan,
)
from melserve.models.importers.layouts.tacotron2 import UNBIASED, tacotron2_config
from melserve.models.importers.layouts.voice import build_voice, table_for
from melserve.models.importers.toolkit_config import ToolkitConfig
from melserve.models.importers.weights import Weights
from melserve.models.vocoders.base import Vocoder
from melserve.models.voice import Voice, VoiceConfig

NAMES = nvidia.NAMES | {
    "encoder.convs.convs.{}": "encoder.convolutions.{}.convolution1d",
    "encoder.convs.norms.{}": "encoder.convolutions.{}.batch_normalization",
    "prenet.{}": "decoder.prenet.linear_layers.{}.linear_layer",
    "prenet.{}.norm": "decoder.prenet.linear_layers.{}.batch_normalization",
    "attention.query": "decoder.attention.query_layer.linear_layer",
    "attention.key": "decoder.attention.inputs_layer.linear_layer",
    "attention.score": "decoder.attention.v.linear_layer",
    "attention.location_conv": "decoder.attention.location_layer.location_conv1d",
    "attention.location": "decoder.attention.location_layer.location_dense.linear_layer",
    "gate": "decoder.stopnet.1.linear_layer",
    "postnet.convs.{}": "postnet.convolutions.{}.convolution1d",
    "postnet.norms.{}": "postnet.convolutions.{}.batch_normalization",
}


def saved(checkpoint: Checkpoint) -> bool:
    """Its HiFi-GAN has the original's names, but lies under another key."""
    return "model" in checkpoint.content


def _settings(checkpoint: Checkpoint) -> ToolkitConfig:
    """Its trainer also keeps a copy of the config in each checkpoint."""
    settings = checkpoint.settings("config.json") or checkpoint.content.section("config")
    if "audio" not in settings:
        raise checkpoint.missing("config.json", "which describes its mel", "config")
    return settings


def _fold_prenet_norms(weights: Weights) -> None:
    for index in range(weights.count("prenet.{}.norm.weight")):
        layer = f"prenet.{index}"
        mean, variance, gain, bias = (
            weights[f"{layer}.norm.{part}"]
            for part in ("running_mean", "running_var", "weight", "bias")
        )
        weights[f"{layer}.weight"], weights[f"{layer}.bias"] = (
            part.detach()
            for part in fuse_linear_bn_weights(
                weights[f"{layer}.weight"], None, mean, variance, 1e-5, gain, bias
            )
        )


def _fold_gate(weights: Weights, step_width: int) -> None:
    """Its gate reads the hidden state and the whole projection, of which a step keeps a part."""
    matrix, bias = weights["frames.weight"], weights["frames.bias"]
    on_hidden, on_frames = weights["gate.weight"].tensor_split([-len(matrix)], 1)
    gate = on_frames @ matrix
    gate[:, : on_hidden.shape[1]] += on_hidden
    weights["gate.weight"], weights["gate.bias"] = gate, weights["gate.bias"] + on_frames @ bias
    weights["frames.weight"], weights["frames.bias"] = matrix[:step_width], bias[:step_width]


def import_voice(checkpoint: Checkpoint) -> Voice:
    settings, weights = _settings(checkpoint), checkpoint.weights.named(NAMES)
    settings.require(
        attention_type="original", location_attn=True, use_forward_attn=False, attention_win=False,
        use_gst=False, use_capacitron_vae=False, use_speaker_embedding=False,
        use_d_vector_file=False,
    )  # fmt: skip
    weights.discard(
        "coarse_decoder.*", "decoder_backward.*", "decoder.prenet.*.num_batches_tracked"
    )
    bands, audio = weights["postnet.convs.0.weight"].shape[1], settings.section("audio")
    # Gradual training lowers r, and only the checkpoint knows how far it got.
    reduction = checkpoint.content.get("r", None) or checkpoint.content.get("config.r", None)
    _fold_prenet_norms(weights)
    _fold_gate(weights, bands * (reduction or settings.get("r")))
    drops = settings.get("prenet_dropout", True) and settings.get(
        "prenet_dropout_at_inference", False
    )
    network = tacotron2_config(
        weights,
        bands,
        feedback="last_frame",
        postnet_input="frame",
        attention_norm=settings.choice("attention_norm", "sigmoid", "softmax"),
        inference_dropout=checkpoint.hint("prenet_dropout", 0.5 if drops else 0.0),
        min_steps=2,
    )
    mel = mel_of(checkpoint, audio, bands)
    config = VoiceConfig(
        network=network,
        text=table_for(
            checkpoint, len(weights["encoder.embedding.weight"]), text_of(checkpoint, settings)
        ),
        mel=mel,
        mel_scale=scale_of(checkpoint, audio, mel),
    )
    return build_voice(checkpoint, weights, config, UNBIASED)


def import_vocoder(checkpoint: Checkpoint) -> Vocoder:
    settings = _settings(checkpoint)
    audio, sizes = settings.section("audio"), settings.section("generator_model_params")
    checkpoint.weights.discard("model_d.*")
    prefix = "model_g." if checkpoint.weights.has("model_g.*") else ""
    weights = checkpoint.weights.named(hifigan_names(checkpoint.weights), prefix)
    mel = mel_of(checkpoint, audio, input_bands(weights))
    config = hifigan_config(
        checkpoint,
        weights,
        edge_frames=sizes.get("inference_padding", 5),
        input_scale=scale_of(checkpoint, audio, mel),
        **sizes.pick(strides="upsample_factors", dilations="resblock_dilation_sizes"),
    )
    return original_hifigan(weights, config, mel)
