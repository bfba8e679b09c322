"""A network as a classifier, and a set of images put through the attacks."""

from collections.abc import Callable, Iterator

import numpy as np
import torch

from neurocomp.data.images import Images
from neurocomp.errors import InputError
from neurocomp.invariance.attacks import Classifier, nearest_mean, survives
from neurocomp.networks.augmentation import transform
from neurocomp.networks.budget import Budget
from neurocomp.networks.devices import exact_arithmetic, in_batches
from neurocomp.networks.runner import Runner
from neurocomp.networks.settings import Settings


class Target:
    """What is attacked: the last of a runner's layers, and a way to read classes from it."""

    def __init__(self, runner: Runner, settings: Settings) -> None:
        self.runner = runner
        largest = max(layer.largest for layer in runner.layers)
        self.batch_size = Budget.plan(runner, settings, 0, rdms=False).batch_size(largest)

    def by_outputs(self, n_classes: int) -> Classifier:
        """Outputs that are probabilities are turned back into logits."""
        if (shape := self.runner.layers[-1].shape) != (n_classes,) or n_classes < 2:
            raise InputError(
                f"Its output has the shape {shape}, and {n_classes} classes are named. "
                "It needs one number for each of 2 classes or more."
            )
        side = self.runner.network.input_size
        example = self._features(torch.full((1, 3, side, side), 0.3, device=self.runner.device))
        if example.min() >= 0 and abs(example.sum() - 1) < 1e-5:
            return lambda x: (self._features(x) + 1e-30).log()
        return self._features

    def by_class_means(
        self, images: Images, labels: np.ndarray, tick: Callable[[int], None]
    ) -> Classifier:
        sums = torch.zeros(labels.max() + 1, int(np.prod(self.runner.layers[-1].shape)))

        def step(x: torch.Tensor, rows: slice) -> None:
            sums.index_add_(0, torch.tensor(labels[rows]), self._features(x).cpu())

        for done in self._batches(images, step):
            tick(done)
        means = sums / torch.tensor(np.bincount(labels))[:, None]
        return nearest_mean(self._features, means.to(self.runner.device))

    def attack(
        self,
        classify: Classifier,
        images: Images,
        labels: np.ndarray,
        epsilon: float,
        steps: int,
        seed: int,
        tick: Callable[[int], None],
    ) -> np.ndarray:
        """(images, 3), as `survives`. Each image has its own random start, whatever the batch."""
        correct = np.empty((len(images), 3), bool)

        def step(x: torch.Tensor, rows: slice) -> None:
            rngs = (np.random.default_rng([seed, k]) for k in range(rows.start, rows.stop))
            start = torch.tensor(np.array([rng.uniform(-1, 1, x.shape[1:]) for rng in rngs])).to(x)
            own = torch.tensor(labels[rows], device=x.device)
            correct[rows] = survives(classify, x, own, start, epsilon, steps).cpu().numpy()

        for done in self._batches(images, step):
            tick(done)
        return correct

    def _batches(
        self, images: Images, step: Callable[[torch.Tensor, slice], None]
    ) -> Iterator[int]:
        size, device = self.runner.network.input_size, self.runner.device

        def loaded(rows: slice) -> None:
            with exact_arithmetic(device):
                step(transform(images.squares(rows, size), {}, device), rows)

        return in_batches(loaded, len(images), self.batch_size)

    def _features(self, x: torch.Tensor) -> torch.Tensor:
        found: list[torch.Tensor] = []
        names = [self.runner.layers[-1].name]
        self.runner.run(
            self.runner.prepare(x), names, lambda _, out: found.append(out), x.requires_grad
        )
        if x.requires_grad and not found[0].requires_grad:
            raise InputError("Its output has no gradient, which the attacks need.")
        return found[0].flatten(1)
