"""What to take from a network, and how to run it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neurocomp.errors import InputError, choose, require_positive
from neurocomp.stats.centering import CENTERINGS
from neurocomp.stats.distances import DISTANCES

PRECISIONS = ("fp32", "bf16")
MAX_INPUT_SIZE = 2048


def device_name(device: object) -> str:
    if re.fullmatch(r"cuda:\d+", str(device)):
        return str(device)
    return choose("device", str(device), ("auto", "cpu", "cuda", "mps"), "Or cuda:N.")


@dataclass(frozen=True)
class Settings:
    """Build with `Settings.checked`. The options are those of `neurocomp features`."""

    layers: tuple[str, ...]
    distance: str
    input_size: int | None
    precision: str
    device: str
    memory: float | None  # GB
    batch_size: int | None
    cache: bool
    center: str

    @classmethod
    def checked(
        cls,
        layers: str | Sequence[str] | None = None,
        distance: str = "correlation",
        input_size: int | None = None,
        precision: str = "fp32",
        device: str = "auto",
        memory: float | None = None,
        batch_size: int | None = None,
        cache: bool = True,
        center: str = "none",
    ) -> "Settings":
        require_positive(memory=memory, batch_size=batch_size)
        if input_size is not None and not 2 <= input_size <= MAX_INPUT_SIZE:
            raise InputError(f"input_size must be 2 to {MAX_INPUT_SIZE} pixels, not {input_size}.")
        patterns = ",".join(map(str, np.ravel([] if layers is None else layers)))
        return cls(
            tuple(patterns.replace(",", " ").split()),
            choose("distance", distance, DISTANCES),
            input_size,
            choose("precision", precision, PRECISIONS),
            device_name(device),
            memory,
            batch_size,
            cache,
            choose("centring", center, CENTERINGS),
        )
