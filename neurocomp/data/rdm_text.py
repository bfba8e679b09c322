"""RDMs in a CSV, TSV or text file: a matrix, condensed rows or columns, or a list of pairs."""

from pathlib import Path

import numpy as np

from neurocomp.data.alignment import is_counting
from neurocomp.data.images import counting_labels
from neurocomp.data.rdms import RDMs, condensed_rdms
from neurocomp.data.tables import is_number, is_text, read_cells, to_numbers
from neurocomp.stats.pairs import n_items, pair_index


def read_text_rdms(path: Path, n_images: int | None) -> RDMs:
    rows = read_cells(path)
    if listed := _list_of_pairs(rows):
        return listed
    has_header, has_index = _headings(rows)
    columns = tuple(rows[0][has_index:]) if has_header else None
    index = tuple(row[0] for row in rows[has_header:]) if has_index else None
    numbers = to_numbers([row[has_index:] for row in rows[has_header:]])

    if numbers.shape[0] == numbers.shape[1]:
        if index and columns and sorted(index) == sorted(columns) and len(set(index)) == len(index):
            numbers = numbers[:, [columns.index(label) for label in index]]
        labels = columns if columns and (not index or is_counting(index)) else index
        return RDMs(condensed_rdms(numbers), ("1",), labels)
    values = condensed_rdms(numbers, n_images)
    names = index if values.shape == numbers.shape else columns
    return RDMs(values, names or counting_labels(len(values)))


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
        any(map(is_text, line[1:]))
        or is_counting(line if is_number(line[0]) else line[1:])
        or (across == len(line) + 1 and _identifiers(line))
    )


def _identifiers(cells: list[str]) -> bool:
    return all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)


def _list_of_pairs(rows: list[list[str]]) -> RDMs | None:
    """Read rows of image, image and dissimilarities, if that is what these are."""
    if len(rows[0]) < 3:
        return None
    header, body = (rows[0], rows[1:]) if is_text(rows[0][2]) else (None, rows)
    labels = tuple(dict.fromkeys(cell for row in body for cell in row[:2]))
    pairs = {frozenset(row[:2]) for row in body if row[0] != row[1]}
    if not (len(pairs) == len(body) > 3 and n_items(len(pairs)) == len(labels)):
        return None
    if all(map(str.isdigit, labels)):
        labels = tuple(sorted(labels, key=int))
    position, index = {label: k for k, label in enumerate(labels)}, pair_index(len(labels))
    order = np.argsort([index[position[row[0]], position[row[1]]] for row in body])
    values = to_numbers([row[2:] for row in body])[order].T.copy()
    return RDMs(values, tuple(header[2:]) if header else counting_labels(len(values)), labels)
