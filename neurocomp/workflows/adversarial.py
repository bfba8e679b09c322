"""`neurocomp adversarial`: accuracy on clean images, under FGSM and under PGD (Table 6.2)."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.data.classes import load_labelled
from neurocomp.data.images import Images, ImageSource
from neurocomp.data.subjects import distinct
from neurocomp.data.tables import read_text
from neurocomp.errors import InputError, about, choose, require_positive
from neurocomp.networks.features import describe, start
from neurocomp.networks.settings import Settings
from neurocomp.networks.zoo import Model, ModelSource
from neurocomp.progress import Progress, silent, ticker
from neurocomp.stats.proportions import wilson_interval
from neurocomp.workflows import inputs
from neurocomp.workflows.inputs import Several
from neurocomp.workflows.provenance import provenance
from neurocomp.workflows.result import Result

ATTACKS = ("clean", "fgsm", "pgd")


@dataclass(frozen=True, kw_only=True)
class Robustness:
    name: str
    read_out: str  # "outputs" or "nearest class mean"
    clean: float  # accuracies, as fractions
    fgsm: float
    pgd: float
    ci: dict[str, tuple[float, float]]  # of each, at 95%
    correct: np.ndarray = field(repr=False)  # (images, ATTACKS)


@dataclass(frozen=True, kw_only=True)
class AdversarialResult(Result):
    epsilon: float
    steps: int
    n_images: int
    models: list[Robustness]
    caveats: list[str]
    provenance: dict[str, Any] = field(repr=False)
    images: tuple[str, ...] = field(repr=False)


def run_adversarial(
    model: "Several[ModelSource]",
    *,
    images: ImageSource,
    classes: str | os.PathLike[str] | Sequence[str] | None = None,
    training_images: ImageSource | None = None,
    epsilon: float = 0.03,
    steps: int = 20,
    seed: int = 0,
    input_size: int | None = None,
    device: str = "auto",
    batch_size: int | None = None,
    progress: Progress = silent,
) -> AdversarialResult:
    """Attack classifiers on `images`, a folder of classes. See `neurocomp adversarial --help`.

    `classes` names a model's outputs in order: a list, or a file with one on each line.
    """
    require_positive(steps=steps)
    if not 0 < epsilon < 1 or seed < 0:
        raise InputError(
            "epsilon is a share of the pixels' range, such as 0.03; seed is 0 or more."
        )
    settings = Settings.checked(input_size=input_size, device=device, batch_size=batch_size)
    if not (networks := inputs.networks(model, input_size, seed)):
        raise InputError("Give a classifier, such as --model allcnn_heavier.")
    pictures = _of_classes(images)
    training = None if training_images is None else _of_classes(training_images)
    if isinstance(classes, str | os.PathLike):
        classes = [
            x.strip() for x in read_text(Path(classes).expanduser()).splitlines() if x.strip()
        ]
    if classes and all(x.classes or not x.classifies for x in networks):
        raise InputError("These models know their own classes, so leave out --classes.")
    if training and all(x.classifies for x in networks):
        raise InputError("--training-images is for runs that were trained without cross-entropy.")
    if training and training.digest == pictures.digest:
        raise InputError("--training-images must be other images than those that are tested.")
    names = distinct([x.name for x in networks])
    outputs, answers = [], []
    for name, network in zip(names, networks, strict=True):
        with about(name):
            outputs.append(_class_names(network, classes, pictures, training))
            answers.append(_labels(pictures, outputs[-1]))

    from neurocomp.invariance.classifiers import Target

    found, history = [], {}
    for name, network, own, labels in zip(names, networks, outputs, answers, strict=True):
        with about(name):
            read = replace(settings, layers=("output",) * network.classifies)
            runner = start(network, read, progress)
            history[name] = describe(network, runner, read)
            target = Target(runner, read)
            if training and not network.classifies:
                tick = ticker(progress, f"Class means of {name}", len(training))
                classify = target.by_class_means(training, _labels(training, own), tick)
            else:
                classify = target.by_outputs(len(own))
            tick = ticker(progress, f"Attacking {name}", len(pictures))
            correct = target.attack(classify, pictures, labels, epsilon, steps, seed, tick)
        accuracies = dict(zip(ATTACKS, correct.mean(axis=0).tolist(), strict=True))
        found.append(
            Robustness(
                name=name,
                read_out="outputs" if network.classifies else "nearest class mean",
                **accuracies,
                ci={name: wilson_interval(x, len(pictures)) for name, x in accuracies.items()},
                correct=correct,
            )
        )
    return AdversarialResult(
        epsilon=epsilon,
        steps=steps,
        n_images=len(pictures),
        models=found,
        caveats=inputs.caveats(networks),
        provenance=provenance(
            seed=seed,
            hashes={"images": pictures.digest, "training_images": training and training.digest},
            networks=history,
        ),
        images=pictures.labels,
    )


def _of_classes(source: ImageSource) -> Images:
    images = load_labelled(source)
    if not images.categories:
        raise InputError("The images need their classes: give a folder with a subfolder for each.")
    _ = images.sizes  # names a broken image now
    return images


def _class_names(
    model: Model, given: Sequence[str] | None, images: Images, training: Images | None
) -> tuple[str, ...]:
    """The class that each of the model's outputs stands for."""
    if not model.classifies:
        if not training:
            raise InputError(
                "It was trained without cross-entropy. Give --training-images, for its class means."
            )
        return tuple(dict.fromkeys(training.categories or ()))
    if model.classes or given:
        return model.classes or tuple(map(str, given or ()))
    from timm.data import ImageNetInfo

    if not {*(images.categories or ())} <= {*(synsets := ImageNetInfo().label_names())}:
        raise InputError(
            "Give --classes, the names of its outputs in order. Only ImageNet's folders, "
            "such as n01440764, are known without it."
        )
    return tuple(synsets)


def _labels(images: Images, names: tuple[str, ...]) -> np.ndarray:
    places = {
        x: names.index(choose("class", x, names)) for x in dict.fromkeys(images.categories or ())
    }
    return np.array([places[x] for x in images.categories or ()])
