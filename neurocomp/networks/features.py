"""A network's features as one stream, layer by layer and batch by batch, within a memory budget.

A consumer that needs each image only once, such as the export of activations, reads
`Features.batches`. One that needs all images of a layer together, such as an RDM, reads
`Features.layers`. Neither has to know how the network is run.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import torch

from neurocomp.devices import in_batches
from neurocomp.labelled.images import Images
from neurocomp.networks.budget import Budget
from neurocomp.networks.runner import Receive, Runner
from neurocomp.networks.store import Store, rows_in_memory
from neurocomp.networks.tracing import Layer

type Keep[Kept] = Callable[[str, slice, torch.Tensor], Kept]
"""Takes a layer's name, a batch's rows and its output (rows, ...), and returns what to keep."""
type Batches[Kept] = Iterator[tuple[slice, dict[str, Kept]]]
"""The rows of each batch in turn, with what was kept of each layer's output for them."""

_NO_SPACE = "Raise --memory, choose fewer --layers, or set NEUROCOMP_CACHE to a larger disk."


def stream[Kept](
    respond: Callable[[slice, Receive], None], n: int, batch_size: int, keep: Keep[Kept]
) -> Batches[Kept]:
    """Pass n images through a model in batches, and yield what `keep` returns for each layer.

    `respond(rows, receive)` hands `receive` each layer's output for those images. `keep` is called
    in the middle of that pass, so that the outputs are never all held at once, and it must copy
    what it keeps, since the next layer may overwrite it. A batch that runs out of memory is tried
    again in halves: `keep` may see an image twice, but each image is yielded once.
    """
    kept: dict[str, Kept] = {}

    def step(rows: slice) -> None:
        respond(rows, lambda name, output: kept.update({name: keep(name, rows, output)}))

    return ((rows, kept.copy()) for rows in in_batches(step, n, batch_size))


@dataclass(frozen=True)
class Features:
    """The outputs of a runner's layers for a set of images, computed as they are read."""

    runner: Runner
    images: Images
    budget: Budget

    def batches[Kept](self, keep: Keep[Kept]) -> Batches[Kept]:
        """Pass each batch through all layers, and yield what `keep` returns, as `stream` does."""
        return self._pass(self.runner.layers, None, keep)

    def layers(self, tick: Callable[[int, int], None]) -> Iterator[tuple[str, Store]]:
        """Yield each layer's name and its outputs for all images, valid until the next is read.

        Where each layer feeds the next, as in ResNets and ViTs, all images pass one layer before
        the next, so that two layers at most are held. Otherwise all layers are kept from a single
        pass. `tick` is told the steps done and the steps in all.
        """
        layers, n, dtype = self.runner.layers, len(self.images), self.runner.dtype
        in_memory = rows_in_memory(n, self._bytes_held(), self.budget.storage, _NO_SPACE)
        done, steps = 0, 4 * n * len(layers)  # We allow the consumer a quarter of the time.
        shapes = self.runner.shapes
        source: Store | None = None
        with ExitStack() as stack:
            for group in [[layer] for layer in layers] if self.runner.is_chain else [layers]:
                stores = {
                    layer.name: source
                    if source and source.shape == shapes[layer.name]
                    else stack.enter_context(
                        closing(Store(n, shapes[layer.name], dtype, in_memory))
                    )
                    for layer in group
                }
                for rows, _ in self._pass(group, source, partial(_write, stores)):
                    tick(done := done + 3 * len(group) * (rows.stop - rows.start), steps)
                if source and source not in stores.values():
                    source.close()
                for name, source in stores.items():
                    yield name, source
                    tick(done := done + n, steps)

    def _pass[Kept](
        self, layers: list[Layer], source: Store | None, keep: Keep[Kept]
    ) -> Batches[Kept]:
        """Stream `layers` from the images, or one layer from `source`, which holds its input."""
        runner, names = self.runner, [layer.name for layer in layers]

        def respond(rows: slice, receive: Receive) -> None:
            if source:
                receive(names[0], runner.advance(layers[0], source.read(rows)))
            else:
                runner.run(runner.load(self.images, rows), names, receive)

        return stream(respond, len(self.images), self.budget.batch_size(layers), keep)

    def _bytes_held(self) -> int:
        """Count the most bytes an image that `layers` stores at one time."""
        shapes = [*self.runner.shapes.values()]
        values = sum(map(math.prod, shapes))
        if self.runner.is_chain:  # A layer overwrites the one before it if they have one shape.
            pairs = (math.prod(a) + math.prod(b) for a, b in pairwise(shapes) if a != b)
            values = max(pairs, default=math.prod(shapes[0]))
        return values * self.runner.dtype.itemsize


def _write(stores: dict[str, Store], name: str, rows: slice, output: torch.Tensor) -> None:
    stores[name].write(rows, output)
