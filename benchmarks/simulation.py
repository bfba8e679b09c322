"""Simulated studies whose truth is known. They test the statistics and say nothing of brains."""

import numpy as np
from scipy.spatial.distance import pdist


def new_images_and_subjects(rng, n_subjects, n_layers, n_images=30, advantage=1.0, spread=0.3):
    """Models {a, b, useless} and a brain, all drawn anew.

    Subjects weigh the features of `a` and `b` by random gains of their own, whose log has the SD
    `spread`. With `advantage` 1, the two are equally good. No subject sees those of `useless`.
    """
    a, b, useless, unmodelled = rng.normal(size=(4, n_images, 6))
    models = {"a": a, "b": b, "useless": useless}
    brain = [_subject(rng, [advantage * a, b, unmodelled], spread) for _ in range(n_subjects)]
    return {name: _layers(rng, x, n_layers) for name, x in models.items()}, np.array(brain)


def fixed_images(rng, n_subjects, n_layers, n_images=30):
    """Models {a, b} of one fixed image set, a brain that they suit equally, and one of pure noise.

    `b` is `a` with the images reversed, so their equality holds for these very images.
    """
    features = np.random.default_rng(0).normal(size=(n_images, 6))
    models = {
        "a": _layers(np.random.default_rng(1), features, n_layers),
        "b": _layers(np.random.default_rng(1), features, n_layers, order=slice(None, None, -1)),
    }
    brain = [_subject(rng, [features, features[::-1]]) for _ in range(n_subjects)]
    noise = [pdist(rng.normal(size=(n_images, 20))) for _ in range(n_subjects)]
    return models, np.array(brain), np.array(noise)


def _layers(rng, features, n_layers, order=slice(None)):
    """Noisy views of the features, so that layers correlate as a network's do."""
    views = features + 0.5 * rng.normal(size=(n_layers, *features.shape))
    return np.array([pdist(view[order]) for view in views])


def _subject(rng, sources, spread=0.3):
    signal = np.hstack([rng.lognormal(sigma=spread) * source for source in sources])
    return pdist(signal + rng.normal(size=signal.shape))
