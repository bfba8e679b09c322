"""The image, and the run, of each row or volume of a set of responses."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.errors import InputError, about, choose, listing
from neurocomp.formats.arrays.hdf5 import as_text
from neurocomp.formats.arrays.reading import is_array_file, is_vector, read_flat, split_name
from neurocomp.formats.tables.bookkeeping import DESCRIPTORS, SPELLINGS, column_roles, volume_order
from neurocomp.formats.tables.cells import to_labels, to_numbers
from neurocomp.formats.tables.columns import Columns, columns_of, heading_counter, heading_key
from neurocomp.formats.tables.reading import Table, is_frame, read_table
from neurocomp.grouping import grouped
from neurocomp.labelled.conditions import Conditions
from neurocomp.labelled.images import SUFFIXES, natural_key

# The keys of headings, besides `trial`, that may say where a row's response lies.
_ORDERS = re.compile(r"(trial|presentation)?order$|beta|row|scan|frame|tr$|onset|index$")


def load_conditions(source: Any) -> Conditions:
    """Read the image of each response from a list, or from a table with the column `image`.

    A table may be a file or a DataFrame. docs/tables.md lists its other columns.
    """
    is_file = isinstance(source, str | os.PathLike)
    if not is_file and not is_frame(source):
        source = np.squeeze(source) if isinstance(source, np.ndarray) else source
        if getattr(source, "ndim", 1) != 1:
            raise InputError(f"Conditions are a list of images, not of shape {source.shape}.")
        return Conditions(to_labels(as_text("" if _is_null(x) else x for x in source)))
    with about(source if is_file else "conditions"):
        if is_file and is_array_file(split_name(source)[0]):
            source = _vectors(*split_name(source))
        table, first_line = _with_image_heading(
            read_table(source, heading_counter(SPELLINGS, ["image"]))
        )
        columns = columns_of(table.without_empty_rows(), SPELLINGS, ["image"])
        labels = {name: columns.text(name) for name in SPELLINGS if name in columns}
        labels = {name: x for name, x in labels.items() if name == "image" or any(x)}
        order = _order(columns, labels)
        labels = {name: tuple(column[k] for k in order) for name, column in labels.items()}
        descriptors = {name: labels[name] for name in DESCRIPTORS if name in labels}
        require_complete(labels, labels["image"])
        if not any(labels["image"]):
            raise InputError("No row names an image. Fill in its column of images.")
    is_empty = (table.body == "").all(axis=1) & ("volume" not in labels)
    empty_rows = tuple(np.flatnonzero(is_empty).tolist())
    return Conditions(labels["image"], labels.get("run"), descriptors, empty_rows, first_line)


def load_image_list(source: Any) -> tuple[tuple[str, ...], str]:
    """Read a mere list of images, and its first line if that could be either a heading or an image.

    A table with other columns is refused, since they may say that only some of its rows are meant.
    """
    is_file = isinstance(source, str | os.PathLike)
    if is_frame(source) or (is_file and not is_array_file(split_name(source)[0])):
        with about(source if is_file else "The list of images"):
            roles = column_roles(read_table(source, heading_counter(SPELLINGS, ["image"])))
            if sum(role != "index" for role in roles) > 1:
                raise InputError("It has several columns. List only the images, one on each line.")
    table = load_conditions(source)
    return tuple(filter(None, table.images)), table.first_line


def _vectors(path: Path, name: str | None) -> Any:
    """Read a file's vectors as a DataFrame. A lone vector, or the one `name`, lists the images."""
    import pandas as pd

    variables = read_flat(path)
    vectors = {key: as_text(x) for key, x in variables.items() if is_vector(x)}
    if name or len(vectors) == 1:
        vectors = {"image": vectors[choose("vector", name or next(iter(vectors)), vectors)]}
    if len({*map(len, vectors.values())}) != 1:
        raise InputError(
            f"It needs a vector with the image of each response, and has {listing(variables)}. "
            "Pick one by FILE:NAME."
        )
    return pd.DataFrame(vectors)


def require_complete(labels: dict[str, tuple[str, ...]], images: tuple[str, ...] = ()) -> None:
    """Refuse a row that lacks its subject, session, region or run, unless it shows no image."""
    for name in (*DESCRIPTORS, "run"):
        for row, label in enumerate(labels.get(name, ())):
            if not label and (not images or images[row]):
                raise InputError(f"Row {row + 1} names no {name}. Fill in every row.")


def _is_null(value: Any) -> bool:
    """Whether this is None, NaN or pandas' NA."""
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>"))


def _with_image_heading(table: Table) -> tuple[Table, str]:
    """Rename the column of images to `image`.

    The second result is the first line of a bare list if that could be an image too, and else
    empty.
    """
    roles = column_roles(table)
    if roles.count("image") == 1:
        header = ["image" if x == "image" else y for x, y in zip(roles, table.header, strict=True)]
        return replace(table, header=header), ""
    places = [k for k, role in enumerate(roles) if role != "index"]
    if len(places) != 1 or roles[places[0]]:
        return table, ""
    first, cells = table.header[places[0]], table.body[:, places[0]]
    forms = {re.sub(r"\d+", "0", cell) for cell in cells}
    if len(roles) > 1 or table.is_headed:
        first = ""
    elif re.sub(r"\d+", "0", first) in forms or Path(first).suffix.lower() in SUFFIXES:
        first, cells = "", np.concatenate([np.array([first], dtype=object), cells])
    return replace(table, header=["image"], body=cells[:, None], units=[""]), first


def _order(columns: Columns, labels: dict[str, tuple[str, ...]]) -> list[int]:
    """The numbers of the table's rows, in the order of the responses that they describe."""
    if "volume" in labels:
        return volume_order(columns.numbers(["volume"])[0], labels, columns.headings["volume"])
    cells = {columns.headings["trial"]: columns.cells["trial"]} if "trial" in labels else {}
    cells |= {x: column for x, column in columns.others.items() if _ORDERS.match(heading_key(x))}
    for heading, column in cells.items():
        # Responses may be stored by trial or by image, so only `volume` settles their order.
        if _states_other_order(heading, column, labels):
            raise InputError(
                f"Its rows are not in the order of its column {heading}. If the responses follow "
                "that column, number them in it and head it `volume`. If they follow the rows, "
                "delete it."
            )
    return [*range(len(labels["image"]))]


def _states_other_order(heading: str, cells: list[str], labels: dict[str, tuple[str, ...]]) -> bool:
    """Whether a column counts the rows in another order, or shows them to be sorted by image."""
    try:
        numbers = to_numbers(np.array(cells, dtype=object)[:, None]).ravel()
    except InputError:
        return False
    if heading_key(heading) != "index":  # An index may count the images, and not the trials.
        with suppress(InputError):  # Numbers with gaps or repeats count nothing.
            return not np.array_equal(numbers[volume_order(numbers, labels, heading)], numbers)
    visits = [labels[x] for x in ("session", "run") if x in labels]
    runs = grouped((tuple(x[k] for x in visits), k) for k in np.flatnonzero(np.isfinite(numbers)))
    shown = [[labels["image"][row] for row in rows] for rows in runs.values()]
    return all(x in (sorted(x), sorted(x, key=natural_key)) for x in shown) and any(
        len({*numbers[rows]}) == len(rows) and (np.diff(numbers[rows]) < 0).any()
        for rows in runs.values()
    )
