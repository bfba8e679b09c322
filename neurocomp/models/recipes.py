"""What a fitted encoding model records of its features, and how they are computed again."""

from dataclasses import replace
from typing import Any

from neurocomp.errors import InputError
from neurocomp.formats.arrays.reading import matches
from neurocomp.formats.fitted_models import Card
from neurocomp.labelled.sources import as_list
from neurocomp.models.naming import feature_file, is_features, specs_of
from neurocomp.models.prf_models import PREFIX, PRFModel
from neurocomp.models.streams import Source
from neurocomp.networks.extraction import Extraction
from neurocomp.networks.feature_files import FeatureFile
from neurocomp.networks.zoo import Model, resolve, short_name
from neurocomp.options.models import FeatureOptions
from neurocomp.options.specs import ModelSpec, split_prefix
from neurocomp.options.types import File
from neurocomp.salience.maps import Map, resolve_map
from neurocomp.salience.settings import MapSettings

_OF_MAPS = ("radius", "contrast_window", "center_bias", "pixels_per_degree", "precision")
_FLAGS = {"network": "--model", "features": "--features", "map": "--map", "prf": "--model"}


def recipe_of(
    source: Source, spec: ModelSpec | None, extraction: Extraction | None, options: FeatureOptions
) -> dict[str, Any]:
    """The fields `kind`, `source` and `settings` of a `Card`. No path is among them."""
    if isinstance(source, Map | PRFModel):
        seen = source if isinstance(source, Map) else source.map
        kind, prefix = ("map", "") if seen is source else ("prf", PREFIX)
        settings = {name: getattr(seen.settings, name) for name in _OF_MAPS}
        return {"kind": kind, "source": seen.source and prefix + seen.source, "settings": settings}
    assert spec and extraction
    if isinstance(source, FeatureFile):
        return {"kind": "features", "source": None, "settings": {"pool": extraction.pool}}
    settings = {
        x: getattr(extraction, x) for x in ("pool", "input_size", "mean", "std", "precision")
    }
    name = spec.model if isinstance(spec.model, str) and spec.weights is None else None
    is_path = name and (short_name(name) != name or matches(split_prefix(name)[1]))
    return {
        "kind": "network",
        "source": None if is_path else name,
        "settings": settings | {"seed": options.seed},
    }


def source_for(card: Card, options: FeatureOptions, map: File | None) -> Source:
    """The model of a card's features: the one that the options name, or else the card's own."""
    specs, flag = specs_of(options), _FLAGS[card.kind]
    if len(specs) + len(as_list(map)) > 1:
        raise InputError(f"It was fitted on one model, {card.model}, so give only one.")
    if card.kind == "map" and not specs and (name := map or card.source):
        return resolve_map(name, _map_settings(card, options))
    if card.kind != "map" and not map and not specs and card.source:
        specs = [ModelSpec(card.source)]
    match card.kind, specs:
        case "features", [spec] if is_features(spec):
            return feature_file(replace(spec, pool=card.settings["pool"]))
        case "network", [spec] if not is_features(spec):
            return _network(card, spec)
        case "prf", [spec] if not is_features(spec):
            return PRFModel.resolve(str(spec.model), _map_settings(card, options), "none")
    raise InputError(f"It was fitted on {card.model}. Give that for the new images, by {flag}.")


def _network(card: Card, spec: ModelSpec) -> Model:
    stored = {name: card.settings[name] for name in ("pool", "input_size", "mean", "std")}
    spec = replace(spec, layers=[*card.shapes], **stored)
    return resolve(spec, None, card.settings["seed"])


def _map_settings(card: Card, options: FeatureOptions) -> MapSettings:
    return options.part(MapSettings, **{name: card.settings[name] for name in _OF_MAPS})
