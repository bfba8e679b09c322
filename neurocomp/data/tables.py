"""The one way in for tables: delimited text, a workbook's sheet or a DataFrame, as cells of text.

A sheet or a DataFrame is read as the text file that pandas would save it as, so that all three
give the same result. docs/tables.md says what a table may look like.
"""

import gzip
import os
import re
import warnings
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.data.arrays import WORKBOOK_SUFFIXES, split_name
from neurocomp.data.cells import is_number, is_text
from neurocomp.data.delimited import HeadingCount, Row, split_rows
from neurocomp.data.table_layout import is_units, refuse_summary_row, trim
from neurocomp.errors import InputError, choose, listing

_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?|\.\.\.\d+")  # as pandas and R fill an empty heading


@dataclass(frozen=True, eq=False)
class Table:
    """A table's cells as text, without its titles and footers."""

    header: Row  # The first row. In a table of bare numbers, this is data too.
    body: np.ndarray  # (rows, columns) of str, below the header and any row of units
    units: Row  # of each column; empty strings unless a row below the header states them
    is_headed: bool  # True if the first row is known to be a header, as a DataFrame's is.

    def without_empty_rows(self, n_rows: int | None = None) -> "Table":
        """Drop the empty rows, unless they are missing values that make up the `n_rows` needed."""
        is_filled = self.body.any(axis=1).astype(bool)
        if n_rows in (len(self.body), n_rows_in_use(self.body)):
            return replace(self, body=self.body[:n_rows])
        return self if is_filled.all() else replace(self, body=self.body[is_filled])


def n_rows_in_use(body: np.ndarray) -> int:
    """The number of rows down to the last one that has a filled cell."""
    return next((k for k in range(len(body), 0, -1) if any(body[k - 1])), 0)


def is_frame(source: Any) -> bool:
    """Whether this is a DataFrame or a Series, without importing pandas to find out."""
    return hasattr(source, "to_csv")


def read_table(
    source: Any, count_headings: HeadingCount | None = None, *, ragged: bool = False
) -> Table:
    """Read `FILE`, a workbook's `FILE:SHEET`, a DataFrame or a Series.

    `count_headings` helps to find the header, where the reader knows which headings to expect.
    With `ragged`, rows may differ in length, as those of a triangular matrix do.
    """
    rows = trim(_read_rows(source, count_headings), count_headings)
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
    body, units = np.array(rows, dtype=object).reshape(-1, width), [""] * width

    used = _used_columns(header, body)
    if len(used) < width:
        header, body, units = [header[k] for k in used], body[:, used], units[: len(used)]
    has_units = len(body) > 1 and any(map(is_text, header)) and is_units(body[0].tolist())
    if has_units and any(map(is_number, body[1:3].flat)):
        units, body = body[0].tolist(), body[1:]
    refuse_summary_row(header, body[: n_rows_in_use(body)])
    return Table(header, body, units, is_frame(source))


def read_text(path: Path) -> str:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(
            path, "rt", encoding="utf-8-sig"
        ) as file:
            return file.read()
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"It is damaged ({error}).") from error
    except UnicodeDecodeError as error:
        raise InputError("It is not UTF-8 text. Save it as 'CSV UTF-8'.") from error


def _read_rows(source: Any, count_headings: HeadingCount | None) -> list[Row]:
    if is_frame(source):
        return split_rows(_frame_as_text(source), count_headings, "\t")
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A table is a file or a DataFrame, not a {type(source).__name__}.")
    path, sheet = split_name(source)
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return split_rows(_sheet_as_text(path, sheet), count_headings, "\t")
    if sheet:
        raise InputError(f"A text file has no sheet or variable {sheet!r}. Give just the file.")
    return split_rows(read_text(path), count_headings)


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
        raise InputError("It holds no table: it is empty.")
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
    n_headings = len(header) - header.count("")
    for row in rows:
        if any(row[len(header) :]) or (len(row) < n_headings and any(row)):
            raise InputError(
                f"The row {listing(row, 3)} has {len(row)} cells, and the header {len(header)}. "
                "Give each row a cell for every column. Commas cannot also mark decimals."
            )


def _used_columns(header: Row, body: np.ndarray) -> list[int]:
    """The columns that have a heading or a value. Among bare numbers, an empty one is missing."""
    used = [k for k, heading in enumerate(header) if heading or any(body[:, k])]
    if not used:
        raise InputError("It holds no table: it is empty.")
    return used if any(map(is_text, header)) else [*range(used[0], used[-1] + 1)]
