"""Made-up scans, by formulas that share nothing with the package."""

import nibabel as nib
import numpy as np
from scipy import ndimage, stats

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
