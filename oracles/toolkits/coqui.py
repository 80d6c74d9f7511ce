"""Coqui's Tacotron2 and HiFi-GAN. Its HiFi-GAN is the original, and stands in for that too."""

import json
import os
import shutil
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from string import ascii_letters
from unittest.mock import patch

import numpy as np
import torch
from gruut.phonemize import SqlitePhonemizer
from TTS.config.shared_configs import BaseAudioConfig
from TTS.tts.configs.shared_configs import CharactersConfig
from TTS.tts.configs.tacotron2_config import Tacotron2Config
from TTS.tts.layers.tacotron.tacotron2 import ConvBNBlock, Decoder
from TTS.tts.models.tacotron2 import Tacotron2
from TTS.tts.utils.text.characters import IPAPhonemes
from TTS.utils.audio import AudioProcessor
from TTS.vocoder.configs import HifiganConfig
from TTS.vocoder.models import setup_generator
from TTS.vocoder.models.hifigan_generator import HifiganGenerator

from oracles.cases import (
    BANDS,
    STEP_LIMIT,
    TEXTS,
    WAVE,
    Case,
    random_mels,
    randomise,
    until_gates_vary,
)
from oracles.sentences import SENTENCES

PLAIN_LOG = {"log_func": "np.log", "spec_gain": 1, "signal_norm": False, "mel_fmax": 8000}
RECORDED = {("gruut", "en"), ("espeak", "en"), ("ja_jp_phonemizer", "ja")}
ORIGINAL = {
    "v1": ("1", [8, 8, 2, 2], [3, 7, 11], [[1, 3, 5]] * 3, 512),
    "v2": ("1", [8, 8, 2, 2], [3, 7, 11], [[1, 3, 5]] * 3, 128),
    "v3": ("2", [8, 8, 4], [3, 5, 7], [[1, 2], [2, 6], [3, 12]], 256),
    "narrow-v3": ("2", [8, 8, 4], [3, 5, 7], [[1, 2], [2, 6], [3, 12]], 8),
}


def tiny_tacotron2(config):
    """Its widths are constants in its code, so they are narrowed from outside."""
    config.encoder_in_features = config.decoder_in_features = 8
    config.decoder_output_dim = BANDS
    with ExitStack() as patches:
        for name, width in {"query_dim": 10, "decoder_rnn_dim": 12, "prenet_dim": 9}.items():
            fixed = property(lambda _, width=width: width, lambda *_: None)
            patches.enter_context(patch.object(Decoder, name, fixed, create=True))
        model = Tacotron2.init_from_config(config)
    vars(model.decoder).update(query_dim=10, decoder_rnn_dim=12)
    model.embedding = torch.nn.Embedding(model.embedding.num_embeddings, 8)
    layers = [ConvBNBlock(BANDS, 7, 5, "tanh"), ConvBNBlock(7, BANDS, 5)]
    model.postnet.convolutions = torch.nn.ModuleList(layers)
    return model


def save_statistics(folder):
    mean, std = np.random.RandomState(0).uniform((-60, 10), (-20, 20), (BANDS, 2)).T
    statistics = {"mel_mean": mean, "mel_std": std, "linear_mean": 0, "linear_std": 1}
    np.save(folder / "scale_stats.npy", statistics | {"audio_config": {}}, allow_pickle=True)
    return {"stats_path": os.path.relpath(folder / "scale_stats.npy")}


def save(case, config, weights, **extras):
    """As its trainer does, with one of the objects that weights_only=True refuses."""
    saved = {
        "model": weights,
        "config": config.to_dict(),
        "optimizer": {"state": defaultdict(dict)},
    }
    torch.save(saved | extras, case.files / "model_file.pth")
    config.save_json(case.files / "config.json")


def copied(*word, look_up=SqlitePhonemizer.__call__, **how):
    return list(look_up(*word, **how) or ())


def token_ids(model, text):
    if model.config.phoneme_language == "fr-fr":
        # gruut adds each liaison to its dictionary, so that it would be said ever after.
        with patch.object(SqlitePhonemizer, "__call__", copied):
            return model.tokenizer.text_to_ids(text)
    return model.tokenizer.text_to_ids(text)


def tacotron2(
    name, audio, final_r, bands=BANDS, recorded=True, texts=TEXTS, served=False, **settings
):
    case = Case(f"coqui-tacotron2-{name}", recorded)
    audio = BaseAudioConfig(num_mels=bands, **audio(case.files) if callable(audio) else audio)
    config = Tacotron2Config(
        audio=audio, out_channels=bands, max_decoder_steps=STEP_LIMIT, **settings
    )
    model = tiny_tacotron2(config) if bands == BANDS else Tacotron2.init_from_config(config)
    model.decoder.set_r(final_r)
    tokens, processor = [token_ids(model, text) for text in texts], AudioProcessor(audio)

    def infer(rows):
        outputs = [model.inference(torch.tensor([row]))["model_outputs"][0] for row in rows]
        return [processor.denormalize(output.numpy().T).T / audio.spec_gain for output in outputs]

    def try_seed(seed):
        randomise(model, seed)
        return infer(tokens[: len(TEXTS)])

    until_gates_vary(try_seed, final_r) if bands == BANDS else randomise(model)
    mels = infer(tokens)
    save(case, model.config, model.state_dict(), r=final_r)
    case.expect(features=[processor.melspectrogram(WAVE).T])
    case.tacotron2(".", tokens, mels, hints={}, texts=texts, served=served)


