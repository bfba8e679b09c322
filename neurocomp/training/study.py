"""Augmentation with and without explicit regularisation (thesis 4.3), from runs' accuracies."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from neurocomp.stats.resampling import bootstrap_means

MIN_PAIRS = 5  # with fewer, a percentile interval is little more than their range


@dataclass(frozen=True, order=True)
class Run:
    """The settings that identify one training run of the study."""

    architecture: str
    data: str
    fraction: float  # the share of the training images that it used
    seed: str
    augmentation: str
    regularize: bool

    def __str__(self) -> str:
        side = "with" if self.regularize else "without"
        words = self.architecture, self.data, f"{self.fraction:.0%}", self.augmentation, side
        return " ".join(filter(None, [*words, self.seed and f"seed {self.seed}"]))

    def bare(self) -> Run:
        """The same run with neither augmentation nor explicit regularisation."""
        return replace(self, augmentation="none", regularize=False)

    def with_all_data(self) -> Run:
        """The same run on all training images."""
        return replace(self, fraction=1)

    def at_usual_depth(self) -> Run:
        """The same run with the architecture that is neither shallower nor deeper."""
        usual = self.architecture.removesuffix("-shallower").removesuffix("-deeper")
        return replace(self, architecture=usual)


@dataclass(frozen=True, kw_only=True)
class Point:
    """One run's accuracy, compared with that of its baseline run."""

    run: Run
    baseline_run: Run
    accuracy: float  # percent
    baseline: float  # the baseline run's accuracy, in percent
    value: float  # the analysis's measure of the two, in percent


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """One comparison of runs with and without explicit regularisation, and its bootstrap test."""

    name: str
    measure: str
    points: list[Point]
    # for each pair of runs: the value without regularisation minus with it
    differences: list[float]
    mean_difference: float
    ci: tuple[float, float]  # 95%, by the percentile bootstrap; NaN with under MIN_PAIRS
    p: float
    means: np.ndarray = field(repr=False)  # the mean difference in each bootstrap sample


def analyse(accuracies: Mapping[Run, float], seed: int) -> list[Analysis]:
    """Run the chapter's three analyses on each run's accuracy, which is in percent.

    An analysis is left out unless it has a pair of runs that differ only in regularisation.
    """

    def improvement(accuracy: float, baseline: float) -> float:
        return 100 * (accuracy - baseline) / accuracy  # as under the thesis's figure 4.3

    def retained(accuracy: float, baseline: float) -> float:
        return 100 * accuracy / baseline

    share = "Fraction of the accuracy"
    plans = [
        ("improvement", "Relative improvement (%)", Run.bare, improvement),
        ("less_data", f"{share} with all data (%)", Run.with_all_data, retained),
        ("other_depth", f"{share} at the usual depth (%)", Run.at_usual_depth, retained),
    ]
    analyses = (_analysis(accuracies, *plan, np.random.default_rng(seed)) for plan in plans)
    return [analysis for analysis in analyses if analysis]


def _analysis(
    accuracies: Mapping[Run, float],
    name: str,
    measure: str,
    baseline_of: Callable[[Run], Run],
    value: Callable[[float, float], float],
    rng: np.random.Generator,
) -> Analysis | None:
    points = {
        run: Point(
            run=run,
            baseline_run=baseline_of(run),
            accuracy=accuracy,
            baseline=baseline,
            value=value(accuracy, baseline),
        )
        for run, accuracy in sorted(accuracies.items())
        if baseline_of(run) != run and (baseline := accuracies.get(baseline_of(run)))
    }
    differences = [
        point.value - other.value
        for run, point in points.items()
        if not run.regularize and (other := points.get(replace(run, regularize=True)))
    ]
    if not differences:
        return None
    means, low, high, p = np.empty(0), np.nan, np.nan, np.nan
    if len(differences) >= MIN_PAIRS:
        means = bootstrap_means(np.array(differences), rng)
        low, high = np.quantile(means, [0.025, 0.975]).tolist()
        above = np.mean(1 + np.sign(means.round(12))) / 2  # a tie counts half
        p = max(2 * min(above, 1 - above), 1 / len(means))
    return Analysis(
        name=name,
        measure=measure,
        points=[*points.values()],
        differences=differences,
        mean_difference=float(np.mean(differences)),
        ci=(low, high),
        p=float(p),
        means=means,
    )
