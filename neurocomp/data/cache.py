"""Computed results, stored under a hash of everything that they depend on."""

import hashlib
import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
import platformdirs

from neurocomp.data.files import atomic

T = TypeVar("T")


def cache_dir() -> Path:
    """`$NEUROCOMP_CACHE`, or else the platform's cache folder."""
    folder = os.environ.get("NEUROCOMP_CACHE") or platformdirs.user_cache_dir("neurocomp")
    return Path(folder).expanduser()


def results_dir() -> Path:
    """Computed results, apart from downloads."""
    return cache_dir() / "results"


def digest(*parts: object) -> str:
    """SHA-256 of arrays, by type, shape and bytes, and of plain values, by their `repr`."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).data)
        else:
            hasher.update(f"{part!r}\0".encode())
    return hasher.hexdigest()


@cache
def code_digest(subpackages: tuple[str, ...], libraries: tuple[str, ...]) -> str:
    """For a key: changes with the source of our subpackages and with the libraries' versions."""
    root = Path(__file__).parents[1]
    sources = sorted(path for name in subpackages for path in (root / name).glob("*.py"))
    return digest(*map(Path.read_bytes, sources), *map(version, libraries))


def cached(
    key: str, kind: type[T], compute: Callable[[], tuple[T, np.ndarray]], use: bool = True
) -> tuple[T, np.ndarray]:
    """The record of type `kind` and the array stored under `key`, or else `compute()`, stored.

    A damaged entry is computed again, and a cache that cannot be written costs only time.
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
