"""Rebuild a result from its result.json, for a folder that has no result.npz, as in 0.1.0.

The JSON lacks the result's arrays. Those that were written to files beside it are read from there.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import msgspec
import numpy as np

from neurocomp.commands.shared.released import Stored, Summary, map_stems
from neurocomp.errors import InputError
from neurocomp.formats.arrays.hdf5 import read_hdf5
from neurocomp.formats.prfs.reading import load_prfs
from neurocomp.formats.rdms.reading import load_rdms
from neurocomp.formats.responses.reading import load_responses
from neurocomp.labelled.grids import Volume, Voxels
from neurocomp.salience.weights import read_weights
from neurocomp.storage.records import build, field_names


def result_from_summary(stored: Stored, folder: Path, kinds: Iterable[type]) -> Any:
    """One of `kinds`. A field that no file holds raises an InputError when it is used."""
    [kind] = (kind for kind in kinds if kind.__name__ == stored.class_name)
    values = dict(stored.summary)
    try:
        with suppress(InputError, OSError):  # The file of arrays was deleted or damaged.
            values |= _fields_beside(stored.command, stored.summary, folder)
        return _typed(values, kind)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"The result in {folder} is damaged ({error}).") from error


def _typed(value: Any, kind: Any) -> Any:
    """Turn JSON into the declared type. Where a number is declared, null is NaN."""
    origin, parts = get_origin(kind), get_args(kind)
    if value is None:
        return math.nan if kind is float else None
    if not isinstance(value, dict | list):
        return value
    if origin is UnionType:
        *others, last = (part for part in parts if part is not NoneType)
        for part in others:
            with suppress(msgspec.ValidationError):
                return _typed(value, part)
        return _typed(value, last)
    if origin in (list, tuple):
        return origin(_typed(item, parts[0]) for item in value)
    if isinstance(value, dict) and origin is dict:
        return {key: _typed(item, parts[1]) for key, item in value.items()}
    if is_dataclass(kind):
        hints, names = get_type_hints(kind), [x for x in field_names(kind) if x in value]
        return build(kind, {name: _typed(value[name], hints[name]) for name in names})  # type: ignore[call-overload]
    return msgspec.convert(value, kind)


def _fields_beside(command: str, summary: Summary, folder: Path) -> dict[str, Any]:
    """The fields that the JSON lacks, as far as the folder's other files give them."""
    match command:
        case "glm":
            files = {"responses": "responses.h5", "by_run": "responses_by_run.h5"}
            return {name: load_responses(folder / file) for name, file in files.items()}
        case "prf-fit":
            return _prfs(folder / "prfs.csv")
        case "prf-identify":
            matrices = read_hdf5(folder / "correlations.h5")["correlations"]
            rows = zip(summary["results"], matrices, strict=True)
            return {"results": [row | {"correlations": matrix} for row, matrix in rows]}
        case "searchlight":
            stems = map_stems(dict.fromkeys(row["model"] for row in summary["maps"]))
            return _searchlight_scores([folder / f"maps/{stem}.nii.gz" for stem in stems])
        case "features":  # Activations stay in their file, as in every result with `out`.
            rdms = load_rdms(folder / "rdms.h5") if summary["export"] == "rdms" else None
            return {"rdms": rdms, "activations": {}}
        case "salience":
            return {"densities": {}}
        case "salience-train":
            return {"weights": read_weights(folder / f"{summary['map']}.safetensors")}
        case "list":
            return {"eye_tracking": summary.get("eye_tracking", [])}
    return {}


def _prfs(path: Path) -> dict[str, Any]:
    import pandas as pd

    table = pd.read_csv(path, dtype=str, keep_default_na=False).drop(columns="format_version")
    columns: dict[str, Any] = {}
    for name, cells in table.items():
        if name in ("voxel", "roi", "flag", "grid", "subject"):
            columns[name] = [*cells]
        else:
            columns[name] = cells.replace("", "nan").to_numpy(float)
    return {"prfs": columns, "place": load_prfs(path).place if "grid" in columns else None}


def _searchlight_scores(paths: list[Path]) -> dict[str, Any]:
    """The scores (maps, voxels) of the voxels that have any, and where those voxels lie."""
    import nibabel as nib

    images: list[Any] = [nib.load(path) for path in paths]
    shape = images[0].shape[:3]
    scores = np.vstack([image.get_fdata().reshape(math.prod(shape), -1).T for image in images])
    grid = Volume(shape, tuple(images[0].affine[:3].ravel().tolist()))
    scored = np.flatnonzero(np.isfinite(scores).any(axis=0))
    return {"scores": scores[:, scored], "place": Voxels(grid, scored)}
