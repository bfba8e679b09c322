"""Other tools' pRFs, and the masks that name their areas."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from neurocomp import InputError
from neurocomp.data.areas import area_of, areas_in, voxels_in
from neurocomp.data.masks import load_mask
from neurocomp.data.prfs import load_prfs
from notebooks.simulation import save_volume

# Right, up, left and down, and one between right and up.
X, Y = np.array([[2, 0, -2, 0, np.sqrt(3)], [0, 2, 0, -2, 1]])
ANGLE, SIGMA, R2 = np.array([[0, 90, 180, 270, 30], [1, 2, 3, 4, 5], [0.1, 0.2, 0.6, 0.7, 0.8]])


def check(prfs, r2=R2):
    np.testing.assert_allclose(prfs.values, [X, Y, SIGMA, r2], atol=1e-6)


def test_mrvista(tmp_path):
    sigma = {"major": SIGMA, "minor": SIGMA, "theta": 0 * X}
    model = {"x0": X, "y0": Y, "sigma": sigma, "rss": 9 - 9 * R2, "rawrss": 9 + 0 * X}
    params = {"analysis": {"x0": np.arange(40.0)}}
    savemat(tmp_path / "a.mat", {"model": np.array([model]), "params": params})
    savemat(tmp_path / "b.mat", {"model": np.array([model, model | {"y0": -Y}])})
    check(load_prfs(tmp_path / "a.mat", "mrVista"))
    check(load_prfs(f"{tmp_path}/b.mat:model.2", "mrvista-flipped"))
    with pytest.raises(InputError, match="could be the column x"):
        load_prfs(tmp_path / "b.mat", "mrvista")


def test_analyzeprf(tmp_path):
    fields = {"ang": ANGLE, "ecc": 20 + 0 * X, "rfsize": 10 * SIGMA, "expt": R2, "R2": R2}
    savemat(path := tmp_path / "a.mat", {"results": fields | {"options": {"seedmode": -2}}})
    check(load_prfs(path, "analyzePRF", 0.1), R2 / 100)
    with pytest.raises(InputError, match="Give --degrees-per-pixel"):
        load_prfs(path, "analyzeprf")
    with pytest.raises(InputError, match="--convention"):
        load_prfs(path)


def test_nsd(tmp_path):
    maps = {"angle": ANGLE, "eccentricity": 2 + 0 * X, "size": SIGMA, "R2": 100 * R2, "gain": X}
    for name, values in maps.items():
        failed = 1000 if name == "eccentricity" else 1
        save_volume(tmp_path / f"prf_{name}.nii.gz", np.append(values, failed).reshape(1, 2, 3))
    prfs = load_prfs(tmp_path / "prf_*.nii.gz", "nsd")
    np.testing.assert_allclose(prfs.values[:, :5], [X, Y, SIGMA, R2], atol=1e-6)
    assert np.isnan(prfs.values[0, 5])
    save_volume(tmp_path / "prf_size.nii.gz", np.ones((1, 2, 3)), np.eye(4))
    with pytest.raises(InputError, match="grids differ"):
        load_prfs(tmp_path, "nsd")


def test_prfpy():
    columns = np.column_stack([X, Y, SIGMA, X, X, X, X, R2])
    check(load_prfs(columns, "prfpy"))
    with pytest.raises(InputError, match="--convention"):
        load_prfs(columns)


def test_neuropythy_as_a_table():
    angles = {"angle": [90, 0, 90, 180, 60], "hemi": ["lh", "rh", "rh", "lh", "L"]}
    table = pd.DataFrame({**angles, "eccen": 2, "sigma": SIGMA, "varea": [1, 4, 7, 12, 0]})
    check(prfs := load_prfs(table, "neuropythy"), 1 + 0 * R2)
    assert areas_in(prfs.rois) == ["V1", "hV4", "LO12", "V3AB"]
    with pytest.raises(InputError, match="no column hemisphere"):
        load_prfs(table.drop(columns="hemi"), "neuropythy")


def test_bensons_template(real_data):
    folder = real_data("benson14")
    prfs = load_prfs(folder, "neuropythy")
    x, y, sigma, _ = prfs.values
    v1, left = voxels_in("V1", prfs.rois), np.arange(len(x)) < 163_842
    assert x[v1 & left].min() > -1e-3 and x[v1 & ~left].max() < 1e-3
    assert np.polyfit(np.hypot(x, y)[v1], sigma[v1], 1)[0] == pytest.approx(0.169, abs=0.005)
    assert set(areas_in(prfs.rois)[6:]) == {"VO1", "VO2", "TO1", "TO2"}
    mask = load_mask(f"{folder}/?h.benson14_varea.v4_0.mgz:benson").only("V1")
    assert mask.place.index.tolist() == prfs.place.index[v1].tolist()
    with pytest.raises(InputError, match="FILE:ATLAS"):
        load_mask(folder / "lh.benson14_varea.v4_0.mgz").only("V1")


def test_labels_as_labs_write_them():
    labels = ["V1v", "lh.V1d", "v4", "LO1", "LO-2", "V3a", "V3_b", "R_V3", "V2d-lh", "VO1", "V10"]
    areas = ["V1", "V1", "hV4", "LO12", "LO12", "V3AB", "V3AB", "V3", "V2", "VO1", "V10"]
    assert [*map(area_of, labels)] == areas


def test_an_atlas_names_its_areas(tmp_path):
    save_volume(tmp_path / "dseg.nii", [[[-1, 0, 3, 7]]])
    (tmp_path / "dseg.tsv").write_text("index\tname\n3\tV2v\n7\tFFA\n")
    assert load_mask(tmp_path / "dseg.nii").rois == ("V2v", "FFA")
    assert load_mask(f"{tmp_path}/dseg.nii:nsd").rois == ("V2v", "hV4")

    image = nib.gifti.GiftiImage(darrays=[nib.gifti.GiftiDataArray(np.int32([0, 5, 5]))])
    image.labeltable.labels.append(label := nib.gifti.GiftiLabel(5))
    label.label = "V3B"
    image.to_filename(tmp_path / "rh.areas.label.gii")
    assert load_mask(tmp_path / "rh.areas.label.gii").only("V3AB").place.labels() == (
        "rh.1",
        "rh.2",
    )


def test_overlapping_and_graded_masks(tmp_path):
    for name, values in {"V1d": [1, 1, 0, 0], "V1v": [0, 1, 1, 0], "V2": [0, 0, 1, 1]}.items():
        save_volume(tmp_path / f"{name}.nii", [[values]])
    mask = load_mask(tmp_path)
    assert mask.rois == ("V1d", "V1", "", "V2") and "1 voxels" in mask.notes[0]
    with pytest.raises(InputError, match="Threshold"):
        load_mask(save_volume(tmp_path / "p.nii", [[[0.3, 1]]]))


def test_an_outline_of_the_brain_names_no_area(tmp_path):
    assert not load_mask(save_volume(tmp_path / "brainmask_v2.nii", [[[1, 1, 1]]])).names_areas
    save_volume(tmp_path / "sub-01_roi-V3-AB_mask.nii", [[[0, 1, 0]]])
    assert load_mask(tmp_path).rois == ("other", "V3AB", "other")
