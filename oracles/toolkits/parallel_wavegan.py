"""ParallelWaveGAN's HiFi-GAN, loaded by its own loader."""

import numpy as np
import scipy.signal
import torch
import yaml

from oracles.cases import BANDS, Case, random_mels, randomise

scipy.signal.kaiser = scipy.signal.windows.kaiser  # where it looks for it

from parallel_wavegan.models import HiFiGANGenerator  # noqa: E402
from parallel_wavegan.utils import load_model, write_hdf5  # noqa: E402


def make(storage, **sizes):
    case = Case(f"parallel-wavegan-{storage}")
    sizes |= {
        "in_channels": BANDS,
        "out_channels": 1,
        "channels": 12,
        "resblock_kernel_sizes": [3, 5],
    }
    sizes["upsample_kernel_sizes"] = [2 * scale for scale in sizes["upsample_scales"]]
    config = {"generator_type": "HiFiGANGenerator", "generator_params": sizes, "format": storage}
    config["hop_size"] = int(np.prod(sizes["upsample_scales"]))
    (case.files / "config.yml").write_text(yaml.dump(config))
    statistics = np.random.RandomState(0).uniform(0.5, 1.5, (2, BANDS)).astype(np.float32)
    if storage == "npy":
        np.save(case.files / "stats.npy", statistics)
    else:
        for name, values in zip(("mean", "scale"), statistics, strict=True):
            write_hdf5(str(case.files / "stats.h5"), name, values)
    path, generator = case.files / "checkpoint-9steps.pkl", randomise(HiFiGANGenerator(**sizes))
    scheduler = torch.optim.lr_scheduler.MultiStepLR(torch.optim.Adam(generator.parameters()), [9])
    saved = {"model": {"generator": generator.state_dict(), "discriminator": {}}, "steps": 9}
    torch.save(saved | {"scheduler": {"generator": scheduler.state_dict()}}, path)
    loaded = load_model(str(path)).eval()
    mels = [torch.from_numpy(mel) for mel in random_mels(BANDS)]
    case.vocoder(path.name, mels, [loaded.inference(mel, normalize_before=True) for mel in mels])


with torch.no_grad():
    make("hdf5", upsample_scales=[4, 2], resblock_dilations=[[1, 3, 5], [1, 2, 4]])
    make(
        "npy", upsample_scales=[5, 3], resblock_dilations=[[1, 2], [2, 6]], bias=False,
        use_additional_convs=False, nonlinear_activation_params={"negative_slope": 0.2},
    )  # fmt: skip
