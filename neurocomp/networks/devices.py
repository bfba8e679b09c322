"""Where a network runs, at what precision, and what to do when memory runs out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from neurocomp.errors import InputError


def pick_device(name: str) -> torch.device:
    """`auto` is CUDA if there is any, else Apple's MPS, else the CPU."""
    available = [f"cuda:{k}" for k in range(torch.cuda.device_count() * torch.cuda.is_available())]
    available += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    device = {"auto": available[0], "cuda": "cuda:0"}.get(name, name)
    if device not in available:
        raise InputError(f"The device {name} is not available. Here: {', '.join(available)}.")
    return torch.device(device)


@contextmanager
def exact_arithmetic(device: torch.device) -> Iterator[None]:
    """No gradients, and no TF32 or autocast behind our back. The caller's settings return after."""
    backends: Any = torch.backends
    operations = [backends.cuda.matmul, backends.cudnn.conv]
    operations += [backends.mkldnn.matmul, backends.mkldnn.conv]
    before = [operation.fp32_precision for operation in operations]
    try:
        for operation in operations:
            operation.fp32_precision = "ieee"
        with (
            torch.inference_mode(False),
            torch.no_grad(),
            torch.autocast(device.type, enabled=False),
        ):
            yield
    finally:
        for operation, precision in zip(operations, before, strict=True):
            operation.fp32_precision = precision


def in_batches(step: Callable[[slice], None], n: int, size: int) -> Iterator[int]:
    """Call `step` on slices of n items, halving them on out-of-memory. Yields the number done."""
    done = 0
    while done < n:
        rows = slice(done, min(done + size, n))
        try:
            step(rows)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if (size := (rows.stop - rows.start) // 2) == 0:
                raise InputError(
                    "There is not enough memory for even one image. "
                    "Try --precision bf16, a smaller --input-size, or another --device."
                ) from error
        else:
            done = rows.stop
            yield done


def is_out_of_memory(error: Exception) -> bool:
    """torch has a type for this on CUDA only."""
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    return any(words in str(error) for words in ("out of memory", "allocate memory"))
