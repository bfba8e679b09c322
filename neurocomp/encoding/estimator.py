"""`ridge` as an estimator of scikit-learn, for its pipelines and its cross-validation."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from neurocomp.encoding.regression import ridge


class VoxelwiseRidge(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Ridge regression with a penalty for each voxel. The arguments are those of `ridge`.

    Once fitted it has `alpha_` (voxels,), `coef_` (voxels, features) and `intercept_` (voxels,).
    """

    def __init__(self, alphas: ArrayLike | None = None, device: str = "cpu") -> None:
        self.alphas, self.device = alphas, device

    def fit(self, X: Any, y: Any) -> Self:
        """Fit responses y (images, voxels) from features X (images, features)."""
        X, y = validate_data(self, X, y, multi_output=True, y_numeric=True, ensure_min_samples=3)
        self.fit_ = ridge(X, y, self.alphas, self.device)
        self.alpha_ = self.fit_.alphas
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The responses (images, voxels) to features X (images, features)."""
        check_is_fitted(self)
        return self.fit_.predict(validate_data(self, X, reset=False))

    @property
    def coef_(self) -> np.ndarray:
        """The weights, (voxels, features)."""
        return self.fit_.weights.T

    @property
    def intercept_(self) -> np.ndarray:
        """Each voxel's response to features of zero."""
        return self.fit_.intercept
