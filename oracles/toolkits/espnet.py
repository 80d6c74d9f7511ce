"""ESPnet2's networks, features, text processing and packing, and its FastSpeech2 loss."""

import contextlib
import shutil
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pyopenjtalk
import torch
import yaml
from espnet2.gan_tts.espnet_model import ESPnetGANTTSModel
from espnet2.gan_tts.joint import JointText2Wav
from espnet2.layers.global_mvn import GlobalMVN
from espnet2.main_funcs.pack_funcs import pack
from espnet2.text.build_tokenizer import build_tokenizer
from espnet2.text.cleaner import TextCleaner
from espnet2.text.token_id_converter import TokenIDConverter
from espnet2.tts.espnet_model import ESPnetTTSModel
from espnet2.tts.fastspeech2 import FastSpeech2
from espnet2.tts.fastspeech2.loss import FastSpeech2Loss
from espnet2.tts.feats_extract.log_mel_fbank import LogMelFbank
from espnet2.tts.tacotron2 import Tacotron2

from oracles.cases import BANDS, STEP_LIMIT, TEXTS, WAVE, Case, randomise, until_gates_vary
from oracles.sentences import SENTENCES

# ESPnet was written for pyopenjtalk, which needs a compiler and a download. Its fork stands in,
# with the fork's own corrections turned off.
for function in ("g2p", "run_frontend"):
    setattr(pyopenjtalk, function, partial(getattr(pyopenjtalk, function), use_vanilla=True))

NETWORKS = {"tacotron2": Tacotron2, "fastspeech2": FastSpeech2, "joint_text2wav": JointText2Wav}
PHONEMES = {"token_type": "phn", "g2p": "g2p_en_no_space", "cleaner": "tacotron"}
TACOTRON2 = {
    "embed_dim": 6, "eunits": 8, "econv_chans": 7, "adim": 6, "aconv_chans": 4, "aconv_filts": 3,
    "dunits": 12, "prenet_units": 9, "postnet_chans": 7, "dropout_rate": 0.0,
}  # fmt: skip
TRANSFORMER = {
    "adim": 8, "elayers": 2, "eunits": 6, "dlayers": 1, "dunits": 10, "postnet_chans": 5,
    "postnet_layers": 3, "duration_predictor_chans": 5, "pitch_predictor_chans": 6,
    "energy_predictor_chans": 7,
}  # fmt: skip
CONFORMERS = {"encoder_type": "conformer", "decoder_type": "conformer", "aheads": 2}
CONFORMER = TRANSFORMER | CONFORMERS | {"positionwise_conv_kernel_size": 3}
JOINT = {
    "text2mel_params": CONFORMER | {"conformer_rel_pos_type": "latest"},
    "vocoder_params": {
        "channels": 8, "upsample_scales": [3, 2], "upsample_kernel_sizes": [6, 4],
        "resblock_kernel_sizes": [3], "resblock_dilations": [[1, 3]],
    },
    "discriminator_type": "hifigan_period_discriminator",
    "discriminator_params": {"channels": 2, "max_downsample_channels": 2, "downsample_scales": [3]},
}  # fmt: skip


def token_ids(text_settings, texts):
    """The table for TEXTS lacks their rarest symbol, which must then become <unk>."""
    tokenizer = build_tokenizer(text_settings["token_type"], g2p_type=text_settings["g2p"])
    clean = TextCleaner(text_settings["cleaner"])
    rows = [tokenizer.text2tokens(clean(text)) for text in texts]
    table = [
        "<blank>",
        "<unk>",
        *sorted({token for row in rows for token in row} - ({"?"} if texts is TEXTS else set())),
        "<sos/eos>",
    ]
    return table, [torch.tensor(TokenIDConverter(table).tokens2ids(row)) for row in rows]


def normaliser(folder, name, size):
    random = np.random.RandomState(size)
    mean, std = random.uniform(-3, -1, size), random.uniform(0.5, 1, size)
    np.savez(folder / f"{name}_stats.npz", count=1, sum=mean, sum_square=std**2 + mean**2)
    return GlobalMVN(folder / f"{name}_stats.npz")


