"""From the values of --model and --model-rdms to models with names."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from neurocomp.errors import InputError
from neurocomp.formats.finding import find_sources
from neurocomp.formats.rdms.reading import load_rdms
from neurocomp.labelled.rdms import RDMs
from neurocomp.labelled.sources import as_list
from neurocomp.models.prf_models import PRFModel
from neurocomp.networks.zoo import Model, resolve
from neurocomp.options.types import ModelSource, RDMSource, Several


def named[T](sources: Any, load: Callable[[Any], tuple[str, T]]) -> list[tuple[str, T]]:
    """Load each of `Several`. `load` returns a default name and the thing."""
    if isinstance(sources, Mapping):
        return [(str(name), load(source)[1]) for name, source in sources.items()]
    return [*map(load, as_list(sources))]


def resolve_networks(
    sources: Several[ModelSource] | None, input_size: int | None, seed: int
) -> list[Model]:
    """The networks that `sources` name, for a command that takes no seeds of one model."""

    def load(source: ModelSource) -> tuple[str, Model]:
        if (model := resolve(source, input_size, seed)).seeds:
            raise InputError(f"{source} matches {len(model.seeds)} runs. This command takes one.")
        return model.name, model

    return [replace(model, name=name) for name, model in named(sources, load)]


def caveats_of(models: Sequence[Model | PRFModel]) -> list[str]:
    """What a result must say about these models, each sentence once."""
    return list(dict.fromkeys(text for model in models for text in model.caveats if text))


def rdm_sources(sources: Several[RDMSource] | None, n_images: int | None) -> list[tuple[str, RDMs]]:
    """The ready-made RDMs of each source, named after its file."""
    return [(x.title, load_rdms(x.value, n_images)) for x in find_sources(sources, "RDMs")]
