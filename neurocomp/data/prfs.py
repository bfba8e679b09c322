"""Labelled pRFs, from a table with a row a voxel, from a file's arrays, or from Python."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurocomp.data.arrays import TEXT_SUFFIXES, flatten, pick_matrix, read_variables, split_name
from neurocomp.data.columns import (
    Columns,
    columns_of_text,
    frame_as_text,
    heading_key,
    pick_columns,
)
from neurocomp.data.tables import read_text
from neurocomp.errors import InputError, about

_SPELLINGS = {
    "voxel": ("voxels", "voxelid", "vertex", "id"),
    "x": ("x0",),
    "y": ("y0",),
    "sigma": (),
    "r2": ("rsq", "rsquared", "varexp", "varianceexplained"),
    "roi": ("area", "region"),
}
_REQUIRED = ("x", "y", "sigma")
_PERCENT_SHARE = 0.05  # with fewer values above 1 than this, they may be faults among fractions


@dataclass(frozen=True, eq=False)
class PRFs:
    values: np.ndarray  # (4, voxels): x, y and σ in degrees, and R² as a fraction
    voxels: tuple[str, ...] | None
    rois: tuple[str, ...] | None
    notes: tuple[str, ...] = ()


def load_prfs(source: Any) -> PRFs:
    """From `FILE[:NAME]`, a DataFrame, a dict of vectors, or an array (voxels, 3 or 4)."""
    if hasattr(source, "to_csv"):
        return _from_columns(columns_of_text(frame_as_text(source), _SPELLINGS, _REQUIRED))
    if not isinstance(source, str | os.PathLike):
        return _from_arrays(source if isinstance(source, Mapping) else {"": np.asarray(source)})
    path, name = split_name(source)
    with about(path):
        if path.suffix.lower() in TEXT_SUFFIXES:
            return _from_columns(columns_of_text(read_text(path), _SPELLINGS, _REQUIRED))
        return _from_arrays(dict(flatten(read_variables(path))), name)


def _from_arrays(variables: Mapping[str, Any], name: str | None = None) -> PRFs:
    """Vectors by their names, which may be fields of the struct `name`; or else one matrix."""
    fields = [
        (field, value)
        for key, value in variables.items()
        for struct, _, field in [key.rpartition(".")]
        if name in (None, struct)
    ]
    if not any(heading_key(field) in _REQUIRED for field, _ in fields):
        matrix = pick_matrix(variables, name)
        if not {3, 4}.intersection(matrix.shape):
            raise InputError(f"pRFs are (voxels, 4): x, y, sigma and r2, not {matrix.shape}.")
        rows = matrix.T if matrix.shape[1] in (3, 4) else matrix
        beside = [(field, x) for field, x in fields if np.shape(x) == rows.shape[1:]]
        fields = [*zip([*_REQUIRED, "r2"], rows, strict=False), *beside]
    return _from_columns(pick_columns(fields, _SPELLINGS, _REQUIRED))


def _from_columns(columns: Columns) -> PRFs:
    notes = []
    if "r2" in columns:
        values = columns.numbers([*_REQUIRED, "r2"])
        if _is_percent(values[3], columns.headings["r2"] + columns.text("r2")[0]):
            values[3] /= 100
            notes.append("R² was read as percent.")
    else:
        values = np.vstack([position := columns.numbers(_REQUIRED), np.ones_like(position[0])])
        notes.append("The pRFs have no r2, so no voxel was removed for a poor fit.")
    voxels, rois = (columns.text(name) if name in columns else None for name in ("voxel", "roi"))
    return PRFs(values, voxels, rois, tuple(notes))


def _is_percent(r2: np.ndarray, text: str) -> bool:
    positive = r2[np.isfinite(r2) & (r2 > 0)]
    n_above = int(np.sum(positive > 1 + 1e-6))
    marked = "%" in text or "percent" in text.casefold()
    if n_above and positive.max() > 100 + 1e-4:
        raise InputError(f"R² reaches {positive.max():g}, which is neither a fraction nor percent.")
    if not marked and 0 < n_above < _PERCENT_SHARE * len(positive):
        raise InputError(
            f"Only {n_above} of {len(r2)} values of R² exceed 1, so it may be a fraction or "
            "percent. Mend those values, or head the column 'r2 (%)'."
        )
    return marked or n_above > 0
