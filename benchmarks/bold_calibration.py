"""How often the tests reject at 5% in studies that start from simulated BOLD.

Each study goes through `run_glm` and `run_rsa` with their defaults. All subjects see the trials in
one order, which is the worst case: whatever that order does to an RDM, it does to everyone's.
"""

import numpy as np
from scipy.spatial.distance import pdist

from benchmarks.bold_simulation import NAMES, Design, misleading_models
from neurocomp import RDMs, run_glm, run_rsa
from neurocomp.rsa import evaluate

N_SUBJECTS, N_DRAWS = 12, 100
SIZES = (7, 33, 200)  # voxels: the smallest sphere, a usual one, and a region
DESIGNS = {
    "rapid": Design(effect=0.06),
    "rapid, unequal repeats": Design(odd_repeats=2, effect=0.05),
    "rapid, unequal noise": Design(odd_noise=2, effect=0.13),
    "blocked": Design(step=16, duration=10, effect=0.025),
    "blocked, unequal repeats and noise": Design(16, 10, odd_repeats=2, odd_noise=1, effect=0.035),
    "an image in one run, unequal repeats": Design(odd_repeats=2, is_spread=False, effect=0.07),
    "overlapping, unequal repeats and noise": Design(2, odd_repeats=2, odd_noise=1, effect=0.1),
}


def default_study(design, k, rows):
    """For each size of region in `rows`: the p of the misleading models, and of the true one."""
    scans, true_model = _scans(design, k, n_voxels := sum(rows))
    regions = np.split(np.arange(n_voxels), np.cumsum(rows)[:-1])
    return [
        _p_values(_rsa(scans, x, misleading_models(), k), _rsa(scans, n_voxels + x, true_model, k))
        for x in regions
    ]


def metric_study(design, k, rows):
    """The same for each metric in `rows`, in the smallest sphere."""
    scans, true_model = _scans(design, k, size := SIZES[0])
    cases = [(np.arange(size), misleading_models()), (size + np.arange(size), true_model)]
    brains = [(models, _rsa(scans, voxels, models, k, 0).brain) for voxels, models in cases]
    options = {"bootstrap": N_DRAWS, "seed": k, "cross_validated_distances": True}
    return [
        _p_values(*(evaluate(x, brain.values, metric=metric, **options) for x, brain in brains))
        for metric in rows
    ]


def _scans(name, k, n_voxels):
    """Each subject's responses in `n_voxels` of noise and as many with an effect, and its model."""
    design, rng = DESIGNS[name], np.random.default_rng([[*DESIGNS].index(name), k, 3])
    runs, features = design.runs(rng), rng.normal(size=(len(NAMES), 3))
    events, scans = [design.events(shown) for shown in runs], []
    for _ in range(N_SUBJECTS):
        effect = design.effect / np.sqrt(3) * features @ rng.normal(size=(3, n_voxels))
        bold = [design.bold(rng, shown, np.hstack([0 * effect, effect])) for shown in runs]
        scans.append(run_glm(bold, events=events, tr=2).responses)
    return scans, {"true": pdist(features, "sqeuclidean" if design.is_spread else "cosine")}


def _rsa(scans, voxels, models, seed, bootstrap=N_DRAWS):
    return run_rsa(
        model_rdms={x: RDMs(1.0 * models[x][None], (x,), tuple(NAMES)) for x in models},
        responses={f"sub-{k}": responses.at(voxels) for k, responses in enumerate(scans)},
        bootstrap=bootstrap,
        seed=seed,
        cache=False,
    )


def _p_values(null, effect):
    """(2, 7): over subjects and by bootstrap, of 3 misleading models, their pairs, and the true."""
    tests = [*null.models, *null.comparisons, *effect.models]
    return [[x.p_subjects for x in tests], [x.p_bootstrap for x in tests]]
