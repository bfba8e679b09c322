"""Networks, pRF models and ready-made RDMs, as the sources of model RDMs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from neurocomp.errors import InputError
from neurocomp.labelled.images import Images
from neurocomp.labelled.rdms import RDMs
from neurocomp.labelled.sources import as_list
from neurocomp.labelled.subjects import distinct
from neurocomp.models.naming import named, rdm_sources
from neurocomp.models.prf_models import PREFIX, PRFModel
from neurocomp.networks.rdms import layer_geometry
from neurocomp.networks.zoo import Model, resolve
from neurocomp.options.models import ModelOptions, Settings
from neurocomp.options.types import ModelSource, RDMSource, Several
from neurocomp.progress import Progress
from neurocomp.salience.settings import MapSettings


@dataclass(frozen=True)
class Models:
    """The models of one analysis. Nothing is loaded or computed until it is asked for."""

    computed: list[Model | PRFModel]  # from the images
    files: Several[RDMSource] | None  # of ready-made RDMs
    separate: bool
    settings: Settings

    @classmethod
    def of(
        cls, options: ModelOptions, radius: float | None = None, normalize: str = "none"
    ) -> Models:
        """Check the models' names. `radius` and `normalize` are for the `prf:` models."""
        settings, maps = options.part(Settings), options.part(MapSettings, radius=radius)

        def load(source: ModelSource) -> tuple[str, Model | PRFModel]:
            if isinstance(source, str) and source.startswith(PREFIX):
                return (seen := PRFModel.resolve(source, maps, normalize)).name, seen
            return (network := resolve(source, options.input_size, options.seed)).name, network

        computed = [replace(model, name=name) for name, model in named(options.model, load)]
        return cls(computed, options.model_rdms, options.separate, settings)

    def require_some(self) -> None:
        """Refuse an analysis without any model."""
        if not self.computed and not as_list(self.files):
            raise InputError(
                "Give a model to score, such as --model wrn_heavier, or --model-rdms FILE."
            )

    def require_images(self, images: Images | None) -> None:
        """Refuse models that need images, if there are none."""
        if self.computed and images is None:
            raise InputError(
                "Give the images that the subjects saw: --images DIR or --dataset NAME."
            )

    def read(self, n_images: int | None) -> tuple[list[str], dict[str, RDMs]]:
        """Distinct names for the computed models, and the ready-made RDMs under theirs."""
        ready = rdm_sources(self.files, n_images)
        if self.separate:
            ready = [part for file, rdms in ready for part in _each_rdm(file, rdms)]
        names = distinct([x.name for x in self.computed] + [file for file, _ in ready])
        n = len(self.computed)
        return names[:n], {name: rdms for name, (_, rdms) in zip(names[n:], ready, strict=True)}

    def seeds(self, names: list[str]) -> dict[str, list[str]]:
        """For each model with several seeds, the names that `compute` gives its networks."""
        pairs = zip(names, self.computed, strict=True)
        return {
            name: [*_networks(name, x)] for name, x in pairs if isinstance(x, Model) and x.seeds
        }

    def each_seed(self, names: list[str]) -> dict[str, Model | PRFModel]:
        """The computed models by name. One with several seeds gives a network for each."""
        by_name: dict[str, Model | PRFModel] = {}
        for name, model in zip(names, self.computed, strict=True):
            by_name.update(_networks(name, model) if isinstance(model, Model) else {name: model})
        return by_name

    def compute(
        self, names: list[str], images: Images | None, progress: Progress
    ) -> tuple[dict[str, RDMs], dict[str, Any]]:
        """The computed models' RDMs, and their provenance."""
        rdms, history = self.compute_each([self.settings.center], names, images, progress)
        return rdms[self.settings.center], history

    def compute_each(
        self, centers: Sequence[str], names: list[str], images: Images | None, progress: Progress
    ) -> tuple[dict[str, dict[str, RDMs]], dict[str, Any]]:
        """As `compute`, under each of `centers`, from one pass of each network.

        With `--center units`, a model may have constant patterns. It then has no raw RDMs.
        """
        rdms: dict[str, dict[str, RDMs]] = {center: {} for center in centers}
        networks, prf_models = {}, {}
        for name, model in self.each_seed(names).items():
            assert images is not None
            if isinstance(model, PRFModel):
                for center, areas in model.rdms(images, centers, progress).items():
                    rdms[center][name] = areas
                prf_models[name] = {"settings": model.map.settings, "normalize": model.normalize}
            else:
                geometry, networks[name] = layer_geometry(model, images, self.settings, progress)
                for center in centers:
                    if center == "units" or geometry.has_raw_distances:
                        rdms[center][name] = geometry.rdms(center)
        for members in self.seeds(names).values():  # A model needs all its seeds.
            for center, models in rdms.items():
                if not models.keys() >= set(members):
                    rdms[center] = {name: x for name, x in models.items() if name not in members}
        return rdms, {"settings": self.settings, "networks": networks, "prf_models": prf_models}


def _networks(name: str, model: Model) -> dict[str, Model]:
    return {f"{name}, seed {seed}": x for seed, x in model.seeds.items()} or {name: model}


def _each_rdm(file: str, rdms: RDMs) -> list[tuple[str, RDMs]]:
    """One model an RDM, under the RDM's own name where that is more than a number."""
    names = [f"{file}:{name}" if name.isdigit() else name for name in rdms.names]
    return [(name if len(rdms) > 1 else file, rdms.select([k])) for k, name in enumerate(names)]
