"""One layer's activations for all images: in memory as far as the budget goes, then on disk."""

import math
import tempfile
import threading
from typing import Any

import numpy as np
import torch

from neurocomp.data.cache import cache_dir
from neurocomp.stats.distances import blockwise_distances, row_scaling


class Store:
    """A matrix (images, features), written by rows and read by rows or by columns.

    Rows from `in_memory` on lie in a temporary file. Feature maps are flattened with channels last, as the
    network holds them; no distance depends on the order of features.
    """

    def __init__(
        self,
        n_images: int,
        shape: tuple[int, ...],
        dtype: torch.dtype,
        distance: str,
        in_memory: int,
    ) -> None:
        self.shape, self.dtype, self.distance = shape, dtype, distance
        self.width = math.prod(shape)
        # NumPy has no bfloat16, so its bits are kept as integers.
        self._bits = torch.uint16 if dtype == torch.bfloat16 else torch.float32
        self._memory = np.empty((in_memory, self.width), f"{self._bits}".removeprefix("torch."))
        self._lock = threading.Lock()
        self._file: Any = None
        if in_memory < n_images:  # not in /tmp, which is often memory. No name, so a kill frees it
            self._file = tempfile.TemporaryFile(dir=cache_dir())  # noqa: SIM115
        self.scaling = np.empty((n_images, 2))

    def write(self, rows: slice, activations: torch.Tensor) -> None:
        if activations.ndim == 4:
            activations = activations.permute(0, 2, 3, 1)
        flat = activations.to("cpu", self.dtype).reshape(-1, self.width).contiguous()
        for row, values in enumerate(flat.view(self._bits).numpy(), rows.start):
            self.scaling[row] = row_scaling(_widen(values)[None], self.distance)
            if row < len(self._memory):
                self._memory[row] = values
            else:
                self._seek(row, 0).write(values)

    def read(self, rows: slice) -> torch.Tensor:
        """A copy of what was written."""
        flat = torch.from_numpy(self._gather(rows, slice(0, self.width))).view(self.dtype)
        if len(self.shape) != 3:
            return flat.reshape(-1, *self.shape)
        channels, height, width = self.shape
        return flat.reshape(-1, height, width, channels).permute(0, 3, 1, 2)

    def distances(self, threads: int) -> np.ndarray:
        """The condensed RDM."""
        everything = slice(0, len(self.scaling))
        return blockwise_distances(
            lambda columns: _widen(self._gather(everything, columns)),
            self.width,
            self.scaling,
            self.distance,
            threads,
        )

    def close(self) -> None:
        """Give back the memory and the disk."""
        self._memory = np.empty((0, 0))
        if self._file:
            self._file.close()

    def _gather(self, rows: slice, columns: slice) -> np.ndarray:
        held = self._memory[rows, columns]
        block = np.empty((rows.stop - rows.start, held.shape[1]), held.dtype)
        block[: len(held)] = held
        with self._lock:
            for k in range(len(held), len(block)):
                self._seek(rows.start + k, columns.start).readinto(block[k])
        return block

    def _seek(self, row: int, column: int) -> Any:
        self._file.seek(((row - len(self._memory)) * self.width + column) * self._memory.itemsize)
        return self._file


def _widen(values: np.ndarray) -> np.ndarray:
    """As float32, of which a bfloat16 is the upper half."""
    if values.dtype == np.float32:
        return values
    return np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
