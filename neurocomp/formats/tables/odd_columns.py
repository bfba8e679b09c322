"""Columns of a table of responses that are unlike its voxels, by their heading or their values."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from neurocomp.errors import InputError, listing
from neurocomp.labelled.alignment import is_counting

_UNITS = re.compile(r"(voxel|vox|vertex|vtx|unit|neuron|cell|channel|chan|ch|electrode)[\W_]?0")
_NOT_BRAIN = re.compile(
    r"sum|total|mean|average|weight|[xyz]|(.*[\W_])?(pupil|gaze|age|accuracy|luminance|rating"
    r"|confidence|displacement|fd|dvars|motion)([\W_].*)?",
    re.IGNORECASE,
)
_LEAST_PATTERNED = 9  # Fewer numbered headings may be brain areas: V1 to V8, beside LOC.
_FALSE_ALARMS = 1e-4  # the chance that a table of noise has a column that is taken for onsets


def refuse_odd_columns(headings: Sequence[str], values: np.ndarray) -> None:
    """Raise an InputError that names any column of `values`, (rows, columns), unlike the voxels.

    Such a column breaks the pattern of the `headings`, only rises, holds whole numbers among
    fractions, or has a heading such as `age`. A trait that over half of the columns share is not
    odd, and constant and missing voxels pass. The headings are empty strings if the table has none.
    """
    is_patterned = _patterned(headings)
    is_rising = _rising(values)
    is_counter = is_rising.copy()
    is_counter[is_rising] = (np.diff(values[:, is_rising], axis=0) == 1).all(axis=0)
    # A heading such as voxel12 vouches for its column. The numbers that pandas makes up do not.
    is_vouched = is_patterned & (not is_counting([x for x in headings if x.isdigit()] or [""]))
    reasons = {
        "its heading does not follow their pattern": ~is_patterned & is_patterned.any(),
        "its values only rise, as onsets or row numbers do": (is_rising & ~is_vouched) | is_counter,
        "it holds whole numbers, as a flag or a count does": _whole_among_fractions(values)
        & ~is_vouched,
        "its heading names no part of the brain": np.array(
            [bool(_NOT_BRAIN.fullmatch(heading)) for heading in headings]
        ),
    }
    for reason, is_odd in reasons.items():
        if 0 < is_odd.sum() <= len(is_odd) / 2:
            places = np.flatnonzero(is_odd).tolist()
            names = [repr(headings[k]) if headings[k] else k + 1 for k in places]
            raise InputError(
                f"The column {listing(names, 5)} is unlike the voxels: {reason}. Delete it. If it "
                "is a voxel, head all voxels alike (voxel1, voxel2, ...), or give an array."
            )


def _patterned(headings: Sequence[str]) -> np.ndarray:
    """Which headings follow a numbered pattern, such as v1, v2, ..., if most of them do."""
    patterns = [re.sub(r"\d+", "0", heading.casefold()) for heading in headings]
    counts = Counter(pattern for pattern in patterns if "0" in pattern)
    large = {
        pattern
        for pattern, count in counts.items()
        if count >= (2 if _UNITS.fullmatch(pattern) else _LEAST_PATTERNED)
    }
    if not large and is_counting([x for x in headings if x.isdigit()]) and counts["0"] > 2:
        large = {"0"}
    if 2 * sum(counts[pattern] for pattern in large) < len(headings):
        return np.zeros(len(headings), bool)
    # Beside V1_1, V1_2, ... and V2_1, a small area may have just FFA_1.
    endings = {re.sub(r".*(?=[\W_]0$)", "", pattern) for pattern in large if len(pattern) > 2}
    fitting = {x for x in counts if x in large or counts[x] > 2 or x[-2:] in endings}
    return np.array([pattern in fitting for pattern in patterns])


def _rising(values: np.ndarray) -> np.ndarray:
    """Which columns rise from row to row, but for a few restarts, as onsets in several runs do.

    Of the n! orders of n values, at most (d + 1)ⁿ fail to rise d times or fewer.
    """
    n_rows, n_columns = values.shape
    n_restarts = n_rows - 1 - np.sum(values[1:] > values[:-1], axis=0)
    log_chance = n_rows * np.log1p(n_restarts) - math.lgamma(n_rows + 1) + math.log(n_columns)
    return (n_restarts <= n_rows // 8) & (log_chance < math.log(_FALSE_ALARMS))


def _whole_among_fractions(values: np.ndarray) -> np.ndarray:
    """Which columns vary but hold only whole numbers, while the others hardly ever hold one."""
    is_whole, is_known = values == np.round(values), np.isfinite(values)
    varies = np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)
    is_all_whole = (is_whole | ~is_known).all(axis=0)
    # Means of spike counts are often whole, and so a whole column of them means nothing.
    others = varies & ~is_all_whole
    share = is_whole[:, others].sum() / max(1, is_known[:, others].sum())
    chance = values.shape[1] * share ** is_known.sum(axis=0)
    return is_all_whole & varies & (share < 0.05) & (chance < _FALSE_ALARMS)
