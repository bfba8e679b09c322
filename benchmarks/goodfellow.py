"""The experiments of Goodfellow et al. (2009), as tables for docs/invariance.md.

python -m benchmarks.goodfellow [VIDEO]
"""

import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np

from neurocomp import run_invariance, run_train

SEEDS = range(3)


def scores(recipe, top, video=None, **changes):
    """(seeds, tests, layers): phase, orientation, and time if there is a video."""
    found = []
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            patch = run_train(recipe, seed=seed, out=folder, **changes).recipe.patch
            profiles = run_invariance(Path(folder), test="grating", top=top).profiles
            if video:
                profiles += run_invariance(
                    Path(folder), test="video", video=video, patch=patch, top=top
                ).profiles
        found.append([[layer.score for layer in x.layers[1:]] for x in profiles])
    return np.array(found)


def row(label, values):
    """The mean and SD over seeds of each column of `values` (seeds, columns)."""
    cells = (f"{x.mean():.1f} ± {x.std(ddof=1):.1f}" for x in values.T)
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    video = sys.argv[1] if sys.argv[1:] else None
    print("One autoencoder, p = 1. Phase, orientation, video:")
    for sparsity, decay in product([0, 0.1, 0.03], [0, 0.002]):
        found = scores("sae", 1, video, depth=1, sparsity=sparsity, weight_decay=decay)
        row(f"{sparsity or 'none'} | {decay or 'none'}", found[..., 0])
    for recipe, changes in [("sae", {"sparsity": 0}), ("sae", {}), ("cdbn", {})]:
        print(f"{recipe} {changes}, p = 0.2. By layer:")
        found = scores(recipe, 0.2, video, **changes).swapaxes(0, 1)
        for test, values in zip(["phase", "orientation", "video"], found, strict=False):
            row(test, values)
