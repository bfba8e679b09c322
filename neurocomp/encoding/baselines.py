"""Remove each run's mean from the responses and from the features alike.

Otherwise a model could score by telling runs apart. This is a regression with an intercept for each
run. A training trial loses the mean of its run's training trials, so no held-out response reaches a
fit. A held-out trial loses that same mean, unless most of its run is held out with it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Baselines:
    """The runs of one split into training and held-out images.

    A group is the training part or the held-out part of one run. For values x (images, k), what is
    left is x − W Q x: Q gives each group's mean, and W each image's mean of what its trials lose.
    """

    shown: np.ndarray  # (trials,): each one's image, where the training images come first
    groups: np.ndarray  # (trials,)
    references: np.ndarray  # (trials,): the group whose mean each one loses

    @classmethod
    def of(cls, shown: np.ndarray, runs: np.ndarray, n_training: int) -> Baselines:
        """The baselines of trials with these images and runs, both numbered from 0."""
        is_held_out = shown >= n_training
        is_mostly_held_out = np.bincount(runs, is_held_out) > np.bincount(runs) / 2
        parts, groups = np.unique(2 * runs + is_held_out, return_inverse=True)
        references = np.searchsorted(parts, 2 * runs + (is_held_out & is_mostly_held_out[runs]))
        return cls(shown, groups, references)

    @cached_property
    def _w(self) -> csr_array:
        return self._shares(
            self.shown, self.references, (self.shown.max() + 1, self.groups.max() + 1)
        )

    @cached_property
    def _q(self) -> csr_array:
        return self._shares(self.groups, self.shown, self._w.shape[::-1])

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

    def noise(self, n_training: int) -> tuple[float, np.ndarray]:
        """What becomes of independent noise of variance 1 in each trial.

        The first result is the sum of its variances in the held-out images' means. The second holds
        each trial's weight (trials,) in the sum of those means.
        """
        counts, sizes, w = np.bincount(self.shown), np.bincount(self.groups), self._w[n_training:]
        own = (1 - 2 * self.leverage[n_training:]) / counts[n_training:]
        in_sum = (self.shown >= n_training) / counts[self.shown] - (w.sum(0) / sizes)[self.groups]
        return own.sum() + ((w * w) @ (1 / sizes)).sum(), in_sum
