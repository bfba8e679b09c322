"""A model's invariance at each of its layers. This module imports torch only to measure."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from neurocomp.labelled.images import Images
from neurocomp.progress import Progress, ticker

if TYPE_CHECKING:
    from neurocomp.invariance.probes import Probe
    from neurocomp.invariance.trajectories import Stimuli


@dataclass(frozen=True, kw_only=True)
class LayerInvariance:
    name: str
    score: float  # the mean over images, or over the top units; NaN if the layer is constant
    quartiles: tuple[float, ...]  # of `values`
    n_scored: int  # images or units
    n_dead: int  # units that are constant, and so left out
    tau_a: float = np.nan  # of its RDM with the brain's, on average over subjects
    tau_a_centered: float = np.nan  # the same, with each unit's mean over images removed
    values: np.ndarray = field(repr=False)  # each image's or unit's score


@dataclass(frozen=True, kw_only=True)
class Profile:
    """One model under one transformation."""

    model: str
    transformation: str
    layers: list[LayerInvariance]
    n_stimuli: int
    class_rdm: list[list[float]] | None = None  # of the last layer


def augmentation_profiles(
    name: str,
    probe: Probe,
    images: Images,
    classes: tuple[str, ...],
    changes: dict[str, tuple[str, ...]],
    seed: int,
    progress: Progress,
) -> Iterator[Profile]:
    """The thesis's score under each of `changes`, which names sets of transformations."""
    from neurocomp.invariance import augmentation as a

    n = len(images)
    labels = np.array([*map(classes.index, images.categories or ())]) if classes else None
    centre = a.spread(probe, images, labels, ticker(progress, f"{name}: the images", n))
    for change, transformations in changes.items():
        views = a.half_extremes(transformations, n, seed)
        tick = ticker(progress, f"{name}: {change}", n)
        by_layer = a.distances(probe, images, centre, views, tick)
        scores = {layer: a.scores(x[0], x[1], centre.means[layer]) for layer, x in by_layer.items()}
        layers = [_layer(layer, values, float(values.mean())) for layer, values in scores.items()]
        rdm = None
        if labels is not None and layers[-1].n_scored:
            rdm = a.class_rdm(by_layer[layers[-1].name][0], labels, centre).tolist()
        layers = [replace(layer, n_dead=0) for layer in layers]
        yield Profile(model=name, transformation=change, layers=layers, n_stimuli=n, class_rdm=rdm)


def firing_profiles(
    name: str,
    probe: Probe,
    stimuli: Stimuli,
    changes: list[str],
    top: float,
    progress: Progress,
) -> Iterator[Profile]:
    """Goodfellow et al.'s score along each of `changes`, over the `top` share of units."""
    from neurocomp.invariance.firing import layer_scores, top_mean

    by_change = layer_scores(probe, stimuli, ticker(progress, f"{name}: the stimuli", stimuli.n))
    n = len(stimuli.chosen)
    for change in changes:
        layers = [_layer(layer, x, top_mean(x, top)) for layer, x in by_change[change].items()]
        yield Profile(model=name, transformation=change, layers=layers, n_stimuli=n)


def _layer(name: str, values: np.ndarray, score: float) -> LayerInvariance:
    scored = values[~np.isnan(values)]
    quartiles = np.percentile(scored if len(scored) else [np.nan], [25, 50, 75])
    return LayerInvariance(
        name=name,
        score=score,
        quartiles=tuple(quartiles.tolist()),
        n_scored=len(scored),
        n_dead=len(values) - len(scored),
        values=values,
    )
