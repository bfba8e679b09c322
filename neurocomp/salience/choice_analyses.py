"""The analyses of section 7.5: side bias, task and familiarity, dwell time, and correlations."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from neurocomp.data.trials import Trials
from neurocomp.stats.anova import Effect, repeated_measures

_MOST_BLOCKS = 50


@dataclass(frozen=True)
class Anova:
    measure: str
    n_subjects: int  # who have trials in every cell
    effects: list[Effect]


@dataclass(frozen=True)
class Correlation:
    """Pearson's, of a measure with global salience."""

    measure: str  # "dwell", "divergence" or "mass"
    map: str | None
    r: float
    p: float  # NaN over trials, which share their images and so are not independent
    n: int
    scores: np.ndarray = field(repr=False)
    values: np.ndarray = field(repr=False)


def correlation(
    measure: str, map: str | None, scores: np.ndarray, values: np.ndarray
) -> Correlation:
    from scipy.stats import pearsonr

    scores, values = scores[known := np.isfinite(values)], values[known]
    r, p = (
        pearsonr(scores, values)
        if len(values) > 2 and np.ptp(scores) and np.ptp(values)
        else (np.nan, np.nan)
    )
    return Correlation(
        measure,
        map,
        float(r),
        np.nan if measure == "mass" else float(p),
        len(values),
        scores,
        values,
    )


def group_means(groups: np.ndarray, values: np.ndarray, n: int) -> np.ndarray:
    """Of each of the groups 0 to n - 1, without the NaNs. NaN for an empty one."""
    known = ~np.isnan(values)
    sums, counts = (np.bincount(groups[known], weights, n) for weights in (values[known], None))
    return sums / np.where(counts, counts, np.nan)


def chose_right(trials: Trials) -> np.ndarray:
    """1 or 0, and NaN without a first fixation."""
    return np.where(trials.choice == 0, np.nan, trials.choice > 0)


def dwell_by_image(trials: Trials) -> np.ndarray:
    """Each image's mean share of the time on both images."""
    assert trials.dwell is not None
    return group_means(
        np.r_[trials.left, trials.right], np.r_[1 - trials.dwell, trials.dwell], len(trials.images)
    )


def _shared_blocks(trials: Trials) -> np.ndarray:
    """The blocks, or all as one if they are too many, or if none is seen by most subjects."""
    if trials.block is not None and trials.block.max() < _MOST_BLOCKS:
        seen = np.bincount(np.unique(trials.subject * _MOST_BLOCKS + trials.block) % _MOST_BLOCKS)
        if seen.max() > len(trials.subjects) / 2:
            return trials.block
    return np.zeros_like(trials.left)


def anovas(trials: Trials) -> Iterator[Anova]:
    """Block × side, and task × fixated image, on each subject's shares, where the data allow."""
    block = _shared_blocks(trials)
    selects_old, has_task = trials.task == trials.familiarity, trials.task * trials.familiarity != 0
    for measure, right in {
        "first fixations": chose_right(trials),
        "dwell time": trials.dwell,
    }.items():
        if right is None:
            continue
        old = np.where(has_task, np.where(trials.familiarity > 0, right, 1 - right), np.nan)
        for levels, share, names in [
            (block, right, ("block", "side")),
            (selects_old, old, ("task", "novelty")),
        ]:
            n, k = len(trials.subjects), int(levels.max()) + 1
            cells = group_means(trials.subject * k + levels, share, n * k).reshape(n, k)
            cells = cells[:, np.isnan(cells).mean(axis=0) < 0.5]
            cells = cells[~np.isnan(cells).any(axis=1)]
            if cells.size and len(cells) > 1:
                yield Anova(
                    measure, len(cells), repeated_measures(np.dstack([1 - cells, cells]), *names)
                )
