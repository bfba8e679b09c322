"""How often the tests reject at 5% in simulated studies: without an effect, and with one.

python -m benchmarks.calibration [null | power]
"""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

import numpy as np

from benchmarks import simulation
from benchmarks.peers import dual_bootstrap
from neurocomp.rsa import evaluate


def null_study(n_images, n_subjects, n_layers, k):
    rng = np.random.default_rng([n_images, n_subjects, n_layers, k])
    models, brain = simulation.new_images_and_subjects(rng, n_subjects, n_layers, n_images)
    new = evaluate(models, brain, bootstrap=200, seed=k)
    models, brain, noise = simulation.fixed_images(rng, n_subjects, n_layers, n_images)
    return [
        new.models[2].p_bootstrap,
        new.comparisons[0].p_bootstrap,
        evaluate(models, noise, bootstrap=0, seed=k).models[0].p_subjects,
        evaluate(models, brain, bootstrap=0, seed=k).comparisons[0].p_subjects,
    ]


def unequal_study(n_subjects, spread, k):
    """Two equally good models, where subjects are alike (0) or differ greatly (1)."""
    rng = np.random.default_rng([n_subjects, spread, k, 2])
    models, brain = simulation.new_images_and_subjects(rng, n_subjects, 4, spread=spread)
    del models["useless"]
    return [evaluate(models, brain, bootstrap=200, seed=k).comparisons[0].p_bootstrap]


def unrelated_layers_study(n_layers, k):
    """The worst case for the signed-rank test: every layer is noise of its own."""
    rng = np.random.default_rng([n_layers, k])
    result = evaluate({"noise": rng.random((n_layers, 435))}, rng.random((15, 435)), bootstrap=0)
    return [result.models[0].p_subjects]


def power_study(n_subjects, n_layers, k):
    rng = np.random.default_rng([n_subjects, n_layers, k, 1])
    advantage = 2.2 if n_subjects < 10 else 1.6  # neither always nor never found
    models, brain = simulation.new_images_and_subjects(rng, n_subjects, n_layers, 20, advantage)
    del models["useless"]
    ours = evaluate(models, brain, bootstrap=50, seed=k)
    with warnings.catch_warnings(action="ignore"):
        theirs = dual_bootstrap(models, brain, 50, ours.n_folds, 2 if n_subjects < 6 else 3, k)
        return [ours.comparisons[0].p_bootstrap, theirs.test_pairwise()[0, 1]]


def print_rates(study, n, *design):
    with ProcessPoolExecutor() as pool:
        p = np.array(list(pool.map(partial(study, *design), range(n), chunksize=5)))
    rates = [f"{rate:.1%}" for rate in (p < 0.05).mean(axis=0)]
    print("|", " | ".join(map(str, [*design, n, *rates])), "|", flush=True)


def null():
    print("images | subjects | layers | studies | bootstrap, then subjects: useless | equal")
    for design in [*product([30], (4, 15), (1, 4)), (14, 15, 4)]:
        print_rates(null_study, 1000, *design)
    print_rates(null_study, 500, 92, 15, 4)
    print("subjects | spread | studies | bootstrap: equal")
    for design in product((4, 15), (0, 1)):
        print_rates(unequal_study, 1000, *design)
    print("unrelated layers | studies | subjects: useless")
    for n_layers in (4, 16):
        print_rates(unrelated_layers_study, 1000, n_layers)


def power():
    print("subjects | layers | studies | ours | rsatoolbox")
    for n_subjects, n_layers in product((4, 15), (1, 4)):
        print_rates(power_study, 200 if n_layers == 1 else 100, n_subjects, n_layers)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["power", "null"]:
        {"null": null, "power": power}[name]()
