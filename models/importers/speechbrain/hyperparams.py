"""SpeechBrain's config, hyperparams.yaml."""

import re
from typing import Any

from melserve.models.importers.toolkit_config import ToolkitConfig

# A trainer writes its config two folders above each checkpoint.
CONFIGS = ("hyperparams.yaml", "../../hyperparams.yaml")
_REFERENCE = re.compile(r"<(\w+)>")


def network_settings(top: ToolkitConfig, network: str) -> ToolkitConfig:
    """The top level, overlaid by the network's own arguments with their !ref followed."""
    arguments = top.get(network, {})
    followed = {
        key: top.get(found[1], None) if (found := _REFERENCE.fullmatch(str(value))) else value
        for key, value in (arguments.items() if isinstance(arguments, dict) else ())
    }
    return top.overlaid(followed)


def stated_mel(settings: ToolkitConfig) -> dict[str, Any]:
    settings.require(
        power=1, norm="slaney", mel_scale="slaney", mel_normalized=False,
        dynamic_range_compression=True,
    )  # fmt: skip
    whole_window = settings.pick(window="n_fft") if "win_length" in settings.values else {}
    return whole_window | settings.pick(
        sample_rate="sample_rate", fft_size="n_fft", hop="hop_length", window="win_length",
        min_hz="mel_fmin", max_hz="mel_fmax",
    )  # fmt: skip
