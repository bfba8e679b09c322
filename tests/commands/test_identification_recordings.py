"""Identification on real recordings of a salamander's retina and of macaque V4."""

import numpy as np
import pytest
from scipy.io import loadmat

from neurocomp import InputError, run_fetch, run_list, run_prf_identify
from neurocomp.datasets.recordings import load_recording
from neurocomp.report.references import references


@pytest.mark.parametrize(("normalize", "n_correct"), [(None, 21), ("voxel", 27)])
def test_darkness_identifies_photographs_in_the_retina(real_data, normalize, n_correct):
    real_data("onken_retina")
    result = run_prf_identify("darkness", dataset="onken_retina", normalize=normalize)
    [row] = result.results
    assert (sum(row.correct), row.n_voxels, row.roi) == (n_correct, 38, "retina")
    assert result.chance == 1 / 60 and not result.provenance["estimated_prfs"]
    methods = result.methods()
    assert "voxel" not in (str(result) + methods).lower() and "°" not in methods
    assert any(x.startswith("Onken") for x in references(methods))


def test_the_retinas_trials_are_its_spike_counts(real_data):
    spikes = loadmat(real_data("onken_retina") / "spikes.mat")["Spikes"]
    [retina] = load_recording("onken_retina").subjects
    expected = np.vectorize(np.size)(spikes[17, 0]).T
    np.testing.assert_array_equal(retina.responses[retina.shown == 17], expected)


@pytest.mark.parametrize("date", ["190923", "201025", "210225"])
def test_each_date_of_v4_has_its_own_images_and_neurons(real_data, date):
    expected = np.load(real_data("cowley_v4") / f"responses_{date}.npy")
    study = load_recording("cowley_v4", date)
    np.testing.assert_array_equal(study.subjects[0].responses, expected.T)
    assert study.images.labels == tuple(f"image{k:04}" for k in range(1, 1201))


def test_the_repeats_of_v4_are_kept_as_trials(real_data):
    repeats = np.load(real_data("cowley_v4") / "repeats_210325.npy")
    [v4] = load_recording("cowley_v4", "210325").subjects
    np.testing.assert_array_equal(np.bincount(v4.shown), np.isfinite(repeats[0]).sum(axis=1))
    np.testing.assert_allclose(v4.averaged().responses, np.nanmean(repeats, axis=2).T)


def test_contrast_identifies_held_out_photographs_in_v4(real_data):
    real_data("cowley_v4")
    options = {"dataset": "cowley_v4", "roi": "V4", "permutations": 1000}
    result = run_prf_identify("contrast", **options)
    [row] = result.results
    assert (row.subject, row.roi, row.n_voxels, result.chance) == ("201025", "V4", 89, 1 / 240)
    assert row.accuracy == pytest.approx(0.02, abs=0.003) and row.p < 0.01
    assert row.correlations.shape == (1200, 240) and result.stimuli is None
    assert "voxel" not in (str(result) + result.methods()).lower()
    [shuffled] = run_prf_identify("contrast", shuffle=True, **options).results
    assert shuffled.p > 0.05 and abs(shuffled.mean_confidence) < 0.02


def test_an_unknown_date_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match="201025, 190923, 210225, 210325"):
        run_prf_identify(dataset="cowley_v4", subject=201026)


def test_both_are_listed_and_fetched(real_data):
    real_data("cowley_v4", "onken_retina")
    assert {"cowley_v4", "onken_retina"} < {x.name for x in run_list().identification_datasets}
    files = run_fetch(["cowley_v4", "onken_retina"]).files
    assert [*map(len, files.values())] == [8, 62]
