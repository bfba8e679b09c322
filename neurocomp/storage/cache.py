"""Computed results, stored under a hash of everything that they depend on."""

import hashlib
import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np
import platformdirs

from neurocomp.storage.files import atomic

_LIBRARIES = (
    "numpy",
    "scipy",
    "numba",
    "pillow",
    "torch",
    "torchvision",
    "timm",
    "nibabel",
    "nilearn",
)


def cache_dir() -> Path:
    """The folder for downloads and results: `$NEUROCOMP_CACHE`, or else the platform's cache."""
    folder = os.environ.get("NEUROCOMP_CACHE") or platformdirs.user_cache_dir("neurocomp")
    return Path(folder).expanduser()


def results_dir() -> Path:
    """The subfolder of the cache that holds computed results, and no downloads."""
    return cache_dir() / "results"


def digest(*parts: object) -> str:
    """One SHA-256 of all `parts`. An array counts by type, shape and bytes, all else by `repr`."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).data)
        else:
            hasher.update(f"{part!r}\0".encode())
    return hasher.hexdigest()


def cache_key(*parts: object) -> str:
    """A hash of `parts` that also changes with neurocomp's source and its libraries' versions."""
    return digest(_source_digest(), library_versions(), *parts)


@cache
def library_versions() -> dict[str, str]:
    """The versions of the libraries on which results depend."""
    return {name: version(name) for name in _LIBRARIES}


@cache
def _source_digest() -> str:
    return digest(*map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))


def cached[T](
    key: str, kind: type[T], compute: Callable[[], tuple[T, np.ndarray]], use: bool = True
) -> tuple[T, np.ndarray]:
    """Return the record and array that are stored under `key`, or compute and store them.

    `compute` returns a record of the type `kind`, and an array. A damaged entry is computed again,
    and a cache that cannot be written costs only time. If `use` is false, the cache is left alone.
    """
    if not use:
        return compute()
    path = results_dir() / f"{key}.npz"
    unreadable = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, msgspec.DecodeError)
    with suppress(*unreadable), path.open("rb") as file, np.load(file) as entry:
        return msgspec.msgpack.decode(entry["record"].tobytes(), type=kind), entry["array"]
    record, array = compute()
    with suppress(OSError), atomic(path) as partial:
        np.savez(partial, record=np.frombuffer(msgspec.msgpack.encode(record), "u1"), array=array)
    return record, array


def cached_array(key: str, compute: Callable[[], np.ndarray], use: bool = True) -> np.ndarray:
    """As `cached`, for an array that has no record beside it."""
    return cached(key, str, lambda: ("", compute()), use)[1]
