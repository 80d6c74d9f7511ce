"""ESPnet's Tacotron2, whose decoder is wired differently from NVIDIA's."""

import torch
from torch.nn import functional

from melserve.models.importers.checkpoint import Checkpoint
from melserve.models.importers.layouts.tacotron2 import tacotron2_config
from melserve.models.importers.toolkit_config import ToolkitConfig
from melserve.models.importers.weights import Names, Weights
from melserve.models.tacotron2.config import Tacotron2Config

UNBIASED = ("encoder.convs.convs.*.bias", "postnet.convs.*.bias")
SCORE_FACTOR = 2


def names(settings: ToolkitConfig) -> Names:
    cell = ".cell" if settings.get("zoneout_rate", 0.1) else ""
    return {
        "encoder.embedding": "enc.embed",
        "encoder.convs.convs.{}": "enc.convs.{}.0",
        "encoder.convs.norms.{}": "enc.convs.{}.1",
        "encoder.lstm": "enc.blstm",
        "prenet.{}": "dec.prenet.prenet.{}.0",
        "attention_lstm": f"dec.lstm.0{cell}",
        "decoder_lstm": f"dec.lstm.1{cell}",
        "attention.key": "dec.att.mlp_enc",
        "attention.query": "dec.att.mlp_dec",
        "attention.location": "dec.att.mlp_att",
        "attention.location_conv": "dec.att.loc_conv",
        "attention.score": "dec.att.gvec",
        "frames": "dec.feat_out",
        "gate": "dec.prob_out",
        "postnet.convs.{}": "dec.postnet.postnet.{}.0",
        "postnet.norms.{}": "dec.postnet.postnet.{}.1",
    }


def _rewire(weights: Weights, bands: int, sums_weights: bool) -> None:
    context = weights["attention.key.weight"].shape[1]
    # The first LSTM reads [context, prenet], and the second no context at all.
    weights["attention_lstm.weight_ih"] = weights["attention_lstm.weight_ih"].roll(-context, 1)
    weights["decoder_lstm.weight_ih"] = functional.pad(
        weights["decoder_lstm.weight_ih"], (0, context)
    )
    for name in ("attention.score.weight", "attention.score.bias"):
        weights[name] = SCORE_FACTOR * weights[name]
    # It sees only one of our two channels: the last weights, or their sum.
    location = weights["attention.location_conv.weight"][:, 0]
    channels = (1, 0) if sums_weights else (0, 1)
    weights["attention.location_conv.weight"] = functional.pad(location, (0, 0, *channels))
    # A step's outputs are band by band, and ours frame by frame.
    frames = weights["frames.weight"].unflatten(0, (bands, -1)).transpose(0, 1).flatten(0, 1)
    weights["frames.weight"], weights["frames.bias"] = frames, torch.zeros(len(frames))


def network_config(
    checkpoint: Checkpoint, weights: Weights, settings: ToolkitConfig, bands: int
) -> Tacotron2Config:
    settings.require(
        atype="location", elayers=1, dlayers=2, prenet_layers=2, use_batch_norm=True,
        use_concate=True, use_residual=False, output_activation=None,
    )  # fmt: skip
    _rewire(weights, bands, settings.get("cumulate_att_w", True))
    return tacotron2_config(
        weights,
        bands,
        feedback="last_frame",
        postnet_input="frame",
        attend_first=True,
        uniform_first_weights=True,
        zoneout=settings.get("zoneout_rate", 0.1),
        attention_lstm_dropout=0.0,
        decoder_lstm_dropout=0.0,
        inference_dropout=checkpoint.hint("prenet_dropout", settings.get("dropout_rate", 0.5)),
    )
