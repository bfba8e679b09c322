"""Find the layers and the images' names in a file or a folder of features."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.errors import InputError, choose, listing
from neurocomp.formats.arrays.hdf5 import as_text
from neurocomp.formats.arrays.labels import image_labels
from neurocomp.formats.arrays.reading import is_array_file
from neurocomp.formats.features.single_images import are_images, stacked
from neurocomp.formats.features.variables import StoredArray, variables_in_memory, variables_of_file
from neurocomp.formats.tables.reading import read_text
from neurocomp.labelled.images import SUFFIXES, natural_key
from neurocomp.storage.files import entries

_IMAGE_WORDS = (
    r"(image|img|file|stim|stimulus|stimuli|path|condition)s?_?(name|id|path|file|list)?s?"
)
_OF_IMAGES = re.compile(rf"(?i)(^|[._/]){_IMAGE_WORDS}(\.txt)?$")
_OF_ROWS = re.compile(r"(?i)(^|[._/])(name|id|label)s?(\.txt)?$")  # Labels may be classes, too.
_THINGSVISION_LIST = "file_names.txt"


@dataclass(frozen=True)
class StoredFeatures:
    """What a file or a folder of features holds."""

    layers: dict[str, StoredArray]  # each is (images, ...), in the file's order
    labels: tuple[str, ...] | None  # of the images
    files: tuple[Path, ...]  # all that it was read from
    unused: tuple[str, ...]  # the variables that are neither layers nor labels


def open_features(source: Any, name: str | None, n_images: int | None) -> StoredFeatures:
    """Find the layers of a file, a folder, an array or a dict of arrays, without reading them.

    `name` picks one variable. `n_images`, if it is known, tells features that were saved image by
    image from those that were saved layer by layer.
    """
    files: list[Path] = []
    if not isinstance(source, os.PathLike):
        variables = _by_layer(variables_in_memory(source), n_images)
    elif (path := Path(source)).is_dir():
        files = sorted(_files_in(path), key=lambda x: natural_key(str(x.with_suffix(""))))
        variables = _of_folder(path, files, n_images)
    else:
        files, variables = [path], _by_layer(variables_of_file(path), n_images)
        if path.suffix.lower() == ".npy" and (names := path.with_name(_THINGSVISION_LIST)).exists():
            files.append(names)
            variables[names.name] = _lines(names)
    layers = _layers(variables, name)
    vectors = {
        key: np.ravel(x.load() if isinstance(x, StoredArray) else x)
        for key, x in variables.items()
        if key not in layers and _is_vector(x)
    }
    used, labels = _labels(vectors, {x.shape[0] for x in layers.values()})
    unused = [] if name else [key for key in variables if key not in layers and key not in used]
    return StoredFeatures(layers, labels, tuple(files), tuple(unused))


def _is_vector(value: Any) -> bool:
    """Whether a variable is a list, or an array with one long axis, such as MATLAB's column."""
    shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
    return bool(shape) and math.prod(shape) == max(shape)


def _layers(variables: Mapping[str, Any], name: str | None) -> dict[str, StoredArray]:
    """The variables that are layers: the matrices of floats, or else the nearest thing to them.

    Beside those, vectors and integers describe the images, as classes or a tokenizer's ids do.
    """
    numeric = {key: x for key, x in variables.items() if isinstance(x, StoredArray)}
    if not numeric:
        raise InputError(f"It holds no array of numbers, only: {listing(variables) or 'nothing'}.")
    if name:
        return {(key := choose("variable", name, numeric)): numeric[key]}
    matrices = {key: x for key, x in numeric.items() if not _is_vector(x)}
    units = {key: x for key, x in numeric.items() if not _OF_IMAGES.search(key)}
    return (
        {k: x for k, x in matrices.items() if x.dtype.kind == "f"} or matrices or units or numeric
    )


def _labels(
    vectors: dict[str, np.ndarray], sizes: set[int]
) -> tuple[list[str], tuple[str, ...] | None]:
    """The variables that name the images, and those names. Each layer has one of `sizes` rows.

    Variables that are named for images, or hold file names, come before any other text.
    """
    texts = {key: np.array(as_text(x)) for key, x in vectors.items() if len(x) > 2}
    sure = [k for k, x in texts.items() if _OF_IMAGES.search(k) or x[0].lower().endswith(SUFFIXES)]
    likely = [*filter(_OF_ROWS.search, texts)]
    other = [key for key in texts if vectors[key].dtype.kind in "OSU"]
    for keys in (sure, likely, other):
        # Another variable with the same names must have them in the same order.
        twins = [k for k in other if any({*texts[k]} == {*texts[key]} for key in keys)]
        for n in sorted(sizes):
            if labels := image_labels({key: texts[key] for key in keys + twins}, n):
                return keys, labels
        if sure:
            raise InputError(
                f"Its {sure[0]} names {len(set(texts[sure[0]]))} different images, but its arrays "
                f"have {listing(sorted(sizes))} rows. They need the images on their first axis."
            )
    return [], None


def _by_layer(variables: dict[str, Any], n_images: int | None) -> dict[str, Any]:
    """The variables of one file. If it has an array for each image, they are stacked."""
    pieces = {k: {"features": x} for k, x in variables.items() if isinstance(x, StoredArray)}
    has_rows = any(
        not _is_vector(x) and n_images in (None, x.shape[0])
        for p in pieces.values()
        for x in p.values()
    )
    return stacked(pieces) if not has_rows and are_images(pieces, n_images) else variables


def _files_in(folder: Path) -> Iterator[Path]:
    """The files of arrays and the lists of images in a folder and below it, less hidden ones."""
    for path in (x for x in entries(folder) if not x.name.startswith(".")):
        is_list = _OF_IMAGES.search(path.name) or _OF_ROWS.search(path.name)
        if path.is_dir():
            yield from _files_in(path)
        elif is_array_file(path) or (path.suffix.lower() == ".txt" and is_list):
            yield path


def _lines(path: Path) -> np.ndarray:
    return np.array([line.strip() for line in read_text(path).splitlines() if line.strip()])


def _of_folder(folder: Path, files: list[Path], n_images: int | None) -> dict[str, Any]:
    """The variables of a folder that has a file for each layer, or one for each image."""
    contents = {x.relative_to(folder): variables_of_file(x) for x in files if is_array_file(x)}
    # If the files' names recur, each subfolder is a layer. Otherwise the subfolders are classes.
    has_layer_folders = len({path.stem for path in contents}) < len(contents)
    pieces: dict[str, dict[str, StoredArray]] = defaultdict(dict)
    for path, content in contents.items():
        for key, value in content.items():
            if isinstance(value, StoredArray):
                words = [*path.parent.parts] if has_layer_folders else []
                words += [] if path.suffix.lower() == ".npy" else [key]
                pieces[path.stem][".".join(words) or "features"] = value
    if are_images(pieces, n_images):
        return stacked(pieces)
    lists = [path for path in files if not is_array_file(path)]
    variables: dict[str, Any] = {x.relative_to(folder).as_posix(): _lines(x) for x in lists}
    for path, content in contents.items():
        stem = path.with_suffix("").as_posix()
        matrices = [
            k for k, x in content.items() if isinstance(x, StoredArray) and not _is_vector(x)
        ]
        for key, value in content.items():
            is_whole_file = matrices == [key] or len(content) == 1
            if (title := stem if is_whole_file else f"{stem}.{key}") in variables:
                raise InputError(f"Several of its files are named {stem}. Keep one.")
            variables[title] = value
    return variables
