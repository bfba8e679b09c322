"""Non-negative least squares from the normal equations."""

import numpy as np

from neurocomp.stats.kernels import Kernel

_TOLERANCE = 1e-12


@Kernel
def nnls(gram: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Minimise |Xw - y|² over w ≥ 0, given gram = XᵀX (p, p) and target = Xᵀy (p,).

    This is Lawson and Hanson's active-set method. Both arguments should be of order 1, such
    as correlations. A column that the chosen ones already span keeps weight 0.
    """
    p = len(target)
    weights = np.zeros(p)
    trial = np.zeros(p)
    active = np.zeros(p, np.int64)  # the first `size` are the columns in use
    closed = np.zeros(p, np.bool_)  # in use, or found to add nothing
    factor = np.empty((p, p))
    size = 0
    for _ in range(10 * p):  # about p steps are needed; rounding cannot make it cycle for ever
        best, steepest = -1, _TOLERANCE
        for j in range(p):
            gradient = target[j]
            for k in range(size):
                gradient -= gram[j, active[k]] * weights[active[k]]
            if gradient > steepest and not closed[j]:
                best, steepest = j, gradient
        if best < 0:
            break
        active[size] = best
        closed[best] = True
        if not _solve(gram, target, active[: size + 1], size, factor, trial) or trial[size] <= 0:
            continue
        size += 1
        while True:  # move towards the trial until a weight reaches 0, and drop that column
            step, blocking = 1.0, -1
            for k in range(size):
                now = weights[active[k]]
                if trial[k] < 0 and now / (now - trial[k]) <= step:
                    step, blocking = now / (now - trial[k]), k
            for k in range(size):
                weights[active[k]] = max(0.0, (1 - step) * weights[active[k]] + step * trial[k])
            if blocking < 0:
                break
            weights[active[blocking]] = 0.0
            closed[active[blocking]] = False
            size -= 1
            for k in range(blocking, size):
                active[k] = active[k + 1]
            _solve(gram, target, active[:size], blocking, factor, trial)
    return weights


@Kernel
def _solve(
    gram: np.ndarray,
    target: np.ndarray,
    columns: np.ndarray,
    known: int,
    factor: np.ndarray,
    solution: np.ndarray,
) -> bool:
    """Least squares on `columns`, by a Cholesky factor whose first `known` rows still hold.

    Returns False if the columns are linearly dependent.
    """
    size = len(columns)
    for i in range(known, size):
        for j in range(i + 1):
            value = gram[columns[i], columns[j]]
            for k in range(j):
                value -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = value / factor[j, j]
            elif value > 0:
                factor[i, i] = np.sqrt(value)
            else:
                return False
    for i in range(size):
        value = target[columns[i]]
        for k in range(i):
            value -= factor[i, k] * solution[k]
        solution[i] = value / factor[i, i]
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            solution[i] -= factor[k, i] * solution[k]
        solution[i] /= factor[i, i]
    return True
