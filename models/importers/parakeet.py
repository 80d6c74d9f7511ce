"""PaddlePaddle Parakeet's Tacotron2."""

from melserve.models.audio.mel import MelConvention
from melserve.models.importers.checkpoint import Checkpoint
from melserve.models.importers.layouts.tacotron2 import LSTM_PARTS, UNBIASED, tacotron2_config
from melserve.models.importers.layouts.voice import build_voice, usual_table
from melserve.models.importers.symbol_tables import parakeet_text
from melserve.models.importers.weights import Weights
from melserve.models.voice import Voice, VoiceConfig

_LINEAR = {
    "prenet.0": "decoder.prenet.linear1",
    "prenet.1": "decoder.prenet.linear2",
    "attention.query": "decoder.attention_layer.query_layer",
    "attention.key": "decoder.attention_layer.key_layer",
    "attention.score": "decoder.attention_layer.value",
    "attention.location": "decoder.attention_layer.location_layer",
    "frames": "decoder.linear_projection",
    "gate": "decoder.stop_layer",
}
_NORMED_CONV = {
    "convs.{}": "conv",
    "norms.{}": "bn",
    "norms.{}.running_mean": "bn._mean",
    "norms.{}.running_var": "bn._variance",
}
NAMES = _LINEAR | {
    "encoder.embedding": "embedding",
    "attention_lstm": "decoder.attention_rnn",
    "attention.location_conv": "decoder.attention_layer.location_conv",
    "decoder_lstm": "decoder.decoder_rnn",
    **{
        f"{place}.{ours}": f"{owner}.conv_batchnorms.{{}}.{theirs}"
        for place, owner in (("encoder.convs", "encoder"), ("postnet", "postnet"))
        for ours, theirs in _NORMED_CONV.items()
    },
}
_CELL_NAMES = {
    f"encoder.lstm.{part}_l0{suffix}": f"encoder.lstm.0.{cell}.{part}"
    for part in LSTM_PARTS
    for suffix, cell in (("", "cell_fw"), ("_reverse", "cell_bw"))
}


def _weights(checkpoint: Checkpoint) -> Weights:
    """The encoder's LSTM is saved twice: under torch's names, and cell by cell."""
    names = NAMES
    if checkpoint.weights.has("encoder.lstm.0.cell_fw.*"):
        names = NAMES | _CELL_NAMES
        checkpoint.weights.discard(*_CELL_NAMES)
    checkpoint.weights.transpose_matrices("embedding*")
    return checkpoint.weights.named(names)


def import_voice(checkpoint: Checkpoint) -> Voice:
    settings, weights = checkpoint.settings("config.yaml", "../config.yaml"), _weights(checkpoint)
    data, step_width = settings.section("data"), len(weights["frames.weight"])
    bands = data.get("n_mels", None) or data.get("d_mels", None)
    bands = bands or checkpoint.assume("mel.bands", step_width if step_width % 80 else 80)
    dropout = settings.get("model.p_prenet_dropout", 0.5)
    network = tacotron2_config(
        weights,
        bands,
        has_gate="gate.weight" in weights,
        inference_dropout=checkpoint.hint("prenet_dropout", dropout),
    )
    stated = data.pick(
        sample_rate="sample_rate", fft_size="n_fft", hop="hop_length", window="win_length"
    )
    stated |= data.pick(min_hz="f_min", max_hz="f_max") | data.pick(min_hz="fmin", max_hz="fmax")
    usual = MelConvention(floor=1e-7 if "d_mels" in data else 1e-5)  # as in versions 0.2 and 0.3
    tables = parakeet_text("characters"), parakeet_text("phonemes")
    config = VoiceConfig(
        network=network,
        text=usual_table(checkpoint, len(weights["encoder.embedding.weight"]), *tables),
        mel=checkpoint.mel(usual, bands, **stated),
    )
    return build_voice(checkpoint, weights, config, UNBIASED)
