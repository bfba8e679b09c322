"""Tables whose columns are known by their headings: from text, a DataFrame, or a file's vectors."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import Any

import numpy as np

from neurocomp.data.hdf5 import as_text
from neurocomp.data.tables import is_number, sample_of, split_lines, to_numbers
from neurocomp.errors import InputError, about, listing

Spellings = Mapping[str, Sequence[str]]
"""For each column that is wanted, the headings that it may have besides its own name."""


# Several of these often stand side by side, and the one under its own name is meant.
_LABELS = ("image", "voxel", "roi", "run", "choice")
_UNIT = re.compile(r"[(\[](.*)[)\]]|[_ ](deg(?:rees)?|dva|px|pix(?:els)?|rad|percent)$")
_UNITS = {"degrees": r"(visual )?deg.*|dva|°|", "pixels": r"px|pix.*|"}


class MissingColumnError(InputError):
    """A table lacks a column that is needed."""


@dataclass(frozen=True)
class Columns:
    cells: dict[str, Any]  # lists of text, or else arrays
    headings: dict[str, str]  # as they were written
    others: dict[str, Any]  # the columns that were not asked for, by heading

    def __contains__(self, name: str) -> bool:
        return name in self.cells

    def text(self, name: str) -> tuple[str, ...]:
        return as_text(self.cells[name])

    def require_unit(self, names: Sequence[str], unit: str) -> None:
        """Refuse a heading that states another unit, as `sigma (px)` does for degrees."""
        for heading in (self.headings[name] for name in names if name in self):
            stated = _UNIT.search(heading.casefold().strip())
            if stated and not re.fullmatch(_UNITS[unit], stated[1] or stated[2] or ""):
                raise InputError(f"The column {heading!r} must be in {unit}. Convert it.")

    def numbers(self, names: Sequence[str]) -> np.ndarray:
        """Float64 (names, rows). One decimal mark holds for them all."""
        columns = [self.cells[name] for name in names]
        if all(isinstance(x, np.ndarray) and x.dtype.kind in "biuf" for x in columns):
            return np.array(columns, dtype=float)
        with about(f"columns {listing(self.headings[name] for name in names)}"):
            return to_numbers([[x.rstrip("% ") for x in self.text(name)] for name in names])


def heading_key(heading: str) -> str:
    """A heading less its case, spacing and unit: `Sigma (deg)` is `sigma`, and `R²` is `r2`."""
    bare = _UNIT.sub("", heading.casefold().strip())
    return re.sub(r"[\W_]", "", bare.replace("²", "2"))


def pick_columns(
    table: Sequence[tuple[str, Any]], spellings: Spellings, required: Sequence[str]
) -> Columns:
    """From (heading, values)."""
    keys = [heading_key(heading) for heading, _ in table]
    found = {}
    for name, others in spellings.items():
        places = [k for k, key in enumerate(keys) if key == name]
        if not places or name not in _LABELS:
            places += [k for k, key in enumerate(keys) if key in others]
        if len(places) > 1:
            twins = listing(table[k][0] for k in places)
            raise InputError(f"Each of {twins} could be the column {name}. Keep one.")
        if places:
            found[name] = table[places[0]]
    if missing := [name for name in required if name not in found]:
        raise MissingColumnError(
            f"It has no column {listing(missing)}. It needs {listing(required)}, "
            f"and has {listing(heading or 'one unnamed' for heading, _ in table)}."
        )
    cells = {name: x if isinstance(x, list) else np.ravel(x) for name, (_, x) in found.items()}
    if len(sizes := {len(values) for values in cells.values()}) > 1 or 0 in sizes:
        lengths = listing(f"{name} {len(values)}" for name, values in cells.items())
        raise InputError(f"Its columns must have one length, above 0: {lengths}.")
    headings = {name: heading for name, (heading, _) in found.items()}
    return Columns(cells, headings, {k: x for k, x in table if k not in headings.values()})


def columns_of_text(text: str, spellings: Spellings, required: Sequence[str]) -> Columns:
    known = {*spellings, *(key for others in spellings.values() for key in others)}
    header, rows = split_table(text, lambda row: len(known & {*map(heading_key, row)}) > 1)
    columns = map(list, zip(*rows, strict=True))
    return pick_columns([*zip(header, columns, strict=True)], spellings, required)


def frame_as_text(frame: Any) -> str:
    """A DataFrame as it would be saved. An index of mere row numbers is left out."""
    counts = not any(frame.index.names) and [*frame.index] == [*range(len(frame))]
    return frame.to_csv(sep="\t", index=not counts)


def split_table(
    text: str, is_header: Callable[[list[str]], bool]
) -> tuple[list[str], list[list[str]]]:
    """The header and the rows below it, all of one length.

    The header is the first row that `is_header` accepts, or else the first that spans the table.
    Titles, footers, and empty rows and columns are dropped.
    """
    lines = [line for line in text.splitlines(keepends=True) if line.strip(" \t\r\n,;|")]
    sample = sample_of(lines)
    separator = next(
        (s for s in "\t;|, " if sample and median_low(map(len, split_lines(sample, s))) > 1), ","
    )
    rows = [row for row in split_lines(lines, separator) if any(row)]
    is_numeric = bool(rows) and any(map(is_number, rows[len(rows) // 2][1:]))
    while is_numeric and " " in rows[-1][0] and not any(map(is_number, rows[-1][1:])):
        del rows[-1]
    if len(rows) < 2:
        raise InputError("It holds no table: a header, and rows of numbers below it.")
    filled = [len(row) - row.count("") for row in rows]
    spanning = next(
        k for k, n in enumerate(filled) if n >= max(2, max(filled) - 1) or n == max(filled)
    )
    first = next((k for k, row in enumerate(rows[:100]) if is_header(row)), spanning)
    header, *body = rows[first:]
    header = header[1:] if header[0] == "#" else header  # as numpy.savetxt writes it
    if not body:
        raise InputError("It has a header, but no rows.")
    if all(len(row) == len(header) + 1 for row in body) and any(row[-1] for row in body):
        if separator == "," and all(header) and text.count(".") < len(body):
            raise InputError("Its rows are longer than its header. Are commas decimal marks too?")
        header = ["", *header]  # R writes no heading above row names
    for row in body:
        if any(row[len(header) :]) or len(row) < len([*filter(None, header)]):
            raise InputError(
                f"The row {listing(row, 3)} has {len(row)} cells, and the header {len(header)}."
            )
    body = [row + [""] * (len(header) - len(row)) for row in body]
    used = [k for k, heading in enumerate(header) if heading or any(row[k] for row in body)]
    return [header[k] for k in used], [[row[k] for k in used] for row in body]
