"""Which voxels to use, and the area that each lies in: from masks, or from an atlas."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurocomp.errors import InputError, about, choose, listing
from neurocomp.formats.scans.reading import Scan, find_scans, open_scans
from neurocomp.formats.tables.columns import read_columns
from neurocomp.labelled.areas import AREAS, area_of, choose_area, voxels_in
from neurocomp.labelled.grids import Surface, Voxels, require_same_grid

# The names of each atlas's areas, in the order of their numbers, which count from 1.
ATLASES = {
    "benson": "V1 V2 V3 hV4 VO1 VO2 LO1 LO2 TO1 TO2 V3b V3a",
    "nsd": "V1v V1d V2v V2d V3v V3d hV4",
    "wang": "V1v V1d V2v V2d V3v V3d hV4 VO1 VO2 PHC1 PHC2 TO2 TO1 LO2 LO1 V3B V3A "
    "IPS0 IPS1 IPS2 IPS3 IPS4 IPS5 SPL1 FEF",
}
_MOST_AREAS = 2000
_OUTLINE = "other"  # the label within a mask of the whole brain or cortex
_OUTLINES = re.compile(r"brain|ribbon|cortex|gr[ae]y|(?<![a-z])gm(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Mask:
    """The voxels to analyse, and the area that each lies in."""

    place: Voxels
    rois: tuple[str, ...]  # the area of each voxel; empty if several areas claim it
    notes: tuple[str, ...] = ()

    @property
    def names_areas(self) -> bool:
        """Whether the mask tells areas apart or is of a known area, and is no mere outline."""
        labels = set(self.rois) - {_OUTLINE}
        return len(labels) > 1 or any(area_of(label) in AREAS for label in labels)

    def only(self, roi: str) -> Mask:
        """Keep only the voxels of one area, or of one part of it, such as V1 or V1d."""
        hint = ""
        if all(label.isdigit() for label in set(self.rois)):
            hint = f"Name its numbers by --mask FILE:ATLAS, for {listing(ATLASES)}."
        inside = np.flatnonzero(voxels_in(choose_area(roi, self.rois, "ROI", hint), self.rois))
        return Mask(self.place[inside], tuple(self.rois[k] for k in inside), self.notes)


def load_mask(source: Any) -> Mask:
    """Read a mask from FILE[:ATLAS], or from all files of a folder or pattern together.

    It holds the voxels whose value is above 0. Their areas are named by ATLAS, by a table of labels
    in or beside the file, or by the file's name.
    """
    if isinstance(source, np.ndarray):
        raise InputError("A mask is a file of NIfTI, GIFTI or MGZ, and not an array.")
    paths, atlas = find_scans(source)
    if not paths:
        raise InputError(f"The mask {source} is missing, or is not NIfTI, GIFTI or MGZ.")
    scans = open_scans(paths)
    require_same_grid({str(scan.paths[0]): scan.grid for scan in scans})
    grid = scans[0].grid
    if isinstance(grid, Surface):
        sides = {
            k: n for x in scans if isinstance(x.grid, Surface) for k, n in x.grid.vertices.items()
        }
        grid = Surface(dict(sorted(sides.items())))
    rois: dict[int, str] = {}
    for scan in scans:
        with about(scan.paths[0]):
            for voxel, name in _labelled_voxels(scan, atlas):
                if (other := rois.setdefault(voxel, name)) == _OUTLINE:
                    rois[voxel] = name
                elif name not in (other, _OUTLINE):
                    rois[voxel] = area_of(name) if area_of(name) == area_of(other) else ""
    if not rois:
        raise InputError(f"The mask {source} is empty.")
    index = sorted(rois)
    n_shared = sum(not name for name in rois.values())
    notes = (f"{n_shared} voxels lie in several areas, and count for none.",) if n_shared else ()
    return Mask(Voxels(grid, np.array(index)), tuple(rois[k] for k in index), notes)


def atlas_names(atlas: str) -> dict[int, str]:
    """The name of each area of an atlas, by its number."""
    return dict(enumerate(ATLASES[choose("atlas", atlas, ATLASES)].split(), 1))


def _labelled_voxels(scan: Scan, atlas: str | None) -> list[tuple[int, str]]:
    """The index and the area of each voxel that is above 0 in one scan."""
    if scan.n_volumes > 1:
        raise InputError(f"A mask has one volume, not {scan.n_volumes}.")
    index = scan.grid.everything()
    [values] = scan.read(index)
    inside = values > 0  # NSD marks what is not cortex as -1
    numbers = values[inside].round().astype(int)
    kinds = np.unique(numbers).tolist()
    if not np.allclose(values[inside], numbers, rtol=0, atol=1e-3) or len(kinds) > _MOST_AREAS:
        raise InputError("It is neither a binary mask nor an atlas of whole numbers. Threshold it.")
    names = atlas_names(atlas) if atlas else _stored_names(scan)
    if atlas and (unknown := set(kinds) - names.keys()):
        raise InputError(f"The {atlas} atlas has no area {listing(sorted(unknown))}.")
    if not names and len(kinds) == 1:
        names = {kinds[0]: _area_in_name(scan.name)}
    areas = [names.get(number, str(number)) for number in numbers.tolist()]
    return [*zip(index[inside].tolist(), areas, strict=True)]


def _area_in_name(name: str) -> str:
    """The visual area that a binary mask's name mentions, or else the name itself.

    A mask of the whole brain or cortex gets the label `_OUTLINE`.
    """
    joined = re.sub(r"(v3|lo)[-_](?=(ab?|b|1|2)(?![a-z0-9]))", r"\1", name, flags=re.I)
    areas = [word for word in re.split(r"[\W_]", joined) if area_of(word) in AREAS]
    if _OUTLINES.search(name) and all(map(str.islower, areas)):  # as in brainmask_v2
        return _OUTLINE
    return areas[0] if len(areas) == 1 else name


def _stored_names(scan: Scan) -> dict[int, str]:
    """The areas' names by number, from a BIDS table beside the scan or GIFTI's label table."""
    if (path := scan.paths[0].with_name(f"{scan.name}.tsv")).is_file():
        with about(path.name):
            table = read_columns(path, {"index": (), "name": ()}, ("index", "name"))
            rows = zip(table.numbers(["index"])[0], table.text("name"), strict=True)
            return {int(number): name for number, name in rows if name and np.isfinite(number)}
    tables = [x.labeltable.get_labels_as_dict() for x in scan.images if hasattr(x, "labeltable")]
    names = {key: name for table in tables for key, name in table.items()}
    if any(area_of(name) != area_of(names[key]) for x in tables for key, name in x.items() if key):
        raise InputError("Its hemispheres number their areas differently. Give one at a time.")
    return names
