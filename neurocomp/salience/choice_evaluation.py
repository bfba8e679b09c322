"""Choose the Bradley-Terry model's C, and score it on choices that it has not seen (7.3.3)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neurocomp.salience.choices import Design, fit, logits
from neurocomp.salience.metrics import outranks
from neurocomp.stats.pairs import mean_of_present
from neurocomp.stats.threads import thread_map

GRID = 10 ** np.linspace(-3, 3, 10)  # the values of C that are tried; a larger C regularises less
N_FOLDS, N_SUBJECT_FOLDS = 5, 25


@dataclass(frozen=True)
class Performance:
    """How well choices are predicted, as means over folds.

    A fold whose choices all fall on one side has no AUC and no R².
    """

    auc: float
    tjur_r2: float
    accuracy: float


@dataclass(frozen=True)
class Evaluation:
    """The model's performance on the trials that it was fitted to, and on others."""

    in_sample: Performance
    held_out_trials: Performance
    # New subjects have no side bias in the model. With only one subject, these scores are NaN.
    held_out_subjects: Performance
    held_out_subjects_group_bias: Performance  # the same, with the others' mean side bias


def performance(z: np.ndarray, y: np.ndarray) -> list[float]:
    """Score the logits z against the choices y (1 or -1): AUC, Tjur's R² and accuracy.

    A tie counts half. Tjur's R² is the difference in mean P(right) between right and left choices.
    """
    accuracy = np.mean(np.sign(z) * y) / 2 + 0.5
    if abs(y.mean()) == 1:
        return [np.nan, np.nan, accuracy]
    p = np.tanh(z / 2) / 2
    return [outranks(z[y > 0], z[y < 0]), p[y > 0].mean() - p[y < 0].mean(), accuracy]


def folds_of(groups: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Assign each trial to a fold at random, keeping the trials of one group together."""
    distinct, places = np.unique(groups, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(distinct))[places] % n_folds


def choose_c(x: Design, seed: int) -> float:
    """The C with the highest held-out likelihood, over 5 folds of trials.

    The AUC would not do: it is blind to the scale of the scores, which is what C sets.
    """
    folds, losses = folds_of(np.arange(len(x.y)), N_FOLDS, seed), np.zeros(len(GRID))
    for fold in range(N_FOLDS):
        training, test = x.take(folds != fold), x.take(folds == fold)
        coefficients = np.zeros(x.n_coefficients)
        for k, c in enumerate(GRID):
            coefficients = fit(training, c, coefficients)
            losses[k] += np.logaddexp(0, -test.y * logits(test, coefficients)).sum()
    return float(GRID[losses.argmin()])


def evaluate(
    x: Design, c: float | None, seed: int, tick: Callable[[int, int], None]
) -> tuple[float, np.ndarray, Evaluation]:
    """Fit the model and cross-validate it. Returns C, the coefficients and the `Evaluation`.

    C and the coefficients are those of all trials. If `c` is None, each outer fold chooses its own
    from its training trials. `tick(done, total)` reports progress.
    """
    n_subjects = len(np.unique(x.subject))
    n_folds = min(N_SUBJECT_FOLDS, max(2, -(-n_subjects // 2))) if n_subjects > 1 else 0
    by_trial = folds_of(np.arange(len(x.y)), N_FOLDS, seed)
    by_subject = folds_of(x.subject, n_folds or 1, seed)
    # Each job holds out one fold. No trial is in fold -1, so the first job fits and scores all.
    jobs = [(by_trial, k) for k in range(-1, N_FOLDS)] + [(by_subject, k) for k in range(n_folds)]

    def run(job: tuple[np.ndarray, int]) -> tuple[float, np.ndarray, list[list[float]]]:
        held_out = job[0] == job[1]
        training, test = x.take(~held_out), x.take(held_out) if held_out.any() else x
        chosen_c = c or choose_c(training, seed)
        coefficients = fit(training, chosen_c, np.zeros(x.n_coefficients))
        z, group_bias = logits(test, coefficients), coefficients[np.unique(training.subject)].mean()
        return chosen_c, coefficients, [performance(z, test.y), performance(z + group_bias, test.y)]

    fits = []
    for done, result in enumerate(thread_map(run, jobs), 1):
        fits.append(result)
        tick(done, len(jobs))
    whole, trials, subjects = np.split(np.array([scores for *_, scores in fits]), [1, 1 + N_FOLDS])
    parts = whole[:, 0], trials[:, 0], subjects[:, 0], subjects[:, 1]
    return fits[0][0], fits[0][1], Evaluation(*map(_mean_performance, parts))


def _mean_performance(folds: np.ndarray) -> Performance:
    """Average the scores (folds, 3), skipping NaN. Without any fold, each mean is NaN."""
    return Performance(*mean_of_present(folds).tolist())
