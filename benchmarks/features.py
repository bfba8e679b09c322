"""92 images to the 16 layer RDMs of wrn_heavier, and 1,000 images within a memory budget.

Each job runs in a process of its own, so that its peak memory is its own. The time covers loading
the weights, but not importing the libraries.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import neurocomp
from benchmarks.common import in_new_process, report
from neurocomp.datasets import catalogue
from neurocomp.datasets import rdms as datasets


def stimuli():
    return np.array(datasets.load_stimuli(catalogue.datasets()["kriegeskorte92"]).sources)


def peer():
    """timm with forward hooks, in batches of 32, then rsatoolbox's calc_rdm."""
    import timm
    import torch
    from rsatoolbox.data import Dataset
    from rsatoolbox.rdm import calc_rdm
    from torchvision import transforms

    pictures = stimuli()
    start = time.perf_counter()
    model = timm.create_model("wide_resnet50_2.racm_in1k", pretrained=True).eval()
    normalise = transforms.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    prepare = transforms.Compose([transforms.Resize(224), transforms.ToTensor(), normalise])
    blocks = [*model.layer1, *model.layer2, *model.layer3, *model.layer4]
    kept = {block: [] for block in blocks}
    for block in blocks:
        block.register_forward_hook(lambda module, _, out: kept[module].append(out.flatten(1)))
    with torch.inference_mode():
        for batch in torch.stack([prepare(Image.fromarray(x)) for x in pictures]).split(32):
            model(batch)
    rdms = [calc_rdm(Dataset(torch.cat(kept.pop(b)).numpy()), "correlation") for b in blocks]
    return time.perf_counter() - start, np.concatenate([rdm.dissimilarities for rdm in rdms])


def ours(images=None, **options):
    import timm  # noqa: F401

    run, images = neurocomp.run_features, images or stimuli()
    start = time.perf_counter()
    rdms = run("wrn_heavier", images=images, device="cpu", cache=False, **options).rdms
    return time.perf_counter() - start, rdms.values


def usual_size():
    neurocomp.run_fetch("wrn_heavier")
    neurocomp.run_features("pixels", cache=False)  # numba compiles once an installation
    jobs = {"peer": (peer, {}), "fp32": (ours, {}), "bf16": (ours, {"precision": "bf16"})}
    runs = {name: [] for name in jobs}
    for _ in range(3):
        for name, (job, options) in jobs.items():
            runs[name].append(in_new_process(job, **options))
    seconds = {name: np.median([run[0][0] for run in runs[name]]) for name in jobs}
    peak = {name: max(run[1] for run in runs[name]) for name in jobs}
    for name, tolerance in [("fp32", 1e-3), ("bf16", 0.03)]:
        error = np.abs(runs[name][0][0][1] - runs["peer"][0][0][1]).max()
        assert error < tolerance
        report(
            f"92 images to 16 layer RDMs, {name}",
            seconds[name],
            seconds["peer"],
            f"peak {peak[name]:.2f} GB against {peak['peer']:.2f} GB; RDMs within {error:.0e}",
        )


def ten_times():
    """Non-square JPEGs: random crops of the stimuli."""
    rng, pictures = np.random.default_rng(0), stimuli()
    with tempfile.TemporaryDirectory() as folder:
        for k in range(1000):
            top, left = rng.integers(40, size=2)
            crop = Image.fromarray(pictures[k % 92, top : top + 100, left : left + 133])
            crop.resize((800, 600)).save(Path(folder) / f"{k}.jpg")
        for budget in (4, 2):
            (seconds, rdms), peak = in_new_process(ours, images=folder, memory=budget)
            assert rdms.shape == (16, 499_500) and np.isfinite(rdms).all()
            report(f"1,000 images, --memory {budget}", seconds, None, f"peak {peak:.2f} GB")


if __name__ == "__main__":
    usual_size()
    if "--quick" not in sys.argv:
        ten_times()
