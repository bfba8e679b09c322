"""RDMs in a CSV, TSV or text file: a matrix, condensed rows or columns, or a list of pairs."""

from collections.abc import Sequence

import numpy as np

from neurocomp.data.alignment import is_counting, label_key
from neurocomp.data.images import counting_labels
from neurocomp.data.rdms import RDMs, condensed_rdms
from neurocomp.data.tables import is_number, is_text, to_numbers
from neurocomp.errors import InputError, listing
from neurocomp.stats.pairs import n_items


def rdms_from_cells(rows: list[list[str]], n_images: int | None) -> RDMs:
    if listed := _list_of_pairs(rows):
        return listed
    has_header, has_index = _headings(rows)
    columns = tuple(rows[0][has_index:]) if has_header else None
    index = tuple(row[0] for row in rows[has_header:]) if has_index else None
    numbers = to_numbers([row[has_index:] for row in rows[has_header:]])

    if (square := _with_diagonal(numbers)) is not None:
        first, second = (columns, index) if np.isnan(square[0, 1]) else (index, columns)
        both = tuple(dict.fromkeys((first or ()) + (second or ())))
        return RDMs(condensed_rdms(square), ("1",), both or None)
    if numbers.shape[0] == numbers.shape[1]:
        if index and columns and sorted(index) == sorted(columns) and len(set(index)) == len(index):
            numbers = numbers[:, [columns.index(label) for label in index]]
        labels = columns if columns and (not index or is_counting(index)) else index
        return RDMs(condensed_rdms(numbers), ("1",), labels)
    values = condensed_rdms(numbers, n_images)
    names = index if values.shape == numbers.shape else columns
    return RDMs(values, names or counting_labels(len(values)))


def _with_diagonal(numbers: np.ndarray) -> np.ndarray | None:
    """The square matrix, if this is a triangle whose diagonal was left blank."""
    filled = ~np.isnan(numbers)
    core = numbers[np.ix_(filled.any(axis=1), filled.any(axis=0))]
    lower = np.tri(len(core), dtype=bool)
    for triangle, padding in [(lower, [(1, 0), (0, 1)]), (lower.T, [(0, 1), (1, 0)])]:
        if core.size > 1 and np.array_equal(triangle, ~np.isnan(core)):
            is_diagonal = np.ptp(core.diagonal()) <= 1e-4 * np.nanmax(np.abs(core))
            return None if is_diagonal else np.pad(core, padding, constant_values=np.nan)
    return None


def _headings(rows: list[list[str]]) -> tuple[bool, bool]:
    """Whether the first row, and the first column, hold labels. These may be numbers too."""
    top, left = rows[0], [row[0] for row in rows]
    if len(top) == 1 or len(left) == 1:
        return len(left) > 1 and is_text(top[0]), len(top) > 1 and is_text(top[0])
    if is_number(top[0]) and len(top) == len(left):  # the corner is on an RDM's diagonal
        return False, False
    if sorted(top[1:]) == sorted(left[1:]) and _identifiers(top[1:]):
        return True, True
    return _labels(top, len(left)), _labels(left, len(top))


def _labels(line: list[str], across: int) -> bool:
    """Whether the first row or column names the others, in a table `across` lines deep."""
    return (
        _mostly_text(line[1:])
        or is_counting(line if is_number(line[0]) else line[1:])
        or (across == len(line) + 1 and _identifiers(line))
        or (across > len(line) > 2 and bool(n_items(across - 1)) and _identifiers(line[1:]))
    )


def _identifiers(cells: list[str]) -> bool:
    return all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)


def _mostly_text(cells: Sequence[str]) -> bool:
    """A few words among numbers are faults in the data, not labels."""
    return sum(map(is_text, cells)) > sum(map(is_number, cells))


def _list_of_pairs(rows: list[list[str]]) -> RDMs | None:
    """Read a row for each pair of images, in one order or both, if that is what these are."""
    if len(rows[0]) > 3 and is_counting([row[0] for row in rows[not is_number(rows[0][0]) :]]):
        rows = [row[1:] for row in rows]  # row numbers
    columns = list(zip(*rows, strict=True))
    named = [k for k, column in enumerate(columns) if _mostly_text(column[1:])]
    if len(columns) < 3 or len(named) not in (0, 2):
        return None
    first, second = named or (0, 1)
    others = [k for k in range(len(columns)) if k not in (first, second)]
    below = map(label_key, columns[first][1:] + columns[second][1:])
    has_header = label_key(rows[0][first]) not in below
    body = rows[has_header:]
    labels = {label_key(row[k]): row[k] for row in body for k in (first, second)}
    if not named:  # image numbers, only if they make up every pair
        pairs = {frozenset(row[:2]) for row in body if row[0] != row[1]}
        if not (all(map(str.isdigit, labels)) and n_items(len(pairs)) == len(labels) > 3):
            return None
        labels = {key: labels[key] for key in sorted(labels, key=int)}

    position = {key: k for k, key in enumerate(labels)}
    i, j = np.array([[position[label_key(row[k])] for row in body] for k in (first, second)])
    n = len(labels)
    if len(set(zip(i, j, strict=True))) < len(body):
        raise InputError("It lists a pair of images twice. Give each subject a column of values.")
    if len(body) < n * (n - 1) // 2:
        raise InputError(f"Its {len(body)} rows are not all the pairs of {n}: {listing(labels)}.")
    values = to_numbers([[row[k] for k in others] for row in body]).T
    squares = np.full((len(values), n, n), np.nan)
    squares[:, j, i] = values
    squares[:, i, j] = values  # a pair listed in both orders is then checked for symmetry
    names = tuple(rows[0][k] for k in others) if has_header else counting_labels(len(values))
    return RDMs(condensed_rdms(squares), names, tuple(labels.values()))
