import numpy as np
import pytest
import rsatoolbox
from hypothesis import given
from hypothesis import strategies as st
from rsatoolbox.rdm import RDMs
from scipy import optimize, stats
from scipy.spatial.distance import squareform

from benchmarks.simulation import new_images_and_subjects
from neurocomp.rsa import compare, evaluate
from neurocomp.rsa.comparators import METRICS
from neurocomp.rsa.evaluation import REPEATS
from neurocomp.rsa.scoring import CrossValidatedScorer
from neurocomp.rsa.splits import ImageSplit, SubjectSplit
from neurocomp.stats.nnls import nnls
from neurocomp.stats.pairs import pair_index
from neurocomp.stats.resampling import draw_counts


def entries(rdms, images):
    """The RDMs of a list of images, less the entries between two copies."""
    i, j = (images[k] for k in np.triu_indices(len(images), 1))
    return np.array([squareform(rdm)[i[i != j], j[i != j]] for rdm in rdms])


def slow_weights(layers, brain, centred=True):
    if centred:
        x, y = layers - layers.mean(axis=1, keepdims=True), stats.zscore(brain, axis=1)
    else:
        x, y = layers, brain / np.sqrt((brain**2).mean(axis=1, keepdims=True))
    return optimize.nnls(x.T, y.mean(axis=0))[0]


def slow_score(layers, brain, images, trainers, subject, metric):
    """Every copy written out, every fit from scratch."""
    sample = np.repeat(np.arange(len(images.counts)), images.counts)
    scores = []
    for fold in range(images.folds.max() + 1):
        test, train = sample[images.folds[sample] == fold], sample[images.folds[sample] != fold]
        w = slow_weights(
            entries(layers, train), entries(brain[trainers], train), "cosine" not in metric
        )
        if metric.endswith("-cov"):  # rsatoolbox leaves out the pairs of copies itself
            rdms = (
                RDMs(x[None]).subsample_pattern("index", test) for x in (w @ layers, brain[subject])
            )
            scores.append(rsatoolbox.rdm.compare(*rdms, metric.replace("-", "_")))
            continue
        predicted = (w[:, None] * entries(layers, test)).sum(axis=0)
        measured = entries(brain[[subject]], test)  # it has no ties but those of copies
        scores.append(compare(predicted, measured, metric) / compare(measured, measured, metric))
    return np.mean(scores)


@given(st.integers(0, 10**6), st.integers(1, 30), st.sampled_from([5, 100]), st.floats(0, 30))
def test_nnls_reaches_scipys_minimum(seed, p, n, shared):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + shared * rng.normal(size=(n, 1))
    x = np.hstack([x, x[:, :1], np.zeros((n, 1))]) / (1 + shared)  # a copy and a dead column too
    y = x @ rng.normal(size=p + 2) + rng.normal(size=n)
    weights = nnls(x.T @ x / n, x.T @ y / n)
    assert (weights >= 0).all()
    assert np.linalg.norm(x @ weights - y) <= optimize.nnls(x, y, maxiter=9999)[1] + 1e-6


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("resampled", [False, True])
def test_cross_validation_equals_its_slow_twin(rng, metric, resampled):
    models, brain = new_images_and_subjects(rng, n_subjects=5, n_layers=4, n_images=40)
    layers = np.vstack([models["a"], models["useless"].round()])
    counts = draw_counts(40, rng) if resampled else np.ones(40, int)
    copies = np.array([2, 0, 1, 1, 1]) if resampled else np.ones(5, int)
    images, subjects = ImageSplit.draw(counts, 5, rng), SubjectSplit.draw(copies, 3, rng)
    scorer = CrossValidatedScorer([layers], brain, METRICS[metric], pair_index(40), 5)
    [scores] = scorer.score(images, subjects)
    assert np.allclose(subjects.scored.sum(axis=0), copies / 5)
    for fold, subject in zip(*subjects.scored.nonzero(), strict=True):
        trainers = np.repeat(np.arange(5), copies * (subjects.scored[fold] == 0))
        expected = slow_score(layers, brain, images, trainers, subject, metric)
        assert scores[fold, subject] == pytest.approx(expected, abs=1e-9)


def test_reported_scores_weights_and_ceiling_follow_from_the_same_splits(rng):
    models, brain = new_images_and_subjects(rng, n_subjects=3, n_layers=3, n_images=18)
    result = evaluate({"a": models["a"]}, brain, bootstrap=0, seed=4)
    stream = np.random.default_rng([4, 0])
    splits = [ImageSplit.draw(np.ones(18, int), 2, stream) for _ in range(REPEATS)]

    expected = np.mean([slow_score(models["a"], brain, s, [0, 2], 1, "tau-a") for s in splits])
    assert result.models[0].subject_scores[1] == pytest.approx(expected, abs=1e-9)
    weights = [layer.weight for layer in result.models[0].layers]
    np.testing.assert_allclose(weights, slow_weights(models["a"], brain), atol=1e-9)
    held_out = [entries(brain, np.flatnonzero(s.folds == f)) for s in splits for f in range(2)]
    ceilings = [
        rsatoolbox.inference.boot_noise_ceiling(rsatoolbox.rdm.RDMs(x), "tau-a") for x in held_out
    ]
    ours = result.noise_ceiling_cv.lower, result.noise_ceiling_cv.upper
    np.testing.assert_allclose(ours, np.mean(ceilings, axis=0), rtol=0, atol=1e-9)


def test_random_layers_are_not_scored_on_what_they_were_fitted_to(rng):
    layers, brain = rng.random((50, 435)), rng.random(435) + 0.1 * rng.random((6, 435))
    [model] = evaluate({"noise": layers}, brain, bootstrap=0).models
    fitted_to_everything = np.array([layer.weight for layer in model.layers]) @ layers
    assert compare(fitted_to_everything, brain).mean() > 0.13
    assert abs(model.score) < 0.06


def test_a_models_result_does_not_depend_on_the_other_fitted_models(rng):
    models, brain = new_images_and_subjects(rng, n_subjects=6, n_layers=3)
    together = evaluate(models, brain, bootstrap=20).models[1]
    [alone] = evaluate({"b": models["b"]}, brain, bootstrap=20).models
    assert alone.subject_scores == together.subject_scores
    assert alone.ci == pytest.approx(together.ci)


def test_a_single_rdm_is_never_fitted(rng):
    models, brain = new_images_and_subjects(rng, n_subjects=6, n_layers=3)
    opposite = {"opposite": -models["a"][:1]}
    alone = evaluate(opposite, brain, bootstrap=0)
    assert not alone.cross_validated
    assert alone.models[0].subject_scores == compare(opposite["opposite"], brain)[0].tolist()
    mixed = evaluate(opposite | models, brain, bootstrap=0)
    assert mixed.cross_validated
    assert mixed.models[0].score == pytest.approx(alone.models[0].score, abs=0.03)
    assert mixed.models[0].score < -0.1
