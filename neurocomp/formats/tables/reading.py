"""Read delimited text, a workbook's sheet or a DataFrame into one form, a table of text.

A sheet or a DataFrame is read as the text file that pandas would save it as, so that all three give
the same result. Cells stay text until a reader knows what their column holds, since `007` may name
an image. docs/tables.md says what a table may look like.
"""

import gzip
import os
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.errors import InputError, choose, listing
from neurocomp.formats.arrays.reading import WORKBOOK_SUFFIXES, split_name
from neurocomp.formats.tables.cells import is_number, is_text
from neurocomp.formats.tables.delimited import HeadingCounter, Row, split_rows
from neurocomp.formats.tables.layout import (
    is_row_of_units,
    refuse_summary_row,
    without_titles_and_footers,
)

_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?|\.\.\.\d+")  # as pandas and R fill an empty heading


@dataclass(frozen=True, eq=False)
class Table:
    """A table's cells as text, without its titles and footers."""

    header: Row  # This is the first row, so in a table of bare numbers it holds data.
    body: np.ndarray  # The cells below the header and any row of units are (rows, columns) str.
    units: Row  # A column's unit is empty, unless a row below the header states it.
    is_headed: bool  # It is true if the first row is known to be a header, as a DataFrame's is.

    def without_empty_rows(self, n_rows: int | None = None) -> Table:
        """Return the table without the rows in which every cell is empty.

        A caller that expects a number of rows, such as one for each volume, gives it as `n_rows`.
        If the table has that many only with its empty rows, these are missing values and stay.
        """
        is_filled = self.body.any(axis=1).astype(bool)
        if n_rows in (len(self.body), n_rows_in_use(self.body)):
            return replace(self, body=self.body[:n_rows])
        return self if is_filled.all() else replace(self, body=self.body[is_filled])


def n_rows_in_use(body: np.ndarray) -> int:
    """Count the rows of a (rows, columns) array of text, down to the last with a filled cell."""
    return next((k for k in range(len(body), 0, -1) if any(body[k - 1])), 0)


def is_frame(source: Any) -> bool:
    """Tell whether `source` is a DataFrame or a Series, without importing pandas to find out."""
    return hasattr(source, "to_csv")


def read_table(
    source: Any, count_headings: HeadingCounter | None = None, *, ragged: bool = False
) -> Table:
    """Read `FILE`, a workbook's `FILE:SHEET`, a DataFrame or a Series into a table of text.

    Titles, footers and unused columns are dropped, and a row of totals is an error. A reader that
    knows which headings to expect gives `count_headings`, which helps to find the header. With
    `ragged`, rows may differ in length, as those of a triangular matrix do, and short ones are
    filled up with empty cells.
    """
    rows = without_titles_and_footers(split_rows(*_as_text(source), count_headings), count_headings)
    header = ["" if _UNNAMED.fullmatch(cell) else cell for cell in rows[0]]
    # Only in a table of one column can a blank line be an empty cell.
    rows = [row for row in rows[1:] if row not in ([], [""]) or len(header) == 1]
    if _lacks_corner(header, rows):
        header.insert(0, "")
    if not ragged:
        _require_full_rows(header, rows)
    width = max(len(header), max(map(len, rows), default=0))
    for row in (header, *rows):
        row += [""] * (width - len(row))
    body = np.array(rows, dtype=object).reshape(-1, width)
    if len(used := _used_columns(header, body)) < width:
        header, body = [header[k] for k in used], body[:, used]

    units = [""] * len(header)
    has_units = len(body) > 1 and any(map(is_text, header)) and is_row_of_units(body[0].tolist())
    if has_units and any(map(is_number, body[1:3].flat)):
        units, body = body[0].tolist(), body[1:]
    refuse_summary_row(header, body[: n_rows_in_use(body)])
    return Table(header, body, units, is_frame(source))


