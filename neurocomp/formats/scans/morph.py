"""FreeSurfer's curv, or morph, files: a value for each vertex, under a name with no suffix."""

from pathlib import Path

_MAGIC = b"\xff\xff\xff"
_HEADER_BYTES = 15  # the magic, then the numbers of vertices, of faces and of values a vertex


def is_morph_file(path: Path) -> bool:
    """Whether a file has the first bytes and the length of a curv file.

    The length matters because old files of meshes begin with the same bytes.
    """
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    n_vertices = int.from_bytes(header[3:7], "big")
    return header.startswith(_MAGIC) and path.stat().st_size == _HEADER_BYTES + 4 * n_vertices
