"""From trials to the model's design, and from its coefficients to summaries."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neurocomp.datasets.published_trials import LocalSalience
from neurocomp.errors import InputError, listing
from neurocomp.formats.trials import Trials
from neurocomp.salience import choice_analyses as analyses
from neurocomp.salience.choice_analyses import Correlation
from neurocomp.salience.choices import Design

MAX_IMAGES, MIN_TRIALS = 20_000, 20


@dataclass(frozen=True)
class Subject:
    name: str
    n_trials: int
    share_right: float  # of first fixations
    bias: float  # the model's coefficient; above 0 is to the right


@dataclass(frozen=True)
class Category:
    name: str
    n_images: int
    mean: float
    sd: float


def design_of(trials: Trials) -> Design:
    """The design of the trials with a choice, in an order that the table's own does not affect."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n, chosen = len(trials.images), trials.choice != 0
    if n > MAX_IMAGES:
        raise InputError(f"There are {n:,} images; the limit is {MAX_IMAGES:,}.")
    if twins := np.unique(trials.left[trials.left == trials.right]).tolist():
        names = listing(trials.images[k] for k in twins)
        raise InputError(f"These images are paired with themselves: {names}. Remove those trials.")
    if chosen.sum() < MIN_TRIALS or not np.ptp(trials.choice[chosen]):
        raise InputError(f"It needs {MIN_TRIALS} trials with a choice, and choices of both sides.")
    places = trials.left, trials.right, trials.subject + n + 2
    sides = trials.task, trials.familiarity, trials.choice
    columns = np.array([*places, *sides], np.int32)[:, chosen]
    columns = columns[:, np.lexsort(columns[[5, 4, 3, 1, 0, 2]])]
    comparisons = coo_array((np.ones(columns.shape[1]), (columns[0], columns[1])), (n, n))
    _, parts = connected_components(comparisons, directed=False)
    if apart := np.flatnonzero(parts != np.bincount(parts).argmax()).tolist():
        raise InputError(
            "No chain of choices compares these images with the rest, so they share no scale: "
            f"{listing(trials.images[k] for k in apart)}. Remove their trials, or fit them apart."
        )
    arrays = [*columns[:3].astype(np.uint32, "C"), *columns[3:].astype(np.int8, "C")]
    return Design._make([*arrays, n, n + 2 + len(trials.subjects)])


def correlations_with(
    trials: Trials, scores: np.ndarray, local: dict[str, LocalSalience]
) -> tuple[list[Correlation], dict[str, list[Any]]]:
    """How the `scores` (images,) correlate with other measures, and those of each image."""
    correlations, measures = [], dict[str, list[Any]]()
    if trials.categories:
        measures["category"] = [*trials.categories]
    if trials.dwell is not None:
        dwell = analyses.dwell_by_image(trials)
        correlations.append(analyses.correlation("dwell", None, scores, dwell))
        measures["dwell"] = dwell.tolist()
    for name, x in local.items():
        if x.divergence is not None:
            correlations.append(analyses.correlation("divergence", name, scores, x.divergence))
            measures[f"divergence {name}"] = x.divergence.tolist()
        if x.mass is not None:
            lead = scores[trials.left] - scores[trials.right]
            correlations.append(analyses.correlation("mass", name, lead, x.mass))
    return correlations, measures


def categories_of(trials: Trials, scores: np.ndarray) -> list[Category]:
    """The mean and SD of the `scores` (images,) in each category, the most salient first."""
    names = np.array(trials.categories or ())
    groups = {name: scores[names == name] for name in dict.fromkeys(trials.categories or ())}
    summaries = (
        Category(name, len(x), float(x.mean()), float(x.std(ddof=1)) if len(x) > 1 else np.nan)
        for name, x in groups.items()
    )
    return sorted(summaries, key=lambda category: -category.mean)


def subjects_of(trials: Trials, biases: np.ndarray) -> list[Subject]:
    """Each subject's choices, beside the `biases` (subjects,) that the model gives them."""
    counts = np.bincount(trials.subject[trials.choice != 0], minlength=len(biases))
    shares = analyses.group_means(trials.subject, analyses.chose_right(trials), len(biases))
    columns = (x.tolist() for x in (counts, shares, np.where(counts, biases, np.nan)))
    return [*map(Subject, trials.subjects, *columns, strict=True)]
