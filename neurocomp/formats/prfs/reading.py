"""Labelled pRFs, from a table with a row a voxel, a file's arrays, maps of the brain, or Python."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from neurocomp.errors import InputError, about, choose, listing, require_positive
from neurocomp.formats.arrays.hdf5 import as_text
from neurocomp.formats.arrays.reading import (
    is_table_file,
    read_flat,
    split_name,
)
from neurocomp.formats.arrays.volumes import flattening_order
from neurocomp.formats.prfs.arrays import columns_of_arrays
from neurocomp.formats.prfs.conventions import CONVENTIONS, DEFAULT, Convention
from neurocomp.formats.prfs.maps import columns_of_maps
from neurocomp.formats.scans.masks import atlas_names
from neurocomp.formats.scans.reading import find_scans, is_path_list
from neurocomp.formats.tables.columns import (
    Columns,
    MissingColumnError,
    Spellings,
    heading_key,
    pick_columns,
    read_columns,
)
from neurocomp.formats.tables.reading import is_frame
from neurocomp.labelled.grids import Voxels, parse_grid
from neurocomp.labelled.prfs import PRFs

# The version of the table that `neurocomp prf-fit` writes. From version 2 on, a value that was not
# measured is left empty.
FORMAT_VERSION = 2
_NSD_AREAS = ("visualrois", "prfvisualrois")
_LABELS = {
    "voxel": ("voxels", "voxelid", "vertex", "id"),
    "roi": ("area", "region", "varea", "roiname", "visualarea", *_NSD_AREAS),
    "hemisphere": ("hemi",),
    "subject": ("sub", "subj", "participant"),
    "grid": (),
    "formatversion": (),
}
# The columns in which `neurocomp prf-fit` says why it gives no σ, and may give σ / √n instead.
_FIT_COLUMNS: Spellings = {"flag": (), "effectivesize": ()}
_PERCENT_SHARE = 0.05  # if a smaller share of R² exceeds 1, they may be faulty fractions


def load_prfs(
    source: Any, convention: str = DEFAULT, degrees_per_pixel: float | None = None
) -> PRFs:
    """Read pRFs, and convert them to x, y and σ in degrees and R² as a fraction.

    `source` is `FILE[:NAME]`, a folder, pattern or list of maps, a DataFrame, a dict or an array.
    `convention` names the tool that wrote them. `degrees_per_pixel` must be given if that tool
    measures in pixels, and only then.
    """
    if is_path_list(source) and len(source) == 1:
        [source] = source
    tool = CONVENTIONS[name := choose("convention", convention, CONVENTIONS)]
    require_positive(degrees_per_pixel=degrees_per_pixel)
    if tool.in_pixels != (degrees_per_pixel is not None):
        unit, verb = ("pixels", "Give") if tool.in_pixels else ("degrees", "Leave out")
        raise InputError(f"{name} measures in {unit}. {verb} --degrees-per-pixel.")
    is_file = isinstance(source, str | os.PathLike)
    with about(source if is_file else "pRFs"):
        try:
            columns, place = _read(source, name, {**tool.spellings, **_FIT_COLUMNS, **_LABELS})
        except MissingColumnError as error:
            hint = f"--convention names the tool that wrote it: {listing(CONVENTIONS)}."
            raise InputError(f"{error} {hint}") from error
        prfs = _convert(columns, tool, degrees_per_pixel or 1)
        if "formatversion" in columns and columns.numbers(["formatversion"]).max() > FORMAT_VERSION:
            raise InputError("A newer release of neurocomp wrote it. Please upgrade.")
        if "grid" in columns and prfs.voxels and (grids := set(columns.text("grid")) - {""}):
            if len(grids) > 1:
                raise InputError(f"It mixes the grids {listing(sorted(grids), 2)}.")
            place = Voxels.labelled(parse_grid(*grids), prfs.voxels, "the pRFs")
    subjects = columns.text("subject") if "subject" in columns else ()
    return replace(prfs, place=place, order=flattening_order(source), subjects=subjects)


def _read(source: Any, convention: str, spellings: Spellings) -> tuple[Columns, Voxels | None]:
    """Read the columns of any source, with the voxels' place if it is made of volumes or maps."""
    required = CONVENTIONS[convention].required
    if paths := find_scans(source)[0]:
        table, voxels = columns_of_maps(paths, spellings, CONVENTIONS[convention])
        return pick_columns(table, spellings, required), voxels
    if is_frame(source):
        return read_columns(source, spellings, required), None
    name, variables = None, source if isinstance(source, Mapping) else {"": np.asarray(source)}
    if isinstance(source, str | os.PathLike):
        path, name = split_name(source)
        if is_table_file(path):
            return read_columns(source, spellings, required), None
        variables = read_flat(path)
    order = flattening_order(source) or "C"
    table, place = columns_of_arrays(variables, name, convention, spellings, order)
    columns = pick_columns(table, spellings, required)
    return columns, None if "voxel" in columns else place


