"""The variables of one file of features, with its arrays left unread until they are needed."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from neurocomp.errors import InputError
from neurocomp.formats.arrays.hdf5 import LAYOUT_KEY, as_text, require_known_version
from neurocomp.formats.arrays.headers import read_headers
from neurocomp.formats.arrays.reading import MAX_BYTES, is_array_file, read_flat, reading
from neurocomp.formats.tables.reading import is_frame
from neurocomp.labelled.alignment import is_counting
from neurocomp.labelled.images import natural_key
from neurocomp.labelled.layouts import Layout


@dataclass(frozen=True)
class StoredArray:
    """An array of numbers that is read only when it is needed."""

    shape: tuple[int, ...]
    dtype: np.dtype
    load: Callable[[], np.ndarray]  # A large array is mapped into memory where its format allows.
    layout: Layout | None = None  # Only our own files state it.


def variables_in_memory(source: Any) -> dict[str, Any]:
    """The variables of an array or a tensor, a dict of them, or a DataFrame with its index."""
    arrays = dict(source) if isinstance(source, Mapping) else {"features": source}
    if is_frame(source) and not is_counting(as_text(source.index)):
        arrays["images"] = as_text(source.index)
    return {
        str(key): _stored(np.asarray(x.detach().cpu().float() if hasattr(x, "detach") else x))
        for key, x in arrays.items()
    }


def _stored(value: Any) -> Any:
    """Wrap an array of numbers as a `StoredArray`. Text and single numbers stay as they are."""
    is_numeric = isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size > 1
    return (
        StoredArray(value.shape, value.dtype, partial(np.asarray, value)) if is_numeric else value
    )


def variables_of_file(path: Path) -> dict[str, Any]:
    """A file's variables by name, with each array of numbers as a `StoredArray`."""
    if not is_array_file(path):
        raise InputError("Features are read from .npy, .npz, .mat and .h5 files, or a folder.")
    with reading(path):
        if path.suffix.lower() in (".h5", ".hdf5"):
            return _of_hdf5(path)
        if path.suffix.lower() == ".npz":
            return {
                name: StoredArray(x.shape, x.dtype, load)
                if x.dtype.kind in "biuf" and x.shape
                else load()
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
    require_readable(name, n_bytes)
    with reading(path), path.open("rb") as file:
        return np.load(file, allow_pickle=False)[name]


def _of_hdf5(path: Path) -> dict[str, Any]:
    import h5py

    def lists(owner: Any) -> list[tuple[str, Any]]:
        """The attributes that could name the images."""
        named = [(f"{owner.name}.{key}".strip("/."), x) for key, x in owner.attrs.items()]
        return [(key, x) for key, x in named if np.size(x) > 2]

    def variables(group: h5py.Group, prefix: str) -> Iterator[tuple[str, Any]]:
        yield from lists(group)
        is_ordered = group.id.get_create_plist().get_link_creation_order()
        for key in group if is_ordered else sorted(group, key=natural_key):
            if isinstance(member := group[key], h5py.Group):
                yield from variables(member, "" if key == "layers" else f"{prefix}{key}.")
            elif member.dtype.kind in "biuf" and member.shape:
                stated = member.attrs.get(LAYOUT_KEY)
                layout = msgspec.json.decode(stated, type=Layout) if stated else None
                load = partial(_hdf5_member, path, member.name)
                yield prefix + key, StoredArray(member.shape, member.dtype, load, layout)
                yield from lists(member)
            else:
                yield prefix + key, member[()]

    with h5py.File(path, "r") as file:
        require_known_version(file)
        return dict(variables(file, ""))


def _hdf5_member(path: Path, name: str) -> np.ndarray:
    import h5py

    with reading(path), h5py.File(path, "r") as file:
        member = file[name]
        if offset := member.id.get_offset():  # It is stored in one piece, and not compressed.
            return np.asarray(np.memmap(path, member.dtype, "r", offset, member.shape))
        require_readable(name, member.nbytes)
        return member[()]


def require_readable(name: str, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise InputError(
            f"Its {name} takes {n_bytes / 1e9:,.0f} GB, and the limit is {MAX_BYTES / 1e9:g}. "
            "Save it as uncompressed HDF5, which is read in parts."
        )
