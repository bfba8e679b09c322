"""Refuse a file of RDMs of too many images before any of its values are read."""

from pathlib import Path

from neurocomp.errors import InputError
from neurocomp.formats.arrays.reading import WORKBOOK_SUFFIXES, is_table_file, stored_shapes
from neurocomp.formats.tables.reading import open_unpacked
from neurocomp.labelled.images import MAX_IMAGES
from neurocomp.labelled.rdms import require_rdm_shape

_MAX_PAIRS = MAX_IMAGES * (MAX_IMAGES - 1) // 2
_HEADINGS = 10  # how many lines or cells of a text file may be titles and labels
# Translates every byte that separates cells to a space, and every other byte to an x.
_CELL_MARKS = bytes(ord(" " if byte in b" \t,;|\r\n" else "x") for byte in range(256))


def require_rdm_file(path: Path, name: str | None) -> None:
    """Refuse a file of RDMs of too many images. If `name` is given, only that variable counts."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:  # Its size shows only once it is unpacked.
        return
    if is_table_file(path):
        _require_rdm_text(path)
        return
    for variable, shape in stored_shapes(path).items():
        if name is None or f"{variable}.".casefold().startswith(f"{name}.".casefold()):
            require_rdm_shape(shape)


def _require_rdm_text(path: Path) -> None:
    """Text has no header, so its lines and cells are counted, a block at a time."""
    if path.suffix.lower() != ".gz" and path.stat().st_size < _MAX_PAIRS:
        return
    n_lines = n_cells = 0
    with open_unpacked(path, "rb") as file:
        while block := file.read(1 << 24):
            n_lines += block.count(b"\n")
            n_cells += block.translate(_CELL_MARKS).count(b"x ")
    n_lines = max(n_lines, 1)
    is_large_square = n_lines > MAX_IMAGES + _HEADINGS and n_cells > 0.49 * n_lines**2
    if is_large_square or max(n_lines, n_cells // n_lines) > _MAX_PAIRS + _HEADINGS:
        raise InputError(
            f"It has {n_cells:,} cells in {n_lines:,} lines. The limit is {MAX_IMAGES:,} images, "
            f"which make {_MAX_PAIRS:,} pairs."
        )
