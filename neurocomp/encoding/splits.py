"""Which images are held out: folds that keep runs and copies together, or a named test set."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from neurocomp.encoding.baselines import Baselines
from neurocomp.errors import InputError
from neurocomp.stats.resampling import VARIANCE_OF_FOLDS

MIN_HELD_OUT = 5  # images, within which a correlation is taken
MIN_TRAINING = 20
MIN_IMAGES = MIN_TRAINING + MIN_HELD_OUT
_LARGEST_FOLD = 0.6  # of the images, when whole runs are held out


@dataclass(frozen=True, eq=False)
class Trials:
    """For each row of a subject's responses, its image, run and session, all numbered from 0."""

    shown: np.ndarray
    runs: np.ndarray | None = None
    sessions: np.ndarray | int = 0

    @property
    def n_images(self) -> int:
        """The number of images, each of which has a trial."""
        return int(self.shown.max()) + 1

    @cached_property
    def baselines(self) -> np.ndarray | None:
        """Number the sets of trials whose mean is removed, or return None if there is only one.

        They are the runs. A run of one image would lose everything, so a session's runs of that
        kind form one set.
        """
        if self.runs is None:
            return None
        n_shown = np.bincount(np.unique([self.runs, self.shown], axis=1)[0])
        sets = np.unique(
            np.where(n_shown[self.runs] > 1, self.runs, -1 - self.sessions), return_inverse=True
        )[1]
        return sets if sets.any() else None


@dataclass(frozen=True, eq=False)
class Splits:
    """How one subject's images are divided between training and testing."""

    folds: np.ndarray  # (images,): the fold in which each is held out, from 0; -1 if it never is
    trials: Trials
    _baselines: dict[int | None, Baselines] = field(default_factory=dict)

    @property
    def holds_out_runs(self) -> bool:
        """Whether runs are known, and each lies wholly within one fold or within training."""
        runs, folds = self.trials.runs, self.folds[self.trials.shown]
        return runs is not None and np.unique([runs, folds], axis=1).shape[1] == runs.max() + 1

    @property
    def n_folds(self) -> int:
        """The number of held-out sets, which is 1 for named test images."""
        return int(self.folds.max()) + 1

    @property
    def variance_factor(self) -> int:
        """How much more a score may vary than its held-out images alone would show."""
        return VARIANCE_OF_FOLDS if self.n_folds > 1 else 1

    @property
    def final_fold(self) -> int | None:
        """What the fitted model is not trained on: the named test images, or else nothing."""
        return None if self.n_folds > 1 else 0

    def order(self, fold: int | None) -> tuple[np.ndarray, int]:
        """The images with those for training first, and how many those are. None holds out none."""
        is_held_out = self.folds == fold
        return np.argsort(is_held_out, kind="stable"), int(np.count_nonzero(~is_held_out))

    def baselines(self, fold: int | None) -> Baselines | None:
        """The runs whose means are removed, for the images in the `order` of this fold."""
        if (runs := self.trials.baselines) is not None and fold not in self._baselines:
            order, n = self.order(fold)
            self._baselines[fold] = Baselines.of(order.argsort()[self.trials.shown], runs, n)
        return self._baselines.get(fold)

    def n_means(self, fold: int | None) -> float:
        """The degrees of freedom that a fold's held-out images spend on their own means."""
        baselines = self.baselines(fold)
        return max(1, baselines.leverage[self.order(fold)[1] :].sum()) if baselines else 1


def into_folds(trials: Trials, copies: np.ndarray, n_folds: int, seed: int) -> Splits:
    """Deal the images into folds at random, keeping whole runs together if that is possible.

    Images with the same number in `copies` (images,) share a fold. If there are fewer runs than
    `n_folds`, there are fewer folds.
    """
    n = trials.n_images
    if n < MIN_IMAGES:
        raise InputError(f"Encoding needs responses to at least {MIN_IMAGES} images, and has {n}.")
    if n < n_folds * MIN_HELD_OUT:
        raise InputError(
            f"A fold needs {MIN_HELD_OUT} images, so {n} allow --folds {n // MIN_HELD_OUT} at most."
        )
    by_copy = np.arange(n), copies
    groupings = [_linked(n, by_copy)]
    if trials.runs is not None:
        groupings.insert(0, _linked(n, by_copy, (trials.shown, trials.runs)))
    for groups in groupings:
        for count in range(min(n_folds, groups.max() + 1), 1, -1):
            sizes = np.bincount(folds := _dealt(groups, count, seed))
            if sizes.min() >= MIN_HELD_OUT and sizes.max() <= _LARGEST_FOLD * n:
                return Splits(folds, trials)
    return Splits(_dealt(np.arange(n), n_folds, seed), trials)


def with_test_set(trials: Trials, is_test: np.ndarray) -> Splits:
    """Hold out the images that `is_test` (images,) marks, and train on all others."""
    n_test = np.count_nonzero(is_test)
    if n_test < MIN_HELD_OUT or len(is_test) - n_test < MIN_TRAINING:
        raise InputError(
            f"There are responses to {n_test} test images and {len(is_test) - n_test} others. "
            f"Encoding needs at least {MIN_HELD_OUT} and {MIN_TRAINING}."
        )
    return Splits(np.where(is_test, 0, -1), trials)


def _linked(n: int, *links: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Number the groups of n images that are joined, even through other images.

    Each link is (images, keys), and joins the images that have the same key.
    """
    pairs = [
        (images, images[first][inverse])
        for images, keys in links
        for _, first, inverse in [np.unique(keys, return_index=True, return_inverse=True)]
    ]
    rows, columns = np.hstack(pairs)
    return connected_components(coo_array((np.ones(len(rows)), (rows, columns)), (n, n)), False)[1]


def _dealt(groups: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Each image's fold. Groups go to the emptiest fold, the largest first, and ties by chance."""
    sizes = np.bincount(groups)
    shuffled = np.random.default_rng([seed, n_folds]).permutation(len(sizes))
    totals, folds = np.zeros(n_folds, int), np.empty(len(sizes), int)
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        folds[group] = totals.argmin()
        totals[folds[group]] += sizes[group]
    return folds[groups]
