import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from neurocomp import InputError, run_prf_fit
from neurocomp.formats.prfs.reading import load_prfs
from neurocomp.prf.hrf import HRF
from neurocomp.prf.mapping import Stimulus
from neurocomp.prf.models import MODELS
from neurocomp.prf.session import MappingRun, Session, time_courses
from notebooks.simulation import bars, mapping_bold, save_surface, save_volume

CPU = torch.device("cpu")


@pytest.fixture
def truth(rng):
    return {
        "x": rng.uniform(-4, 4, 24),
        "y": rng.uniform(-3, 3, 24),
        "sigma": rng.uniform(0.4, 2, 24),
    }


def recovered(result, truth, tolerance):
    for name, values in truth.items():
        np.testing.assert_allclose(result.prfs[name], values, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("shape", [(40, 40), (30, 44)])
def test_known_prfs_are_recovered_with_the_stimulus_on_from_frame_0(truth, shape):
    apertures = bars(*shape)
    bold = 2 * mapping_bold(apertures, 5, 2, **truth)
    result = run_prf_fit(bold, apertures=apertures, radius=5, tr=2, hrf="spm")
    recovered(result, truth | {"amplitude": 2, "r2": 1}, 2e-3)
    assert (result.grid_r2 > 0.9).all()


def test_an_early_hrf_is_estimated_through_drift_and_noise(rng, truth):
    signal = mapping_bold(bars(), 5, 1.5, **truth, delay=4.5, dispersion=0.8, undershoot=0.3)
    drift = np.outer(np.linspace(-1, 1, len(signal)), rng.normal(size=24))
    bold = 500 * (1 + (3 * signal + drift + 0.02 * rng.normal(size=signal.shape)) / 100)
    result = run_prf_fit(bold, apertures=bars(), radius=5, tr=1.5)
    recovered(result, truth, 0.08)
    assert result.hrf["delay"] == pytest.approx(4.5, abs=0.05)
    assert np.median(result.prfs["amplitude"]) == pytest.approx(3, rel=0.05)


def test_compressive_prfs_are_recovered(rng, truth):
    truth["exponent"] = rng.uniform(0.25, 0.9, 24)
    bold = mapping_bold(bars(), 5, 2, **truth)
    result = run_prf_fit(bold, apertures=bars(), radius=5, tr=2, model="css", hrf="spm")
    recovered(result, truth, 0.03)
    size = load_prfs(result.prfs).values[2]
    np.testing.assert_allclose(size, truth["sigma"] / np.sqrt(truth["exponent"]), rtol=0.01)


@settings(max_examples=15)
@given(seed=st.integers(0, 999), name=st.sampled_from(["gaussian", "css"]))
def test_time_courses_and_derivatives_equal_direct_convolution(seed, name):
    rng = np.random.default_rng(seed)
    apertures = (rng.random((40, 7, 9)) * (rng.random((40, 7, 9)) > 0.5)).astype(np.float32)
    stimulus = Stimulus([apertures], (3, 3 * 7 / 9), CPU)
    model = MODELS[name](stimulus)
    n = len(model.parameters)
    point = np.array([*rng.uniform(-2, 2, 2), *rng.uniform(-0.5, 0, 2)])[:n]

    def direct(p):
        bold = mapping_bold(apertures, 3, 2, p[:1], p[1:2], np.exp(p[2:3]), np.exp(p[3:].sum()))
        return Session(stimulus, [MappingRun(bold, 2)], [0]).data(np.array([0]))[0].numpy()

    parameters = stimulus.tensor(point[None])
    operator = Session(stimulus, [MappingRun(np.zeros((40, 1)), 2)], [0]).operator(HRF())
    columns = time_courses(model.responses(parameters, True), operator)[0]
    course, *slopes = (columns / model.full_field(parameters)).numpy()
    np.testing.assert_allclose(course, direct(point), atol=1e-5)
    for slope, step in zip(slopes, 0.01 * np.eye(n), strict=True):
        gap = slope - (direct(point + step) - direct(point - step)) / 0.02
        np.testing.assert_allclose(gap, course * (gap @ course) / (course @ course), atol=2e-4)


@pytest.mark.parametrize("name", MODELS)
def test_each_models_derivatives_equal_autograd_but_for_a_multiple_of_its_response(rng, name):
    model = MODELS[name](Stimulus([rng.random((12, 7, 9), "f4")], (3, 3 * 7 / 9), CPU))
    low, high = model.bounds()
    for share in rng.uniform(0.3, 0.7, (3, len(low))).astype("f4"):
        point = torch.lerp(low, high, torch.from_numpy(share))
        columns = model.responses(point[None], derivatives=True)[..., 0]
        response = columns[:, 0] / columns[:, 0].norm()
        exact = torch.autograd.functional.jacobian(lambda p: model.responses(p[None]), point)
        gap = columns[:, 1:] - exact[:, 0, 0]
        torch.testing.assert_close(gap, response.outer(response @ gap), atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", [name for name in MODELS if name != "gaussian"])
def test_a_model_starts_where_it_predicts_what_its_simpler_model_does(rng, name):
    model = MODELS[name](Stimulus([rng.random((12, 7, 9), "f4")], (3, 3 * 7 / 9), CPU))
    values = model.simpler.bounds().mean(dim=0, keepdim=True)
    start = model.start(values)
    assert start.shape == (1, len(model.parameters))
    torch.testing.assert_close(model.responses(start), model.simpler.responses(values))


@pytest.mark.parametrize("model", ["gaussian", "css"])
def test_on_noise_refinement_beats_the_grid_and_cross_validation_finds_nothing(rng, truth, model):
    orders = [bars(), bars(angles=(90, 0, 225, 315, 180))] * 2
    runs = [rng.normal(size=(len(x), 80)) for x in orders]
    for run, apertures in zip(runs, orders, strict=True):
        run[:, :24] += 30 * mapping_bold(apertures, 5, 2, **truth)
    runs[1][:, -1], runs[2][5, -2] = 7, np.nan
    result = run_prf_fit(runs, apertures=orders, radius=5, tr=2, model=model)
    r2, cv = result.prfs["r2"], result.prfs["cv_r2"]
    assert result.n_fitted == 78 and np.isnan(r2[-2:]).all()
    assert (r2[:-2] >= result.grid_r2[:-2] - 1e-5).all()
    assert cv[:24].min() > 0.7 and np.median(cv[24:-2]) < 0 < np.median(r2[24:-2])


def test_real_v1(real_data, cli, tmp_path):
    folder = real_data("szinte2024")
    options = ["--bold", folder / "mask-v1_bold.tsv.gz", "--radius", 9.025, "--tr", 1.317025]
    options += ["--apertures", folder / "dm_gazecenter.npz", "--aperture-axes", "txy"]
    assert (
        cli("prf-fit", *options, "--out", tmp_path, "--json")["n_fitted"] == 2365 - 57
    )  # constant
    reference = pd.read_csv(folder / "gauss_parameters.tsv", sep="\t").query("r2 > 0.5")
    found = pd.read_csv(tmp_path / "prfs.csv", index_col="voxel").loc[reference.source]
    assert len(found) == 276 and found.r2.median() >= 0.72
    gaps = np.hypot(*(found[["x", "y"]].to_numpy() - reference[["x", "y"]]).T.to_numpy())
    assert np.median(np.nan_to_num(gaps, nan=np.inf)) < 0.25  # A flagged centre counts as missed.
    assert (
        np.mean(found.flag == "measured") > 0.85 and (found.flag[found.r2 < 0.1] == "noise").all()
    )


def test_large_frames_in_a_folder_and_a_surface(cli, truth, tmp_path):
    (tmp_path / "frames").mkdir()
    for k, frame in enumerate(bars(32, 40)):
        Image.fromarray(frame.repeat(8, 0).repeat(8, 1)).save(tmp_path / f"frames/f{k}.png")
    bold = mapping_bold(bars(32, 40), 5, 2, **truth)
    right = save_surface(tmp_path / "sub-1_hemi-R_bold.func.gii", bold[:, 10:])
    left = save_surface(tmp_path / "sub-1_hemi-L_bold.func.gii", bold[:, :10])
    (tmp_path / "sub-1_hemi-L_bold.json").write_text('{"RepetitionTime": 2}')
    out = tmp_path / "out"
    cli(
        "prf-fit",
        "--bold",
        right,
        left,
        "--apertures",
        tmp_path / "frames",
        "--radius",
        5,
        "--out",
        out,
    )
    np.testing.assert_allclose(
        nib.load(out / "maps/rh.y.func.gii").agg_data(), truth["y"][10:], atol=0.03
    )
    from_table, from_maps = load_prfs(out / "prfs.csv"), load_prfs(out / "maps")
    assert from_table.voxels[9:11] == ("lh.9", "rh.0") == from_maps.place.labels()[9:11]
    np.testing.assert_allclose(from_table.values, from_maps.values, atol=1e-5)


def test_bad_input_is_named(truth, tmp_path):
    bold = mapping_bold(bars(), 5, 2, **truth)
    volume = save_volume(tmp_path / "a.nii", bold.T.reshape(2, 3, 4, -1))
    shifted = save_volume(tmp_path / "b.nii", bold.T.reshape(2, 3, 4, -1), np.diag([2, 2, 2.5, 1]))
    (tmp_path / "cut.nii").write_bytes(volume.read_bytes()[:2000])
    cases = {
        "126 frames": {"bold": bold[1:]},
        "Give --tr": {"bold": volume, "tr": None},
        "in seconds": {"tr": 2000},
        "grids differ": {"bold": [volume, shifted]},
        "the mask is 2x3x5": {
            "bold": volume,
            "mask": save_volume(tmp_path / "m.nii", np.ones((2, 3, 5))),
        },
        "more than once": {"bold": [volume, volume]},
        "damaged": {"bold": tmp_path / "cut.nii"},
        "Every voxel is constant": {"bold": np.ones_like(bold)},
        "all the same": {"apertures": 0 * bars()},
        "screenshots on grey": {"apertures": 128 + 100 * bars()},
        "radius must be above 0": {"radius": 0},
    }
    for message, options in cases.items():
        with pytest.raises(InputError, match=message):
            run_prf_fit(**{"bold": bold, "apertures": bars(), "radius": 5, "tr": 2} | options)
