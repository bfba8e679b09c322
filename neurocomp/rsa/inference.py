"""Two levels of inference: over subjects for these images, and over subjects and images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neurocomp.progress import Progress
from neurocomp.rsa.scoring import CrossValidatedScorer, FixedScorer
from neurocomp.stats.resampling import draw_counts, pooled_dof, two_factor_dof, two_factor_variance
from neurocomp.stats.threads import thread_map

MIN_SUBJECTS_FOR_RANK_TEST = 6
_DRAWS_IN_TASK = 10


@dataclass(frozen=True, kw_only=True)
class Inference:
    """The uncertainty of one score, or of one difference. NaN where it cannot be estimated."""

    sem: float  # over subjects
    p_subjects: float  # Wilcoxon signed-rank
    q_subjects: float  # p_subjects after FDR correction
    se_bootstrap: float  # over subjects and images
    ci: tuple[float, float]  # 95%, over subjects and images
    p_bootstrap: float
    q_bootstrap: float


def bootstrap_scores(
    scorer: FixedScorer | CrossValidatedScorer,
    n_draws: int,
    seed: int,
    threads: int | None,
    progress: Progress,
) -> np.ndarray:
    """(usable draws, repeats, 3, models); see `CrossValidatedScorer.resample`.

    Each draw has a random stream of its own, so the result does not depend on the threads.
    """

    def run(draws: range) -> list[np.ndarray | None]:
        streams = (np.random.default_rng([seed, 1, draw]) for draw in draws)
        n_images, n_subjects = len(scorer.index), len(scorer.brain)
        return [
            scorer.resample(draw_counts(n_images, rng), draw_counts(n_subjects, rng), rng)
            for rng in streams
        ]

    tasks = [range(n_draws)[k : k + _DRAWS_IN_TASK] for k in range(0, n_draws, _DRAWS_IN_TASK)]
    results: list[np.ndarray | None] = []
    for scores in thread_map(run, tasks, threads):
        results += scores
        progress("Bootstrap", len(results), n_draws)
    usable = [scores for scores in results if scores is not None]
    return np.array(usable) if usable else np.empty((0, 1, 3, len(scorer.models)))


def sem(scores: np.ndarray) -> np.ndarray:
    """The standard error of each row's mean, for (statistics, subjects)."""
    n = scores.shape[1]
    return scores.std(axis=1, ddof=1) / np.sqrt(n) if n > 1 else np.full(len(scores), np.nan)


def infer(
    scores: np.ndarray,
    variances: np.ndarray,
    n_draws: int,
    n_images: int,
    *,
    two_sided: bool,
    seeds: Sequence[np.ndarray] = (),
    independent: np.ndarray | None = None,
) -> list[Inference]:
    """Test one family of statistics against zero, controlling the false discovery rate over it.

    `scores` is (statistics, subjects), and the bootstrap's `variances` (3, statistics). Each of
    `seeds` is (2, statistics): a variance over training seeds to add, and its degrees of freedom.
    `independent` is like `scores`, but from weights that no two subjects fitted for each other. The
    signed-rank test must hold for those too, so its p is the larger of the two.

    Scores, which are tested one-sided, lie in [-1, 1] under every metric. Their differences, which
    are tested two-sided, lie in [-2, 2]. Intervals are cut to that range. The true value is in the
    range, and so is 0, so this changes neither their coverage nor their agreement with p.
    """
    from neurocomp.stats import significance as tests  # scipy.stats is slow to import

    n_statistics, n_subjects = scores.shape
    alternative: tests.Alternative = "two-sided" if two_sided else "greater"
    mean = scores.mean(axis=1)
    over_subjects = sem(scores)
    error, dof = np.full(n_statistics, np.nan), np.ones(n_statistics)
    if n_draws > 1:
        both, subjects, images = variances
        error = np.sqrt(two_factor_variance(both, subjects, images, n_subjects, n_images))
        dof = np.minimum(two_factor_dof(error**2, subjects, n_subjects, n_images), n_draws - 1)
        for variance, seed_dof in seeds:
            dof = np.where(seed_dof > 0, pooled_dof([error**2, variance], [dof, seed_dof]), dof)
            error = np.hypot(error, np.sqrt(variance))
    margin = tests.t_margin(error, dof)
    bound = 2 if two_sided else 1
    low, high = np.clip([mean - margin, mean + margin], -bound, bound)
    p_subjects = tests.signed_rank_p(scores, alternative)
    if independent is not None:
        p_subjects = np.maximum(p_subjects, tests.signed_rank_p(independent, alternative))
    p_bootstrap = tests.t_test_p(mean, error, dof, alternative)
    q_subjects, q_bootstrap = tests.fdr_adjust(p_subjects), tests.fdr_adjust(p_bootstrap)
    return [
        Inference(
            sem=float(over_subjects[k]),
            p_subjects=float(p_subjects[k]),
            q_subjects=float(q_subjects[k]),
            se_bootstrap=float(error[k]),
            ci=(float(low[k]), float(high[k])),
            p_bootstrap=float(p_bootstrap[k]),
            q_bootstrap=float(q_bootstrap[k]),
        )
        for k in range(n_statistics)
    ]
