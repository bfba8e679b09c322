"""Grids, units and timing, as NIfTI, GIFTI and BIDS define them."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.stats import gamma

from neurocomp import InputError, run_glm, run_prf_fit
from neurocomp.formats.bold.runs import load_runs
from neurocomp.formats.scans.masks import load_mask
from neurocomp.formats.scans.reading import open_scans, write_maps
from neurocomp.labelled.grids import Surface, Volume, Voxels


def volume(affine):
    return Volume((100, 100, 10), tuple(np.ravel(affine[:3])))


@pytest.mark.parametrize("voxel", [0.05, 3])
def test_grids_fit_within_a_tenth_of_a_voxel_everywhere(voxel):
    affine = np.diag([voxel, voxel, voxel, 1.0])
    for change, fits in [((0, 3, 0.09), True), ((0, 3, 0.11), False), ((0, 1, 0.002), False)]:
        other = affine.copy()
        other[change[:2]] += change[2] * voxel  # the last is a shear: 0.2 voxels at the far edge
        assert volume(affine).fits(volume(other)) == fits


def test_pyprfs_own_mask_fits_its_runs(real_data):
    folder = real_data("pyprf")
    mask = load_mask(folder / "exmpl_data_mask.nii.gz")
    assert load_runs([folder / "exmpl_data_func_0?.nii.gz"], None, mask).n_voxels == 456


@pytest.mark.parametrize(
    ("space", "per_mm", "time", "per_second"),
    [("meter", 1e-3, "msec", 1e3), ("micron", 1e3, "usec", 1e6), ("unknown", 1, "sec", 1)],
)
def test_nifti_units_become_mm_and_seconds(tmp_path, space, per_mm, time, per_second):
    in_mm = nib.affines.from_matvec(2 * np.eye(3), [-10, 4, 6])
    affine = np.diag([per_mm, per_mm, per_mm, 1]) @ in_mm
    image = nib.Nifti1Image(np.ones((2, 3, 4, 5), "f4"), affine)
    image.header.set_xyzt_units(space, time)
    image.header["pixdim"][4] = 1.5 * per_second
    image.to_filename(tmp_path / "run.nii")
    runs = load_runs([tmp_path / "run.nii"], None, None)
    np.testing.assert_allclose(runs.place.grid.matrix, in_mm, rtol=1e-6)
    assert runs.tr == 1.5


def test_written_gifti_states_its_hemisphere(tmp_path):
    grid = Surface({"lh": 3, "rh": 2})
    names = write_maps(tmp_path, "x", Voxels(grid, grid.everything()), np.arange(5.0))
    structures = [nib.load(tmp_path / x).meta["AnatomicalStructurePrimary"] for x in names]
    assert structures == ["CortexLeft", "CortexRight"]
    [scan] = open_scans([(tmp_path / names[1]).rename(tmp_path / "renamed.func.gii")])
    assert scan.grid == Surface({"rh": 2})


def block_response(times, onsets, duration):
    """SPM's HRF convolved with blocks, in closed form."""

    def step(seconds):
        return (gamma.cdf(seconds, 6) - gamma.cdf(seconds, 16) / 6) / (5 / 6)

    lags = times[:, None] - onsets
    return np.sum(step(lags) - step(lags - duration), axis=1)


def write_run(folder, times, sidecar):
    """A simulated run in which a peaks at 2% and b at 1%. Its header states a wrong TR of 1 s."""
    onsets = np.arange(5, times[-1] - 30, 23.0)
    signal = 2 * block_response(times, onsets[::2], 4) + block_response(times, onsets[1::2], 4)
    signal /= block_response(np.arange(0, 20, 0.01), np.zeros(1), 4).max()
    noise = np.random.default_rng(0).normal(0, 0.01, (2, 2, 2, len(times)))
    image = nib.Nifti1Image((100 + signal - signal.mean() + noise).astype("f4"), np.eye(4))
    image.header.set_xyzt_units("mm", "sec")
    image.to_filename(path := folder / "task-x_bold.nii")
    (folder / "task-x_bold.json").write_text(json.dumps(sidecar))
    names = ["ab"[k % 2] for k in range(len(onsets))]
    return path, pd.DataFrame({"onset": onsets, "duration": 4, "trial_type": names})


CLUSTERED = (np.arange(0, 400, 10.0)[:, None] + [0, 1, 2]).ravel()


@pytest.mark.parametrize("times", [CLUSTERED, 3.0 * np.arange(120)])
def test_volume_timing_gives_the_simulated_betas(tmp_path, times):
    bold, events = write_run(tmp_path, times, {"VolumeTiming": times.tolist()})
    betas = run_glm(bold, events=events, statistic="beta").responses.values
    np.testing.assert_allclose(betas.mean(axis=1), [2, 1], rtol=0.03)


def test_timing_that_cannot_be_used_is_refused(tmp_path):
    bold, events = write_run(tmp_path, CLUSTERED, {"VolumeTiming": CLUSTERED.tolist()})
    with pytest.raises(InputError, match="steady TR"):
        run_prf_fit(bold, apertures=np.zeros((120, 4, 4)), radius=5)
    with pytest.raises(InputError, match="Leave out --tr"):
        run_glm(bold, events=events, tr=2)
    write_run(tmp_path, CLUSTERED, {"VolumeTiming": [0, 1, 2]})
    with pytest.raises(InputError, match="each of its 120 volumes"):
        run_glm(bold, events=events)

    bold, events = write_run(tmp_path, CLUSTERED + 4, {"VolumeTiming": (CLUSTERED + 4).tolist()})
    with pytest.raises(InputError, match="--start-time"):
        run_glm(bold, events=events)
    betas = run_glm(bold, events=events, statistic="beta", start_time=4).responses.values
    np.testing.assert_allclose(betas.mean(axis=1), [2, 1], rtol=0.03)


def test_even_volume_timing_is_a_tr(tmp_path):
    times = 2.5 * np.arange(40)
    bold, _ = write_run(tmp_path, times, {"VolumeTiming": times.tolist()})
    assert load_runs([bold], None, None).tr == 2.5
