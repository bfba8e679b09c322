"""Real scans, as their owners published them, through the commands that start from BOLD."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import FirstLevelModel
from scipy.spatial.distance import pdist

from neurocomp import load_result
from tests.commands.test_glm import t_as_in_nilearn

CATEGORIES = ["bottle", "cat", "chair", "face", "house", "scissors", "scrambledpix", "shoe"]


@pytest.mark.filterwarnings("ignore")
def test_haxby2001_through_glm_rsa_and_searchlight(cli, real_data, tmp_path):
    folder, out = real_data("haxby2001"), tmp_path / "glm"
    bold, events, motion = (
        sorted(folder.glob(f"run-*_{x}.*")) for x in ("bold", "events", "motion")
    )
    options = ["--bold", *bold, "--events", *events[::-1], "--confounds", *motion]
    summary = cli("glm", *options, "--mask", folder / "mask.nii.gz", "--out", out, "--json")
    assert (summary["n_runs"], summary["n_voxels"], summary["tr"]) == (12, 530, 2.5)
    assert summary["images"] == CATEGORIES

    model = FirstLevelModel(
        2.5, hrf_model="spm", high_pass=1 / 128, mask_img=folder / "mask.nii.gz"
    )
    model.fit(bold, events, [pd.DataFrame(np.loadtxt(x)).add_prefix("m") for x in motion])
    theirs = [model.compute_contrast([name] * 12, output_type="stat") for name in CATEGORIES]
    theirs, ours = model.masker_.transform(theirs), load_result(out).responses.values
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.98
    plain = t_as_in_nilearn(bold=bold, events=events, confounds=motion, mask=folder / "mask.nii.gz")
    assert np.corrcoef(plain.ravel(), theirs.ravel())[0, 1] > 0.9999

    # Houses stand apart from everything else in this slice.
    is_house = np.equal(CATEGORIES, "house").astype(float)
    square = pd.DataFrame(abs(is_house - is_house[:, None]), CATEGORIES, CATEGORIES)
    square.to_csv(tmp_path / "houses.csv")
    options = ["--responses", out / "responses.h5", "--model-rdms", tmp_path / "houses.csv"]
    options += ["--metric", "pearson", "--brain-distance", "correlation"]
    expected = np.corrcoef(pdist(ours, "correlation"), pdist(is_house[:, None]))[0, 1]
    assert cli("rsa", *options, "--json")["models"][0]["score"] == pytest.approx(expected, abs=1e-4)
    spheres = cli("searchlight", *options, "--radius", 8, "--json")
    assert spheres["n_spheres"] > 500 and spheres["maps"][0]["peak"] > 0.8


def test_pyprf_through_prf_fit(cli, real_data, tmp_path):
    folder = real_data("pyprf")
    for run in ("01", "02"):
        (tmp_path / run).mkdir()
        for frame in folder.glob(f"stimuli/run_{run}_*.png"):
            (tmp_path / run / frame.name).symlink_to(frame)
    options = ["--bold", *sorted(folder.glob("*_func_0?.nii.gz")), "--tr", 2.079, "--radius", 5.19]
    options += ["--apertures", tmp_path / "02", tmp_path / "01"]
    options += ["--mask", folder / "exmpl_data_mask.nii.gz", "--out", tmp_path / "fit"]
    assert cli("prf-fit", *options, "--json")["n_fitted"] == 456

    def values(path):
        return nib.load(path).get_fdata()

    good = values(tmp_path / "fit/maps/r2.nii.gz") > 0.15
    gaps = [
        values(tmp_path / f"fit/maps/{axis}.nii.gz")[good]
        - values(folder / f"exmpl_data_results_{axis}_pos.nii.gz")[good]
        for axis in "xy"
    ]
    distances = np.nan_to_num(np.hypot(*gaps), nan=np.inf)  # A flagged centre counts as missed.
    assert good.sum() > 30 and np.median(distances) < 1.15  # a step of pyprf's grid

    fit = load_result(tmp_path / "fit")
    is_tiny = fit.unchecked["sigma"] < 0.1
    assert is_tiny.sum() > 50 and np.isnan(fit.prfs["sigma"][is_tiny]).all()
    assert np.isfinite(values(tmp_path / "fit/maps/sigma.nii.gz")[good]).mean() > 0.85
