"""Networks, files of features, pRF models and ready-made RDMs, as the sources of model RDMs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from neurocomp.errors import InputError, about
from neurocomp.formats.finding import find_sources
from neurocomp.formats.rdms.reading import load_rdms
from neurocomp.labelled.alignment import rows_in_order
from neurocomp.labelled.images import Images
from neurocomp.labelled.rdms import RDMs
from neurocomp.labelled.sources import as_list
from neurocomp.labelled.subjects import distinct
from neurocomp.models.controls import ControlModel, control_named
from neurocomp.models.naming import feature_file, is_features, specs_of
from neurocomp.models.prf_models import PREFIX, PRFModel
from neurocomp.networks.feature_files import FeatureFile
from neurocomp.networks.rdms import layer_geometry, stored_geometry
from neurocomp.networks.zoo import Model, resolve
from neurocomp.options.models import ModelOptions, Settings
from neurocomp.options.specs import ModelSpec
from neurocomp.options.types import RDMSource, Several
from neurocomp.progress import Progress
from neurocomp.salience.settings import MapSettings

type Computed = Model | PRFModel | FeatureFile
"""A model whose RDMs we compute, and which can therefore be centred."""


@dataclass(frozen=True)
class Models:
    """The models of one analysis. Nothing is loaded or computed until it is asked for."""

    computed: list[Computed]
    settings: Settings
    controls: Sequence[ControlModel] = ()
    files: Several[RDMSource] | None = None  # of ready-made RDMs
    separate: bool = False

    @classmethod
    def of(
        cls, options: ModelOptions, radius: float | None = None, normalize: str = "none"
    ) -> Models:
        """Check the models' names. `radius` and `normalize` are for the `prf:` models."""
        settings, maps = options.part(Settings), options.part(MapSettings, radius=radius)

        def load(spec: ModelSpec) -> Computed | ControlModel:
            if is_features(spec):
                return feature_file(spec)
            model: PRFModel | ControlModel | None = control_named(spec.model)
            if isinstance(spec.model, str) and spec.model.startswith(PREFIX):
                model = PRFModel.resolve(spec.model, maps, normalize)
            if model is None:
                return resolve(spec, options.input_size, options.seed)
            spec.require_only(model.name, "name")
            return replace(model, name=spec.name or model.name)

        models = [*map(load, specs_of(options))]
        controls = [x for x in models if isinstance(x, ControlModel)]
        computed = [x for x in models if not isinstance(x, ControlModel)]
        files = options.model_rdms
        if not isinstance(files, Mapping):
            controls += filter(None, map(control_named, as_list(files)))
            files = [x for x in as_list(files) if not control_named(x)]
        return cls(computed, settings, controls, files, options.separate)

    @property
    def needs_images(self) -> bool:
        """Whether any of the models has to see the images."""
        return not all(isinstance(model, FeatureFile) for model in self.computed)

    def require_some(self) -> None:
        """Refuse an analysis without any model."""
        if not self.computed and not self.controls and not self.files:
            raise InputError(
                "Give a model to score, such as --model wrn_heavier, --features FILE, or "
                "--model-rdms FILE."
            )

    def require_images(self, images: Images | None) -> None:
        """Refuse models that need images, if there are none."""
        if self.needs_images and images is None:
            raise InputError(
                "Give the images that the subjects saw: --images DIR or --dataset NAME."
            )

    def read(
        self, n_images: int | None, images: Images | None
    ) -> tuple[list[str], dict[str, RDMs]]:
        """Distinct names for the computed models, and the RDMs to match with the brain's.

        Those are the ready-made RDMs. A file of features has its own order of images too, so it
        adds a blank RDM under its name, which the caller drops once the orders are matched.
        """
        ready = [(x.title, load_rdms(x.value, n_images)) for x in find_sources(self.files, "RDMs")]
        if self.separate:
            ready = [part for file, rdms in ready for part in _each_rdm(file, rdms)]
        ready = [(x.name, x.load(n_images, images)) for x in self.controls] + ready
        names = distinct([x.name for x in self.computed] + [file for file, _ in ready])
        blanks = {}
        for name, model in zip(names, self.computed, strict=False):
            if isinstance(model, FeatureFile):
                with about(model.name):
                    blanks[name] = model.open(self.settings, n_images).blank_rdms(images)
        n = len(self.computed)
        return names[:n], blanks | dict(zip(names[n:], (rdms for _, rdms in ready), strict=True))

    def seeds(self, names: list[str]) -> dict[str, list[str]]:
        """For each model with several seeds, the names that `compute` gives its networks."""
        pairs = zip(names, self.computed, strict=True)
        return {
            name: [*_networks(name, x)] for name, x in pairs if isinstance(x, Model) and x.seeds
        }

    def each_seed(self, names: list[str]) -> dict[str, Computed]:
        """The computed models by name. One with several seeds gives a network for each."""
        by_name: dict[str, Computed] = {}
        for name, model in zip(names, self.computed, strict=True):
            by_name.update(_networks(name, model) if isinstance(model, Model) else {name: model})
        return by_name

    def compute(
        self, names: list[str], images: Images | None, order: tuple[str, ...], progress: Progress
    ) -> tuple[dict[str, RDMs], dict[str, Any]]:
        """The computed models' RDMs, and their provenance.

        `order` holds the labels of the analysis's images: those of `images`, if there are any.
        """
        center = self.settings.center
        rdms, history = self.compute_each([center], names, images, order, progress)
        return rdms[center], history

    def compute_each(
        self,
        centers: Sequence[str],
        names: list[str],
        images: Images | None,
        order: tuple[str, ...],
        progress: Progress,
    ) -> tuple[dict[str, dict[str, RDMs]], dict[str, Any]]:
        """As `compute`, under each of `centers`, from one pass of each network.

        With `--center units`, a model may have constant patterns. It then has no raw RDMs.
        """
        rdms: dict[str, dict[str, RDMs]] = {center: {} for center in centers}
        networks, prf_models = {}, {}
        for name, model in self.each_seed(names).items():
            if isinstance(model, PRFModel):
                assert images is not None
                for center, areas in model.rdms(images, centers, progress).items():
                    rdms[center][name] = areas
                prf_models[name] = {"settings": model.map.settings, "normalize": model.normalize}
                continue
            if isinstance(model, FeatureFile):
                features = model.open(self.settings, len(order))
                geometry, networks[name] = stored_geometry(name, features, progress)
                geometry = geometry.reordered(rows_in_order(features.stored.labels, order), order)
            else:
                assert images is not None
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
