"""What the text in a table's cells means: a number, a label, or nothing."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePath

import numpy as np

from neurocomp.errors import InputError
from neurocomp.labelled.alignment import label_key
from neurocomp.labelled.images import SUFFIXES

_NUMBER = re.compile(r"[-+−]?(\d+([.,' \u00a0\u202f]\d+)*\.?|[.,]\d+)([eE][-+]?\d+)?")
_GROUPED = r"[-+]?[1-9]\d{0,2}(%s\d{3})+"
_GROUPED_BY_POINTS = re.compile(r"(-?\d{1,3}(\.\d{3})*)?")
_DECIMAL = re.compile(r"-?\d+(\.\d*)?([eE][-+]\d\d?)?", re.ASCII)
_NO_LABEL = {"", "n/a", "#n/a"}
_NO_NUMBER = _NO_LABEL | {"na", "nan", "#nv", ".", "null", "none", "-", "inf", "-inf"}


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number in any usual spelling, such as `1e-3`, `0,5` or `1'000`."""
    return _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    """Tell whether a cell marks a missing number, as `n/a`, `NaN`, `-` and an empty cell do.

    This does not hold for labels, among which a word such as `None` may be a name. See `to_labels`.
    """
    return cell.casefold() in _NO_NUMBER


def is_text(cell: str) -> bool:
    """Tell whether a cell holds neither a number nor the mark of a missing one."""
    return not is_number(cell) and not is_missing(cell)


def is_mostly_text(cells: Sequence[str] | np.ndarray) -> bool:
    """Tell whether a row or column has more words than numbers, and so holds labels.

    A few words among numbers are faults in the data. At most 200 evenly spaced cells are looked at.
    """
    sample = cells[:: len(cells) // 200 + 1]
    return sum(map(is_text, sample)) > sum(map(is_number, sample))


def to_labels(cells: Iterable[str]) -> tuple[str, ...]:
    """Convert a column of cells to one label each, with the empty string for a missing one.

    As in BIDS, a label is missing if it is empty or `n/a`. Words such as `None` and `NaN` are
    names, except among numbers or image files. Whole numbers lose their decimals, because pandas
    writes 3 as 3.0 in a column that has an empty cell.
    """
    cells = list(cells)
    distinct = dict.fromkeys(cells)
    names = [cell for cell in distinct if not is_missing(cell)]
    _refuse_misspellings(names)
    has_words = any(not is_number(x) and PurePath(x).suffix.lower() not in SUFFIXES for x in names)
    missing = _NO_LABEL if has_words or not names else _NO_NUMBER
    labels = {x: "" if x.casefold() in missing else _without_decimals(x) for x in distinct}
    return tuple(map(labels.__getitem__, cells))


def _without_decimals(cell: str) -> str:
    if not cell.isdigit() and _DECIMAL.fullmatch(cell) and float(cell).is_integer():
        return str(int(float(cell)))
    return cell


def _refuse_misspellings(names: Collection[str]) -> None:
    """Refuse two names that differ only by a final full stop or by the width of their letters."""
    twins = {name: unicodedata.normalize("NFKC", name).rstrip(".") for name in names}
    twins = {x: twin for x, twin in twins.items() if x != twin and label_key(x) != label_key(twin)}
    keys = {*map(label_key, names)} if twins else set()
    for name, twin in twins.items():
        if label_key(twin) in keys:
            raise InputError(f"{name!r} and {twin!r} may be one name. Spell them alike, or apart.")


def to_numbers(cells: np.ndarray) -> np.ndarray:
    """Convert a (rows, columns) array of text to float64 of that shape, with NaN where missing.

    One decimal mark, a point or a comma, holds for all the cells. A word is an error, and so is a
    number such as `1,224` if no other cell shows whether its mark is for decimals or thousands.
    """
    # float() rounds correctly. Before pandas 3.1, to_numeric reads 0.000000000000000002 as 0.
    try:
        plain = (float(cell or "nan") for cell in cells.flat)
        values = np.fromiter(plain, np.float64, cells.size).reshape(cells.shape)
    except ValueError:  # Few tables need this path, which is many times slower.
        values = _parse_numbers(cells.ravel().tolist()).reshape(cells.shape)
    if all(map(_GROUPED_BY_POINTS.fullmatch, cells.flat)):
        _refuse_thousands_points(values)
    return values


def _parse_numbers(cells: list[str]) -> np.ndarray:
    """Convert cells that have decimal commas, thousands separators, or words for missing values."""
    if text := next(filter(is_text, cells), None):
        raise InputError(f"The cell {text!r} is not a number. Mend it, or leave it empty.")
    cells = ["" if is_missing(x) else re.sub(r"['\s]", "", x).replace("−", "-") for x in cells]
    decimal, grouping = ",." if _has_decimal_commas(cells) else ".,"
    grouped = re.compile(_GROUPED % re.escape(grouping) + rf"({re.escape(decimal)}\d*)?")
    if odd := next((c for c in cells if grouping in c and not grouped.fullmatch(c)), None):
        raise InputError(f"Both '.' and ',' serve as decimal marks, as in {odd!r}.")
    plain = [cell.replace(grouping, "").replace(",", ".") for cell in cells]
    if odd := next((cell for cell in plain if cell.count(".") > 1), None):
        raise InputError(f"The cell {odd!r} has several decimal marks. Save it as a plain number.")
    return np.array([cell or "nan" for cell in plain], dtype=np.float64)


def _has_decimal_commas(cells: list[str]) -> bool:
    """Tell whether commas mark decimals, as one must in `0,5`. If it is unclear, raise an error."""
    with_comma = [cell for cell in cells if "," in cell and cell.rfind(",") > cell.rfind(".")]
    if any(not re.fullmatch(_GROUPED % ",", cell) for cell in with_comma):
        return True
    if with_comma and not any("." in cell for cell in cells):
        raise InputError(
            f"The comma in {with_comma[0]!r} may mark decimals or thousands. "
            "Save the file with decimal points and no thousands separators."
        )
    return False


def _refuse_thousands_points(values: np.ndarray) -> None:
    """Refuse a column such as 770, 1.224, 964, in which the point may well mark thousands."""
    is_whole = values == np.round(values)
    has_hundreds = (is_whole & (values >= 100)).any(axis=0)
    if (suspects := values[~is_whole & (values >= 1) & (values < 100) & has_hundreds]).size:
        raise InputError(
            f"The point in '{suspects[0]:.3f}' may mark decimals or thousands. "
            "Save the file without thousands separators, and with decimals on every number."
        )
