"""SpeechBrain's Tacotron2."""

from melserve.models.audio.mel import MelConvention
from melserve.models.importers import nvidia
from melserve.models.importers.checkpoint import Checkpoint
from melserve.models.importers.speechbrain.hyperparams import CONFIGS, network_settings, stated_mel
from melserve.models.voice import Voice


def saved(checkpoint: Checkpoint) -> bool:
    """It has NVIDIA's very names, but lies bare in the file, by a config."""
    is_bare = "state_dict" not in checkpoint.content
    return is_bare and checkpoint.beside(*CONFIGS, hint="config") is not None


def import_voice(checkpoint: Checkpoint) -> Voice:
    settings = network_settings(checkpoint.settings(*CONFIGS), "model")
    if (threshold := settings.get("gate_threshold", 0.5)) != 0.5:
        checkpoint.note(f"its gate_threshold is {threshold}; send that as stop_threshold")
    tables = [nvidia.shared_text(checkpoint)]
    return nvidia.lineage_voice(
        checkpoint, nvidia.NAMES, tables, MelConvention(), **stated_mel(settings)
    )
