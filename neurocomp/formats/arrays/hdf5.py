"""Our HDF5 files: RDMs in the layout that rsatoolbox loads, and activations."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neurocomp.errors import InputError
from neurocomp.labelled.layouts import Layout
from neurocomp.labelled.rdms import RDMs
from neurocomp.storage.files import atomic

if TYPE_CHECKING:
    import h5py

FORMAT_VERSION = 2  # the latest; a file has the first version that holds all of its content
_VERSION_KEY = "neurocomp_format_version"
LAYOUT_KEY = "layout"  # an attribute of each layer's activations, which says what their axes are


@contextmanager
def new_file(path: Path, version: int = 1) -> Iterator[h5py.File]:
    """Write through a Python file, so that a full disk raises a plain OSError.

    With its own file driver, HDF5 then fails again while closing, and can crash the process.
    """
    import h5py

    with atomic(path) as partial, partial.open("w+b") as handle, h5py.File(handle, "w") as file:
        file.attrs[_VERSION_KEY] = version
        yield file


def write_rdms(path: Path, rdms: RDMs, descriptors: Mapping[str, str]) -> None:
    """Write RDMs to a file that `rsatoolbox.rdm.load_rdm` and `load_rdms` both read.

    `descriptors` hold facts about the whole stack.
    """
    import h5py

    with new_file(path) as file:
        file.attrs["dissimilarity_measure"] = rdms.distance or "unknown"
        file["dissimilarities"] = rdms.values
        file.create_group("descriptors").attrs.update(descriptors)
        # rsatoolbox decodes text in attributes as UTF-8, but text in data sets only as ASCII.
        file.create_group("rdm_descriptors").attrs.create(
            "name", rdms.names, dtype=h5py.string_dtype()
        )
        patterns = file.create_group("pattern_descriptors", track_order=True)  # lifts a 64 kB limit
        if rdms.labels:
            patterns.attrs.create("image", rdms.labels, dtype=h5py.string_dtype())


def write_arrays(
    path: Path,
    arrays: Mapping[str, Any],
    labels: Mapping[str, Sequence[str]],
    attributes: Mapping[str, Any],
    version: int = 1,
) -> None:
    """Write `arrays` as float32 data sets, and `labels` as data sets of text beside them.

    `attributes` and the format's `version` become attributes of the file itself.
    """
    import h5py

    with new_file(path, version) as file:
        file.attrs.update(attributes)
        for name, values in arrays.items():
            file[name] = np.asarray(values, np.float32)
        for name, texts in labels.items():
            file.create_dataset(name, data=texts, dtype=h5py.string_dtype())


def read_hdf5(path: Path) -> dict[str, Any]:
    """Read a whole HDF5 file as nested dicts. Each group holds its data sets and attributes."""
    import h5py

    with h5py.File(path, "r") as file:
        require_known_version(file)
        return _read_group(file)


def require_known_version(file: h5py.File) -> None:
    """Refuse an open file of ours whose format is later than this release's."""
    if file.attrs.get(_VERSION_KEY, 0) > FORMAT_VERSION:
        raise InputError("A newer release of neurocomp wrote it. Please upgrade.")


def read_attributes(path: Path) -> dict[str, Any]:
    """Read the attributes of an HDF5 file that we wrote. For any other file they are empty."""
    import h5py

    with suppress(OSError), h5py.File(path, "r") as file:
        if _VERSION_KEY in file.attrs:
            return dict(file.attrs)
    return {}


@contextmanager
def activations_file(
    path: Path,
    shapes: Mapping[str, tuple[int, ...]],
    layouts: Mapping[str, Layout],
    labels: Sequence[str],
) -> Iterator[dict[str, Any]]:
    """Open a file of activations, and yield a data set for each layer for the caller to fill.

    `shapes` gives each layer's shape for one image, so its data set is float32 (images, *shape).
    `labels` name the images. The file appears at `path` only when the block ends without an error.
    """
    import h5py

    with new_file(path) as file:
        file.create_dataset("images", data=labels, dtype=h5py.string_dtype())
        group = file.create_group("layers", track_order=True)
        for name, shape in shapes.items():
            layer = group.create_dataset(name, (len(labels), *shape), np.float32)
            layer.attrs[LAYOUT_KEY] = json.dumps(vars(layouts[name]))
        yield {name: group[name] for name in shapes}


def _read_group(group: h5py.Group) -> dict[str, Any]:
    import h5py

    members = {k: _read_group(v) if isinstance(v, h5py.Group) else v[()] for k, v in group.items()}
    return members | dict(group.attrs)


def as_text(values: Any) -> tuple[str, ...]:
    """Labels as strings, whether they were stored as bytes, text or numbers."""
    return tuple((v.decode() if isinstance(v, bytes) else str(v)).strip() for v in values)
