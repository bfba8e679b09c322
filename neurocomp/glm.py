"""Each voxel's response to each condition of a run, by nilearn's GLM (thesis 8.1.2)."""

import warnings
from collections.abc import Sequence

import numpy as np

from neurocomp.errors import InputError, listing

HRFS = ("spm", "glover")
_HIGH_PASS = 1 / 128  # Hz
_VALUES_AT_ONCE = 10_000_000


def design_matrix(
    times: np.ndarray,
    onsets: np.ndarray,
    durations: np.ndarray,
    conditions: Sequence[str],
    confounds: np.ndarray,
    hrf: str,
) -> tuple[np.ndarray, list[str]]:
    """(volumes, regressors) at `times` in seconds, and the conditions of its first columns."""
    import pandas as pd
    from nilearn.glm.first_level import make_first_level_design_matrix

    names = list(dict.fromkeys(conditions))
    codes = {name: f"c{k}" for k, name in enumerate(names)}  # nilearn keeps some names for itself
    events = {"onset": onsets, "duration": durations, "trial_type": [codes[x] for x in conditions]}
    with warnings.catch_warnings(action="ignore"):  # of impulses, and of what is checked below
        table = make_first_level_design_matrix(
            times, pd.DataFrame(events), hrf, high_pass=_HIGH_PASS
        )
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


def fit_run(bold: np.ndarray, design: np.ndarray, n_conditions: int) -> np.ndarray:
    """Float32 (2, conditions, voxels): β and its variance, under AR(1) noise. NaN stays NaN."""
    from nilearn.glm.first_level import run_glm

    found = np.full((2, n_conditions, bold.shape[1]), np.nan, np.float32)
    valid = np.flatnonzero(np.isfinite(bold).all(axis=0))
    for voxels in np.array_split(valid, len(bold) * len(valid) // _VALUES_AT_ONCE + 1):
        labels, fits = run_glm(bold[:, voxels].astype(float), design) if len(voxels) else ([], {})
        for label, fit in fits.items():
            variance = np.outer(fit.cov.diagonal()[:n_conditions], fit.dispersion)
            found[:, :, voxels[labels == label]] = fit.theta[:n_conditions], variance
    return found
