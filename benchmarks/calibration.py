"""How often the tests reject at 5% in simulated studies: without an effect, and with one.

python -m benchmarks.calibration [null | power | bold | metrics]
"""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

import numpy as np

from benchmarks import bold_calibration, simulation
from benchmarks.peers import dual_bootstrap
from neurocomp.rsa import evaluate
from neurocomp.rsa.comparators import METRICS

LIMIT = 0.07  # A row of BOLD studies that rejects more often is settled by fresh studies.
FIRST_SEEDS, FRESH_SEEDS = range(300), range(20_000, 22_000)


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


def p_values(study, seeds, *design):
    with ProcessPoolExecutor() as pool:
        return np.array(list(pool.map(partial(study, *design), seeds, chunksize=5)))


def print_rates(study, n, *design):
    rates = [f"{rate:.1%}" for rate in (p_values(study, range(n), *design) < 0.05).mean(axis=0)]
    print("|", " | ".join(map(str, [*design, n, *rates])), "|", flush=True)


def print_bold_rates(study, design, rows):
    """A row gives the worst of six null tests, which are three models and their pairs."""
    for seeds in (FIRST_SEEDS, FRESH_SEEDS):
        rates = (p_values(partial(study, rows=rows), seeds, design) < 0.05).mean(axis=0)
        worst, power = rates[..., :-1].max(axis=-1), rates[..., -1]
        for row, *cells in zip(rows, *worst.T, *power.T, strict=True):
            percents = " | ".join(f"{x:.1%}" for x in cells)
            print(f"| {design} | {row} | {len(seeds):,} | {percents} |", flush=True)
        if not (rows := [row for row, x in zip(rows, worst, strict=True) if x.max() > LIMIT]):
            break


def bold():
    print("design | voxels | studies | null: subjects | bootstrap | power: subjects | bootstrap")
    for design in bold_calibration.DESIGNS:
        print_bold_rates(bold_calibration.default_study, design, bold_calibration.SIZES)


def metrics():
    print("design | metric | studies | null: subjects | bootstrap | power: subjects | bootstrap")
    print_bold_rates(bold_calibration.metric_study, "rapid, unequal noise", [*METRICS])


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
    for name in sys.argv[1:] or ["power", "null", "bold", "metrics"]:
        {"null": null, "power": power, "bold": bold, "metrics": metrics}[name]()
