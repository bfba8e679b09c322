"""The images and subjects of `neurocomp encode`, read and checked before any long work."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from neurocomp.brains.designs import estimates_prfs
from neurocomp.brains.recorded import Recorded, labels_of_rows, named_images
from neurocomp.brains.voxelwise import Prepared, Scheme, prepared
from neurocomp.commands.encode import EncodeOptions
from neurocomp.commands.encode.candidates import Candidate, Candidates, candidates_of
from neurocomp.datasets import catalogue
from neurocomp.datasets.recordings import load_recording
from neurocomp.errors import InputError, about, choose, listing
from neurocomp.formats.prfs.conventions import DEFAULT
from neurocomp.formats.prfs.reading import load_prfs
from neurocomp.formats.responses.participants import Participant, find_participants, prfs_for_each
from neurocomp.grouping import grouped
from neurocomp.labelled.images import Images, load_images, natural_key
from neurocomp.labelled.sources import as_list
from neurocomp.labelled.studies import Study
from neurocomp.models.lookalikes import lookalikes
from neurocomp.models.prf_models import check_shapes
from neurocomp.models.streams import Scene, aspect_of
from neurocomp.salience.settings import MapSettings
from neurocomp.storage.scratch import Scratch

DEFAULT_DATASET = "cowley_v4"
_RESPONSES_IN_MEMORY = 250e6  # bytes; the rest wait on disk
_OWN_DATA = ("images", "responses", "conditions", "mask", "radius", "convention")


@dataclass(frozen=True, eq=False, kw_only=True)
class Experiment:
    """What an encoding analysis starts from."""

    dataset: str | None  # None for a user's own data
    units: str
    length_unit: str
    maps: MapSettings  # with the images' radius, if that is known
    scene: Scene
    # The images of `scene` that any subject saw, in the order of their names. Features are computed
    # for those, and each subject's `images` are places among them.
    rows: list[int]
    subjects: list[Prepared]
    candidates: dict[str, Candidate]
    notes: list[str]
    caveats: list[str]

    @property
    def radius(self) -> float:
        """Half the images' width in `length_unit`."""
        return self.maps.radius or 1

    @property
    def hashes(self) -> dict[str, Any]:
        """The hashes of the images and of each subject's data."""
        pictures = self.scene.pictures
        subjects = {x.name: x.digest for x in self.subjects}
        return {"images": pictures and pictures.digest, "subjects": subjects}


def experiment_of(options: EncodeOptions) -> Experiment:
    """Read the images, the models' files and the responses, and match them with each other."""
    if options.folds and options.test_images is not None:
        raise InputError("Give either --folds or --test-images.")
    if options.dataset is None and any(as_list(getattr(options, x)) for x in _OWN_DATA):
        return _of_user(options)
    name = choose("dataset", options.dataset or DEFAULT_DATASET, entries := catalogue.recordings())
    entry, study = entries[name], _recording(name, options)
    window = options.contrast_window or entry.contrast_window
    maps = options.part(MapSettings, radius=entry.radius, contrast_window=window)
    models = candidates_of(options, study.images, maps)
    is_test = np.arange(len(study.images)) >= study.n_training if study.n_training else None
    subjects = map(Recorded.of_subject, study.subjects)
    experiment = _split(options, study.images, maps, models, subjects, entry.units, is_test)
    caveats = [entry.caveat, *experiment.caveats]
    return replace(experiment, dataset=name, length_unit=entry.length_unit, caveats=caveats)


def _recording(name: str, options: EncodeOptions) -> Study:
    extra = [f"--{x}" for x in _OWN_DATA if as_list(getattr(options, x))]
    if _reads_prfs(options):
        extra.append("--prfs")
    if extra:
        raise InputError(f"--dataset {name} brings its own data. Leave out {listing(extra)}.")
    subject = None if options.subject is None else str(options.subject)
    study = load_recording(name, subject, options.progress)
    if estimates_prfs(options.prfs):
        return replace(study, subjects=[replace(x, prfs=None) for x in study.subjects])
    return study


def _reads_prfs(options: EncodeOptions) -> bool:
    return bool(as_list(options.prfs)) and not estimates_prfs(options.prfs)


def _of_user(options: EncodeOptions) -> Experiment:
    pictures = None if options.images is None else load_images(options.images)
    maps = options.part(MapSettings)
    models = candidates_of(options, pictures, maps)
    if not as_list(options.responses):
        raise InputError("Your own data needs --responses too.")
    people = find_participants(options.responses, options.conditions, options.mask)
    if not pictures:
        labels = labels_of_rows(people[0], models.orders, len(models.labels))
        models = replace(models, labels=labels or models.labels)
    return _split(options, pictures, maps, models, _read(people, models.labels, options), "voxels")


def _read(
    people: list[Participant], labels: tuple[str, ...], options: EncodeOptions
) -> Iterator[Recorded]:
    """Read one person at a time, so that only one's responses are in memory."""
    fits = list[Any]([None] * len(people))
    if _reads_prfs(options):
        if not options.radius:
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


def _split(
    options: EncodeOptions,
    pictures: Images | None,
    maps: MapSettings,
    models: Candidates,
    subjects: Iterator[Recorded],
    units: str,
    usual_test: np.ndarray | None = None,
) -> Experiment:
    """Split each subject's images. `usual_test` marks a data set's own test images."""
    labels, is_test = models.labels, None if options.folds else usual_test
    if options.test_images is not None:
        is_test = named_images(options.test_images, labels)
    scene = Scene(labels, pictures, aspect_of(pictures))
    scheme = Scheme(
        labels=labels,
        order=np.array(sorted(range(len(labels)), key=lambda k: natural_key(labels[k]))),
        originals=pictures.first_copies() if pictures else np.arange(len(labels)),
        lookalikes=lookalikes({name: x.source for name, x in models.by_name.items()}, scene),
        is_test=is_test,
        n_folds=options.folds,
        seed=options.seed,
        shuffle=options.shuffle,
        rois=[*map(str, as_list(options.roi))],
        radius=maps.radius,
        units=units,
    )
    keep, ready = Scratch(_RESPONSES_IN_MEMORY).keep, []
    for subject in subjects:
        with about(subject.name):
            ready.append(prepared(subject, scheme, keep))
    if pictures and any(x.voxelwise.prfs is not None for x in ready):
        check_shapes(pictures)

    order = f"Taken to be in the order {listing(labels, 4)}: {listing(models.by_position, 4)}."
    notes = [order, *scheme.notes] if models.by_position else scheme.notes
    for note, names in grouped((note, x.name) for x in ready for note in x.notes).items():
        notes.append(note if len(names) == len(ready) else f"{listing(names)}: {note}")
    shuffled = ["The responses were shuffled over images, as a control."] if options.shuffle else []
    seen = np.unique(np.concatenate([x.voxelwise.images for x in ready]))
    return Experiment(
        dataset=None,
        units=units,
        length_unit="°" if maps.radius else " half-widths",
        maps=maps,
        scene=scene,
        rows=scheme.order[seen].tolist(),
        subjects=[x.among(seen) for x in ready],
        candidates=models.by_name,
        notes=notes,
        caveats=[*models.caveats, *shuffled],
    )
