"""The steps of `neurocomp adversarial`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from neurocomp.commands.adversarial import AdversarialOptions
from neurocomp.commands.adversarial.result import ATTACKS, AdversarialResult, Robustness
from neurocomp.commands.shared.provenance import provenance
from neurocomp.datasets.classes import load_labelled
from neurocomp.errors import InputError, about, choose
from neurocomp.formats.tables.reading import read_text
from neurocomp.labelled.images import Images
from neurocomp.labelled.subjects import distinct
from neurocomp.models.naming import caveats_of, network_of, specs_of
from neurocomp.networks.extraction import describe, start
from neurocomp.networks.zoo import Model
from neurocomp.options.models import Settings
from neurocomp.options.types import ImageSource
from neurocomp.progress import ticker
from neurocomp.stats.proportions import wilson_interval
from neurocomp.storage.result_folder import ResultFolder


def run(options: AdversarialOptions, out: ResultFolder | None) -> AdversarialResult:
    """Check each classifier's classes, and then attack each in turn."""
    classes, progress = options.classes, options.progress
    if not 0 < options.epsilon < 1:
        raise InputError("epsilon is a share of the pixels' range, such as 0.03.")
    settings = options.part(Settings)
    for spec in (specs := specs_of(options)):
        spec.require_only("A model under attack", "name", "weights", "input_size", "mean", "std")
    if not (networks := [network_of(spec, options) for spec in specs]):
        raise InputError("Give a classifier, such as --model allcnn_heavier.")
    pictures = _of_classes(options.images)
    training = None if options.training_images is None else _of_classes(options.training_images)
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

    robustness, history = [], {}
    for name, network, class_names, labels in zip(names, networks, outputs, answers, strict=True):
        with about(name):
            read = replace(settings, layers=("output",) * network.classifies)
            runner = start(network, read, progress)
            history[name] = describe(network, runner, read)
            target = Target(runner, read)
            if training and not network.classifies:
                tick = ticker(progress, f"Class means of {name}", len(training))
                classify = target.by_class_means(training, _labels(training, class_names), tick)
            else:
                classify = target.by_outputs(len(class_names))
            tick = ticker(progress, f"Attacking {name}", len(pictures))
            correct = target.attack(
                classify, pictures, labels, options.epsilon, options.steps, options.seed, tick
            )
        accuracies = dict(zip(ATTACKS, correct.mean(axis=0).tolist(), strict=True))
        robustness.append(
            Robustness(
                name=name,
                read_out="outputs" if network.classifies else "nearest class mean",
                **accuracies,
                ci={name: wilson_interval(x, len(pictures)) for name, x in accuracies.items()},
                correct=correct,
            )
        )
    return AdversarialResult(
        epsilon=options.epsilon,
        steps=options.steps,
        n_images=len(pictures),
        models=robustness,
        caveats=caveats_of(networks),
        provenance=provenance(
            seed=options.seed,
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
