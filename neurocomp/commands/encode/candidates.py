"""The models of `neurocomp encode`: networks, maps, features and RDMs, in one order of images."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from neurocomp.commands.encode import EncodeOptions
from neurocomp.errors import InputError
from neurocomp.labelled.alignment import align
from neurocomp.labelled.images import Images
from neurocomp.labelled.subjects import distinct
from neurocomp.models.collection import Models
from neurocomp.models.controls import control_named
from neurocomp.models.naming import caveats_of, specs_of
from neurocomp.models.prf_models import PRFModel, check_shapes
from neurocomp.models.streams import Source
from neurocomp.networks.feature_files import FeatureFile
from neurocomp.options.models import ModelOptions
from neurocomp.options.specs import ModelSpec
from neurocomp.salience.maps import resolve_maps
from neurocomp.salience.settings import MapSettings


@dataclass(frozen=True, eq=False)
class Candidate:
    """One of the models that are to be scored."""

    source: Source
    pool: str
    spec: ModelSpec | None = None  # as it was given, unless it is a map or RDMs


@dataclass(frozen=True, eq=False)
class Candidates:
    """The models of one analysis. No network is loaded yet."""

    by_name: dict[str, Candidate]
    labels: tuple[str, ...]  # of the images: the pictures', or else those of the models' files
    by_position: list[str]  # the files that had no labels to match with those
    orders: dict[str, tuple[str, ...] | None]  # each file's own labels, if it has any
    caveats: list[str]


def candidates_of(options: EncodeOptions, pictures: Images | None, maps: MapSettings) -> Candidates:
    """Check the models' names, and match their files with the images and with each other."""
    models = Models.of(options.part(ModelOptions, pool="none"), maps.radius)
    specs = [x for x in specs_of(options) if not control_named(x.model)]
    pools = [*map(partial(_pool_of, options.pool), models.computed, specs, strict=True)]
    pairs = zip(models.computed, pools, strict=True)
    models = replace(models, computed=[_adapted(x, pool, maps) for x, pool in pairs])
    seen_maps = resolve_maps(options.map, maps)
    of_prfs = [x.map for x in models.computed if isinstance(x, PRFModel)]
    names, unaligned = models.read(len(pictures) if pictures else None, pictures)
    if not pictures and (seen_maps or models.needs_images or not unaligned):
        raise InputError("Give the images that the subjects saw: --images DIR.")
    if pictures and (seen_maps or of_prfs):
        check_shapes(pictures)
        for one in [*seen_maps, *of_prfs]:
            one.fingerprint(pictures)  # This checks that every image can be given its map.
    rdms, by_position = align(unaligned, pictures)
    labels = pictures.labels if pictures else next(iter(rdms.values())).labels or ()

    named: list[tuple[str, Candidate]] = []
    for name, model, pool, spec in zip(names, models.computed, pools, specs, strict=True):
        for title, source in replace(models, computed=[model]).each_seed([name]).items():
            named.append((title, Candidate(source, pool, spec)))
    named += [(name, Candidate(x, "none")) for name, x in rdms.items() if name not in names]
    # A map sums to 1, so its mean over the image would say nothing.
    named += [
        (x.name, Candidate(x, "none" if options.pool == "none" else "prf")) for x in seen_maps
    ]
    titles = distinct([name for name, _ in named])
    return Candidates(
        {title: candidate for title, (_, candidate) in zip(titles, named, strict=True)},
        labels,
        by_position,
        {name: x.labels for name, x in unaligned.items()},
        [*caveats_of(models.computed), *(x.caveat for x in seen_maps if x.caveat)],
    )


def _pool_of(common: str, model: Any, spec: ModelSpec) -> str:
    """A model's pooling. As in `rsa`, the command's `mean` and `cls` do not apply to pixels."""
    own = getattr(model, "own_settings", {}).get("pool", common)
    return spec.pool or (common if common == "prf" else own)


def _adapted(model: Any, pool: str, maps: MapSettings) -> Any:
    """A model that gives what `pool` needs. Pooling under fields starts from every unit."""
    if isinstance(model, PRFModel):
        return replace(model, map=replace(model.map, settings=maps))
    settings = model.own_settings | {"pool": "none" if pool == "prf" else pool}
    model = replace(model, own_settings=settings)
    if isinstance(model, FeatureFile):
        return model
    return replace(model, seeds={k: _adapted(x, pool, maps) for k, x in model.seeds.items()})
