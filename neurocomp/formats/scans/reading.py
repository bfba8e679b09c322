"""Read and write NIfTI, GIFTI, MGZ and curv files. A surface has a file for each hemisphere."""

import math
import os
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import numpy as np

from neurocomp.errors import InputError, listing
from neurocomp.formats.arrays.reading import matches, name_splits
from neurocomp.formats.scans.morph import is_morph_file
from neurocomp.labelled.grids import RIGHT, Grid, Surface, Volume, Voxels, require_same_grid
from neurocomp.labelled.identity import SCAN_SUFFIX, stem_of
from neurocomp.labelled.images import natural_key
from neurocomp.storage.files import atomic, entries

_HEMISPHERE = re.compile(r"(?<![a-z0-9])(?:hemi-)?([lr]h?|left|right)(?![a-z0-9])", re.IGNORECASE)
# The most voxels, and the most values, in one file. A head at 0.4 mm fits.
MAX_GRID, MAX_VALUES = 150_000_000, 20_000_000_000
_STRUCTURE_KEY = "AnatomicalStructurePrimary"  # in GIFTI's metadata
_STRUCTURES = {"lh": "CortexLeft", "rh": "CortexRight"}
_MILLIMETRES = {"meter": 1000, "micron": 1e-3}
_VALUES_AT_ONCE = 20_000_000


@dataclass(frozen=True, eq=False)
class Scan:
    """One image of the brain, with one volume or many. Values are read when asked for."""

    name: str  # its files' name, without suffix and hemisphere
    paths: tuple[Path, ...]
    grid: Grid
    n_volumes: int
    images: tuple[Any, ...]  # nibabel's image for each path

    def read(self, index: np.ndarray) -> np.ndarray:
        """Read the voxels at these indices of the grid, as float32 (volumes, voxels)."""
        values = np.empty((self.n_volumes, len(index)), np.float32)
        sides = self.grid.vertices if isinstance(self.grid, Surface) else [""]
        for path, image, side in zip(self.paths, self.images, sides, strict=True):
            here = np.flatnonzero((index >= RIGHT) == (side == "rh"))
            with _reading(path):
                for first, block in _blocks(image, index[here] % RIGHT):
                    values[first : first + len(block), here] = block
        return values


def find_scans(source: Any) -> tuple[list[Path], str | None]:
    """The brain images that FILE, FOLDER or a PATTERN names, if any, and the NAME after a colon.

    A list of such paths is one source, as a pattern's matches are, and keeps its order.
    """
    if is_path_list(source):
        return _find_listed(source)
    if isinstance(source, str | os.PathLike):
        for path, name in name_splits(source):
            candidates = entries(path) if path.is_dir() else matches(path)
            if scans := [x for x in candidates if is_scan(x)]:
                return sorted(scans, key=lambda x: natural_key(str(x))), name
            if path.is_dir():
                raise InputError(f"{path} holds no NIfTI, GIFTI or MGZ file.")
    return [], None


def is_scan(path: Path) -> bool:
    """Whether a file is a brain image, by its name or by how it begins."""
    return not path.name.startswith(".") and bool(
        SCAN_SUFFIX.search(path.name) or is_morph_file(path)
    )


def is_path_list(source: Any) -> bool:
    """Whether a value is a list or tuple of one or more paths."""
    return (
        isinstance(source, list | tuple)
        and len(source) > 0
        and all(isinstance(item, str | os.PathLike) for item in source)
    )


def _find_listed(sources: Sequence[Any]) -> tuple[list[Path], str | None]:
    groups, names = zip(*map(find_scans, sources), strict=True)
    others = [source for source, paths in zip(sources, groups, strict=True) if not paths]
    if others and len(sources) > 1:
        raise InputError(
            "Several files make one input only if all are brain images. "
            f"These are missing, or are not: {listing(others)}."
        )
    if len(set(names)) > 1:
        raise InputError(f"{listing(sources)} make one input, so give them one name after a colon.")
    return [path for paths in groups for path in paths], names[0]


