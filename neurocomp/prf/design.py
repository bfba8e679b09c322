"""What the apertures can map, whatever the data: judged on probe pRFs across the mapped field.

A run's information about a pRF is F = JᵀJ, where J holds the derivatives of the pRF's time course
by its amplitude, x, y and ln σ. The information of several runs is the sum of theirs.
"""

from collections.abc import Sequence

import numpy as np
import torch

from neurocomp.prf.hrf import HRF
from neurocomp.prf.mapping import Stimulus
from neurocomp.prf.models import Gaussian
from neurocomp.prf.session import MappingRun, Session, time_courses

_PROBE_SIZE = 0.1  # σ, as a share of the mapped field's larger half side
_PROBES_A_SIDE = 11
_LEAST_COVERAGE = 0.05  # of a probe, by the frame that covers most of it
_RIDGE = 1e-6  # keeps F invertible where the apertures say nothing
_WORST_BLUR = 100  # Bars, or wedges with rings, give under 10. One kind alone gives over 500.
_WORST_LEVERAGE = 20  # Bars against wedges with rings give 5 to 10; wedges against rings, 10,000s.
_SHARE_OF_FIELD = 0.8  # in which a half must predict the other
_SPLITS_TRIED = 200


def information(stimulus: Stimulus, runs: Sequence[MappingRun]) -> np.ndarray:
    """Compute each run's information F about each probe, as (runs, probes, 4, 4).

    x and y are in units of σ, and a probe's time course has length 1 over all runs together.
    """
    probes = _probes(stimulus)
    responses = Gaussian(stimulus).responses(probes, derivatives=True)
    responses[:, 1:3] *= probes[:, 2].exp()
    by_run = []
    for k in range(len(runs)):
        columns = time_courses(responses, Session(stimulus, runs, [k]).operator(HRF()))
        columns = columns.cpu().double()  # Apple's GPUs have no float64.
        by_run.append((columns @ columns.mT).numpy())
    energy = np.sum(by_run, axis=0)[:, :1, :1]
    return np.array(by_run) / energy.clip(min=1e-30) + _RIDGE * np.eye(4)


def can_locate(by_run: np.ndarray) -> bool:
    """Tell whether the runs fix both x and y. Wedges alone do not, nor do parallel bars.

    `by_run` comes from `information`. A probe's blur is the standard error of its centre, in σ, if
    the noise in one volume were as large as its whole time course.
    """
    covariance = np.linalg.inv(by_run.sum(axis=0))
    blur = np.sqrt(covariance[:, 1, 1] + covariance[:, 2, 2])
    return bool(np.median(blur) < _WORST_BLUR)


def split_runs(by_run: np.ndarray, order: Sequence[int]) -> tuple[list[int], list[int]] | None:
    """Split the runs into halves such that a fit to either can predict the other, if possible.

    Noise in half A reaches the prediction of half B in proportion to the leverage
    trace(F_A⁻¹ F_B) / 4. That is 1 if both showed the same, and very large if B shows what A
    leaves open, as rings do after wedges. Alternate runs of `order` are preferred.
    `by_run` comes from `information`, and each half is returned as indices of runs.
    """
    n_runs = len(order)
    if n_runs < 2:
        return None
    alternate = np.isin(np.arange(n_runs), order[::2])
    draws = np.random.default_rng(0).random((_SPLITS_TRIED, n_runs)) < 0.5
    others = np.unique(draws == draws[:, :1], axis=0)  # Run 0 is always in the first half.
    splits = np.vstack([alternate, others[~others.all(axis=1)]])
    first, second = (np.tensordot(half.astype(float), by_run, 1) for half in (splits, ~splits))
    both_ways = (first, second), (second, first)
    traces = [np.linalg.solve(a, b).trace(axis1=2, axis2=3) for a, b in both_ways]
    leverage = np.quantile(np.maximum(*traces) / 4, _SHARE_OF_FIELD, axis=1)
    # The first split that is about as good as any, so that ties go to alternate runs.
    best = np.argmax(leverage <= min(1.25 * leverage.min(), _WORST_LEVERAGE))
    if leverage[best] > _WORST_LEVERAGE:
        return None
    return np.flatnonzero(splits[best]).tolist(), np.flatnonzero(~splits[best]).tolist()


def _probes(stimulus: Stimulus) -> torch.Tensor:
    """(probes, 3): pRFs of one size on a lattice, wherever the frames showed something."""
    low, high = stimulus.shown.amin(dim=0).tolist(), stimulus.shown.amax(dim=0).tolist()
    x, y = np.linspace(low, high, _PROBES_A_SIDE + 2)[1:-1].T
    sigma = max(_PROBE_SIZE * np.subtract(high, low).max() / 2, stimulus.pixel)
    probes = stimulus.tensor(np.array([(a, b, np.log(sigma)) for a in x for b in y]))
    model = Gaussian(stimulus)
    coverage = model.responses(probes).amax(dim=0)[0] / model.full_field(probes)
    is_covered = coverage >= _LEAST_COVERAGE * coverage.max()
    return probes[is_covered & (stimulus.distance_outside(probes[:, :2]) <= 0)]
