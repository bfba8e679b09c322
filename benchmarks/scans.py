"""pRF fitting against SciPy, the searchlight against rsatoolbox, and the GLM against nilearn."""

import io
import os
import subprocess
import sys
import tempfile
import warnings
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

import neurocomp
from benchmarks import peers
from benchmarks.common import in_new_process, report, timed

SZINTE = {"radius": 9.025, "tr": 1.317025}
PEER_SHARE = 8  # the peer fits every eighth voxel, and its time is scaled up


def szinte():
    folder = Path(os.environ["NEUROCOMP_DATA"]) / "szinte2024"
    bold = pd.read_csv(folder / "mask-v1_bold.tsv.gz", sep="\t", index_col=0).to_numpy(np.float32)
    return folder, bold, np.load(folder / "dm_gazecenter.npz")["arr_0"].transpose(0, 2, 1)


def many_voxels(n):
    """The real voxels over and over, each copy with noise of its own."""
    _, bold, apertures = szinte()
    bold = bold[:, np.arange(n) % bold.shape[1]]
    bold += 0.1 * np.random.default_rng(0).standard_normal(bold.shape, np.float32)
    neurocomp.run_prf_fit(bold[:, :10], apertures=apertures, **SZINTE)
    return timed(lambda: neurocomp.run_prf_fit(bold, apertures=apertures, **SZINTE), 1)[0]


def prf_fit():
    folder, bold, apertures = szinte()
    fit = partial(neurocomp.run_prf_fit, bold, apertures=apertures, **SZINTE)
    some = np.flatnonzero(bold.std(axis=0) > 0)[::PEER_SHARE]
    peer, theirs = timed(lambda: peers.prfs_with_scipy(bold[:, some], apertures, **SZINTE), 1)
    for hrf in ("spm", "estimate"):
        ours, mine = timed(partial(fit, hrf=hrf))
        r2 = mine.prfs["r2"][some].mean()
        assert r2 >= theirs.mean() - 1e-3
        remark = f"mean R² {r2:.3f} against {theirs.mean():.3f}"
        report(f"2,365 pRFs, `--hrf {hrf}`", ours, peer * bold.shape[1] / len(some), remark)
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "neurocomp", "prf-fit", "--aperture-axes", "txy"]
        command += ["--bold", folder / "mask-v1_bold.tsv.gz", "--out", out]
        command += ["--apertures", folder / "dm_gazecenter.npz"]
        command += [f"--{name}={value}" for name, value in SZINTE.items()]
        seconds, _ = timed(partial(subprocess.run, command, check=True, capture_output=True), 3)
    report("the whole command, with imports and the figure", seconds, None)
    for n in (20_000, 200_000):
        seconds, peak = in_new_process(many_voxels, n=n)
        report(f"{n:,} pRFs", seconds, None, f"peak {peak:.2f} GB")


def searchlight(folder):
    """Simulated: noise in cubes of 2 mm voxels, whose spheres hold 93."""
    rng = np.random.default_rng(0)
    model = rng.random(4186)
    for side in (16, 60):
        betas = rng.standard_normal((side, side, side, 92), np.float32)
        nib.Nifti1Image(betas, np.diag([2, 2, 2, 1])).to_filename(path := folder / "betas.nii")
        run = partial(neurocomp.run_searchlight, path, model_rdms=model, radius=5.9)
        ours, mine = timed(run, 5 if side < 20 else 1)
        peer = None
        if side < 20:
            with redirect_stderr(io.StringIO()), redirect_stdout(io.StringIO()):
                peer, theirs = timed(partial(peers.searchlight, betas, model, radius=3), 1)
            np.testing.assert_allclose(mine.scores[0], theirs, rtol=0, atol=1e-6)
        report(
            f"searchlight, τ_A, {side**3:,} spheres, 92 images",
            ours,
            peer,
            "equal to 1e-6" * bool(peer),
        )


def glm(folder):
    """Simulated: noise in 2 runs of 300 volumes and 27,000 voxels, with 45 images."""
    rng, runs = np.random.default_rng(0), [folder / f"run{k}.nii" for k in (1, 2)]
    for path in runs:
        bold = 1000 + 10 * rng.standard_normal((30, 30, 30, 300), np.float32)
        nib.Nifti1Image(bold, np.eye(4)).to_filename(path)
    names = [f"image{k % 45}" for k in rng.permutation(90)]
    events = pd.DataFrame({"onset": 6.0 * np.arange(90), "duration": 1, "trial_type": names})
    ours, mine = timed(lambda: neurocomp.run_glm(runs, events=events, tr=2), 3)
    with warnings.catch_warnings(action="ignore"):
        peer, theirs = timed(lambda: peers.t_values(runs, events, mine.images, tr=2), 1)
    # They are not equal, as nilearn does not correct its AR(1) coefficient for the design.
    agreement = np.corrcoef(mine.responses.values.ravel(), np.ravel(theirs))[0, 1]
    assert agreement > 0.99
    ours_over, theirs_over = (np.mean(np.abs(t) > 1.96) for t in (mine.responses.values, theirs))
    remark = f"r = {agreement:.3f}; {ours_over:.1%} of t beyond ±1.96, against {theirs_over:.1%}"
    report("GLM, 2 runs, 27,000 voxels, 45 images", ours, peer, remark)


if __name__ == "__main__":
    prf_fit()
    with tempfile.TemporaryDirectory() as name:
        searchlight(Path(name))
        glm(Path(name))
