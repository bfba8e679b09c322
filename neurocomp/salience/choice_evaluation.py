"""Choose the Bradley-Terry model's C, and score it on choices that it has not seen (7.3.3)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neurocomp.salience.choices import Design, fit, logits
from neurocomp.salience.metrics import outranks
from neurocomp.stats.threads import thread_map

GRID = 10 ** np.linspace(-3, 3, 10)
N_FOLDS, N_SUBJECT_FOLDS = 5, 25


@dataclass(frozen=True)
class Performance:
    """Means over folds. A fold whose choices all fall on one side has no AUC and no R²."""

    auc: float
    tjur_r2: float
    accuracy: float


@dataclass(frozen=True)
class Evaluation:
    in_sample: Performance
    held_out_trials: Performance
    held_out_subjects: Performance  # who have no side bias in the model; NaN for a lone subject
    held_out_subjects_group_bias: Performance  # who are given the mean of the others'


def performance(z: np.ndarray, y: np.ndarray) -> list[float]:
    """AUC, Tjur's R² and accuracy of the logits z. A tie counts half."""
    accuracy = np.mean(np.sign(z) * y) / 2 + 0.5
    if abs(y.mean()) == 1:
        return [np.nan, np.nan, accuracy]
    p = np.tanh(z / 2) / 2
    return [outranks(z[y > 0], z[y < 0]), p[y > 0].mean() - p[y < 0].mean(), accuracy]


def folds_of(groups: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Each trial's fold, with whole groups dealt out at random."""
    found, places = np.unique(groups, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(found))[places] % n_folds


def choose_c(x: Design, seed: int) -> float:
    """The C with the highest held-out likelihood, over 5 folds of trials.

    The AUC would not do: it is blind to the scale of the scores, which is what C sets.
    """
    folds, losses = folds_of(np.arange(len(x.y)), N_FOLDS, seed), np.zeros(len(GRID))
    for fold in range(N_FOLDS):
        training, test = x.take(folds != fold), x.take(folds == fold)
        w = np.zeros(x.n_coefficients)
        for k, c in enumerate(GRID):
            w = fit(training, c, w)
            losses[k] += np.logaddexp(0, -test.y * logits(test, w)).sum()
    return float(GRID[losses.argmin()])


def evaluate(
    x: Design, c: float | None, seed: int, tick: Callable[[int, int], None]
) -> tuple[float, np.ndarray, Evaluation]:
    """C and the coefficients from all trials, and how the model does.

    Without a `c`, each outer fold chooses its own from its training trials.
    """
    n_subjects = len(np.unique(x.subject))
    n_folds = min(N_SUBJECT_FOLDS, max(2, -(-n_subjects // 2))) if n_subjects > 1 else 0
    by_trial, by_subject = (
        folds_of(np.arange(len(x.y)), N_FOLDS, seed),
        folds_of(x.subject, n_folds or 1, seed),
    )
    jobs = [
        (by_trial, -1),
        *((by_trial, k) for k in range(N_FOLDS)),
        *((by_subject, k) for k in range(n_folds)),
    ]

    def run(job: tuple[np.ndarray, int]) -> tuple[float, np.ndarray, list[list[float]]]:
        held_out = job[0] == job[1]
        training, test = x.take(~held_out), x.take(held_out) if held_out.any() else x
        w = fit(training, own := c or choose_c(training, seed), np.zeros(x.n_coefficients))
        z, group_bias = logits(test, w), w[np.unique(training.subject)].mean()
        return own, w, [performance(z, test.y), performance(z + group_bias, test.y)]

    found = []
    for done, result in enumerate(thread_map(run, jobs), 1):
        found.append(result)
        tick(done, len(jobs))
    whole, trials, subjects = np.split(np.array([scores for *_, scores in found]), [1, 1 + N_FOLDS])
    parts = whole[:, 0], trials[:, 0], subjects[:, 0], subjects[:, 1]
    means = (
        np.ma.masked_invalid(part).mean(axis=0).filled(np.nan).tolist()
        if len(part)
        else [np.nan] * 3
        for part in parts
    )
    return found[0][0], found[0][1], Evaluation(*(Performance(*x) for x in means))
