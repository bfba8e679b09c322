"""Ridge with 20 penalties, one for each voxel, against scikit-learn and himalaya.

Each time covers the fit and the prediction of held-out images, in float32. The peer of a row is the
fastest of them, and our r is set against the best r of any.
"""

import warnings
from functools import partial

import numpy as np
from himalaya.backend import set_backend
from himalaya.kernel_ridge import KernelRidgeCV
from himalaya.ridge import RidgeCV as HimalayaRidgeCV
from sklearn.linear_model import RidgeCV

import neurocomp
from benchmarks.common import duration, report, timed
from benchmarks.encoding_simulation import linear_responses, mean_r
from neurocomp.datasets.recordings import load_recording

SIZES = [(92, 2000, 300), (500, 100, 1000), (1750, 8000, 8428), (5000, 1000, 8000)]


def peers(x):
    """Each peer's estimator, with penalties that span the scale of these features."""
    alphas = np.float32(x.var(axis=0).sum() * np.geomspace(1e-2, 1e4, 20))
    options = {"alphas": alphas, "fit_intercept": True}
    himalaya = KernelRidgeCV if x.shape[1] > len(x) else HimalayaRidgeCV
    return {
        "scikit-learn": RidgeCV(**options, alpha_per_target=True),
        "himalaya": himalaya(**options),
    }


def compare(job, x, y):
    n = len(x) * 4 // 5 if "V4" in job else len(x) - 200
    (x, new), (y, measured) = np.split(x, [n]), np.split(y, [n])
    is_small = x.size * y.shape[1] < 1e9
    ours, predicted = timed(
        lambda: neurocomp.encoding.ridge(x, y).predict(new), 21 if is_small else 5
    )
    times, scores = {}, []
    for name, estimator in peers(x).items():

        def job_of(estimator):
            return estimator.fit(x, y).predict(new)

        times[name], theirs = timed(partial(job_of, estimator), 5 if is_small else 1)
        scores.append(mean_r(theirs, measured))
    r, each = mean_r(predicted, measured), (f"{k} {duration(t)}" for k, t in times.items())
    assert r > max(scores) - 0.002
    size = f"{n:,} images × {x.shape[1]:,} features, {y.shape[1]:,} voxels"
    remark = f"{', '.join(each)}; r {r:.4f} against {max(scores):.4f}"
    report(f"{job}: {size}", ours, min(times.values()), remark)


def real_v4():
    """ResNet-18's layer3.0, and the responses of 201025."""
    study = load_recording("cowley_v4")
    features = neurocomp.run_features(
        "timm:resnet18.a1_in1k",
        images=study.images.sources,
        layers="layer3.0",
        export="activations",
    )
    return features.activations["layer3.0"], np.float32(study.subjects[0].responses)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    set_backend("numpy")
    rng = np.random.default_rng(0)
    for n_images, n_features, n_voxels in SIZES:
        compare("simulated", *linear_responses(n_images + 200, n_features, n_voxels, rng))
    maps, responses = real_v4()
    compare("real V4", maps.mean(axis=(2, 3)), responses)
    compare("real V4", maps.reshape(len(maps), -1), responses)
