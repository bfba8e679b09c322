"""Simulated BOLD runs with the faults of real ones. They test the statistics, not brains."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage, signal, stats
from scipy.spatial.distance import pdist

N_IMAGES, N_RUNS, TR = 16, 4, 2
NAMES = [f"image{k:02}" for k in range(N_IMAGES)]
IS_ODD = np.arange(N_IMAGES) % 2 == 1  # the half that a design repeats more, or makes noisier


@dataclass(frozen=True)
class Design:
    """An experiment. Its noise is smooth over voxels, and AR(1) over time with ρ = 0.4."""

    step: float = 4  # seconds from one trial to the next
    duration: float = 1
    odd_repeats: int = 1  # of each odd image in a run; an even one is shown once
    odd_noise: float = 0  # the SD by which an odd image's response varies from trial to trial
    is_spread: bool = True  # whether every run shows every image; if not, each is in one run
    effect: float = 1  # the SD of a true response, in % like the noise, whose SD is 1

    def runs(self, rng):
        """The image of each trial, for each run."""
        repeats = np.where(IS_ODD, self.odd_repeats, 1)
        if self.is_spread:
            return [rng.permutation(np.repeat(np.arange(N_IMAGES), repeats)) for _ in range(N_RUNS)]
        parts = rng.permutation(N_IMAGES).reshape(N_RUNS, -1)
        return [rng.permutation(np.repeat(x, N_RUNS * repeats[x])) for x in parts]

    def events(self, shown):
        onsets = 8 + self.step * np.arange(len(shown))
        names = np.take(NAMES, shown)
        return pd.DataFrame({"onset": onsets, "duration": self.duration, "trial_type": names})

    def bold(self, rng, shown, patterns):
        """(volumes, voxels) of one run, given the true `patterns` (images, voxels)."""
        onsets = 8 + self.step * np.arange(len(shown))
        lags = np.arange(0, onsets[-1] + self.duration + 20, TR)[:, None] - onsets
        courses = _integral(lags) - _integral(lags - self.duration)
        spread = self.odd_noise * IS_ODD[shown, None]
        trials = patterns[shown] + spread * _smooth(rng, len(shown), patterns.shape[1])
        innovations = _smooth(rng, len(lags), patterns.shape[1]) * np.sqrt(1 - 0.4**2)
        noise = signal.lfilter([1], [1, -0.4], innovations, axis=0)
        return 100 + courses / courses.max() @ trials + noise


def misleading_models():
    """RDMs that describe only which images are repeated more, or are noisier."""
    n_odd = np.add.outer(1 * IS_ODD, IS_ODD)[np.triu_indices(N_IMAGES, 1)]
    return {"halves": pdist(IS_ODD[:, None], "hamming"), "odd far": n_odd, "odd near": 2 - n_odd}


def _integral(seconds):
    """The integral of SPM's HRF."""
    return stats.gamma.cdf(seconds, 6) - stats.gamma.cdf(seconds, 16) / 6


def _smooth(rng, n_rows, n_voxels):
    """Noise of SD 1 in which neighbouring voxels correlate by 0.78."""
    x = ndimage.gaussian_filter1d(rng.normal(size=(n_rows, n_voxels)), 1, axis=1, mode="wrap")
    return x / x.std()
