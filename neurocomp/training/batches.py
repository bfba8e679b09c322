"""The batch of each step. It depends on the seed and the step alone, so a run can resume."""

from functools import lru_cache

import numpy as np
import torch

from neurocomp.data.classes import Split
from neurocomp.errors import InputError
from neurocomp.networks.augmentation import draw, transform
from neurocomp.training.recipes import Recipe


class Batches:
    """This process's share of each batch: `rank` of `n_processes`."""

    def __init__(
        self, split: Split, recipe: Recipe, device: torch.device, rank: int, n_processes: int
    ) -> None:
        self.split, self.recipe, self.device = split, recipe, device
        self.rows = subset(split.labels, recipe.fraction)
        self.steps_per_epoch = len(self.rows) // recipe.batch_size
        size, unit = recipe.batch_size, recipe.group * n_processes
        if size % unit or size < 2 * unit:
            raise InputError(
                f"The batch size {size} must be a multiple of {unit}, and at least {2 * unit}: "
                f"{recipe.group} copies of each image, in each of {n_processes} processes."
            )
        if not self.steps_per_epoch:
            raise InputError(f"{len(self.rows)} training images are fewer than a batch of {size}.")
        if recipe.crop and recipe.crop > min(split.pixels.shape[1:3]):
            raise InputError(f"A crop of {recipe.crop} px does not fit {split.pixels.shape[1:3]}.")
        self.share = slice(rank * size // n_processes, (rank + 1) * size // n_processes)

    def __getitem__(self, step: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Augmented images and their labels. The copies of an image are neighbours."""
        recipe = self.recipe
        n = recipe.batch_size // recipe.group
        lap, place = divmod(step, len(self.rows) // n)
        order = _order(len(self.rows), recipe.seed, lap)
        rows = self.rows[order[place * n : (place + 1) * n]].repeat(recipe.group)[self.share]
        generator = torch.Generator().manual_seed(stream(recipe.seed, step))
        drawn = draw(recipe.transformations, recipe.batch_size, generator)
        own = {name: values[:, self.share] for name, values in drawn.items()}
        images = transform(self.split.pixels[rows], own, self.device, recipe.crop)
        return images, torch.from_numpy(self.split.labels[rows]).to(self.device, torch.long)


def subset(labels: np.ndarray, fraction: float) -> np.ndarray:
    """That fraction of each class: the same for every seed, and within any larger fraction."""
    order = np.random.default_rng(0).permutation(len(labels))
    classes = (order[labels[order] == label] for label in np.unique(labels))
    return np.sort(np.concatenate([x[: max(1, round(fraction * len(x)))] for x in classes]))


def stream(*keys: int) -> int:
    """A seed for torch, unrelated to that of any other keys."""
    return int(np.random.SeedSequence([len(keys), *keys]).generate_state(1)[0])


@lru_cache(1)
def _order(n: int, seed: int, lap: int) -> np.ndarray:
    return np.random.default_rng([seed, lap]).permutation(n)
