"""Cross-validation folds of images and of subjects, on the data or on a bootstrap sample."""

from typing import NamedTuple

import numpy as np

from neurocomp.stats.kernels import Kernel
from neurocomp.stats.pairs import condense
from neurocomp.stats.resampling import draw_folds


class ImageSplit(NamedTuple):
    """Copies of an image share its fold. Both fields are (images,)."""

    counts: np.ndarray  # copies of each image
    folds: np.ndarray  # its fold, or -1 if it was not drawn

    @classmethod
    def draw(cls, counts: np.ndarray, n_folds: int, rng: np.random.Generator) -> ImageSplit:
        """Deal the images that have any copies into folds at random."""
        return cls(counts, draw_folds(counts, n_folds, rng))

    def held_out_pairs(self, index: np.ndarray, whole: bool = False) -> list[np.ndarray]:
        """For each fold, the pairs whose images both lie in it. `index` is `pair_index(n)`."""
        return [
            sampled_pairs(self.counts * (self.folds == fold), index, whole)
            for fold in range(self.folds.max() + 1)
        ]


class SubjectSplit(NamedTuple):
    """Weights on subjects. Both fields are (folds, subjects)."""

    training: np.ndarray  # in the target that is fitted
    scored: np.ndarray  # in the mean score; they sum to 1

    @classmethod
    def of(cls, counts: np.ndarray, folds: np.ndarray) -> SubjectSplit:
        """The split in which subjects have `counts` copies and lie in `folds`, both (subjects,)."""
        held_out = folds == np.arange(folds.max() + 1)[:, None]
        training = counts * ~held_out
        if not training.any():
            # The sample is all one subject. Dropping such samples would hide much of the variance
            # between few subjects, so the others train. A lone subject trains on other images.
            training = ~held_out if len(counts) > 1 else held_out
        return cls(training.astype(float), counts * held_out / counts.sum())

    @classmethod
    def draw(cls, counts: np.ndarray, n_folds: int, rng: np.random.Generator) -> SubjectSplit:
        """Deal the subjects who have any copies into folds at random."""
        return cls.of(counts, draw_folds(counts, n_folds, rng))

    @classmethod
    def leave_one_out(cls, n: int) -> SubjectSplit:
        """One fold for each of `n` subjects, who is scored on weights from all the others."""
        return cls.of(np.ones(n, int), np.arange(n))

    @classmethod
    def one_way(cls, order: np.ndarray) -> SubjectSplit:
        """Each subject is scored on weights from the next half of a circle of subjects in `order`.

        No two subjects fit each other's weights. If they did, a chance likeness between them would
        raise both their scores, and a test would count it as two pieces of evidence.
        """
        n, place = len(order), order.argsort()
        ahead = (place - place[:, None]) % n
        return cls(((ahead > 0) & (ahead <= (n - 1) // 2)).astype(float), np.eye(n) / n)


def sampled_pairs(counts: np.ndarray, index: np.ndarray, whole: bool = False) -> np.ndarray:
    """The RDM entries of a sample of images, with repeats. Two copies of an image form no pair.

    With `whole`, they are the sample's own condensed RDM, in which such a pair is -1.
    """
    if not whole:
        return _distinct_pairs(counts, index)
    images = np.repeat(np.arange(len(counts)), counts)
    return condense(index[np.ix_(images, images)]).astype(np.int64)


@Kernel
def _distinct_pairs(counts: np.ndarray, index: np.ndarray) -> np.ndarray:
    size = 0
    images = np.empty(len(counts), np.int64)
    total = n_pairs = 0
    for image in range(len(counts)):
        if counts[image]:
            images[size] = image
            size += 1
            n_pairs += total * counts[image]
            total += counts[image]
    pairs = np.empty(n_pairs, np.int64)
    filled = 0
    for a in range(size):
        for b in range(a + 1, size):
            for _ in range(counts[images[a]] * counts[images[b]]):
                pairs[filled] = index[images[a], images[b]]
                filled += 1
    return pairs
