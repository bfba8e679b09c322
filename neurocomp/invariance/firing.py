"""Goodfellow et al.'s (2009) score: how a unit keeps firing around the stimuli that it prefers."""

import math
from collections.abc import Callable
from contextlib import ExitStack

import numpy as np
import torch

from neurocomp.data.cache import cache_dir
from neurocomp.data.files import require_space
from neurocomp.invariance.probes import PIXELS, Probe
from neurocomp.invariance.trajectories import RATE, Stimuli
from neurocomp.networks.store import Store

_ROUNDING = 1e-6  # of a unit's size: responses closer than this are equal, but for float32
_MOST_EXTRA = 8  # class and register tokens, which come before those of the patches
_VALUES_AT_ONCE = 4_000_000


def unit_scores(responses: np.ndarray, stimuli: Stimuli) -> dict[str, np.ndarray]:
    """S = L / G for each test, from `responses` (stimuli, units). NaN for a constant unit.

    A unit fires if s h(x) reaches the threshold that 1% of the global stimuli reach. G is the
    share that does, with ties, and L its rate along their trajectories. The better sign s counts.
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
    """Inv_p: the mean of the best proportion `top` of the units that have a score."""
    alive = np.sort(scores[~np.isnan(scores)])
    return float(alive[-max(1, round(top * len(alive))) :].mean()) if len(alive) else np.nan


def layer_scores(
    probe: Probe, stimuli: Stimuli, tick: Callable[[int], None]
) -> dict[str, dict[str, np.ndarray]]:
    """By test and layer, each unit's score. Responses beyond the memory budget wait on disk."""

    def load(rows: slice) -> torch.Tensor:
        return torch.from_numpy(stimuli.load(rows)).to(probe.device)

    def reduce(name: str, rows: slice, output: torch.Tensor) -> torch.Tensor:
        return central_units(output, probe.channels_last and name != PIXELS)

    found: dict[str, dict[str, np.ndarray]] = {name: {} for name in stimuli.trajectories}
    stores: dict[str, Store] = {}
    with ExitStack() as closing:
        for rows, units in probe.stream(stimuli.n, load, reduce):
            stores = stores or _stores(units, stimuli.n, probe.storage / 2, closing)
            for name, values in units.items():
                stores[name].write(rows, values)
            tick(rows.stop)
        step = max(1, _VALUES_AT_ONCE // stimuli.n)
        for name, store in stores.items():
            blocks = (slice(k, k + step) for k in range(0, store.width, step))
            parts = [unit_scores(store.floats(slice(0, stimuli.n), x), stimuli) for x in blocks]
            for test, layers in found.items():
                layers[name] = np.concatenate([part[test] for part in parts])
    return found


def central_units(output: torch.Tensor, channels_last: bool = False) -> torch.Tensor:
    """(n, units): a copy of the channels at the centre of a feature map or of a grid of tokens.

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
    units: dict[str, torch.Tensor], n: int, memory: float, closing: ExitStack
) -> dict[str, Store]:
    size = 4 * sum(x.shape[1] for x in units.values())
    if (in_memory := min(n, int(memory / size))) < n:
        require_space(cache_dir(), (n - in_memory) * size, "Choose fewer --layers or --patches.")
    stores = {name: Store(n, x.shape[1:], torch.float32, in_memory) for name, x in units.items()}
    for store in stores.values():
        closing.callback(store.close)
    return stores
