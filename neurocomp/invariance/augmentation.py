"""The augmentation invariance score (thesis Eq. 6.2), in two passes that store no activations."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import torch
from torch.linalg import vector_norm

from neurocomp.data.images import Images
from neurocomp.invariance.probes import PIXELS, Probe
from neurocomp.networks.augmentation import RANGES, draw, transform

N_VIEWS = 5
_ROUNDING = 1e-11  # of the mean's squared norm: a variance below it is float32's error


@dataclass(frozen=True)
class Spread:
    """Where a set of images lies in each layer."""

    means: dict[str, torch.Tensor]  # (features,)
    class_means: torch.Tensor | None  # (classes, features), in the last layer


def half_extremes(names: Collection[str], n: int, seed: int) -> dict[str, np.ndarray]:
    """(parameters, n, 1 + N_VIEWS): no change, then half of each extreme with a random sign."""
    drawn = draw(names, n * (1 + N_VIEWS), torch.Generator().manual_seed(seed))
    views = {}
    for name, values in drawn.items():
        signs = np.where((values < 0) | ([*drawn] == ["flip"]), -1, 1)  # a lone flip always flips
        views[name] = (signs * np.c_[[*RANGES[name]]] / 2).reshape(-1, n, 1 + N_VIEWS).astype("f4")
        views[name][..., 0] = 0
    return views


def spread(
    probe: Probe, images: Images, classes: np.ndarray | None, tick: Callable[[int], None]
) -> Spread:
    """The first pass. `classes` are 0, 1, ... for each image."""
    last = (PIXELS, *probe.layers)[-1]

    def reduce(name: str, rows: slice, output: torch.Tensor) -> torch.Tensor:
        return _flat(output).clone() if name == last else _flat(output).sum(dim=0, keepdim=True)

    def load(rows: slice) -> torch.Tensor:
        return transform(images.squares(rows, probe.size), {}, probe.device)

    sums: dict[str, torch.Tensor] = {}
    by_class = None
    for rows, found in probe.stream(len(images), load, reduce):
        for name, values in found.items():
            own = values.sum(dim=0).cpu().double()
            sums[name] = own.add_(sums.get(name, 0))
        if classes is not None:
            if by_class is None:
                by_class = torch.zeros(classes.max() + 1, found[last].shape[1])
            by_class.index_add_(0, torch.tensor(classes[rows]), found[last].cpu())
        tick(rows.stop)
    if by_class is not None and classes is not None:
        by_class /= torch.tensor(np.bincount(classes))[:, None]
    return Spread(
        {k: (x / len(images)).float().to(probe.device) for k, x in sums.items()}, by_class
    )


def distances(
    probe: Probe,
    images: Images,
    centre: Spread,
    views: dict[str, np.ndarray],
    tick: Callable[[int], None],
) -> dict[str, np.ndarray]:
    """The second pass. (2, images): squared distances to the mean, and on average to own views."""

    def load(rows: slice) -> torch.Tensor:
        drawn = {name: values[:, rows].reshape(len(values), -1) for name, values in views.items()}
        return transform(
            images.squares(rows, probe.size).repeat(1 + N_VIEWS, 0), drawn, probe.device
        )

    def reduce(name: str, rows: slice, output: torch.Tensor) -> torch.Tensor:
        original, *others = _flat(output).unflatten(0, (-1, 1 + N_VIEWS)).unbind(1)
        squares = (
            torch.stack([vector_norm(x - original, dim=1) for x in [centre.means[name], *others]])
            ** 2
        )
        return torch.stack([squares[0], squares[1:].mean(dim=0)])

    found = {name: np.empty((2, len(images))) for name in centre.means}
    for rows, kept in probe.stream(len(images), load, reduce, 1 + N_VIEWS):
        for name, values in kept.items():
            found[name][:, rows] = values.cpu().numpy()
        tick(rows.stop)
    return found


def scores(to_mean: np.ndarray, to_views: np.ndarray, mean: torch.Tensor) -> np.ndarray:
    """Eq. 6.2: S_i = 1 - d(x_i, G(x_i)) / mean_j d(x_i, x_j). NaN if the layer is constant.

    The denominator is |f_i - mean|² + mean_j |f_j - mean|², so it needs no pairs.
    """
    if to_mean.mean() <= _ROUNDING * mean.square().sum().item():
        return np.full_like(to_mean, np.nan)
    return 1 - to_views / (to_mean + to_mean.mean())


def class_rdm(to_mean: np.ndarray, classes: np.ndarray, centre: Spread) -> np.ndarray:
    """The last layer's mean d between the images of two classes, over that between any images."""
    assert centre.class_means is not None
    offsets = centre.class_means - [*centre.means.values()][-1].cpu()
    radii = np.bincount(classes, to_mean) / np.bincount(classes)
    return (radii[:, None] + radii - 2 * (offsets @ offsets.T).numpy()) / (2 * to_mean.mean())


def _flat(output: torch.Tensor) -> torch.Tensor:
    """(n, features) in float32, in the order in which feature maps are stored."""
    return (output.movedim(1, -1) if output.ndim == 4 else output).reshape(len(output), -1).float()
