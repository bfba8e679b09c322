"""Write files whole or not at all, keep results out of input folders, and hash files."""

import hashlib
import io
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, Token
from pathlib import Path

from neurocomp.errors import InputError

_OUT: ContextVar[Path | None] = ContextVar("out", default=None)


def writing_to(folder: Path) -> Token[Path | None]:
    """Within a `with` block on the result, `entries` refuses to read `folder` as an input."""
    return _OUT.set(folder)


def entries(folder: Path) -> list[Path]:
    """List the files and subfolders of an input folder, refusing the command's own `out`.

    Only a reader knows that a word names a folder: `--map deepgaze` does not, even where a folder
    has that name. So this is checked here, and not among the options.
    """
    out = _OUT.get()
    if out is not None and folder.samefile(out):
        raise InputError(f"Writing to {folder} would alter the input there. Use another --out.")
    return [*folder.iterdir()]


def holds_out(folder: Path) -> bool:
    """Whether the running command will write its result to this folder, or below it."""
    out = _OUT.get()
    return out is not None and out.resolve().is_relative_to(folder.resolve())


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


@contextmanager
def atomic_buffer(path: Path) -> Iterator[io.BytesIO]:
    """Yield a buffer, whose content is then written to `path`, whole or not at all.

    Given a real file, `np.save` and Pillow's JPEG encoder can miss that the disk is full.
    """
    buffer = io.BytesIO()
    yield buffer
    with atomic(path) as partial:
        partial.write_bytes(buffer.getvalue())


def sha256(path: Path) -> str:
    """The SHA-256 of a file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamps(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """Each file's path, size and time of change, as a cache key for files too many to hash."""
    return [(str(x.absolute()), (s := x.stat()).st_size, s.st_mtime_ns) for x in paths]


def require_space(folder: Path, size: int, advice: str) -> None:
    """Refuse to start work that needs more than a folder's free space. `size` is in bytes.

    The folder is created if it is missing. `advice` ends the error message.
    """
    folder.mkdir(parents=True, exist_ok=True)
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"This needs {size / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB. {advice}"
        )
