"""Which voxels take part (thesis 8.1.5)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurocomp.errors import InputError


@dataclass(frozen=True)
class Rules:
    """What a voxel's pRF and responses must satisfy for the voxel to take part."""

    min_eccentricity: float  # degrees, inclusive
    max_eccentricity: float
    min_r2: float  # the pRF must explain more than this fraction
    positive: bool  # whether the mean response must be above 0
    max_voxels: int | None = None  # of more that pass, those with the highest R² are kept
    length_unit: str = "°"  # of the eccentricities, where not degrees; it follows a number

    @property
    def eccentricities(self) -> str:
        """The range of eccentricities as text, such as "0.5° to 4.5°"."""
        unit = self.length_unit
        return f"{self.min_eccentricity:.3g}{unit} to {self.max_eccentricity:.3g}{unit}"

    def changed(self, **options: Any) -> Rules:
        """Return these rules with a user's options in place. An option of None changes nothing.

        A threshold on R² that the user sets takes the place of `max_voxels`.
        """
        rules = replace(self, **{name: x for name, x in options.items() if x is not None})
        if options.get("min_r2") is not None:
            rules = replace(rules, max_voxels=None)
        if not 0 <= rules.min_eccentricity < rules.max_eccentricity:
            raise InputError(f"No eccentricity lies from {rules.eccentricities}.")
        if not rules.min_r2 < 1:
            raise InputError(f"min_r2 is a fraction under 1, such as 0.55, not {rules.min_r2}.")
        return rules


def select_voxels(
    prfs: np.ndarray, responses: np.ndarray, rules: Rules
) -> tuple[np.ndarray, dict[str, int]]:
    """Apply the rules in turn, and return a mask (voxels,) and how many voxels each rule removed.

    `prfs` is (4, voxels): x, y, σ and R². `responses` is (trials, voxels). A voxel that fails
    several rules counts for the first.
    """
    x, y, sigma, r2 = prfs
    eccentricity = np.hypot(x, y)
    low, high = rules.min_eccentricity - 1e-9, rules.max_eccentricity + 1e-9
    measured = np.isfinite(responses).all(axis=0)
    passes = {
        "invalid": np.isfinite(prfs).all(axis=0) & (sigma > 0) & measured,
        "eccentricity": (low <= eccentricity) & (eccentricity <= high),
        "r2": r2 > rules.min_r2,
        "response": (responses.sum(axis=0, where=measured) > 0) | (not rules.positive),
    }
    kept, removed = np.ones(len(x), bool), {}
    for rule, passed in passes.items():
        removed[rule] = int(np.count_nonzero(kept & ~passed))
        kept &= passed
    if rules.max_voxels:
        surplus = np.flatnonzero(kept)[np.argsort(-r2[kept], kind="stable")][rules.max_voxels :]
        kept[surplus] = False
        removed["r2"] += len(surplus)
    return kept, removed
