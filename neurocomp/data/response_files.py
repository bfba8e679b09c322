"""Responses from whatever a user has: a table, a file's array, brain images, or Python."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.data.arrays import flatten, is_table_file, read_variables, split_name
from neurocomp.data.grids import Voxels
from neurocomp.data.hdf5 import read_attributes
from neurocomp.data.identity import Identity, identity_of_path, identity_of_rows, without_entities
from neurocomp.data.response_arrays import responses_of_arrays, responses_of_glm
from neurocomp.data.response_tables import responses_of_table
from neurocomp.data.responses import MAX_RESPONSES, Responses
from neurocomp.data.scans import common_grid, find_scans, open_scans
from neurocomp.data.tables import is_frame, read_table
from neurocomp.data.volume_arrays import responses_within
from neurocomp.errors import InputError, about, listing

_NUMBERED_FILE = re.compile(r"(beta|con|spmt|c?ope|pe|tstat|zstat)_?\d+", re.IGNORECASE)


def load_responses(source: Any, within: Voxels | None = None, what: str = "") -> Responses:
    """From `FILE[:NAME]`, a folder or pattern of brain images, a DataFrame, or an array.

    Of responses that have a place, only the voxels `within` are kept, which are those of `what`.
    """
    if paths := find_scans(source)[0]:
        return _from_scans(paths, within, what)
    found = source if isinstance(source, Responses) else _read(source)
    return responses_within(found, within, what)


def stated_identity(source: Any) -> tuple[Identity, Any]:
    """Whose responses a table or a file of `glm` says it holds, and what to read them from later.

    A table has to be read for this, and is then returned as Responses.
    """
    if isinstance(source, str | os.PathLike) and not is_table_file(path := split_name(source)[0]):
        attributes = read_attributes(path)
        return Identity(**{x: attributes[x] for x in vars(Identity()) if x in attributes}), source
    if isinstance(source, np.ndarray):
        return Identity(), source
    responses = load_responses(source)
    return identity_of_rows(responses.descriptors), responses


def _read(source: Any) -> Responses:
    if is_frame(source):
        return responses_of_table(read_table(source))
    if not isinstance(source, str | os.PathLike):
        return responses_of_arrays({"responses": np.asarray(source)}, None)
    path, name = split_name(source)
    with about(path):
        if is_table_file(path):
            return responses_of_table(read_table(source))
        variables = dict(flatten(read_variables(path)))
        if "statistic" in read_attributes(path) and name in (None, "responses"):
            return responses_of_glm(variables)
        return responses_of_arrays(variables, name)


def _from_scans(paths: Sequence[Path], within: Voxels | None, what: str) -> Responses:
    """Volumes are labelled by NAME_conditions.tsv, or by their files if each has its own."""
    scans = open_scans(paths)
    place = Voxels(grid := common_grid(scans), grid.everything())
    if within:
        place = place[place.shared(within, (str(paths[0]), what))[0]]
    if len(place.index) * sum(scan.n_volumes for scan in scans) > MAX_RESPONSES:
        raise InputError(f"There are over {MAX_RESPONSES:,} responses. Give a --mask.")
    parts = []
    for scan in scans:
        part = Responses(scan.read(place.index), None, None)
        if (table := scan.paths[0].with_name(f"{scan.name}_conditions.tsv")).is_file():
            part = part.described(table)
        elif scan.n_volumes == 1 and not _NUMBERED_FILE.fullmatch(scan.name):
            part = replace(part, images=(without_entities(scan.name, bids_only=True),))
        if scan.n_volumes == 1:
            identity = identity_of_path(scan.paths[0], bids_only=True)
            run = f"{identity.session} {identity.run}".strip()
            part = replace(part, runs=part.runs or (run,) if run else part.runs)
        parts.append(part)
    if len({not part.images for part in parts}) > 1:
        bare = (scan.name for scan, part in zip(scans, parts, strict=True) if not part.images)
        raise InputError(f"Unlike the other files, {listing(bare)} has no labels. Give a pattern.")
    values = np.vstack([part.values for part in parts])
    values[:, ~values.any(axis=0)] = np.nan  # as FSL and nilearn mark what is outside the brain
    images = tuple(label for part in parts for label in part.images or ())
    runs = tuple(run for part in parts for run in part.runs or ())
    return Responses(
        values,
        images or None,
        None,
        runs=runs if len(runs) == len(values) else None,
        place=place,
        descriptors=parts[0].descriptors if len(parts) == 1 else {},
    )
