"""From the options that commands share to named models, RDMs and images."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from neurocomp.data import catalogue
from neurocomp.data.arrays import matches, split_name
from neurocomp.data.datasets import DEFAULT_DATASET, load_stimuli
from neurocomp.data.images import Images, ImageSource, load_images
from neurocomp.data.rdm_files import RDMSource, load_rdms
from neurocomp.data.rdms import RDMs
from neurocomp.errors import InputError, choose
from neurocomp.networks.zoo import Model, ModelSource, resolve
from neurocomp.progress import Progress
from neurocomp.workflows.prf_models import PRFModel

T = TypeVar("T")
Several: TypeAlias = T | Sequence[T] | Mapping[str, T] | None
"""One thing, a list of them, or a dict that gives them names."""


def as_list(option: Any) -> list[Any]:
    """An option that takes nothing, one thing or a list."""
    if isinstance(option, list | tuple):
        return list(option)
    return [] if option is None else [option]


def expanded(option: Any) -> list[Any]:
    """`as_list`, with each pattern replaced by its matches."""
    found = [matches(x) if isinstance(x, str | os.PathLike) else [] for x in as_list(option)]
    return [x for item, own in zip(as_list(option), found, strict=True) for x in own or [item]]


def named(sources: Any, load: Callable[[Any], tuple[str, T]]) -> list[tuple[str, T]]:
    """Load each of `Several`. `load` returns a default name and the thing."""
    if isinstance(sources, Mapping):
        return [(str(name), load(source)[1]) for name, source in sources.items()]
    return [*map(load, as_list(sources))]


def for_each(
    option: Any,
    owners: int | Collection[str],
    name: str,
    what: str = "subject",
    shared: bool = True,
) -> list[Any]:
    """An option's value for each owner: in their order, by their names, or one that is `shared`."""
    n = owners if isinstance(owners, int) else len(owners)
    if (
        isinstance(option, Mapping)
        and not isinstance(owners, int)
        and {*map(str, option)} == {*owners}
    ):
        by_name = {str(key): value for key, value in option.items()}
        return [by_name[owner] for owner in owners]
    if len(given := as_list(option)) == n:
        return given
    if not given or (shared and len(given) == 1):
        return (given or [None]) * n
    raise InputError(f"Give {name} once for each {what}, not {len(given)} for {n}.")


def subjects(responses: Any) -> dict[str, Any]:
    """Each source of responses, named after its BIDS subject, or else after its file."""

    def load(source: Any) -> tuple[str, Any]:
        if not isinstance(source, str | os.PathLike):
            return "subject", source
        if ids := re.findall(r"(?<![a-z])sub(?:-[a-z0-9]+|(?:j|ject)?_?\d+)", str(source), re.I):
            return ids[-1], source
        return re.sub(r"(\.[a-z0-9]+)+(?=:|$)", "", Path(source).name, flags=re.I), source

    names, sources = zip(*named(responses, load), strict=True)
    return dict(zip(distinct(names), sources, strict=True))


def distinct(names: Sequence[str]) -> list[str]:
    """Number the names that occur more than once."""
    total, seen = Counter(names), Counter[str]()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name} ({seen[name]})" if total[name] > 1 else name)
    return numbered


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

    def load(source: RDMSource) -> tuple[str, RDMs]:
        name = "RDMs"
        if isinstance(source, str | os.PathLike):
            path, part = split_name(source)
            name = f"{path.stem}:{part}" if part else path.stem
        return name, load_rdms(source, n_images)

    return named(sources, load)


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
