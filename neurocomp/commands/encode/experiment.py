"""The images, models and subjects of `neurocomp encode`, read and checked before any long work."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from neurocomp.brains.designs import estimates_prfs
from neurocomp.brains.recorded import Recorded, named_images
from neurocomp.brains.voxelwise import Prepared, Protocol, prepared
from neurocomp.commands.encode import EncodeOptions
from neurocomp.datasets import catalogue
from neurocomp.datasets.recordings import load_recording
from neurocomp.errors import InputError, about, choose, listing
from neurocomp.formats.prfs.conventions import DEFAULT
from neurocomp.formats.prfs.reading import load_prfs
from neurocomp.formats.responses.participants import Participant, find_participants, prfs_for_each
from neurocomp.labelled.alignment import align, is_counting, label_key, rows_in_order
from neurocomp.labelled.images import Images, load_images, natural_key
from neurocomp.labelled.patterns import patterns_of
from neurocomp.labelled.sources import as_list
from neurocomp.labelled.studies import Study
from neurocomp.labelled.subjects import distinct
from neurocomp.models.collection import Models
from neurocomp.models.controls import control_named
from neurocomp.models.naming import caveats_of, specs_of
from neurocomp.models.prf_models import PRFModel, check_shapes
from neurocomp.models.streams import Scene, Source, aspect_of, same_features
from neurocomp.networks.feature_files import FeatureFile
from neurocomp.options.models import ModelOptions, Settings
from neurocomp.options.specs import ModelSpec
from neurocomp.salience.maps import Map, resolve_maps
from neurocomp.salience.settings import MapSettings
from neurocomp.storage.scratch import Scratch

DEFAULT_DATASET = "cowley_v4"
_RESPONSES_IN_MEMORY = 250e6  # bytes; the rest wait on disk
_OWN_DATA = ("images", "responses", "conditions", "mask", "radius", "convention")


@dataclass(frozen=True, eq=False)
class Candidate:
    """One of the models that are to be scored."""

    source: Source
    pool: str
    spec: ModelSpec | None = None  # of a network or a `prf:` model, as it was given


class Experiment:
    """What an encoding analysis starts from.

    `rows` lists the images of `scene` that any subject saw, in the order of their names. Features
    are computed for those, and each subject's `images` are places among them.
    """

    def __init__(self, options: EncodeOptions) -> None:
        self.notes, self.caveats = list[str](), list[str]()
        self.dataset: str | None = None  # None for a user's own data
        self.radius, self.units, self.length_unit = options.radius, "voxels", "°"
        self._options, self._window = options, options.contrast_window
        if options.folds and options.test_images is not None:
            raise InputError("Give either --folds or --test-images.")
        is_own = options.dataset is None and any(as_list(getattr(options, x)) for x in _OWN_DATA)
        study = None if is_own else self._recording()
        if not self.radius:
            self.length_unit = " half-widths"
        pictures = study.images if study else None
        if options.images is not None:
            pictures = load_images(options.images)
        self.candidates, labels = self._candidates(pictures)

        if study:
            subjects: Iterator[Recorded] = map(Recorded.of_subject, study.subjects)
        else:
            people = self._people()
            if not pictures:
                labels = self._labels_without_pictures(labels, people[0])
            subjects = self._own_subjects(people, labels)
        self.scene = Scene(labels, pictures, aspect_of(pictures))
        self.subjects, self.rows = self._prepared(subjects, study.n_training if study else 0)

        sources = [x.source for x in self.candidates.values()]
        has_prfs = any(x.voxelwise.prfs is not None for x in self.subjects)
        if pictures and (has_prfs or any(isinstance(x, Map | PRFModel) for x in sources)):
            check_shapes(pictures)
        for source in sources:
            if pictures and isinstance(source, Map):
                source.fingerprint(pictures)  # This checks that every image has its map.
        if options.shuffle:
            self.caveats.append("The responses were shuffled over images, as a control.")

    def _recording(self) -> Study:
        options, entries = self._options, catalogue.recordings()
        name = self.dataset = choose("dataset", options.dataset or DEFAULT_DATASET, entries)
        extra = [f"--{x}" for x in _OWN_DATA if as_list(getattr(options, x))]
        if as_list(options.prfs) and not estimates_prfs(options.prfs):
            extra.append("--prfs")
        if extra:
            raise InputError(f"--dataset {name} brings its own data. Leave out {listing(extra)}.")
        entry, subject = entries[name], options.subject
        study = load_recording(name, None if subject is None else str(subject), options.progress)
        self.radius, self.units, self.length_unit = entry.radius, entry.units, entry.length_unit
        self._window = self._window or entry.contrast_window
        self.caveats.append(entry.caveat)
        if estimates_prfs(options.prfs):
            return replace(study, subjects=[replace(x, prfs=None) for x in study.subjects])
        return study

    def _candidates(self, pictures: Images | None) -> tuple[dict[str, Candidate], tuple[str, ...]]:
        """The models by name, and the labels of the images that all of them describe."""
        options = self._options
        maps = options.part(MapSettings, radius=self.radius, contrast_window=self._window)
        models = Models.of(options.part(ModelOptions, pool="none"), self.radius)
        specs = [x for x in specs_of(options) if not control_named(x.model)]
        pools = [getattr(x, "own_settings", {}).get("pool", options.pool) for x in models.computed]
        pairs = zip(models.computed, pools, strict=True)
        models = replace(models, computed=[_adapted(x, pool, maps) for x, pool in pairs])
        seen_maps = resolve_maps(options.map, maps)
        if not seen_maps:
            models.require_some()
        if not pictures and (seen_maps or models.needs_images):
            raise InputError("Give the images that the subjects saw: --images DIR.")
        self.caveats += [*caveats_of(models.computed), *(x.caveat for x in seen_maps if x.caveat)]

        names, unaligned = models.read(len(pictures) if pictures else None, pictures)
        rdms, by_position = align(unaligned, pictures)
        labels = pictures.labels if pictures else next(iter(rdms.values())).labels or ()
        self._by_position = by_position
        self._files_agree = all(
            (rows := rows_in_order(x.labels, labels)) == sorted(rows) for x in unaligned.values()
        )
        named: list[tuple[str, Candidate]] = []
        for name, model, pool, spec in zip(names, models.computed, pools, specs, strict=True):
            for title, source in replace(models, computed=[model]).each_seed([name]).items():
                named.append((title, Candidate(source, pool, spec)))
        named += [(name, Candidate(x, "none")) for name, x in rdms.items() if name not in names]
        # A map sums to 1, so its mean over the image says nothing.
        named += [
            (x.name, Candidate(x, "none" if options.pool == "none" else "prf")) for x in seen_maps
        ]
        titles, candidates = zip(*named, strict=True)
        return dict(zip(distinct(titles), candidates, strict=True)), labels

    def _people(self) -> list[Participant]:
        options = self._options
        if not as_list(options.responses):
            raise InputError("Your own data needs --responses too.")
        return find_participants(options.responses, options.conditions, options.mask)

    def _labels_without_pictures(
        self, labels: tuple[str, ...], person: Participant
    ) -> tuple[str, ...]:
        """The images' labels: those of the models' files, or else those of the responses."""
        mask = person.mask()
        responses = person.responses(Images(labels, ()), mask.place if mask else None, "the mask")
        if not responses.images and not self._files_agree:
            raise InputError(
                "The models' files order the images differently, and the responses have no labels "
                "to say which order they follow. Give --conditions."
            )
        if not (is_counting(labels) and responses.images and responses.oriented):
            return labels
        own = patterns_of(responses, None).labels or ()
        if {*map(label_key, own)} <= {*map(label_key, labels)}:
            return labels
        if len(own) != len(labels):
            raise InputError(
                f"The responses are to {len(own)} images, and the features are of {len(labels)} "
                "that have no names. Name those, or give --images."
            )
        self._by_position = [*self.candidates]
        return own

    def _own_subjects(
        self, people: list[Participant], labels: tuple[str, ...]
    ) -> Iterator[Recorded]:
        """Read one person at a time, so that only one's responses are in memory."""
        options, fits = self._options, list[Any]([None] * len(people))
        if as_list(options.prfs) and not estimates_prfs(options.prfs):
            if not self.radius:
                raise InputError("--prfs needs --radius: half your images' width in degrees.")
            convention, scale = options.convention or DEFAULT, options.degrees_per_pixel
            read = partial(load_prfs, convention=convention, degrees_per_pixel=scale)
            fits = prfs_for_each(people, options.prfs, read)
        names = [person.name for person in people]
        if options.subject is not None:
            names = [choose("subject", str(options.subject), names)]
        for person, prfs in zip(people, fits, strict=True):
            if person.name in names:
                yield Recorded.of_person(person, labels, prfs)

    def _prepared(
        self, subjects: Iterator[Recorded], n_training: int
    ) -> tuple[list[Prepared], list[int]]:
        """Each subject ready for fitting, and the images of `scene` that any of them saw."""
        options, labels = self._options, self.scene.labels
        is_test = np.arange(len(labels)) >= n_training if n_training and not options.folds else None
        if options.test_images is not None:
            is_test = named_images(options.test_images, labels)
        order = np.array(sorted(range(len(labels)), key=lambda k: natural_key(labels[k])))
        protocol = Protocol(
            labels,
            order,
            *self._copies(),
            is_test,
            options.folds,
            options.seed,
            options.shuffle,
            [*map(str, as_list(options.roi))],
            self.radius,
            self.units,
        )
        keep, ready = Scratch(_RESPONSES_IN_MEMORY).keep, []
        for subject in subjects:
            with about(subject.name):
                ready.append(prepared(subject, protocol, keep))

        if self._by_position:
            self.notes.append(
                f"Taken to be in the order {listing(labels, 4)}: {listing(self._by_position, 4)}."
            )
        self.notes += protocol.notes
        self.notes += [f"{x.name}: {y}" if ready[1:] else y for x in ready for y in x.notes]
        seen = np.unique(np.concatenate([x.voxelwise.images for x in ready]))
        return [x.among(seen) for x in ready], order[seen].tolist()

    def _copies(self) -> tuple[np.ndarray, np.ndarray]:
        """For each image: the first with the same pixels, and the first with the same features.

        Features are compared only if there are no pixels. Every file is checked for NaN.
        """
        pictures, own = self.scene.pictures, np.arange(len(self.scene.labels))
        files: Mapping[str, FeatureFile] = {
            name: x.source
            for name, x in self.candidates.items()
            if isinstance(x.source, FeatureFile)
        }
        alike = same_features(files, self.scene, self._options.part(Settings, pool="none"))
        return (pictures.first_copies(), own) if pictures else (own, alike)


def _adapted(model: Any, pool: str, maps: MapSettings) -> Any:
    """A model that gives what `pool` needs. Pooling under fields starts from every unit."""
    if isinstance(model, PRFModel):
        return replace(model, map=replace(model.map, settings=maps))
    model = replace(model, own_settings=model.own_settings | {"pool": pool.replace("prf", "none")})
    if isinstance(model, FeatureFile):
        return model
    return replace(model, seeds={k: _adapted(x, pool, maps) for k, x in model.seeds.items()})
