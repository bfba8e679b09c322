"""How often the GLM's |t| exceeds 1.96 where nothing responds, in simulations and real scans."""

import os
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage, signal

from neurocomp import run_glm
from neurocomp.glm import design_matrix, fit_run

SEED = 2028
PARADIGMS = {"rapid": (6, 1, 12), "blocks": (30, 16, 4)}  # seconds apart, seconds long, images
TIMINGS = [(2, 80), (2, 300), (3, 120), (1, 200), (0.8, 400)]  # the TR, and the number of volumes
# For each number of voxels, how many runs of noise are fitted. Each has its own order of trials.
REPEATS = {2000: 5, 10: 200, 1: 1000}


def autoregressive(rng, shape, rho):
    """AR(1) noise with an SD of 1, as (volumes, voxels)."""
    innovations = rng.normal(size=(shape[0] + 100, shape[1])) * np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], innovations, axis=0)[100:]


NOISES = {
    "white": lambda rng, shape: rng.normal(size=shape),
    "AR(1), 0.3": lambda rng, shape: autoregressive(rng, shape, 0.3),
    "AR(1), 0.6": lambda rng, shape: autoregressive(rng, shape, 0.6),
    "smoothed": lambda rng, shape: ndimage.gaussian_filter1d(rng.normal(size=shape), 1, axis=0),
    "slow and white": lambda rng, shape: autoregressive(rng, shape, 0.9) + rng.normal(size=shape),
}


def null_rate(rng, noise, paradigm, tr, n_volumes, n_voxels, repeats):
    """The share of |t| over 1.96 in `repeats` single runs of the noise called `noise`."""
    step, duration, n_images = PARADIGMS[paradigm]
    onsets = np.arange(4, tr * n_volumes - 20, step)
    timing = tr * np.arange(n_volumes), onsets, np.full(len(onsets), duration)
    rates = []
    for _ in range(repeats):
        names = [f"image{k % n_images}" for k in rng.permutation(len(onsets))]
        design, _ = design_matrix(*timing, names, np.empty((n_volumes, 0)), "spm")
        fit = fit_run(NOISES[noise](rng, (n_volumes, n_voxels)), design, n_images)
        rates.append(np.mean(np.abs(fit.betas) > 1.96 * np.sqrt(fit.variances)))
    return np.mean(rates)


def simulated():
    """Print a table of rates. A rate above 7% is followed by that of twice as many fresh runs."""
    rng, fresh = np.random.default_rng(SEED), np.random.default_rng(SEED + 1)
    print("| voxels | design | TR | volumes |", " | ".join(NOISES), "|")
    for n_voxels, paradigm, timing in product(REPEATS, PARADIGMS, TIMINGS):
        cells, repeats = [n_voxels, paradigm, *timing], REPEATS[n_voxels]
        for noise in NOISES:
            case = noise, paradigm, *timing, n_voxels
            cells.append(f"{(rate := null_rate(rng, *case, repeats)):.1%}")
            if rate > 0.07:
                cells[-1] += f", then {null_rate(fresh, *case, 2 * repeats):.1%}"
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def haxby2001(n_studies=100):
    """Add three images that were never shown to the events of all 12 runs, at random times."""
    rng, folder = np.random.default_rng(SEED), Path(os.environ["NEUROCOMP_DATA"]) / "haxby2001"
    bold, logs, motion = (sorted(folder.glob(f"run-*_{x}.*")) for x in ("bold", "events", "motion"))

    def with_sham_events(log, step, duration):
        onsets = rng.uniform(0, 10) + np.arange(0, 265, step)
        names = [f"sham{k % 4}" for k in rng.permutation(len(onsets))]
        sham = pd.DataFrame({"onset": onsets, "duration": duration, "trial_type": names})
        return pd.concat([pd.read_csv(log, sep="\t"), sham[sham.trial_type != "sham0"]])

    for paradigm, (step, duration, _) in PARADIGMS.items():
        rates = []
        for _ in range(n_studies):
            events = [with_sham_events(log, step, duration) for log in logs]
            result = run_glm(bold, events=events, confounds=motion, mask=folder / "mask.nii.gz")
            t = result.responses.values[[name.startswith("sham") for name in result.images]]
            rates.append(np.mean(np.abs(t) > 1.96))
        error = np.std(rates) / np.sqrt(n_studies)
        print(f"haxby2001, sham events, {paradigm}: {np.mean(rates):.1%} ± {error:.1%}", flush=True)


if __name__ == "__main__":
    simulated()
    haxby2001()
