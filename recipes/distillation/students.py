"""A student's networks, initialised from a trained voice that may have another shape."""

from collections.abc import Sequence

import torch
from torch import Tensor

from melserve.models.training.settings import Fields, changed
from melserve.models.vocoders.source_filter import SourceFilter
from melserve.models.voice import Voice, build_network

NEW_SPEAKER_NOISE = 0.3  # relative to the standard deviation of the trained speaker embeddings
ACCENTS = {"a": "en-US", "b": "en-GB"}  # by the first letter of a Kokoro speaker's name
GENDERS = {"f": "female", "m": "male"}  # by the second

# Changes to the FastSpeech2's config and to the vocoder's.
SHAPES: dict[str, tuple[Fields, Fields]] = {
    "full-rate": ({}, {}),
    "half-rate": (
        {"frames_per_step": 2, "decoder": {"depthwise_kernel": 5}},
        {"filters_per_frame": 1, "pitch_layers": 1},
    ),
}


def downsample_kernel(kernel: Tensor, size: int, factor: int) -> Tensor:
    """Return `size` taps with about the same response at 1 / `factor` of the frame rate."""
    source_times = (torch.arange(kernel.shape[-1]) - kernel.shape[-1] // 2) / factor
    target_times = torch.arange(size) - size // 2
    return kernel @ (1 - (source_times[:, None] - target_times).abs()).clamp(min=0)


def build_speaker_table(source: Voice, speakers: Sequence[str]) -> Tensor:
    """Copy known speakers' embeddings; initialise others near the mean for their gender."""
    table = source.network.speaker_embedding.weight.detach()
    trained = dict(zip(source.config.speakers, table, strict=True))
    rows = []
    for name in speakers:
        mean = torch.stack([row for other, row in trained.items() if other[1] == name[1]]).mean(0)
        rows.append(
            trained.get(name, mean + NEW_SPEAKER_NOISE * table.std() * torch.randn_like(mean))
        )
    return torch.stack(rows)


def build_student(source: Voice, shape: str, speakers: Sequence[str]) -> Voice:
    network_changes, vocoder_changes = SHAPES[shape]
    traits = {name: {"accent": ACCENTS[name[0]], "gender": GENDERS[name[1]]} for name in speakers}
    config = changed(
        source.config.model_copy(update={"speaker_traits": {}}),
        {"network": network_changes, "speakers": speakers, "speaker_traits": traits},
    )
    network = build_network(config)
    weights = source.network.state_dict()
    weights["speaker_embedding.weight"] = build_speaker_table(source, speakers)
    factor = config.network.frames_per_step
    if factor != source.config.network.frames_per_step:
        # The step averages its frames' inputs, and emits the same output for each of them.
        weights["frame_merge.weight"] = torch.eye(config.network.width).repeat(1, factor) / factor
        weights["frame_merge.bias"] = torch.zeros(config.network.width)
        for name, weight in weights.items():
            if name.startswith("projection."):
                weights[name] = torch.cat([weight] * factor)
            elif name.startswith("decoder.") and name.endswith("depthwise.weight"):
                size = config.network.decoder.depthwise_kernel
                weights[name] = downsample_kernel(weight, size, factor)
    network.load_state_dict(weights)

    vocoder = SourceFilter(changed(source.vocoder.config, vocoder_changes), config.mel)
    # The head's first rows are the filter that is centred on the frame.
    weights = source.vocoder.state_dict()
    vocoder.load_state_dict(
        {name: weights[name][: len(weight)] for name, weight in vocoder.state_dict().items()}
    )
    return Voice(config, network, vocoder)
