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

    def sampled(self, tr: float) -> np.ndarray:
        """At 0, TR, 2 TR and so on, summing to 1."""
        t = np.arange(0, _LENGTH, tr) / self.dispersion
        shapes = np.array([[self.delay], [self.undershoot_delay]]) / self.dispersion
        peak, undershoot = np.exp(xlogy(shapes - 1, t) - t - gammaln(shapes))
        response = peak - self.undershoot * undershoot
        return response / response.sum()


LOWEST, HIGHEST = HRF(2.5, 0.3, 10.5, 0), HRF(10, 1.6, 22, 0.6)


def convolution(hrf: HRF, n_volumes: int, tr: float) -> np.ndarray:
    """(volumes, volumes). Nothing was shown before the run."""
    response = np.pad(hrf.sampled(tr), (0, n_volumes))[:n_volumes]
    return toeplitz(response, np.zeros(n_volumes))


def drift(n_volumes: int, tr: float) -> np.ndarray:
    """Orthonormal (volumes, terms): a constant, a line, and cosines slower than any signal."""
    t = (np.arange(n_volumes) + 0.5) / n_volumes
    half_cycles = np.arange(int(2 * n_volumes * tr / _SLOWEST_SIGNAL) + 1)
    return np.linalg.qr(np.column_stack([np.cos(np.pi * np.outer(t, half_cycles)), t]))[0]