def open_scans(paths: Sequence[Path]) -> list[Scan]:
    """Open brain images in the order given. The two hemispheres of a surface become one scan."""
    groups: dict[tuple[Path, str], list[tuple[Path, Any, Grid, int]]] = {}
    for path in paths:
        image, grid, n_volumes = _open(path)
        folder, name = path.parent, stem_of(path)
        if isinstance(grid, Surface):
            name = re.sub(r"([._-])[._-]", r"\1", _HEMISPHERE.sub("", name)).strip("._-")
            folder = folder.parent if is_hemisphere(folder.name) else folder
        groups.setdefault((folder, name), []).append((path, image, grid, n_volumes))
    scans = []
    for (_, name), files in groups.items():
        files.sort(key=lambda file: str(file[2]))  # by grid, which puts lh before rh
        scan_paths, images, grids, lengths = zip(*files, strict=True)
        sides = {k: n for x in grids if isinstance(x, Surface) for k, n in x.vertices.items()}
        if len(files) > 1 and ([*sides] != ["lh", "rh"] or len(files) > 2):
            raise InputError(f"These are one scan, given more than once: {listing(scan_paths)}.")
        if len(set(lengths)) > 1:
            raise InputError(
                f"{listing(scan_paths)} differ in their numbers of volumes: {listing(lengths)}."
            )
        grid = Surface(sides) if sides else grids[0]
        scans.append(Scan(name, scan_paths, grid, lengths[0], images))
    return scans


def is_hemisphere(name: str) -> bool:
    """Whether a whole name, such as a folder's, is that of a hemisphere: lh, R or hemi-L."""
    return bool(_HEMISPHERE.fullmatch(name))


def hemisphere_in_name(path: Path) -> str:
    """The hemisphere, `lh` or `rh`, in the file's name or else its folder's. Empty if none."""
    words = _HEMISPHERE.findall(path.name) or _HEMISPHERE.findall(path.parent.name)
    return f"{max(words, key=len)[0].lower()}h" if words else ""


def nifti_units(image: Any) -> tuple[str, str]:
    """nibabel's names for the units of space and of time, which only NIfTI can state."""
    with suppress(AttributeError, KeyError):  # another format, or a code that NIfTI lacks
        return image.header.get_xyzt_units()
    return "unknown", "unknown"


def common_voxels(scans: Sequence[Scan], within: Voxels | None = None, what: str = "") -> Voxels:
    """The voxels of the grid that all scans share, or those `within`, which messages call `what`.

    Different grids, or a missing hemisphere, are refused.
    """
    require_same_grid({str(scan.paths[0]): scan.grid for scan in scans})
    if lone := [x.paths[0] for x in scans if len(x.paths) < max(len(y.paths) for y in scans)]:
        raise InputError(f"The other hemisphere of {listing(lone)} is missing.")
    place = Voxels(grid := scans[0].grid, grid.everything())
    return place[place.shared(within, (str(scans[0].paths[0]), what))[0]] if within else place


# The patterns of the file names that `write_maps` may write.
MAP_FILES = ("{}.nii.gz", "{}.func.gii", "lh.{}.func.gii", "rh.{}.func.gii")


def write_maps(folder: Path, name: str, place: Voxels, values: np.ndarray) -> list[str]:
    """Write values, (voxels,) or (maps, voxels), as NIfTI or GIFTI, and return the files' names.

    The values lie at `place`, and every other voxel of its grid is NaN.
    """
    images = as_images(place, values)
    for pattern, image in images.items():
        with atomic(folder / pattern.format(name)) as partial:
            image.to_filename(partial)
    return [pattern.format(name) for pattern in images]


