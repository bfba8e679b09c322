"""A user's own salience maps: a folder with a file for each image, named like the image."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import ImageOps

from neurocomp.errors import InputError, about
from neurocomp.formats.arrays.reading import pick_array, read_flat
from neurocomp.labelled.alignment import label_key, label_keys, positions
from neurocomp.labelled.images import SUFFIXES, in_folder
from neurocomp.storage.bit_depths import is_deep, samples_of
from neurocomp.storage.image_files import opened

_ARRAY_SUFFIXES = (".npy", ".npz", ".mat")


def find_maps(folder: Path, labels: Sequence[str]) -> list[Path]:
    """Find the map of each image label in a folder. An array is preferred to a picture."""
    paths = in_folder(folder, (*_ARRAY_SUFFIXES, *SUFFIXES), "map")
    arrays = {label_key(path.stem) for path in paths if path.suffix.lower() in _ARRAY_SUFFIXES}
    paths = [
        x for x in paths if x.suffix.lower() in _ARRAY_SUFFIXES or label_key(x.stem) not in arrays
    ]
    keys = label_keys([path.stem for path in paths], str(folder), "map")
    return [paths[k] for k in positions(keys, str(folder), [*map(label_key, labels)], "the images")]


def read_map(path: Path, size: tuple[int, int]) -> np.ndarray:
    """Read a map as float32 (height, width), scaled to a maximum of 1.

    It must have the proportions of its image, whose `size` is (width, height), but may have another
    resolution. A natural-log density is exponentiated.
    """
    with about(path):
        if path.suffix.lower() in _ARRAY_SUFFIXES:
            values = pick_array(read_flat(path), None).astype(float)
        else:
            values = _grey_values(path)
        if np.isnan(values).any() or values.max() == np.inf:
            raise InputError("The map has values that are missing or infinite.")
        if values.min() < 0:
            if values.max() > 0 or not np.isclose(np.exp(values).sum(), 1, atol=0.01):
                raise InputError("The map has negative values, and is not a natural-log density.")
            values = np.exp(values)
        (h, w), (width, height) = values.shape, size
        if abs(h * width - w * height) > max(size) + 0.04 * w * height:  # beyond a cell's rounding
            raise InputError(f"The map is {w} × {h}, which is not the shape of {width} × {height}.")
    return np.ascontiguousarray(values / (values.max() or 1), np.float32)


def _grey_values(path: Path) -> np.ndarray:
    """Read a picture's grey levels, (height, width), at its full depth. Colour is refused."""
    with opened(path) as image:
        if not is_deep(image):
            rgb, white = np.asarray(ImageOps.exif_transpose(image).convert("RGB"), float), 255.0
        elif image.mode.startswith("RGB"):
            rgb = samples_of(image).astype(float)
            white = rgb.max()
        else:  # grey of more than 8 bits, all of which count
            return np.asarray(ImageOps.exif_transpose(image), dtype=float)
    if np.ptp(rgb, axis=2).max() > white * 8 / 255:
        raise InputError("The map is in colour, which hides its values. Save it grey, or as .npy.")
    return rgb.mean(axis=2)
