from unittest.mock import patch

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import FirstLevelModel, make_first_level_design_matrix
from PIL import Image

from neurocomp import InputError, run_glm, run_rsa
from neurocomp.glm import fitting
from notebooks.simulation import (
    AFFINE,
    bars,
    event_bold,
    mapping_bold,
    save_surface,
    save_volume,
    smooth_noise,
)
from tests.prf.test_prediction import dense

SHAPE, TR, N_VOLUMES = (5, 4, 6), 2, 110
MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
LONE_EVENT = pd.DataFrame({"onset": [0], "duration": 1.5, "trial_type": "a"})
PEAK = event_bold(LONE_EVENT, {"a": np.ones(1)}, 400, 0.1).max()


def session(folder, rng, amplitudes, n_runs=2):
    """Simulated BIDS runs, events and confounds."""
    files = []
    for k in range(1, n_runs + 1):
        names = rng.permutation([*amplitudes] * 2)
        onsets = np.linspace(4, 195, len(names)).round(1)
        events = pd.DataFrame({"onset": onsets, "duration": 1.5, "trial_type": names})
        confounds = pd.DataFrame(rng.normal(size=(N_VOLUMES, 7)), columns=[*MOTION, "dvars"])
        confounds.loc[0, "dvars"] = np.nan
        signal = (
            event_bold(events, amplitudes, N_VOLUMES, TR) / PEAK + confounds[["rot_x"]].to_numpy()
        )
        bold = 800 * (1 + (signal + 0.1 * smooth_noise(rng, signal.shape)) / 100)
        stem = folder / f"sub-01_task-view_run-{k}"
        files.append([f"{stem}_{end}" for end in ("bold.nii.gz", "events.tsv", "confounds.tsv")])
        save_volume(files[-1][0], bold.T.reshape(*SHAPE, -1), tr=TR)
        events.to_csv(files[-1][1], sep="\t", index=False)
        confounds.to_csv(files[-1][2], sep="\t", index=False, na_rep="n/a")
    return dict(
        zip(["bold", "events", "confounds"], map(list, zip(*files, strict=True)), strict=True)
    )


@pytest.fixture
def amplitudes(rng):
    return {name: rng.uniform(1, 5, 120) for name in ["cat", "constant", "dog-1", "émeu"]}


@pytest.fixture
def files(tmp_path, rng, amplitudes):
    return session(tmp_path, rng, amplitudes)


def t_as_in_nilearn(**options):
    """t-values without the corrections of ρ and of the variances, which nilearn does not make."""
    with (
        patch.object(
            fitting._Model, "_expected_autocorrelations", return_value=fitting._COEFFICIENTS
        ),
        patch.object(fitting, "_correct_variances"),
    ):
        return run_glm(**options).responses.values


@pytest.mark.filterwarnings("ignore")
def test_t_values_follow_nilearns_own_model(files):
    everywhere = nib.Nifti1Image(np.ones(SHAPE, np.uint8), AFFINE)
    # With so little noise, nilearn's default steps of 40 ms would add to the residuals.
    designs = [
        make_first_level_design_matrix(
            TR * np.arange(N_VOLUMES, dtype=float),
            pd.read_csv(events, sep="\t").replace("constant", "c"),
            hrf_model="spm",
            high_pass=1 / 128,
            add_regs=pd.read_csv(confounds, sep="\t")[MOTION],
            oversampling=400,
        )
        for events, confounds in zip(files["events"], files["confounds"], strict=True)
    ]
    model = FirstLevelModel(mask_img=everywhere).fit(files["bold"], design_matrices=designs)
    result = run_glm(**files)
    expected = model.compute_contrast(["cat", "cat"], output_type="stat").get_fdata().ravel()
    assert result.confounds == MOTION and result.images == ("cat", "constant", "dog-1", "émeu")
    # nilearn underestimates the noise's autocorrelation, so its t-values are somewhat too large.
    assert 0.85 < np.median(result.responses.values[0] / expected) < 1
    np.testing.assert_allclose(t_as_in_nilearn(**files)[0], expected, rtol=0.03)


