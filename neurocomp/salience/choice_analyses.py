"""The analyses of section 7.5: side bias, task and familiarity, dwell time, and correlations."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from neurocomp.formats.trials import Trials
from neurocomp.stats.anova import Effect, repeated_measures

_MOST_BLOCKS = 50


@dataclass(frozen=True)
class Anova:
    """One repeated-measures ANOVA of where the subjects looked."""

    measure: str  # "first fixations" or "dwell time"
    n_subjects: int  # how many subjects have trials in every cell, and so took part
    effects: list[Effect]


@dataclass(frozen=True)
class Correlation:
    """Pearson's correlation of some measure with the images' global salience."""

    measure: str  # "dwell", "divergence" or "mass"
    map: str | None  # the salience map that gave the measure, if one did
    r: float
    p: float  # NaN over trials, which share their images and so are not independent
    n: int
    scores: np.ndarray = field(repr=False)  # (n,): the global salience of each image or trial
    values: np.ndarray = field(repr=False)  # (n,): the measure


def correlation(
    measure: str, name: str | None, scores: np.ndarray, values: np.ndarray
) -> Correlation:
    """Correlate global salience `scores` with a measure's `values`, leaving out missing values.

    `name` is that of the salience map that gave the measure, if one did. r and p are NaN if fewer
    than 3 values remain, or if either variable is constant.
    """
    from scipy.stats import pearsonr

    scores, values = scores[known := np.isfinite(values)], values[known]
    r, p = np.nan, np.nan
    if len(values) > 2 and np.ptp(scores) and np.ptp(values):
        r, p = map(float, pearsonr(scores, values))
    if measure == "mass":
        p = np.nan
    return Correlation(measure, name, r, p, len(values), scores, values)


def group_means(groups: np.ndarray, values: np.ndarray, n: int) -> np.ndarray:
    """The mean of `values` in each of the groups 0 to n - 1, skipping NaN. An empty one is NaN."""
    known = ~np.isnan(values)
    sums, counts = (np.bincount(groups[known], weights, n) for weights in (values[known], None))
    return sums / np.where(counts, counts, np.nan)


def chose_right(trials: Trials) -> np.ndarray:
    """For each trial, 1 if the right image was fixated first, 0 if the left, and NaN if neither."""
    return np.where(trials.choice == 0, np.nan, trials.choice > 0)


def dwell_by_image(trials: Trials) -> np.ndarray:
    """Each image's mean share of its trials' dwell time, (images,)."""
    assert trials.dwell is not None
    shown, shares = np.r_[trials.left, trials.right], np.r_[1 - trials.dwell, trials.dwell]
    return group_means(shown, shares, len(trials.images))


def _shared_blocks(trials: Trials) -> np.ndarray:
    """Each trial's block, or 0 for all if blocks are too many or most subjects share none."""
    if trials.block is not None and trials.block.max() < _MOST_BLOCKS:
        seen = np.bincount(np.unique(trials.subject * _MOST_BLOCKS + trials.block) % _MOST_BLOCKS)
        if seen.max() > len(trials.subjects) / 2:
            return trials.block
    return np.zeros_like(trials.left)


def anovas(trials: Trials) -> Iterator[Anova]:
    """Yield the ANOVAs of block × side and of task × novelty, as far as the data allow.

    Each is run on every subject's share of first fixations, and again on their share of dwell time.
    """
    block = _shared_blocks(trials)
    selects_old, has_task = trials.task == trials.familiarity, trials.task * trials.familiarity != 0
    shares_right = {"first fixations": chose_right(trials), "dwell time": trials.dwell}
    for measure, right in shares_right.items():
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
                effects = repeated_measures(np.dstack([1 - cells, cells]), *names)
                yield Anova(measure, len(cells), effects)
