import numpy as np
import pytest
from rsatoolbox.util.inference_util import _dual_bootstrap
from scipy import stats

from benchmarks.peers import dual_bootstrap
from benchmarks.simulation import fixed_images, new_images_and_subjects
from neurocomp import InputError
from neurocomp.rsa import evaluate
from neurocomp.rsa.comparators import METRICS
from neurocomp.rsa.inference import infer
from neurocomp.rsa.scoring import CrossValidatedScorer, FixedScorer
from neurocomp.rsa.splits import SubjectSplit
from neurocomp.stats.pairs import pair_index
from neurocomp.stats.resampling import two_factor_dof, two_factor_variance, variance_without_splits


def test_two_factor_variance_equals_rsatoolbox_where_that_is_not_capped(rng):
    variances = rng.random((3, 200))
    variances[0] += variances[1] + variances[2]
    expected = _dual_bootstrap(variances, 4, 92)
    free = expected < variances[0]
    assert free.sum() > 100
    np.testing.assert_allclose(two_factor_variance(*variances, 4, 92)[free], expected[free])


def test_the_variance_is_not_capped_below_the_sum_of_its_factors():
    assert two_factor_variance(*np.array([0.5, 1, 2]), 2, 3) == 2 * 1 + 1.5 * 2


@pytest.mark.parametrize("metric", METRICS)
def test_copies_of_an_image_do_not_shrink_a_draws_score(rng, metric):
    rdm, images = rng.random((1, 190)), np.tile([3, 1, 0, 0, 1], 4)
    shared = np.repeat(rdm, 3, axis=0), METRICS[metric], pair_index(20)
    for scorer in FixedScorer(rdm, *shared), CrossValidatedScorer([rdm], *shared, n_folds=2):
        np.testing.assert_allclose(scorer.resample(images, np.array([2, 0, 1]), rng), 1)


def test_split_noise_is_removed(rng):
    draws = 2 * rng.normal(size=(20_000, 1)) + 3 * rng.normal(size=(20_000, 2))
    assert variance_without_splits(draws) == pytest.approx(4, rel=0.1)


def test_rsatoolboxs_draws_give_its_standard_errors_and_p_values(rng):
    models, brain = new_images_and_subjects(rng, n_subjects=12, n_layers=2, n_images=24)
    theirs = dual_bootstrap({"a": models["a"]}, brain, 20, 2, 2, seed=0)
    draws = theirs.evaluations.mean(axis=2).transpose(0, 2, 3, 1)
    sizes = variance_without_splits(draws), len(draws), 24
    [ours] = infer(np.tile(theirs.get_means(), (12, 1)).T, *sizes, two_sided=False)
    assert theirs.variances[0, 0, 0] > theirs.variances[1:, 0, 0].sum()  # so the caps agree
    assert ours.se_bootstrap**2 == pytest.approx(theirs.model_var[0])
    assert ours.p_bootstrap == pytest.approx(theirs.test_zero()[0])


def test_degrees_of_freedom_are_welchs_for_few_subjects(rng):
    subjects, images = rng.normal(size=4), rng.normal(size=60)
    total = np.array(stats.sem(subjects) ** 2 + stats.sem(images) ** 2)
    expected = stats.ttest_ind(subjects, images, equal_var=False).df
    assert two_factor_dof(total, subjects.var() / 4, 4, 60) == pytest.approx(expected)
    assert two_factor_dof(total, total / 9, 15, 60) == 14


def test_our_own_draws_give_rsatoolboxs_standard_errors(rng):
    models, brain = new_images_and_subjects(rng, n_subjects=6, n_layers=1, n_images=20)
    ours, theirs = (
        evaluate(models, brain, bootstrap=2000),
        dual_bootstrap(models, brain, 400, 1, 1, 0),
    )
    errors = [row.se_bootstrap for row in [*ours.models, *ours.comparisons]]
    np.testing.assert_allclose(errors, np.sqrt([*theirs.model_var, *theirs.diff_var]), rtol=0.15)


def test_the_identity_resample_reproduces_the_estimate(rng):
    models, brain = new_images_and_subjects(rng, n_subjects=3, n_layers=3)
    identity = np.ones(30, int), np.ones(3, int), rng
    shared = brain, METRICS["tau-a"], pair_index(30)

    fixed = evaluate({"a": models["a"][0]}, brain, bootstrap=0).models[0].score
    np.testing.assert_allclose(FixedScorer(models["a"][:1], *shared).resample(*identity), fixed)

    fitted = evaluate({"a": models["a"]}, brain, bootstrap=0).models[0].score
    scorer = CrossValidatedScorer([models["a"]], *shared, n_folds=3)
    over_splits = np.mean([scorer.resample(*identity) for _ in range(100)], axis=(0, 1))
    np.testing.assert_allclose(over_splits, fitted, atol=0.015)


def test_tests_over_subjects_are_scipys_and_fdr_runs_over_each_family(rng):
    result = evaluate(*new_images_and_subjects(rng, n_subjects=8, n_layers=2), bootstrap=30)
    a, b, _ = result.models
    assert a.sem == pytest.approx(stats.sem(a.subject_scores))
    assert a.p_subjects == stats.wilcoxon(a.subject_scores, alternative="greater").pvalue
    assert result.comparisons[0].difference == pytest.approx(a.score - b.score)
    assert result.comparisons[0].p_subjects == stats.wilcoxon(a.subject_scores, b.subject_scores)[1]
    for family in (result.models, result.comparisons):
        adjusted = stats.false_discovery_control([row.p_bootstrap for row in family])
        np.testing.assert_allclose([row.q_bootstrap for row in family], adjusted)


