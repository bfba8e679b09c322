"""Divide a memory budget between batches, stored activations and the work done on them."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from neurocomp.errors import InputError
from neurocomp.options.models import Settings
from neurocomp.stats.threads import n_cores
from neurocomp.storage.memory import free_memory

if TYPE_CHECKING:
    from neurocomp.networks.runner import Runner
    from neurocomp.networks.tracing import Layer

GB = 10**9
SHARE_OF_FREE = 0.6  # The default budget leaves the rest to other programs.
_LIBRARIES = 1.08 * GB  # Python, torch, timm and numba, once they have run or compiled
_LIVE_TENSORS = 8  # a batch's peak, with what the allocator holds back, in its largest tensors
_CPU_TENSOR = 16e6  # bytes; beyond this, every tensor is fresh pages and out of the CPU's cache
_CPU_BATCH = range(4, 49)  # fewer images do not repay reading the weights
_BYTES_A_CORE = 4e6  # of a lone layer's largest tensor, so that it stays in the cores' caches
_GPU_BATCH = 64


@dataclass(frozen=True)
class Budget:
    """The bytes that are left beside the libraries, the weights and the results."""

    working: float  # for a batch, or for the consumer's work on a layer; they take turns
    storage: float  # for activations
    runner: Runner
    fixed_batch: int | None

    @classmethod
    def plan(
        cls, runner: Runner, settings: Settings, n_images: int, results: int = 0, work: int = 0
    ) -> Budget:
        """Divide the user's budget, or the default one. A budget that is too small is an error.

        The consumer of the features says how many bytes its `results` take in all, and how many
        it needs at least for its `work` on one layer.
        """
        fixed = _LIBRARIES + runner.held_bytes + results
        largest = max(layer.largest for layer in runner.layers)
        working: float = max(_LIVE_TENSORS * runner.dtype.itemsize * largest, work)
        least = fixed + working
        if settings.memory and settings.memory * GB < least:
            raise InputError(
                f"A memory budget of {settings.memory:g} GB is too small: with {n_images} images "
                f"it needs {math.ceil(10 * least / GB) / 10:g} GB, Python and torch included."
            )
        total = settings.memory * GB if settings.memory else _default(runner, least)
        working = max(working, (total - fixed) / 4)
        return cls(working, total - fixed - working, runner, settings.batch_size)

    def batch_size(self, layers: list[Layer]) -> int:
        """Choose how many images pass at once through the part of the network with `layers`."""
        size = max(layer.largest for layer in layers) * self.runner.dtype.itemsize
        if self.runner.device.type == "cpu":
            best = max(int(_CPU_TENSOR / size), _CPU_BATCH.start)
            if len(layers) < len(self.runner.layers):  # Each layer has a pass of its own.
                best = int(min(_CPU_TENSOR, _BYTES_A_CORE * n_cores()) / size)
            best = min(best, _CPU_BATCH.stop - 1)
            fits = self.working / (_LIVE_TENSORS * size)
        else:  # only the copy of an output is in main memory
            best, fits = _GPU_BATCH, self.working / (2 * size)
        return self.fixed_batch or max(1, min(best, int(fits)))


def _default(runner: Runner, least: float) -> float:
    """What is loaded already and most of the free memory, or more if the work needs `least`."""
    loaded = _LIBRARIES + runner.held_bytes
    return max(loaded + SHARE_OF_FREE * free_memory(), least + (least - loaded) / 4)
