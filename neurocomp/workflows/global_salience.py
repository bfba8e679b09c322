"""`neurocomp global-salience`: which of two images draws the first fixation (thesis chapter 7)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from neurocomp.data.cache import digest
from neurocomp.data.images import ImageSource
from neurocomp.data.published_trials import NAME, LocalSalience, load_published
from neurocomp.data.trials import Trials, load_trials
from neurocomp.errors import InputError, listing
from neurocomp.progress import Progress, silent
from neurocomp.salience import choice_analyses as analyses
from neurocomp.salience.choice_analyses import Anova, Correlation
from neurocomp.salience.choice_evaluation import GRID, Evaluation, evaluate
from neurocomp.salience.choices import Design, standard_errors
from neurocomp.salience.maps import MapSource
from neurocomp.salience.settings import MapSettings
from neurocomp.workflows.local_salience import Stimuli
from neurocomp.workflows.provenance import provenance
from neurocomp.workflows.result import Result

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


@dataclass(frozen=True, kw_only=True)
class GlobalSalienceResult(Result):
    dataset: str | None
    n_trials: int  # with a first fixation
    c: float
    task: float  # coefficients; NaN without such a column
    task_ci: tuple[float, float]
    familiarity: float
    familiarity_ci: tuple[float, float]
    share_left: float
    scores: dict[str, float]  # log odds of the first fixation, against the average image
    intervals: dict[str, tuple[float, float]]  # at 95%
    evaluation: Evaluation
    categories: list[Category]
    subjects: list[Subject]
    anovas: list[Anova]
    correlations: list[Correlation]
    notes: list[str]
    caveats: list[str]
    provenance: dict[str, Any] = field(repr=False)
    image_measures: dict[str, list[Any]] = field(repr=False)  # columns, in the order of `scores`


def run_global_salience(
    trials: Any = None,
    *,
    c: float | None = None,
    images: ImageSource | None = None,
    fixations: Any = None,
    map: MapSource | Sequence[MapSource] | None = None,
    pixels_per_degree: float | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> GlobalSalienceResult:
    """Score images by the choices between them. See `neurocomp global-salience --help`.

    `trials` and `fixations` also take a DataFrame.
    """
    if (c is not None and not 1e-6 <= c <= 1e6) or seed < 0:
        raise InputError("c must be 1e-6 to 1e6, and seed 0 or more.")
    settings = MapSettings.checked(pixels_per_degree, device=device)
    if images is None and (fixations is not None or map):
        raise InputError("--fixations and --map need --images.")
    data, local = load_published(progress) if trials is None else (load_trials(trials), {})
    design = _design(data)
    stimuli = None if images is None else Stimuli(data, images, fixations, map, settings)

    chosen, w, evaluation = evaluate(design, c, seed, partial(progress, "Fitting"))
    n = len(data.images)
    margins = NormalDist().inv_cdf(0.975) * standard_errors(design, chosen, w)
    w[n : n + 2] = np.where([design.task.any(), design.familiarity.any()], w[n : n + 2], np.nan)
    *intervals, task_ci, familiarity_ci = zip(
        (w[: n + 2] - margins).tolist(), (w[: n + 2] + margins).tolist(), strict=True
    )
    local |= stimuli.measure(progress) if stimuli else {}
    correlations, measures = _correlations(data, w[:n], local)
    notes = [*data.notes, *(stimuli.notes if stimuli else [])]
    if unused := len(data.choice) - len(design.y):
        notes.append(
            f"{unused:,} trials without a usable first fixation count for dwell time at most."
        )
    if c is None and chosen in GRID[[0, -1]]:
        notes.append(
            f"C = {chosen:g} is at the end of its grid, and sets the scale of the scores. See --c."
        )
    if len(data.subjects) < 2:
        notes.append("With one subject, none can be held out, and there is no ANOVA.")
    return GlobalSalienceResult(
        dataset=NAME if trials is None else None,
        n_trials=len(design.y),
        c=chosen,
        task=float(w[n]),
        task_ci=task_ci,
        familiarity=float(w[n + 1]),
        familiarity_ci=familiarity_ci,
        share_left=float(np.mean(design.y < 0)),
        scores=dict(zip(data.images, w[:n].tolist(), strict=True)),
        intervals=dict(zip(data.images, intervals, strict=True)),
        evaluation=evaluation,
        categories=_categories(data, w[:n]),
        subjects=_subjects(data, w[n + 2 :]),
        anovas=[*analyses.anovas(data)],
        correlations=correlations,
        notes=notes,
        caveats=[x.caveat for x in stimuli.maps if x.caveat] if stimuli else [],
        provenance=provenance(
            seed=seed,
            c=c,
            settings=stimuli and settings,
            hashes={
                "trials": digest(*design),
                "images": stimuli and stimuli.images.digest,
                "maps": stimuli and stimuli.hashes,
            },
        ),
        image_measures=measures,
    )


def _design(trials: Trials) -> Design:
    """Of the trials with a choice, in an order that the table's own does not affect."""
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
    columns = np.array(
        [
            trials.left,
            trials.right,
            trials.subject + n + 2,
            trials.task,
            trials.familiarity,
            trials.choice,
        ],
        np.int32,
    )[:, chosen]
    left, right, subject, task, familiarity, y = columns[:, np.lexsort(columns[[5, 4, 3, 1, 0, 2]])]
    _, parts = connected_components(
        coo_array((np.ones(len(y)), (left, right)), (n, n)), directed=False
    )
    if apart := np.flatnonzero(parts != np.bincount(parts).argmax()).tolist():
        raise InputError(
            "No chain of choices compares these images with the rest, so they share no scale: "
            f"{listing(trials.images[k] for k in apart)}. Remove their trials, or fit them apart."
        )
    places, sides = (
        (x.astype(np.uint32) for x in (left, right, subject)),
        (x.astype(np.int8) for x in (task, familiarity, y)),
    )
    return Design._make([*places, *sides, n, n + 2 + len(trials.subjects)])


def _correlations(
    trials: Trials, scores: np.ndarray, local: dict[str, LocalSalience]
) -> tuple[list[Correlation], dict[str, list[Any]]]:
    found, measures = [], dict[str, list[Any]]()
    if trials.categories:
        measures["category"] = [*trials.categories]
    if trials.dwell is not None:
        found.append(
            analyses.correlation("dwell", None, scores, dwell := analyses.dwell_by_image(trials))
        )
        measures["dwell"] = dwell.tolist()
    for name, x in local.items():
        if x.divergence is not None:
            found.append(analyses.correlation("divergence", name, scores, x.divergence))
            measures[f"divergence {name}"] = x.divergence.tolist()
        if x.mass is not None:
            found.append(
                analyses.correlation(
                    "mass", name, scores[trials.left] - scores[trials.right], x.mass
                )
            )
    return found, measures


def _categories(trials: Trials, scores: np.ndarray) -> list[Category]:
    names = np.array(trials.categories or ())
    groups = {name: scores[names == name] for name in dict.fromkeys(trials.categories or ())}
    found = (
        Category(name, len(x), float(x.mean()), float(x.std(ddof=1)) if len(x) > 1 else np.nan)
        for name, x in groups.items()
    )
    return sorted(found, key=lambda category: -category.mean)


def _subjects(trials: Trials, biases: np.ndarray) -> list[Subject]:
    counts = np.bincount(trials.subject[trials.choice != 0], minlength=len(biases))
    shares = analyses.group_means(trials.subject, analyses.chose_right(trials), len(biases))
    columns = (x.tolist() for x in (counts, shares, np.where(counts, biases, np.nan)))
    return [*map(Subject, trials.subjects, *columns)]