def build(folder, config):
    """As espnet2.tasks.tts does, whose own imports take in the whole toolkit."""
    kind, bands = config["tts"], config["feats_extract_conf"]["n_mels"]
    parts = dict.fromkeys(
        ("pitch_extract", "energy_extract", "pitch_normalize", "energy_normalize")
    )
    for name in ("pitch", "energy") if kind != "tacotron2" else ():
        parts[f"{name}_normalize"] = normaliser(folder, name, 1)
        config[f"{name}_normalize"] = "global_mvn"
    return (ESPnetGANTTSModel if kind == "joint_text2wav" else ESPnetTTSModel)(
        feats_extract=LogMelFbank(**config["feats_extract_conf"]),
        normalize=normaliser(folder, "feats", bands),
        tts=NETWORKS[kind](idim=len(config["token_list"]), odim=bands, **config["tts_conf"]),
        **parts,
    ).eval()


def infer(model, tokens, **options):
    network = getattr(model.tts, "generator", {"text2mel": model.tts})["text2mel"]
    mels = []
    for row in tokens:
        if isinstance(network, Tacotron2):
            options["maxlenratio"] = (STEP_LIMIT * network.reduction_factor + 0.5) / (len(row) + 1)
        output = network.inference(row, **options)["feat_gen"]
        mels.append(model.normalize.inverse(output[None])[0][0])
    return mels


def make(
    name,
    kind,
    sizes,
    text=PHONEMES,
    bands=BANDS,
    speakers=(),
    as_zip=False,
    texts=TEXTS,
    recorded=True,
    served=False,
):
    case = Case(f"espnet-{name}", recorded and bands == BANDS)
    table, tokens = token_ids(text, texts)
    features = {"fs": 22050, "n_mels": bands, "hop_length": 6 if kind == "joint_text2wav" else 256}
    config = text | {"token_list": table, "tts": kind, "tts_conf": sizes, "normalize": "global_mvn"}
    config |= {"feats_extract": "fbank", "feats_extract_conf": features}
    with contextlib.chdir(case.files):
        folder = Path("exp/tts_train")
        folder.mkdir(parents=True)
        model = build(folder, config)
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        request, options = {}, {}
        if speakers:
            listing = Path("dump/raw/org/train/spk2sid")
            listing.parent.mkdir(parents=True)
            listing.write_text("".join(f"{who} {index}\n" for index, who in enumerate(speakers)))
            request, options = (
                {"speaker": speakers[-1]},
                {"sids": torch.tensor([len(speakers) - 1])},
            )

        def try_seed(seed):
            randomise(model.tts, seed, keep=("melmat", "pos_weight"))
            return infer(model, tokens[: len(TEXTS)], **options)

        reduction = sizes.get("reduction_factor", 1)
        until_gates_vary(try_seed, reduction) if kind == "tacotron2" else try_seed(0)
        mels = infer(model, tokens, **options)
        torch.save(model.state_dict(), folder / "9epoch.pth")
        if as_zip:
            files = {"model_file": folder / "9epoch.pth"}, {"train_config": folder / "config.yaml"}
            pack(*files, "pack.zip", [*folder.glob("*.npz"), *Path().rglob("spk2sid")])
            for packed in ("exp", "dump"):
                shutil.rmtree(packed, ignore_errors=True)
    source = "pack.zip" if as_zip else "exp/tts_train/9epoch.pth"
    if kind == "joint_text2wav":
        case.expect(audio=[model.tts.inference(row)["wav"].flatten() for row in tokens])
    else:
        case.expect(
            features=model.normalize(model.feats_extract(torch.from_numpy(WAVE)[None])[0])[0]
        )
    inputs = {"texts": texts, "served": served}
    if text["token_type"] == "phn" and text["g2p"] is None:
        inputs = {"phonemes": [own.split() for own in texts], "served": served}
    tokens = [[*row.tolist(), len(table) - 1] for row in tokens]  # the network appends the end
    if kind == "tacotron2":
        case.tacotron2(source, tokens, mels, hints={}, **inputs)
    else:
        case.voice(source, tokens, mels, request=request, **inputs)


