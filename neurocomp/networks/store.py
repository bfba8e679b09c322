"""One layer's activations for all images: in memory as far as the budget goes, then on disk."""

import math
import tempfile
import threading
from typing import Any

import numpy as np
import torch

from neurocomp.storage.cache import cache_dir
from neurocomp.storage.files import require_space


def rows_in_memory(n_images: int, bytes_each: int, memory: float, advice: str) -> int:
    """Count the images whose activations fit in `memory` bytes. The others must fit on disk.

    If they do not, the error ends with `advice`.
    """
    if (in_memory := min(n_images, int(memory / bytes_each))) < n_images:
        require_space(cache_dir(), (n_images - in_memory) * bytes_each, advice)
    return in_memory


class Store:
    """A matrix (images, features), written by rows and read by rows or by columns.

    Rows from `in_memory` on lie in a temporary file. Feature maps are flattened with channels last,
    as the network holds them; no distance depends on the order of features.
    """

    def __init__(
        self, n_images: int, shape: tuple[int, ...], dtype: torch.dtype, in_memory: int
    ) -> None:
        self.shape, self.dtype = shape, dtype
        self.width = math.prod(shape)
        # NumPy has no bfloat16, so its bits are kept as integers.
        self._memory = np.empty((in_memory, self.width), "f4" if dtype == torch.float32 else "u2")
        self._lock = threading.Lock()
        self._file: Any = None
        if in_memory < n_images:  # not in /tmp, which is often memory. No name, so a kill frees it
            self._file = tempfile.TemporaryFile(dir=cache_dir())  # noqa: SIM115

    def write(self, rows: slice, activations: torch.Tensor) -> None:
        """Store a layer's output (rows, *shape) for the images `rows`."""
        if activations.ndim == 4:
            activations = activations.permute(0, 2, 3, 1)
        flat = activations.reshape(-1, self.width)
        held = torch.from_numpy(self._memory[rows]).view(self.dtype)
        held.copy_(flat[: len(held)])
        if len(held) < len(flat):
            rest = flat[len(held) :].to("cpu", self.dtype).contiguous()
            self._seek(rows.start + len(held), 0).write(rest.view(torch.uint8).numpy())

    def read(self, rows: slice) -> torch.Tensor:
        """Return the outputs (rows, *shape) as they were written, maybe in the store's memory."""
        flat = torch.from_numpy(self._gather(rows, slice(0, self.width))).view(self.dtype)
        if len(self.shape) != 3:
            return flat.reshape(-1, *self.shape)
        channels, height, width = self.shape
        return flat.reshape(-1, height, width, channels).permute(0, 3, 1, 2)

    def floats(self, rows: slice, columns: slice) -> np.ndarray:
        """Return a block (rows, columns) of the matrix as float32, whatever its own type."""
        block = self._gather(rows, columns)
        if self.dtype == torch.float32:
            return block
        return np.left_shift(block, 16, dtype=np.uint32).view(np.float32)  # from bfloat16

    def close(self) -> None:
        """Give back the memory and the disk."""
        self._memory = np.empty((0, 0))
        if self._file:
            self._file.close()

    def _gather(self, rows: slice, columns: slice) -> np.ndarray:
        held = self._memory[rows, columns]
        if len(held) == rows.stop - rows.start:
            return held
        block = np.empty((rows.stop - rows.start, held.shape[1]), held.dtype)
        block[: len(held)] = held
        with self._lock:
            for k in range(len(held), len(block)):
                self._seek(rows.start + k, columns.start).readinto(block[k])
        return block

    def _seek(self, row: int, column: int) -> Any:
        self._file.seek(((row - len(self._memory)) * self.width + column) * self._memory.itemsize)
        return self._file
