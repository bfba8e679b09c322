"""Train Goodfellow et al.'s networks on natural patches, one layer after another."""

from typing import Any

import numpy as np
import torch

from neurocomp.data.images import Images
from neurocomp.errors import InputError
from neurocomp.networks.architectures import Tapped
from neurocomp.networks.augmentation import transform
from neurocomp.networks.devices import seed_generators
from neurocomp.networks.unsupervised import unsupervised
from neurocomp.progress import Progress
from neurocomp.training.batches import stream
from neurocomp.training.recipes import PatchRecipe

_EDGE = 1e-6  # keeps a logarithm finite


def sample_patches(images: Images, recipe: PatchRecipe) -> np.ndarray:
    """uint8 (patches, side, side, 3), from any image and any place in it alike."""
    side, rng = recipe.patch, np.random.default_rng(recipe.seed)
    if small := [
        x for x, size in zip(images.labels, images.sizes, strict=True) if min(size) < side
    ]:
        raise InputError(f"The image {small[0]} is smaller than a patch of {side} px.")
    found = []
    for k, n in zip(
        *np.unique(rng.integers(len(images), size=recipe.patches), return_counts=True), strict=True
    ):
        windows = np.lib.stride_tricks.sliding_window_view(
            np.asarray(images.picture(k)), (side, side, 3)
        )
        found.append(windows[*rng.integers(windows.shape[:3], size=(n, 3)).T])
    return np.concatenate(found)


def sparsity_penalty(target: float, means: torch.Tensor) -> torch.Tensor:
    """Σ_j KL(ρ ‖ ρ̂_j), for each unit's mean activation ρ̂."""
    means = means.clamp(_EDGE, 1 - _EDGE)
    return (
        target * (target / means).log() + (1 - target) * ((1 - target) / (1 - means)).log()
    ).sum()


def train_greedily(
    patches: np.ndarray, recipe: PatchRecipe, device: torch.device, progress: Progress
) -> tuple[Tapped, list[float]]:
    """The network, and each epoch's squared error, layer after layer. It seeds torch's generator.

    Adam descends the layer's own loss + λ/2 Σ |W|² + β Σ KL, at a rate that falls linearly to 0.
    """
    seed_generators(stream(recipe.seed), device)
    network = unsupervised(recipe.architecture, recipe.patch, recipe.units).to(device)
    size, errors = recipe.batch_size, []
    with torch.no_grad():
        x = torch.cat(
            [
                network[0](transform(patches[k : k + size], {}, device))
                for k in range(0, len(patches), size)
            ]
        )
    for name in network.taps:
        layer: Any = network.get_submodule(name)
        with torch.no_grad():
            layer.begin(x, recipe.sparsity)
        weights, biases = (
            [p for p in layer.parameters() if (p.ndim > 1) == kind] for kind in (True, False)
        )
        groups: Any = [{"params": weights, "weight_decay": recipe.weight_decay}, {"params": biases}]
        optimizer = torch.optim.Adam(groups, recipe.learning_rate, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(
            optimizer, 1, 0, recipe.epochs * (len(x) // size)
        )
        for epoch in range(recipe.epochs):
            batches, total = torch.randperm(len(x)).split(size)[: len(x) // size], 0.0
            for rows in batches:
                loss, error, means = layer.learn(x[rows])
                if recipe.sparsity:
                    loss = loss + recipe.sparsity_weight * sparsity_penalty(recipe.sparsity, means)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                schedule.step()
                total += error.item()
            if not total / len(batches) < 100 * x[0].numel():  # NaN too
                raise InputError(f"Training diverged in {name}. Lower --learning-rate.")
            errors.append(total / len(batches))
            progress(f"Training {name}", epoch + 1, recipe.epochs)
        with torch.no_grad():
            x = torch.cat([*map(layer, x.split(size))])
    return network, errors
