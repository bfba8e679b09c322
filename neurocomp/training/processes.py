"""One process, or those that `torchrun` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed

from neurocomp.devices import pick_device

_PATIENCE = timedelta(hours=12)  # one process may be decoding ImageNet


@dataclass(frozen=True)
class Processes:
    """The `n` processes that train together, as the one with this `rank` and `device` sees them."""

    rank: int
    n: int
    device: torch.device

    def total(self, values: torch.Tensor) -> torch.Tensor:
        """Sum a tensor over all processes, in place, and give each process the sum."""
        if self.n > 1:
            distributed.all_reduce(values)
        return values

    def wait(self) -> None:
        """Wait until every process has reached this call."""
        self.total(torch.zeros(1, device=self.device)).item()

    @contextmanager
    def first_goes_first(self) -> Iterator[None]:
        """On each machine, one process runs the block before the others do."""
        is_first = self.n == 1 or os.environ["LOCAL_RANK"] == "0"
        if not is_first:
            self.wait()
        yield
        if is_first:
            self.wait()


@contextmanager
def join(device_name: str) -> Iterator[Processes]:
    """Within the block, work together with the processes that `torchrun` started, if any."""
    device, n = pick_device(device_name), int(os.environ.get("WORLD_SIZE", 1))
    if n == 1 or not distributed.is_torchelastic_launched():
        yield Processes(0, 1, device)
        return
    if device.type == "cuda":
        torch.cuda.set_device(device := pick_device(f"cuda:{os.environ['LOCAL_RANK']}"))
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield Processes(distributed.get_rank(), n, device)
    finally:
        distributed.destroy_process_group()


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware has instructions for bfloat16. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    abilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(abilities[name] for name in abilities if "bf16" in name)
