"""SpeechBrain's Tacotron2 and HiFi-GAN. Its Tacotron2 is NVIDIA's, and stands in for that too."""

import torch
from hyperpyyaml import load_hyperpyyaml
from speechbrain.utils.checkpoints import torch_save
from speechbrain.utils.text_to_sequence import text_to_sequence

from oracles.cases import (
    BANDS,
    STEP_LIMIT,
    TEXTS,
    WAVE,
    Case,
    no_dropout,
    random_mels,
    randomise,
    until_gates_vary,
)

TACOTRON2 = f"""
sample_rate: 16000
mel_fmin: 50.0
mel_fmax: 7000.0
bands: {BANDS}
mel: !name:speechbrain.lobes.models.Tacotron2.mel_spectrogram
  sample_rate: !ref <sample_rate>
  hop_length: 256
  win_length: 1024
  n_fft: 1024
  n_mels: !ref <bands>
  f_min: !ref <mel_fmin>
  f_max: !ref <mel_fmax>
  power: 1
  normalized: False
  norm: slaney
  mel_scale: slaney
  compression: True
model: !new:speechbrain.lobes.models.Tacotron2.Tacotron2
  n_mel_channels: !ref <bands>
  symbols_embedding_dim: 8
  encoder_embedding_dim: 8
  attention_rnn_dim: 10
  attention_dim: 6
  attention_location_n_filters: 4
  attention_location_kernel_size: 7
  decoder_rnn_dim: 12
  prenet_dim: 9
  postnet_embedding_dim: 7
  max_decoder_steps: {STEP_LIMIT}
"""
HIFIGAN = """
hop_length: 8
factors: [4, 2]
generator: !new:speechbrain.lobes.models.HifiGAN.HifiganGenerator
  in_channels: {bands}
  out_channels: 1
  resblock_type: "{kind}"
  resblock_dilation_sizes: {dilations}
  resblock_kernel_sizes: [3, 7]
  upsample_kernel_sizes: [8, 4]
  upsample_initial_channel: 12
  upsample_factors: !ref <factors>
  inference_padding: 5
"""


def infer(model, tokens):
    """The whole mel, as its vocoder gets it. The length that it reports leaves out one frame."""
    return [model.infer(row[None], torch.tensor([len(row)]))[0][0].T for row in tokens]


def tacotron2():
    made = load_hyperpyyaml(TACOTRON2)
    model = made["model"]
    tokens = [torch.tensor(text_to_sequence(text, ["english_cleaners"])) for text in TEXTS]
    mels = until_gates_vary(lambda seed: infer(randomise(model, seed), tokens))

    case = Case("speechbrain-tacotron2")
    (case.files / "hyperparams.yaml").write_text(TACOTRON2)
    torch_save(model, case.files / "model.ckpt")
    case.expect(features=[made["mel"](audio=torch.from_numpy(WAVE)).T])
    case.tacotron2(".", tokens, mels)

    case, name = Case("nvidia-tacotron2"), "tacotron2_statedict.pt"
    saved = {"state_dict": model.state_dict(), "iteration": 9, "learning_rate": 1e-3}
    torch.save(saved, case.files / name, _use_new_zipfile_serialization=False)
    case.tacotron2(name, tokens, mels)

    case, name = Case("nvidia-examples-tacotron2", recorded=False), "nvidia_tacotron2pyt_fp16"
    weights = {f"module.1.{key}": value.half() for key, value in model.state_dict().items()}
    torch.save({"state_dict": weights, "config": {"n_symbols": 148}, "epoch": 1}, case.files / name)
    case.tacotron2(name, tokens, mels)


def hifigan(kind, dilations):
    case = Case(f"speechbrain-hifigan-{kind}")
    config = HIFIGAN.format(bands=BANDS, kind=kind, dilations=dilations)
    (case.files / "hyperparams.yaml").write_text(config)
    generator = randomise(load_hyperpyyaml(config)["generator"])
    torch_save(generator, case.files / "generator.ckpt")
    mels = [torch.from_numpy(mel) for mel in random_mels(BANDS)]
    # It leaves the samples of its 5 padding frames in; melserve cuts them off.
    case.vocoder(".", mels, [generator.inference(mel.T[None])[..., 40:-40] for mel in mels])


with torch.no_grad(), no_dropout():
    tacotron2()
    hifigan(1, [[1, 3, 5], [1, 2, 4]])
    hifigan(2, [[1, 2], [2, 6]])
