"""Responses among the arrays of a MAT, NPY, NPZ or HDF5 file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from neurocomp.errors import InputError, listing
from neurocomp.formats.arrays.hdf5 import as_text
from neurocomp.formats.arrays.reading import is_vector, pick_array
from neurocomp.formats.arrays.volumes import volumes_as_rows
from neurocomp.formats.tables.bookkeeping import KINDS
from neurocomp.formats.tables.cells import is_text
from neurocomp.formats.tables.columns import heading_key
from neurocomp.labelled.grids import Voxels, long_axes, parse_grid
from neurocomp.labelled.responses import Responses

_GLMSINGLE_BETAS = ("modelmd", "betasmd")  # as its MATLAB and its Python version name them


def responses_of_arrays(variables: Mapping[str, Any], name: str | None) -> Responses:
    """Build responses from the array `name`, or from the only array, among a file's variables.

    The array is a matrix, or a volume with trials on its last axis, (X, Y, Z, trials). Vectors that
    lie beside it in the same struct label its trials and voxels.
    """
    name = name or _glmsingle_betas(variables)
    trials = _trials_last(variables, name)
    values, place = (pick_array(variables, name), None) if trials is None else trials
    struct = (name or "").rpartition(".")[0].casefold()
    vectors = {
        field: as_text(x)
        for key, x in variables.items()
        for parent, _, field in [key.rpartition(".")]
        if (not name or parent.casefold() in (struct, "")) and is_vector(x)
    }
    labels: dict[str, tuple[str, ...]] = {}
    for field, x in vectors.items():
        kind = KINDS.get(heading_key(field))
        if kind and labels.setdefault(kind, x) != x:
            raise InputError(f"Several of {listing(vectors)} could name each {kind}. Keep one.")
    images, voxels, runs = (labels.get(kind) for kind in ("image", "voxel", "run"))
    if trials is None and not images and not voxels:
        # No vector is named for an axis, so any vector of distinct words may label one.
        words = [x for x in vectors.values() if len(set(x)) == len(x) and all(map(is_text, x))]
        rows, columns = (next((x for x in words if len(x) == n), None) for n in values.shape)
        responses = Responses(values, rows, None if columns is rows else columns, oriented=False)
        return _with_facts(responses, labels)
    if "grid" in variables and voxels:
        place = Voxels.labelled(parse_grid(str(variables["grid"])), voxels, "the responses")
    for matrix in (values, values.T) if trials is None else (values,):
        fits_trials = len(images or matrix) == len(runs or matrix) == len(matrix)
        if fits_trials and len(voxels or matrix.T) == len(matrix.T):
            return _with_facts(Responses(matrix, images, voxels, True, runs, place), labels)
    raise InputError(f"Its labels do not fit responses of shape {values.shape}.")


def _with_facts(responses: Responses, labels: Mapping[str, tuple[str, ...]]) -> Responses:
    """Attach the vectors that give each trial's subject, session or run.

    Their length also shows which axis holds the trials.
    """
    shape = responses.values.shape
    sizes = shape[:1] if responses.oriented else shape
    facts = {x: labels[x] for x in ("subject", "session", "run") if len(labels.get(x, ())) in sizes}
    if not facts:
        return responses
    if len(lengths := {*map(len, facts.values())}) > 1:
        raise InputError(f"Its vectors of each {listing(facts)} must have one length.")
    oriented = responses if lengths == {shape[0]} else responses.turned()
    return replace(oriented, oriented=True, runs=facts.pop("run", None), descriptors=facts)


def responses_of_glm(variables: Mapping[str, Any]) -> Responses:
    """Build responses from a file that `glm` wrote, with its noise and betas by run, if any."""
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
    """Turn an array whose last axis holds the trials into (trials, voxels), with their place.

    That is known of any array of four axes, and of GLMsingle's betas however many axes they have.
    Other arrays give None.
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
