"""The cross-validated Mahalanobis distance (Walther et al. 2016), which is 0 on average in noise.

    d_ij = mean over runs m ≠ n of (x_mi - x_mj)ᵀ Σ⁻¹ (x_ni - x_nj) / voxels

x_mi is the pattern of image i in run m, and the mean is over the runs that hold both images. The
noise of two runs is independent, so it cancels. That holds only if the covariance Σ knows nothing
of those two runs' patterns. So Σ comes from a GLM's residuals, or else from the other runs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from neurocomp.rsa.noise import (
    MIN_DOF,
    Precision,
    group_means,
    precision_of,
    precision_of_repeats,
    repeats_dof,
)
from neurocomp.stats.pairs import condense

# Runs are dealt into this many groups. Two groups are compared under the noise of the other two,
# so six covariances serve any number of runs.
_GROUPS = 4
_ROUNDING = 1e-12  # of a pattern's squared length; a smaller distance is 0


@dataclass(frozen=True, eq=False)
class _Block:
    """Runs that hold the same images, and whose patterns can therefore be summed."""

    images: np.ndarray
    cells: np.ndarray  # (runs, images): the rows of their patterns
    group: int


class Crossnobis:
    """The distance for one design: the image `shown` in each trial, and its run. Both count from 0.

    Two images that share fewer than two runs still have a distance if each is repeated. It is
    ⟨i, i⟩ + ⟨j, j⟩ - 2⟨i, j⟩, where each product is a mean over pairs of different runs.
    """

    def __init__(self, shown: np.ndarray, runs: np.ndarray, has_residuals: bool) -> None:
        self._shown, self._n_images = shown, shown.max() + 1
        cells, self._cell = np.unique(runs * self._n_images + shown, return_inverse=True)
        run_of, image_of = np.divmod(cells, self._n_images)
        self._group = runs % _GROUPS
        self._whitens_by_runs = (
            not has_residuals
            and runs.max() >= 2
            and all(
                repeats_dof(shown[~np.isin(self._group, two)]) >= MIN_DOF
                for two in combinations(np.unique(self._group), 2)
            )
        )
        self.noise_source = (
            "residuals"
            if has_residuals
            else "other runs"
            if self._whitens_by_runs
            else "unwhitened"
        )

        members: dict[tuple[int, bytes], list[np.ndarray]] = {}
        for run in range(runs.max() + 1):
            rows, group = (
                np.flatnonzero(run_of == run),
                run % _GROUPS if self._whitens_by_runs else 0,
            )
            members.setdefault((group, image_of[rows].tobytes()), []).append(rows)
        self._blocks = [
            _Block(image_of[x[0]], np.array(x), group) for (group, _), x in members.items()
        ]

        holds = np.zeros((runs.max() + 1, self._n_images))
        holds[run_of, image_of] = 1
        shared, n_runs = holds.T @ holds, holds.sum(axis=0)
        self.n_runs = n_runs  # (images,): the runs that hold each
        self.present = condense(np.outer(n_runs > 1, n_runs > 1))  # the pairs that have a distance
        self._n_products = np.outer(n_runs, n_runs) - shared  # pairs of different runs
        self._n_shared = condense(shared * (shared - 1))  # pairs of runs that hold both images

    def __call__(self, trials: np.ndarray, residuals: np.ndarray | None) -> np.ndarray:
        """(..., pairs), of `trials` (..., trials, voxels), `residuals` (..., samples, voxels)."""
        patterns = group_means(trials, self._cell)
        patterns -= patterns.mean(axis=-2, keepdims=True)  # so that an offset cancels nothing
        sums = [patterns[..., block.cells, :].sum(axis=-3) for block in self._blocks]
        # `products` sums ⟨i, j⟩ over all pairs of runs, `distances` d_ij over those with both.
        shape = *trials.shape[:-2], self._n_images, self._n_images
        distances, products = np.zeros(shape), np.zeros(shape)
        for precision, partners in self._comparisons(trials, residuals):
            for first, others in partners.items():
                a, weighted = self._blocks[first], precision(sums[first])
                for second in others:
                    b, gram = self._blocks[second], weighted @ sums[second].mT
                    if first == second:
                        gram -= _within_runs(patterns, a, precision)
                        gram /= 2  # Its transpose is added below.
                    _add(distances, products, gram, a.images, b.images)

        products = (products + products.mT) / np.maximum(self._n_products, 1)
        values = condense(distances + distances.mT) / np.maximum(self._n_shared, 1)
        if not self._n_shared.all():
            values = np.where(self._n_shared > 0, values, condense(gram_distances(products)))
        lengths = np.abs(products.diagonal(axis1=-2, axis2=-1)).max(axis=-1, keepdims=True)
        values[np.abs(values) < _ROUNDING * lengths] = 0
        return np.where(self.present, values / trials.shape[-1], np.nan)

    def _comparisons(
        self, trials: np.ndarray, residuals: np.ndarray | None
    ) -> Iterator[tuple[Precision, dict[int, list[int]]]]:
        """Each precision, with the blocks that each block is compared with under it."""
        groups = sorted({block.group for block in self._blocks})
        by_groups: dict[tuple[int, ...], dict[int, list[int]]] = {}
        for first, a in enumerate(self._blocks):
            for second, b in enumerate(self._blocks[first:], first):
                if first != second or len(a.cells) > 1:
                    # Within one group, the next group is left out too, to need no more covariances.
                    other = b.group if b.group != a.group else (a.group + 1) % len(groups)
                    two = tuple(sorted({a.group, other}))
                    by_groups.setdefault(two, {}).setdefault(first, []).append(second)
        for two, partners in by_groups.items():
            if residuals is not None:
                yield precision_of(residuals, residuals.shape[-2]), partners
            elif self._whitens_by_runs:
                rest = ~np.isin(self._group, two)
                yield precision_of_repeats(trials[..., rest, :], self._shown[rest]), partners
            else:
                yield np.asarray, partners


def _within_runs(patterns: np.ndarray, block: _Block, precision: Precision) -> np.ndarray:
    """(..., images, images): the products of each run with itself, which share their noise."""
    total = 0
    for cells in block.cells:
        run = patterns[..., cells, :]
        total = total + precision(run) @ run.mT
    return np.asarray(total)


def gram_distances(gram: np.ndarray) -> np.ndarray:
    """Squared distances ⟨i, i⟩ + ⟨j, j⟩ - ⟨i, j⟩ - ⟨j, i⟩, from products (..., images, images)."""
    squares = gram.diagonal(axis1=-2, axis2=-1)
    return squares[..., None] + squares[..., None, :] - gram - gram.mT


def _add(
    distances: np.ndarray,
    products: np.ndarray,
    gram: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
) -> None:
    """Add the products `gram` of two blocks, which hold the images `rows` and `columns`."""
    if gram.shape == products.shape:
        products += gram
        distances += gram_distances(gram)
        return
    products[..., rows[:, None], columns] += gram
    both, i, j = np.intersect1d(rows, columns, assume_unique=True, return_indices=True)
    distances[..., both[:, None], both] += gram_distances(gram[..., i[:, None], j])
