"""The haemodynamic response, and the linear map from a neural time course to detrended BOLD."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import toeplitz
from scipy.special import gammaln, xlogy

_LENGTH = 32  # seconds
_SLOWEST_SIGNAL = 128  # seconds: a longer period is drift


class HRF(NamedTuple):
    """A gamma density less a later one. The defaults are SPM's. Times are in seconds."""

    delay: float = 6  # the first one's mean; it peaks at delay - dispersion
    dispersion: float = 1
    undershoot_delay: float = 16
    undershoot: float = 1 / 6  # the second one's weight

    def at(self, times: np.ndarray) -> np.ndarray:
        """Evaluate the response at `times` (n,), in seconds after an impulse, on any scale."""
        t = times.clip(min=0) / self.dispersion
        shapes = np.array([[self.delay], [self.undershoot_delay]]) / self.dispersion
        peak, undershoot = np.exp(xlogy(shapes - 1, t) - t - gammaln(shapes))
        return (peak - self.undershoot * undershoot) * (times < _LENGTH)


LOWEST, HIGHEST = HRF(2.5, 0.3, 10.5, 0), HRF(10, 1.6, 22, 0.6)


def convolution(hrf: HRF, n_volumes: int, tr: float, start_time: float = 0) -> np.ndarray:
    """Build the matrix (volumes, frames) of what each frame adds to each volume.

    Frame j is shown at j·TR, and volume i is taken at `start_time` + i·TR, in seconds. Nothing was
    shown before the run. A lasting stimulus gives 1.
    """
    lags = tr * np.arange(n_volumes)
    total = hrf.at(np.arange(start_time % tr, _LENGTH, tr)).sum()
    return toeplitz(hrf.at(start_time + lags) / total, hrf.at(start_time - lags) / total)


def drift(n_volumes: int, tr: float) -> np.ndarray:
    """Build an orthonormal basis (volumes, terms) for the scanner's drift. `tr` is in seconds.

    It spans a constant, a line, and the cosines whose period is 128 s or more.
    """
    t = (np.arange(n_volumes) + 0.5) / n_volumes
    half_cycles = np.arange(int(2 * n_volumes * tr / _SLOWEST_SIGNAL) + 1)
    return np.linalg.qr(np.column_stack([np.cos(np.pi * np.outer(t, half_cycles)), t]))[0]