def test_betas_are_the_planted_percent_changes(files, amplitudes):
    result = run_glm(**files, statistic="beta", nuisance="Constant")
    expected = [amplitudes[name] for name in result.images]
    assert len(expected) == 3 and np.abs(result.responses.values - expected).mean() < 0.2
    assert result.by_run.runs == ("1",) * 3 + ("2",) * 3


def test_an_image_may_be_missing_from_a_run_and_be_named_by_its_file(files, amplitudes):
    first, second = (pd.read_csv(x, sep="\t") for x in files["events"])
    first = first.assign(stim_file="stimuli/" + first.trial_type.str.upper() + ".png")
    found = run_glm(**files | {"events": [first, second.replace("cat", "lion")]}, statistic="beta")
    assert found.images == ("CAT", "CONSTANT", "DOG-1", "lion", "ÉMEU")
    assert np.abs(found.responses.values[[0, 3]] - amplitudes["cat"]).mean() < 0.3


def test_bad_input_is_named(files):
    events = pd.read_csv(files["events"][0], sep="\t")
    cases = {
        "does not go with": {"events": files["events"][0]},
        "once for each run": {"confounds": np.ones((N_VOLUMES, 2))},
        "Onsets are seconds": {"events": events.assign(onset=1000 * events.onset)},
        "cat, twin cannot|twin, cat cannot": {
            "events": pd.concat(
                [events, events.query("trial_type == 'cat'").assign(trial_type="twin")]
            )
        },
        "--condition": {"events": events.assign(stim_file=events.index)},
        "No such file": {"bold": "nope.nii.gz"},
        "Seconds": {"events": events.assign(duration=1500)},
        "a duration": {"events": events.assign(duration=-1)},
        "109 rows of confounds": {"confounds": [np.ones((109, 2))] * 2},
        "No confound matches csf": {"regress": "csf"},
        "Unknown condition": {"nuisance": "button"},
    }
    for message, options in cases.items():
        with pytest.raises(InputError, match=message):
            run_glm(**files | options)


