"""How well held-out responses are predicted, and how much each image adds to that score.

An image's influence is the change in a score that is due to it, to first order. The influences of
independent images add up, so the sum of their squares is the score's variance over images.
"""

from functools import cached_property

import numpy as np


class HeldOut:
    """The responses (voxels, images) to the images of one fold, which may hold NaN.

    They are centred on their mean in training, as the predictions are. `n_means` is the degrees of
    freedom that they have spent on means of their own, which is 1 unless runs were centred.
    """

    def __init__(self, responses: np.ndarray, n_means: float = 1) -> None:
        self.is_present, self.n_means = ~np.isnan(responses), n_means
        self.responses = np.nan_to_num(responses)
        self.counts = np.maximum(self.is_present.sum(axis=1, keepdims=True), 1).astype(np.float32)

    def z_scores(self, values: np.ndarray) -> np.ndarray:
        """Each voxel's values with mean 0 and SD 1. They are 0 where missing or constant."""
        values = values * self.is_present
        centred = (values - values.sum(axis=1, keepdims=True) / self.counts) * self.is_present
        variance, size = ((x * x).sum(axis=1, keepdims=True) for x in (centred, values))
        return centred / np.sqrt(np.where(variance > 1e-11 * size, variance / self.counts, np.inf))

    @cached_property
    def measured(self) -> np.ndarray:
        """The z-scored responses."""
        return self.z_scores(self.responses)

    def correlation(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pearson's r (voxels,) with predictions, and the influences (voxels, images).

        For z-scores a and b of n images, an influence is (a b − r (a² + b²) / 2) / n.
        """
        a, b = self.measured, self.z_scores(predicted)
        r = (a * b).sum(axis=1, keepdims=True) / self.counts
        return r[:, 0], (a * b - r * (a * a + b * b) / 2) / self.counts * self._correction

    def explained(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """R² (voxels,) of predictions, and the influences (voxels, images).

        R² is 1 − Σ (y − ŷ)² / Σ y², so predicting the mean of the training images scores 0.
        """
        squares = self.responses**2
        total = squares.sum(axis=1, keepdims=True)
        total[total == 0] = np.inf
        gains = (squares - (self.responses - predicted * self.is_present) ** 2) / total
        r2 = gains.sum(axis=1, keepdims=True)
        return r2[:, 0], (gains - r2 * squares / total) * self._correction

    @cached_property
    def _correction(self) -> np.ndarray:
        """Influences that are taken about estimated means and slopes are too small by this."""
        return np.sqrt(self.counts / np.maximum(self.counts - 2 - float(self.n_means), 1))
