"""RDMs from whatever a user has: MAT, NPY, NPZ, HDF5 or text files, arrays, rsatoolbox objects."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from neurocomp.errors import InputError, about, choose, listing
from neurocomp.formats.arrays.hdf5 import as_text
from neurocomp.formats.arrays.labels import image_labels, is_labels, words_in
from neurocomp.formats.arrays.reading import (
    WORKBOOK_SUFFIXES,
    flatten,
    is_table_file,
    read_variables,
    split_name,
)
from neurocomp.formats.rdms.descriptors import described, from_rsatoolbox
from neurocomp.formats.rdms.limits import require_rdm_file
from neurocomp.formats.rdms.tables import rdm_with_empty_cells, rdms_of_table
from neurocomp.formats.tables.reading import is_frame, read_table, read_text
from neurocomp.labelled.alignment import align, is_counting
from neurocomp.labelled.identity import field_named
from neurocomp.labelled.images import counting_labels
from neurocomp.labelled.rdms import RDMs, condensed_rdms
from neurocomp.options.types import RDMSource


def load_rdms(source: RDMSource, n_images: int | None = None) -> RDMs:
    """Read RDMs from `FILE`, `FILE:NAME`, an array, a DataFrame, or an rsatoolbox object.

    The RDMs may be square or condensed, and are returned with values of shape (RDMs, pairs). NAME
    is a variable of the file, a sheet of a workbook, or the name of some of the RDMs. `n_images`
    only helps to tell the axes of condensed RDMs apart. See docs/data.md.
    """
    if isinstance(source, RDMs):
        return source
    if hasattr(source, "dissimilarities"):
        return from_rsatoolbox(cast(Any, source).to_dict())
    if is_frame(source):
        return rdms_of_table(read_table(source, ragged=True), n_images)
    if isinstance(source, np.ma.MaskedArray):
        source = np.ma.filled(source.astype(float), np.nan)
    if not isinstance(source, str | os.PathLike):
        return _parse(np.asarray(source), n_images)
    path, name = split_name(source)
    with about(path):
        return _load_file(path, name, n_images)


def _load_file(path: Path, name: str | None, n_images: int | None) -> RDMs:
    """Read the RDMs of a file, with the labels and descriptors that lie beside them."""
    require_rdm_file(path, name)
    if name and path.suffix.lower() in WORKBOOK_SUFFIXES:
        return rdms_of_table(read_table(f"{path}:{name}", ragged=True), n_images)
    if is_table_file(path):
        is_text = path.suffix.lower() not in WORKBOOK_SUFFIXES
        if is_text and (rdm := rdm_with_empty_cells(read_text(path), n_images)):
            return _named(rdm, name)
        return _named(rdms_of_table(read_table(path, ragged=True), n_images), name)
    content = read_variables(path)
    if "dissimilarities" in content and "pattern_descriptors" in content:
        return _named(from_rsatoolbox(content), name)

    # Cells that each hold a struct of RDMs are the layers of one model, and stay together.
    stacks = {k: v for k, v in content.items() if isinstance(v, list) and _is_stack(v)}
    variables = dict(flatten({k: v for k, v in content.items() if k not in stacks})) | stacks
    vectors = {k: variables.pop(k) for k in [*variables] if _is_descriptor(k, variables[k])}
    numeric = [k for k, v in variables.items() if not is_labels(k, v) and _holds_numbers(v)]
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
    words = words_in(variable)
    foreign = set().union(*map(words_in, numeric)) - words
    beside = {k: v for k, v in variables.items() if not words_in(k) & foreign}
    closest = {k: v for k, v in beside.items() if words_in(k) & words}
    rdms = _parse(variables[variable], n_images)
    vectors = {k: v for k, v in vectors.items() if not words_in(k) & foreign}
    rdms = _described(_with_vectors(rdms, variables, words), vectors)
    return _labelled(_labelled(_named(rdms, name), closest), beside)


def _with_vectors(rdms: RDMs, variables: Mapping[str, Any], words: set[str]) -> RDMs:
    """Attach the other variables that have a value for each RDM, such as `names` or `t`.

    `words` are those of the name of the RDMs' variable. Variables of another struct are left out.
    """
    if len(rdms) in (1, rdms.n_images) or not is_counting(rdms.names):
        return rdms
    for key, value in variables.items():
        struct, _, field = key.rpartition(".")
        is_flat = is_labels(key, value) or (isinstance(value, np.ndarray) and value.ndim == 1)
        if is_flat and len(value) == len(rdms) and (not struct or words_in(struct) <= words):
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
    """Attach the variables such as `subjects` that have one value, or one for each RDM."""
    descriptors = {}
    for key, value in variables.items():
        if _is_descriptor(key, value) and len(texts := as_text(np.ravel(value))) in (1, len(rdms)):
            descriptors[key.rpartition(".")[2]] = texts * (len(rdms) // len(texts))
    return described(rdms, descriptors) if descriptors else rdms


def _labelled(rdms: RDMs, variables: Mapping[str, Any]) -> RDMs:
    """If RDMs lack image labels, take those of a variable with a distinct one for each image."""
    return rdms if rdms.labels else replace(rdms, labels=image_labels(variables, rdms.n_images))


def _holds_numbers(value: Any) -> bool:
    """Whether a variable could hold RDMs: a struct, a cell array, or an array of several values."""
    return isinstance(value, dict | list) or (isinstance(value, np.ndarray) and value.size > 1)


def _parse(value: Any, n_images: int | None) -> RDMs:
    """Build RDMs from an array, a cell array, or the MATLAB toolbox's struct with `RDM`."""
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
    """Select the RDMs that have `name` as their name, or as one of its parts between bars."""
    if name is None:
        return rdms
    aliases = [[title, *map(str.strip, title.split("|"))] for title in rdms.names]
    aliases = [[*names, *(x.removeprefix("Time: ") for x in names)] for names in aliases]
    name = choose("RDM", name, dict.fromkeys(alias for names in aliases for alias in names))
    return rdms.select([k for k, names in enumerate(aliases) if name in names])