def test_from_scans_to_both_main_jobs_without_conversion(cli, rng, folder, pictures, tmp_path):
    x, y, sigma = rng.uniform([[-3], [-3], [0.4]], [[3], [3], [1]], (3, 120))
    mapping = [tmp_path / f"bars{k}.nii.gz" for k in (1, 2)]
    for path in mapping:
        signal = 3 * mapping_bold(bars(), 5.5, TR, x, y, sigma, delay=5)
        bold = 10 * (100 + signal + 0.1 * rng.normal(size=signal.shape))
        save_volume(path, bold.T.reshape(*SHAPE, -1), tr=TR)
    np.save(tmp_path / "bars.npy", bars())
    (masks := tmp_path / "masks").mkdir()
    for k, name in enumerate(["lh.V1d", "rh.V1v", "sub-01_roi-v4_mask"]):
        save_volume(masks / f"{name}.nii.gz", np.indices(SHAPE)[2] // 2 == k)
    grey = np.array([Image.fromarray(x).convert("F") for x in pictures], dtype=float)
    responses = 3000 * PEAK * dense(grey, x, y, sigma, 5.5)
    files = session(tmp_path, rng, {f"item{k}": r for k, r in enumerate(responses, 1)}, n_runs=3)

    fit, glm = tmp_path / "fit", tmp_path / "glm"
    options = ["--apertures", tmp_path / "bars.npy", "--radius", 5.5, "--mask", masks]
    assert (
        cli("prf-fit", "--bold", *mapping, *options, "--out", fit, "--json")["median_cv_r2"] > 0.8
    )
    cli("glm", *(x for name, paths in files.items() for x in [f"--{name}", *paths]), "--out", glm)
    found = nib.load(fit / "maps/x.nii.gz")
    assert np.allclose(found.affine, AFFINE) and np.abs(found.get_fdata().ravel() - x).max() < 0.2

    identify = ["prf-identify", "--images", folder, "--radius", 5.5, "--map", "luminance"]
    h5, table = ["--responses", glm / "responses.h5"], ["--prfs", fit / "prfs.csv"]
    results = cli(*identify, *h5, *table, "--json")["results"]
    assert [row["roi"] for row in results] == ["V1", "hV4"] and results[0]["accuracy"] > 0.9
    maps = ["--responses", glm / "responses.nii.gz", "--prfs", fit / "maps", "--mask", masks]
    again = cli(*identify, *maps, "--json")["results"]
    assert again[0]["confidence"] == pytest.approx(results[0]["confidence"], abs=1e-4)

    options = {"images": folder, "mask": masks, "roi": "V1", "radius": 5.5, "bootstrap": 0}
    for file, distance in [("responses.h5", "correlation"), ("responses_by_run.h5", "crossnobis")]:
        result = run_rsa("prf:luminance", responses=glm / file, brain_distance=distance, **options)
        assert result.models[0].best_layer.score > 0.4
    assert (
        cli("searchlight", *h5, "--images", folder, "--model", "pixels", "--json")["n_spheres"]
        == 120
    )

    moved = pd.read_csv(fit / "prfs.csv")
    moved.assign(grid=moved.grid.str.replace("-20", "-22")).to_csv(tmp_path / "moved.csv")
    assert "grids differ" in cli(*identify, *h5, "--prfs", tmp_path / "moved.csv", status=2)


def test_an_image_that_ends_a_run_does_not_spoil_its_other_runs(files, amplitudes):
    first, second = (pd.read_csv(x, sep="\t") for x in files["events"])
    second = second.replace("cat", "lion")
    late = pd.DataFrame({"onset": [216, 219.5], "duration": 1.5, "trial_type": "cat"})
    result = run_glm(**files | {"events": [first, pd.concat([second, late])]}, statistic="beta")
    assert np.abs(result.responses.values[0] - amplitudes["cat"]).mean() < 0.3
    assert "cat in run 2" in result.notes[0]


def test_the_air_around_the_head_leaves_betas_in_percent(rng, files, amplitudes):
    head = nib.load(files["bold"][0]).get_fdata().reshape(120, -1).T
    bold = np.hstack([head, rng.rayleigh(20, (N_VOLUMES, 500))])
    options = {"events": files["events"][0], "confounds": files["confounds"][0], "tr": TR}
    betas = run_glm(bold, **options, statistic="beta").responses.values
    assert np.abs(betas[0, :120] - amplitudes["cat"]).mean() < 0.3


def test_files_in_different_folders_and_a_button(files):
    events = pd.read_csv(files["events"][0], sep="\t")
    paths = {"cat": "faces/01.jpg", "dog-1": "houses/01.jpg", "émeu": "houses/02.jpg"}
    events = events.assign(stim_file=events.trial_type.map(paths))
    result = run_glm(files["bold"][0], events=events, nuisance="constant")
    assert result.images == ("faces_01", "houses_01", "houses_02") and not result.notes


@pytest.mark.parametrize("name", ["run1_{0}.func.gii", "{0}.run1.gii", "{1}/run1.gii", "{1}.nii"])
def test_two_hemispheres_are_never_two_runs(rng, files, tmp_path, name):
    paths = [tmp_path / name.format(*side) for side in [("L", "lh"), ("R", "rh")]]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        bold = rng.normal(size=(N_VOLUMES, 9))
        save_surface(path, bold) if path.suffix == ".gii" else save_volume(
            path, bold.T[:, None, None]
        )
    result = run_glm(paths, events=files["events"][0], tr=TR)
    assert (result.n_runs, result.n_voxels) == (1, 18)


def test_a_headerless_table_of_whole_numbers_keeps_its_first_row(rng, files, tmp_path):
    bold = rng.integers(900, 1100, (N_VOLUMES, 6))
    np.savetxt(tmp_path / "bold.csv", bold, "%d", ",")
    found = (run_glm(x, events=files["events"][0], tr=TR) for x in (bold, tmp_path / "bold.csv"))
    np.testing.assert_allclose(*(x.responses.values for x in found), atol=1e-5)


def test_patterns_and_an_inherited_sidecar(files, tmp_path):
    (tmp_path / "task-view_bold.json").write_text('{"RepetitionTime": 2.1, "StartTime": 1}')
    result = run_glm(tmp_path / "*bold.nii.gz", events=tmp_path / "*events.tsv")
    assert (result.n_runs, result.tr, result.provenance["start_time"]) == (2, 2.1, 1)
