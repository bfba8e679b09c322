"""Each job on the CPU and on a CUDA GPU: the times, and the largest difference in its result.

python -m benchmarks.gpu

It downloads nothing. Images are crops of photographs, fixations and BOLD are simulated, and the
large networks have random weights. tests/networks/test_gpu.py runs the same jobs at a small size.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
import torch
from PIL import Image

import neurocomp
from benchmarks.common import duration, timed
from neurocomp.datasets.rdms import sample_photographs
from neurocomp.networks import builders
from notebooks.simulation import bars, mapping_bold

WRN, VIT = "untrained:wrn_heavier", "untrained:timm:vit_base_patch16_224"
ALL_CNN = "allcnn_heavier"


def crops(n, side):
    """uint8 (n, side, side, 3). Image k is cut from photograph k, counted round and round."""
    rng, photographs = np.random.default_rng(0), sample_photographs()
    pictures = [photographs.picture(k) for k in range(len(photographs))]
    found = []
    for k in range(n):
        picture = pictures[k % len(pictures)]
        left, top = rng.integers(np.subtract(picture.size, 200))
        found.append(picture.resize((side, side), box=(left, top, left + 200, top + 200)))
    return np.array(found)


def classes(n):
    """Write a folder of two classes, which are crops of different photographs."""
    for k, pixels in enumerate(crops(n, 32)):
        (folder := Path(f"classes{n}", "cat" if k % 7 < 3 else "bird")).mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray(pixels).save(folder / f"{k}.png")
    return folder.parent


# Each job prepares its input, and returns a function from a device to an array of results.


def rdms(model, n, precision="fp32"):
    run = partial(neurocomp.run_features, model, images=crops(n, 224), precision=precision)
    return lambda device: run(device=device, memory=16, cache=False).rdms.values


def cka(n):
    run = partial(neurocomp.run_cka, [ALL_CNN, "allcnn_light"], images=crops(n, 32), cache=False)
    return lambda device: np.array(run(device=device).cka)


def maps(name, n):
    """The result is each density in units of its mean. DeepGaze reads out a random VGG."""
    options = {"pixels_per_degree": 40} if name == "contrast" else {}
    run = partial(neurocomp.run_salience, crops(n, 400), name, cache=False, **options)
    build = builders.from_catalogue

    def with_random_weights(name, entry, seed, size):
        return build(name, entry, 0, size)

    def densities(device):
        with mock.patch.object(builders, "from_catalogue", with_random_weights):
            return 400**2 * np.array([*run(device=device).densities.values()])

    return densities


def salience_training(n):
    """The simulated viewers look at bright places."""
    rng, images, rows = np.random.default_rng(0), crops(n, 100), []
    for k, weights in enumerate(images.mean(axis=3).reshape(n, -1) ** 4 + 1, 1):
        places = rng.choice(len(weights), 50, p=weights / weights.sum())
        rows.append(pd.DataFrame({"image": k, "x": places % 100 + 0.5, "y": places // 100 + 0.5}))
    run = partial(neurocomp.run_salience_train, images, fixations=pd.concat(rows), epochs=3)
    return lambda device: np.array(run(device=device).training_gain)


def prfs(n):
    rng = np.random.default_rng(0)
    signal = mapping_bold(bars(), 5.5, 2, *rng.uniform(-3, 3, (2, 500)), rng.uniform(0.5, 2, 500))
    bold = np.tile(signal, n // 500) + rng.normal(0, 0.05, (len(signal), n))
    run = partial(neurocomp.run_prf_fit, bold, apertures=bars(), radius=5.5, tr=2)
    return lambda device: run(device=device).prfs["r2"]


def invariance(n):
    """Of n images under augmentation or, without any, of the units under gratings."""
    options = {"images": crops(n, 32)} if n else {"test": "grating"}
    run = partial(neurocomp.run_invariance, ALL_CNN, **options)
    return lambda device: np.array([layer.score for layer in run(device=device).layers])


def attacks(n):
    """ε is small, so that some images withstand all the steps."""
    run = partial(neurocomp.run_adversarial, ALL_CNN, images=classes(n), epsilon=0.002)
    return lambda device: run(device=device).models[0].correct.mean(axis=0)


def training(recipe, n, **options):
    run = partial(neurocomp.run_train, recipe, data=classes(n), epochs=1, test_views=0, **options)
    return lambda device: np.array(run(device=device, out=tempfile.mkdtemp(dir=".")).loss)


class Job(NamedTuple):
    prepare: Callable
    usual: int  # the n of the benchmark
    small: int  # that of the tests
    result: str  # what the devices are compared in
    tolerance: float


JOBS = {
    "RDMs of {n:,} images, WRN-50-2": Job(partial(rdms, WRN), 500, 6, "1 − r", 1e-5),
    "RDMs of {n:,} images, WRN-50-2, bf16": Job(
        partial(rdms, WRN, precision="bf16"), 500, 6, "1 − r", 0.02
    ),
    "RDMs of {n:,} images, ViT-B/16": Job(partial(rdms, VIT), 500, 6, "1 − r", 1e-5),
    "`cka`, {n:,} images": Job(cka, 1000, 20, "CKA", 1e-5),
    "{n:,} `contrast` maps": Job(partial(maps, "contrast"), 100, 3, "density / mean", 1e-4),
    "{n:,} `icf` maps": Job(partial(maps, "icf"), 100, 3, "density / mean", 1e-2),
    "{n:,} `deepgaze` maps": Job(partial(maps, "deepgaze"), 100, 3, "density / mean", 1e-3),
    "`salience-train`, {n:,} images": Job(salience_training, 100, 8, "bits a fixation", 1e-2),
    "`prf-fit`, {n:,} voxels": Job(prfs, 100_000, 500, "R²", 1e-3),
    "`invariance`, {n:,} images": Job(invariance, 2000, 20, "a layer's score", 1e-5),
    "`invariance --test grating`": Job(invariance, 0, 0, "a layer's score", 1e-2),
    "`adversarial`, {n:,} images": Job(attacks, 1000, 100, "accuracy", 0.011),
    "`train`, an epoch of {n:,} images": Job(
        partial(training, "allcnn_cifar", precision="fp32"), 5000, 300, "loss", 1e-2
    ),
}


def compare(title, job):
    """Print a row of the table. The GPU's first run, which loads its kernels, is not counted."""
    run = job.prepare(job.usual)
    run("cuda")
    gpu, on_gpu = timed(partial(run, "cuda"), 3)
    cpu, on_cpu = timed(partial(run, "cpu"), 1)
    cells = [title.format(n=job.usual), duration(cpu), duration(gpu), f"{cpu / gpu:.1f}x"]
    print(
        f"| {' | '.join(cells)} | {np.abs(on_gpu - on_cpu).max():.0e} in {job.result} |", flush=True
    )


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs a CUDA GPU.")
    print(f"{torch.cuda.get_device_name()}, {os.cpu_count()} CPU cores, torch {torch.__version__}")
    print("| job | CPU | GPU | ratio | largest difference |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for title, job in JOBS.items():
            compare(title, job)
