"""RDMs in a table with a row for each pair of images, in one order or both."""

import re
from itertools import combinations, pairwise

import numpy as np

from neurocomp.errors import InputError, listing
from neurocomp.formats.rdms.descriptors import described
from neurocomp.formats.rdms.names import pick_rdms
from neurocomp.formats.tables.cells import is_mostly_text, to_labels, to_numbers
from neurocomp.grouping import grouped
from neurocomp.labelled.alignment import is_counting, label_key
from neurocomp.labelled.identity import field_named
from neurocomp.labelled.images import counting_labels
from neurocomp.labelled.rdms import RDMs, condensed_rdms
from neurocomp.stats.pairs import n_items

_IMAGE_NUMBER = re.compile(r"\d+(\.0*)?|\d\.\d+e\+\d+")
_MOST_LABEL_COLUMNS = 8  # Columns of image numbers are looked for among this many.


def rdms_of_pairs(cells: np.ndarray, is_headed: bool) -> RDMs | None:
    """Read RDMs from a table with a row a pair of images. Any other table gives None.

    `cells` is (rows, columns) of text, and `is_headed` says that its first row is known to be a
    header. Each RDM has a column of values, or there is one such column and others that name each
    row's subject, session, run or region.
    """
    if min(cells.shape) < 3:
        return None
    # A first row of data may begin with an image called `run` or `day`, which recurs below it.
    fields = [field_named(x) if field_named(x) and x not in cells[1:] else None for x in cells[0]]
    identities = {field: k for k, field in enumerate(fields) if field}
    others = [k for k in range(len(fields)) if k not in identities.values()]
    text_columns = [k for k in others if is_mostly_text(cells[1:, k])]
    numeric = [k for k in others if k not in text_columns]
    pair = _named_pair(cells, text_columns) or _numbered_pair(cells, numeric)
    if pair is None:
        return None
    has_header = is_headed or _has_header(cells, pair)
    header, body = (cells[0], cells[1:]) if has_header else (None, cells)
    labels, pairs = _positions(body[:, pair])

    columns = [k for k in numeric if k not in pair]
    if len(columns) > 1:
        unnamed = [k for k in columns if (k == 0 if header is None else not header[k])]
        columns = [k for k in columns if not _is_bookkeeping(body[:, k], k in unnamed, pairs)]
    if not columns:
        raise InputError("It lists pairs of images, but no column of dissimilarities.")
    values = to_numbers(body[:, columns]).T
    names = counting_labels(len(values))
    if header is not None:
        kept = pick_rdms(header[columns].tolist(), values)
        values, names = values[kept], tuple(header[columns][kept])
    groups = _groups(body, identities)
    if len(groups) > 1 and len(values) > 1:
        raise InputError(
            f"It has rows for each {listing(identities)}, and the values {listing(names)}. "
            "Keep one column of values."
        )
    squares = [_squares(values[:, rows], pairs[rows], labels, x) for x, rows in groups.items()]
    values = np.vstack([condensed_rdms(square) for square in squares])
    if not identities or len(names) > 1:
        return RDMs(values, names, labels)
    descriptors = dict(zip(identities, zip(*groups, strict=True), strict=True))
    return described(RDMs(values, counting_labels(len(values)), labels), descriptors)


def _named_pair(cells: np.ndarray, text_columns: list[int]) -> list[int] | None:
    """Find the two columns that name each pair's images: those that share the most labels."""
    keys = {k: {*map(label_key, set(cells[:, k]))} for k in text_columns[:_MOST_LABEL_COLUMNS]}
    shared = {(a, b): len(keys[a] & keys[b]) for a, b in combinations(keys, 2)}
    return [*max(shared, key=shared.__getitem__)] if any(shared.values()) else None


def _numbered_pair(cells: np.ndarray, numeric: list[int]) -> list[int] | None:
    """Find two adjacent columns of whole numbers that make up every pair of 4 images or more."""
    for pair in pairwise(numeric[:_MOST_LABEL_COLUMNS]):
        if not all(_IMAGE_NUMBER.fullmatch(cell) for cell in cells[1:3, pair].flat):
            continue
        for rows in (cells[1:], cells):
            numbers = to_labels(rows[:, pair].flat)
            pairs = {frozenset(x) for x in zip(numbers[::2], numbers[1::2], strict=True)}
            n_pairs = sum(len(x) == 2 for x in pairs)
            if all(map(str.isdigit, numbers)) and n_items(n_pairs) == len(set(numbers)) > 3:
                return [*pair]
    return None


def _has_header(cells: np.ndarray, pair: list[int]) -> bool:
    """Whether the first row is a header: its cells in the columns `pair` name no image below."""
    below = {*map(label_key, to_labels(set(cells[1:, pair].flat)))}
    return below.isdisjoint(map(label_key, to_labels(cells[0, pair])))


def _positions(cells: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
    """The images' labels, and the positions among them of each row's two images, (rows, 2)."""
    shown = to_labels(cells.flat)
    if "" in shown:
        raise InputError(f"Row {shown.index('') // 2 + 1} does not name two images.")
    keys = {label: label_key(label) for label in dict.fromkeys(shown)}
    labels = {key: label for label, key in keys.items()}
    order = sorted(labels, key=int) if all(map(str.isdigit, labels)) else [*labels]
    position = {key: k for k, key in enumerate(order)}
    pairs = np.array([position[keys[label]] for label in shown]).reshape(-1, 2)
    return tuple(labels[key] for key in order), pairs


def _is_bookkeeping(column: np.ndarray, is_index: bool, pairs: np.ndarray) -> bool:
    """Whether a column merely numbers the rows, or the first or second image of each pair."""
    if not all(map(str.isdigit, column)):
        return False
    if is_index or len(column) <= 3:
        return is_index
    return is_counting(column.tolist()) or any(
        len({*zip(images, column, strict=True)}) == len(set(images)) == len(set(column))
        for images in pairs.T.tolist()
    )


def _groups(body: np.ndarray, identities: dict[str, int]) -> dict[tuple[str, ...], list[int]]:
    """The rows of each RDM of a table in long form, by its labels in the columns `identities`."""
    columns = [to_labels(body[:, k]) for k in identities.values()]
    groups = grouped((tuple(column[row] for column in columns), row) for row in range(len(body)))
    for labels, rows in groups.items():
        if "" in labels:
            field = [*identities][labels.index("")]
            raise InputError(f"Row {rows[0] + 1} names no {field}. Fill in every row.")
    return groups


def _squares(
    values: np.ndarray, pairs: np.ndarray, labels: tuple[str, ...], group: tuple[str, ...]
) -> np.ndarray:
    """Fill matrices (RDMs, images, images) from `values`, (RDMs, rows), and `pairs`, (rows, 2).

    `group` names these rows' subject or session in error messages.
    """
    n, (i, j) = len(labels), pairs.T
    rows = f"{len(pairs)} rows of {listing(group)}" if group else f"{len(pairs)} rows"
    if len(np.unique(i * n + j)) < len(pairs):
        raise InputError(
            f"Its {rows} list a pair of images twice. Give each subject a column of values, or "
            "tell the rows apart by a column subject, session, run or region."
        )
    if len(pairs) < n * (n - 1) // 2:
        raise InputError(
            f"Its {rows} are not all the pairs of {n}: {listing(labels)}. "
            "List a pair that has no distance too, with an empty value."
        )
    squares = np.full((len(values), n, n), np.nan)
    squares[:, j, i] = values
    squares[:, i, j] = values  # A pair listed in both orders is then checked for symmetry.
    return squares
