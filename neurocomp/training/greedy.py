"""Train Goodfellow et al.'s networks on natural patches, one layer after another."""

from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from neurocomp.devices import seed_generators
from neurocomp.errors import InputError
from neurocomp.labelled.images import Images
from neurocomp.networks.architectures import Tapped
from neurocomp.networks.augmentation import transform
from neurocomp.networks.unsupervised import unsupervised
from neurocomp.progress import Progress
from neurocomp.training.batches import stream
from neurocomp.training.recipes import PatchRecipe

_EDGE = 1e-6  # keeps a logarithm finite


def sample_patches(images: Images, recipe: PatchRecipe) -> np.ndarray:
    """Cut random patches, uint8 (patches, side, side, 3), from random images."""
    side, rng = recipe.patch, np.random.default_rng(recipe.seed)
    for label, size in zip(images.labels, images.sizes, strict=True):
        if min(size) < side:
            raise InputError(f"The image {label} is smaller than a patch of {side} px.")
    patches = []
    counts = np.bincount(rng.integers(len(images), size=recipe.patches))
    for k in np.flatnonzero(counts).tolist():
        windows = sliding_window_view(np.asarray(images.picture(k)), (side, side, 3))
        patches.append(windows[*rng.integers(windows.shape[:3], size=(counts[k], 3)).T])
    return np.concatenate(patches)


def sparsity_penalty(target: float, means: torch.Tensor) -> torch.Tensor:
    """The penalty Σ_j KL(ρ ‖ ρ̂_j) on units whose mean activations ρ̂ miss the `target` ρ."""
    means = means.clamp(_EDGE, 1 - _EDGE)
    on, off = target * (target / means).log(), (1 - target) * ((1 - target) / (1 - means)).log()
    return (on + off).sum()


def train_greedily(
    patches: np.ndarray, recipe: PatchRecipe, device: torch.device, progress: Progress
) -> tuple[Tapped, list[float]]:
    """Train each layer in turn on the output of the one below. This seeds torch's generator.

    Adam descends the layer's own loss + λ/2 Σ |W|² + β Σ KL, at a rate that falls linearly to 0.
    Returns the network, and the squared error of each epoch, layer after layer.
    """
    seed_generators(stream(recipe.seed), device)
    network = unsupervised(recipe.architecture, recipe.patch, recipe.units).to(device)
    size, errors = recipe.batch_size, []
    n_batches = len(patches) // size
    with torch.no_grad():
        parts = (patches[k : k + size] for k in range(0, len(patches), size))
        inputs = torch.cat([network[0](transform(part, {}, device)) for part in parts])
    for name in network.taps:
        layer: Any = network.get_submodule(name)
        with torch.no_grad():
            layer.begin(inputs, recipe.sparsity)
        weights = [p for p in layer.parameters() if p.ndim > 1]
        biases = [p for p in layer.parameters() if p.ndim <= 1]
        groups: Any = [{"params": weights, "weight_decay": recipe.weight_decay}, {"params": biases}]
        optimizer = torch.optim.Adam(groups, recipe.learning_rate, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, recipe.epochs * n_batches)
        for epoch in range(recipe.epochs):
            batches, total = torch.randperm(len(inputs)).split(size)[:n_batches], 0.0
            for rows in batches:
                loss, error, means = layer.learn(inputs[rows])
                if recipe.sparsity:
                    loss = loss + recipe.sparsity_weight * sparsity_penalty(recipe.sparsity, means)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                schedule.step()
                total += error.item()
            if not total / n_batches < 100 * inputs[0].numel():  # NaN too
                raise InputError(f"Training diverged in {name}. Lower --learning-rate.")
            errors.append(total / n_batches)
            progress(f"Training {name}", epoch + 1, recipe.epochs)
        with torch.no_grad():
            inputs = torch.cat([*map(layer, inputs.split(size))])
    return network, errors
