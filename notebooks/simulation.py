"""Simulated scans for a notebook and the tests, by formulas that share nothing with neurocomp."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage, stats
from skimage import data

AFFINE = np.array([[-2.0, 0, 0, 10], [0, 2, 0, -20], [0, 0, 2.5, 3], [0, 0, 0, 1]])


def save_volume(path, values, affine=AFFINE, tr=None):
    image = nib.Nifti1Image(np.asarray(values, np.float32), affine)
    if tr:
        image.header.set_xyzt_units("mm", "sec")
        image.header["pixdim"][4] = tr
    image.to_filename(path)
    return path


def save_surface(path, values):
    """(vertices,) or (maps, vertices)."""
    arrays = [nib.gifti.GiftiDataArray(x) for x in np.atleast_2d(values).astype(np.float32)]
    nib.gifti.GiftiImage(darrays=arrays).to_filename(path)
    return path


def bars(height=40, width=40, angles=(0, 90, 45, 180, 135, 270)):
    """(time, H, W): sweeps of 16 steps, the first from frame 0, with blanks between."""
    down, across = (np.indices((height, width)).T - [height / 2 - 0.5, width / 2 - 0.5]).T
    frames = []
    for angle in np.radians(angles):
        along = (across * np.cos(angle) + down * np.sin(angle)) / width
        frames += [abs(along - place) < 0.07 for place in np.linspace(-0.5, 0.5, 16)]
        frames += [np.zeros((height, width), bool)] * 5
    return np.array(frames)


def hrf(times, delay=6, dispersion=1, undershoot=1 / 6):
    first, second = (stats.gamma.pdf(times, x / dispersion, scale=dispersion) for x in (delay, 16))
    return (first - undershoot * second) / (first - undershoot * second).sum()


def mapping_bold(apertures, radius, tr, x, y, sigma, exponent=1, **shape):
    """(time, voxels) by whole kernels and direct convolution; 1 for a lasting full aperture."""
    _, height, width = apertures.shape
    across = (np.arange(width) - (width - 1) / 2) * 2 * radius / width
    up = ((height - 1) / 2 - np.arange(height))[:, None] * 2 * radius / width
    kernels = np.array(
        [
            np.exp(-((across - a) ** 2 + (up - b) ** 2) / (2 * s**2))
            for a, b, s in zip(x, y, sigma, strict=True)
        ]
    )
    neural = (np.einsum("thw,vhw->tv", apertures, kernels) / kernels.sum(axis=(1, 2))) ** exponent
    response = hrf(np.arange(0, 32, tr), **shape)
    return np.column_stack([np.convolve(x, response)[: len(x)] for x in neural.T])


def event_bold(events, amplitudes, n_volumes, tr):
    """(time, voxels). `amplitudes` maps each trial_type to (voxels,)."""
    times, total = np.arange(0, n_volumes * tr, 0.05), 0
    for onset, duration, name in events[["onset", "duration", "trial_type"]].itertuples(False):
        box = (times >= onset) & (times < onset + duration)
        course = np.convolve(box, hrf(np.arange(0, 32, 0.05)))[: len(times) : round(tr / 0.05)]
        total = total + np.outer(course, amplitudes[name])
    return total


def smooth_noise(rng, shape):
    return ndimage.gaussian_filter1d(rng.normal(size=shape), 0.6, axis=0)


def write_lab(folder, n_images=24, radius=5.5, tr=2.0):
    """The files of one simulated subject, whose voxels answer to the contrast within their pRFs."""
    rng, folder, shape = np.random.default_rng(0), Path(folder), (8, 8, 9)
    for name in ("images", "rois"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "SIMULATED.txt").write_text("These scans are simulated. No brain was measured.\n")
    area, n_voxels = np.indices(shape)[2] // 3, np.prod(shape)
    for k, name in enumerate(["V1", "V2", "hV4"]):
        save_volume(folder / f"rois/{name}.nii.gz", area == k)
    save_volume(folder / "brain_mask.nii.gz", area >= 0)
    eccentricity, angle = rng.uniform(0.6, 4.4, n_voxels), rng.uniform(0, 2 * np.pi, n_voxels)
    sigma = 0.3 + 0.12 * (1 + area.ravel()) * eccentricity
    prfs = eccentricity * np.cos(angle), eccentricity * np.sin(angle), sigma

    def save_run(name, percent, noise):
        bold = 10 * (100 + percent + noise * smooth_noise(rng, percent.shape))
        save_volume(folder / f"{name}_bold.nii.gz", bold.T.reshape(*shape, -1), tr=tr)

    np.save(folder / "bars.npy", bars())
    for run in (1, 2):
        save_run(f"bars_run-{run}", 5 * mapping_bold(bars(), radius, tr, *prfs), 0.4)

    photographs, amplitudes = [data.astronaut(), data.camera(), data.coffee(), data.chelsea()], {}
    for k in range(n_images):
        left, top = rng.integers(120, size=2).tolist()
        picture = Image.fromarray(photographs[k % 4]).crop((left, top, left + 180, top + 180))
        picture.save(folder / f"images/image{k + 1}.png")
        grey = np.asarray(picture.convert("F"))
        contrast = ndimage.gaussian_gradient_magnitude(grey, 1.5)[::4, ::4]
        lasting = np.tile(contrast / contrast.mean(), (16, 1, 1))
        amplitudes[f"image{k + 1}"] = 4 * mapping_bold(lasting, radius, tr, *prfs)[-1]
    for run in (1, 2, 3):
        shown = rng.permutation([*amplitudes] * 2)
        events = pd.DataFrame(
            {"onset": 6.0 * np.arange(len(shown)), "duration": 2, "trial_type": shown}
        )
        events.to_csv(folder / f"task_run-{run}_events.tsv", sep="\t", index=False)
        signal = event_bold(events, amplitudes, 3 * len(shown) + 10, tr)
        motion = pd.DataFrame(smooth_noise(rng, (len(signal), 2)), columns=["roll", "pitch"])
        motion.to_csv(folder / f"task_run-{run}_timeseries.tsv", sep="\t", index=False)
        save_run(f"task_run-{run}", signal + 0.2 * motion[["roll"]].to_numpy(), 1.5)
    return folder
