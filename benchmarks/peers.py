"""Our jobs, as a competent user would do them with rsatoolbox, NumPy and SciPy."""

import io
from contextlib import redirect_stderr
from itertools import product

import numpy as np
from PIL import Image
from rsatoolbox.inference import eval_dual_bootstrap
from rsatoolbox.model import ModelFixed, ModelWeighted
from rsatoolbox.rdm import RDMs, compare
from rsatoolbox.util.searchlight import get_searchlight_RDMs, get_volume_searchlight
from scipy.ndimage import gaussian_filter
from scipy.optimize import minimize, nnls
from scipy.special import softmax
from scipy.stats import zscore

from neurocomp.prf.hrf import HRF, convolution, drift
from neurocomp.salience.features import CONTRAST_FLOOR, ICF_SCALES, OPPONENT_COLOURS


def fit_nnls(model, data, method, pattern_idx, pattern_descriptor):
    """SciPy's NNLS, because rsatoolbox 0.3.2's own `fit_regress_nn` can loop for ever."""
    layers = model.rdm_obj.subsample_pattern(pattern_descriptor, pattern_idx).dissimilarities
    valid = ~np.isnan(layers[0])
    x, y = layers[:, valid], zscore(data.dissimilarities[:, valid], axis=1).mean(axis=0)
    return nnls((x - x.mean(axis=1, keepdims=True)).T, y)[0]


def dual_bootstrap(models, brain, draws, image_folds, subject_folds, seed):
    """rsatoolbox's result for `models`, a dict of (layers, pairs). Single RDMs are not fitted."""
    np.random.seed(seed)  # noqa: NPY002 - rsatoolbox draws from the global state
    if all(len(layers) == 1 for layers in models.values()):
        theirs, options = [ModelFixed(name, RDMs(x)) for name, x in models.items()], {}
    else:
        theirs = [ModelWeighted(name, RDMs(x)) for name, x in models.items()]
        options = {"fitter": fit_nnls, "k_pattern": image_folds, "k_rdm": subject_folds}
    with redirect_stderr(io.StringIO()):  # its progress bar
        return eval_dual_bootstrap(theirs, RDMs(brain), "tau-a", N=draws, **options)


