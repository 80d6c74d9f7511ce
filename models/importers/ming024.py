"""ming024's FastSpeech2."""

import torch

from melserve.models.audio.mel import MelConvention
from melserve.models.fastspeech2.config import Scale, VarianceConfig
from melserve.models.importers import nvidia
from melserve.models.importers.checkpoint import Checkpoint
from melserve.models.importers.layouts.fastspeech2 import (
    STACKS,
    VARIANCES,
    block_names,
    fastspeech2_config,
    numbered_speakers,
    predictor_names,
    stack_config,
    variance_config,
)
from melserve.models.importers.layouts.voice import build_voice, usual_table
from melserve.models.importers.symbol_tables import ming024_text
from melserve.models.importers.toolkit_config import ToolkitConfig
from melserve.models.importers.weights import Weights
from melserve.models.voice import Voice, VoiceConfig

_BLOCK = {
    "attention.query": "slf_attn.w_qs",
    "attention.key": "slf_attn.w_ks",
    "attention.value": "slf_attn.w_vs",
    "attention.output": "slf_attn.fc",
    "attention_norm": "slf_attn.layer_norm",
    "feed_forward.expand": "pos_ffn.w_1",
    "feed_forward.contract": "pos_ffn.w_2",
    "feed_forward_norm": "pos_ffn.layer_norm",
}
_PREDICTOR = {
    "convs.0": "conv_layer.conv1d_1.conv",
    "convs.1": "conv_layer.conv1d_2.conv",
    "norms.0": "conv_layer.layer_norm_1",
    "norms.1": "conv_layer.layer_norm_2",
    "output": "linear_layer",
}
NAMES = {
    "embedding": "encoder.src_word_emb",
    "speaker_embedding": "speaker_emb",
    "projection": "mel_linear",
    **{ours: theirs for ours, theirs in nvidia.NAMES.items() if ours.startswith("postnet")},
    **{f"{name}.embedding.table": f"variance_adaptor.{name}_embedding" for name in VARIANCES},
    **{f"{name}.embedding.edges": f"variance_adaptor.{name}_bins" for name in VARIANCES},
    **predictor_names("variance_adaptor.{}_predictor", _PREDICTOR),
    **block_names("encoder", "encoder.layer_stack.{}", _BLOCK),
    **block_names("decoder", "decoder.layer_stack.{}", _BLOCK),
}


def _file(checkpoint: Checkpoint, folder: str, name: str) -> ToolkitConfig:
    """In a folder that a hint names, beside the weights, or where its repository keeps it."""
    hinted = checkpoint.hint("config" if folder == "config" else "stats")
    if hinted and not hinted.exists():
        raise ValueError(f"{hinted} does not exist")
    dataset = checkpoint.path.absolute().parent.name  # of output/ckpt/DATASET/
    places = [name, f"../../../{folder}/{dataset}/{name}"]
    if hinted:
        places.insert(0, str((hinted if hinted.is_dir() else hinted.parent).absolute() / name))
    return checkpoint.settings(*places, hint=None)


def _variance(
    checkpoint: Checkpoint, weights: Weights, name: str, features: ToolkitConfig, is_early: bool
) -> VarianceConfig:
    if is_early:
        level = "frame"
    elif f"{name}.feature" in features:
        by_token = (
            features.choice(f"{name}.feature", "phoneme_level", "frame_level") == "phoneme_level"
        )
        level = "token" if by_token else "frame"
    else:
        level = checkpoint.assume("variance_level", "token", f" for {name}")
    statistics = _file(checkpoint, "preprocessed_data", "stats.json").get(name, None)
    # Our controls act on tokens.
    scale = (
        Scale(mean=statistics[2], std=statistics[3]) if statistics and level == "token" else None
    )
    return variance_config(weights, name, level=level, scale=scale)


def _speakers(checkpoint: Checkpoint, weights: Weights) -> tuple[str, ...]:
    numbered = numbered_speakers(weights)
    ids = _file(checkpoint, "preprocessed_data", "speakers.json").values
    by_number = {str(number): name for name, number in ids.items()}
    return tuple(by_number.get(number, number) for number in numbered)


def import_voice(checkpoint: Checkpoint) -> Voice:
    weights = checkpoint.weights.named(NAMES)
    weights.discard("*.position_enc")  # plain sinusoids
    features = _file(checkpoint, "config", "preprocess.yaml").section("preprocessing")
    model = _file(checkpoint, "config", "model.yaml").section("transformer")
    tables = ming024_text(with_pinyin=True), ming024_text(with_pinyin=False)
    rows, is_english = len(weights["embedding.weight"]), features.get("text.language", "en") == "en"
    text = usual_table(checkpoint, rows, *(tables if is_english else ()))
    is_early = rows == len(tables[1].symbols)  # before February 2021
    parts: dict[str, object] = {}
    for stack in STACKS:
        weights[f"{stack}.position_scale"] = torch.ones(())
        heads = model.get(f"{stack}_head", None) or checkpoint.assume(
            "heads", 2, f" in the {stack}"
        )
        parts[stack] = stack_config(weights, stack, heads, pre_norm=False)
    for name in VARIANCES:
        parts[name] = _variance(checkpoint, weights, name, features, is_early)
    stated = features.pick(
        sample_rate="audio.sampling_rate", fft_size="stft.filter_length", hop="stft.hop_length",
        window="stft.win_length", min_hz="mel.mel_fmin",
    )  # fmt: skip
    if "mel" in features:
        stated["max_hz"] = features.get("mel.mel_fmax", None)
    config = VoiceConfig(
        network=fastspeech2_config(
            weights, norm_eps=1e-5, energy_reads_pitch=not is_early, **parts
        ),
        text=text,
        mel=checkpoint.mel(MelConvention(), len(weights["projection.weight"]), **stated),
        speakers=_speakers(checkpoint, weights),
    )
    return build_voice(checkpoint, weights, config)
