"""A model's features that were computed elsewhere: an array (images, ...) for each layer."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from neurocomp.errors import InputError, choose, listing
from neurocomp.formats.arrays.hdf5 import LAYOUT_KEY, require_known_version
from neurocomp.formats.arrays.headers import read_headers
from neurocomp.formats.arrays.labels import image_labels, is_labels
from neurocomp.formats.arrays.reading import MAX_BYTES, is_array_file, read_flat, reading
from neurocomp.formats.tables.reading import read_text
from neurocomp.labelled.images import natural_key
from neurocomp.labelled.layouts import Layout
from neurocomp.storage.files import entries

_LISTS_OF_IMAGES = ("images.txt", "labels.txt", "file_names.txt", "filenames.txt")


@dataclass(frozen=True)
class StoredArray:
    """An array of numbers that is read only when it is needed."""

    shape: tuple[int, ...]
    load: Callable[[], np.ndarray]  # A large array is mapped into memory where its format allows.
    layout: Layout | None = None  # Only our own files state it.


@dataclass(frozen=True)
class StoredFeatures:
    """What a file or a folder of features holds."""

    layers: dict[str, StoredArray]  # each is (images, ...), in the file's order
    labels: tuple[str, ...] | None  # of the images
    files: tuple[Path, ...]  # all that it was read from
    unused: tuple[str, ...]  # the variables that are neither layers nor labels


def open_features(source: Any, name: str | None, n_images: int | None) -> StoredFeatures:
    """Find the layers of a file, a folder, an array or a dict of arrays, without reading them.

    `name` picks one variable. `n_images`, if it is known, tells a folder with a file for each image
    from one with a file for each layer.
    """
    files: list[Path] = []
    if not isinstance(source, os.PathLike):
        arrays = source if isinstance(source, Mapping) else {"features": source}
        variables = {str(key): _stored(_as_array(value)) for key, value in arrays.items()}
    elif (path := Path(source)).is_dir():
        files = sorted(_files_in(path), key=lambda x: natural_key(str(x.with_suffix(""))))
        variables = _of_folder(path, files, n_images)
    else:
        files, variables = [path], _of_file(path)
    numeric = {key: x for key, x in variables.items() if isinstance(x, StoredArray)}
    # A vector beside matrices describes the images, as their classes do. Alone, it is one unit.
    layers = {key: x for key, x in numeric.items() if len(x.shape) > 1} or numeric
    if name:
        layers = {(key := choose("variable", name, numeric)): numeric[key]}
    if not layers:
        raise InputError(f"It holds no array of numbers, only: {listing(variables) or 'nothing'}.")
    others = {
        k: x.load() if k in numeric else x
        for k, x in variables.items()
        if k not in layers and len(np.shape(x)) < 2
    }
    labels = _labels(others, {x.shape[0] for x in layers.values()})
    unused = [key for key, x in others.items() if not labels or not is_labels(key, x)]
    return StoredFeatures(layers, labels, tuple(files), tuple(unused))


def _labels(variables: Mapping[str, Any], sizes: set[int]) -> tuple[str, ...] | None:
    """The images' labels. A list of images that fits no layer is refused, and not passed over."""
    if labels := next(filter(None, (image_labels(variables, n) for n in sorted(sizes))), None):
        return labels
    for key, value in variables.items():
        is_list_of_images = is_labels(key, value) and any(
            x in key.lower() for x in ("image", "file")
        )
        if is_list_of_images:
            raise InputError(
                f"Its {key} names {len(set(value))} different images, but its arrays have "
                f"{listing(sorted(sizes))} rows. They need the images on their first axis."
            )
    return None


def _as_array(value: Any) -> np.ndarray:
    return np.asarray(value.detach().cpu().float() if hasattr(value, "detach") else value)


def _stored(value: Any) -> Any:
    """Wrap an array of numbers as a `StoredArray`. Text and single numbers stay as they are."""
    is_numeric = isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size > 1
    return StoredArray(value.shape, partial(np.asarray, value)) if is_numeric else value


def _of_file(path: Path) -> dict[str, Any]:
    """A file's variables by name, with each array of numbers as a `StoredArray`."""
    with reading(path):
        if path.suffix.lower() in (".h5", ".hdf5"):
            return _of_hdf5(path)
        if path.suffix.lower() == ".npz":
            return {
                name: StoredArray(x.shape, load) if x.dtype.kind in "biuf" and x.shape else load()
                for name, x in read_headers(path).items()
                for load in [partial(_npz_member, path, name, x.n_bytes)]
            }
    variables: dict[str, Any] = {}
    for name, value in read_flat(path).items():
        if isinstance(value, list) and all(np.ndim(x) > 1 for x in value):  # MATLAB's cells
            variables |= {f"{name}.{k}": _stored(x) for k, x in enumerate(value, 1)}
        else:
            variables[name] = _stored(value)
    return variables


def _npz_member(path: Path, name: str, n_bytes: int) -> np.ndarray:
    _require_readable(name, n_bytes)
    with reading(path), path.open("rb") as file:
        return np.load(file, allow_pickle=False)[name]


