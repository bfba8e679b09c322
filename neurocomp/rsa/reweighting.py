"""A model's layers combined into one RDM by non-negative least squares (thesis 5.1.3).

    minimise over w ≥ 0:  Σ_pairs (Σ_l w_l x_l - y)²

x_l is layer l's centred RDM and y the mean of the training subjects' z-scored RDMs, both over the
training pairs alone. The fit needs only sums of products, so one pass over the pairs serves every
fold of images and subjects. For the cosine metric, which an offset changes, nothing is centred.

Where entries are missing, each subject adds the mean squared error over the entries that it has.
"""

import numpy as np

from neurocomp.rsa.comparators import centre
from neurocomp.rsa.splits import ImageSplit
from neurocomp.stats.kernels import Kernel, ReorderingKernel
from neurocomp.stats.nnls import nnls
from neurocomp.stats.pairs import presence_groups

_CHUNK = 256  # pairs gathered at a time, to stay in the first-level cache


class Reweighting:
    """Fits and predictions for `layers` (layers, pairs) against `brain` (subjects, pairs)."""

    def __init__(self, layers: np.ndarray, brain: np.ndarray, centred: bool) -> None:
        self._n_layers = len(layers)
        self._centred = centred
        groups = presence_groups(brain)
        self._present = [present for _, present in groups]
        self._group = np.empty(len(brain), np.int64)  # of each subject
        columns = np.vstack([layers, np.nan_to_num(brain)])
        if centred:
            columns[: len(layers)] = centre(layers)
        for group, (subjects, present) in enumerate(groups):
            self._group[subjects] = group
            if centred:
                entries = np.ix_(len(layers) + subjects, present)
                columns[entries] = centre(columns[entries])
        size = np.sqrt(np.einsum("ij,ij->i", columns, columns) / columns.shape[1])
        self._scale = np.where(size > 0, size, 1)
        # A row a pair: 1, the layers, the subjects. Scaling conditions the fit and changes nothing.
        self._table = np.ones((columns.shape[1], 1 + len(columns)))
        np.divide(columns.T, self._scale, out=self._table[:, 1:])

    def fit(self, images: ImageSplit, training: np.ndarray, index: np.ndarray) -> np.ndarray:
        """Weights (image folds, subject folds, layers), each fitted without that image fold.

        `training` (subject folds, subjects) weighs the subjects in each target.
        """
        return self._fit(images, np.eye(images.folds.max() + 1, dtype=bool), training, index)

    def fit_everything(self, index: np.ndarray) -> np.ndarray:
        """Weights (layers,) on the RDMs as given, from all pairs and subjects. Not for scoring."""
        n = len(index)
        everyone = np.ones((1, len(self._scale) - self._n_layers))
        images = ImageSplit(np.ones(n, int), np.zeros(n, int))
        weights = self._fit(images, np.zeros((1, 1), bool), everyone, index)
        return weights[0, 0] / self._scale[: self._n_layers]

    def predict(self, weights: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """Combined RDMs (subject folds, pairs) from one image fold's weights."""
        return _combine(self._table, weights, pairs)

    def _fit(
        self, images: ImageSplit, left_out: np.ndarray, training: np.ndarray, index: np.ndarray
    ) -> np.ndarray:
        sums = [
            _training_sums(self._table, present, self._n_layers, *images, left_out, index)
            for present in self._present
        ]
        return _solve_folds(np.array(sums), self._group, self._n_layers, training, self._centred)


@Kernel
def _training_sums(
    table: np.ndarray,
    present: np.ndarray,
    n_layers: int,
    counts: np.ndarray,
    folds: np.ndarray,
    left_out: np.ndarray,
    index: np.ndarray,
) -> np.ndarray:
    """(fits, columns, columns): tableᵀ table over the `present` pairs that each fit may see.

    Fit k sees no image of a fold f with left_out[k, f]. A pair counts once for every combination
    of its images' copies. Only the parts that `_add_products` names are filled.
    """
    n_fits, n_folds = left_out.shape
    width = table.shape[1]
    sums = np.zeros((n_fits, width, width))
    chunk = np.empty((width, _CHUNK))
    for f in range(n_folds):
        for g in range(f, n_folds):
            block = np.zeros((width, width))
            size = 0
            for i in range(len(folds)):
                if folds[i] != f:
                    continue
                for j in range(i + 1 if f == g else 0, len(folds)):
                    if folds[j] != g or not present[index[i, j]]:
                        continue
                    row, root = table[index[i, j]], np.sqrt(counts[i] * counts[j])
                    for column in range(width):
                        chunk[column, size] = root * row[column]
                    size += 1
                    if size == _CHUNK:
                        _add_products(block, chunk, size, n_layers)
                        size = 0
            _add_products(block, chunk, size, n_layers)
            for k in range(n_fits):
                if not (left_out[k, f] or left_out[k, g]):
                    for a in range(width):
                        for b in range(width):
                            sums[k, a, b] += block[a, b]
    return sums


@ReorderingKernel
def _add_products(sums: np.ndarray, chunk: np.ndarray, size: int, n_layers: int) -> None:
    """Add the upper triangle of chunk chunkᵀ, less the products of two different subjects."""
    width = len(chunk)
    for a in range(width):
        for b in range(a, width if a <= n_layers else a + 1):
            total = 0.0
            for k in range(size):
                total += chunk[a, k] * chunk[b, k]
            sums[a, b] += total


@Kernel
def _covariance(sums: np.ndarray, a: int, b: int, centred: bool) -> float:
    """Of the table's columns a ≤ b. Column 0 is all ones, so row 0 holds the plain sums."""
    n = max(sums[0, 0], 1.0)
    return sums[a, b] / n - (sums[0, a] * sums[0, b] / n**2 if centred else 0.0)


@Kernel
def _solve_folds(
    sums: np.ndarray, group: np.ndarray, n_layers: int, training: np.ndarray, centred: bool
) -> np.ndarray:
    """Weights (fits, targets, layers). `sums` has those of each `group` of subjects."""
    n_groups, n_fits = sums.shape[:2]
    n_targets, n_subjects = training.shape
    weights = np.empty((n_fits, n_targets, n_layers))
    grams = np.empty((n_groups, n_layers, n_layers))
    for k in range(n_fits):
        for g in range(n_groups):
            for a in range(n_layers):
                for b in range(a, n_layers):
                    grams[g, a, b] = grams[g, b, a] = _covariance(sums[g, k], 1 + a, 1 + b, centred)
        targets = np.zeros((n_targets, n_layers))
        for subject in range(n_subjects):
            column, group_sums = 1 + n_layers + subject, sums[group[subject], k]
            variance = _covariance(group_sums, column, column, centred)
            if variance < 1e-12:  # constant on these pairs: nothing to fit
                continue
            for a in range(n_layers):
                with_z_score = _covariance(group_sums, 1 + a, column, centred) / np.sqrt(variance)
                for t in range(n_targets):
                    targets[t, a] += training[t, subject] * with_z_score
        for t in range(n_targets):
            gram, n_training = grams[0], training[t].sum()
            if n_groups > 1:
                gram = np.zeros((n_layers, n_layers))
                for subject in range(n_subjects):
                    gram += training[t, subject] / n_training * grams[group[subject]]
            solution = nnls(gram, targets[t])
            for a in range(n_layers):
                weights[k, t, a] = solution[a] / n_training
    return weights


@Kernel
def _combine(table: np.ndarray, weights: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Summed in one fixed order, unlike a BLAS product, so that tied entries stay tied."""
    combined = np.zeros((len(weights), len(pairs)))
    for t in range(len(weights)):
        for layer in range(weights.shape[1]):
            if weights[t, layer] > 0:
                for k in range(len(pairs)):
                    combined[t, k] += weights[t, layer] * table[pairs[k], 1 + layer]
    return combined
