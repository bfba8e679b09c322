"""RDMs in a table: a matrix, condensed rows or columns, or a list of pairs."""

import re

import numpy as np

from neurocomp.errors import InputError, listing
from neurocomp.formats.rdms.descriptors import described
from neurocomp.formats.rdms.names import pick_rdms
from neurocomp.formats.rdms.pairs import rdms_of_pairs
from neurocomp.formats.tables.cells import is_mostly_text, is_number, is_text, to_numbers
from neurocomp.formats.tables.delimited import split_rows
from neurocomp.formats.tables.reading import Table
from neurocomp.labelled.alignment import is_counting
from neurocomp.labelled.identity import field_named
from neurocomp.labelled.images import counting_labels
from neurocomp.labelled.rdms import RDMs, condensed_rdms
from neurocomp.stats.pairs import n_items


def rdms_of_table(table: Table, n_images: int | None) -> RDMs:
    """Read RDMs from a table: one matrix, a condensed RDM a row or column, or a list of pairs.

    `n_images`, if it is known, settles which axis of condensed RDMs holds the pairs.
    """
    # Under a single heading, as many rows as there are pairs stay, though some are empty.
    is_column = len(table.header) == 1 and (table.is_headed or is_text(table.header[0]))
    n_rows = len(table.body) if is_column and n_items(len(table.body)) else None
    cells = np.vstack([np.array(table.header, dtype=object), table.without_empty_rows(n_rows).body])
    if not any(map(is_number, cells.flat)):
        raise InputError("It holds no table of numbers.")
    if listed := rdms_of_pairs(cells, table.is_headed):
        return listed
    cells = _with_labels_first(cells)
    has_header, has_index = _headings(cells[0].tolist(), cells[:, 0].tolist(), table.is_headed)
    columns = tuple(cells[0, has_index:]) if has_header else None
    index = tuple(cells[has_header:, 0]) if has_index else None
    numbers = to_numbers(cells[has_header:, has_index:])

    kind = field_named(cells[0, 0]) if has_header else None
    if index and kind and not set(index) <= set(columns or ()):
        return _condensed_rows(numbers, kind, index)
    if not (index and index == columns) and (square := _with_diagonal(numbers)) is not None:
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
    if not names:
        return RDMs(values, counting_labels(len(values)))
    kept = pick_rdms(names, values)
    return RDMs(values[kept], tuple(names[k] for k in kept))


def rdm_with_empty_cells(text: str, n_images: int | None) -> RDMs | None:
    """Read bare numbers that have the shape of one RDM only with their empty rows or columns.

    Those are then missing entries, where a table's reader would drop them as margins. Any other
    text gives None. A matrix with an empty edge could be either, so `n_images` must confirm it.
    """
    if not re.search(r'^[\s,;"]*$|^[,;\t]|[,;\t]$', text.removesuffix("\n"), re.MULTILINE):
        return None  # Most files have no such gap, and need not be split twice.
    rows = [row or [""] for row in split_rows(text, "", None)]
    if len({*map(len, rows)}) != 1 or not all(is_number(x) or not x for row in rows for x in row):
        return None
    numbers = to_numbers(np.array(rows, dtype=object))
    is_empty = np.isnan(numbers)
    if 1 in numbers.shape:
        n = n_items(numbers.size)
        fits = n is not None and n >= 3 and n_images in (None, n)
    else:
        is_absent = is_empty.all(axis=1)
        fits = bool(is_absent.any()) and np.array_equal(is_absent, is_empty.all(axis=0))
        fits = fits and (len(rows) == n_images or not is_absent[[0, -1]].any())
    return RDMs(condensed_rdms(numbers.squeeze()), ("1",)) if fits and not is_empty.all() else None


def _condensed_rows(numbers: np.ndarray, kind: str, index: tuple[str, ...]) -> RDMs:
    """Build an RDM from each row. `index` gives each row's subject, or other `kind` of label."""
    if numbers.shape[1] == 1 and len(set(index)) == 1:  # one RDM, down a column
        numbers, index = numbers.T, index[:1]
    if numbers.shape[1] < 3:
        raise InputError(
            f"It has rows for the {kind}s {listing(dict.fromkeys(index))}. Add two columns that "
            f"name the images of each pair, or give each {kind} a column of values."
        )
    return described(RDMs(numbers, counting_labels(len(numbers))), {kind: index})


def _with_labels_first(cells: np.ndarray) -> np.ndarray:
    """Move a last column of labels to the front, and drop row numbers that precede labels."""
    if min(cells.shape) < 3:
        return cells
    if is_mostly_text(cells[1:, -1]) and not is_mostly_text(cells[1:, 0]):
        cells = np.roll(cells, 1, axis=1)
    while not cells[0, 0] and is_counting(cells[1:, 0].tolist()):
        if cells[0, 1] and not is_mostly_text(cells[1:, 1]):
            break
        cells = cells[:, 1:]
    return cells


def _with_diagonal(numbers: np.ndarray) -> np.ndarray | None:
    """Pad a triangle that lacks its diagonal to a square matrix. Anything else gives None."""
    filled = ~np.isnan(numbers)
    core = numbers[np.ix_(filled.any(axis=1), filled.any(axis=0))]
    lower = np.tri(len(core), dtype=bool)
    for triangle, padding in [(lower, [(1, 0), (0, 1)]), (lower.T, [(0, 1), (1, 0)])]:
        if core.size > 1 and np.array_equal(triangle, ~np.isnan(core)):
            is_diagonal = np.ptp(core.diagonal()) <= 1e-4 * np.nanmax(np.abs(core))
            return None if is_diagonal else np.pad(core, padding, constant_values=np.nan)
    return None


def _headings(top: list[str], left: list[str], is_headed: bool) -> tuple[bool, bool]:
    """Whether the first row, and the first column, hold labels. These may be numbers too."""
    if len(top) == 1:  # pandas heads a Series 0, which leaves one value too many for the pairs.
        is_series = top == ["0"] and not n_items(len(left))
        return is_headed or is_series or is_text(top[0]), False
    if len(left) == 1:
        return False, is_text(top[0])
    # In a matrix with no labels on its left, the first heading may be an image such as `run`.
    if field_named(top[0]) and (len(left) != len(top) + 1 or is_text(left[1])):
        return True, True
    if not top[0] and is_mostly_text(top[1:]) and _are_identifiers(left[1:]):  # pandas' index
        return True, True
    if is_headed and is_number(top[0]):
        return True, is_mostly_text(left[1:])
    if is_number(top[0]) and len(top) == len(left):  # the corner is on an RDM's diagonal
        return False, False
    if sorted(top[1:]) == sorted(left[1:]) and _are_identifiers(top[1:]):
        return True, True
    return is_headed or _labels(top, len(left)), _labels(left, len(top))


def _labels(line: list[str], across: int) -> bool:
    """Whether a first row or column holds labels. `across` is the length of the other axis."""
    return (
        is_mostly_text(line[1:])
        or is_counting(line if is_number(line[0]) else line[1:])
        or (across == len(line) + 1 and _are_identifiers(line))
        or (across > len(line) > 2 and bool(n_items(across - 1)) and _are_identifiers(line[1:]))
    )


def _are_identifiers(cells: list[str]) -> bool:
    """Whether cells are distinct whole numbers, as labels may be and dissimilarities seldom are."""
    return all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)
