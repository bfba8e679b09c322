"""Divide a memory budget between batches, stored activations and Gram products."""

import math
from dataclasses import dataclass

from neurocomp.errors import InputError
from neurocomp.networks.runner import Runner
from neurocomp.networks.settings import Settings
from neurocomp.stats.distances import bytes_per_thread

GB = 10**9
DEFAULT_GB = 2
_LIBRARIES = 0.95 * GB  # Python, torch, timm and numba, once they have run
_LIVE_TENSORS = 8  # a batch's peak, with what the allocator holds back, in its largest tensors
_CPU_TENSOR = 16e6  # bytes; beyond this, every tensor is fresh pages and out of the CPU's cache
_CPU_BATCH = range(4, 49)  # fewer images do not repay reading the weights
_GPU_BATCH = 64


@dataclass(frozen=True)
class Budget:
    """In bytes, beside the libraries, the weights and the results."""

    working: float  # for a batch, or for the Gram products; they take turns
    storage: float  # for activations
    runner: Runner
    fixed_batch: int | None

    @classmethod
    def plan(cls, runner: Runner, settings: Settings, n_images: int, rdms: bool) -> "Budget":
        fixed = _LIBRARIES + runner.weight_bytes
        largest = max(layer.largest for layer in runner.layers)
        working: float = _LIVE_TENSORS * runner.dtype.itemsize * largest
        if rdms:
            fixed += 4 * n_images**2 * len(runner.layers)
            working = max(working, bytes_per_thread(n_images))
        least = fixed + working
        if settings.memory and settings.memory * GB < least:
            raise InputError(
                f"A memory budget of {settings.memory:g} GB is too small: with {n_images} images "
                f"it needs {math.ceil(10 * least / GB) / 10:g} GB, Python and torch included."
            )
        total = settings.memory * GB if settings.memory else max(DEFAULT_GB * GB, 1.25 * least)
        working = max(working, (total - fixed) / 4)
        return cls(working, total - fixed - working, runner, settings.batch_size)

    def batch_size(self, largest: int) -> int:
        """For a stretch of the network whose largest tensor has this many values an image."""
        size = largest * self.runner.dtype.itemsize
        if self.runner.device.type == "cpu":
            best = min(max(int(_CPU_TENSOR / size), _CPU_BATCH.start), _CPU_BATCH.stop - 1)
            fits = self.working / (_LIVE_TENSORS * size)
        else:  # only the copy of an output is in main memory
            best, fits = _GPU_BATCH, self.working / (2 * size)
        return self.fixed_batch or max(1, min(best, int(fits)))

    def threads(self, n_images: int) -> int:
        return max(1, int(self.working / bytes_per_thread(n_images)))
