"""Responses from whatever a user has: a table, a file's array, brain images, or Python."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.errors import InputError, about, listing
from neurocomp.formats.arrays.hdf5 import read_attributes
from neurocomp.formats.arrays.reading import (
    is_table_file,
    read_flat,
    split_name,
)
from neurocomp.formats.arrays.volumes import responses_within
from neurocomp.formats.responses.arrays import responses_of_arrays, responses_of_glm
from neurocomp.formats.responses.conditions import load_conditions
from neurocomp.formats.responses.tables import responses_of_table
from neurocomp.formats.scans.reading import common_voxels, find_scans, open_scans
from neurocomp.formats.tables.reading import is_frame, read_table
from neurocomp.labelled.grids import Voxels
from neurocomp.labelled.identity import (
    Identity,
    identity_of_path,
    identity_of_rows,
    without_entities,
)
from neurocomp.labelled.responses import MAX_RESPONSES, Responses

_NUMBERED_FILE = re.compile(r"(beta|con|spmt|c?ope|pe|tstat|zstat)_?\d+", re.IGNORECASE)


def load_responses(source: Any, within: Voxels | None = None, what: str = "") -> Responses:
    """Read responses from `FILE[:NAME]`, a folder or pattern of scans, a DataFrame or an array.

    If the responses have a place in the brain, only the voxels `within` are kept. Error messages
    call those `what`, such as "the mask".
    """
    if paths := find_scans(source)[0]:
        return _from_scans(paths, within, what)
    responses = source if isinstance(source, Responses) else _read(source)
    return responses_within(responses, within, what)


def stated_identity(source: Any) -> tuple[Identity, Any]:
    """Find whose responses a table or a file of `glm` says it holds.

    The second result is what to give `load_responses` later. A table has to be read in full here,
    so it is returned as `Responses` and is not read twice.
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
        variables = read_flat(path)
        if "statistic" in read_attributes(path) and name in (None, "responses"):
            return responses_of_glm(variables)
        return responses_of_arrays(variables, name)


def _from_scans(paths: Sequence[Path], within: Voxels | None, what: str) -> Responses:
    """Read responses from brain images, with a trial for each volume.

    The volumes of a file NAME are labelled by NAME_conditions.tsv beside it. A file of one volume
    is otherwise labelled by its name, unless that is a mere number such as beta_0001.
    """
    scans = open_scans(paths)
    place = common_voxels(scans, within, what)
    if len(place.index) * sum(scan.n_volumes for scan in scans) > MAX_RESPONSES:
        raise InputError(f"There are over {MAX_RESPONSES:,} responses. Give a --mask.")
    parts = []
    for scan in scans:
        part = Responses(scan.read(place.index), None, None)
        if (table := scan.paths[0].with_name(f"{scan.name}_conditions.tsv")).is_file():
            part = part.described(load_conditions(table))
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
