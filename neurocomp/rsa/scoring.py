"""The score of each model, on the data and on bootstrap samples of images and subjects.

One routine serves both, so the statistic that is resampled is the one that is reported.
"""

from collections.abc import Sequence

import numpy as np

from neurocomp.rsa.comparators import Metric
from neurocomp.rsa.reweighting import Reweighting
from neurocomp.rsa.splits import ImageSplit, SubjectSplit, sampled_pairs

REPEATS_IN_DRAW = 2
SUBJECT_FOLDS_IN_DRAW = 3
MIN_IMAGES_IN_FOLD = 3  # fewer give one pair, which has no rank order


def _perfect_score(metric: Metric, pairs: np.ndarray) -> float:
    """What an RDM without ties scores against itself on these pairs, in which some may repeat.

    For τ_A and ρ_a, an entry ties with its own copies. Scores in a draw are divided by this, or
    they would be on a smaller scale than the estimate, and its standard error too small.
    """
    rdm = pairs[None].astype(float)
    return metric(rdm, rdm)[0, 0] if metric.uses_ranks else 1


def _scores(
    metric: Metric,
    a: np.ndarray,
    b: np.ndarray,
    pairs: np.ndarray,
    wanted: np.ndarray | None = None,
) -> np.ndarray:
    """Of RDMs that were taken at `pairs`."""
    if metric.whole:
        a, b = (np.where(pairs < 0, np.nan, x) for x in (a, b))
    scores = metric(a, b, wanted)
    # A fold or a draw may leave a subject too few entries, which then show no agreement.
    return np.nan_to_num(scores) if metric.expects_missing else scores


class FixedScorer:
    """Models of one RDM each, (models, pairs). Nothing is fitted, so every pair is scored."""

    def __init__(
        self, models: np.ndarray, brain: np.ndarray, metric: Metric, index: np.ndarray
    ) -> None:
        self.models, self.brain, self.metric, self.index = models, brain, metric, index
        self.on_data = metric(models, brain)

    def resample(
        self, images: np.ndarray, subjects: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray | None:
        """As `CrossValidatedScorer.resample`, with one repeat."""
        if np.count_nonzero(images) < MIN_IMAGES_IN_FOLD:
            return None
        pairs = sampled_pairs(images, self.index, self.metric.whole)
        models, brain = self.models.take(pairs, axis=1), self.brain.take(pairs, axis=1)
        scores = _scores(self.metric, models, brain, pairs)
        scores /= _perfect_score(self.metric, pairs)
        shares = subjects / subjects.sum()
        return np.array([[scores @ shares, self.on_data @ shares, scores.mean(axis=1)]])


class CrossValidatedScorer:
    """Models (layers, pairs), fitted on some images and subjects and scored on the others.

    All models share the splits. One with a single RDM is not fitted, only scored on them.
    """

    def __init__(
        self,
        models: Sequence[np.ndarray],
        brain: np.ndarray,
        metric: Metric,
        index: np.ndarray,
        n_folds: int,
    ) -> None:
        self.models, self.brain, self.metric, self.index = models, brain, metric, index
        self.n_folds = n_folds
        self.fitted = {
            m: Reweighting(layers, brain, metric.centred)
            for m, layers in enumerate(models)
            if len(layers) > 1
        }

    def score(self, images: ImageSplit, subjects: SubjectSplit) -> np.ndarray:
        """(models, subject folds, subjects): the mean over image folds, where `subjects.scored`."""
        n_targets = len(subjects.training)
        weights = {
            m: model.fit(images, subjects.training, self.index) for m, model in self.fitted.items()
        }
        wanted = np.tile(subjects.scored > 0, (len(self.models), 1))
        total, has_copies = np.zeros(wanted.shape), images.counts.max() > 1
        for fold, pairs in enumerate(images.held_out_pairs(self.index, self.metric.whole)):
            predicted = np.empty((len(self.models), n_targets, len(pairs)))
            for m, layers in enumerate(self.models):
                fitted = self.fitted.get(m)
                predicted[m] = (
                    fitted.predict(weights[m][fold], pairs) if fitted else layers[0, pairs]
                )
            measured = self.brain.take(pairs, axis=1)
            scores = _scores(
                self.metric, predicted.reshape(-1, len(pairs)), measured, pairs, wanted
            )
            total += scores / _perfect_score(self.metric, pairs) if has_copies else scores
        return total.reshape(len(self.models), n_targets, -1) / self.n_folds

    def resample(
        self, images: np.ndarray, subjects: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray | None:
        """Scores (repeats, 3, models) with both factors, subjects only and images only resampled.

        `images` and `subjects` count the copies in the sample. None if it has too few images.
        """
        if np.count_nonzero(images) < MIN_IMAGES_IN_FOLD * self.n_folds:
            return None
        repeats = []
        for _ in range(REPEATS_IN_DRAW):
            drawn = SubjectSplit.draw(subjects, SUBJECT_FOLDS_IN_DRAW, rng)
            everyone = SubjectSplit.draw(np.ones_like(subjects), SUBJECT_FOLDS_IN_DRAW, rng)
            both, images_only = self._mean_scores(images, [drawn, everyone], rng)
            [subjects_only] = self._mean_scores(np.ones_like(images), [drawn], rng)
            repeats.append([both, subjects_only, images_only])
        return np.array(repeats)

    def _mean_scores(
        self, images: np.ndarray, subjects: list[SubjectSplit], rng: np.random.Generator
    ) -> list[np.ndarray]:
        """(models,) for each split of the subjects, all on one new split of the images."""
        stacked = SubjectSplit(*map(np.concatenate, zip(*subjects, strict=True)))
        scores = self.score(ImageSplit.draw(images, self.n_folds, rng), stacked)
        by_fold = (scores * stacked.scored).sum(axis=2)
        ends = np.cumsum([len(split.scored) for split in subjects])
        return [part.sum(axis=1) for part in np.split(by_fold, ends[:-1], axis=1)]
