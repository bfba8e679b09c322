"""Each voxel's response to each condition of a run, by nilearn's GLM (thesis 8.1.2)."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from neurocomp.errors import InputError, listing
from neurocomp.stats.threads import thread_map

HRFS = ("spm", "glover")
_HIGH_PASS = 1 / 128  # Hz
_OVERSAMPLING = 50  # steps of the model for each volume, as is nilearn's default
_VOXELS_AT_ONCE = 1000


def design_matrix(
    times: np.ndarray,
    onsets: np.ndarray,
    durations: np.ndarray,
    conditions: Sequence[str],
    confounds: np.ndarray,
    hrf: str,
) -> tuple[np.ndarray, list[str]]:
    """(volumes, regressors) at `times` in seconds, and the conditions of its first columns."""
    names = list(dict.fromkeys(conditions))
    codes = {name: f"c{k}" for k, name in enumerate(names)}  # nilearn keeps some names for itself
    events = {"onset": onsets, "duration": durations, "trial_type": [codes[x] for x in conditions]}
    with warnings.catch_warnings(action="ignore"):  # of impulses, and of what is checked below
        table = _regressors(times, events, hrf)
    signal = table[[*codes.values()]].to_numpy()
    nuisance = np.hstack([table.drop(columns=[*codes.values()]), confounds])
    # Confounds may repeat each other or the drift. A basis of them keeps the degrees of freedom.
    basis, sizes, _ = np.linalg.svd(nuisance / np.linalg.norm(nuisance, axis=0).clip(1e-30), False)
    matrix = np.hstack([signal, basis[:, sizes > 1e-8]])
    if matrix.shape[1] >= len(times):
        raise InputError(f"{len(times)} volumes are too few for {matrix.shape[1]} regressors.")
    scale = np.append(
        np.full(len(names), np.linalg.norm(signal, axis=0).max()),
        np.ones(matrix.shape[1] - len(names)),
    )
    _, sizes, axes = np.linalg.svd(matrix / scale, full_matrices=False)
    if (lost := np.abs(axes[sizes < 1e-6, : len(names)]).max(axis=0, initial=0) > 0.01).any():
        raise InputError(
            f"The responses to {listing(np.array(names)[lost])} cannot be told apart from each "
            "other, from the baseline or from the confounds."
        )
    return matrix, names


def _regressors(times: np.ndarray, events: dict[str, Any], hrf: str) -> Any:
    """nilearn's table of responses and drifts, with a row for each of `times`.

    nilearn takes the steps to be even, and would distort the HRF of a sparse run. So such a run is
    modelled at fine, even steps, and that model is read off at its times.
    """
    import pandas as pd
    from nilearn.glm.first_level import make_first_level_design_matrix

    model = partial(
        make_first_level_design_matrix,
        events=pd.DataFrame(events),
        hrf_model=hrf,
        high_pass=_HIGH_PASS,
    )
    if np.ptp(np.diff(times)) < 1e-6:
        return model(times)
    fine = np.linspace(times[0], times[-1], _OVERSAMPLING * (len(times) - 1) + 1)
    table = model(fine, oversampling=1)
    return pd.DataFrame({name: np.interp(times, fine, table[name]) for name in table})


def design_variance(design: np.ndarray, n_conditions: int) -> np.ndarray:
    """(conditions,): the variance of each β under white noise of variance 1."""
    return np.sum(np.linalg.pinv(design)[:n_conditions] ** 2, axis=1)


class RunFit(NamedTuple):
    """The estimates of one run, as float32. A voxel with a missing value is NaN in each."""

    betas: np.ndarray  # (conditions, voxels)
    variances: np.ndarray  # (conditions, voxels): of each β
    noise: np.ndarray  # (samples, voxels): whitened residuals, with the SD of the voxel's noise


def fit_run(bold: np.ndarray, design: np.ndarray, n_conditions: int, n_samples: int = 0) -> RunFit:
    """Fit `bold` (volumes, voxels) under AR(1) noise, and keep up to `n_samples` of its residuals.

    This is nilearn's `run_glm`, less its loops over voxels: each voxel's coefficient is that of
    its least-squares residuals, cut to two decimals, and voxels that share one share a model.
    """
    from nilearn.glm import ARModel

    found = np.full((2, n_conditions, bold.shape[1]), np.nan, np.float32)
    valid, basis = np.flatnonzero(np.isfinite(bold).all(axis=0)), np.linalg.qr(design)[0]
    rows = np.flatnonzero(np.sum(basis**2, axis=1) < 0.99)  # A spike regressor leaves no residual.
    rows = rows[np.linspace(0, len(rows) - 1, min(n_samples, len(rows))).round().astype(int)]
    noise = np.full((len(rows), bold.shape[1]), np.nan, np.float32)

    def hundredths(voxels: np.ndarray) -> np.ndarray:
        e = bold.take(voxels, axis=1).astype(float)
        e -= basis @ (basis.T @ e)
        lagged, total = np.einsum("tv,tv->v", e[1:], e[:-1]), np.einsum("tv,tv->v", e, e)
        return (100 * lagged / (len(e) - 1) / (total / len(e) + 1e-300)).astype(int).clip(-99, 99)

    def fit(coefficient: int) -> None:
        model = ARModel(design, np.array([coefficient / 100]))
        for voxels in _in_blocks(valid[coefficients == coefficient]):
            result = model.fit(bold.take(voxels, axis=1))
            variance = np.outer(result.cov.diagonal()[:n_conditions], result.dispersion)
            found[:, :, voxels] = result.theta[:n_conditions], variance
            share = (1 - (coefficient / 100) ** 2) * (1 - design.shape[1] / len(design))
            noise[:, voxels] = result.whitened_residuals[rows] / np.sqrt(share)

    with threadpool_limits(1, user_api="blas"):
        coefficients = np.concatenate([*thread_map(hundredths, _in_blocks(valid))])
        list(thread_map(fit, np.unique(coefficients).tolist()))
    return RunFit(found[0], found[1], noise)


def _in_blocks(voxels: np.ndarray) -> list[np.ndarray]:
    return np.array_split(voxels, len(voxels) // _VOXELS_AT_ONCE + 1)
