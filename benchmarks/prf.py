"""pRF predictions against NumPy, maps against SciPy, and the identification command."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import neurocomp
from benchmarks import peers
from benchmarks.common import in_new_process, report, timed
from neurocomp.datasets import catalogue, thesis_stimuli
from neurocomp.prf import predict
from neurocomp.progress import silent
from neurocomp.salience.weights import read_weights


def stimuli():
    return thesis_stimuli.from_catalogue(catalogue.crops()["samples45"], silent).sources


def voxels(n):
    rng = np.random.default_rng(0)
    eccentricity, angle = rng.uniform(0.5, 4.5, n), rng.uniform(0, 2 * np.pi, n)
    return eccentricity * np.cos(angle), eccentricity * np.sin(angle), 0.2 + 0.25 * eccentricity


def random_maps():
    return np.random.default_rng(0).random((45, 538, 538), np.float32)


def many_voxels():
    maps, prfs = random_maps(), voxels(500_000)
    return timed(lambda: predict(maps, *prfs), 3)[0]


def prediction():
    maps, prfs = random_maps(), voxels(10_000)
    predict(maps, *prfs)
    ours, mine = timed(lambda: predict(maps, *prfs), 9)
    for name, job in [("dense", peers.dense_prediction), ("separable", peers.separable_prediction)]:
        peer, theirs = timed(partial(job, maps, *prfs), 1)
        error = np.abs(mine / theirs - 1).max()
        assert error < 1e-5
        report(
            f"10,000 voxels × 45 maps of 538², against {name}", ours, peer, f"within {error:.0e}"
        )
    seconds, peak = in_new_process(many_voxels)
    report("500,000 voxels", seconds, None, f"peak {peak:.2f} GB")


def maps():
    grey, weights = stimuli(), read_weights(catalogue.salience_weights("icf"))
    jobs = {
        "icf": lambda x: peers.icf_with_scipy(np.dstack([x] * 3), weights, (400, 400)),
        "contrast": lambda x: peers.contrast_with_scipy(x, 0.1 * 538 / 11),
    }
    for name, job in jobs.items():
        scale = {"pixels_per_degree": 538 / 11} if name == "contrast" else {}
        run = partial(neurocomp.run_salience, grey, name, device="cpu", cache=False, **scale)
        run()
        ours, mine = timed(run, 3)
        peer, theirs = timed(lambda: np.array([*map(job, grey)]), 1)  # noqa: B023
        # SciPy cuts its kernels at 4σ.
        error = np.abs(np.array([*mine.densities.values()]) - theirs).sum(axis=(1, 2)).max() / 2
        assert error < 0.005
        report(f"45 {name} maps", ours, peer, f"at most {error:.2%} of a map's mass differs")


def command(*options, cache):
    environment = os.environ | {"NEUROCOMP_CACHE": cache}
    arguments = [sys.executable, "-m", "neurocomp", "prf-identify", *map(str, options)]
    subprocess.run(arguments, env=environment, check=True, capture_output=True)


def commands():
    for options in [("--map", "icf", "--roi", "V1"), ()]:
        with tempfile.TemporaryDirectory() as cache:
            job, name = (
                partial(command, *options, cache=cache),
                " ".join(["prf-identify", *options]),
            )
            report(f"`{name}`, empty cache", timed(job, 1)[0], None)
            report(f"`{name}`, repeated", timed(job)[0], None)


def ten_times():
    """Simulated: 450 images and 20,000 voxels, read from CSV."""
    rng, (x, y, sigma) = np.random.default_rng(0), voxels(20_000)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for k, picture in enumerate(stimuli() * 10):
            Image.fromarray(picture).rotate(36 * (k // 45)).save(folder / f"{k}.jpg")
        prfs = {"voxel": range(len(x)), "x": x, "y": y, "sigma": sigma, "r2": 0.8, "roi": "V1"}
        pd.DataFrame(prfs).to_csv(folder / "prfs.csv")
        responses = pd.DataFrame(rng.normal(2, size=(450, len(x)))).rename_axis("image")
        responses.to_csv(folder / "responses.csv", float_format="%.4f")
        options = ["--images", folder, "--radius", 5.5, "--map", "icf"]
        options += ["--prfs", folder / "prfs.csv", "--responses", folder / "responses.csv"]
        seconds, _ = timed(partial(command, *options, cache=str(folder / "cache")), 1)
    report("450 images and 20,000 voxels from CSV, icf, empty cache", seconds, None)


if __name__ == "__main__":
    prediction()
    maps()
    commands()
    ten_times()
