"""The nested evaluation against scikit-learn, and GBVS against power iteration."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.signal import fftconvolve
from skimage.data import coffee
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score

from benchmarks.common import in_new_process, report, timed
from neurocomp import run_global_salience
from neurocomp.datasets.published_trials import load_published
from neurocomp.progress import silent
from neurocomp.salience import gbvs
from neurocomp.salience.choice_evaluation import GRID


def simulated(n_trials, n_images, n_subjects, seed=0):
    """A table of simulated choices, and the true scores."""
    rng = np.random.default_rng(seed)
    scores, biases = rng.normal(size=n_images), rng.normal(-0.5, 1, n_subjects)
    left, subject = rng.integers(n_images, size=n_trials), rng.integers(n_subjects, size=n_trials)
    right = (left + rng.integers(1, n_images, size=n_trials)) % n_images
    z = scores[right] - scores[left] + biases[subject] + rng.logistic(size=n_trials)
    columns = {
        "subject": subject,
        "left": left,
        "right": right,
        "choice": np.where(z > 0, "R", "L"),
    }
    return pd.DataFrame(columns), scores - scores.mean()


def dense(trials):
    """Eq. 7.5, the choices, and each one's subject."""
    images, rows = np.eye(len(trials.images)), trials.choice != 0
    x = np.c_[
        images[trials.right] - images[trials.left],
        trials.task,
        trials.familiarity,
        np.eye(len(trials.subjects))[trials.subject],
    ]
    return x[rows], trials.choice[rows], trials.subject[rows]


def with_scikit_learn(x, y, subjects):
    model = LogisticRegression(solver="liblinear", fit_intercept=False)
    shuffled = KFold(5, shuffle=True, random_state=0)
    search = GridSearchCV(model, {"C": GRID}, scoring="neg_log_loss", cv=shuffled)
    aucs = [
        cross_val_score(search, x, y, groups=groups, cv=folds, scoring="roc_auc", n_jobs=-1).mean()
        for folds, groups in [(shuffled, None), (GroupKFold(25), subjects)]
    ]
    return search.fit(x, y).best_estimator_.coef_[0], aucs


def nested():
    design = dense(load_published(silent)[0])
    ours, result = timed(run_global_salience, 3)
    peer, (w, aucs) = timed(lambda: with_scikit_learn(*design), 1)
    r = np.corrcoef(w[:200], [*result.scores.values()])[0, 1]
    assert r > 0.999 and abs(aucs[0] - result.evaluation.held_out_trials.auc) < 0.01
    report("the nested evaluation of 9,228 trials", ours, peer, f"scores correlate {r:.4f}")


def fit_file(path):
    return timed(lambda: run_global_salience(path).scores, 1)


def large(n_trials, n_images, n_subjects):
    table, true = simulated(n_trials, n_images, n_subjects)
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "trials.csv"), index=False)
        (seconds, scores), peak = in_new_process(fit_file, path=path)
    r = np.corrcoef(true, [*scores.values()])[0, 1]
    job = f"{n_trials:,} simulated trials of {n_images:,} images and {n_subjects:,} subjects"
    report(job, seconds, None, f"peak {peak:.2f} GB; r = {r:.3f} with the truth")


def power_iteration(features, closeness):
    weights = abs(features.reshape(-1, 1) - features.ravel()) * closeness
    chain, p = weights / weights.sum(axis=0), np.full(features.size, 1 / features.size)
    while np.linalg.norm((following := chain @ p) - p) > 1e-4 / features.size**0.5:
        p = following
    return following.reshape(features.shape)


def plain_gbvs(picture):
    """In float64, with every chain iterated."""
    y, x = np.mgrid[-13:14, -13:14]
    grid, channels = (32, round(32 * picture.height / picture.width)), [[], [], []]
    for factor in gbvs.LEVELS:
        size = round(picture.width / factor), round(picture.height / factor)
        rgb = np.asarray(picture.resize(size, Image.Resampling.BILINEAR)) / 255
        channels[0] += [*(rgb**2.2 @ gbvs._DKL.T).transpose(2, 0, 1)]
        channels[1].append(intensity := rgb.max(axis=2))
        for angle in np.radians([0, 45, 90, 135]):
            u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
            kernel = np.exp(2j * u - u**2 / 8 - v**2 / 32)
            found = fftconvolve(np.pad(intensity, 13, "edge"), kernel - kernel.mean(), "valid")
            channels[2].append(gbvs._faded(abs(found.real) + abs(found.imag), 13))
    closeness = gbvs.closeness(grid[::-1])
    small = [[np.asarray(Image.fromarray(x).resize(grid), float) for x in own] for own in channels]
    return gbvs.combined([[power_iteration(x, closeness) for x in own] for own in small])


def maps(size):
    picture = Image.fromarray(coffee()).resize(size)
    (ours, mine), (peer, theirs) = (
        timed(lambda f=f: f(picture), 9) for f in (gbvs.gbvs, plain_gbvs)
    )
    r = np.corrcoef(mine.ravel(), theirs.ravel())[0, 1]
    assert r > 0.99
    report("GBVS, {} × {} px".format(*size), ours, peer, f"maps correlate {r:.4f}")


if __name__ == "__main__":
    nested()
    maps((800, 600))
    maps((3840, 2160))
    large(100_000, 1000, 500)
    large(1_000_000, 10_000, 5000)