def as_images(place: Voxels, values: np.ndarray) -> Mapping[str, Any]:
    """Build the nibabel images that `write_maps` writes, keyed by their pattern in MAP_FILES."""
    import nibabel as nib

    if isinstance(grid := place.grid, Volume):
        full = np.full((*grid.shape, *values.shape[:-1]), np.nan, np.float32)
        full[np.unravel_index(place.index, grid.shape)] = values.T
        image = nib.Nifti1Image(full, grid.matrix)
        image.header.set_xyzt_units("mm")
        return {"{}.nii.gz": image}
    images = {}
    for side, n in grid.vertices.items():
        here = (place.index >= RIGHT) == (side == "rh")
        full = np.full((len(np.atleast_2d(values)), n), np.nan, np.float32)
        full[:, place.index[here] % RIGHT] = values[..., here]
        arrays = [nib.gifti.GiftiDataArray(x) for x in full]
        meta = nib.gifti.GiftiMetaData({_STRUCTURE_KEY: _STRUCTURES[side]} if side else {})
        pattern = f"{side}.{{}}.func.gii".lstrip(".")
        images[pattern] = nib.gifti.GiftiImage(darrays=arrays, meta=meta)
    return images


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn whatever nibabel raises for a bad file into an `InputError` that names it."""
    from nibabel.filebasedimages import ImageFileError
    from nibabel.spatialimages import HeaderDataError

    damaged = (ImageFileError, HeaderDataError, OSError, EOFError, ExpatError, zlib.error)
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"There is too little memory to read {path}.") from error
    except (*damaged, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or not a brain image ({error}).") from error


def _open(path: Path) -> tuple[Any, Grid, int]:
    """Open one file, and return nibabel's image, its grid and its number of volumes."""
    import nibabel as nib

    side = hemisphere_in_name(path)
    with _reading(path):
        if not SCAN_SUFFIX.search(path.name):
            values = nib.freesurfer.read_morph_data(path).astype(np.float32)
            column = nib.MGHImage(values[:, None, None], np.eye(4))
            return column, Surface({side: len(values)}), 1
        if path.suffix.lower() == ".gii":
            image: Any = nib.load(path)
            stated = [part.meta.get(_STRUCTURE_KEY) for part in (image, *image.darrays)]
            side = next((x for x, structure in _STRUCTURES.items() if structure in stated), side)
            n_vertices, n_maps = np.column_stack([x.data for x in image.darrays]).shape
            return image, Surface({side: n_vertices}), n_maps
        image = nib.load(path, keep_file_open=path.suffix.lower() == ".gz")
    if isinstance(image, nib.Cifti2Image):
        raise InputError(f"{path} is CIFTI. Split it with `wb_command -cifti-separate`.")
    if len(image.shape) > 4:
        raise InputError(f"{path} has {len(image.shape)} axes, where 3 or 4 are expected.")
    *shape, n_volumes = map(int, (*image.shape, 1, 1, 1)[:4])
    if math.prod(shape) > MAX_GRID or math.prod(shape) * n_volumes > MAX_VALUES:
        limits = f"{MAX_GRID:,} voxels and {MAX_VALUES:,} values"
        raise InputError(f"{path} has the shape {image.shape}. The limits are {limits}.")
    if (side or isinstance(image, nib.MGHImage)) and sorted(shape)[1] == 1:
        return image, Surface({side: max(shape)}), n_volumes
    affine = image.affine[:3] * _MILLIMETRES.get(nifti_units(image)[0], 1)
    return image, Volume(tuple(shape), tuple(affine.ravel().tolist())), n_volumes


def _blocks(image: Any, index: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Read an image's voxels at `index` a block of volumes at a time, to save memory.

    Yields the number of each block's first volume, and its values, (volumes, voxels).
    """
    if hasattr(image, "darrays"):
        yield 0, np.column_stack([x.data[index] for x in image.darrays]).T
    elif len(image.shape) < 4:
        yield 0, np.asarray(image.dataobj).reshape(1, -1)[:, index]
    else:
        shape = image.shape[:3]
        stored = np.ravel_multi_index(np.unravel_index(index, shape), shape, order="F")
        step = max(1, _VALUES_AT_ONCE // int(np.prod(shape)))
        for first in range(0, image.shape[3], step):
            block = image.dataobj[..., first : first + step].T
            yield first, block.reshape(len(block), -1)[:, stored]
