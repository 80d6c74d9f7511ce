"""Hugging Face transformers' FastSpeech2Conformer, its tokenizer and its HiFi-GAN."""

import json

import torch
import transformers

from oracles.cases import BANDS, TEXTS, Case, random_mels, randomise

MODEL = {
    "hidden_size": 8, "num_mel_bins": BANDS, "encoder_layers": 2, "decoder_layers": 1,
    "encoder_linear_units": 6, "decoder_linear_units": 10, "decoder_num_attention_heads": 4,
    "speech_decoder_postnet_units": 5, "speech_decoder_postnet_layers": 3,
    "duration_predictor_channels": 5, "pitch_predictor_channels": 6, "pitch_predictor_layers": 2,
    "energy_predictor_channels": 7,
}  # fmt: skip
VOCODER = {
    "model_in_dim": BANDS, "upsample_initial_channel": 8, "upsample_rates": [4, 2],
    "upsample_kernel_sizes": [8, 4], "resblock_kernel_sizes": [3],
    "resblock_dilation_sizes": [[1, 3]],
}  # fmt: skip


def save_tokenizer(folder, strips_spaces):
    from g2p_en import G2p

    symbols = ["<blank>", "<unk>", *G2p().phonemes[4:], *" ,.!", "<sos/eos>"]
    (folder / "vocab.json").write_text(json.dumps({name: n for n, name in enumerate(symbols)}))
    tokenizer = transformers.FastSpeech2ConformerTokenizer(
        str(folder / "vocab.json"), should_strip_spaces=strips_spaces
    )
    tokenizer.save_pretrained(folder)
    return [tokenizer(text, return_tensors="pt")["input_ids"] for text in TEXTS], len(symbols)


def combined():
    case = Case("transformers-with-hifigan")
    tokens, size = save_tokenizer(case.files, strips_spaces=True)
    config = transformers.FastSpeech2ConformerWithHifiGanConfig(
        model_config=MODEL | {"vocab_size": size}, vocoder_config=VOCODER
    )
    model = randomise(transformers.FastSpeech2ConformerWithHifiGan(config))
    model.save_pretrained(case.files)
    outputs = [model(row, return_dict=True) for row in tokens]
    case.expect(audio=[output.waveform[0] for output in outputs])
    case.voice(".", [row[0] for row in tokens], [output.spectrogram[0] for output in outputs])


def separate():
    case = Case("transformers-speakers")
    tokens, size = save_tokenizer(case.files, strips_spaces=False)
    variants = {"vocab_size": size, "num_speakers": 3, "encoder_normalize_before": True}
    config = transformers.FastSpeech2ConformerConfig(**MODEL | variants)
    model = randomise(transformers.FastSpeech2ConformerModel(config))
    model.save_pretrained(case.files)
    outputs = [model(row, speaker_ids=torch.tensor([2]), return_dict=True) for row in tokens]
    mels = [output.spectrogram[0] for output in outputs]
    case.voice(".", [row[0] for row in tokens], mels, request={"speaker": "2"})


def vocoder(name, **sizes):
    case, config = Case(name, bool(sizes)), transformers.FastSpeech2ConformerHifiGanConfig(**sizes)
    model = randomise(transformers.FastSpeech2ConformerHifiGan(config))
    model.save_pretrained(case.files)
    mels = [torch.from_numpy(mel) for mel in random_mels(config.model_in_dim)]
    case.vocoder(".", mels, [model(mel) for mel in mels])


with torch.no_grad():
    combined()
    separate()
    vocoder("transformers-hifigan", **VOCODER, normalize_before=False)
    vocoder("transformers-hifigan-v1")
