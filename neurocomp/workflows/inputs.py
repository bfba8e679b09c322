"""From the options that commands share to named models, RDMs and images."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

from neurocomp.data import catalogue
from neurocomp.data.arrays import matches
from neurocomp.data.datasets import DEFAULT_DATASET, load_stimuli
from neurocomp.data.images import Images, ImageSource, load_images
from neurocomp.data.rdm_files import RDMSource, load_rdms
from neurocomp.data.rdms import RDMs
from neurocomp.data.sources import as_list, find_sources
from neurocomp.errors import InputError, choose
from neurocomp.networks.zoo import Model, ModelSource, resolve
from neurocomp.progress import Progress
from neurocomp.workflows.prf_models import PRFModel

T = TypeVar("T")
Several: TypeAlias = T | Sequence[T] | Mapping[str, T] | None
"""One thing, a list of them, or a dict that gives them names."""


def expanded(option: Any) -> list[Any]:
    """`as_list`, with each pattern replaced by its matches."""
    found = [matches(x) if isinstance(x, str | os.PathLike) else [] for x in as_list(option)]
    return [x for item, own in zip(as_list(option), found, strict=True) for x in own or [item]]


def named(sources: Any, load: Callable[[Any], tuple[str, T]]) -> list[tuple[str, T]]:
    """Load each of `Several`. `load` returns a default name and the thing."""
    if isinstance(sources, Mapping):
        return [(str(name), load(source)[1]) for name, source in sources.items()]
    return [*map(load, as_list(sources))]


def networks(sources: "Several[ModelSource]", input_size: int | None, seed: int) -> list[Model]:
    def load(source: ModelSource) -> tuple[str, Model]:
        if (model := resolve(source, input_size, seed)).seeds:
            raise InputError(f"{source} matches {len(model.seeds)} runs. This command takes one.")
        return model.name, model

    return [replace(model, name=name) for name, model in named(sources, load)]


def caveats(models: Sequence[Model | PRFModel]) -> list[str]:
    return list(dict.fromkeys(text for model in models for text in model.caveats if text))


def rdm_sources(sources: Several[RDMSource], n_images: int | None) -> list[tuple[str, RDMs]]:
    """Named after their files."""
    return [(x.title, load_rdms(x.value, n_images)) for x in find_sources(sources, "RDMs")]


def dataset_entry(name: str | None) -> tuple[str, catalogue.Dataset]:
    entries = catalogue.datasets()
    name = choose("dataset", name or DEFAULT_DATASET, entries)
    return name, entries[name]


def dataset_radius(name: str | None) -> float:
    """Half the width of its images, in degrees."""
    return catalogue.stimuli()[dataset_entry(name)[1].stimuli].radius


def stimuli(images: ImageSource | None, dataset: str | None, progress: Progress) -> Images:
    """The user's images, or else the data set's."""
    _, entry = dataset_entry(dataset)
    return load_stimuli(entry, progress) if images is None else load_images(images)
