"""Which betas of each run are worth keeping, and how the runs combine into one β for each image.

Both depend on the designs alone, so they are the same for every voxel, whatever its noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neurocomp.errors import InputError, listing

# A run's β for an image is dropped if its variance is over this many times that of the best run.
_WORST_VARIANCE = 8
# Runs are weighted if overlapping regressors inflate some run's median variance more than this.
_WORST_INFLATION = 4


@dataclass(frozen=True, eq=False)
class Share:
    """What one run contributes to the combined β of each image."""

    kept: list[str]  # the images whose β it measures well enough
    lost: list[str]  # the other images that it showed
    rows: list[int]  # the numbers of the images whose combined β it adds to
    # (kept + rows, conditions): weights on the run's betas. The first rows give the kept betas, and
    # the others give the terms that the run adds to the combined betas.
    contrasts: np.ndarray


def run_shares(
    designs: Sequence[tuple[np.ndarray, list[str]]], images: Sequence[str]
) -> tuple[list[Share], bool]:
    """Work out each run's `Share` of the betas, and whether runs are weighted by precision.

    `designs` holds what `design_matrix` returned for each run, and `images` names the conditions
    that are images.

    As a rule, an image's β is the mean of those that are kept. But where trials follow each other
    without rest, a run cannot tell slow changes over its trials from drift. Other runs, in other
    orders, can. The estimate is then β = (Σ Pᵣ)⁻¹ Σ Pᵣ βᵣ, with Pᵣ the precision matrix of run r.
    Each run's own betas are then damped, as `_damping` explains.
    """
    numbers = {image: k for k, image in enumerate(images)}
    runs = [_Run(matrix, conditions, numbers) for matrix, conditions in designs]
    least = np.full((2, len(images)), np.inf)
    for run in runs:
        least[:, run.rows] = np.minimum(least[:, run.rows], run.variances)
    if (is_unseen := np.isinf(least[0])).any():
        unseen = listing(np.array(images)[is_unseen])
        raise InputError(f"{unseen} came only as a run ended, which left no response.")
    # A β whose error is mostly shared with the run's other images still tells them apart.
    masks = [(run.variances <= _WORST_VARIANCE * least[:, run.rows]).any(axis=0) for run in runs]
    kept_rows = [run.rows[is_kept] for run, is_kept in zip(runs, masks, strict=True)]
    counts = np.bincount(np.concatenate(kept_rows))

    is_weighted = counts.max() > 1 and any(run.inflation > _WORST_INFLATION for run in runs)
    if is_weighted:
        precision = np.zeros((len(images), len(images)))
        for run in runs:
            precision[np.ix_(run.rows, run.rows)] += run.precision
        covariance = np.linalg.inv(precision)

    shares = []
    for run, is_kept, rows in zip(runs, masks, kept_rows, strict=True):
        kept, lost = ([images[k] for k in run.rows[mask]] for mask in (is_kept, ~is_kept))
        own = run.selection[is_kept]
        if is_weighted:
            own = _damping(run.covariance[np.ix_(is_kept, is_kept)]) @ own
            rows = np.arange(len(images))
            weights = covariance[:, run.rows] @ run.precision @ run.selection
        else:
            weights = run.selection[is_kept] / counts[rows, None]
        shares.append(Share(kept, lost, [*rows], np.vstack([own, weights])))
    return shares, bool(is_weighted)


def _damping(covariance: np.ndarray) -> np.ndarray:
    """(images, images): scales down the contrasts between a run's betas that it cannot measure.

    Without rest, a few slow contrasts have hundreds of times the variance of the others, and would
    drown every distance between runs. Each eigenvector of the centred `covariance` whose variance
    is k times the worst allowed is divided by k. Betas that are all equal stay as they are, so a
    cross-validated distance is still 0 on average where the images do not differ.
    """
    if (n := len(covariance)) < 3:
        return np.eye(n)
    centring = np.eye(n) - 1 / n
    variances, contrasts = np.linalg.eigh(centring @ covariance @ centring)
    excess = (variances / (_WORST_VARIANCE * np.median(variances[1:]))).clip(min=1)
    return np.asarray(contrasts / excess @ contrasts.T)


class _Run:
    """How well a design measures its images, under white noise of variance 1."""

    def __init__(self, design: np.ndarray, conditions: list[str], numbers: dict[str, int]) -> None:
        columns = [k for k, name in enumerate(conditions) if name in numbers]
        self.rows = np.array([numbers[conditions[k]] for k in columns], int)
        self.selection = np.eye(len(conditions))[columns]  # (images, conditions)

        others = np.linalg.qr(np.delete(design, columns, axis=1))[0]
        signal = design[:, columns] - others @ (others.T @ design[:, columns])
        self.precision = signal.T @ signal
        estimator = np.linalg.pinv(signal)
        self.covariance = covariance = estimator @ estimator.T
        single = paired = covariance.diagonal()
        self.inflation = 1.0
        if (n := len(columns)) > 1:
            differences = single[:, None] + single - 2 * covariance
            paired = np.median(differences[~np.eye(n, dtype=bool)].reshape(n, -1), axis=1) / 2
            self.inflation = np.median(single * self.precision.diagonal())
        # (2, images): the variance of each β, and half the variance of its difference from another
        # image's β, as the median over the other images.
        self.variances = np.array([single, paired])
