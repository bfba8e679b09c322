"""The manifest of a result folder: which command wrote it, and which of its files are ours."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from neurocomp.errors import InputError
from neurocomp.storage.files import atomic, sha256

MANIFEST_FILE = "neurocomp-manifest.json"
FORMAT_VERSION = 1


class Fingerprint(msgspec.Struct, frozen=True):
    """A file as it was written. While its size and time are the same, it is not hashed again."""

    size: int  # bytes
    mtime_ns: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> Fingerprint:
        """Take the fingerprint of a file as it is now."""
        status = path.stat()
        return cls(status.st_size, status.st_mtime_ns, sha256(path))

    def matches(self, path: Path) -> bool:
        """Whether the file at `path` still has the content that was fingerprinted."""
        status = path.stat()
        if status.st_size != self.size:
            return False
        return status.st_mtime_ns == self.mtime_ns or sha256(path) == self.sha256


class _Versioned(msgspec.Struct, frozen=True):
    """The one field that every release's manifest has, which is read before the others."""

    format_version: int


class Manifest(_Versioned, frozen=True):
    """The command that wrote a result folder, and a fingerprint of each file that it wrote."""

    command: str  # as it is typed, such as "prf-fit"
    files: dict[str, Fingerprint]  # by path within the folder, with forward slashes

    @classmethod
    def of(cls, command: str, folder: Path, names: Iterable[str]) -> Manifest:
        """List the named files of `folder`, as they are now."""
        files = {name: Fingerprint.of(folder / name) for name in sorted(names)}
        return cls(FORMAT_VERSION, command, files)

    def intact_files(self, folder: Path) -> set[str]:
        """The listed files that are still ours: inside `folder`, and not edited or replaced."""
        return {
            name
            for name, fingerprint in self.files.items()
            if is_file_within(folder, name) and fingerprint.matches(folder / name)
        }

    def write(self, folder: Path) -> None:
        """Save the manifest into `folder`, whole or not at all."""
        with atomic(folder / MANIFEST_FILE) as partial:
            partial.write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


def read_manifest(folder: Path) -> Manifest | None:
    """The folder's manifest, or None if it has none."""
    path = folder / MANIFEST_FILE
    if not os.path.lexists(path):
        return None
    try:
        content = path.read_bytes()
        if msgspec.json.decode(content, type=_Versioned).format_version <= FORMAT_VERSION:
            return msgspec.json.decode(content, type=Manifest)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(
            f"{path} is damaged, or is not neurocomp's ({error}). Remove it, or use another --out."
        ) from error
    raise InputError(f"{path} was written by a later neurocomp. Upgrade, or use another --out.")


def is_within(folder: Path, name: str) -> bool:
    """Whether `name` stays inside `folder`: it is not absolute, and passes no `..` and no link."""
    real_path = Path(os.path.realpath(folder / name))
    return not Path(name).anchor and real_path == folder.resolve() / name


def is_file_within(folder: Path, name: str) -> bool:
    """Whether `name` is an existing file that really lies inside `folder`."""
    return (folder / name).is_file() and is_within(folder, name)
