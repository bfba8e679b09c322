"""Remove each run's mean from the responses and from the features alike.

Otherwise a model could score by telling runs apart. This is a regression with an intercept for each
run. A training trial loses the mean of its run's training trials, so no held-out response reaches a
fit. A few held-out trials lose that same mean. Many would share its error, and no longer be
independent, so they lose their own.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

_FEW = 0.2  # of a run's trials


@dataclass(frozen=True, eq=False)
class Baselines:
    """The runs of one split into training and held-out images.

    A group is the training part or the held-out part of one run. For values x (images, k), what is
    left is x − W Q x: Q gives each group's mean, and W each image's mean of what its trials lose.
    """

    shown: np.ndarray  # (trials,): each one's image, where the training images come first
    groups: np.ndarray  # (trials,)
    references: np.ndarray  # (trials,): the group whose mean each one loses
    shape: tuple[int, int]  # the numbers of images and of groups

    @classmethod
    def of(cls, shown: np.ndarray, runs: np.ndarray, n_training: int) -> Baselines:
        """The baselines of trials with these images and runs, both numbered from 0."""
        is_held_out = shown >= n_training
        share = np.bincount(runs, is_held_out) / np.bincount(runs)
        of_images, images = np.unique([runs, shown], axis=1)
        has_several = np.bincount(of_images, images >= n_training) > 1
        loses_own = is_held_out & ((share == 1) | has_several & (share > _FEW))[runs]
        parts, groups = np.unique(2 * runs + is_held_out, return_inverse=True)
        references = np.searchsorted(parts, 2 * runs + loses_own)
        return cls(shown, groups, references, (shown.max() + 1, len(parts)))

    @cached_property
    def _w(self) -> csr_array:
        return self._shares(self.shown, self.references, self.shape)

    @cached_property
    def _q(self) -> csr_array:
        return self._shares(self.groups, self.shown, self.shape[::-1])

    @staticmethod
    def _shares(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, ...]) -> csr_array:
        """The share of each row's trials that has each column."""
        return csr_array((1 / np.bincount(rows)[rows], (rows, columns)), shape)

    @cached_property
    def leverage(self) -> np.ndarray:
        """How much of its own value each image (images,) loses, which is the diagonal of W Q."""
        return (self._w * self._q.T).sum(axis=1)

    def removed(self, x: np.ndarray) -> np.ndarray:
        """Features (images, k) without the runs' means."""
        return (x - self._w @ (self._q @ x)).astype(x.dtype, copy=False)

    def weights_on_raw(self, weights: np.ndarray) -> np.ndarray:
        """Turn weights (training images, k) on what `removed` leaves into weights on the images."""
        n = len(weights)
        return weights - (self._q.T @ (self._w[:n].T @ weights))[:n].astype(weights.dtype)

    def noise(self, n_training: int, is_present: np.ndarray) -> tuple[float, np.ndarray]:
        """What becomes of independent noise of variance 1 in each trial that `is_present`.

        The first result is the sum of its variances in the held-out images' means. The second holds
        each trial's weight (trials,) in the sum of those means.
        """
        kept = is_present & np.isin(self.references, self.groups[is_present])
        own = replace(
            self, shown=self.shown[kept], groups=self.groups[kept], references=self.references[kept]
        )
        counts = np.bincount(own.shown, minlength=self.shape[0])
        sizes, w = np.bincount(own.groups, minlength=self.shape[1]).clip(1), own._w[n_training:]
        seen = n_training + np.flatnonzero(counts[n_training:])
        squares = ((1 - 2 * own.leverage[seen]) / counts[seen]).sum() + (
            (w * w) @ (1 / sizes)
        ).sum()
        of_image = (self.shown >= n_training) / counts.clip(1)[self.shown]
        return squares, kept * (of_image - (w.sum(axis=0) / sizes)[self.groups])
