"""A place for arrays that a command needs again: in memory up to a limit, and then on disk."""

import math
import tempfile
import threading
import weakref
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

import numpy as np

from neurocomp.storage.cache import cache_dir


class Scratch:
    """Keeps arrays, the first `memory` bytes of them in memory. Its file goes when they all do."""

    def __init__(self, memory: float) -> None:
        self._room, self._end, self._lock = memory, 0, threading.Lock()

    def keep(self, array: np.ndarray) -> np.ndarray | OnDisk:
        """The array itself, or something that reads it back when its first axis is indexed."""
        with self._lock:
            if array.nbytes <= self._room or not array.size:
                self._room -= array.nbytes
                return array
            start, self._end = self._end, self._end + array.nbytes
            self._file.seek(start)
            self._file.write(np.ascontiguousarray(array).data)
            return OnDisk(self, start, array.shape, array.dtype)

    def read_into(self, array: np.ndarray, start: int) -> None:
        """Fill an array with the file's bytes from `start` on."""
        with self._lock:
            self._file.seek(start)
            self._file.readinto(array.data)  # type: ignore[attr-defined]

    @cached_property
    def _file(self) -> IO[bytes]:
        """It is not in /tmp, which is often memory. It has no name, so a kill frees it."""
        cache_dir().mkdir(parents=True, exist_ok=True)
        file = tempfile.TemporaryFile(dir=cache_dir())  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file


@dataclass(frozen=True, eq=False)
class OnDisk:
    """An array in the file of a `Scratch`."""

    scratch: Scratch
    start: int
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, rows: int | slice) -> np.ndarray:
        """Read one row, or a slice of consecutive rows."""
        if not isinstance(rows, slice):
            return self[rows : rows + 1][0]
        first, stop, _ = rows.indices(self.shape[0])
        array = np.empty((stop - first, *self.shape[1:]), self.dtype)
        if array.size:
            row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
            self.scratch.read_into(array, self.start + first * row_bytes)
        return array

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine cannot read our file, so it is sent the array."""
        return np.asarray, (self[:],)
