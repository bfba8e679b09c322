"""Goodfellow et al.'s (2009) score: how a unit keeps firing around the stimuli that it prefers."""

import math
from contextlib import ExitStack, closing

import numpy as np
import torch

from neurocomp.invariance.probes import PIXELS, Probe, Tick
from neurocomp.invariance.trajectories import RATE, Stimuli
from neurocomp.networks.store import Store, rows_in_memory

_ROUNDING = 1e-6  # of a unit's size: responses closer than this are equal, but for float32
_MOST_EXTRA = 8  # class and register tokens, which come before those of the patches
_VALUES_AT_ONCE = 4_000_000


def unit_scores(responses: np.ndarray, stimuli: Stimuli) -> dict[str, np.ndarray]:
    """Score each unit's invariance, S = L / G, as an array (units,) for each test.

    `responses` is (stimuli, units). A unit fires if s h(x) reaches the threshold that 1% of the
    global stimuli reach. G is the share that does, with ties, and L its rate along their
    trajectories. The better sign s counts. A constant unit scores NaN.
    """
    rank = math.ceil(RATE * len(stimuli.chosen))
    ordered = np.sort(responses[stimuli.chosen].T)
    low, high = ordered[:, 0], ordered[:, -1]
    slack = _ROUNDING * np.maximum(-low, high)
    best = {name: np.where(high - low > slack, 0, np.nan) for name in stimuli.trajectories}
    for fires in (
        responses >= ordered[:, -rank] - slack,
        responses <= ordered[:, rank - 1] + slack,
    ):
        preferred = fires[stimuli.chosen]
        for name, mean_along in stimuli.trajectories.items():
            local = np.mean(mean_along @ fires.astype("f4"), axis=0, dtype=float, where=preferred)
            best[name] = np.maximum(best[name], local / preferred.mean(axis=0))
    return best


def top_mean(scores: np.ndarray, top: float) -> float:
    """Average the best proportion `top` of the `scores` (units,) that are not NaN: Inv_p."""
    alive = np.sort(scores[~np.isnan(scores)])
    return float(alive[-max(1, round(top * len(alive))) :].mean()) if len(alive) else np.nan


def layer_scores(probe: Probe, stimuli: Stimuli, tick: Tick) -> dict[str, dict[str, np.ndarray]]:
    """Show the stimuli to a model, and return its units' scores (units,) by test, then by layer.

    Responses beyond the memory budget wait on disk. `tick` is told the number of stimuli done.
    """

    def load(rows: slice) -> torch.Tensor:
        return torch.from_numpy(stimuli.load(rows)).to(probe.device)

    def keep(name: str, rows: slice, output: torch.Tensor) -> torch.Tensor:
        return central_units(output, probe.channels_last and name != PIXELS)

    by_test: dict[str, dict[str, np.ndarray]] = {name: {} for name in stimuli.trajectories}
    stores: dict[str, Store] = {}
    with ExitStack() as stack:
        for rows, units in probe.batches(stimuli.n, load, keep):
            stores = stores or _stores(units, stimuli.n, probe.storage / 2, stack)
            for name, values in units.items():
                stores[name].write(rows, values)
            tick(rows.stop)
        step = max(1, _VALUES_AT_ONCE // stimuli.n)
        for name, store in stores.items():
            blocks = (slice(k, k + step) for k in range(0, store.width, step))
            parts = [unit_scores(store.floats(slice(0, stimuli.n), x), stimuli) for x in blocks]
            for test, layers in by_test.items():
                layers[name] = np.concatenate([part[test] for part in parts])
    return by_test


def central_units(output: torch.Tensor, channels_last: bool = False) -> torch.Tensor:
    """Copy the channels at the centre of a feature map or of a grid of tokens, as (n, units).

    A map's shape shows where its channels are, as Swin's does. For a cube, `channels_last` says.
    """
    match output.shape[1:]:
        case (rows, columns, channels) if rows == columns and (channels != rows or channels_last):
            output = output[:, rows // 2, columns // 2]
        case (_, rows, columns):
            output = output[:, :, rows // 2, columns // 2]
        case (tokens, _) if (extra := tokens - (side := math.isqrt(tokens)) ** 2) <= _MOST_EXTRA:
            output = output[:, extra + side // 2 * (side + 1)]
    return output.reshape(len(output), -1).to(torch.float32, copy=True)


def _stores(
    units: dict[str, torch.Tensor], n: int, memory: float, stack: ExitStack
) -> dict[str, Store]:
    """Open a store for each layer's responses to n stimuli. `units` is one batch of them."""
    size = 4 * sum(x.shape[1] for x in units.values())
    in_memory = rows_in_memory(n, size, memory, "Choose fewer --layers or --patches.")
    stores = {name: Store(n, x.shape[1:], torch.float32, in_memory) for name, x in units.items()}
    return {name: stack.enter_context(closing(store)) for name, store in stores.items()}
