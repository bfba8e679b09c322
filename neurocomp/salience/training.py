"""Train a readout on the likelihood of fixations, under the centre bias of those fixations."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import nn
from torch.nn.utils import parametrize

from neurocomp.devices import (
    exact_arithmetic,
    pick_device,
    repeatable_training,
    seed_generators,
)
from neurocomp.labelled.images import Images
from neurocomp.progress import Progress
from neurocomp.salience.blur import gaussian_blur
from neurocomp.salience.densities import resized
from neurocomp.salience.features import as_input, features_of
from neurocomp.salience.readout import Readout
from neurocomp.salience.settings import CELL, MapSettings
from neurocomp.salience.weights import UPSAMPLING, Weights
from neurocomp.storage.cache import cache_dir
from neurocomp.storage.files import require_space


@dataclass(frozen=True)
class Recipe:
    """The settings with which one kind of model is trained."""

    epochs: int
    first_layer_rate: float  # the first layer's peak learning rate, in AdamW's one cycle
    rate: float  # the peak learning rate of the other parameters
    dropout: float  # the chance that a feature channel is dropped
    whiten: bool  # whether the first layer is learnt on whitened features


# Chosen by training on OSIE 1001–1500 and scoring on 1501–1600.
RECIPES = {
    "icf": Recipe(25, 1e-2, 1e-2, dropout=0, whiten=True),
    "deepgaze": Recipe(25, 1e-3, 1e-2, dropout=0.5, whiten=False),
}
_BATCH = 8
_BIAS_GRID = (76, 100)  # the rows and columns of the centre bias
_BIAS_BLUR = 16.6  # its σ in cells for one fixation; it narrows as n^(-1/6), by Scott's rule
_BIAS_FLOOR = 0.005  # the share of the centre bias that is uniform
_RIDGE = 0.01  # added to each variance before whitening
_MIRRORED = (False, True, True)  # whether each of the `_views` of an image is mirrored


class _Whitened(nn.Module):
    """A parametrisation that learns the first layer's weights on whitened features.

    The model stays the same. Neighbouring scales correlate highly, so the differences between them,
    which are what stands out, would otherwise need larger weights than gradient descent reaches.
    """

    def __init__(self, views: Sequence[np.ndarray]) -> None:
        super().__init__()
        sample = np.vstack([x[:, ::8, ::8].reshape(-1, x.shape[-1]) for x in views], dtype="f4")
        variances, axes = torch.linalg.eigh(torch.tensor(sample).T.corrcoef().nan_to_num())
        self.matrix = nn.Buffer(axes / (variances + _RIDGE).sqrt() @ axes.T)

    def forward(self, weight: torch.Tensor) -> torch.Tensor:
        return weight @ self.matrix


def train(
    kind: str,
    images: Images,
    fixations: Sequence[np.ndarray],
    settings: MapSettings,
    epochs: int,
    seed: int,
    progress: Progress,
) -> tuple[Weights, list[float]]:
    """Train a readout of this `kind`, "icf" or "deepgaze", to predict the fixations on images.

    `fixations` holds (n, 2) for each image: x and y as fractions of its width and height. Returns
    the model, and each epoch's gain over the centre bias, in bits a training fixation.
    """
    device, recipe = pick_device(settings.device), RECIPES[kind]
    views, mean, sd = _features(kind, images, settings, device, progress)
    bias = center_bias(np.concatenate(fixations))
    grids = [(h // CELL, w // CELL) for w, h in map(settings.input_size, images.sizes)]
    priors = {x: torch.tensor(resized(bias, x[::-1]), device=device).log() for x in set(grids)}
    n_fixations = sum(map(len, fixations))

    def gain(k: int, view: int) -> torch.Tensor:
        """The log likelihood of image k's fixations, less that under the centre bias."""
        points = np.abs(fixations[k] - [1, 0]) if _MIRRORED[view] else fixations[k]
        features = torch.from_numpy(views[k][view][None]).to(device, torch.float32)
        logits = readout(features, grids[k], recipe.dropout)[0]
        ratio = logits - (logits + priors[grids[k]]).logsumexp(dim=(0, 1))
        return (histogram(points, grids[k]).to(device) * ratio).sum()

    with repeatable_training(device):
        seed_generators(seed, device)
        readout = Readout(len(mean), UPSAMPLING[kind]).to(device)
        readout.mean, readout.sd = mean, sd
        if recipe.whiten:
            whitened = _Whitened(views).to(device)
            parametrize.register_parametrization(readout.first, "weight", whitened)
        others = [*readout.rest.parameters(), readout.log_blur]
        optimiser = torch.optim.AdamW(readout.first.parameters())
        optimiser.add_param_group({"params": others})
        steps = epochs * math.ceil(len(images) / _BATCH)
        rates = [recipe.first_layer_rate, recipe.rate]
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rates, steps)
        history = [0.0] * epochs
        for epoch in range(epochs):
            progress("Training", epoch, epochs)
            for batch in torch.randperm(len(images)).split(_BATCH):
                chosen = torch.randint(len(_MIRRORED), batch.shape)
                gains = map(gain, batch.tolist(), chosen.tolist(), strict=True)
                total = torch.stack([*gains]).sum()
                optimiser.zero_grad()
                (-total * len(images) / n_fixations / _BATCH).backward()
                optimiser.step()
                schedule.step()
                history[epoch] += total.item() / n_fixations / math.log(2)
    progress("Training", epochs, epochs)
    if recipe.whiten:
        parametrize.remove_parametrizations(readout.first, "weight")
    state = {name: values.cpu().numpy() for name, values in readout.state_dict().items()}
    return Weights(kind, state, bias, settings.pixels_per_degree), history