def phonemes(phonemizer, language, cleaner, **settings):
    code = language[:2]
    tacotron2(
        f"{phonemizer.partition('_')[0]}-{code}", PLAIN_LOG, 1, r=1, texts=SENTENCES[code],
        recorded=(phonemizer, code) in RECORDED, served=code in ("en", "ja"), use_phonemes=True,
        phonemizer=phonemizer, phoneme_language=language, text_cleaner=cleaner, **settings,
    )  # fmt: skip


def front_ends():
    # As in the older configs, with a list of phonemes and no class.
    older = {"pad": "_", "eos": "~", "bos": "^", "characters": "abc"}
    ipa = IPAPhonemes().characters
    for phonemizer in ("gruut", "espeak"):
        phonemes(phonemizer, "en-us", "phoneme_cleaners")
        phonemes(phonemizer, "de", "multilingual_phoneme_cleaners", add_blank=True)
        phonemes(phonemizer, "fr-fr", "french_cleaners")
        spanish = CharactersConfig(**older, phonemes=ipa, punctuations="!'(),-.:;? ¡¿")
        phonemes(phonemizer, "es", "multilingual_cleaners", characters=spanish)
        phonemes(phonemizer, "nl", "basic_cleaners", enable_eos_bos_chars=True)
    letters = CharactersConfig(**older, phonemes=ascii_letters, punctuations="!'(),-.:;? ")
    phonemes("ja_jp_phonemizer", "ja-jp", "basic_cleaners", characters=letters)
    letters = CharactersConfig(characters=ascii_letters + "äöüßä", punctuations="!,.? ")
    tacotron2(
        "german-characters", PLAIN_LOG, 1, r=1, recorded=False, texts=SENTENCES["de"],
        text_cleaner="basic_german_cleaners", characters=letters,
    )  # fmt: skip


def hifigan():
    case, audio = Case("coqui-hifigan"), BaseAudioConfig(num_mels=BANDS, hop_length=8, max_norm=1)
    sizes = {
        "upsample_factors": [4, 2], "upsample_kernel_sizes": [8, 4], "resblock_type": "1",
        "upsample_initial_channel": 12, "resblock_kernel_sizes": [3, 7],
        "resblock_dilation_sizes": [[1, 3, 5], [1, 2, 4]],
    }  # fmt: skip
    config = HifiganConfig(audio=audio, generator_model_params=sizes)
    generator = randomise(setup_generator(config))
    mels = [torch.from_numpy(mel) for mel in random_mels(BANDS)]
    weights = {f"model_g.{name}": value for name, value in generator.state_dict().items()}
    save(case, config, weights | {"model_d.mpd.weight": torch.zeros(1)})
    inputs = [AudioProcessor(audio).normalize(audio.spec_gain * mel.numpy().T) for mel in mels]
    # It leaves the samples of its 5 padding frames in; melserve cuts them off.
    case.vocoder(
        ".", mels, [generator.inference(torch.tensor(x)[None])[..., 40:-40] for x in inputs]
    )


def original(version, real=None):
    kind, strides, kernels, dilations, width = ORIGINAL[version]
    case = Case(f"jik876-{version}{'-real-weights' if real else ''}", recorded=width < 100)
    bands = BANDS if width < 100 else 80
    doubled = [2 * stride for stride in strides]
    generator = HifiganGenerator(bands, 1, kind, dilations, kernels, doubled, width, strides).eval()
    if real:
        shutil.copytree(real, case.files, dirs_exist_ok=True, copy_function=shutil.copyfile)
        case.files.chmod(0o755)
        generator.load_state_dict(
            torch.load(real / "generator_v2", map_location="cpu")["generator"]
        )
    else:
        weights = {
            name.replace("parametrizations.weight.original0", "weight_g").replace(
                "parametrizations.weight.original1", "weight_v"
            ): value
            for name, value in randomise(generator).state_dict().items()
        }
        torch.save({"generator": weights}, case.files / "g_00000009")
        config = {"upsample_rates": strides, "resblock_dilation_sizes": dilations, "hop_size": 256}
        (case.files / "config.json").write_text(json.dumps(config))
    mels = [torch.from_numpy(mel) for mel in random_mels(bands)]
    case.vocoder(".", mels, [generator(mel.T[None]) for mel in mels])


with torch.no_grad():
    tacotron2("gradual", {"max_norm": 1}, 2, r=3, text_cleaner="english_cleaners", prenet_type="bn")
    tacotron2(
        "statistics", save_statistics, 1, r=1, recorded=False, text_cleaner="basic_cleaners",
        attention_norm="softmax", enable_eos_bos_chars=True, add_blank=True,
    )  # fmt: skip
    table = CharactersConfig(
        pad="_", eos="~", bos="^", characters="zyxwvutsrqponmlkjihgfedcba!,.? ", punctuations=",;",
        is_unique=False, is_sorted=False,
    )  # fmt: skip
    tacotron2(
        "ddc-full-size", PLAIN_LOG, 1, bands=80, recorded=False, r=6, characters=table,
        text_cleaner="english_cleaners", double_decoder_consistency=True,
    )  # fmt: skip
    front_ends()
    hifigan()
    for version in ORIGINAL:
        original(version)
    if data := os.environ.get("MELSERVE_TEST_DATA"):
        original("v2", Path(data, "checkpoints", "hifigan-lj-v2"))
