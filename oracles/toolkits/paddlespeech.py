"""PaddleSpeech's FastSpeech2, its features and its English front end."""

import sys
from types import SimpleNamespace

import numpy as np
import paddle
import yaml

from oracles.cases import BANDS, WAVE, Case, random_values
from oracles.sentences import SENTENCES
from oracles.toolkits import enter_without_importing

enter_without_importing(
    "paddlespeech", "t2s", "t2s.datasets", "t2s.frontend", "t2s.models", "t2s.models.fastspeech2",
    "t2s.modules",
)  # fmt: skip
sys.modules["g2pM"] = SimpleNamespace(G2pM=None)  # for Chinese
sys.modules["pyworld"] = SimpleNamespace()  # for a recording's pitch

from paddlespeech.t2s.datasets.get_feats import LogMelFBank  # noqa: E402
from paddlespeech.t2s.datasets.preprocess_utils import get_input_token  # noqa: E402
from paddlespeech.t2s.frontend.phonectic import English  # noqa: E402
from paddlespeech.t2s.models.fastspeech2.fastspeech2 import (  # noqa: E402
    FastSpeech2,
    FastSpeech2Inference,
)
from paddlespeech.t2s.modules.normalizer import ZScore  # noqa: E402

# It gives `expand` a size as a tensor of one element, which Paddle no longer takes.
expand = paddle.Tensor.expand
paddle.Tensor.expand = lambda tensor, shape: expand(tensor, [np.array(n).item() for n in shape])

RECIPE = {
    "aheads": 2, "elayers": 4, "dlayers": 4, "positionwise_conv_kernel_size": 3,
    "postnet_chans": 256, "duration_predictor_chans": 256, "pitch_predictor_layers": 5,
    "pitch_predictor_chans": 256, "pitch_predictor_kernel_size": 5, "pitch_embed_kernel_size": 1,
    "energy_predictor_chans": 256, "energy_embed_kernel_size": 1,
}  # fmt: skip
TINY = {
    "adim": 8, "aheads": 2, "elayers": 2, "eunits": 8, "dlayers": 1, "dunits": 10,
    "positionwise_conv_kernel_size": 3, "postnet_chans": 5, "postnet_layers": 3,
    "duration_predictor_chans": 5, "pitch_predictor_chans": 6, "energy_predictor_chans": 7,
}  # fmt: skip
MANDARIN = [["n", "i2", "h", "ao3"], ["zh", "e4", "sh", "iii4", "sp", "sh", "u1"]]


def english(table):
    get_input_token({"": [[*English().phonemes[4:], "sp"]]}, table, "ljspeech")
    front_end = English(str(table))
    # Whole sentences, as in training. Its default is to speak each clause on its own.
    rows = [front_end.get_input_ids(text, merge_sentences=True) for text in SENTENCES["en"]]
    return [row["phone_ids"][0].numpy() for row in rows], {"texts": SENTENCES["en"]}


def mandarin(table):
    get_input_token(dict(enumerate([row] for row in MANDARIN)), table, "aishell3")
    ids = dict(map(str.split, table.read_text().splitlines()))
    return [np.array([int(ids[own]) for own in row]) for row in MANDARIN], {"phonemes": MANDARIN}


def make(name, sizes, read=english, speaker=None, bands=BANDS):
    case, table = Case(f"paddlespeech-{name}", bands == BANDS), "phone_id_map.txt"
    tokens, inputs = read(case.files / table)
    symbols, speakers = len((case.files / table).read_text().splitlines()), ["ann", "bob", "cy"]
    model = FastSpeech2(symbols, bands, spk_num=len(speakers) if speaker else None, **sizes)
    random = np.random.RandomState(0)
    for key, tensor in model.state_dict().items():
        is_linear = tensor.ndim == 2 and key.endswith("weight") and "embed" not in key
        values = random_values(key, tuple(tensor.shape)[:: -1 if is_linear else 1], random)
        tensor.set_value(values.T.copy() if is_linear else values)
    saved = {"epoch": 1, "iteration": 9, "main_params": model.state_dict()}
    saved["main_optimizer"] = {"moment1_0": paddle.ones([2])}
    paddle.save(saved, str(case.files / "snapshot_iter_9.pdz"))

    statistics = random.uniform((-3, 0.5), (-1, 1), (bands, 2)).T.astype(np.float32)
    np.save(case.files / "speech_stats.npy", statistics)
    np.save(case.files / "pitch_stats.npy", np.array([[5.3], [0.25]], np.float32))
    config = {"fs": 24000, "n_fft": 2048, "n_shift": 300, "win_length": 1200, "window": "hann"}
    config |= {"fmin": 80, "fmax": 7600, "n_mels": bands, "model": sizes}
    (case.files / "default.yaml").write_text(yaml.safe_dump(config))
    request, options = {}, {}
    if speaker:
        listing = "".join(f"{who} {index}\n" for index, who in enumerate(speakers))
        (case.files / "speaker_id_map.txt").write_text(listing)
        request = {"speaker": speaker}
        options = {"spk_id": paddle.to_tensor([speakers.index(speaker)])}
    normaliser = ZScore(*map(paddle.to_tensor, statistics))
    inference = FastSpeech2Inference(normaliser, model)
    inference.eval()
    mels = [inference(paddle.to_tensor(row), **options).numpy() for row in tokens]
    features = LogMelFBank(24000, 2048, 300, 1200, n_mels=bands).get_log_mel_fbank(WAVE)
    case.expect(features=[(features - statistics[0]) / statistics[1]])
    case.voice(".", tokens, mels, request=request, served=bands != BANDS, **inputs)


with paddle.no_grad():
    joined = {"spk_embed_dim": 4, "spk_embed_integration_type": "concat"}
    make("speakers-joined", TINY | joined, speaker="bob")
    conformer = {"encoder_type": "conformer", "decoder_type": "conformer", "spk_embed_dim": 4}
    conformer["positionwise_layer_type"] = "conv1d-linear"
    make("conformer-mandarin", TINY | conformer, mandarin, speaker="ann")
    make("full-size", RECIPE | joined, speaker="cy", bands=80)
