"""Measured against predicted patterns of one area: with known pRFs, or with estimated ones."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from neurocomp.prf.estimation import fit_prfs
from neurocomp.prf.identification import MIN_VOXELS, correlate, correlation_rdm, z_scores
from neurocomp.prf.selection import Rules, select_voxels


class Match(NamedTuple):
    """How the measured patterns of some images compare with the predicted ones."""

    r: np.ndarray  # (trials, images): Eq. 8.3
    shown: np.ndarray  # (trials,)
    rdms: np.ndarray  # (2, pairs of images): measured and predicted


def match(measured: np.ndarray, predicted: np.ndarray, shown: np.ndarray, normalize: bool) -> Match:
    """Correlate each measured pattern with each predicted one, as the thesis does.

    Both are (images, voxels), and row k of `measured` saw the image `shown[k]`. With `normalize`,
    each voxel is first z-scored over the images.
    """
    if normalize:
        measured, predicted = z_scores(measured, measured), z_scores(predicted, predicted)
    rdms = np.array([correlation_rdm(measured[shown.argsort()]), correlation_rdm(predicted)])
    return Match(correlate(measured, predicted), shown, rdms)


@dataclass(frozen=True, eq=False)
class Estimated:
    """An area whose pRFs are unknown, and are estimated from its responses to other images.

    The pRFs, the choice of voxels and the z-scores come from training images alone. Each method
    returns its matches, and the number of voxels that each of the `rules` removed.
    """

    measured: np.ndarray  # (trials, voxels)
    shown: np.ndarray  # (trials,)
    candidates: np.ndarray  # (3, candidates): x, y and σ
    predicted: np.ndarray  # (images, candidates)
    rules: Rules
    normalize: bool

    def hold_out(self, n_training: int) -> tuple[Match, dict[str, int]]:
        """Train on the first images and identify the others, each seen once, among themselves."""
        return self._among(np.arange(n_training, len(self.predicted)))

    def cross_validate(self, folds: np.ndarray) -> tuple[list[Match], dict[str, int]]:
        """Identify each fold's images, each seen once, among themselves, with a fit to the rest.

        `folds` (images,) numbers the folds from 0. Voxels are counted in the median fold.
        """
        outcomes = [self._among(np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
        return [x for x, _ in outcomes], _median_counts([removed for _, removed in outcomes])

    def leave_one_out(self) -> tuple[Match, dict[str, int]]:
        """Identify each image's trials among all images. Voxels are counted in the median fold.

        An entry of the RDMs comes from a fit that saw neither of its two images.
        """
        images = range(len(self.predicted))
        r, counts = np.empty((len(self.shown), len(images))), []
        for image in images:
            measured, predicted, removed = self._fit(self.shown != image)
            r[self.shown == image] = correlate(measured[self.shown == image], predicted)
            counts.append(removed)
        rdms = np.hstack([*map(self._distances, combinations(images, 2))])
        return Match(r, self.shown, rdms), _median_counts(counts)

    def _among(self, images: np.ndarray) -> tuple[Match, dict[str, int]]:
        """Identify `images`, which are sorted indices, with a fit to all the others."""
        test = np.isin(self.shown, images)
        measured, predicted, removed = self._fit(~test)
        shown = np.searchsorted(images, self.shown[test])
        return match(measured[test], predicted[images], shown, normalize=False), removed

    def _distances(self, pair: tuple[int, int]) -> np.ndarray:
        measured, predicted, _ = self._fit(~np.isin(self.shown, pair))
        means = np.array([measured[self.shown == image].mean(axis=0) for image in pair])
        return np.array([correlation_rdm(means), correlation_rdm(predicted[[*pair]])])

    def _fit(self, training: np.ndarray) -> tuple[np.ndarray, np.ndarray, dict[str, int]]:
        """The chosen voxels' responses in all trials and predictions for all images."""
        valid = np.isfinite(self.measured).all(axis=0)
        seen, responses = self.shown[training], np.where(valid, self.measured[training], 0)
        best, r2, predicted = fit_prfs(self.predicted, responses, seen)
        prfs = np.vstack([self.candidates[:, best], np.where(valid, r2, np.nan)])
        kept, removed = select_voxels(prfs, responses, self.rules)
        if np.count_nonzero(kept) < MIN_VOXELS:  # constant patterns, which identify nothing
            return np.ones((len(self.shown), 1)), np.ones((len(self.predicted), 1)), removed
        measured, predicted = self.measured[:, kept], predicted[:, kept]
        if self.normalize:
            measured = z_scores(measured, measured[training])
            predicted = z_scores(predicted, predicted[seen])
        return measured, predicted, removed


def _median_counts(counts: list[dict[str, int]]) -> dict[str, int]:
    """The voxels that each rule removed, in the fold that lost the median number of them."""
    return sorted(counts, key=lambda removed: sum(removed.values()))[len(counts) // 2]
