"""Labelled pRFs, from a table with a row a voxel, a file's arrays, maps of the brain, or Python."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.data.arrays import flatten, is_text_file, pick_array, read_variables, split_name
from neurocomp.data.columns import (
    Columns,
    MissingColumnError,
    Spellings,
    columns_of_text,
    frame_as_text,
    heading_key,
    pick_columns,
)
from neurocomp.data.conventions import CONVENTIONS, DEFAULT, Convention
from neurocomp.data.grids import RIGHT, Surface, Voxels, parse_grid
from neurocomp.data.hdf5 import as_text
from neurocomp.data.masks import atlas_names
from neurocomp.data.scans import common_grid, find_scans, is_path_list, open_scans
from neurocomp.data.tables import read_text
from neurocomp.errors import InputError, about, choose, listing, require_positive

FORMAT_VERSION = 1  # of the table that `neurocomp prf-fit` writes
_LABELS = {
    "voxel": ("voxels", "voxelid", "vertex", "id"),
    "roi": ("area", "region", "varea", "roiname", "visualarea"),
    "hemisphere": ("hemi",),
    "grid": (),
    "formatversion": (),
}
_PERCENT_SHARE = 0.05  # with fewer values above 1 than this, they may be faults among fractions


@dataclass(frozen=True, eq=False)
class PRFs:
    values: np.ndarray  # (4, voxels): x, y and σ in degrees, and R² as a fraction
    voxels: tuple[str, ...] | None
    rois: tuple[str, ...] | None
    notes: tuple[str, ...] = ()
    place: Voxels | None = None
    other_columns: dict[str, tuple[str, ...]] = field(default_factory=dict)  # if no `voxels`


def load_prfs(
    source: Any, convention: str = DEFAULT, degrees_per_pixel: float | None = None
) -> PRFs:
    """From `FILE[:NAME]`, a folder, pattern or list of maps, a DataFrame, a dict or an array."""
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
            columns, place = _read(source, name, {**tool.spellings, **_LABELS})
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
    return replace(prfs, place=place)


def _read(source: Any, convention: str, spellings: Spellings) -> tuple[Columns, Voxels | None]:
    required = CONVENTIONS[convention].required
    if paths := find_scans(source)[0]:
        return _from_maps(paths, spellings, required)
    if hasattr(source, "to_csv"):
        return columns_of_text(frame_as_text(source), spellings, required), None
    name, variables = None, source if isinstance(source, Mapping) else {"": np.asarray(source)}
    if isinstance(source, str | os.PathLike):
        path, name = split_name(source)
        if is_text_file(path):
            return columns_of_text(read_text(path), spellings, required), None
        variables = dict(flatten(read_variables(path)))
    return pick_columns(_fields(variables, name, convention), spellings, required), None


def _from_maps(
    paths: Sequence[Path], spellings: Spellings, required: Sequence[str]
) -> tuple[Columns, Voxels]:
    """A map's parameter is the last word of its file's name that is one."""
    known = {*spellings, *(key for others in spellings.values() for key in others)} - {"id", "grid"}
    scans, headings = [], []
    for scan in open_scans(paths):
        if words := [x for x in re.split(r"[\W_]", scan.name) if heading_key(x) in known]:
            if scan.n_volumes > 1:
                raise InputError(f"{scan.paths[0].name} holds {scan.n_volumes} maps, not one.")
            scans.append(scan)
            headings.append(words[-1])
    if not scans:
        raise MissingColumnError(f"Maps of {listing(required)} need a file each, named for them.")
    index = (grid := common_grid(scans)).everything()
    table = [(heading, scan.read(index)[0]) for heading, scan in zip(headings, scans, strict=True)]
    if isinstance(grid, Surface) and "" not in grid.vertices:
        table.append(("hemisphere", np.where(index >= RIGHT, "rh", "lh")))
    return pick_columns(table, spellings, required), Voxels(grid, index)


def _fields(variables: Mapping[str, Any], name: str | None, convention: str) -> list[Any]:
    """(heading, values): vectors, which may be fields of the struct `name`; or else one matrix."""
    tool = CONVENTIONS[convention]
    struct = name or next(
        (x for x in [tool.struct] if any(k.startswith(f"{x}.") for k in variables)), None
    )
    fields = [
        (re.sub(r".*\.(?!major$)", "", key), value)
        for key, value in variables.items()
        if struct is None or key.startswith(f"{struct}.")
    ]
    first = tool.required[0]
    if any(heading_key(heading) in (first, *tool.spellings[first]) for heading, _ in fields):
        return fields
    if convention not in (DEFAULT, "prfpy") or (len(fields) > 3 and not name):
        return fields or [(key, x) for key, x in variables.items()]
    matrix = pick_array(variables, name)
    widths = range(4, 16) if convention == "prfpy" else (3, 4)
    rows = next((x for x in (matrix.T, matrix) if len(x) in widths), None)
    if rows is None:
        raise MissingColumnError(f"pRFs are (voxels, 4): x, y, sigma and r2, not {matrix.shape}.")
    beside = [(heading, x) for heading, x in fields if np.shape(x) == rows.shape[1:]]
    return [*zip(["x", "y", "sigma", "r2"], [*rows[:3], *rows[3:][-1:]], strict=False), *beside]


def _convert(columns: Columns, tool: Convention, degrees_per_unit: float) -> PRFs:
    names, notes = [name for name in tool.spellings if name in columns], []
    columns.require_unit(
        ["x", "y", "sigma", "size", "eccentricity"], "pixels" if tool.in_pixels else "degrees"
    )
    columns.require_unit(["angle"], "degrees")
    v = dict(zip(names, columns.numbers(names), strict=True))
    if "hemisphere" in tool.required:
        sides = np.array([side[:1].casefold() for side in columns.text("hemisphere")])
        if not np.isin(sides, ["l", "r"]).all():
            raise InputError("A hemisphere is lh or rh.")
        v["hemisphere"] = sides == "r"
    with np.errstate(divide="ignore", invalid="ignore"):  # failed fits become NaN
        x, y, sigma = degrees_per_unit * np.array(tool.convert(v))
        if "r2" not in v and "rss" in v and "rawrss" in v:
            v["r2"] = 1 - v["rss"] / v["rawrss"]
        elif "r2" not in v:
            v["r2"] = np.ones_like(x)
            notes.append("The pRFs have no r2, so no voxel was removed for a poor fit.")
        elif tool.percent or _is_percent(
            v["r2"], f"{columns.headings['r2']}{columns.cells['r2'][0]}"
        ):
            v["r2"] /= 100
            notes.append("R² was read as percent.")
    if np.any(v.get("exponent", 1) < 1):
        notes.append("The pRFs are compressive, so their size is taken as sigma / √exponent.")
    values, rois = np.array([x, y, sigma, v["r2"]]), _rois(columns, tool)
    if "voxel" in columns and any(voxels := columns.text("voxel")):
        return PRFs(values, voxels, rois, tuple(notes))
    vectors = {k: x for k, x in columns.others.items() if isinstance(x, list) or np.ndim(x)}
    others = {k: as_text(x) for k, x in vectors.items() if np.ndim(x[:1]) == 1 and len(x) == len(y)}
    return PRFs(values, None, rois, tuple(notes), other_columns=others)


def _rois(columns: Columns, tool: Convention) -> tuple[str, ...] | None:
    if "roi" not in columns or not any(labels := columns.text("roi")):
        return None
    names = {str(k): name for k, name in atlas_names(tool.atlas).items()} if tool.atlas else {}
    whole = {label: label.removesuffix(".0") for label in set(labels)}
    return tuple(names.get(whole[label], whole[label]) for label in labels)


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