def dense_prediction(maps, x, y, sigma, radius=5.5, batch=100):
    """Eq. 8.1 for square maps: whole kernels, a batch of voxels at a time, in one product each."""
    degrees = ((np.arange(maps.shape[-1]) + 0.5) * 2 / maps.shape[-1] - 1) * radius
    flat = maps.reshape(len(maps), -1).astype(float)
    flat /= flat.sum(axis=1, keepdims=True)
    parts = []
    for a, b, s in np.array_split(np.array([x, y, sigma])[..., None, None], len(x) // batch, 1):
        kernels = np.exp(-((degrees - a) ** 2 + (degrees[:, None] + b) ** 2) / (2 * s**2))
        kernels = kernels.reshape(len(s), -1)
        parts.append(flat @ kernels.T / kernels.sum(axis=1))
    return np.hstack(parts)


def separable_prediction(maps, x, y, sigma, radius=5.5):
    """The same in float32, one axis at a time, with tails cut before they become denormal."""
    degrees = ((np.arange(maps.shape[-1]) + 0.5) * 2 / maps.shape[-1] - 1) * radius
    profiles = np.exp(-(((degrees[:, None] - np.array([x, -y])[:, None]) / sigma) ** 2) / 2)
    profiles /= profiles.sum(axis=1, keepdims=True)
    across, down = np.where(profiles > 1e-15, profiles, 0).astype(np.float32)
    return np.array([np.einsum("hv,hv->v", m @ across, down) / m.sum() for m in maps])


def contrast_with_scipy(grey, sigma):
    mean, square = (gaussian_filter(x, sigma) for x in (grey / 255, (grey / 255) ** 2))
    sd = np.sqrt(np.maximum(square - mean**2, 0))
    return sd / sd.sum()


def icf_with_scipy(rgb, weights, size=(400, 304), truncate=4):
    """The density of one uint8 picture, through the same weights as ours, at an input of `size`."""

    def blur(x, sigma):
        return gaussian_filter(x, sigma, axes=(0, 1), truncate=truncate)

    def centres(x):
        """Of cells of 4 × 4 pixels, by cubic interpolation."""
        cells = x.reshape(len(x) // 4, 4, -1, 4, 3)
        taps = np.float32([-1, 9, 9, -1]) / 16
        return np.einsum("iajbc,a,b->ijc", cells, taps, taps, optimize=True)

    small = np.float32(Image.fromarray(rgb).resize(size, Image.Resampling.BILINEAR))
    colours, channels, w = (small / 255 - 0.5) @ np.float32(OPPONENT_COLOURS).T, [], weights.readout
    for sigma in ICF_SCALES:
        mean = blur(colours, sigma)
        variance = centres(blur((colours - mean) ** 2, sigma))
        channels += [centres(mean), np.sqrt(np.abs(variance + CONTRAST_FLOOR))]
    x = (np.dstack(channels) - w["mean"]) / w["sd"] @ w["first.weight"].T + w["first.bias"]
    for layer in ("rest.1", "rest.3", "rest.5"):
        x = np.maximum(x, 0) @ w[f"{layer}.weight"].T + w[f"{layer}.bias"]
    density = Image.fromarray(softmax(blur(x[..., 0], 0.5 + np.exp(w["log_blur"]))))
    density = np.asarray(density.resize(rgb.shape[1::-1], Image.Resampling.BILINEAR))
    return density / density.sum()


def prfs_with_scipy(bold, apertures, radius, tr):
    """Each voxel's R²: a grid for all, then `minimize` for each, with SPM's HRF and our drift."""
    n, height, width = apertures.shape
    across = ((np.arange(width) + 0.5) * 2 / width - 1) * radius
    up = (1 - (np.arange(height)[:, None] + 0.5) * 2 / height) * radius * height / width
    slow = drift(n, tr)
    design = convolution(HRF(), n, tr) @ apertures.reshape(n, -1)
    design, data = (x - slow @ (slow.T @ x) for x in (design, bold))
    data /= np.linalg.norm(data, axis=0)

    def course(x, y, sigma):
        p = design @ np.exp(-((across - x) ** 2 + (up - y) ** 2) / (2 * sigma**2)).ravel()
        return p / (np.linalg.norm(p) + 1e-30)

    def error(parameters, y):
        return 1 - max(course(*parameters) @ y, 0) ** 2

    grid = [*product(across[::4], up[::4, 0], np.geomspace(0.25, radius, 8))]
    starts = np.array(grid)[np.argmax([course(*point) for point in grid] @ data, axis=0)]
    bounds = [(-2 * radius, 2 * radius)] * 2 + [(radius / width, 2 * radius)]
    fits = (minimize(error, x, (y,), bounds=bounds) for x, y in zip(starts, data.T, strict=True))
    return np.array([1 - fit.fun for fit in fits])


def searchlight(betas, model, radius):
    """τ_A in every sphere of (x, y, z, images). Their RDMs are compared in one call."""
    centres, neighbours = get_volume_searchlight(np.ones(betas.shape[:3]), radius)
    data = betas.reshape(-1, betas.shape[3]).T.astype(float)
    rdms = get_searchlight_RDMs(data, centres, neighbours, np.arange(len(data)))
    return compare(RDMs(model[None]), rdms, "tau-a")[0]


def t_values(runs, events, images, tr):
    """(images, voxels) from nilearn's own model, with a contrast an image."""
    from nilearn.glm.first_level import FirstLevelModel

    model = FirstLevelModel(tr, hrf_model="spm", high_pass=1 / 128, mask_img=False)
    model.fit(runs, [events] * len(runs))
    maps = (model.compute_contrast([name] * len(runs), output_type="stat") for name in images)
    return np.array([image.get_fdata().ravel() for image in maps])
