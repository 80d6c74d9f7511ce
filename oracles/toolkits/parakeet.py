"""Parakeet's Tacotron2, its loss and its front ends, on today's Paddle."""

import sys
from types import SimpleNamespace

import numpy as np
import paddle
import yaml

from oracles.cases import (
    BANDS,
    STEP_LIMIT,
    TEXTS,
    Case,
    random_mels,
    random_values,
    until_gates_vary,
)
from oracles.toolkits import enter_without_importing

enter_without_importing("parakeet", "models", "modules", "utils")
# It was written for Paddle 2.0, and one function has moved.
sys.modules["paddle.fluid.layers"] = SimpleNamespace(
    sequence_mask=paddle.nn.functional.sequence_mask
)
sys.modules["g2pM"] = SimpleNamespace(G2pM=None)  # for Chinese
sys.modules["paddle.fluid"] = SimpleNamespace(layers=sys.modules["paddle.fluid.layers"])

from parakeet.frontend import English, EnglishCharacter  # noqa: E402
from parakeet.models.tacotron2 import Tacotron2, Tacotron2Loss  # noqa: E402

TINY = {
    "d_encoder": 8, "d_prenet": 9, "d_attention_rnn": 10, "d_decoder_rnn": 12, "d_attention": 6,
    "attention_filters": 4, "attention_kernel_size": 7, "d_postnet": 7, "p_prenet_dropout": 0.0,
}  # fmt: skip


def infer(model, tokens, seed):
    random = np.random.RandomState(seed)
    for name, tensor in model.state_dict().items():
        tensor.set_value(random_values(name, tuple(tensor.shape), random))
    model.eval()
    outputs = [model.infer(paddle.to_tensor([row]), STEP_LIMIT) for row in tokens]
    return [output["mel_outputs_postnet"].numpy().reshape(-1, BANDS) for output in outputs]


def teacher_force(case, model, tokens, reduction):
    target = random_mels(BANDS)[0][:8]
    mel = paddle.to_tensor(target[None])
    output = model(paddle.to_tensor([tokens]), paddle.to_tensor([len(tokens)]), mel)
    before, after = output["mel_output"], output["mel_outputs_postnet"]
    forced = {"before_postnet": before.reshape([-1, BANDS]), "mel": after.reshape([-1, BANDS])}
    forced |= {name: output[name][0] for name in ("stop_logits", "alignments")}
    case.expect(target=[target], forced={name: array.numpy() for name, array in forced.items()})
    if reduction == 1:  # its loss takes no other
        losses = Tacotron2Loss()(
            before, after, mel, slens=paddle.to_tensor([8]), stop_logits=output["stop_logits"]
        )
        names = {
            "before_postnet": "mel_loss",
            "after_postnet": "post_mel_loss",
            "stop": "stop_loss",
        }
        case.expect(loss={ours: losses[theirs].numpy() for ours, theirs in names.items()})


def make(name, front_end, reduction=1, has_gate=True, protocol=4):
    case, sizes = Case(name), TINY | {"reduction_factor": reduction, "use_stop_token": has_gate}
    model = Tacotron2(front_end.vocab_size, d_mels=BANDS, **sizes)
    tokens = [front_end(text) for text in TEXTS]
    if has_gate:
        mels = until_gates_vary(lambda seed: infer(model, tokens, seed), reduction)
        teacher_force(case, model, tokens[0], reduction)
    else:
        mels = infer(model, tokens, 0)
    paddle.save(model.state_dict(), str(case.files / "step-9.pdparams"), protocol=protocol)
    (case.files / "config.yaml").write_text(yaml.dump({"data": {"n_mels": BANDS}, "model": sizes}))
    case.tacotron2(".", tokens, mels, hints={})


with paddle.no_grad():
    make("parakeet-characters", EnglishCharacter())
    make("parakeet-phonemes-reduced", English(), reduction=2, protocol=2)
    make("parakeet-gateless", EnglishCharacter(), has_gate=False)
