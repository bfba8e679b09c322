"""What surrounds a table's data: titles above it, a row of units, totals and footers below it."""

import re
from contextlib import suppress
from itertools import takewhile

import numpy as np

from neurocomp.errors import InputError
from neurocomp.formats.tables.cells import is_mostly_text, is_number, is_text, to_numbers
from neurocomp.formats.tables.delimited import HEADER_DEPTH, HeadingCounter, Row

_UNIT = re.compile(
    r"[(\[].*[)\]]|[-–—%°]|units?|a\.?u\.?|m?s|m?secs?|(milli)?seconds|min(utes)?|hz|spikes/s"
    r"|deg(rees)?|dva|rad(ians)?|px|pix(els)?|[mc]m|percent|psc|[mµμu]v",
    re.IGNORECASE,
)
_STATISTICS = "sum|mean|average|avg|median|sd|std|stdev|sem|min|max|all|overall"
_TOTAL = re.compile("(grand |sub)?totals?:?", re.IGNORECASE)
_SUMMARY = re.compile(f"{_TOTAL.pattern}|({_STATISTICS}):?", re.IGNORECASE)
_MOST_COLUMNS_CHECKED = 30


def without_titles_and_footers(rows: list[Row], count_headings: HeadingCounter | None) -> list[Row]:
    """Return the rows from the header, or else the first row of data, to the end of the table.

    The header is the row in which `count_headings` finds the most headings. Failing that, it is the
    first row that does not look like a title. Empty rows at the end stay unless a footer follows
    them, since they may be missing values.
    """
    filled = [k for k, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError("It holds no table: it is empty.")
    top = [rows[k] for k in filled[:HEADER_DEPTH]]
    width = max(map(_n_filled, [row for row in top if any(map(is_number, row))] or top))
    counts = [count_headings(row) if count_headings else 0 for row in top]
    if max(counts):
        start = counts.index(max(counts))
        if counts[start + 1 : start + 2] == [max(counts)] and top.count(top[start + 1]) == 1:
            start += 1  # It was a title, such as "Images".
    else:
        start = next((k for k in range(len(top)) if not _is_title(top[k:], width)), 0)
    rows = rows[filled[start] :]
    last = max(k for k, row in enumerate(rows) if any(row))
    while last > 0 and _is_footer(rows, last, width):
        last = max(k for k in range(last) if any(rows[k]))
        del rows[last + 1 :]
    return rows


def _n_filled(row: Row) -> int:
    return len(row) - row.count("")


def _is_title(rows: list[Row], width: int) -> bool:
    """Whether the first of these rows stands above a table that is `width` cells wide."""
    row, *below = rows[:4]
    if not below or not any(map(is_text, row)):
        return False
    following = below[0]
    if width == 2 and len(row) == 2 and not row[0]:  # one column, beside pandas' index
        return False
    if _n_filled(row) < max(2, width - 1) <= width:
        # A triangle has short first rows too: they grow by one, or the header labels them.
        sizes = [_n_filled(x) - _n_filled(row) for x in below[:2]]
        is_triangle = sizes == [1, 2] and any(map(is_number, following))
        return not is_triangle and not (following[0] and following[0] in row[1:])
    # A row that spans the table is a title only if a header follows it, with numbers below that.
    return (
        _n_filled(following) >= width - 1
        and all(map(is_text, following[1:width]))
        and (is_text(following[0]) or not following[0])
        and len(set(filter(None, following))) == _n_filled(following)
        and not is_row_of_units(following)
        and any(is_number(cell) for x in below[1:] for cell in x)
    )


def _is_footer(rows: list[Row], last: int, width: int) -> bool:
    """Whether `rows[last]` is a remark below the table, and not a row with missing values."""
    row, above = rows[last], rows[:last]
    n_filled = _n_filled(row)
    if not is_text(row[0]) or n_filled >= width or (n_filled > 2 and any(map(is_number, row))):
        return False
    labels = {x[0] for x in above[1:] if _n_filled(x) >= max(2, width - 1)}
    if row[0] in labels or row[0] in rows[0]:
        return False
    is_set_off = not any(above[-1]) or row[0].startswith("#")
    is_sentence = " " in row[0] and (len(row) < width or not any(" " in x for x in labels))
    return is_set_off or is_sentence


def is_row_of_units(row: Row) -> bool:
    """Tell whether a row holds nothing but units, such as `ms`, `(deg)` or `-`."""
    cells = [cell for cell in row if cell and cell.casefold() != "n/a"]
    return bool(cells) and all(map(_UNIT.fullmatch, cells))


def refuse_summary_row(header: Row, body: np.ndarray) -> None:
    """Raise an InputError if a row at either end of `body`, (rows, columns), sums up the others.

    A row called `Total` always counts as such. One called `mean`, `max` or the like counts only if
    its numbers bear that out, because an image may be called `average`. A last row without a name
    counts if each of its numbers is its column's sum or mean.
    """
    if len(body) > 4 and not _name_of(body[-1]) and _summarises(body, named=False):
        raise InputError("Its last row sums up the rows above it. Delete that row.")
    for rows in (body[::-1], body):
        names = [*takewhile(_SUMMARY.fullmatch, map(_name_of, rows))]
        # Each is compared with the rows beyond it, which for the innermost are just the data.
        for k, name in enumerate(names):
            row, others = rows[k], rows[k + 1 :]
            if len(others) < 2 or name in header or name in others[:, row.tolist().index(name)]:
                continue
            if _TOTAL.fullmatch(name) or _summarises(np.vstack([others, row]), named=True):
                raise InputError(f"Its row {name!r} sums up the other rows. Delete such rows.")


def _name_of(row: np.ndarray) -> str:
    """Return the first cell of a row that is text, or the empty string if there is none."""
    return next(filter(is_text, row), "")


def _summarises(body: np.ndarray, named: bool) -> bool:
    """Whether each number of the last row is its column's sum or mean, to the decimals shown.

    If the row is `named` as a summary, other statistics count too, and most columns will do.
    """
    columns = [k for k, cell in enumerate(body[-1, :_MOST_COLUMNS_CHECKED]) if is_number(cell)]
    matches = []
    for k in (k for k in columns if not is_mostly_text(body[:, k])):
        with suppress(InputError):  # The reader reports a faulty cell, if it needs the column.
            column = to_numbers(body[:, [k]]).ravel()
            values, stated = column[:-1][np.isfinite(column[:-1])], column[-1]
            if len(values) < 2 or np.ptp(values) == 0:
                continue
            statistics = [values.sum(), values.mean()]
            if named:
                sd = values.std(ddof=1)
                statistics += [np.median(values), values.min(), values.max(), values.std(), sd]
                statistics += [sd / np.sqrt(len(values))]
            decimals = len(re.sub(r"^[^.,]*[.,]?", "", body[-1, k]))
            rounding = min(10.0**-decimals, 0.05 * values.std()) + 1e-9 * abs(stated)
            matches.append(bool(np.any(np.abs(np.array(statistics) - stated) <= rounding)))
            if not named and not matches[-1]:
                return False
    return 2 * sum(matches) > len(matches) if named else len(matches) > 2
