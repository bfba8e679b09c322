"""Correct the variances of betas for the autocorrelation that an AR(1) model leaves in the noise.

If the noise is AR(1), whitening leaves it with the same power at every frequency. Otherwise it has
a spectrum g. A β is a weighted sum aᵀy of the whitened volumes, so its variance is Σₖ aₖ² gₖ over
the frequencies k, whereas the AR(1) model takes each gₖ to be the residuals' mean power. The ratio
of the two is the correction. One voxel says little about g, so it is estimated from many at once.

The frequencies are those of the discrete cosine transform, in which stationary noise is close to
uncorrelated. The spectrum is a broken line, whose heights at a few knots are estimated.
"""

import numpy as np
from scipy.fft import dct

_STEP = 0.6  # the SD by which log g is expected to change from one knot to the next
_MOST_ITERATIONS = 30
_ROWS_AT_ONCE = 500


def variance_factors(basis: np.ndarray, weights: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """For each estimate, the factor by which its variance under AR(1) noise must be multiplied.

    All three arrays are whitened, and have a row for each volume. `basis` is an orthonormal basis
    of the design, `weights` has a column a for each estimate, and `residuals` one for each voxel.
    """
    basis, weights, residuals = (dct(x, axis=0, norm="ortho") for x in (basis, weights, residuals))
    power = np.mean(residuals**2 / np.mean(residuals**2, axis=0), axis=1)
    triangles = _triangles(len(basis))
    passed = _in_residuals(basis, triangles)
    dofs = passed.sum(axis=1)  # how much of each frequency the design leaves, from 0 to 1
    heights, covariance = _fit_heights(power, passed, dofs * residuals.shape[1])

    # Both variances are split into the parts that each knot adds, for weights of length 1.
    squares = weights**2 + 1e-300  # A run may add nothing to an image, so its weights may all be 0.
    actual = (squares / squares.sum(axis=0)).T @ triangles * heights
    assumed = passed.sum(axis=0) * heights / dofs.sum()
    slopes = actual / actual.sum(axis=1, keepdims=True) - assumed / assumed.sum()
    uncertainty = np.sum(slopes @ covariance * slopes, axis=1)
    return np.asarray(actual.sum(axis=1) / assumed.sum() * margin(uncertainty))


def margin(uncertainty: np.ndarray) -> np.ndarray:
    """The factor on an estimated variance that keeps |t| beyond 1.96 in 5% of null voxels.

    `uncertainty` is the variance of the estimate's logarithm, which is worth d = 2 / uncertainty
    degrees of freedom. Student's quantile is then about z (1 + (z² + 1) / 4d), where z is 1.96.
    """
    return (1 + (1.96**2 + 1) * uncertainty / 8) ** 2


def _triangles(n: int) -> np.ndarray:
    """(frequencies, knots): each knot's share in the spectrum, which sums to 1 at each frequency.

    The knots lie near the frequencies 0, 1, 4, 9 and so on, as slow noise has the steepest spectra.
    """
    knots = np.linspace(0, np.sqrt(n - 1), int(np.sqrt(n)) + 1) ** 2
    return np.column_stack([np.interp(np.arange(n), knots, x) for x in np.eye(len(knots))])


def _in_residuals(basis: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """The power that residuals show at each frequency, for noise with each column of `spectra`.

    The design absorbs some noise, and most of it at the frequencies of the betas themselves. Given
    R = I − QQᵀ for the `basis` Q, the power at frequency k is Σₗ Rₖₗ² gₗ.
    """
    blocks = np.array_split(basis, len(basis) // _ROWS_AT_ONCE + 1)
    spread = np.vstack([(rows @ basis.T) ** 2 @ spectra for rows in blocks])
    return np.asarray((1 - 2 * np.sum(basis**2, axis=1, keepdims=True)) * spectra + spread)


def _fit_heights(
    power: np.ndarray, passed: np.ndarray, dofs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The heights h for which `passed` @ h best explains `power`, and the covariance of log h.

    Each frequency's power is taken to be χ² with its `dofs`, and the likelihood is maximised by
    Fisher scoring. A prior holds neighbouring heights together. It bridges the frequencies that the
    design absorbs, and keeps the spectrum nearly flat where there are few voxels.
    """
    steps = np.diff(np.eye(passed.shape[1]), axis=0) / _STEP
    prior, logs = steps.T @ steps, np.zeros(passed.shape[1])
    for _ in range(_MOST_ITERATIONS):
        parts = passed * np.exp(logs)
        expected = parts.sum(axis=1) + 1e-9
        slopes = parts / expected[:, None]
        information = slopes.T * (dofs / 2) @ slopes + prior
        gradient = slopes.T @ (dofs / 2 * (power / expected - 1)) - prior @ logs
        change = np.linalg.solve(information, gradient)
        logs += change.clip(-1, 1)
        if np.abs(change).max() < 1e-3:
            break
    return np.exp(logs), np.linalg.inv(information)
