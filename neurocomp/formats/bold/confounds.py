"""Read a run's confounds from any table or array, and pick fMRIPrep's usual ones by default.

nilearn's `load_confounds` cannot do this. It takes a BOLD file under fMRIPrep's name, not the table
that the user gave, and it ignores the table's `motion_outlier` columns.
"""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatch
from typing import Any

import numpy as np

from neurocomp.errors import InputError, about, listing
from neurocomp.formats.arrays.reading import is_table_file, split_name
from neurocomp.formats.responses.reading import load_responses
from neurocomp.formats.responses.tables import numbers_of, with_header
from neurocomp.formats.tables.bookkeeping import column_roles
from neurocomp.formats.tables.reading import is_frame, read_table

_ROW_LABELS = ("subject", "session", "run", "index", "image", "volume", "time")
# Before its release 1.2, fMRIPrep called the translations X, Y and Z.
_FMRIPREP = ("trans_[xyz]", "[xyz]", "rot_[xyz]", "non_steady_state_outlier*", "motion_outlier*")
# fMRIPrep writes a column for each outlier, so a run may rightly have none of these.
_OUTLIERS = ("motion_outlier", "non_steady_state_outlier")


def load_confounds(
    source: Any, patterns: Sequence[str], n_volumes: int | None = None
) -> tuple[np.ndarray, list[str]]:
    """Read a run's confounds, and return their values, (volumes, confounds), and their names.

    Each column is centred on its mean, and a missing value becomes 0. `patterns` such as `trans_*`
    pick the columns. Without any, fMRIPrep's table gives its six motion parameters and its outlier
    columns, and any other table gives all the columns that do not merely label its rows. Empty rows
    are missing values if they make up the run's `n_volumes`.
    """
    is_path = isinstance(source, str | os.PathLike)
    if is_frame(source) or (is_path and is_table_file(split_name(source)[0])):
        with about(source if is_path else "confounds"):
            table = with_header(read_table(source)).without_empty_rows(n_volumes)
            columns = [k for k, role in enumerate(column_roles(table)) if role not in _ROW_LABELS]
            names = [table.header[k] or str(k + 1) for k in columns]
            chosen = _choose_confounds(names, patterns)
            if patterns and not chosen:  # Only outliers were asked for, and this run has none.
                return np.empty((len(table.body), 0)), []
            values = numbers_of(table, [columns[k] for k in chosen])
    else:
        array = load_responses(source)
        names = list(array.voxels or map(str, range(1, array.values.shape[1] + 1)))
        chosen = _choose_confounds(names, patterns)
        values = array.values[:, chosen]
    known = np.ma.masked_invalid(values)
    return (known - known.mean(axis=0)).filled(0), [names[k] for k in chosen]


def _choose_confounds(names: Sequence[str], patterns: Sequence[str]) -> list[int]:
    """Return the positions of the names that match a pattern, or else of the default confounds."""

    def matching(pattern: str) -> set[int]:
        return {
            k for k, name in enumerate(names) if fnmatch(_comparable(name), _comparable(pattern))
        }

    def picks_outliers(pattern: str) -> bool:
        return any(fnmatch(_comparable(f"{name}00"), _comparable(pattern)) for name in _OUTLIERS)

    if unmatched := [x for x in patterns if not matching(x) and not picks_outliers(x)]:
        raise InputError(f"No confound matches {listing(unmatched)}. There are {listing(names)}.")
    patterns = patterns or (_FMRIPREP if matching("rot_x") else ["*"])
    return sorted(set().union(*map(matching, patterns)))


def _comparable(heading: str) -> str:
    """Drop a heading's case and spacing, so that `Trans X` and `trans_x` are both `transx`."""
    return re.sub(r"[\s_]", "", heading.casefold())