@pytest.mark.parametrize(("n_subjects", "n_layers"), [(4, 1), (15, 1), (4, 3)])
def test_noise_is_rarely_rejected_and_an_effect_is_found(rng, n_subjects, n_layers):
    """A short run of benchmarks/calibration.py."""
    p = []
    for seed in range(100):
        study = new_images_and_subjects(rng, n_subjects, n_layers)
        result = evaluate(*study, bootstrap=40, seed=seed)
        p.append([row.p_bootstrap for row in (*result.models[::2], result.comparisons[0])])
    useful, useless, equal = (np.array(p) < 0.05).mean(axis=0)
    assert useful > 0.5
    assert max(useless, equal) <= 0.09


def test_the_test_over_subjects_rarely_rejects_noise(rng):
    studies = (fixed_images(rng, 15, 1, n_images=10) for _ in range(400))
    p = [evaluate(models, noise, bootstrap=0).models[0].p_subjects for models, _, noise in studies]
    assert 0.02 < np.mean(np.array(p) < 0.05) < 0.08


def test_the_seed_alone_decides_the_result(rng, monkeypatch):
    study = new_images_and_subjects(rng, n_subjects=15, n_layers=2, n_images=60)
    results = []
    for threads, seed in [(3, 0), (1, 0), (1, 1)]:
        monkeypatch.setenv("NUMBA_NUM_THREADS", str(threads))
        results.append(repr(evaluate(*study, bootstrap=40, seed=seed)))  # NaN equals nothing.
    assert results[0] == results[1] != results[2]


def test_a_sample_of_one_subject_is_trained_on_the_others(rng):
    split = SubjectSplit.draw(np.array([0, 3, 0]), 3, rng)
    assert split.training.tolist() == [[1, 0, 1]]
    assert split.scored.tolist() == [[0, 1, 0]]


def test_one_subject_gives_a_score_and_says_what_is_missing(rng):
    result = evaluate(*new_images_and_subjects(rng, n_subjects=1, n_layers=2), bootstrap=50)
    model = result.models[0]
    assert model.ci[0] < model.score < model.ci[1]
    assert np.isnan([model.sem, model.p_subjects, result.noise_ceiling.lower]).all()
    assert "no noise ceiling" in result.notes[0]


def test_five_images_give_layer_scores_and_say_what_is_missing(rng):
    result = evaluate(*new_images_and_subjects(rng, n_subjects=6, n_layers=2, n_images=5))
    model = result.models[0]
    assert np.isfinite([model.layers[0].score, result.noise_ceiling.upper]).all()
    assert np.isnan([model.score, model.p_bootstrap, model.p_subjects]).all()
    assert "no bootstrap" in result.notes[0]


def test_unusable_draws_are_counted(rng):
    result = evaluate(*new_images_and_subjects(rng, 6, 2, n_images=12), bootstrap=400)
    assert 350 < result.n_draws < 400
    assert f"{400 - result.n_draws} of 400 bootstrap draws" in result.notes[-1]


def test_identical_and_constant_models_are_not_significant(rng):
    models, brain = new_images_and_subjects(rng, n_subjects=6, n_layers=2)
    twins = {"a": models["a"], "again": models["a"], "flat": np.ones((2, 435))}
    result = evaluate(twins, brain, bootstrap=20)
    assert result.comparisons[0].p_bootstrap == result.comparisons[0].p_subjects == 1
    assert result.models[2].score == 0
    assert result.models[2].p_bootstrap >= 0.5


@pytest.mark.parametrize("options", [{"bootstrap": -1}, {"bootstrap": 10**9}, {"seed": -1}])
def test_bad_settings(rng, options):
    with pytest.raises(InputError, match=next(iter(options))):
        evaluate(*new_images_and_subjects(rng, 3, 1), **options)


def test_the_spread_over_seeds_widens_a_models_interval(rng):
    truth = rng.random(435)
    brain = truth + 0.3 * rng.normal(size=(10, 435))
    networks = {
        f"n{k}": truth + noise * rng.normal(size=435) for k, noise in enumerate([0.1, 0.3, 2])
    }
    alike = evaluate(
        dict.fromkeys("abc", networks["n1"]), brain, seeds={"m": [*"abc"]}, bootstrap=100
    )
    alone = evaluate({"m": networks["n1"]}, brain, bootstrap=100)
    assert alike.models[0].ci == pytest.approx(alone.models[0].ci)

    found = evaluate(networks | {"other": truth}, brain, seeds={"m": [*networks]}, bootstrap=100)
    model, [difference] = found.models[0], found.comparisons
    over_seeds = np.std(model.seed_scores, ddof=1) / np.sqrt(3)
    for row in (model, difference):
        assert over_seeds < row.se_bootstrap < 1.1 * over_seeds
        assert 3.5 < np.ptp(row.ci) / 2 / row.se_bootstrap < 4.31  # t with about 2 degrees
