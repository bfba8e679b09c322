"""Correlate each area's measured patterns with the predicted ones, by the study's protocol."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from neurocomp.brains.selection import Area
from neurocomp.labelled.studies import Study
from neurocomp.prf.protocols import Estimated, Match, match
from neurocomp.rsa.comparators import compare
from neurocomp.storage.cache import cache_key, cached


def matches_by_area(
    predicted: np.ndarray,
    prfs: np.ndarray,
    areas: list[Area],
    study: Study,
    folds: np.ndarray,
    normalize: bool,
) -> Iterator[tuple[Area, list[Match], dict[str, int]]]:
    """Each area's correlations in each fold, and the voxels removed once pRFs were estimated."""
    first = 0
    for area in areas:
        measured, shown = area.subject.responses[:, area.voxels], area.subject.shown
        if area.subject.prfs is not None:
            columns = predicted[:, first : (first := first + len(area.voxels))]
            yield area, [match(measured, columns, shown, normalize)], {}
            continue
        data = Estimated(measured, shown, prfs, predicted, area.rules, normalize)
        if folds.any():
            yield area, *data.cross_validate(folds)
        else:
            whole, removed = data.hold_out(n) if (n := study.n_training) else data.leave_one_out()
            yield area, [whole], removed


def mean_tau_a(matches: list[Match], cache: bool) -> float:
    """τ_A between measured and predicted RDMs, as a mean over the folds of 3 images or more.

    It is quick to compute, but the cache spares a repeated command the start of numba.
    """
    folds = [x.rdms for x in matches if x.r.shape[1] > 2]

    def compute() -> tuple[str, np.ndarray]:
        return "tau-a", np.array([compare(*rdms).item() for rdms in folds])

    scores = cached(cache_key(*(rdm for rdms in folds for rdm in rdms)), str, compute, cache)[1]
    return float(scores.mean()) if folds else np.nan


def shuffled(study: Study, seed: int) -> Study:
    """The responses to each identified image are given to another, all its trials together."""
    rng, order = np.random.default_rng(seed), np.arange(len(study.images))
    rng.shuffle(order[study.n_training :])
    return replace(study, subjects=[replace(x, shown=order[x.shown]) for x in study.subjects])
