"""The Bradley-Terry model of a choice between two images (thesis Eq. 7.2 to 7.5).

    logit P(right) = w[right] - w[left] + w_task t + w_familiarity f + bias[subject]

The coefficients are the images', then the task's and familiarity's, then the subjects'.
"""

from typing import NamedTuple

import numpy as np

from neurocomp.stats.kernels import FastMathKernel, Kernel

_TOLERANCE = 1e-7  # of Newton's decrement: about the squared error of w, in standard errors
_SUBJECTS_AT_ONCE = 1000


class Design(NamedTuple):
    """The trials as a sparse design X (Eq. 7.5), with five entries in each row, and outcomes.

    Each array has shape (trials,).
    """

    left: np.ndarray  # uint32: the position of the left image's coefficient
    right: np.ndarray  # that of the right image's
    subject: np.ndarray  # that of the subject's side bias
    task: np.ndarray  # int8: the side of the task's target, -1, 0 or 1
    familiarity: np.ndarray  # int8: the side of the familiar image
    y: np.ndarray  # the choice: 1 for right, -1 for left
    n_images: int
    n_coefficients: int

    def take(self, rows: np.ndarray) -> Design:
        """The design of only these trials, which are given as a mask or by number."""
        return self._replace(**{name: getattr(self, name)[rows] for name in self._fields[:6]})


@Kernel
def logits(x: Design, w: np.ndarray) -> np.ndarray:
    """The log odds X w of choosing the right image in each trial, for the coefficients w."""
    z, task, familiarity = np.empty(len(x.y)), w[x.n_images], w[x.n_images + 1]
    for i in range(len(z)):
        z[i] = w[x.right[i]] - w[x.left[i]] + w[x.subject[i]]
        z[i] += task * x.task[i] + familiarity * x.familiarity[i]
    return z


@FastMathKernel
def _summed(x: Design, values: np.ndarray, power: int = 1) -> np.ndarray:
    """Xᵀ values, with each entry of X raised to `power`, 1 or 2."""
    total, sign = np.zeros(x.n_coefficients), (-1.0) ** power
    task = familiarity = 0.0
    for i in range(len(values)):
        total[x.right[i]] += values[i]
        total[x.left[i]] += sign * values[i]
        total[x.subject[i]] += values[i]
        task += values[i] * (x.task[i] if power == 1 else abs(x.task[i]))
        familiarity += values[i] * (x.familiarity[i] if power == 1 else abs(x.familiarity[i]))
    total[x.n_images], total[x.n_images + 1] = task, familiarity
    return total


@Kernel
def fit(x: Design, c: float, start: np.ndarray) -> np.ndarray:
    """Find the w that minimises |w|² / 2C + Σ log(1 + exp(-y X w)), by Newton from `start`."""
    w, z = start.copy(), logits(x, start)
    wrong = 1 / (1 + np.exp(x.y * z))
    for _ in range(200):
        downhill = _summed(x, x.y * wrong) - w / c
        step = _solve(x, wrong * (1 - wrong), c, downhill)
        decrement, change = (step * downhill).sum(), logits(x, step)
        if decrement < _TOLERANCE:
            return w + step
        while True:  # halve a step that lands on much of an upward slope
            wrong = 1 / (1 + np.exp(x.y * (z + change)))
            if (step * (w + step)).sum() / c - (x.y * wrong * change).sum() < decrement / 4:
                break
            step, change, decrement = step / 2, change / 2, decrement / 2
        w, z = w + step, z + change
    return w


@Kernel
def _solve(x: Design, weights: np.ndarray, c: float, b: np.ndarray) -> np.ndarray:
    """(Xᵀ diag(weights) X + 1/C)⁻¹ b, roughly, by preconditioned conjugate gradients."""
    diagonal = _summed(x, weights, 2) + 1 / c
    solution, residual, direction = np.zeros_like(b), b.copy(), b / diagonal
    size = first = (residual * direction).sum()
    while size > 1e-3 * first:
        product = _summed(x, weights * logits(x, direction)) + direction / c
        length = size / (direction * product).sum()
        solution += length * direction
        residual -= length * product
        before, size = size, (residual**2 / diagonal).sum()
        direction = residual / diagonal + size / before * direction
    return solution


def standard_errors(x: Design, c: float, w: np.ndarray) -> np.ndarray:
    """The standard errors of the fitted w, (images + 2,).

    They are those of each image's score about the mean score, then of task and of familiarity. They
    come from the inverse of the objective's Hessian, out of which the subjects are eliminated.
    """
    from scipy import sparse
    from scipy.linalg import blas, lapack

    n, m, ones = x.n_images, x.n_images + 2, np.ones(len(x.y))
    roots = 0.5 / np.cosh(logits(x, w) / 2)  # √(p (1 - p))
    entries = np.c_[-ones, ones, x.task, x.familiarity, ones] * roots[:, None]
    columns = np.c_[x.left, x.right, n * ones, (n + 1) * ones, x.subject].astype(np.int32)
    design = sparse.csr_array(
        (entries.ravel(), columns.ravel(), np.arange(0, entries.size + 1, 5, dtype=np.int32)),
        (len(ones), len(w)),
    )
    whole = (design.T @ design + sparse.eye_array(len(w)) / c).tocsc()
    del design, entries, columns
    hessian = whole[:m, :m].toarray(order="F")
    for k in range(m, len(w), _SUBJECTS_AT_ONCE):
        some = slice(k, k + _SUBJECTS_AT_ONCE)
        coupling = whole[:m, some].toarray(order="F") / np.sqrt(whole.diagonal()[some])
        blas.dsyrk(-1, coupling, 1, hessian, overwrite_c=True)
    factor, _ = lapack.dpotrf(hessian, overwrite_a=True)
    inverse, _ = lapack.dtrtri(factor, overwrite_c=True)
    variances = np.einsum("ij,ij->i", inverse, inverse)
    variances[:n] -= c / n  # that of the mean score, on which the data say nothing
    return np.sqrt(variances)
