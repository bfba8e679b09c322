"""Responses in a table with a row a trial and a column a voxel, or the other way round."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neurocomp.errors import InputError, listing
from neurocomp.formats.responses.conditions import require_complete
from neurocomp.formats.tables.bookkeeping import DESCRIPTORS, KINDS, column_roles, volume_order
from neurocomp.formats.tables.cells import is_mostly_text, is_number, is_text, to_labels, to_numbers
from neurocomp.formats.tables.columns import heading_key
from neurocomp.formats.tables.odd_columns import refuse_odd_columns
from neurocomp.formats.tables.reading import Table, n_rows_in_use
from neurocomp.labelled.alignment import is_counting
from neurocomp.labelled.responses import Responses

_COORDINATES = ("x", "y", "z", "i", "j", "k")  # headings of coordinates, if a row is a voxel
# columns that show a row is a trial
_OF_TRIALS = {"image", "run", "trial", "volume", "time", "timing"}


def responses_of_table(table: Table) -> Responses:
    """Build responses from a table. Columns such as `image` label them, and the rest are values.

    docs/tables.md lists the headings that are recognised.
    """
    table = with_header(table)
    roles = _roles(table)
    if any(roles):
        table = table.without_empty_rows()
    else:  # Rows are known only by their position, so an empty one must keep its place.
        table = replace(table, body=table.body[: n_rows_in_use(table.body)])
    labels = _labels(table, roles)
    columns = [k for k, role in enumerate(roles) if role is None]
    headings, values = [table.header[k] for k in columns], numbers_of(table, columns)
    if "voxel" in labels:
        return _with_a_row_a_voxel(values, headings, labels)
    refuse_odd_columns(headings, values)
    if "image" in labels:
        _refuse_other_axes(table, roles, labels["image"])

    if "volume" in labels and "image" not in labels:
        numbers = numbers_of(table, [roles.index("volume")]).ravel()
        order = volume_order(numbers, labels, table.header[roles.index("volume")])
        values = values[order]
        labels = {name: tuple(column[k] for k in order) for name, column in labels.items()}
    descriptors = {name: labels[name] for name in DESCRIPTORS if name in labels}
    require_complete(labels)
    is_described = any(len(set(x)) > 1 for x in descriptors.values())
    has_trials = is_described or not _OF_TRIALS.isdisjoint(roles)
    images = labels.get("image") or labels.get("index")
    if has_trials and "image" not in labels and images and is_counting(images):
        images = None  # Beside other facts about trials, these count trials and not images.
    voxels = tuple(headings) if any(headings) else None
    return Responses(values, images, voxels, has_trials, labels.get("run"), descriptors=descriptors)


def _refuse_other_axes(table: Table, roles: list[str | None], images: Sequence[str]) -> None:
    """Refuse a row for each image at each time or in each hemisphere, as these are no repeats."""
    for heading, role, column in zip(table.header, roles, table.body.T, strict=True):
        if role == "time" or (role and heading_key(heading).startswith("hemi")):
            levels, n_images = set(column), len(set(images))
            n_pairs = len({*zip(images, column, strict=True)})
            if min(len(levels), n_images - 2) > 1 and n_pairs == len(levels) * n_images:
                raise InputError(
                    f"It has every image for each {heading}: {listing(dict.fromkeys(column), 4)}. "
                    "Keep the rows of one. To average them as repeats, delete that column."
                )


def with_header(table: Table) -> Table:
    """If a table's first row is data, move it into the body, under a header of empty strings."""
    if _is_data(table):
        body = np.vstack([np.array(table.header, dtype=object), table.body])
        return replace(table, header=[""] * len(table.header), body=body)
    if not n_rows_in_use(table.body):
        raise InputError("It holds no table: a header, and rows of numbers below it.")
    return table