def _convert(columns: Columns, tool: Convention, degrees_per_unit: float) -> PRFs:
    """Convert a tool's columns into our units, with a note on each interpretation that is made."""
    names, notes = [name for name in tool.spellings if name in columns], []
    unit = "pixels" if tool.in_pixels else "degrees"
    columns.require_unit(["x", "y", "sigma", "size", "eccentricity"], unit)
    columns.require_unit(["angle"], "degrees")
    numbers = dict(zip(names, columns.numbers(names), strict=True))
    if tool.mirrored and "hemisphere" in columns:
        sides = np.array([side[:1].casefold() for side in columns.text("hemisphere")])
        if not np.isin(sides, ["l", "r"]).all():
            raise InputError("A hemisphere is lh or rh.")
        numbers["hemisphere"] = sides == "r"
    with np.errstate(divide="ignore", invalid="ignore"):  # failed fits become NaN
        x, y, sigma = degrees_per_unit * np.array(tool.convert(numbers))
        if "r2" not in numbers and "rss" in numbers and "rawrss" in numbers:
            numbers["r2"] = 1 - numbers["rss"] / numbers["rawrss"]
        elif "r2" not in numbers:
            numbers["r2"] = np.ones_like(x)
            notes.append("The pRFs have no r2, so no voxel was removed for a poor fit.")
        elif tool.percent or _is_percent(numbers["r2"], columns):
            numbers["r2"] /= 100
            notes.append("R² was read as percent.")
    if np.any(numbers.get("exponent", 1) < 1) or "effectivesize" in columns:
        notes.append("The pRFs are compressive, so their size is taken as sigma / √exponent.")
    if "effectivesize" in columns:
        sigma = np.where(np.isnan(sigma), columns.numbers(["effectivesize"])[0], sigma)
    n_flagged = np.sum(np.isfinite(numbers["r2"]) & np.isnan(x + sigma))
    if "flag" in columns and n_flagged:
        notes.append(
            f"pRFs whose centre or size their fit did not measure are invalid: {n_flagged:,}."
        )
    values, rois = np.array([x, y, sigma, numbers["r2"]]), _rois(columns, tool)
    if "voxel" in columns and any(voxels := columns.text("voxel")):
        return PRFs(values, voxels, rois, tuple(notes))
    vectors = {k: x for k, x in columns.others.items() if isinstance(x, list) or np.ndim(x)}
    others = {k: as_text(x) for k, x in vectors.items() if np.ndim(x[:1]) == 1 and len(x) == len(y)}
    return PRFs(values, None, rois, tuple(notes), other_columns=others)


def _rois(columns: Columns, tool: Convention) -> tuple[str, ...] | None:
    """The area of each voxel, with an atlas's numbers turned into names. None if none is given."""
    if "roi" not in columns or not any(labels := columns.text("roi")):
        return None
    atlas = "nsd" if heading_key(columns.headings["roi"]) in _NSD_AREAS else tool.atlas
    names = {str(k): name for k, name in atlas_names(atlas).items()} if atlas else {}
    if atlas == "nsd":
        names["-1"] = "0"  # what is not cortex lies in no area
    whole = {label: label.removesuffix(".0") for label in set(labels)}
    return tuple(names.get(whole[label], whole[label]) for label in labels)


def _is_percent(r2: np.ndarray, columns: Columns) -> bool:
    """Whether R² is in percent: the table says so, or values exceed 1. If in doubt, refuse it."""
    text = f"{columns.headings['r2']}{columns.cells['r2'][0]}"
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
