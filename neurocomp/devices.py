"""Where torch computes, at what precision, and what to do when memory runs out."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch

from neurocomp.errors import InputError, is_out_of_memory


def pick_device(name: str) -> torch.device:
    """Find the device called `name`. `auto` is CUDA if there is any, else MPS, else the CPU."""
    n_gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    available = [f"cuda:{k}" for k in range(n_gpus)]
    available += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    device = {"auto": available[0], "cuda": "cuda:0"}.get(name, name)
    if device not in available:
        raise InputError(f"The device {name} is not available. Here: {', '.join(available)}.")
    return torch.device(device)


@contextmanager
def exact_arithmetic(device: torch.device) -> Iterator[None]:
    """Compute without gradients, TF32 or autocast, and restore the caller's settings after.

    cuDNN keeps to the algorithms that give the same bits in every run.
    """
    with (
        _without_tf32(),
        _setting(torch.backends.cudnn, "deterministic", True),
        _setting(torch.backends.cudnn, "benchmark", False),
        torch.inference_mode(False),
        torch.no_grad(),
        torch.autocast(device.type, enabled=False),
    ):
        yield


@contextmanager
def repeatable_training(device: torch.device) -> Iterator[None]:
    """Compute as in `exact_arithmetic` but with gradients, and restore the random generators."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus), exact_arithmetic(device), torch.enable_grad():
        yield


def seed_generators(seed: int, device: torch.device) -> None:
    """Seed the CPU and `device`. `torch.manual_seed` would also seed the caller's other GPUs."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)


@contextmanager
def _without_tf32() -> Iterator[None]:
    """Keep all 24 bits of a float32 in products, of which a GPU's TF32 keeps 11.

    torch has a switch for each operation, and two older ones for several at once. Reading an older
    one fails while it disagrees with the others, and some networks do read them, so all are set.
    """
    backends: Any = torch.backends
    operations = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
    operations += [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
    with ExitStack() as restore:
        for operation in operations:
            restore.callback(setattr, operation, "fp32_precision", operation.fp32_precision)
        with suppress(RuntimeError):  # The caller has already made them disagree.
            restore.enter_context(_setting(backends.cudnn, "allow_tf32", False))
        with suppress(RuntimeError):
            before = torch.get_float32_matmul_precision()
            restore.callback(torch.set_float32_matmul_precision, before)
            torch.set_float32_matmul_precision("highest")
        for operation in operations:
            operation.fp32_precision = "ieee"
        yield


@contextmanager
def _setting(owner: object, name: str, value: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


def in_batches(step: Callable[[slice], None], n: int, size: int) -> Iterator[slice]:
    """Call `step` on consecutive slices of n items, and yield each slice once it is done.

    A slice has `size` items at most. One that runs out of memory is halved and tried again.
    """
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
            yield rows
