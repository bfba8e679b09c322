"""The batch of each step. It depends on the seed and the step alone, so a run can resume."""

from functools import lru_cache

import numpy as np
import torch

from neurocomp.datasets.classes import Split
from neurocomp.errors import InputError
from neurocomp.networks.augmentation import draw, transform
from neurocomp.training.recipes import Recipe


class Batches:
    """The training batches by step, cut down to the share of process `rank` of `n_processes`."""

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
        """One step's augmented images and their labels. The copies of an image are neighbours."""
        recipe = self.recipe
        n_distinct = recipe.batch_size // recipe.group
        lap, place = divmod(step, len(self.rows) // n_distinct)
        order = _order(len(self.rows), recipe.seed, lap)
        distinct = self.rows[order[place * n_distinct : (place + 1) * n_distinct]]
        rows = distinct.repeat(recipe.group)[self.share]
        generator = torch.Generator().manual_seed(stream(recipe.seed, step))
        drawn = draw(recipe.transformations, recipe.batch_size, generator)
        parameters = {name: values[:, self.share] for name, values in drawn.items()}
        images = transform(self.split.pixels[rows], parameters, self.device, recipe.crop)
        return images, torch.from_numpy(self.split.labels[rows]).to(self.device, torch.long)


def subset(labels: np.ndarray, fraction: float) -> np.ndarray:
    """The rows of a random `fraction` of each class, in order.

    They are the same for every seed, and are part of the rows of any larger fraction.
    """
    order = np.random.default_rng(0).permutation(len(labels))
    classes = (order[labels[order] == label] for label in np.unique(labels))
    return np.sort(np.concatenate([x[: max(1, round(fraction * len(x)))] for x in classes]))


def stream(*keys: int) -> int:
    """Derive a seed for torch from some integers. Different keys give unrelated seeds."""
    return int(np.random.SeedSequence([len(keys), *keys]).generate_state(1)[0])


@lru_cache(1)
def _order(n: int, seed: int, lap: int) -> np.ndarray:
    """The order in which n images are taken on this pass, or lap, through the training set."""
    return np.random.default_rng([seed, lap]).permutation(n)