def numbers_of(table: Table, columns: Sequence[int]) -> np.ndarray:
    """Read these columns as float64 (rows, columns). An error names the one that holds text."""
    if not columns:
        raise InputError(f"It has no column of measurements, only {listing(table.header)}.")
    try:
        return to_numbers(table.body.take(columns, axis=1))
    except InputError as error:
        k = next((k for k in columns if any(map(is_text, table.body[:, k]))), None)
        if k is None:
            raise
        name = repr(table.header[k]) if table.header[k] else k + 1
        if not is_mostly_text(table.body[:, k]):
            raise InputError(f"column {name}: {error}") from error
        raise InputError(
            f"The column {name} holds text, such as {next(filter(is_text, table.body[:, k]))!r}, "
            "not numbers. Delete it, or head it image, run, subject, session or region."
        ) from error


def _is_data(table: Table) -> bool:
    """Whether the first row holds values and not headings.

    Numbers may be headings only if they are whole and distinct.
    """

    def is_whole(row: Sequence[str]) -> bool:
        return all(cell.removesuffix(".0").isdigit() for cell in row if is_number(cell))

    header, rows = table.header, table.body[:5]
    if any(KINDS.get(heading_key(heading)) and heading not in rows for heading in header[:2]):
        return False
    if not is_whole(header):
        # pandas leaves the corner above its index empty.
        return bool(header[0]) or not is_mostly_text(table.body[:, 0])
    if table.is_headed or not header[0] or is_mostly_text(header[1:]):
        return False
    numbers = [cell for cell in header if is_number(cell)]
    if len(numbers) < len(header) - 1 or not numbers:
        return not any(map(is_text, header))
    steps = np.diff(np.array(numbers, dtype=float))
    is_numbering = (len(numbers) > 3 and all(steps > 0)) or numbers == ["0", "1", "2"]
    return len(set(numbers)) < len(numbers) or (all(map(is_whole, rows)) and not is_numbering)


def _roles(table: Table) -> list[str | None]:
    """The role of each column, as `column_roles` gives it, with None for a column of values.

    Here a voxel's coordinates are no values either, and a first column of text names the rows.
    """
    roles = column_roles(table)
    if "voxel" in roles:
        if "image" in roles:
            raise InputError(
                "It has both a column of images and one of voxels. Give it a row a trial and a "
                "column a voxel, as DataFrame.pivot does."
            )
        keys = map(heading_key, table.header)
        return ["count" if x in _COORDINATES else y for x, y in zip(keys, roles, strict=True)]
    if "image" not in roles and None in roles:
        first = roles.index(None)
        if is_mostly_text(table.body[:, first]):
            roles[first] = "index"
    return roles


def _labels(table: Table, roles: list[str | None]) -> dict[str, tuple[str, ...]]:
    """The labels of the rows, by role. Of rival columns, the one headed by the role itself wins."""
    labels = {}
    for role in ("image", "voxel", "run", "volume", *DESCRIPTORS):
        places = [k for k, other in enumerate(roles) if other == role]
        places = [k for k in places if heading_key(table.header[k]) == role] or places
        if len(places) > 1:
            twins = listing(table.header[k] for k in places)
            raise InputError(f"Each of {twins} could be the column {role}. Head one `{role}`.")
        if places and (any(column := to_labels(table.body[:, places[0]])) or role == "image"):
            labels[role] = column
    indices = [
        to_labels(table.body[:, k])
        for k, role in enumerate(roles)
        if role == "index" or (role == "trial" and is_mostly_text(table.body[:, k]))
    ]
    if indices:  # Names say most about the rows, and numbers that merely count them least.
        labels["index"] = min(indices, key=lambda x: (not is_mostly_text(x), is_counting(x)))
    return labels


def _with_a_row_a_voxel(
    values: np.ndarray, headings: list[str], labels: dict[str, tuple[str, ...]]
) -> Responses:
    """Build responses from `values`, (voxels, images), where `headings` name the images.

    A column of regions describes the voxels here, so it is not kept as a descriptor of trials.
    """
    descriptors: dict[str, tuple[str, ...]] = {}
    for name in (name for name in ("subject", "session", "run") if name in labels):
        if len(distinct := sorted(set(labels[name]))) > 1:
            raise InputError(
                f"It has a row a voxel, and the {name}s {listing(distinct)}. Give a file for each."
            )
        descriptors[name] = (distinct[0],) * len(headings)
    runs, images = descriptors.pop("run", None), tuple(headings)
    return Responses(values.T, images, labels["voxel"], True, runs, descriptors=descriptors)
