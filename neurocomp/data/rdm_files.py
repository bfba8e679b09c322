"""RDMs from whatever a user has: MAT, NPY, NPZ, HDF5 or text files, arrays, rsatoolbox objects."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.data.alignment import align, is_counting
from neurocomp.data.arrays import (
    WORKBOOK_SUFFIXES,
    flatten,
    is_table_file,
    read_variables,
    split_name,
)
from neurocomp.data.hdf5 import as_text
from neurocomp.data.identity import field_named
from neurocomp.data.images import counting_labels
from neurocomp.data.rdm_descriptors import described, from_rsatoolbox
from neurocomp.data.rdm_limits import require_rdm_file
from neurocomp.data.rdm_text import rdms_of_table
from neurocomp.data.rdms import RDMs, condensed_rdms
from neurocomp.data.tables import is_frame, read_table
from neurocomp.errors import InputError, about, choose, listing

RDMSource = str | os.PathLike[str] | np.ndarray | RDMs

_LABEL_VARIABLES = ("labels", "images", "conditions")


def load_rdms(source: RDMSource, n_images: int | None = None) -> RDMs:
    """Read RDMs from `FILE`, `FILE:NAME`, an array, a DataFrame, or an rsatoolbox object.

    NAME is a variable of the file, or else the name of some of its RDMs. `n_images` only helps to
    tell the axes of condensed RDMs apart. See docs/data.md.
    """
    if isinstance(source, RDMs):
        return source
    if hasattr(source, "dissimilarities"):
        return from_rsatoolbox(vars(source))
    if is_frame(source):
        return rdms_of_table(read_table(source, ragged=True), n_images)
    if not isinstance(source, str | os.PathLike):
        return _parse(np.asarray(source), n_images)
    path, name = split_name(source)
    with about(path):
        return _load_file(path, name, n_images)


def _load_file(path: Path, name: str | None, n_images: int | None) -> RDMs:
    require_rdm_file(path, name)
    if name and path.suffix.lower() in WORKBOOK_SUFFIXES:
        return rdms_of_table(read_table(f"{path}:{name}", ragged=True), n_images)
    if is_table_file(path):
        return _named(rdms_of_table(read_table(path, ragged=True), n_images), name)
    content = read_variables(path)
    if "dissimilarities" in content and "pattern_descriptors" in content:
        return _named(from_rsatoolbox(content), name)

    # Cells that each hold a struct of RDMs are the layers of one model, and stay together.
    stacks = {k: v for k, v in content.items() if isinstance(v, list) and _is_stack(v)}
    variables = dict(flatten({k: v for k, v in content.items() if k not in stacks})) | stacks
    vectors = {k: variables.pop(k) for k in [*variables] if _is_descriptor(k, variables[k])}
    numeric = [k for k, v in variables.items() if not _is_labels(k, v) and _holds_numbers(v)]
    if not numeric:
        raise InputError(f"It holds no array of numbers, only: {listing(variables)}.")
    if len(numeric) == 1:
        variable, name = numeric[0], None if name in numeric else name
    elif name:
        variable, name = choose("variable", name, numeric), None
    else:
        raise InputError(
            f"It holds several variables: {listing(numeric)}. Pick one, as in {path}:{numeric[0]}"
        )
    # Of `it.rdm`, `it.labels` and `v1.labels`, the last belongs to another variable.
    own = _words(variable)
    foreign = set().union(*map(_words, numeric)) - own
    beside = {k: v for k, v in variables.items() if not _words(k) & foreign}
    closest = {k: v for k, v in beside.items() if _words(k) & own}
    rdms = _parse(variables[variable], n_images)
    vectors = {k: v for k, v in vectors.items() if not _words(k) & foreign}
    rdms = _described(_with_vectors(rdms, variables, own), vectors)
    return _labelled(_labelled(_named(rdms, name), closest), beside)


def _with_vectors(rdms: RDMs, variables: Mapping[str, Any], own: set[str]) -> RDMs:
    """With the other variables that have a value for each RDM, such as `names` or `t`.

    Those in another struct than the RDMs, whose variable has the words `own`, are left out.
    """
    if len(rdms) in (1, rdms.n_images) or not is_counting(rdms.names):
        return rdms
    for key, value in variables.items():
        struct, _, field = key.rpartition(".")
        is_flat = _is_labels(key, value) or (isinstance(value, np.ndarray) and value.ndim == 1)
        if is_flat and len(value) == len(rdms) and (not struct or _words(struct) <= own):
            if field.casefold() in ("name", "names", "labels"):
                rdms = replace(rdms, names=as_text(value))
            else:
                rdms = replace(rdms, descriptors=rdms.descriptors | {field: as_text(value)})
    return rdms


def _is_descriptor(key: str, value: Any) -> bool:
    """Whether a variable, such as `subjects` or `times`, says something of each RDM."""
    items = value if isinstance(value, list) else [value] if np.ndim(value) == 0 else value[:1]
    return bool(field_named(key.rpartition(".")[2])) and all(map(np.isscalar, items))


def _described(rdms: RDMs, variables: Mapping[str, Any]) -> RDMs:
    """With those of the variables that have one value, or one for each RDM, as descriptors."""
    descriptors = {}
    for key, value in variables.items():
        if _is_descriptor(key, value) and len(texts := as_text(np.ravel(value))) in (1, len(rdms)):
            descriptors[key.rpartition(".")[2]] = texts * (len(rdms) // len(texts))
    return described(rdms, descriptors) if descriptors else rdms


def _words(variable: str) -> set[str]:
    return set(re.split(r"[._]", variable.casefold()))


def _labelled(rdms: RDMs, variables: Mapping[str, Any]) -> RDMs:
    """If they lack labels, with those of a variable that has a distinct one for each image."""
    texts = {
        key: text
        for key, value in variables.items()
        if _is_labels(key, value) and np.shape(value) == (rdms.n_images,)
        if len(set(text := as_text(value))) == len(text)
    }
    if rdms.labels or not texts:
        return rdms
    labels = min(texts.values(), key=is_counting)
    if any(text != labels and set(text) == set(labels) for text in texts.values()):
        raise InputError(f"{listing(texts)} order the images differently. Keep one of them.")
    return replace(rdms, labels=labels)


def _is_labels(key: str, value: Any) -> bool:
    if _words(key).intersection(_LABEL_VARIABLES) and not isinstance(value, dict | list):
        return np.ndim(value) == 1 and (key.lower() in _LABEL_VARIABLES or value.dtype.kind != "f")
    if isinstance(value, np.ndarray) and value.ndim == 1:
        value = value[:1].tolist()
    return isinstance(value, list) and all(isinstance(item, str | bytes) for item in value)


def _holds_numbers(value: Any) -> bool:
    return isinstance(value, dict | list) or (isinstance(value, np.ndarray) and value.size > 1)


def _parse(value: Any, n_images: int | None) -> RDMs:
    """From an array, a cell array, or the MATLAB toolbox's struct with `RDM` and `name`."""
    if isinstance(value, dict) and "RDM" not in value:  # a struct around the one that has `RDM`
        inner = [x for x in value.values() if _holds_struct(x)]
        if len(inner) != 1:
            raise InputError(f"Of the fields {listing(value)}, one must hold RDMs.")
        return _parse(inner[0], n_images)
    if isinstance(value, dict) and all(
        isinstance(field, list) and len(field) == len(value["RDM"]) for field in value.values()
    ):
        value = [dict(zip(value, one, strict=True)) for one in zip(*value.values(), strict=True)]
    if isinstance(value, dict):
        rdms = _labelled(_parse(value["RDM"], n_images), {**value, "name": None})
        names = np.atleast_1d(np.array(value.get("name", []), dtype=object))
        if len(names) == len(rdms):
            rdms = replace(rdms, names=as_text(names))
        return _described(rdms, value)
    if isinstance(value, list):
        return _stacked([_parse(item, n_images) for item in value])
    values = condensed_rdms(np.asarray(value), n_images)
    return RDMs(values, counting_labels(len(values)))


