"""Run images through a network within a memory budget, for RDMs or for the activations.

Where each layer feeds the next, as in ResNets and ViTs, all images pass one layer before the
next, so that two layers at most are held. Otherwise all layers are kept from a single pass.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from neurocomp.data.cache import cache_dir
from neurocomp.data.files import require_space
from neurocomp.data.images import Images
from neurocomp.errors import about
from neurocomp.networks.budget import Budget
from neurocomp.networks.devices import in_batches
from neurocomp.networks.runner import Runner
from neurocomp.networks.settings import Settings
from neurocomp.networks.store import Store
from neurocomp.networks.tracing import Layer
from neurocomp.stats.distances import distances_and_lengths

_ROUNDING = 1e-10  # patterns closer than this differ by float32 rounding alone
Tick = Callable[[int, int], None]  # steps done, steps in all


def compute_rdms(
    runner: Runner, images: Images, settings: Settings, tick: Tick
) -> tuple[np.ndarray, np.ndarray]:
    """The raw RDMs (layers, pairs), and the patterns' lengths (layers, images) for centring."""
    n = len(images)
    budget = Budget.plan(runner, settings, n, rdms=True)
    rdms = np.empty((len(runner.layers), n * (n - 1) // 2))
    lengths = np.empty((len(runner.layers), n))
    labels = [f"image {label}" for label in images.labels]
    with _Stores(runner, n, budget) as stores:
        filled = _layer_by_layer if runner.is_chain else _in_one_pass
        for k, store in enumerate(filled(runner, images, budget, stores, tick)):
            with about(f"layer {runner.layers[k].name}"):
                rdms[k], lengths[k] = distances_and_lengths(
                    store.floats,
                    labels,
                    store.width,
                    settings.distance,
                    budget.threads(n),
                    allow_constant=settings.center == "units",
                )
            if settings.distance != "euclidean" and rdms[k].max() < _ROUNDING:
                rdms[k] = 0  # ranks would make a pattern of this noise
                if np.ptp(lengths[k]) ** 2 < _ROUNDING * lengths[k].max() ** 2:
                    lengths[k] = lengths[k].max()  # or centring would magnify it
    return rdms, lengths


def copy_activations(
    runner: Runner, images: Images, budget: Budget, targets: Mapping[str, Any], tick: Tick
) -> None:
    """Fill each layer's target, an array or HDF5 data set (images, ...), with float32."""

    def write(name: str, rows: slice, output: torch.Tensor) -> None:
        targets[name][rows] = output.float().cpu().numpy().reshape(-1, *targets[name].shape[1:])

    for done in _forward(runner, images, runner.layers, budget, write):
        tick(done, len(images))


def _forward(
    runner: Runner,
    images: Images,
    layers: list[Layer],
    budget: Budget,
    write: Callable[[str, slice, torch.Tensor], None],
) -> Iterator[int]:
    names = [layer.name for layer in layers]

    def step(rows: slice) -> None:
        runner.run(runner.load(images, rows), names, lambda name, x: write(name, rows, x))

    return in_batches(step, len(images), budget.batch_size(max(x.largest for x in layers)))


def _in_one_pass(
    runner: Runner, images: Images, budget: Budget, stores: "_Stores", tick: Tick
) -> Iterator[Store]:
    n, n_layers = len(images), len(runner.layers)
    held = {layer.name: stores.new(layer) for layer in runner.layers}
    for done in _forward(runner, images, runner.layers, budget, lambda k, *a: held[k].write(*a)):
        tick(3 * done * n_layers, 4 * n * n_layers)
    for k, store in enumerate(held.values(), 1):
        yield store
        tick(3 * n_layers + k, 4 * n_layers)


def _layer_by_layer(
    runner: Runner, images: Images, budget: Budget, stores: "_Stores", tick: Tick
) -> Iterator[Store]:
    n, (first, *others) = len(images), runner.layers
    steps = n * len(runner.layers)
    source = stores.new(first)
    for done in _forward(runner, images, [first], budget, lambda _, *a: source.write(*a)):
        tick(done, steps)
    yield source
    for k, layer in enumerate(others, 1):
        target = source if layer.shape == source.shape else stores.new(layer)

        def step(rows: slice) -> None:
            target.write(rows, runner.advance(layer, source.read(rows)))  # noqa: B023

        for done in in_batches(step, n, budget.batch_size(layer.largest)):
            tick(k * n + done, steps)
        if target is not source:
            source.close()
        yield (source := target)


class _Stores(ExitStack):
    """Makes stores that together keep within the budget, and closes them at the end."""

    def __init__(self, runner: Runner, n_images: int, budget: Budget) -> None:
        super().__init__()
        sizes = [math.prod(layer.shape) * runner.dtype.itemsize for layer in runner.layers]
        at_once = sum(sizes)
        if runner.is_chain:  # a layer overwrites the one before it if they have one shape
            pairs = pairwise(zip(runner.layers, sizes, strict=True))
            at_once = max([sizes[0], *(m + n for (a, m), (b, n) in pairs if a.shape != b.shape)])
        self._n_images, self._dtype = n_images, runner.dtype
        self._in_memory = min(n_images, int(budget.storage / at_once))
        if spilled := (n_images - self._in_memory) * at_once:
            advice = (
                "Raise --memory, choose fewer --layers, or set NEUROCOMP_CACHE to a larger disk."
            )
            require_space(cache_dir(), spilled, advice)

    def new(self, layer: Layer) -> Store:
        store = Store(self._n_images, layer.shape, self._dtype, self._in_memory)
        self.callback(store.close)
        return store
