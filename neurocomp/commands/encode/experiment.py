"""The images and subjects of `neurocomp encode`, read and checked before any long work."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from neurocomp.brains.designs import estimates_prfs
from neurocomp.brains.recorded import Recorded, named_images
from neurocomp.brains.voxelwise import Prepared, Protocol, prepared
from neurocomp.commands.encode import EncodeOptions
from neurocomp.commands.encode.candidates import Candidates, candidates_of
from neurocomp.datasets import catalogue
from neurocomp.datasets.recordings import load_recording
from neurocomp.errors import InputError, about, choose, listing
from neurocomp.formats.prfs.conventions import DEFAULT
from neurocomp.formats.prfs.reading import load_prfs
from neurocomp.formats.responses.participants import Participant, find_participants, prfs_for_each
from neurocomp.grouping import grouped
from neurocomp.labelled.alignment import is_counting, label_key
from neurocomp.labelled.images import Images, load_images, natural_key
from neurocomp.labelled.patterns import patterns_of
from neurocomp.labelled.sources import as_list
from neurocomp.labelled.studies import Study
from neurocomp.models.prf_models import check_shapes
from neurocomp.models.streams import Scene, aspect_of, same_features
from neurocomp.networks.feature_files import FeatureFile
from neurocomp.options.models import Settings
from neurocomp.salience.settings import MapSettings
from neurocomp.storage.scratch import Scratch

DEFAULT_DATASET = "cowley_v4"
_RESPONSES_IN_MEMORY = 250e6  # bytes; the rest wait on disk
_OWN_DATA = ("images", "responses", "conditions", "mask", "radius", "convention")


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
        self.maps = options.part(MapSettings, radius=self.radius, contrast_window=self._window)
        models = candidates_of(options, pictures, self.maps)
        self.candidates, self._by_position, labels = (
            models.by_name,
            models.by_position,
            models.labels,
        )
        self.caveats += models.caveats

        if study:
            subjects: Iterator[Recorded] = map(Recorded.of_subject, study.subjects)
        else:
            people = self._people()
            if not pictures:
                labels = self._labels_without_pictures(models, people[0])
            subjects = self._own_subjects(people, labels)
        self.scene = Scene(labels, pictures, aspect_of(pictures))
        self.subjects, self.rows = self._prepared(subjects, study.n_training if study else 0)

        if pictures and any(x.voxelwise.prfs is not None for x in self.subjects):
            check_shapes(pictures)
        if options.shuffle:
            self.caveats.append("The responses were shuffled over images, as a control.")

    @property
    def hashes(self) -> dict[str, Any]:
        """The hashes of the images and of each subject's data."""
        pictures = self.scene.pictures
        subjects = {x.name: x.digest for x in self.subjects}
        return {"images": pictures and pictures.digest, "subjects": subjects}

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

    def _people(self) -> list[Participant]:
        options = self._options
        if not as_list(options.responses):
            raise InputError("Your own data needs --responses too.")
        return find_participants(options.responses, options.conditions, options.mask)

    def _labels_without_pictures(self, models: Candidates, person: Participant) -> tuple[str, ...]:
        """The images' labels: those of the models' files, or else those of the responses."""
        labels, mask = models.labels, person.mask()
        responses = person.responses(Images(labels, ()), mask.place if mask else None, "the mask")
        if not responses.images and not models.files_agree:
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
        for note, names in grouped((note, x.name) for x in ready for note in x.notes).items():
            self.notes.append(note if len(names) == len(ready) else f"{listing(names)}: {note}")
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
