"""From the values of --model, --weights and --features to models with names."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from neurocomp.errors import InputError, listing
from neurocomp.formats.finding import find_sources
from neurocomp.grouping import grouped
from neurocomp.labelled.sources import Source, as_list
from neurocomp.models.controls import control_named
from neurocomp.networks.feature_files import FeatureFile
from neurocomp.networks.zoo import Model, resolve, short_name, takes_weights
from neurocomp.options.models import NetworkOptions
from neurocomp.options.specs import FEATURES, ModelSpec

_NO_FILE: list[Source | None] = [None]


def specs_of(options: NetworkOptions) -> list[ModelSpec]:
    """Every model that the options name, each with its own weights and settings.

    Each file of weights or of features gives a model, which is named after it.
    """
    features = map(_marked_as_features, _specs(getattr(options, "features", None)))
    specs = [*_specs(options.model), *features]
    shares = _shares(specs, options.weights)
    files = [_files_of(spec, shares.get(k)) for k, spec in enumerate(specs)]
    titles = _titles([file for its_files in files for file in its_files])
    models = [
        _of_file(spec, file, titles[file], len(its_files)) if file else spec
        for spec, its_files in zip(specs, files, strict=True)
        for file in [*its_files] or _NO_FILE
    ]
    return _told_apart(models)


def is_features(spec: ModelSpec) -> bool:
    """Whether a spec stands for features that were computed elsewhere."""
    if isinstance(spec.model, str):
        return spec.model.startswith(FEATURES)
    return isinstance(spec.model, Mapping) or hasattr(spec.model, "shape")


def feature_file(spec: ModelSpec) -> FeatureFile:
    """The features that a spec from `specs_of` stands for."""
    spec.require_only("Features from a file", "name", "layers", "pool")
    if not isinstance(spec.model, str):
        return FeatureFile(spec.name or "features", spec.model, None, spec.own_settings())
    [file] = find_sources(spec.model.removeprefix(FEATURES), "features")
    return FeatureFile(spec.name or file.title, file.path, file.part, spec.own_settings())


def layered_models(options: NetworkOptions) -> list[Model | FeatureFile]:
    """The networks and the files of features that the options name."""
    return [
        feature_file(x) if is_features(x) else network_of(x, options) for x in specs_of(options)
    ]


def network_of(spec: ModelSpec, options: NetworkOptions) -> Model:
    """The one network that a spec stands for."""
    if is_features(spec) or control_named(spec.model):
        raise InputError(f"{short_name(spec.model)} is no network, and this command needs one.")
    if (model := resolve(spec, options.input_size, options.seed)).seeds:
        raise InputError(f"{spec.model} matches {len(model.seeds)} runs. This command takes one.")
    return model


def caveats_of(models: Sequence[Any]) -> list[str]:
    """What a result must say about these models, each sentence once."""
    return list(dict.fromkeys(text for model in models for text in model.caveats if text))


def _specs(sources: Any) -> list[ModelSpec]:
    """The specs of one value, a list, or a dict whose keys are their names."""
    if isinstance(sources, Mapping):
        if any(isinstance(x, list) or getattr(x, "ndim", 2) == 1 for x in sources.values()):
            raise InputError(
                "A dict names models. For one model's layers, put it in a list: [{…}]."
            )
        return [replace(ModelSpec.of(x), name=str(name)) for name, x in sources.items()]
    return [*map(ModelSpec.of, as_list(sources))]


def _shares(specs: list[ModelSpec], weights: Any) -> dict[int, Any]:
    """The values of --weights, by the place of their model: all for one, or one for each."""
    if not (values := as_list(weights)):
        return {}
    takers = [
        k
        for k, x in enumerate(specs)
        if x.weights is None and takes_weights(x.model)
        if not is_features(x) and not control_named(x.model)
    ]
    if not takers:
        raise InputError("--weights needs the architecture too, as in --model timm:resnet18.")
    if len(takers) == 1:
        return {takers[0]: weights}
    if len(takers) != len(values):
        names = [short_name(specs[k].model) for k in takers]
        raise InputError(
            f"It is not clear which of {listing(names, 4)} --weights is for. Put the file beside "
            f"its model, as in --model '{names[0]} weights=FILE'."
        )
    return dict(zip(takers, values, strict=True))


def _files_of(spec: ModelSpec, weights: Any) -> list[Source]:
    """The files of features or of weights that a spec names, perhaps by a pattern."""
    if not is_features(spec):
        return find_sources(weights or spec.weights, "weights")
    return (
        find_sources(spec.model.removeprefix(FEATURES), "") if isinstance(spec.model, str) else []
    )


def _of_file(spec: ModelSpec, file: Source, title: str, n_files: int) -> ModelSpec:
    """The spec for one of the `n_files` files that `spec` names."""
    if not file.path:
        raise InputError("Weights are a file. In Python, load a state_dict and give the module.")
    base = spec.name or (None if is_features(spec) or file.is_keyed else short_name(spec.model))
    name = spec.name if spec.name and n_files == 1 else f"{base} ({title})" if base else title
    if is_features(spec):
        return replace(spec, model=FEATURES + str(file.value), name=name)
    return replace(spec, weights=file.value, name=name)


def _titles(files: Sequence[Source]) -> dict[Source, str]:
    """Each file's short name, with the folders that tell it from others of that name."""
    folders = [Path(file.path or "").absolute().parent.parts[::-1] for file in files]
    titles = {}
    for file, own in zip(files, folders, strict=True):
        twins = [parts for x, parts in zip(files, folders, strict=True) if x.title == file.title]
        words = [file.title]
        for depth, folder in enumerate(own):
            if len(alike := [x for x in twins if x[depth : depth + 1] == (folder,)]) < len(twins):
                twins, words = alike, [folder, *words]
        titles[file] = "/".join(words)
    return titles


def _told_apart(specs: list[ModelSpec]) -> list[ModelSpec]:
    """Where one model is given with different settings, add those settings to its names."""
    names = [spec.name or short_name(spec.model) for spec in specs]
    settings = [spec.in_words() for spec in specs]
    variants = grouped(zip(names, settings, strict=True))
    return [
        replace(spec, name=f"{name} ({words})") if words and len({*variants[name]}) > 1 else spec
        for spec, name, words in zip(specs, names, settings, strict=True)
    ]


def _marked_as_features(spec: ModelSpec) -> ModelSpec:
    """A value of --features, with the prefix that tells its path from a network's."""
    if isinstance(spec.model, str | os.PathLike):
        return replace(spec, model=FEATURES + os.fspath(spec.model))
    if not is_features(spec):
        kind = type(spec.model).__name__
        raise InputError(f"Features are a file, an array or a dict of arrays, not a {kind}.")
    return spec
