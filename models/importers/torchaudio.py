"""torchaudio's Tacotron2."""

from melserve.models.audio.mel import MelConvention
from melserve.models.importers import nvidia
from melserve.models.importers.checkpoint import Checkpoint
from melserve.models.importers.symbol_tables import torchaudio_text
from melserve.models.voice import Voice

NAMES = {
    ours: theirs.removesuffix(".linear_layer").removesuffix(".conv")
    for ours, theirs in nvidia.NAMES.items()
}
WAVERNN_MEL = MelConvention(fft_size=2048, hop=275, window=1100, min_hz=40, max_hz=11025)


def import_voice(checkpoint: Checkpoint) -> Voice:
    mel = MelConvention()
    if "wavernn" in checkpoint.path.name.lower():
        checkpoint.note("its name says that it was trained on WaveRNN's mel")
        mel = WAVERNN_MEL
    tables = [torchaudio_text("characters"), torchaudio_text("phonemes")]
    if len(checkpoint.weights["embedding.weight"]) > len(tables[-1].symbols):
        tables.append(nvidia.shared_text(checkpoint))  # the class's default size
    return nvidia.lineage_voice(checkpoint, NAMES, tables, mel)