def center_bias(fixations: np.ndarray) -> np.ndarray:
    """A kernel density estimate (h, w) of where people look, whatever the image."""
    sigma = _BIAS_BLUR * len(fixations) ** (-1 / 6)
    density = gaussian_blur(histogram(fixations, _BIAS_GRID), sigma).clamp(min=0).numpy()
    return (1 - _BIAS_FLOOR) * density / density.sum() + _BIAS_FLOOR / density.size


def histogram(fixations: np.ndarray, grid: tuple[int, int]) -> torch.Tensor:
    """Count fixations on a `grid` of (rows, columns), sharing each among its four nearest cells."""
    down, across = (
        (1 - (torch.arange(n) - (x * n - 0.5).clamp(0, n - 1)[:, None]).abs()).clamp(min=0)
        for n, x in zip(grid, torch.tensor(fixations).float().T.flip(0), strict=True)
    )
    return down.T @ across


def _views(picture: Image.Image) -> list[Image.Image]:
    """A picture as it is, mirrored, and mirrored in grey, since fMRI stimuli are often grey."""
    mirrored = ImageOps.mirror(picture)
    return [picture, mirrored, mirrored.convert("L").convert("RGB")]


def _features(
    kind: str, images: Images, settings: MapSettings, device: torch.device, progress: Progress
) -> tuple[list[np.ndarray], torch.Tensor, torch.Tensor]:
    """Compute the features of every view of every image, and each channel's mean and SD.

    An image's features are float16 (views, h, w, channels), memory-mapped from a temporary file.
    """
    features = features_of(kind, device, settings.precision)
    sizes = [*map(settings.input_size, images.sizes)]
    pixels = np.prod(sizes, axis=1)
    views, moments = [], []
    with exact_arithmetic(device):
        for k, size in enumerate(sizes):
            progress("Features", k, len(images))
            x = features(as_input(_views(images.picture(k)), size, device))
            if k == 0:
                ends = np.cumsum(pixels) * x.numel() // pixels[0]
                require_space(cache_dir(), 2 * int(ends[-1]), "Set NEUROCOMP_CACHE elsewhere.")
                with tempfile.TemporaryFile(dir=cache_dir()) as file:
                    slots = np.split(np.memmap(file, "f2", "w+", shape=int(ends[-1])), ends[:-1])
            views.append(slots[k].reshape(x.shape))
            torch.from_numpy(views[k]).copy_(x)
            moments.append(torch.stack(torch.var_mean(x, dim=(0, 1, 2))))
    progress("Features", len(images), len(images))
    variances, means = torch.stack(moments, dim=1)
    sd = (variances.mean(dim=0) + means.var(dim=0, correction=0)).sqrt()
    # A channel that never varied, such as colour in grey images, is left out.
    return views, means.mean(dim=0), torch.where(sd > 1e-5, sd, torch.inf)
