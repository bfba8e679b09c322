"""A two-way repeated-measures ANOVA, with the Greenhouse-Geisser correction."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Effect:
    """The test of one main effect, or of the interaction."""

    name: str
    f: float
    df: tuple[float, float]  # both degrees of freedom, already multiplied by epsilon
    epsilon: float  # Greenhouse and Geisser's correction; 1 if sphericity holds
    p: float
    partial_eta_squared: float


def repeated_measures(cells: np.ndarray, first: str, second: str) -> list[Effect]:
    """Test two within-subject factors, named `first` and `second`, and their interaction.

    `cells` is (subjects, levels of the first factor, levels of the second). An effect is the F test
    that its orthonormal contrasts have mean 0, with the subjects as error. That equals statsmodels'
    AnovaRM, whose design would grow with the square of the subjects.

    An effect whose contrasts do not vary between subjects is left out. So is that of blocks, for
    example, when each subject's shares of left and right sum to 1 in every block.
    """
    from scipy.linalg import helmert
    from scipy.stats import f
    from statsmodels.regression.linear_model import OLS

    n, a, b = cells.shape
    (mean_a, within_a), (mean_b, within_b) = (np.split(helmert(k, full=True), [1]) for k in (a, b))
    contrasts = {
        first: (within_a, mean_b),
        second: (mean_a, within_b),
        f"{first} × {second}": (within_a, within_b),
    }
    effects = []
    for name, pair in contrasts.items():
        scores = cells.reshape(n, -1) @ np.kron(*pair).T
        if not scores.size or np.ptp(scores, axis=0).max() <= 1e-9 * abs(cells).max():
            continue
        k, covariance = scores.shape[1], np.atleast_2d(np.cov(scores.T))
        fit = OLS(scores.ravel(), np.tile(np.eye(k), (n, 1)), hasconst=False).fit()
        epsilon = float(np.trace(covariance) ** 2 / (k * np.sum(covariance**2)))
        df = (epsilon * k, epsilon * k * (n - 1))
        f_value, p = float(fit.fvalue), float(f.sf(fit.fvalue, *df))
        effects.append(Effect(name, f_value, df, epsilon, p, float(fit.rsquared)))
    return effects
