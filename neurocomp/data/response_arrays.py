"""Responses among the arrays of a MAT, NPY, NPZ or HDF5 file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from neurocomp.data.arrays import is_vector, pick_array
from neurocomp.data.bookkeeping import KINDS
from neurocomp.data.cells import is_text
from neurocomp.data.columns import heading_key
from neurocomp.data.grids import Voxels, long_axes, parse_grid
from neurocomp.data.hdf5 import as_text
from neurocomp.data.responses import Responses
from neurocomp.data.volume_arrays import volumes_as_rows
from neurocomp.errors import InputError, listing

_GLMSINGLE_BETAS = ("modelmd", "betasmd")  # as its MATLAB and its Python version name them


def responses_of_arrays(variables: Mapping[str, Any], name: str | None) -> Responses:
    """A matrix or (X, Y, Z, trials), labelled by the vectors that are beside it in its struct."""
    name = name or _glmsingle_betas(variables)
    trials = _trials_last(variables, name)
    values, place = (pick_array(variables, name), None) if trials is None else trials
    struct = (name or "").rpartition(".")[0].casefold()
    vectors = {
        field: as_text(x)
        for key, x in variables.items()
        for own, _, field in [key.rpartition(".")]
        if (not name or own.casefold() in (struct, "")) and is_vector(x)
    }
    labels: dict[str, tuple[str, ...]] = {}
    for field, x in vectors.items():
        kind = KINDS.get(heading_key(field))
        if kind and labels.setdefault(kind, x) != x:
            raise InputError(f"Several of {listing(vectors)} could name each {kind}. Keep one.")
    images, voxels, runs = (labels.get(kind) for kind in ("image", "voxel", "run"))
    if (
        trials is None and not images and not voxels
    ):  # then any vector of distinct words may label an axis
        words = [x for x in vectors.values() if len(set(x)) == len(x) and all(map(is_text, x))]
        rows, columns = (next((x for x in words if len(x) == n), None) for n in values.shape)
        found = Responses(values, rows, None if columns is rows else columns, oriented=False)
        return _with_facts(found, labels)
    if "grid" in variables and voxels:
        place = Voxels.labelled(parse_grid(str(variables["grid"])), voxels, "the responses")
    for y in (values, values.T) if trials is None else (values,):
        if len(images or y) == len(runs or y) == len(y) and len(voxels or y.T) == len(y.T):
            return _with_facts(Responses(y, images, voxels, True, runs, place), labels)
    raise InputError(f"Its labels do not fit responses of shape {values.shape}.")


def _with_facts(responses: Responses, labels: Mapping[str, tuple[str, ...]]) -> Responses:
    """With the vectors that give each trial's subject, session or run, which also orient it."""
    shape = responses.values.shape
    sizes = shape[:1] if responses.oriented else shape
    facts = {x: labels[x] for x in ("subject", "session", "run") if len(labels.get(x, ())) in sizes}
    if not facts:
        return responses
    if len(lengths := {*map(len, facts.values())}) > 1:
        raise InputError(f"Its vectors of each {listing(facts)} must have one length.")
    found = responses if lengths == {shape[0]} else responses.turned()
    return replace(found, oriented=True, runs=facts.pop("run", None), descriptors=facts)


def responses_of_glm(variables: Mapping[str, Any]) -> Responses:
    """The content of a file that `glm` wrote, with its noise and its group `by_run`, if any."""
    responses = responses_of_arrays(variables, "responses")
    by_run = None
    if "by_run.responses" in variables:
        by_run = replace(
            responses,
            values=variables["by_run.responses"],
            images=as_text(variables["by_run.images"]),
            runs=as_text(variables["by_run.runs"]),
            noise=variables.get("by_run.noise"),
        )
    return replace(responses, by_run=by_run, noise=variables.get("noise"))


def _glmsingle_betas(variables: Mapping[str, Any]) -> str | None:
    """The name of GLMsingle's betas among its many other maps, if it wrote these variables."""
    names = [key for key in variables if _is_glmsingle_betas(key)]
    if len(names) > 1:
        raise InputError(
            f"It holds several sets of betas: {listing(names)}. Pick one by FILE:NAME."
        )
    return names[0] if names else None


def _is_glmsingle_betas(name: str) -> bool:
    return name.rpartition(".")[2].casefold() in _GLMSINGLE_BETAS


def _trials_last(
    variables: Mapping[str, Any], name: str | None
) -> tuple[np.ndarray, Voxels | None] | None:
    """(trials, voxels) and their place, if the array is known to have its trials on the last axis.

    That holds for any array of four axes, and for GLMsingle's betas however many they have.
    """
    arrays = {
        key: x
        for key, x in variables.items()
        if isinstance(x, np.ndarray) and x.dtype.kind in "biuf"
    }
    if name is None:
        names = [key for key, x in arrays.items() if x.ndim == 4 or len(long_axes(x.shape)) == 2]
        if len(names) > 1:
            raise InputError(f"It holds several arrays: {listing(names)}. Pick one by FILE:NAME.")
        name = names[0] if names else ""
    array = next((x for key, x in arrays.items() if key.casefold() == name.casefold()), None)
    if array is None:
        return None
    if _is_glmsingle_betas(name):
        mean_volume = variables.get(f"{name.rpartition('.')[0]}.meanvol".lstrip("."), ())
        if array.ndim < 2 or np.size(mean_volume) == array.size:
            raise InputError(
                "It has one beta for each voxel, as GLMsingle's TYPEA does. Give TYPEB, C or D."
            )
    elif array.ndim != 4 or array.shape[-1] == 1:
        return None
    return volumes_as_rows(pick_array({name: array}, name, array.ndim))