def _as_text(source: Any) -> tuple[str, str]:
    """Return a table's text and its separator, which is empty if it has yet to be found."""
    if is_frame(source):
        return _frame_as_text(source), "\t"
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A table is a file or a DataFrame, not a {type(source).__name__}.")
    path, sheet = split_name(source)
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _sheet_as_text(path, sheet), "\t"
    if sheet:
        raise InputError(f"A text file has no sheet or variable {sheet!r}. Give just the file.")
    return read_text(path), ""


@contextmanager
def open_unpacked(path: Path, mode: str, encoding: str | None = None) -> Iterator[Any]:
    """Open a file that may end in `.gz`. A damaged archive raises an InputError as it is read."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, mode, encoding=encoding) as file:
            yield file
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"It is damaged ({error}).") from error


def read_text(path: Path) -> str:
    """Read a UTF-8 file, which may end in `.gz`, and drop its byte-order mark."""
    try:
        with open_unpacked(path, "rt", "utf-8-sig") as file:
            return file.read()
    except UnicodeDecodeError as error:
        raise InputError("It is not UTF-8 text. Save it as 'CSV UTF-8'.") from error


def _frame_as_text(frame: Any) -> str:
    """A DataFrame as it would be saved. An index of mere row numbers is left out."""
    if frame.ndim == 2 and frame.columns.nlevels > 1:
        raise InputError("Its columns have several levels of headings. Give each column one.")
    is_counting = not any(frame.index.names) and frame.index.tolist() == [*range(len(frame))]
    return frame.to_csv(sep="\t", index=not is_counting)


def _sheet_as_text(path: Path, name: str | None) -> str:
    """The sheet called `name`, or else the only one that holds anything."""
    import pandas as pd

    try:
        # calamine warns of a default in pandas' own call to it.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            sheets = pd.read_excel(
                path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
            )
    except Exception as error:  # calamine has its own errors for each format
        raise InputError(f"It is damaged, or not a {path.suffix} file ({error}).") from error
    sheets = {title: sheet for title, sheet in sheets.items() if not sheet.empty}
    if not sheets:
        return ""
    if name is None and len(sheets) > 1:
        raise InputError(
            f"It has the sheets {listing(sheets)}. Pick one, as in {path}:{next(iter(sheets))}"
        )
    sheet = sheets[choose("sheet", name or next(iter(sheets)), sheets)]
    return sheet.to_csv(sep="\t", header=False, index=False)


def _lacks_corner(header: Row, rows: list[Row]) -> bool:
    """Whether the rows have names with no heading above them, as R writes a table."""
    if not rows or not all(len(row) == len(header) + 1 and row[-1] for row in rows):
        return False
    # Numbers that were split at a decimal comma make longer rows too, but leave no decimals.
    names = [row[0] for row in rows]
    is_numbered = names == [str(k) for k in range(1, len(rows) + 1)]
    has_decimals = any(is_number(cell) and not cell.lstrip("-").isdigit() for cell in rows[0])
    is_labelled = names == header or not any(map(is_number, rows[0]))
    if len(set(names)) == len(names) and (is_numbered or has_decimals or is_labelled):
        return True
    raise InputError(
        "Its rows are longer than its header. Give each column a heading, and save numbers with "
        "decimal points."
    )


def _require_full_rows(header: Row, rows: list[Row]) -> None:
    """Refuse a row that has values beyond the header, or that ends before the header does."""
    n_headings = len(header) - header.count("")
    for row in rows:
        if any(row[len(header) :]) or (len(row) < n_headings and any(row)):
            raise InputError(
                f"The row {listing(row, 3)} has {len(row)} cells, and the header {len(header)}. "
                "Give each row a cell for every column. Commas cannot also mark decimals."
            )


def _used_columns(header: Row, body: np.ndarray) -> list[int]:
    """Return the positions of the columns that have a heading or a value.

    In a table of bare numbers, an empty column between two others holds missing values, and stays.
    """
    used = [k for k, heading in enumerate(header) if heading or any(body[:, k])]
    if not used:
        raise InputError("It holds no table: it is empty.")
    return used if any(map(is_text, header)) else [*range(used[0], used[-1] + 1)]
