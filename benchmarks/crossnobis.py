"""Crossnobis RDMs against rsatoolbox, on simulated noise. Both estimate the noise covariance."""

import warnings

import numpy as np
import rsatoolbox

import neurocomp
from benchmarks.common import in_new_process, report, timed
from neurocomp.labelled.responses import Responses
from neurocomp.rsa.patterns import TrialDistances


def simulated(n_images, n_runs, n_voxels):
    """The image and the run of each trial, the trials, and 500 residuals."""
    rng = np.random.default_rng(0)
    shown, runs = np.tile(np.arange(n_images), n_runs), np.repeat(np.arange(n_runs), n_images)
    trials, residuals = (rng.normal(size=(n, n_voxels)) for n in (len(shown), 500))
    residuals += np.roll(residuals, 1, axis=1)
    return shown, runs, trials, residuals - residuals.mean(axis=0)


def against_rsatoolbox(n_images, n_runs, n_voxels):
    shown, runs, trials, residuals = simulated(n_images, n_runs, n_voxels)
    data = rsatoolbox.data.Dataset(trials, obs_descriptors={"image": shown, "run": runs})

    def peer(noise):
        return rsatoolbox.rdm.calc_rdm_crossnobis(data, "image", noise, "run").dissimilarities[0]

    noise, size = rsatoolbox.data.noise, f"{n_images} images, {n_runs} runs, {n_voxels:,} voxels"
    ours, mine = timed(lambda: TrialDistances(shown, runs, None, True)(trials, residuals))
    seconds, theirs = timed(lambda: peer(noise.prec_from_residuals(residuals, 500)), 1)
    np.testing.assert_allclose(mine, theirs, rtol=0, atol=1e-9)
    report(f"{size}, a GLM's residuals", ours, seconds, "equal to 1e-9")
    ours, _ = timed(lambda: TrialDistances(shown, runs, None, False)(trials, None))
    seconds, _ = timed(lambda: peer(noise.prec_from_measurements(data, "image")), 1)
    report("the same without residuals", ours, seconds, "six covariances against its biased one")


def whole_command(n_voxels, has_residuals):
    shown, runs, trials, residuals = simulated(92, 10, n_voxels)
    images, runs = (tuple(map(str, x + 1)) for x in (shown, runs))
    noise = np.float32(residuals) if has_residuals else None
    responses = Responses(np.float32(trials), images, None, runs=runs, noise=noise)
    del trials, residuals
    options = {"model_rdms": np.arange(4186.0), "bootstrap": 0, "cache": False}
    return timed(lambda: neurocomp.run_rsa(responses=responses, **options), 3)[0]


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "invalid value encountered in cast")
    for design in [(8, 12, 100), (92, 10, 500), (92, 10, 2000)]:
        against_rsatoolbox(*design)
    for n_voxels, has_residuals in [(10_000, True), (10_000, False), (100_000, True)]:
        seconds, peak = in_new_process(
            whole_command, n_voxels=n_voxels, has_residuals=has_residuals
        )
        job = f"`run_rsa`, 92 images, 10 runs, {n_voxels:,} voxels"
        report(
            job if has_residuals else "the same without residuals",
            seconds,
            None,
            f"peak {peak:.2f} GB",
        )