def _holds_struct(value: Any) -> bool:
    """Whether a struct with the field `RDM` lies in `value`, at any depth."""
    if isinstance(value, dict):
        return "RDM" in value or any(map(_holds_struct, value.values()))
    return isinstance(value, list) and any(map(_holds_struct, value))


def _is_stack(cells: list[Any]) -> bool:
    """Whether each cell nests just one struct of RDMs."""
    return all(
        isinstance(cell, dict) and sum(map(_holds_struct, cell.values())) == 1 for cell in cells
    )


def _stacked(parts: list[RDMs]) -> RDMs:
    """The RDMs of the cells of a cell array, or of the structs of a struct array, as one stack."""
    if len(sizes := {part.n_images for part in parts}) != 1:
        raise InputError(f"Its RDMs differ in size: {listing(sorted(sizes))} images.")
    if any(part.labels for part in parts):
        parts = [*align({f"RDM {k}": x for k, x in enumerate(parts, 1)}, None)[0].values()]
    values = np.concatenate([part.values for part in parts])
    shared = [key for key in parts[0].descriptors if all(key in x.descriptors for x in parts)]
    descriptors = {key: sum((part.descriptors[key] for part in parts), ()) for key in shared}
    names = tuple(name for part in parts for name in part.names)
    if any(part.names == counting_labels(len(part)) for part in parts):
        names = counting_labels(len(values))
        if len(parts) > 1 and len(values) > len(parts):  # two axes, of which neither has a name
            descriptors["cell"] = tuple(str(k) for k, x in enumerate(parts) for _ in x.names)
    return RDMs(values, names, parts[0].labels, descriptors=descriptors)


def _named(rdms: RDMs, name: str | None) -> RDMs:
    """The RDMs that have `name` as their name, or as one of its parts between bars."""
    if name is None:
        return rdms
    parts = [[own, *map(str.strip, own.split("|"))] for own in rdms.names]
    parts = [[*own, *(x.removeprefix("Time: ") for x in own)] for own in parts]
    name = choose("RDM", name, dict.fromkeys(part for own in parts for part in own))
    return rdms.select([k for k, own in enumerate(parts) if name in own])