def _of_hdf5(path: Path) -> dict[str, Any]:
    import h5py

    def variables(group: h5py.Group, prefix: str) -> Iterator[tuple[str, Any]]:
        is_ordered = group.id.get_create_plist().get_link_creation_order()
        for key in group if is_ordered else sorted(group, key=natural_key):
            if isinstance(member := group[key], h5py.Group):
                yield from variables(member, "" if key == "layers" else f"{prefix}{key}.")
            elif member.dtype.kind in "biuf" and member.shape:
                stated = member.attrs.get(LAYOUT_KEY)
                layout = msgspec.json.decode(stated, type=Layout) if stated else None
                load = partial(_hdf5_member, path, member.name)
                yield prefix + key, StoredArray(member.shape, load, layout)
            else:
                yield prefix + key, member[()]

    with h5py.File(path, "r") as file:
        require_known_version(file)
        lists = {key: x for key, x in file.attrs.items() if np.ndim(x) == 1}
        return lists | dict(variables(file, ""))


def _hdf5_member(path: Path, name: str) -> np.ndarray:
    import h5py

    with reading(path), h5py.File(path, "r") as file:
        member = file[name]
        if offset := member.id.get_offset():  # It is stored in one piece, and not compressed.
            return np.asarray(np.memmap(path, member.dtype, "r", offset, member.shape))
        _require_readable(name, member.nbytes)
        return member[()]


def _require_readable(name: str, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise InputError(
            f"Its {name} takes {n_bytes / 1e9:,.0f} GB, and the limit is {MAX_BYTES / 1e9:g}. "
            "Save it as uncompressed HDF5, which is read in parts."
        )


def _files_in(folder: Path) -> Iterator[Path]:
    """The files of arrays and the lists of images in a folder and below it, less hidden ones."""
    for path in (x for x in entries(folder) if not x.name.startswith(".")):
        if path.is_dir():
            yield from _files_in(path)
        elif is_array_file(path) or path.name.lower() in _LISTS_OF_IMAGES:
            yield path


def _of_folder(folder: Path, files: list[Path], n_images: int | None) -> dict[str, Any]:
    """The variables of a folder that has a file for each layer, or one for each image."""
    contents = {path: _of_file(path) for path in files if is_array_file(path)}
    if _is_by_image(contents, n_images):
        return _stacked(contents)
    variables: dict[str, Any] = {}
    for path in files:
        stem = path.relative_to(folder).with_suffix("").as_posix()
        if path not in contents:
            lines = [x.strip() for x in read_text(path).splitlines() if x.strip()]
            variables[f"{stem}.txt"] = np.array(lines)
            continue
        matrices = [key for key, x in contents[path].items() if len(np.shape(x)) > 1]
        for key, value in contents[path].items():
            is_all = matrices == [key] or len(contents[path]) == 1
            if (title := stem if is_all else f"{stem}.{key}") in variables:
                raise InputError(f"Several of its files are named {stem}. Keep one.")
            variables[title] = value
    return variables


def _shapes(variables: Mapping[str, Any]) -> list[tuple[int, ...]]:
    return [x.shape for x in variables.values() if isinstance(x, StoredArray)]


def _is_by_image(contents: Mapping[Path, Mapping[str, Any]], n_images: int | None) -> bool:
    """Whether each file holds one image's features, and not one layer's."""
    shapes = [shape for variables in contents.values() for shape in _shapes(variables)]
    rows = {shape[0] for shape in shapes if len(shape) > 1}
    could_be_layers = len(rows) == 1 and min(rows) > 2 and n_images in (None, *rows)
    is_uniform = len({tuple(sorted(_shapes(x))) for x in contents.values()}) == 1
    could_be_images = is_uniform and len(contents) > 2 and n_images in (None, len(contents))
    if could_be_layers and could_be_images:
        raise InputError(
            f"Its {len(contents)} files of shape {shapes[0]} could each be a layer or an image. "
            "Give the --images too, or save all layers in one .npz or .h5 file."
        )
    return could_be_images or (len(contents) == n_images and not could_be_layers and bool(shapes))


def _stacked(contents: Mapping[Path, Mapping[str, Any]]) -> dict[str, Any]:
    """Stack each layer over the files of single images, which are labelled by their names."""
    by_file = [
        {"features" if path.suffix.lower() == ".npy" else key: x for key, x in variables.items()}
        for path, variables in contents.items()
    ]

    def stack(key: str, shape: tuple[int, ...]) -> np.ndarray:
        _require_readable(key, 4 * math.prod(shape))
        return np.array([variables[key].load() for variables in by_file]).reshape(shape)

    layers: dict[str, Any] = {}
    for key, first in by_file[0].items():
        if isinstance(first, StoredArray):
            shapes = [getattr(variables.get(key), "shape", None) for variables in by_file]
            if odd := [
                x.name for x, shape in zip(contents, shapes, strict=True) if shape != first.shape
            ]:
                raise InputError(
                    f"Each image needs {key} in one shape, {first.shape}, and {listing(odd, 4)} "
                    "differ. Pool them to one shape before you save them."
                )
            each = first.shape[1:] if first.shape[0] == 1 else first.shape  # A batch of one.
            shape = (len(by_file), *each)
            layers[key] = replace(first, shape=shape, load=partial(stack, key, shape))
    return layers | {"files": np.array([path.stem for path in contents])}
