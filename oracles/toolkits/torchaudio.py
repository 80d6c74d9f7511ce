"""torchaudio's Tacotron2, with its pipelines' text processors."""

import torch
from torchaudio.models import Tacotron2
from torchaudio.pipelines._tts import impl, utils

from oracles.cases import (
    BANDS,
    STEP_LIMIT,
    TEXTS,
    Case,
    no_dropout,
    random_mels,
    randomise,
    until_gates_vary,
)

TINY = {
    "n_mels": BANDS, "symbol_embedding_dim": 8, "encoder_embedding_dim": 8, "decoder_rnn_dim": 12,
    "attention_rnn_dim": 10, "attention_hidden_dim": 6, "attention_location_n_filter": 4,
    "attention_location_kernel_size": 7, "prenet_dim": 9, "postnet_embedding_dim": 7,
}  # fmt: skip
# Its phonemizer is a network that must be downloaded; these are in the form that it emits.
PHONES = [
    "HH AH L OW _ W ER L D !",
    "DH AH _ D AO G , _ M AY _ F R EH N D , _ W AA Z _ IH N _ AH N D _ AW T .",
    "S T AA P ; _ HH UW _ K EY M ?",
]


def infer(model, tokens):
    mels = [model.infer(row[None]) for row in tokens]
    return [mel[0, :, : length[0]].T for mel, length, _ in mels]


def teacher_force(case, model, tokens):
    target = torch.from_numpy(random_mels(model.n_mels)[0])
    before, after, stop_logits, alignments = model(
        tokens[None], torch.tensor([len(tokens)]), target.T[None], torch.tensor([len(target)])
    )
    forced = {"before_postnet": before[0].T, "mel": after[0].T}
    case.expect(
        target=[target],
        forced=forced | {"stop_logits": stop_logits[0], "alignments": alignments[0]},
    )


def make(name, tokens, sizes, from_trainer=False):
    is_tiny = sizes["n_mels"] == BANDS
    case, model = Case(name, is_tiny), Tacotron2(**sizes | {"decoder_max_step": STEP_LIMIT})
    if is_tiny:
        mels = until_gates_vary(lambda seed: infer(randomise(model, seed), tokens))
    else:
        randomise(model).decoder.gate_layer.bias.fill_(-5)
        mels = infer(model, tokens)
    teacher_force(case, model, tokens[0])
    saved = {"state_dict": torch.nn.DataParallel(model).state_dict(), "epoch": 3}
    torch.save(saved if from_trainer else model.state_dict(), case.files / "tacotron2.pth")
    case.tacotron2("tacotron2.pth", tokens, mels)


with torch.no_grad(), no_dropout():
    characters = [impl._EnglishCharProcessor()(text)[0][0] for text in TEXTS]
    table = utils._get_phones()
    phones = [
        torch.tensor([table.index(x.replace("_", " ")) for x in row.split()]) for row in PHONES
    ]
    make("torchaudio-characters", characters, TINY | {"n_symbol": 38})
    make("torchaudio-phonemes", phones, TINY | {"n_symbol": 96}, from_trainer=True)
    make("torchaudio-full-size", characters, utils._get_taco_params(38))
