"""RDMs from whatever a user has: MAT, NPY, NPZ, HDF5 or text files, arrays, rsatoolbox objects."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.data.hdf5 import as_text, from_rsatoolbox, read_hdf5
from neurocomp.data.images import counting_labels
from neurocomp.data.matlab import read_mat
from neurocomp.data.rdm_text import read_text_rdms
from neurocomp.data.rdms import RDMs, condensed_rdms
from neurocomp.errors import InputError, about, choose, listing

RDMSource = str | os.PathLike[str] | np.ndarray | RDMs

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_LABEL_VARIABLES = ("labels", "images", "conditions")
_SESSION = re.compile(r"\s*\|\s*session\b[^|]*", re.IGNORECASE)


def load_rdms(source: RDMSource, n_images: int | None = None) -> RDMs:
    """Read RDMs from `FILE`, `FILE:NAME`, an array, or an rsatoolbox object.

    NAME is a variable of the file, or else the name of some of its RDMs. `n_images` only helps to
    tell the axes of condensed RDMs apart. See docs/data.md.
    """
    if isinstance(source, RDMs):
        return source
    if hasattr(source, "dissimilarities"):
        return from_rsatoolbox(vars(source))
    if not isinstance(source, str | os.PathLike):
        return _parse(np.asarray(source), n_images)
    path, name = split_name(source)
    with about(path):
        return _load_file(path, name, n_images)


def split_name(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Split FILE[:NAME]. Either part may hold colons."""
    text = os.fspath(source)
    for cut in [len(text), *(match.start() for match in re.finditer(":", text))]:
        if (path := Path(text[:cut]).expanduser()).is_file():
            return path, text[cut + 1 :] or None
    raise InputError(f"No such file: {text}")


def average_sessions(rdms: RDMs) -> RDMs:
    """One RDM a subject, from names in the MATLAB toolbox's form, `hIT | BE | Session: 1`."""
    if not all(map(_SESSION.search, rdms.names)):
        return rdms
    owners = np.array([_SESSION.sub("", name) for name in rdms.names])
    subjects = tuple(dict.fromkeys(owners.tolist()))
    values = np.array([rdms.values[owners == subject].mean(axis=0) for subject in subjects])
    return replace(rdms, values=values, names=subjects)


def _load_file(path: Path, name: str | None, n_images: int | None) -> RDMs:
    if path.suffix.lower() in _TEXT_SUFFIXES:
        return _named(read_text_rdms(path, n_images), name)
    content = _read(path)
    if "dissimilarities" in content and "pattern_descriptors" in content:
        return _named(from_rsatoolbox(content), name)

    variables = dict(_flatten(content))
    labels = {k: v for k, v in variables.items() if k.lower() in _LABEL_VARIABLES or _is_text(v)}
    numeric = [k for k, v in variables.items() if k not in labels and _holds_numbers(v)]
    if not numeric:
        raise InputError(f"It holds no array of numbers, only: {listing(variables)}.")
    if len(numeric) == 1:
        rdms = _parse(variables[numeric[0]], n_images)
        rdms = rdms if name in numeric else _named(rdms, name)
    elif name:
        rdms = _parse(variables[choose("variable", name, numeric)], n_images)
    else:
        raise InputError(
            f"It holds several variables: {listing(numeric)}. Pick one, as in {path}:{numeric[0]}"
        )
    texts = [as_text(v) for v in labels.values() if np.shape(v) == (rdms.n_images,)]
    distinct = [text for text in texts if len(set(text)) == len(text)]
    return replace(rdms, labels=distinct[0]) if distinct else rdms


def _read(path: Path) -> dict[str, Any]:
    readers = {".mat": read_mat, ".npy": _read_numpy, ".npz": _read_numpy}
    readers |= {".h5": read_hdf5, ".hdf5": read_hdf5}
    if path.suffix.lower() not in readers:
        raise InputError(f"RDMs are read from {listing([*readers, *_TEXT_SUFFIXES])} files.")
    try:
        return readers[path.suffix.lower()](path)
    except InputError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        if "pickle" in str(error):
            raise InputError(
                "It is not a plain array, and pickled objects are never loaded. "
                "Save numbers as a float array, and labels as a string array."
            ) from error
        raise InputError(f"It is damaged, or not a {path.suffix} file ({error}).") from error


def _read_numpy(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = np.load(file, allow_pickle=False)
        return {path.stem: content} if isinstance(content, np.ndarray) else dict(content)


def _flatten(group: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Fields of structs as `struct.field`, except in the MATLAB toolbox's struct of RDMs."""
    for key, value in group.items():
        if isinstance(value, dict) and "RDM" not in value:
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _is_text(value: Any) -> bool:
    if isinstance(value, np.ndarray) and value.ndim == 1:
        value = value[:1].tolist()
    return isinstance(value, list) and all(isinstance(item, str | bytes) for item in value)


def _holds_numbers(value: Any) -> bool:
    return isinstance(value, dict | list) or (isinstance(value, np.ndarray) and value.size > 1)


def _parse(value: Any, n_images: int | None) -> RDMs:
    """From an array, a cell array, or the MATLAB toolbox's struct with `RDM` and `name`."""
    if isinstance(value, dict):
        rdms = _parse(value["RDM"], n_images)
        names = np.atleast_1d(np.array(value.get("name", []), dtype=object))
        return replace(rdms, names=as_text(names)) if len(names) == len(rdms) else rdms
    if isinstance(value, list):
        parts = [_parse(item, n_images) for item in value]
        if len(sizes := {part.n_images for part in parts}) > 1:
            raise InputError(f"Its RDMs differ in size: {listing(sorted(sizes))} images.")
        values = np.concatenate([part.values for part in parts])
        if isinstance(value[0], dict):
            return RDMs(values, tuple(name for part in parts for name in part.names))
    else:
        values = condensed_rdms(np.asarray(value), n_images)
    return RDMs(values, counting_labels(len(values)))


def _named(rdms: RDMs, name: str | None) -> RDMs:
    """The RDMs that have `name` as their name, or as one of its parts between bars."""
    if name is None:
        return rdms
    parts = [[own, *map(str.strip, own.split("|"))] for own in rdms.names]
    name = choose("RDM", name, dict.fromkeys(part for own in parts for part in own))
    return rdms.select([k for k, own in enumerate(parts) if name in own])