def losses():
    torch.manual_seed(0)
    case, names = Case("espnet-fastspeech2-loss"), ("durations", "pitch", "energy")
    given = {name: torch.randn(3, 7, 4) for name in ("before", "after")}
    given |= {name: torch.randn(3, 5) for name in names}
    true = {"mel": torch.randn(3, 7, 4), "durations": torch.randint(6, (3, 5))}
    true |= {"pitch": torch.randn(3, 5), "energy": torch.randn(3, 5)}
    true |= {"token_lengths": torch.tensor([5, 2, 3]), "frame_lengths": torch.tensor([4, 7, 2])}
    case.expect(given=given, true=true)
    variants = list(product(("masked", "weighted", "none"), ("postnet", "plain")))
    for padding, postnet in variants:
        leaves = {name: array.clone().requires_grad_() for name, array in given.items()}
        values = FastSpeech2Loss(padding == "masked", padding == "weighted")(
            leaves["after"] if postnet == "postnet" else None, leaves["before"],
            leaves["durations"], leaves["pitch"][..., None], leaves["energy"][..., None],
            true["mel"], true["durations"], true["pitch"][..., None], true["energy"][..., None],
            true["token_lengths"], true["frame_lengths"],
        )  # fmt: skip
        sum(values).backward()
        gradients = {name: leaf.grad for name, leaf in leaves.items() if leaf.grad is not None}
        case.expect(**{f"{padding} {postnet}": gradients | {"values": torch.stack(values)}})
    case.write("fastspeech2_loss", variants=[" ".join(variant) for variant in variants])


losses()
with torch.no_grad():
    make("tacotron2", "tacotron2", TACOTRON2, PHONEMES | {"g2p": "g2p_en"})
    variants = {"reduction_factor": 2, "zoneout_rate": 0.0, "cumulate_att_w": False}
    make(
        "tacotron2-variants",
        "tacotron2",
        TACOTRON2 | variants,
        PHONEMES | {"token_type": "char", "g2p": None},
    )
    make(
        "transformer",
        "fastspeech2",
        TRANSFORMER | {"spks": 3},
        speakers=("<unk>", "ann", "bob"),
        as_zip=True,
    )
    variants = {
        "use_scaled_pos_enc": False, "decoder_normalize_before": False, "postnet_layers": 0,
        "positionwise_layer_type": "linear",
    }  # fmt: skip
    make(
        "transformer-variants",
        "fastspeech2",
        TRANSFORMER | variants,
        PHONEMES | {"g2p": "g2p_en", "cleaner": None},
    )
    make("conformer-legacy", "fastspeech2", CONFORMER)
    make("joint-conformer-latest", "joint_text2wav", JOINT)
    recipe = CONFORMERS | {"elayers": 4, "dlayers": 4, "positionwise_conv_kernel_size": 3}
    make("conformer-full-size", "fastspeech2", recipe, bands=80)
    for g2p in ("", "_kana", "_accent", "_accent_with_pause", "_prosody"):
        kind, sizes = ("tacotron2", TACOTRON2) if g2p == "_accent" else ("fastspeech2", TRANSFORMER)
        make(
            f"japanese{g2p.replace('_', '-')}", kind, sizes,
            PHONEMES | {"g2p": f"pyopenjtalk{g2p}", "cleaner": "jaconv"}, texts=SENTENCES["ja"],
            recorded=g2p in ("_accent_with_pause", "_prosody"), served=g2p == "_prosody",
        )  # fmt: skip
    for g2p in ("", "_phone"):
        make(
            f"mandarin{g2p.replace('_', '-')}", "fastspeech2", TRANSFORMER,
            PHONEMES | {"g2p": f"pypinyin_g2p{g2p}", "cleaner": None}, texts=SENTENCES["zh"],
            recorded=bool(g2p), served=bool(g2p),
        )  # fmt: skip
    make(
        "outside-phones", "fastspeech2", TRANSFORMER, PHONEMES | {"g2p": None, "cleaner": None},
        texts=["h a l ou: sil", "t_h a h k , f I: r I r ."], served=True,
    )  # fmt: skip
