"""The FastSpeech2 of PaddleSpeech, which Parakeet became. It is a port of ESPnet's."""

from pathlib import Path

from torch import Tensor
from torch.nn import functional

from melserve.models.audio.mel import MelConvention, MelScale
from melserve.models.fastspeech2.config import Scale
from melserve.models.importers.checkpoint import Checkpoint
from melserve.models.importers.espnet import fastspeech2 as espnet
from melserve.models.importers.files.documents import read_text
from melserve.models.importers.files.formats import format_of
from melserve.models.importers.files.tensors import read_tensors
from melserve.models.importers.layouts.fastspeech2 import STACKS, VARIANCES, numbered_speakers
from melserve.models.importers.layouts.voice import build_voice, table_for
from melserve.models.importers.symbol_tables import paddlespeech_text
from melserve.models.importers.toolkit_config import ToolkitConfig
from melserve.models.importers.weights import Names, Weights
from melserve.models.vocoders.typical_speech import ESPNET_MEL
from melserve.models.voice import Voice, VoiceConfig

_CONFIGS = ("default.yaml", "conformer.yaml", "cnndecoder.yaml", "config.yaml")
_RECIPE = "../../.."  # a recipe's snapshots lie in exp/NAME/checkpoints/
_STATISTICS = {"running_mean": "_mean", "running_var": "_variance"}


def saved(checkpoint: Checkpoint) -> bool:
    """ESPnet's network, if saved bare, has these names too, but in a torch file."""
    return format_of(checkpoint.path) == "pickle"


def _names(sizes: ToolkitConfig) -> Names:
    names = dict(espnet.names(sizes))
    for norm in ("postnet.norms.{}", *(f"{s}.blocks.{{}}.convolution.norm" for s in STACKS)):
        if norm in names:
            names |= {f"{norm}.{ours}": f"{names[norm]}.{own}" for ours, own in _STATISTICS.items()}
    return names


def _numbered_list(path: Path) -> list[str]:
    """From lines that hold a name and its id."""
    rows = [line.split() for line in read_text(path).splitlines() if line.strip()]
    by_id = {row[1]: row[0] for row in rows if len(row) == 2}
    if by_id.keys() != set(map(str, range(len(rows)))):
        raise ValueError(f"{path} must have a name and an id on each line, numbered from 0")
    return [by_id[str(index)] for index in range(len(rows))]


def _fold_speakers(weights: Weights, is_joined: bool) -> None:
    """A speaker's vector is normalised and projected, alone or joined to the encoder's output."""
    vectors = functional.normalize(weights["spk_embedding_table.weight"])
    vectors[0] = 0  # Paddle takes the first row for padding, whatever it holds
    matrix, bias = weights["spk_projection.weight"], weights["spk_projection.bias"]
    on_encoded, on_speaker = matrix.tensor_split([-vectors.shape[1]], 1)
    weights["speaker_embedding.weight"] = vectors @ on_speaker.T + (0 if is_joined else bias)
    if is_joined:
        weights["encoded_projection.weight"], weights["encoded_projection.bias"] = on_encoded, bias


def _speakers(checkpoint: Checkpoint, weights: Weights) -> tuple[str, ...]:
    numbered, name = numbered_speakers(weights), "speaker_id_map.txt"
    if len(numbered) == 1:
        return numbered
    if not (path := checkpoint.beside(name, f"{_RECIPE}/dump/{name}")):
        checkpoint.note(f"it has no {name}, so its speakers go by their numbers")
        return numbered
    if len(speakers := _numbered_list(path)) != len(numbered):
        raise ValueError(f"{path} lists {len(speakers)} speakers, but it has {len(numbered)}")
    return tuple(speakers)


def _variance_scale(speech_statistics: Path, name: str) -> Scale | None:
    if not (path := speech_statistics.with_name(f"{name}_stats.npy")).is_file():
        return None
    mean, std = read_tensors(path).flatten().tolist()
    return Scale(mean=mean, std=std, log=name == "pitch")


def _mel(checkpoint: Checkpoint, settings: ToolkitConfig, bands: int) -> MelConvention:
    settings.require(window="hann")
    return checkpoint.mel(
        ESPNET_MEL,
        bands,
        sample_rate=settings.get("fs"),
        fft_size=settings.get("n_fft"),
        hop=settings.get("n_shift"),
        window=settings.get("win_length", settings.get("n_fft")),
        min_hz=settings.get("fmin", 0),
        max_hz=settings.get("fmax", None),
    )


def import_voice(checkpoint: Checkpoint) -> Voice:
    configs = (*_CONFIGS, *(f"../{name}" for name in _CONFIGS))
    settings = checkpoint.needed_settings(*configs, why="which describes its network and its mel")
    sizes = settings.section("model").overlaid({"conformer_rel_pos_type": "latest"})
    sizes.require(tone_embed_dim=None)
    sizes.choice("positionwise_layer_type", "conv1d", "conv1d-linear")  # linear uses swish
    name = "phone_id_map.txt"
    table = checkpoint.needed(name, f"{_RECIPE}/dump/{name}", why="its symbol table", hint="vocab")
    name = "speech_stats.npy"
    statistics = checkpoint.needed(
        name, f"{_RECIPE}/dump/train/{name}", why="which scales its mel", hint="stats"
    )

    checkpoint.weights.transpose_matrices("encoder.embed.*", "spk_embedding_table.*")
    weights = checkpoint.weights.named(_names(sizes))
    weights.discard("speaker_classifier.*")
    is_joined = False
    if "spk_embedding_table.weight" in weights:
        is_joined = sizes.choice("spk_embed_integration_type", "add", "concat") == "concat"
        _fold_speakers(weights, is_joined)
        if len(weights["speaker_embedding.weight"]) == 1:
            raise ValueError("a table of speakers with one row is not supported")
    else:
        sizes.require(spk_embed_dim=None)  # speaker vectors from outside
    scales = {name: _variance_scale(statistics, name) for name in VARIANCES}
    moments: Tensor = read_tensors(statistics)
    text = paddlespeech_text(_numbered_list(table))
    config = VoiceConfig(
        network=espnet.network_config(
            weights, sizes, scales, norm_eps=1e-5, projects_encoded=is_joined
        ),
        text=table_for(checkpoint, len(weights["embedding.weight"]), text),
        mel=_mel(checkpoint, settings, len(weights["projection.weight"])),
        mel_scale=MelScale.of(*moments),
        speakers=_speakers(checkpoint, weights),
    )
    return build_voice(checkpoint, weights, config, espnet.UNBIASED)
