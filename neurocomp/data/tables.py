"""Delimited text as people save it: cells from a file, and numbers from cells."""

import csv
import gzip
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from neurocomp.errors import InputError

_NUMBER = re.compile(r"[-+−]?(\d+([.,' \u00a0\u202f]\d+)*\.?|[.,]\d+)([eE][-+]?\d+)?")
_GROUPED = r"[-+]?[1-9]\d{0,2}(%s\d{3})+"
_MISSING = {"", "na", "n/a", "nan", "#n/a", "#nv", ".", "null", "none", "-", "inf", "-inf"}


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


def is_text(cell: str) -> bool:
    return not is_number(cell) and not is_missing(cell)


def read_text(path: Path) -> str:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(
            path, "rt", encoding="utf-8-sig"
        ) as file:
            return file.read()
    except (EOFError, gzip.BadGzipFile) as error:
        raise InputError(f"It is damaged ({error}).") from error
    except UnicodeDecodeError as error:
        raise InputError("It is not UTF-8 text. Save it as 'CSV UTF-8'.") from error


def split_cells(text: str) -> list[list[str]]:
    """The rows of a table, all of one length.

    The separator is the one that yields most numbers. Empty rows and columns are dropped, and so
    are titles and footers: rows of text at either end that do not span the table.
    """
    lines = [line for line in text.splitlines(keepends=True) if line.strip()]
    sample = sample_of(lines)
    separator = max(";\t|, ", key=lambda s: sum(map(is_number, _flat(split_lines(sample, s)))))
    rows = [row for row in split_lines(lines, separator) if any(row)]
    if not any(map(is_number, _flat(rows))):
        raise InputError("It holds no table of numbers.")
    if separator == "," and all(re.fullmatch(r"-?\d+(,\d+)?([eE].*)?\s*", x) for x in sample):
        raise InputError(
            f"The line {sample[0].strip()} may be one number or two. Save it with decimal points."
        )

    width = max(sum(map(bool, row)) for row in rows if any(map(is_number, row)))

    def is_aside(row: list[str]) -> bool:
        return any(map(is_text, row)) and (sum(map(bool, row)) < width - 1 or row[0][:2] == "# ")

    def is_empty_row_of_matrix(row: list[str]) -> bool:
        return is_text(row[0]) and row[0] in rows[0][1:]

    while len(rows) > 1 and not is_empty_row_of_matrix(rows[1]):
        if not is_aside(rows[0]) and any(map(is_number, _flat(rows[:2]))):
            break
        del rows[0]
    while len(rows) > 1 and not is_empty_row_of_matrix(rows[-1]):
        if not is_aside(rows[-1]) or any(map(is_number, rows[-1][width - 1 :])):
            break
        del rows[-1]
    longest = max(map(len, rows))
    if len(rows[0]) == longest - 1 and all(len(row) == longest and row[-1] for row in rows[1:]):
        rows[0].insert(0, "")  # R writes no heading above row names
    columns = zip(*(row + [""] * (longest - len(row)) for row in rows), strict=True)
    return [list(row) for row in zip(*filter(any, columns), strict=True)]


def sample_of(lines: list[str]) -> list[str]:
    """The beginnings of some lines that lie clear of any title, to try separators on."""
    return [line[:4000] for line in lines[len(lines) // 2 :][:20]]


def to_numbers(rows: list[list[str]]) -> np.ndarray:
    """Float64 values, with NaN for empty cells. One decimal mark holds for the whole table."""
    with suppress(ValueError):  # plain numbers, as most are, convert many times faster
        return np.array([[cell or "nan" for cell in row] for row in rows], dtype=np.float64)
    cells = [re.sub(r"['\s]", "", x).replace("−", "-") * (not is_missing(x)) for x in _flat(rows)]
    if text := next(filter(is_text, _flat(rows)), None):
        raise InputError(f"The cell {text!r} is not a number.")
    decimal, grouping = ",." if _has_decimal_commas(cells) else ".,"
    grouped = re.compile(_GROUPED % re.escape(grouping) + rf"({re.escape(decimal)}\d*)?")
    if odd := next((c for c in cells if grouping in c and not grouped.fullmatch(c)), None):
        raise InputError(f"Both '.' and ',' serve as decimal marks, as in {odd!r}.")
    values = [c.replace(grouping, "").replace(",", ".") if is_number(c) else "nan" for c in cells]
    return np.array(values, dtype=np.float64).reshape(len(rows), -1)


def _has_decimal_commas(cells: list[str]) -> bool:
    with_comma = [cell for cell in cells if "," in cell and cell.rfind(",") > cell.rfind(".")]
    if any(not re.fullmatch(_GROUPED % ",", cell) for cell in with_comma):
        return True
    if with_comma and not any("." in cell for cell in cells):
        raise InputError(
            f"The comma in {with_comma[0]!r} may mark decimals or thousands. "
            "Save the file with decimal points and no thousands separators."
        )
    return False


def split_lines(lines: list[str], separator: str) -> list[list[str]]:
    if separator == " ":
        lines = [line.strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        return [[cell.strip() for cell in row] for row in reader]
    except csv.Error as error:
        raise InputError(f"It is not a table. Is a quotation mark left open? ({error})") from error


def _flat(rows: Iterable[list[str]]) -> Iterable[str]:
    return (cell for row in rows for cell in row)
