"""The columns of pRFs from brain images, one for each parameter and named for it."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from neurocomp.errors import InputError, listing
from neurocomp.formats.prfs.conventions import Convention, is_signed
from neurocomp.formats.scans.hemispheres import in_right_hemisphere
from neurocomp.formats.scans.reading import Scan, common_voxels, open_scans
from neurocomp.formats.tables.columns import MissingColumnError, Spellings, heading_key
from neurocomp.labelled.grids import RIGHT, Surface, Voxels
from neurocomp.labelled.identity import stem_of

_SURFACE_AREA = re.compile(r"[lr]h\.area(\..*)?")  # FreeSurfer's mm² of each vertex
_NO_MAPS = ("voxel", "hemisphere", "subject", "grid", "formatversion")


def columns_of_maps(
    paths: Sequence[Path], spellings: Spellings, tool: Convention
) -> tuple[list[tuple[str, np.ndarray]], Voxels]:
    """Read each pRF parameter from the brain image that is named for it.

    Returns (heading, values) for each parameter, with values of shape (voxels,), and the voxels'
    place. Files that are named for no parameter are not opened.
    """
    maps = _maps_by_column(paths, spellings, tool.prefix)
    if not maps:
        raise MissingColumnError(
            f"Maps of {listing(tool.required)} need a file each, named for them."
        )
    place = common_voxels([scan for _, scan in maps.values()])
    values = {column: scan.read(place.index)[0] for column, (_, scan) in maps.items()}

    is_right = None
    if isinstance(place.grid, Surface):
        is_right = None if "" in place.grid.vertices else place.index >= RIGHT
    elif tool.mirrored and values.keys() >= set(tool.required):
        # A volume is 0 outside the visual areas, where a voxel has neither pRF nor hemisphere.
        fitted = np.flatnonzero((values["eccentricity"] > 0) | (values["sigma"] > 0))
        place, values = place[fitted], {column: x[fitted] for column, x in values.items()}
        if len(fitted) and not is_signed(values["angle"]):
            is_right = in_right_hemisphere(place, maps["angle"][1].paths[0])
    table = [(heading, values[column]) for column, (heading, _) in maps.items()]
    if is_right is not None:
        table.append(("hemisphere", np.where(is_right, "rh", "lh")))
    return table, place


def _maps_by_column(
    paths: Sequence[Path], spellings: Spellings, prefix: str
) -> dict[str, tuple[str, Scan]]:
    """For each column, find its heading and its scan.

    The heading is the last word of the file's name that is a spelling of some column.
    """
    columns = {
        key: column
        for column, others in spellings.items()
        if column not in _NO_MAPS
        for key in (column, *others)
    }
    files: dict[str, dict[Path, str]] = {}
    for path in paths:
        words = [x for x in re.split(r"[\W_]", stem_of(path)) if heading_key(x) in columns]
        if words and not _SURFACE_AREA.fullmatch(path.name):
            files.setdefault(columns[heading_key(words[-1])], {})[path] = words[-1]
    maps = {}
    for column, headings in files.items():
        # NSD keeps the R² of its GLM, R2, in one folder with prf_R2.
        marked = [path for path in headings if prefix in path.name.casefold()]
        scan, *others = open_scans(marked or [*headings])
        if others:
            names = listing(x.paths[0].name for x in (scan, *others))
            raise InputError(
                f"Each of {names} could be the column {column}. Give a pattern that matches one."
            )
        if scan.n_volumes > 1:
            raise InputError(f"{scan.paths[0].name} holds {scan.n_volumes} maps, not one.")
        maps[column] = headings[scan.paths[0]], scan
    return maps
