"""A pRF fit must survive what real runs contain, and report only what it measured. Simulated."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import torch
from scipy.signal import lfilter
from scipy.stats import gamma

from neurocomp import InputError, load_result, run_prf_fit
from neurocomp.formats.prfs.reading import load_prfs
from neurocomp.prf.hrf import HRF, convolution, drift
from neurocomp.prf.mapping import Stimulus
from neurocomp.prf.session import MappingRun, Session
from notebooks.simulation import bars, mapping_bold, save_volume

N, RADIUS, TR = 32, 5, 2
DOWN, ACROSS = (np.indices((N, N)) - (N - 1) / 2) / (N / 2)
ECCENTRICITY, STEPS = np.hypot(ACROSS, DOWN), np.tile(np.arange(16) / 16, 5)[:, None, None]
ANGLE = np.angle((ACROSS + 1j * DOWN) * np.exp(2j * np.pi * STEPS))
APERTURES = {
    "wedge": (abs(ANGLE) < 0.4) & (ECCENTRICITY < 1),
    "ring": (abs(ECCENTRICITY - STEPS) < 0.13) & (ECCENTRICITY < 1),
    "horizontal": bars(N, N, (90, 270, 90)),
    "vertical": bars(N, N, (0, 180, 0)),
    "bars": bars(N, N),
    "left": bars(N, N) & (ACROSS < 0),
    "right": bars(N, N) & (ACROSS > 0),
}
BARS = APERTURES["bars"]


@pytest.fixture
def truth(rng):
    x, y, sigma = rng.uniform([[-2.5], [-2.5], [0.6]], [[2.5], [2.5], [1.3]], (3, 24))
    return {"x": x, "y": y, "sigma": sigma}


def fit(bold, apertures=BARS, **options):
    return run_prf_fit(bold, apertures=apertures, radius=RADIUS, tr=TR, **{"hrf": "spm"} | options)


def noisy(rng, prfs, apertures=BARS, noise=0.02):
    signal = mapping_bold(apertures, RADIUS, TR, **prfs)
    return signal + noise * rng.normal(size=signal.shape)


def worst_gap(result, truth):
    return np.hypot(result.prfs["x"] - truth["x"], result.prfs["y"] - truth["y"]).max()


def test_each_run_loses_its_own_unsteady_volumes_and_confounds(rng, truth):
    runs = [1000 + 30 * noisy(rng, truth) for _ in range(2)]
    clean = fit(runs)
    runs[0][:1] *= 1.2
    runs[1][:3] *= [[1.4], [1.2], [1.1]]
    bright = fit(runs)
    assert bright.n_unsteady == [1, 3] and "steady state" in bright.notes[0]
    assert bright.median_r2 == pytest.approx(clean.median_r2, abs=0.005)
    assert worst_gap(bright, truth) < 0.15

    # The first confound follows the stimulus, so it must also be removed from the model.
    motion = [rng.normal(size=(len(BARS), 2)) for _ in runs]
    motion[0][:, 0] = 0.3 * motion[0][:, 0] + 5 * noisy(rng, truth)[:, 0]
    moved = [run + x @ rng.normal(0, 4, (2, 24)) for run, x in zip(runs, motion, strict=True)]
    tables = [pd.DataFrame(x, columns=["trans_x", "rot_x"]).assign(csf=1.5) for x in motion]
    result = fit(moved, confounds=tables)
    assert result.confounds == ["trans_x", "rot_x"] and "trans_x" in result.methods()
    assert worst_gap(result, truth) < 0.2 and result.median_cv_r2 > 0.9
    assert fit(moved, confounds=tables, regress="csf").median_r2 < 0.8


def test_pooled_repeats_rank_models_as_separate_regressions_do(rng):
    n = len(BARS)
    runs = [MappingRun(rng.normal(size=(n, 1)), TR, 0, k, rng.normal(size=(n, k))) for k in (1, 3)]
    stimulus = Stimulus([BARS, BARS], (RADIUS, RADIUS), torch.device("cpu"))
    session, gaps = Session(stimulus, runs, [0, 1]), []
    for response in rng.normal(size=(3, stimulus.n_frames)):
        model, error = convolution(HRF(), n, TR) @ response[stimulus.sequences[0]], 0
        for run in runs:
            design = np.hstack([drift(n, TR), run.confounds])[run.n_unsteady :]
            error += np.linalg.lstsq(design, (run.bold[:, 0] - model)[run.n_unsteady :])[1][0]
        pooled = session.data(np.array([0]))[0] - stimulus.tensor(response) @ session.operator(
            HRF()
        )
        gaps.append(error - float((pooled**2).sum()))
    assert np.ptp(gaps) < 1e-2


def test_bad_confounds_and_start_times_are_named(rng, truth):
    cases = {
        "5 rows of confounds": {"confounds": pd.DataFrame({"a": rng.normal(size=5)})},
        "Choose fewer": {"confounds": rng.normal(size=(len(BARS), len(BARS) - 8))},
        "--regress picks": {"regress": "a"},
        "less than a minute": {"start_time": 900},
    }
    for message, options in cases.items():
        with pytest.raises(InputError, match=message):
            fit(noisy(rng, truth), **options)


def sampled_late(prfs, start_time, peak):
    """Volume i is taken `start_time` after frame i. The HRF is summed over frames directly."""
    kernels = np.exp(
        -(
            (RADIUS * ACROSS[..., None] - prfs["x"]) ** 2
            + (RADIUS * DOWN[..., None] + prfs["y"]) ** 2
        )
        / (2 * prfs["sigma"] ** 2)
    )
    onsets = TR * np.arange(len(BARS))
    lags = start_time + onsets[:, None] - onsets
    response = gamma.pdf(lags, peak + 1) - gamma.pdf(lags, 16) / 6
    return response @ np.einsum("thw,hwv->tv", BARS, kernels / kernels.sum(axis=(0, 1)))


@pytest.mark.parametrize(("hrf", "peak"), [("spm", 5), ("estimate", 4)])
def test_each_run_has_the_start_time_of_its_sidecar(truth, tmp_path, hrf, peak):
    paths = []
    for k, start in enumerate([0.9, 2.6]):
        bold = sampled_late(truth, start, peak).T.reshape(2, 3, 4, -1)
        paths.append(save_volume(tmp_path / f"run-{k}_bold.nii", 100 + bold))
        (tmp_path / f"run-{k}_bold.json").write_text(json.dumps({"StartTime": start}))
    result = fit(paths, hrf=hrf)
    assert worst_gap(result, truth) < 0.02 and result.median_r2 > 0.999
    assert result.hrf["delay"] - result.hrf["dispersion"] == pytest.approx(peak, abs=0.05)
    assert fit(paths[0], start_time=0).median_r2 < 0.99
    assert "0.9 or 2.6 s after its frame" in result.methods()


def test_the_start_time_option_may_be_negative(truth):
    assert worst_gap(fit(sampled_late(truth, -1, 5), start_time=-1), truth) < 0.02


@pytest.mark.parametrize(
    ("kinds", "can_split"),
    [
        ("wedge ring", False),
        ("horizontal vertical", False),
        ("wedge wedge ring", False),
        ("left right", False),
        ("wedge ring wedge ring", True),
        ("wedge wedge ring ring", True),
        ("horizontal vertical vertical horizontal", True),
        ("wedge bars ring", True),
        ("bars bars bars", True),
    ],
)
def test_runs_are_cross_validated_only_in_halves_that_can_map(rng, truth, kinds, can_split):
    # Each run starts at another frame, so that no two have the same apertures.
    shown = [np.roll(APERTURES[kind], 3 * k, axis=0) for k, kind in enumerate(kinds.split())]
    result = fit([noisy(rng, truth, x, 0.01) for x in shown], shown)
    assert worst_gap(result, truth) < 0.2
    assert ("cv_r2" in result.prfs) == can_split == ("cross-validated" in result.methods())
    assert any("no cv_r2" in note for note in result.notes) != can_split
    assert result.median_cv_r2 > 0.95 if can_split else np.isnan(result.median_cv_r2)


@pytest.mark.parametrize("kind", ["wedge", "ring", "horizontal"])
def test_apertures_of_one_kind_locate_nothing(rng, truth, kind):
    result = fit(noisy(rng, truth, APERTURES[kind]), APERTURES[kind])
    assert result.median_r2 > 0.9 and np.isnan(result.prfs["x"]).all()
    assert result.flags["centre"] == 24 and "both x and y" in result.notes[0]


@pytest.mark.parametrize(("rho", "model"), [(0, "gaussian"), (0.6, "gaussian"), (0.3, "css")])
def test_noise_has_no_prfs(rng, rho, model):
    noise = lfilter([1], [1, -rho], rng.normal(size=(len(BARS), 300)), axis=0)
    result = fit(noise, model=model)
    assert result.flags["noise"] >= 285 and np.isfinite(result.prfs["x"]).sum() <= 9
    assert np.isfinite(result.prfs["r2"]).all()


def test_a_result_without_any_prf_is_written(rng, tmp_path):
    result = fit(rng.normal(size=(len(BARS), 3)), out=tmp_path)
    assert result.flags["noise"] == 3 and (tmp_path / "prfs.png").exists()


def test_only_what_was_measured_is_written_and_read(rng, tmp_path):
    cases = [  # x, y, σ, the noise, and the flag
        (1, 1, 1, 0.02, "measured"),
        (-2, 1, 0.25, 0.002, "measured"),
        (2.03, -1.09, 0.03, 0.05, "size"),
        (6, 0, 1, 0.001, "outside"),
        (0, 0, 1, 50, "noise"),
    ]
    x, y, sigma, noise, flags = map(np.array, zip(*cases, strict=True))
    bold = noisy(rng, {"x": x, "y": y, "sigma": sigma}, noise=noise)
    scan = save_volume(tmp_path / "sub-07_bold.nii", bold.T.reshape(5, 1, 1, -1))
    result = fit(scan, out=(out := tmp_path / "fit"))

    table = pd.read_csv(out / "prfs.csv")
    assert [*table.flag] == [*flags] and set(table.format_version) == {2} and "subject" in table
    np.testing.assert_allclose(table.x, [*x[:3], np.nan, np.nan], atol=0.2)
    np.testing.assert_allclose(table.sigma, [*sigma[:2], np.nan, np.nan, np.nan], rtol=0.1)
    assert table.size_bound.notna().tolist() == [False, False, True, False, False]
    assert table.size_bound[2] < 1 and table[["amplitude", "angle"]][3:].isna().all(axis=None)
    assert nib.load(out / "maps/flag.nii.gz").get_fdata().ravel().tolist() == [0, 0, 2, 3, 5]
    assert load_result(out).flags == result.flags and "size not" in str(result)
    for source in (out / "prfs.csv", out / "maps", result.prfs):
        prfs = load_prfs(source)
        np.testing.assert_allclose(prfs.values[2], table.sigma, atol=1e-5)
        assert prfs.notes[0].endswith("did not measure are invalid: 3.")
    assert load_result(out).unchecked["x"][3] == pytest.approx(6, abs=0.2)


def test_a_compressive_size_is_kept_where_sigma_and_exponent_trade_off(rng):
    prfs = {"x": rng.uniform(-2, 2, 40), "y": rng.uniform(-2, 2, 40), "sigma": np.full(40, 0.5)}
    result = fit(noisy(rng, prfs | {"exponent": 0.25}, noise=0.2), model="css")
    trades = np.equal(result.prfs["flag"], "exponent")
    assert trades.sum() > 10 and np.isnan(result.prfs["sigma"][trades]).all()
    assert np.median(load_prfs(result.prfs).values[2, trades]) == pytest.approx(1, rel=0.2)


def test_reported_sizes_and_bounds_hold_for_most_voxels(rng):
    x, y = rng.uniform(-4, 4, (2, 600))
    sigma = np.exp(rng.uniform(np.log(0.05), np.log(3), 600))
    signal = mapping_bold(BARS, RADIUS, TR, x, y, sigma)
    noise = lfilter([1], [1, -0.4], rng.normal(size=signal.shape), axis=0)
    result = fit(signal / signal.std(axis=0) + noise * rng.uniform(0.2, 1.5, 600))

    is_measured, bound = np.equal(result.prfs["flag"], "measured"), result.prfs["size_bound"]
    is_wrong = abs(np.log2(result.unchecked["sigma"] / sigma)) > 1
    assert is_measured.sum() > 150
    assert np.mean(is_wrong & is_measured) < 0.05 and is_wrong.mean() > 0.2
    assert np.isfinite(bound).sum() > 100 and np.sum(sigma > bound) < 10


def test_fmriprep_files_through_the_command_line(cli, rng, truth, tmp_path):
    for run in (1, 2):
        motion = rng.normal(size=len(BARS))
        bold = 1000 + 30 * noisy(rng, truth) + np.outer(motion, rng.normal(0, 5, 24))
        bold[0] *= 1.2
        bold[:, 0] = rng.normal(0.5, 2, len(BARS))  # a voxel at the head's edge
        stem = f"sub-01_task-bars_run-{run}"
        save_volume(tmp_path / f"{stem}_bold.nii", bold.T.reshape(2, 3, 4, -1), tr=TR)
        table = pd.DataFrame({"rot_x": motion, "csf": rng.normal(size=len(BARS))})
        table.to_csv(tmp_path / f"{stem}_desc-confounds_timeseries.tsv", sep="\t", index=False)
    np.save(tmp_path / "bars.npy", BARS)
    options = ["--bold", *sorted(tmp_path.glob("*.nii")), "--radius", RADIUS, "--hrf", "spm"]
    options += ["--confounds", *sorted(tmp_path.glob("*.tsv"), reverse=True), "--json"]
    options += ["--regress", "rot_*", "motion_outlier*", "--apertures", tmp_path / "bars.npy"]

    summary = cli("prf-fit", *options, "--out", tmp_path / "fit")
    assert (summary["confounds"], summary["n_unsteady"]) == (["rot_x"], [1, 1])
    assert summary["flags"]["measured"] == summary["n_fitted"] == 23
    assert summary["median_cv_r2"] > 0.9 and "mean near 0" in summary["notes"][1]


def test_a_start_time_in_milliseconds_is_refused(rng, truth, tmp_path):
    scan = save_volume(tmp_path / "a_bold.nii", noisy(rng, truth).T.reshape(2, 3, 4, -1))
    (tmp_path / "a_bold.json").write_text('{"StartTime": 975}')
    with pytest.raises(InputError, match=r"StartTime of a_bold.* less than a minute"):
        fit(scan)
