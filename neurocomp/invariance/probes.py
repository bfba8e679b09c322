"""A model as the invariance tests see it: images in, and each layer's response out."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from neurocomp.errors import InputError
from neurocomp.labelled.images import Images
from neurocomp.networks.augmentation import transform
from neurocomp.networks.budget import Budget
from neurocomp.networks.features import Batches, Keep, stream
from neurocomp.networks.runner import Receive, Runner
from neurocomp.options.models import Settings

PIXELS = "pixels"
Tick = Callable[[int], None]
"""Is told the number of stimuli that are done."""


@dataclass(frozen=True)
class Probe:
    """A model that can be shown any stimuli: a network, or a set of pRFs."""

    size: int  # of the square images that it takes
    layers: tuple[str, ...]
    respond: Callable[[torch.Tensor, Receive], None]  # to (n, 3, size, size) in [0, 1]
    batch_size: int
    device: torch.device
    storage: float  # bytes that responses may take in memory
    channels_last: bool = False  # whether its feature maps are (rows, columns, channels)

    @classmethod
    def of(cls, runner: Runner, settings: Settings) -> Probe:
        """Make the probe of a network, with batches that fit the memory budget."""
        names = tuple(layer.name for layer in runner.layers if layer.name != PIXELS)
        budget = Budget.plan(runner, settings, 0)
        maps = [layer.layout.axes for layer in runner.layers]
        return cls(
            runner.network.input_size,
            names,
            lambda x, receive: runner.run(runner.prepare(x), names, receive),
            budget.batch_size(runner.layers),
            runner.device,
            budget.storage,
            maps.count("channels last") > maps.count("channels first"),
        )

    def load(self, images: Images, rows: slice) -> torch.Tensor:
        """Read the images `rows` unchanged, as (rows, 3, size, size) in [0, 1] on the device."""
        return transform(images.squares(rows, self.size), {}, self.device)

    def batches(
        self,
        n: int,
        load: Callable[[slice], torch.Tensor],
        keep: Keep[torch.Tensor],
        copies: int = 1,
    ) -> Batches[torch.Tensor]:
        """Stream n stimuli, and yield what `keep` returns for the pixels and then for each layer.

        `load` gives `copies` images for each stimulus, as (rows × copies, 3, size, size) in [0, 1].
        """

        def respond(rows: slice, receive: Receive) -> None:
            receive(PIXELS, images := load(rows))
            if self.layers:
                self.respond(images, receive)

        for rows, kept in stream(respond, n, max(1, self.batch_size // copies), keep):
            if broken := [name for name, values in kept.items() if not values.sum().isfinite()]:
                raise InputError(f"Layer {broken[0]} responds with NaN or infinity.")
            yield rows, kept
