"""Writing files whole or not at all, and hashing them."""

import hashlib
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from neurocomp.errors import InputError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex}{''.join(path.suffixes[-2:])}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamps(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """Each file's name, size and time: for a key, where there are too many to hash."""
    return [(str(x.absolute()), (s := x.stat()).st_size, s.st_mtime_ns) for x in paths]


def require_space(folder: Path, size: int, advice: str) -> None:
    """Refuse now what would fill the disk later. `size` is in bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"This needs {size / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB. {advice}"
        )
