"""A model as the invariance tests see it: images in, and each layer's response out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch

from neurocomp.errors import InputError
from neurocomp.networks.budget import Budget
from neurocomp.networks.devices import in_batches
from neurocomp.networks.runner import Runner
from neurocomp.networks.settings import Settings

PIXELS = "pixels"
Receive = Callable[[str, torch.Tensor], None]


@dataclass(frozen=True)
class Probe:
    size: int  # of the square images that it takes
    layers: tuple[str, ...]
    respond: Callable[[torch.Tensor, Receive], None]  # to (n, 3, size, size) in [0, 1]
    batch_size: int
    device: torch.device
    storage: float  # bytes that responses may take in memory
    channels_last: bool = False  # whether its feature maps are (rows, columns, channels)

    @classmethod
    def of(cls, runner: Runner, settings: Settings) -> "Probe":
        names = tuple(layer.name for layer in runner.layers if layer.name != PIXELS)
        budget = Budget.plan(runner, settings, 0, rdms=False)
        maps = [layer.shape for layer in runner.layers if len(layer.shape) == 3]
        return cls(
            runner.network.input_size,
            names,
            lambda x, receive: runner.run(runner.prepare(x), names, receive),
            budget.batch_size(max(layer.largest for layer in runner.layers)),
            runner.device,
            budget.storage,
            sum((a == b) - (b == c) for a, b, c in maps) > 0,
        )

    def stream(
        self,
        n: int,
        load: Callable[[slice], torch.Tensor],
        reduce: Callable[[str, slice, torch.Tensor], torch.Tensor],
        copies: int = 1,
    ) -> Iterator[tuple[slice, dict[str, torch.Tensor]]]:
        """For each batch of n items, what `reduce` keeps of every layer's response, pixels first.

        `load` gives `copies` images for each item.
        """
        kept: dict[str, torch.Tensor] = {}

        def step(rows: slice) -> None:
            def receive(name: str, output: torch.Tensor) -> None:
                kept[name] = reduce(name, rows, output)
                if not kept[name].sum().isfinite():
                    raise InputError(f"Layer {name} responds with NaN or infinity.")

            receive(PIXELS, images := load(rows))
            if self.layers:
                self.respond(images, receive)

        start = 0
        for stop in in_batches(step, n, max(1, self.batch_size // copies)):
            yield slice(start, start := stop), kept
