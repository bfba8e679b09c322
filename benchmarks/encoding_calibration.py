"""How often the tests of `neurocomp encode` find an effect that is not there, on SIMULATED data.

python -m benchmarks.encoding_calibration [N_STUDIES]

It prints the table of docs/benchmarks.md. Voxels share noise, which has heavy tails.
"""

import sys

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import neurocomp
from neurocomp.commands.encode import summary

N_VOXELS = 20


def noise(rng, n):
    return rng.standard_t(5, (n, N_VOXELS)) + rng.standard_t(5, (n, 1))


def features(rng, n, width=40):
    return rng.normal(size=(n, width)) / np.sqrt(np.arange(1, width + 1))


def no_effect(n, width, **options):
    return lambda rng: {"features": features(rng, n, width), "responses": noise(rng, n), **options}


def layers_and_fields(rng):
    maps = features(rng, 92, 64).reshape(92, 1, 8, 8)[..., :4, :4]
    return {"features": [{"a": maps, "b": features(rng, 92)}], "responses": noise(rng, 92)}


def category_a_run(rng):
    """Runs differ in their images' features and in their responses, which also drift."""
    run = np.arange(120) // 12
    drift = lfilter([1], [1, -0.5], noise(rng, 120), axis=0)
    return {
        "features": features(rng, 120) + 2 * features(rng, 10)[run],
        "responses": drift + 2 * noise(rng, 10)[run],
        "conditions": pd.DataFrame({"image": np.arange(1, 121), "run": run}),
    }


def blocked_runs_that_span_the_folds(rng):
    """As `category_a_run`, but one image is in every run. A second model knows no categories."""
    shown, run = np.append(np.arange(120), [0] * 10), np.append(np.arange(120) // 12, np.arange(10))
    categorical = features(rng, 120) + 2 * features(rng, 10)[run[:120]]
    return {
        "features": {"categorical": categorical, "other": features(rng, 120)},
        "responses": noise(rng, 130) + 2 * noise(rng, 10)[run],
        "conditions": pd.DataFrame({"image": shown + 1, "run": run}),
    }


def halves_of_runs(rng):
    image = np.arange(200)
    return {
        "features": features(rng, 20)[image // 10] + 0.3 * features(rng, 200),
        "responses": noise(rng, 200),
        "conditions": pd.DataFrame({"image": image + 1, "run": image // 20}),
        "test_images": image % 20 >= 10,
    }


def shared_by_subjects(rng):
    shared = noise(rng, 92)
    responses = {f"sub-{k}": shared + noise(rng, 92) for k in range(4)}
    return {"features": features(rng, 92), "responses": responses}


def equal_models(rng):
    a, b = features(rng, 200), features(rng, 200)
    signal = (a + b) @ rng.normal(size=(40, N_VOXELS))
    return {"features": {"a": a, "b": b}, "responses": signal + noise(rng, 200)}


DESIGNS = {
    "25 images, 40 features": no_effect(25, 40),
    "92 images, 1 feature": no_effect(92, 1),
    "92 images, 500 features": no_effect(92, 500),
    "500 images, 40 features": no_effect(500, 40),
    "92 images, 20 of them named for the test": no_effect(92, 40, test_images=range(1, 21)),
    "92 images, two layers, one with fields": layers_and_fields,
    "a category in each of 10 runs, with offsets and drift": category_a_run,
    "the same with every fourth image named for the test": lambda rng: (
        category_a_run(rng) | {"test_images": range(1, 121, 4)}
    ),
    "half of each run named for the test, a category in each half": halves_of_runs,
    "4 subjects who share a pattern unrelated to the model": shared_by_subjects,
    "the difference of two equally good models": equal_models,
    "that of a categorical and another model, in blocked runs that span the folds": (
        blocked_runs_that_span_the_folds
    ),
}


def rejections(result):
    """The shares of tests with p < 0.05: of the mean, of voxels, and of any voxel after FDR."""
    if result.comparisons:
        return result.comparisons[0].p < 0.05, np.nan, np.nan
    [mean, *_], voxels = result.group or result.results, result.voxels[0]
    return mean.p < 0.05, np.mean(voxels.p < 0.05), (voxels.q < 0.05).any()


if __name__ == "__main__":
    n_studies = int(sys.argv[1]) if sys.argv[1:] else 1000
    summary.PERMUTATIONS = 1  # Identification is not measured here.
    print("| design | mean r | voxels | any voxel after FDR |\n|---|---|---|---|")
    for k, (name, design) in enumerate(DESIGNS.items()):
        studies = (design(np.random.default_rng([k, seed])) for seed in range(n_studies))
        shares = np.mean([rejections(neurocomp.run_encode(**x)) for x in studies], axis=0)
        print(f"| {name} |", *("|" if np.isnan(x) else f"{x:.1%} |" for x in shares), flush=True)
