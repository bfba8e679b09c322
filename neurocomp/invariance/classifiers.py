"""A network as a classifier, and a set of images put through the attacks."""

import numpy as np
import torch

from neurocomp.devices import exact_arithmetic, in_batches
from neurocomp.errors import InputError
from neurocomp.invariance.attacks import Classifier, nearest_mean, survives
from neurocomp.invariance.augmentation import flat, spread
from neurocomp.invariance.probes import Probe, Tick
from neurocomp.labelled.images import Images
from neurocomp.networks.runner import Runner
from neurocomp.options.models import Settings


class Target:
    """What is attacked: the last of a runner's layers, and a way to read classes from it."""

    def __init__(self, runner: Runner, settings: Settings) -> None:
        self.runner, self.probe = runner, Probe.of(runner, settings)

    def by_outputs(self, n_classes: int) -> Classifier:
        """Make a classifier that reads the class from the network's `n_classes` outputs.

        Outputs that are probabilities are turned back into logits.
        """
        if (shape := self.runner.layers[-1].shape) != (n_classes,) or n_classes < 2:
            raise InputError(
                f"Its output has the shape {shape}, and {n_classes} classes are named. "
                "It needs one number for each of 2 classes or more."
            )
        side = self.probe.size
        example = self._features(torch.full((1, 3, side, side), 0.3, device=self.runner.device))
        if example.min() >= 0 and abs(example.sum() - 1) < 1e-5:
            return lambda x: (self._features(x) + 1e-30).log()
        return self._features

    def by_class_means(self, images: Images, labels: np.ndarray, tick: Tick) -> Classifier:
        """Make a classifier that picks the class whose mean response to `images` is nearest.

        `labels` (images,) numbers each image's class from 0.
        """
        means = spread(self.probe, images, labels, tick).class_means
        assert means is not None
        return nearest_mean(self._features, means.to(self.runner.device))

    def attack(
        self,
        classify: Classifier,
        images: Images,
        labels: np.ndarray,
        epsilon: float,
        steps: int,
        seed: int,
        tick: Tick,
    ) -> np.ndarray:
        """Find whether each image stays in its class of `labels`: (images, 3), as `survives` does.

        Each image has its own random start, whatever the batch.
        """
        correct = np.empty((len(images), 3), bool)

        @exact_arithmetic(self.probe.device)
        def step(rows: slice) -> None:
            x = self.probe.load(images, rows)
            rngs = (np.random.default_rng([seed, k]) for k in range(rows.start, rows.stop))
            start = torch.tensor(np.array([rng.uniform(-1, 1, x.shape[1:]) for rng in rngs])).to(x)
            classes = torch.tensor(labels[rows], device=x.device)
            correct[rows] = survives(classify, x, classes, start, epsilon, steps).cpu().numpy()

        for rows in in_batches(step, len(images), self.probe.batch_size):
            tick(rows.stop)
        return correct

    def _features(self, x: torch.Tensor) -> torch.Tensor:
        outputs: list[torch.Tensor] = []
        names = [self.runner.layers[-1].name]
        prepared = self.runner.prepare(x)
        self.runner.run(prepared, names, lambda _, output: outputs.append(output), x.requires_grad)
        if x.requires_grad and not outputs[0].requires_grad:
            raise InputError("Its output has no gradient, which the attacks need.")
        return flat(outputs[0])
