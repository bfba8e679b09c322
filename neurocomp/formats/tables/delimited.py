"""Split delimited text into rows of cells, and find its separator and any commented header.

The csv module does the splitting. pandas' `read_csv` cannot tell a row that was cut short from one
with empty cells. It also pays for each column in time and memory, and a condensed RDM of 1,000
images has 499,500 of them.
"""

import csv
import re
import unicodedata
from collections.abc import Callable
from itertools import takewhile
from statistics import median_low

from neurocomp.errors import InputError
from neurocomp.formats.tables.cells import is_number, is_text

Row = list[str]
HeadingCounter = Callable[[Row], int]
"""A function that counts how many cells of a row are headings that a reader expects."""

HEADER_DEPTH = 100  # A header is looked for among this many rows.
_SEPARATORS = "\t;|, "
_SAMPLED_CHARACTERS = 4000  # of each line on which separators are tried
_DECIMAL_COMMA = re.compile(r"-?\d+(,\d+)?([eE].*)?\s*")


def split_rows(text: str, separator: str, count_headings: HeadingCounter | None) -> list[Row]:
    """Split text into a list of cells for each line, without the spaces around them.

    An empty `separator` is found from the text, with the help of `count_headings` if that is given.
    A blank line gives an empty row. Lines at the top that begin with `#` are dropped, except one
    that labels the columns, which becomes the first row.
    """
    lines = unicodedata.normalize("NFC", text).splitlines(keepends=True)
    lines = [line for line in lines if not line.startswith(("```", "sep="))]
    comments = [*takewhile(lambda line: line.startswith("#") or line.isspace(), lines)]
    separator = separator or _find_separator(lines, len(comments), count_headings)
    rows = _split(lines[len(comments) :], separator)
    if rows and (header := _commented_header(comments, rows[0], separator)):
        rows.insert(0, header)
    elif comments and rows and len(rows) == len(rows[0]) > 3 and all(map(is_number, rows[0])):
        _refuse_unmatched_labels(comments[-1], len(rows))
    return rows


def _split(lines: list[str], separator: str) -> list[Row]:
    stripped = map(str.strip, lines) if separator == " " else lines
    reader = csv.reader(stripped, delimiter=separator, skipinitialspace=True)
    try:
        return [[*map(str.strip, row)] for row in reader]
    except csv.Error as error:
        raise InputError(f"It is not a table. Is a quotation mark left open? ({error})") from error


def _find_separator(
    lines: list[str], n_comments: int, count_headings: HeadingCounter | None
) -> str:
    """Return the separator that reveals the most known headings, or else the most numbers."""
    filled = [line for line in lines[n_comments:] if line.strip(_SEPARATORS + "\r\n")]
    if not filled:
        return ","
    # Lines from the middle lie clear of any title or footer.
    middle = [line[:_SAMPLED_CHARACTERS] for line in filled[len(filled) // 2 :][:20]]
    samples = {separator: _split(middle, separator) for separator in _SEPARATORS}
    widths = {separator: median_low(map(len, rows)) for separator, rows in samples.items()}

    if count_headings:
        top = [line[:_SAMPLED_CHARACTERS].lstrip("# ") for line in lines[:HEADER_DEPTH]]
        # Spaces also part the words of titles and labels, so they never win a tie.
        headers = [
            (count_headings(row), len(row) > 1 and separator != " ", separator)
            for separator in _SEPARATORS
            for row in _split(top, separator)
            if separator != " " or len(row) <= widths[" "]
        ]
        n_headings, _, separator = max(headers, key=lambda header: header[:2])
        if n_headings:
            return separator

    candidates = [separator for separator in _SEPARATORS if widths[separator] > 1] or [","]
    if candidates[1:] and any(is_text(cell) for row in samples[" "] for cell in row[1:]):
        candidates = [separator for separator in candidates if separator != " "]
    separator = max(candidates, key=lambda s: sum(is_number(x) for row in samples[s] for x in row))
    if separator == "," and widths[","] > 1 and all(map(_DECIMAL_COMMA.fullmatch, filled)):
        raise InputError(
            f"The line {middle[0].strip()} may be one number or two. Save it with decimal points."
        )
    return separator


def _refuse_unmatched_labels(comment: str, n_columns: int) -> None:
    """Above a matrix, more words than columns may be labels that have spaces within them."""
    n_words = len(re.findall(r"[^\s#,;|]+", comment))
    if n_words > n_columns and ":" not in comment:
        raise InputError(
            f"The line that begins with # has {n_words} words for {n_columns} columns. If they are "
            "labels, give each column one, with commas between them. Otherwise delete the line."
        )


def _commented_header(comments: list[str], first_row: Row, separator: str) -> Row | None:
    """The header among lines that begin with `#`, as `numpy.savetxt(header=...)` writes it.

    It has a label for each column. savetxt does not apply its delimiter to the header, so above a
    row of numbers any separator may part the labels, or each may have a line of its own.
    """
    lines = [line.lstrip("#").strip(" \r\n[]") for line in comments if not line.isspace()]
    separators = separator if any(map(is_text, first_row)) else separator + _SEPARATORS
    for line in reversed(lines):
        without_caption = re.sub(r"^[\w ]+:\s", "", line)  # as in "labels: cat dog"
        for mark in separators:
            labels = [cell.strip("',;") for cell in _split([without_caption], mark)[0]]
            if len(labels) == len(first_row) and (mark == separator or all(labels)):
                return labels
    is_list = len(lines) == len(first_row) > 2 and not any(":" in line for line in lines)
    return lines if is_list and not any(map(is_text, first_row)) else None
