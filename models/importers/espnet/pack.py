"""What surrounds an ESPnet2 network: its features, its speakers and a joint vocoder."""

from melserve.models.audio.mel import MelConvention, MelScale
from melserve.models.fastspeech2.config import FastSpeech2Config, Scale
from melserve.models.importers import parallel_wavegan
from melserve.models.importers.checkpoint import Checkpoint
from melserve.models.importers.espnet import fastspeech2, tacotron2
from melserve.models.importers.espnet.text import text_of
from melserve.models.importers.files.documents import read_text
from melserve.models.importers.layouts.fastspeech2 import VARIANCES, numbered_speakers
from melserve.models.importers.layouts.voice import build_voice, table_for
from melserve.models.importers.toolkit_config import ToolkitConfig
from melserve.models.importers.weights import Weights
from melserve.models.tacotron2.config import Tacotron2Config
from melserve.models.vocoders.typical_speech import ESPNET_MEL
from melserve.models.voice import Voice, VoiceConfig

_NETWORKS = ("tacotron2", "fastspeech2")


def _mel(checkpoint: Checkpoint, settings: ToolkitConfig, bands: int) -> MelConvention:
    if "odim" in settings:  # its features were made by another program
        return checkpoint.mel(ESPNET_MEL, bands)
    settings.require(feats_extract="fbank")
    features = settings.section("feats_extract_conf")
    features.require(window="hann", center=True, normalized=False, htk=False)
    rate = str(features.get("fs", 16000))
    return checkpoint.mel(
        ESPNET_MEL,
        bands,
        sample_rate=round(float(rate.lower().replace("k", "e3"))),
        fft_size=features.get("n_fft", 1024),
        hop=features.get("hop_length", 256),
        window=features.get("win_length", features.get("n_fft", 1024)),
        min_hz=features.values.get("fmin", 80) or 0,
        max_hz=features.values.get("fmax", 7600),
        log=parallel_wavegan.log_of(features),
    )


def _statistics(weights: Weights, settings: ToolkitConfig, name: str) -> MelScale | None:
    if settings.choice(name, None, "global_mvn") is None and f"{name}.mean" not in weights:
        return None
    mean, std, options = (
        weights[f"{name}.mean"],
        weights[f"{name}.std"],
        settings.section(f"{name}_conf"),
    )
    return MelScale.of(
        mean if options.get("norm_means", True) else mean.new_zeros(1),
        std if options.get("norm_vars", True) else std.new_ones(1),
    )


def _variance_scale(weights: Weights, settings: ToolkitConfig, name: str) -> Scale | None:
    if (scale := _statistics(weights, settings, f"{name}_normalize")) is None:
        return None
    is_log = name == "pitch" and settings.get("pitch_extract_conf.use_log_f0", True)
    return Scale(mean=scale.mean[0], std=scale.std[0], log=is_log)


def _speakers(checkpoint: Checkpoint, weights: Weights) -> tuple[str, ...]:
    numbered = numbered_speakers(weights)
    if len(numbered) == 1:
        return numbered
    # A pack's weights lie in exp/NAME/, and its list of speakers under dump/.
    packed = sorted(checkpoint.path.parent.glob("../../dump/*/org/*/spk2sid"))
    if not (path := checkpoint.beside("spk2sid") or next(iter(packed), None)):
        checkpoint.note("it has no spk2sid, so its speakers go by their numbers")
        return numbered
    by_number = {
        number: name for name, number in map(str.split, read_text(path).strip().splitlines())
    }
    speakers = tuple(by_number.get(number, number) for number in numbered)
    if speakers[0] != "<unk>":
        return speakers
    # The first speaker is the default, so the row that was never trained goes last.
    weights["speaker_embedding.weight"] = weights["speaker_embedding.weight"].roll(-1, 0)
    return (*speakers[1:], speakers[0])


def import_voice(checkpoint: Checkpoint) -> Voice:
    settings = checkpoint.needed_settings("config.yaml", why="which holds its token list")
    kind, prefix = settings.choice("tts", *_NETWORKS, "joint_text2wav"), "tts."
    sizes = joint = settings.section("tts_conf")
    is_joint = kind == "joint_text2wav"
    if is_joint:
        joint.require(vocoder_type="hifigan_generator", use_pqmf=False)
        joint.get("text2mel_params")  # the joint class has defaults of its own for the whole of it
        kind, prefix = (
            joint.choice("text2mel_type", *reversed(_NETWORKS)),
            "tts.generator.text2mel.",
        )
        sizes = joint.section("text2mel_params")
    sizes.require(use_gst=False)
    sizes.choice("spk_embed_dim", None, -1, 0)
    sizes.choice("langs", None, -1, 0, 1)
    everything = checkpoint.weights
    everything.discard(
        "feats_extract.*", "tts.discriminator.*", "tts.mel_loss.*", "*_loss.*.pos_weight"
    )

    network: Tacotron2Config | FastSpeech2Config
    unbiased: tuple[str, ...]
    if kind == "tacotron2":
        sizes.choice("spks", None, -1, 0, 1)
        weights, unbiased = everything.named(tacotron2.names(sizes), prefix), tacotron2.UNBIASED
        rows, bands = len(weights["encoder.embedding.weight"]), weights["prenet.0.weight"].shape[1]
        network = tacotron2.network_config(checkpoint, weights, sizes, bands)
    else:
        weights, unbiased = everything.named(fastspeech2.names(sizes), prefix), fastspeech2.UNBIASED
        rows, bands = len(weights["embedding.weight"]), len(weights["projection.weight"])
        scales = {name: _variance_scale(everything, settings, name) for name in VARIANCES}
        network = fastspeech2.network_config(weights, sizes, scales)
    config = VoiceConfig(
        network=network,
        text=table_for(checkpoint, rows, text_of(settings)),
        mel=_mel(checkpoint, settings, bands),
        mel_scale=_statistics(everything, settings, "normalize") or MelScale(),
        speakers=_speakers(checkpoint, weights),
    )
    voice = build_voice(checkpoint, weights, config, unbiased)
    if is_joint:  # its vocoder takes the network's normalised output as it is
        generator = everything.named(parallel_wavegan.NAMES, "tts.generator.vocoder.")
        voice.vocoder = parallel_wavegan.generator(
            checkpoint, generator, joint.section("vocoder_params"), config.mel, config.mel_scale
        )
    return voice
