"""Tables whose columns are known by their headings: from text, a DataFrame, or a file's vectors."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurocomp.data.cells import to_labels, to_numbers
from neurocomp.data.delimited import HeadingCount
from neurocomp.data.hdf5 import as_text
from neurocomp.data.tables import Table, read_table
from neurocomp.errors import InputError, about, listing

Spellings = Mapping[str, Sequence[str]]
"""For each column that is wanted, the headings that it may have besides its own name."""


# Several of these often stand side by side, and the one under its own name is meant.
_LABELS = ("image", "voxel", "roi", "run", "choice")
_UNIT = re.compile(r"[(\[](.*)[)\]]|[_ ](deg(?:rees)?|dva|px|pix(?:els)?|rad|percent)$")
_UNITS = {"degrees": r"(visual )?deg.*|dva|°|", "pixels": r"px|pix.*|"}
_MILLISECONDS = {
    **dict.fromkeys(["ms", "msec", "msecs", "millisecond", "milliseconds"], 1),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1000),
    **dict.fromkeys(["min", "mins", "minute", "minutes"], 60_000),
}
_TIME_SUFFIXES = sorted(_MILLISECONDS, key=len, reverse=True)  # so that "ms" is not taken for "s"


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
        """A column's labels. A missing one is the empty string."""
        with about(f"column {self.headings[name]}"):
            return to_labels(self._as_written(name))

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
            cells = [[cell.rstrip("% ") for cell in self._as_written(name)] for name in names]
            return to_numbers(np.array(cells, dtype=object).T).T

    def times(self, names: Sequence[str], unit: str) -> np.ndarray:
        """Float64 (names, rows) in `unit`, "s" or "ms", converted from what the headings state."""
        factors = []
        for heading in (self.headings[name] for name in names):
            stated = time_unit(heading) or unit
            if stated not in _MILLISECONDS:
                raise InputError(
                    f"The column {heading!r} is in no unit of time that is known. "
                    "Convert it to s, ms or min, and say which in its heading."
                )
            factors.append([_MILLISECONDS[stated]])
        return self.numbers(names) * factors / _MILLISECONDS[unit]

    def _as_written(self, name: str) -> Sequence[str]:
        cells = self.cells[name]
        is_table = isinstance(cells, list) and isinstance(cells[0], str)
        return cells if is_table else as_text(cells)


def time_unit(heading: str) -> str | None:
    """The unit that a heading states: `ms` for `onset (ms)`, `onset_ms` and `onsetMs`."""
    if stated := re.search(r"[(\[]\s*(?:in )?(.*?)\.?\s*[)\]]", heading):
        return stated[1].casefold()
    return next((unit for unit in _TIME_SUFFIXES if heading_key(heading).endswith(unit)), None)


def with_time_units(*keys: str) -> tuple[str, ...]:
    """The spellings of headings that end in a unit of time, such as `onset_ms`."""
    return tuple(key + word + unit for key in keys for word in ("", "in") for unit in _MILLISECONDS)


def heading_key(heading: str) -> str:
    """A heading less its case, spacing and unit: `Sigma (deg)` is `sigma`, and `R²` is `r2`."""
    bare = _UNIT.sub("", heading.casefold().strip())
    return re.sub(r"[\W_]", "", bare.replace("²", "2"))


def pick_columns(
    table: Sequence[tuple[str, Any]], spellings: Spellings, required: Sequence[str]
) -> Columns:
    """The wanted columns among pairs of a heading and its values."""
    keys = [heading_key(heading) for heading, _ in table]
    found = {}
    for name, others in spellings.items():
        places = [k for k, key in enumerate(keys) if key == name]
        if not places or name not in _LABELS:
            places += [k for k, key in enumerate(keys) if key in others and key != name]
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


def read_columns(source: Any, spellings: Spellings, required: Sequence[str]) -> Columns:
    """The wanted columns of a table's file or a DataFrame."""
    table = read_table(source, heading_count(spellings, required))
    return columns_of(table.without_empty_rows(), spellings, required)


def heading_count(spellings: Spellings, required: Sequence[str]) -> HeadingCount:
    """Counts a row's known headings. One that has no required heading is data, and counts 0."""
    known = {*spellings, *(key for others in spellings.values() for key in others)}
    needed = {key for name in required for key in (name, *spellings[name])}

    def count(row: list[str]) -> int:
        keys = {*map(heading_key, row)}
        return len(keys & known) if keys & needed else 0

    return count


def columns_of(table: Table, spellings: Spellings, required: Sequence[str]) -> Columns:
    """The wanted columns of a table. A row of units joins the headings, as in `onset (ms)`."""
    if not len(table.body):
        raise InputError("It has a header, but no rows.")
    units = [unit.strip("()[]-–— ") for unit in table.units]
    headings = [f"{x} ({unit})" if unit else x for x, unit in zip(table.header, units, strict=True)]
    return pick_columns([*zip(headings, table.body.T.tolist(), strict=True)], spellings, required)
