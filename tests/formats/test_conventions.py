"""Other tools' pRFs, and the masks that name their areas."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from neurocomp import InputError
from neurocomp.formats.prfs.reading import load_prfs
from neurocomp.formats.scans.masks import load_mask
from neurocomp.labelled.areas import area_of, areas_in, voxels_in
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


@pytest.mark.parametrize("n_hrf", [0, 2])
@pytest.mark.parametrize("n_extra", [0, 1, 2, 4])  # Gaussian, compressive, DoG, normalisation
def test_each_model_of_prfpy(n_extra, n_hrf):
    exponent = np.array([0.25, 0.5, 1, 0.1, 0.3])
    size = SIGMA * np.sqrt(exponent) if n_extra == 1 else SIGMA
    others = [X, 0 * X, *[exponent] * n_extra, *[1 + 0 * X] * n_hrf]
    check(load_prfs(np.column_stack([X, Y, size, *others, R2]), "prfpy"))


@pytest.mark.parametrize("shape", [(9, 5), (9, 11), (30, 13)])
def test_an_array_of_no_model_of_prfpy_is_refused(shape):
    with pytest.raises(InputError, match="No model of prfpy"):
        load_prfs(np.ones(shape), "prfpy")


def test_nsds_folder_of_surface_maps(tmp_path):
    maps = {"prfangle": ANGLE, "prfeccentricity": 2 + 0 * X, "prfsize": SIGMA, "prfR2": 100 * R2}
    maps |= dict.fromkeys(["prfexponent", "prfgain", "prfmeanvol", "R2", "prf-eccrois"], R2)
    for name, values in (maps | {"prf-visualrois": [1, 4, 7, 0, -1]}).items():
        for side, part in {"lh": values[:3], "rh": values[3:]}.items():
            image = nib.MGHImage(np.float32(part)[:, None, None], np.eye(4))
            image.to_filename(tmp_path / f"{side}.{name}.mgz")
    check(prfs := load_prfs(tmp_path, "nsd"))
    assert prfs.rois[:3] == ("V1v", "V2d", "hV4") and areas_in(prfs.rois) == ["V1", "V2", "hV4"]
    check(load_prfs([*tmp_path.glob("*.prf*")], "nsd"))


MIRRORED, SIGNED = np.array([[90, 0, 90, 180, 60], [90, 0, -90, 180, 60]])
IS_RIGHT = np.array([False, False, True, True, False])


@pytest.mark.parametrize("angle", [MIRRORED, SIGNED])
def test_neuropythys_default_surfaces(tmp_path, angle):
    maps = {"angle": angle, "eccen": 2 + 0 * X, "sigma": SIGMA, "varea": 1 + 0 * X}
    maps = {f"benson14_{name}": x for name, x in maps.items()} | {"area": R2, "area.pial": R2}
    for name, values in maps.items():
        nib.freesurfer.write_morph_data(tmp_path / f"lh.{name}", values[~IS_RIGHT])
        nib.freesurfer.write_morph_data(tmp_path / f"rh.{name}", values[IS_RIGHT])
    nib.freesurfer.write_geometry(tmp_path / "lh.white", np.eye(3), np.array([[0, 1, 2]]))
    for source in (tmp_path, tmp_path / "?h.benson14_*"):
        prfs = load_prfs(source, "neuropythy")
        expected = np.array([X, Y, SIGMA])[:, [0, 1, 4, 2, 3]]
        np.testing.assert_allclose(prfs.values[:3], expected, atol=1e-6)
        assert set(prfs.rois) == {"V1"}


def test_signed_angles_may_cross_the_meridian():
    table = {"angle": [-30, 30, -90, -90, 30], "eccen": [2] * 5, "sigma": [1] * 5}
    sides = {"hemi": ["lh", "lh", "rh", "rh", "rh"]}
    for columns in (table, table | sides):
        x = load_prfs(pd.DataFrame(columns), "neuropythy").values[0]
        np.testing.assert_allclose(x, [-1, 1, -2, -2, 1])
    with pytest.raises(InputError, match="neither signed nor mirrored"):
        load_prfs(pd.DataFrame(table | sides | {"angle": [9, 9, -9, 9, 9]}), "neuropythy")


def test_neuropythys_volumes(tmp_path):
    def write(name, values, midline):
        """The right hemisphere is slab 0 and the left slab 2, with the midline between them."""
        volume = np.zeros((3, 5, 2), np.float32)
        volume[np.where(IS_RIGHT, 0, 2), np.arange(5), 0] = values
        affine = nib.affines.from_matvec(np.diag([-1, 1, 1]), [1 + midline, 0, 0])
        nib.MGHImage(volume, affine).to_filename(tmp_path / f"{name}.mgz")

    def check_maps(angle, midline):
        for name, values in {"angle": angle, "eccen": 2, "sigma": SIGMA}.items():
            write(f"benson14_{name}", values, midline)
        values = load_prfs(tmp_path, "neuropythy").values[:3]
        np.testing.assert_allclose(values[:, values[2].argsort()], [X, Y, SIGMA], atol=1e-6)

    check_maps(MIRRORED, midline=0)
    check_maps(SIGNED, midline=5)
    with pytest.raises(InputError, match=r"ribbon\.mgz"):  # the head lay off the scanner's centre
        check_maps(MIRRORED, midline=5)
    write("ribbon", [0, 3, 42, 42, 2], midline=5)  # the first voxel goes by its neighbour
    check_maps(MIRRORED, midline=5)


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
