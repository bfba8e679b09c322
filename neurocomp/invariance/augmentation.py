"""The augmentation invariance score (thesis Eq. 6.2), in two passes that store no activations."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch.linalg import vector_norm

from neurocomp.invariance.probes import PIXELS, Probe, Tick
from neurocomp.labelled.images import Images
from neurocomp.networks.augmentation import RANGES, draw, transform

N_VIEWS = 5
_ROUNDING = 1e-11  # of the mean's squared norm: a variance below it is float32's error


@dataclass(frozen=True)
class Spread:
    """Where a set of images lies in each layer."""

    means: dict[str, torch.Tensor]  # (features,)
    class_means: torch.Tensor | None  # (classes, features), in the last layer


def half_extremes(names: Collection[str], n: int, seed: int) -> dict[str, np.ndarray]:
    """Draw the views of n images, as (parameters, n, 1 + N_VIEWS) for each named transformation.

    View 0 is the image unchanged. In the others, each parameter is half its extreme, with a random
    sign.
    """
    drawn = draw(names, n * (1 + N_VIEWS), torch.Generator().manual_seed(seed))
    views = {}
    for name, values in drawn.items():
        signs = np.where((values < 0) | ([*drawn] == ["flip"]), -1, 1)  # a lone flip always flips
        views[name] = (signs * np.c_[[*RANGES[name]]] / 2).reshape(-1, n, 1 + N_VIEWS).astype("f4")
        views[name][..., 0] = 0
    return views


def spread(probe: Probe, images: Images, classes: np.ndarray | None, tick: Tick) -> Spread:
    """Find the images' mean response in each layer, and each class's in the last: the first pass.

    `classes` (images,) numbers each image's class from 0. `tick` is told the number of images done.
    """
    last = (PIXELS, *probe.layers)[-1]

    def keep(name: str, rows: slice, output: torch.Tensor) -> torch.Tensor:
        return flat(output).clone() if name == last else flat(output).sum(dim=0, keepdim=True)

    sums: dict[str, torch.Tensor] = {}
    by_class = None
    for rows, kept in probe.batches(len(images), partial(probe.load, images), keep):
        for name, values in kept.items():
            sums[name] = values.sum(dim=0).cpu().double().add_(sums.get(name, 0))
        if classes is not None:
            if by_class is None:
                by_class = torch.zeros(classes.max() + 1, kept[last].shape[1])
            by_class.index_add_(0, torch.tensor(classes[rows]), kept[last].cpu())
        tick(rows.stop)
    if by_class is not None and classes is not None:
        by_class /= torch.tensor(np.bincount(classes))[:, None]
    means = {name: (total / len(images)).float().to(probe.device) for name, total in sums.items()}
    return Spread(means, by_class)


def distances(
    probe: Probe, images: Images, centre: Spread, views: dict[str, np.ndarray], tick: Tick
) -> dict[str, np.ndarray]:
    """Measure each image's squared distances in each layer, as (2, images): the second pass.

    Row 0 is the distance to the mean of all images, and row 1 the mean distance to the image's own
    `views`, which come from `half_extremes`.
    """

    def load(rows: slice) -> torch.Tensor:
        drawn = {name: values[:, rows].reshape(len(values), -1) for name, values in views.items()}
        pixels = images.squares(rows, probe.size).repeat(1 + N_VIEWS, 0)
        return transform(pixels, drawn, probe.device)

    def keep(name: str, rows: slice, output: torch.Tensor) -> torch.Tensor:
        original, *others = flat(output).unflatten(0, (-1, 1 + N_VIEWS)).unbind(1)
        lengths = [vector_norm(x - original, dim=1) for x in [centre.means[name], *others]]
        squares = torch.stack(lengths) ** 2
        return torch.stack([squares[0], squares[1:].mean(dim=0)])

    by_layer = {name: np.empty((2, len(images))) for name in centre.means}
    for rows, kept in probe.batches(len(images), load, keep, 1 + N_VIEWS):
        for name, values in kept.items():
            by_layer[name][:, rows] = values.cpu().numpy()
        tick(rows.stop)
    return by_layer


def scores(to_mean: np.ndarray, to_views: np.ndarray, mean: torch.Tensor) -> np.ndarray:
    """Score each image by Eq. 6.2, S_i = 1 - d(x_i, G(x_i)) / mean_j d(x_i, x_j), as (images,).

    `to_mean` and `to_views` are the rows of `distances`, and `mean` (features,) is the layer's mean
    response. The denominator is |f_i - mean|² + mean_j |f_j - mean|², so it needs no pairs. A
    constant layer scores NaN.
    """
    if to_mean.mean() <= _ROUNDING * mean.square().sum().item():
        return np.full_like(to_mean, np.nan)
    return 1 - to_views / (to_mean + to_mean.mean())


def class_rdm(to_mean: np.ndarray, classes: np.ndarray, centre: Spread) -> np.ndarray:
    """Compute how far apart the classes lie in the last layer, as (classes, classes).

    An entry is the mean squared distance between the images of two classes, divided by that between
    any two images. `to_mean` and `classes` are (images,).
    """
    assert centre.class_means is not None
    offsets = centre.class_means - [*centre.means.values()][-1].cpu()
    radii = np.bincount(classes, to_mean) / np.bincount(classes)
    return (radii[:, None] + radii - 2 * (offsets @ offsets.T).numpy()) / (2 * to_mean.mean())


def flat(output: torch.Tensor) -> torch.Tensor:
    """(n, features) in float32, in the order in which feature maps are stored."""
    return (output.movedim(1, -1) if output.ndim == 4 else output).reshape(len(output), -1).float()
