"""Volumes before the steady state, and voxels whose mean is near 0. All runs are simulated."""

import numpy as np
import pytest

from neurocomp.labelled.bold import scale_bold
from notebooks.simulation import hrf

TIMES = np.arange(160)


def raw(rng, percent=0, n_voxels=200):
    """Noise of 1% in each voxel, and of 0.1% that all share."""
    noise = rng.normal(size=(160, n_voxels)) + 0.1 * rng.normal(size=(160, 1))
    baseline = rng.uniform(6, 12, n_voxels)
    return (baseline * (100 + np.reshape(percent, (-1, 1)) + noise)).astype(np.float32)


@pytest.mark.parametrize("excess", [[20], [5], [20, 20, 20], [30, 10, 3], [90, 45, 22, 11, 5, 2]])
@pytest.mark.parametrize("n_air", [0, 1000])
def test_bright_first_volumes_are_counted_and_left_out_of_the_mean(rng, excess, n_air):
    head = raw(rng, np.pad(excess, (0, 160 - len(excess))))
    bold = scale_bold(np.hstack([head, rng.rayleigh(20, (160, n_air))], dtype=np.float32))
    assert bold.n_unsteady == len(excess)
    expected = 100 * (head / head[len(excess) :].mean(axis=0) - 1)
    np.testing.assert_allclose(bold.values[:, :200], expected, atol=1e-3)


def test_a_bright_first_volume_shows_in_a_centred_run(rng):
    values = raw(rng, 20 * (TIMES == 0))
    assert scale_bold(values - values.mean(axis=0)).n_unsteady == 1


BLOCKS = TIMES % 16 < 8
INNOCENT = {
    "noise": 0,
    "blocks from frame 0": 8 * np.convolve(BLOCKS, hrf(np.arange(0, 32, 2)))[:160],
    "blocks without a delay": 5 * BLOCKS,
    "one event at frame 0": 20 * hrf(2 * TIMES),
    "linear drift": -0.1 * TIMES,
    "warming up": 10 * np.exp(-TIMES / 15),
    "an early spike": 10 * (TIMES == 3),
    "an early dropout": -10 * (TIMES == 3),
}


@pytest.mark.parametrize("name", INNOCENT)
@pytest.mark.parametrize("n_voxels", [1, 200])
def test_no_false_alarm(rng, name, n_voxels):
    values = raw(rng, INNOCENT[name], n_voxels)
    for run in (values - values.mean(axis=0), values):
        bold = scale_bold(run)
        assert bold.n_unsteady == 0 and np.isfinite(bold.values).all()


def test_edge_voxels_go_and_cortex_far_from_the_coil_stays(rng):
    baseline = np.append(np.geomspace(3000, 100, 300), [-2, 0.5, 5, 20])
    bold = scale_bold((baseline + 8 * rng.normal(size=(160, 304))).astype(np.float32))
    assert np.flatnonzero(bold.is_dark).tolist() == [300, 301, 302, 303]
    assert np.array_equal(np.isnan(bold.values).any(axis=0), bold.is_dark)
