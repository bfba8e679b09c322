"""Arrays in the shape of a volume, from GLMsingle and pRF tools, keep each voxel in its place."""

import h5py
import hdf5storage
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from neurocomp import InputError, run_searchlight
from neurocomp.brains.subjects import own_subject
from neurocomp.formats.bold.runs import load_runs
from neurocomp.formats.prfs.reading import load_prfs
from neurocomp.formats.responses.participants import find_participants
from neurocomp.formats.responses.reading import load_responses
from neurocomp.formats.scans.masks import load_mask
from neurocomp.labelled.images import load_images
from notebooks.simulation import save_volume

N_TRIALS = 6
IMAGES = load_images(np.zeros((N_TRIALS, 4, 4), np.uint8))
MAT_WRITERS = {"v5": savemat, "v7.3": lambda path, x: hdf5storage.savemat(str(path), x)}


def numbered(shape):
    """A volume whose values name its voxels, and betas whose first trial is that volume."""
    volume = 1.0 + np.arange(np.prod(shape)).reshape(shape)
    return volume, volume[..., None] + 100 * np.arange(N_TRIALS)


def write_glmsingle(folder, kind, betas):
    """As GLMsingle saves its TYPED model, among other maps."""
    mean = betas[..., 0]
    others = {"R2": mean, "HRFindex": mean, "meanvol": mean, "R2run": betas[..., :2]}
    others |= {"glmbadness": np.ones((mean.size, 11)), "xvaltrend": np.ones(11)}
    if kind in MAT_WRITERS:
        MAT_WRITERS[kind](path := folder / "TYPED.mat", {"modelmd": betas, **others})
    elif kind == "hdf5":
        with h5py.File(path := folder / "TYPED.hdf5", "w") as file:
            file.update({"betasmd": betas, **others, "pcvoxels": h5py.Empty("f")})
    else:
        np.save(path := folder / "betas.npy", betas)
    return path


def write_prfs(folder, kind, volume):
    """pRFs whose x names their voxel."""
    fields = {"x": volume, "y": 0 * volume, "sigma": 1 + 0 * volume}
    if kind in MAT_WRITERS:
        MAT_WRITERS[kind](path := folder / "prfs.mat", {"fit": fields})
    elif kind == "npz":
        np.savez(path := folder / "prfs.npz", **fields)
    elif kind == "npy":
        np.save(path := folder / "prfs.npy", np.stack([*fields.values()], axis=-1))
    else:
        (path := folder / "maps").mkdir()
        for name, values in fields.items():
            save_volume(path / f"{name}.nii", values)
    return load_prfs(path)


def assert_paired(responses, prfs, expected, mask=None):
    [person] = find_participants(responses, None, mask)
    subject, _ = own_subject(person, IMAGES, prfs)
    np.testing.assert_array_equal(subject.responses[0], subject.prfs[0])
    assert sorted(subject.prfs[0]) == sorted(np.ravel(expected))


@pytest.mark.parametrize("shape", [(2, 3, 4), (3, 4, 1), (3, 1, 4)])
@pytest.mark.parametrize("betas_kind", ["v5", "v7.3", "hdf5", "npy", "nii"])
@pytest.mark.parametrize("prfs_kind", ["v5", "v7.3", "npz", "npy", "nii"])
def test_each_voxel_gets_its_own_prf(tmp_path, shape, betas_kind, prfs_kind):
    volume, betas = numbered(shape)
    if betas_kind == "nii":
        responses = save_volume(tmp_path / "betas.nii", betas)
    else:
        responses = write_glmsingle(tmp_path, betas_kind, betas)
    prfs = write_prfs(tmp_path, prfs_kind, volume)
    assert_paired(responses, prfs, volume)
    mask = save_volume(tmp_path / "mask.nii", volume % 5 < 2)
    assert_paired(responses, prfs, volume[volume % 5 < 2], mask)


