"""Tables whose columns are known by their headings: from text, a DataFrame, or a file's vectors."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurocomp.errors import InputError, about, listing
from neurocomp.formats.arrays.hdf5 import as_text
from neurocomp.formats.tables.cells import to_labels, to_numbers
from neurocomp.formats.tables.delimited import HeadingCounter
from neurocomp.formats.tables.reading import Table, read_table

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
    """The columns that a reader asked for, under its own names for them."""

    cells: dict[str, Any]  # Each wanted column is a list of text, or an array (rows,).
    headings: dict[str, str]  # Each wanted column's heading is kept as it was written.
    others: dict[str, Any]  # The columns that were not asked for are kept by heading.

    def __contains__(self, name: str) -> bool:
        return name in self.cells

    def text(self, name: str) -> tuple[str, ...]:
        """Return the label in each row of the column `name`. A missing one is the empty string."""
        with about(f"column {self.headings[name]}"):
            return to_labels(self._as_written(name))

    def require_unit(self, names: Sequence[str], unit: str) -> None:
        """Refuse any of the columns `names` whose heading states a unit other than `unit`.

        `unit` is "degrees" or "pixels". For degrees, `sigma (px)` is refused and `sigma` passes.
        """
        for heading in (self.headings[name] for name in names if name in self):
            stated = _UNIT.search(heading.casefold().strip())
            if stated and not re.fullmatch(_UNITS[unit], stated[1] or stated[2] or ""):
                raise InputError(f"The column {heading!r} must be in {unit}. Convert it.")

    def numbers(self, names: Sequence[str]) -> np.ndarray:
        """Return the columns `names` as float64 (names, rows), with NaN for missing values."""
        columns = [self.cells[name] for name in names]
        if all(isinstance(x, np.ndarray) and x.dtype.kind in "biuf" for x in columns):
            return np.array(columns, dtype=float)
        with about(f"columns {listing(self.headings[name] for name in names)}"):
            cells = [[cell.rstrip("% ") for cell in self._as_written(name)] for name in names]
            return to_numbers(np.array(cells, dtype=object).T).T

    def times(self, names: Sequence[str], unit: str) -> np.ndarray:
        """Return the columns `names` as float64 (names, rows) in `unit`, which is "s" or "ms".

        A column is converted from the unit that its heading states, as `onset (min)` does. One that
        states none is taken to be in `unit` already.
        """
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
    """Return the unit that a heading states, if any: `ms` for `onset (ms)` or `onsetMs`."""
    if stated := re.search(r"[(\[]\s*(?:in )?(.*?)\.?\s*[)\]]", heading):
        return stated[1].casefold()
    return next((unit for unit in _TIME_SUFFIXES if heading_key(heading).endswith(unit)), None)


def with_time_units(*keys: str) -> tuple[str, ...]:
    """Return each heading key with each unit of time after it: `onsetms`, `onsetinms` and so on."""
    return tuple(key + word + unit for key in keys for word in ("", "in") for unit in _MILLISECONDS)


def heading_key(heading: str) -> str:
    """Reduce a heading to the key by which it is compared, without its case, spacing or unit.

    `Sigma (deg)` becomes `sigma`, and `R²` becomes `r2`.
    """
    bare = _UNIT.sub("", heading.casefold().strip())
    return re.sub(r"[\W_]", "", bare.replace("²", "2"))


def pick_columns(
    table: Sequence[tuple[str, Any]], spellings: Spellings, required: Sequence[str]
) -> Columns:
    """Find the columns that `spellings` names, among pairs of a heading and its values (rows,).

    A `required` column that is absent raises a MissingColumnError. Two headings that could mean the
    same column, and columns of unequal length, raise an InputError.
    """
    keys = [heading_key(heading) for heading, _ in table]
    picked = {}
    for name, others in spellings.items():
        places = [k for k, key in enumerate(keys) if key == name]
        if not places or name not in _LABELS:
            places += [k for k, key in enumerate(keys) if key in others and key != name]
        if len(places) > 1:
            twins = listing(table[k][0] for k in places)
            raise InputError(f"Each of {twins} could be the column {name}. Keep one.")
        if places:
            picked[name] = table[places[0]]
    if missing := [name for name in required if name not in picked]:
        raise MissingColumnError(
            f"It has no column {listing(missing)}. It needs {listing(required)}, "
            f"and has {listing(heading or 'one unnamed' for heading, _ in table)}."
        )
    cells = {name: x if isinstance(x, list) else np.ravel(x) for name, (_, x) in picked.items()}
    if len(sizes := {len(values) for values in cells.values()}) > 1 or 0 in sizes:
        lengths = listing(f"{name} {len(values)}" for name, values in cells.items())
        raise InputError(f"Its columns must have one length, above 0: {lengths}.")
    headings = {name: heading for name, (heading, _) in picked.items()}
    return Columns(cells, headings, {k: x for k, x in table if k not in headings.values()})


def read_columns(source: Any, spellings: Spellings, required: Sequence[str]) -> Columns:
    """Read a table's file or a DataFrame, and pick its columns as `pick_columns` does."""
    table = read_table(source, heading_counter(spellings, required))
    return columns_of(table.without_empty_rows(), spellings, required)


def heading_counter(spellings: Spellings, required: Sequence[str]) -> HeadingCounter:
    """Return a function that counts how many cells of a row are headings in `spellings`.

    `read_table` finds the header with it. A row that has none of the `required` headings counts 0,
    as it is data in which a label happens to be spelt like a heading.
    """
    known = {*spellings, *(key for others in spellings.values() for key in others)}
    needed = {key for name in required for key in (name, *spellings[name])}

    def count(row: list[str]) -> int:
        keys = {*map(heading_key, row)}
        return len(keys & known) if keys & needed else 0

    return count


def columns_of(table: Table, spellings: Spellings, required: Sequence[str]) -> Columns:
    """Pick the columns of a table that has been read, as `pick_columns` does.

    A row of units joins the headings, so that `onset` above `ms` becomes `onset (ms)`.
    """
    if not len(table.body):
        raise InputError("It has a header, but no rows.")
    units = [unit.strip("()[]-–— ") for unit in table.units]
    headings = [f"{x} ({unit})" if unit else x for x, unit in zip(table.header, units, strict=True)]
    return pick_columns([*zip(headings, table.body.T.tolist(), strict=True)], spellings, required)
