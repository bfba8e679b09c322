"""The image, and the run, of each row or volume of a set of responses."""

import os
import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from neurocomp.data.bookkeeping import DESCRIPTORS, SPELLINGS, column_roles, stated_order
from neurocomp.data.cells import to_labels
from neurocomp.data.columns import Columns, columns_of, heading_count
from neurocomp.data.hdf5 import as_text
from neurocomp.data.tables import Table, is_frame, read_table
from neurocomp.errors import InputError, about


@dataclass(frozen=True)
class Conditions:
    """What is known of each row or volume of a set of responses, in their order."""

    images: tuple[str, ...]  # The empty string marks a row that shows no image.
    runs: tuple[str, ...] | None = None
    descriptors: dict[str, tuple[str, ...]] = field(default_factory=dict)  # as in `Responses`
    # The table's empty rows, which are left out above, by their positions in the table.
    empty_rows: tuple[int, ...] = ()

    def fitted_to(self, n_rows: int) -> "Conditions":
        """Put the empty rows back, as rows that show no image, if they make up `n_rows`.

        Otherwise they only space the table. Those below its last filled row may do either.
        """
        filled = np.setdiff1d(np.arange(len(self.images) + len(self.empty_rows)), self.empty_rows)
        if not self.empty_rows or n_rows not in (
            len(filled) + len(self.empty_rows),
            filled[-1] + 1,
        ):
            return self

        def padded(labels: tuple[str, ...]) -> tuple[str, ...]:
            column = np.full(n_rows, "", dtype=object)
            column[filled] = labels
            return tuple(column)

        descriptors = {name: padded(labels) for name, labels in self.descriptors.items()}
        return Conditions(padded(self.images), self.runs and padded(self.runs), descriptors)


def load_conditions(source: Any) -> Conditions:
    """From a list of images, or a table with the column `image`. docs/tables.md has the others."""
    is_file = isinstance(source, str | os.PathLike)
    if not is_file and not is_frame(source):
        return Conditions(to_labels(as_text("" if _is_null(x) else x for x in source)))
    with about(source if is_file else "conditions"):
        table = _with_image_heading(read_table(source, heading_count(SPELLINGS, ["image"])))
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
    return Conditions(labels["image"], labels.get("run"), descriptors, empty_rows)


def require_complete(labels: dict[str, tuple[str, ...]], images: tuple[str, ...] = ()) -> None:
    """Refuse a row that lacks its subject, session, region or run, unless it shows no image."""
    for name in (*DESCRIPTORS, "run"):
        for row, label in enumerate(labels.get(name, ())):
            if not label and (not images or images[row]):
                raise InputError(f"Row {row + 1} names no {name}. Fill in every row.")


def _is_null(value: Any) -> bool:
    """Whether this is None, NaN or pandas' NA."""
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>"))


def _with_image_heading(table: Table) -> Table:
    """Head a lone column `image`, if it has some other heading, or none."""
    roles = column_roles(table)
    places = [k for k, role in enumerate(roles) if role != "index"]
    if len(places) != 1 or roles[places[0]]:
        return table
    first, cells = table.header[places[0]], table.body[:, places[0]]
    forms = {re.sub(r"\d+", "0", cell) for cell in cells}
    if len(roles) == 1 and not table.is_headed and re.sub(r"\d+", "0", first) in forms:
        cells = np.concatenate([np.array([first], dtype=object), cells])  # It is like the labels.
    return replace(table, header=["image"], body=cells[:, None], units=[""])


def _order(columns: Columns, labels: dict[str, tuple[str, ...]]) -> list[int]:
    """The table's rows in the order of the responses."""
    if "volume" in labels:
        return stated_order(columns.numbers(["volume"])[0], labels, columns.headings["volume"])
    as_given = [*range(len(labels["image"]))]
    if "trial" not in labels:
        return as_given
    try:
        numbers = columns.numbers(["trial"])[0]
        by_trial = stated_order(numbers, labels, "trial")
    except InputError:  # Trial numbers with gaps or repeats state no order.
        return as_given
    # Responses may be stored by trial or by image, so only `volume` settles their order.
    if not np.array_equal(numbers[by_trial], numbers):
        raise InputError(
            f"Its rows are not in the order of its column {columns.headings['trial']}. If the "
            "responses follow that column, head it `volume`. If they follow the rows, delete it."
        )
    return as_given
