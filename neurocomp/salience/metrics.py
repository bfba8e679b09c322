"""How well a density (H, W) predicts fixations (Bylinskii et al. 2019; Kümmerer et al. 2018).

Fixations are (n, 2): x and y as fractions of the image's width and height, from its top left.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

_EPSILON = np.finfo(float).eps  # keeps the log of a zero finite, as in the MIT benchmark


@dataclass(frozen=True)
class Scores:
    """Every metric of this module for one image, or their means over images."""

    n_fixations: int
    information_gain: float  # bits a fixation
    auc: float
    shuffled_auc: float  # NaN for a lone image
    nss: float
    cc: float
    kl: float  # nats


def score(
    density: np.ndarray,
    baseline: np.ndarray,
    fixations: np.ndarray,
    elsewhere: Sequence[np.ndarray],
    sigma: float,
) -> Scores:
    """Compute every metric for one image's `density`, (H, W).

    `baseline` is the density that information gain is measured against. `elsewhere` holds the
    fixations on each other image, for the shuffled AUC. `sigma` is the blur, in pixels, that turns
    the fixations into a density for CC and KL.
    """
    empirical = empirical_density(fixations, density.shape, sigma)
    return Scores(
        len(fixations),
        information_gain(density, baseline, fixations),
        auc(density, fixations),
        shuffled_auc(density, fixations, np.concatenate(elsewhere)) if elsewhere else np.nan,
        nss(density, fixations),
        cc(density, empirical),
        kl(density, empirical),
    )


def mean_scores(images: Sequence[Scores]) -> Scores:
    """Average the images' scores: CC and KL over images, and the others over all fixations."""
    counts, *columns = np.array([*map(astuple, images)]).T
    by_fixation = np.average(columns[:4], axis=1, weights=counts).tolist()
    return Scores(int(counts.sum()), *by_fixation, *np.mean(columns[4:], axis=1).tolist())


def information_gain(density: np.ndarray, baseline: np.ndarray, fixations: np.ndarray) -> float:
    """The mean of log₂ (density / baseline) at the fixations, in bits. Both must sum to 1."""
    ratio = (_at(density, fixations) + _EPSILON) / (_at(baseline, fixations) + _EPSILON)
    return float(np.log2(ratio).mean())


def auc(density: np.ndarray, fixations: np.ndarray) -> float:
    """The chance that the density is higher at a fixation than at any pixel. A tie counts half."""
    return outranks(_at(density, fixations), density.ravel())


def shuffled_auc(density: np.ndarray, fixations: np.ndarray, elsewhere: np.ndarray) -> float:
    """The chance that the density is higher at a fixation than at one from another image.

    `elsewhere` holds those other fixations. They share the centre bias, so it earns no credit.
    """
    return outranks(_at(density, fixations), _at(density, elsewhere))


def nss(density: np.ndarray, fixations: np.ndarray) -> float:
    """Normalised scanpath saliency: the mean z-score at the fixations, or 0 for a flat density."""
    return float(_at(_z_scores(density), fixations).mean())


def cc(density: np.ndarray, empirical: np.ndarray) -> float:
    """Pearson's r between a density and that of the fixations, or 0 if either is constant."""
    return float(np.mean(_z_scores(density) * _z_scores(empirical)))


def kl(density: np.ndarray, empirical: np.ndarray) -> float:
    """The KL divergence Σ empirical · ln(empirical / density), in nats. Both must sum to 1."""
    return float(np.sum(empirical * np.log(_EPSILON + empirical / (density + _EPSILON))))


def binned_kl(density: np.ndarray, fixations: np.ndarray, degree: float) -> float:
    """The KL divergence of thesis Eq. 7.6, between fixations and a density in coarse bins.

    A bin is `degree` pixels wide, and both histograms are blurred with a σ of one bin.
    """
    from scipy.ndimage import gaussian_filter

    down, across = (
        np.arange(n) * (k := max(1, round(n / degree))) // n == np.c_[:k] for n in density.shape
    )
    rows, columns = _pixels(fixations, density.shape)
    salience = gaussian_filter(down @ density.astype(float) @ across.T, 1)
    fixated = gaussian_filter(down[:, rows].astype(float) @ across[:, columns].T, 1)
    return kl(salience / salience.sum(), fixated / fixated.sum())


def empirical_density(fixations: np.ndarray, shape: tuple[int, ...], sigma: float) -> np.ndarray:
    """A density of `shape` that sums to 1, with a Gaussian of `sigma` pixels on each fixation."""
    down, across = (
        np.exp(-np.minimum(((np.arange(n) - centres[:, None]) / sigma) ** 2, 200) / 2)
        for n, centres in zip(shape, _pixels(fixations, shape), strict=True)
    )
    total = down.T @ across
    return total / total.sum()


def _pixels(fixations: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column, each (fixations,), of the pixel that each fixation lies in."""
    rows, columns = np.minimum(fixations[:, ::-1] * shape + 1e-9, np.subtract(shape, 1)).T
    return rows.astype(int), columns.astype(int)


def _at(values: np.ndarray, fixations: np.ndarray) -> np.ndarray:
    return values[_pixels(fixations, values.shape)].astype(float)


def _z_scores(values: np.ndarray) -> np.ndarray:
    values = values.astype(float)
    return (values - values.mean()) / values.std() if np.ptp(values) else np.zeros_like(values)


def outranks(positives: np.ndarray, negatives: np.ndarray) -> float:
    """The area under the ROC curve: the chance that a positive exceeds a negative, ties half."""
    ordered, positives = np.sort(negatives), np.sort(positives)
    below, up_to = (np.searchsorted(ordered, positives, side) for side in ("left", "right"))
    return float((below + up_to).mean() / (2 * len(ordered)))
