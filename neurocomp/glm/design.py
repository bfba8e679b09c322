"""The regressors of a run: a response to each condition, slow drift, and confounds."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from neurocomp.errors import InputError, listing
from neurocomp.grouping import grouped

_HIGH_PASS = 1 / 128  # Hz
_STEPS = 200  # samples of the haemodynamic response function (HRF) in a second
_IMPULSE = 1 / _STEPS  # seconds: how long an event of duration 0 is taken to last


def design_matrix(
    times: np.ndarray,
    onsets: np.ndarray,
    durations: np.ndarray,
    conditions: Sequence[str],
    confounds: np.ndarray,
    hrf: str,
    typical: Mapping[str, float] | None = None,
    n_skipped: int = 0,
) -> tuple[np.ndarray, list[str]]:
    """Build a run's design, (volumes, regressors), and name the conditions of its first columns.

    `times` gives each volume's time. `onsets`, `durations` and `conditions` have an entry an event.
    All times are in seconds. `confounds` is (volumes, confounds). The last columns of the design
    span the confounds, a constant and slow drift.

    A condition's column peaks at 1 after a lone event of its `typical` duration, so β is the height
    of that peak. The first `n_skipped` volumes get no row.
    """
    typical = typical or typical_durations(durations, conditions)
    names, labels = list(dict.fromkeys(conditions)), np.array(conditions)
    nuisance = np.hstack([_drift(times), confounds])[n_skipped:]
    times = times[n_skipped:]
    signal = np.empty((len(times), len(names)))
    for k, name in enumerate(names):
        lags = times[:, None] - onsets[labels == name]
        signal[:, k] = _responses(lags, durations[labels == name], typical[name], hrf).sum(axis=1)

    # Confounds may repeat each other or the drift. A basis of them keeps the degrees of freedom.
    basis, sizes, _ = np.linalg.svd(nuisance / np.linalg.norm(nuisance, axis=0).clip(1e-30), False)
    matrix = np.hstack([signal, basis[:, sizes > 1e-8]])
    if matrix.shape[1] >= len(times):
        raise InputError(f"{len(times)} volumes are too few for {matrix.shape[1]} regressors.")
    scale = np.ones(matrix.shape[1])
    scale[: len(names)] = np.linalg.norm(signal, axis=0).max(initial=1e-30)
    _, sizes, axes = np.linalg.svd(matrix / scale, full_matrices=False)
    if (lost := np.abs(axes[sizes < 1e-6, : len(names)]).max(axis=0, initial=0) > 0.01).any():
        raise InputError(
            f"The responses to {listing(np.array(names)[lost])} cannot be told apart from each "
            "other, from the baseline or from the confounds."
        )
    return matrix, names


def typical_durations(durations: np.ndarray, conditions: Sequence[str]) -> dict[str, float]:
    """The median duration of each condition's events in seconds, leaving out durations of 0.

    A condition whose events all last 0 s gets 0.
    """
    lasting = grouped((name, x) for name, x in zip(conditions, durations, strict=True) if x > 0)
    return {name: float(np.median(lasting.get(name, 0))) for name in dict.fromkeys(conditions)}


def _responses(lags: np.ndarray, durations: np.ndarray, typical: float, hrf: str) -> np.ndarray:
    """The response, (volumes, events), `lags` seconds after each onset, in typical peaks.

    An event of duration 0 has no size of its own, so it is given a peak of 1.
    """
    peaks = np.where(durations > 0, _peak(typical, hrf), _peak(0, hrf))
    return np.asarray(_boxcar_response(lags, durations, hrf) / peaks)


@cache
def _peak(duration: float, hrf: str) -> float:
    """The height of the response to a lone event that lasts `duration` seconds."""
    return float(_boxcar_response(_step_response(hrf)[0], duration, hrf).max())


def _boxcar_response(lags: np.ndarray, durations: np.ndarray | float, hrf: str) -> np.ndarray:
    """H(t) − H(t − duration), where H is the integral of the HRF. This holds at any times t."""
    curve = _step_response(hrf)
    since_offset = lags - np.maximum(durations, _IMPULSE)
    return np.asarray(np.interp(lags, *curve) - np.interp(since_offset, *curve))


@cache
def _step_response(hrf: str) -> tuple[np.ndarray, np.ndarray]:
    """The response to a step: times in seconds, and the integral of nilearn's HRF up to each."""
    from nilearn.glm.first_level import glover_hrf, spm_hrf

    values = {"spm": spm_hrf, "glover": glover_hrf}[hrf](1, _STEPS)
    return np.arange(len(values)) / _STEPS, np.cumsum(values)


def _drift(times: np.ndarray) -> np.ndarray:
    """The drift regressors, (volumes, cosines): a constant, and cosines slower than 1/128 Hz."""
    step = np.ptp(times) / (len(times) - 1)
    length = step * len(times)
    orders = np.arange(int(2 * length * _HIGH_PASS + 1e-9) + 1)
    return np.cos(np.pi * np.outer(times - times[0] + step / 2, orders) / length)