def test_a_list_of_voxels_runs_in_the_order_of_its_language(tmp_path):
    volume, betas = numbered((2, 3, 4))
    by_columns, by_rows = (betas.reshape((24, -1), order=order).T for order in "FC")
    savemat(matlab := tmp_path / "matrix.mat", {"betas": by_columns})
    np.save(numpy := tmp_path / "matrix.npy", by_rows)
    from_matlab, from_numpy = (write_prfs(tmp_path, kind, volume) for kind in ("v5", "npz"))
    np.testing.assert_array_equal(from_matlab.values[0], volume.ravel("F"))
    assert_paired(matlab, from_matlab, volume)
    assert_paired(numpy, from_numpy, volume)
    assert_paired(by_rows, from_numpy, volume)
    for responses, prfs in [(matlab, from_numpy), (numpy, from_matlab)]:
        with pytest.raises(InputError, match="orders differ"):
            assert_paired(responses, prfs, volume)

    labels = [f"{i}_{j}_{k}" for i, j, k in np.ndindex(2, 3, 4)]
    table = pd.DataFrame({"image": IMAGES.labels, **dict(zip(labels, by_rows.T, strict=True))})
    assert_paired(table, from_matlab, volume)
    vectors = write_prfs(tmp_path, "v5", volume.ravel("F"))
    assert_paired(write_glmsingle(tmp_path, "v5", betas), vectors, volume)


def test_shapes_must_agree(tmp_path):
    volume, betas = numbered((2, 3, 4))
    with pytest.raises(InputError, match="grids differ"):
        assert_paired(betas, write_prfs(tmp_path, "v5", volume.T), volume)
    with pytest.raises(InputError, match="unlike the others"):
        load_prfs({"x": volume, "y": volume.T, "sigma": volume})


@pytest.mark.parametrize("kind", ["v5", "v7.3", "hdf5", "npy"])
def test_betas_of_a_surface_have_their_trials_last(tmp_path, kind):
    _, betas = numbered((N_TRIALS, 1, 1))  # square, so nothing else tells the axes apart
    path = write_glmsingle(tmp_path, kind, betas)
    np.testing.assert_array_equal(load_responses(path).values, betas[:, 0, 0].T)
    nib.freesurfer.write_morph_data(tmp_path / "lh.V1", np.float32([0, 1, 1, 0, 0, 1]))
    masked = load_responses(path, load_mask(tmp_path / "lh.V1").place)
    assert masked.values[0].tolist() == [2, 3, 6]
    if kind != "npy":
        flat = load_responses(write_glmsingle(tmp_path, kind, betas[:, 0, 0]))
        assert flat.oriented and flat.values[0].tolist() == [1, 2, 3, 4, 5, 6]


def test_a_mask_lends_a_searchlight_its_affine(tmp_path):
    rng = np.random.default_rng(0)
    betas, model = rng.normal(size=(3, 4, 5, N_TRIALS)).astype("f4"), rng.random(15)
    betas[0, 0, 1] = 0  # outside the brain
    mask = save_volume(tmp_path / "mask.nii", rng.random((3, 4, 5)) < 0.9)
    array, image = write_glmsingle(tmp_path, "v5", betas), save_volume(tmp_path / "b.nii", betas)
    ours, expected = (run_searchlight(x, model_rdms=model, mask=mask) for x in (array, image))
    np.testing.assert_array_equal(ours.scores, expected.scores)
    assert ours.maps == expected.maps
    with pytest.raises(InputError, match="--mask of that shape"):
        run_searchlight(array, model_rdms=model)


def test_glmsingle_files_that_hold_no_trials_name_the_way_out(tmp_path):
    volume, betas = numbered((2, 3, 4))
    np.save(tmp_path / "TYPED.npy", {"betasmd": betas})
    with pytest.raises(InputError, match=r"never loaded.*\.hdf5"):
        load_responses(tmp_path / "TYPED.npy")
    savemat(tmp_path / "TYPEA.mat", {"modelmd": volume, "meanvol": volume})
    with pytest.raises(InputError, match="TYPEA"):
        load_responses(tmp_path / "TYPEA.mat")


def test_a_run_in_the_shape_of_a_volume_labels_its_voxels(tmp_path):
    volume, series = numbered((2, 3, 4))
    savemat(tmp_path / "run.mat", {"bold": series})
    runs = load_runs([tmp_path / "run.mat", series], 2, None)
    expected = [volume[tuple(map(int, label.split("_")))] for label in runs.voxels]
    assert [run.load()[0].tolist() for run in runs.runs] == [expected, expected]
