"""From the options of `neurocomp prf-identify` to a study, and the rules that suit it."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from neurocomp.brains.subjects import own_subject
from neurocomp.datasets import catalogue, thesis_stimuli
from neurocomp.datasets.recordings import load_recording
from neurocomp.errors import InputError, choose, listing
from neurocomp.formats.prfs.conventions import DEFAULT
from neurocomp.formats.prfs.reading import load_prfs
from neurocomp.formats.responses.participants import find_participants, prfs_for_each
from neurocomp.labelled.images import Images, load_images
from neurocomp.labelled.sources import as_list
from neurocomp.labelled.studies import Study, Subject
from neurocomp.options.types import ImageSource
from neurocomp.prf import simulation
from neurocomp.prf.selection import Rules
from neurocomp.progress import Progress
from neurocomp.salience.settings import CONTRAST_WINDOW
from neurocomp.storage.cache import cache_key, cached

SIMULATED = "simulated"
ESTIMATE = "estimate"  # as --prfs
SIMULATED_CAVEAT = "The responses and pRFs are simulated. They are no evidence about the brain."
MAX_SIMULATED_IMAGES = 500
_DEFAULT_CROPS = "samples45"
_OBSERVERS = ("simulated 1", "simulated 2")
_ENERGY_SIZE = 256  # pixels, which resolve the highest frequency threefold
_THESIS_RULES = Rules(min_eccentricity=0.5, max_eccentricity=4.5, min_r2=0.55, positive=True)
# Images explain little of a voxel's variance, and how little varies with the data. So estimated
# pRFs are ranked by it, and not held to a threshold.
_BEST_VOXELS = 500
_HALF_WIDTHS = " half-widths"


@dataclass(frozen=True)
class Design:
    dataset: str
    study: Study
    rules: Rules
    contrast_window: float | None = None
    map_scale: str = "sum"
    is_own: bool = False
    caveats: list[str] = field(default_factory=list)
    protocol: str = "measured pRFs"  # as in `catalogue.Recording`
    normalize: str = "none"


@dataclass(frozen=True)
class OwnData:
    """The options that describe a user's study. Most have a meaning only for that."""

    images: ImageSource | None
    responses: Any
    prfs: Any
    radius: float | None
    conditions: Any
    mask: Any
    convention: str | None
    degrees_per_pixel: float | None


def estimates_prfs(prfs: Any) -> bool:
    """Whether --prfs is the word `estimate`. A path, such as `./estimate`, is a file."""
    sources = [*prfs.values()] if isinstance(prfs, dict) else as_list(prfs)
    asked = [isinstance(source, str) and source.casefold() == ESTIMATE for source in sources]
    if any(asked) and not all(asked):
        raise InputError(
            "--prfs estimate holds for all subjects, so it cannot go with files of pRFs. "
            "Analyse those subjects apart. For a file of that name, write ./estimate."
        )
    return any(asked)


def design_of_study(
    dataset: str | None,
    subject: str | int | None,
    user_data: OwnData,
    seed: int,
    cache: bool,
    progress: Progress,
) -> Design:
    """The study that the options describe, of one `subject` if that is given."""
    subject = None if subject is None else str(subject)
    images, estimate = user_data.images, estimates_prfs(user_data.prfs)
    given = [name.replace("_", "-") for name, value in vars(user_data).items() if as_list(value)]
    if estimate:
        given.remove("prfs")
        if unused := [f"--{x}" for x in ("convention", "degrees-per-pixel") if x in given]:
            raise InputError(f"--prfs estimate reads no pRFs. Leave out {listing(unused)}.")
    crops = isinstance(images, str) and images.casefold() in catalogue.crops()
    recordings = catalogue.recordings()
    if dataset is None and (given or estimate) and not (given == ["images"] and crops):
        needed = ["images", "responses"] if estimate else ["images", "responses", "prfs", "radius"]
        if missing := [f"--{name}" for name in needed if name not in given]:
            raise InputError(f"Your own data needs {listing(missing)} too.{_hint(given, missing)}")
        assert images is not None
        chosen = _design_of_user(_stimuli(images, cache, progress), user_data)
    else:
        name = choose("dataset", dataset or SIMULATED, [SIMULATED, *recordings])
        if extra := [f"--{x}" for x in given if x != "images" or name != SIMULATED]:
            raise InputError(f"--dataset {name} brings its own data. Leave out {listing(extra)}.")
        if name == SIMULATED:
            chosen = _simulation(images, crops, seed, cache, progress)
        else:
            chosen = _recorded(name, recordings[name], subject, progress)

    if subject is not None:
        by_name = {x.name: x for x in chosen.study.subjects}
        only = by_name[choose("subject", subject, by_name)]
        chosen = replace(chosen, study=replace(chosen.study, subjects=[only]))
    return _estimating(chosen) if estimate and chosen.protocol == "measured pRFs" else chosen


def _hint(given: list[str], missing: list[str]) -> str:
    """The way out for a user who does not have what is missing."""
    if given == ["images"]:
        return " To simulate responses to them: --dataset simulated."
    return " Without measured pRFs: --prfs estimate." if "--prfs" in missing else ""


def _simulation(
    images: ImageSource | None, crops: bool, seed: int, cache: bool, progress: Progress
) -> Design:
    """Simulated observers. Images other than the catalogue's `crops` get the thesis's aperture."""
    pictures = _stimuli(_DEFAULT_CROPS if images is None else images, cache, progress)
    if len(pictures) > MAX_SIMULATED_IMAGES:
        raise InputError(f"At most {MAX_SIMULATED_IMAGES} images can be simulated.")
    pictures = pictures if crops or images is None else thesis_stimuli.in_aperture(pictures)
    study = _simulated(pictures, seed, cache, progress)
    return Design(SIMULATED, study, _THESIS_RULES, caveats=[SIMULATED_CAVEAT])


def _recorded(
    name: str, entry: catalogue.Recording, subject: str | None, progress: Progress
) -> Design:
    study = load_recording(name, subject, progress)
    if entry.protocol != "leave one out":  # which alone identifies single trials
        study = replace(study, subjects=[x.averaged() for x in study.subjects])
    return Design(
        name,
        study,
        Rules(0, 2 * entry.radius, entry.min_r2, positive=False, length_unit=entry.length_unit),
        entry.contrast_window,
        entry.map_scale,
        caveats=[entry.caveat],
        protocol=entry.protocol,
        normalize=entry.normalize,
    )


def _estimating(design: Design) -> Design:
    """The same study without pRFs, and with the defaults that suit estimated ones.

    A pRF says nothing of a voxel's baseline or gain, so each voxel is z-scored.
    """
    study = design.study
    width, height = study.images.sizes[0]
    everywhere = 2 * study.radius * max(1, height / width)
    rules = Rules(0, everywhere, 0, False, _BEST_VOXELS, design.rules.length_unit)
    study = replace(study, subjects=[replace(x, prfs=None) for x in study.subjects])
    return replace(design, study=study, rules=rules, protocol="folds", normalize="voxel")


def _stimuli(images: ImageSource, cache: bool, progress: Progress) -> Images:
    if isinstance(images, str) and (entry := catalogue.crops().get(images.casefold())):
        return thesis_stimuli.from_catalogue(entry, progress, cache)
    return load_images(images)


def _design_of_user(images: Images, user_data: OwnData) -> Design:
    """A user's study: each person's responses, with their pRFs."""
    estimate = estimates_prfs(user_data.prfs)
    people, subjects, notes = (
        find_participants(user_data.responses, user_data.conditions, user_data.mask),
        [],
        [],
    )
    sources = [person.name for person in people]
    read = partial(
        load_prfs,
        convention=user_data.convention or DEFAULT,
        degrees_per_pixel=user_data.degrees_per_pixel,
    )
    fits = [None] * len(people) if estimate else prfs_for_each(people, user_data.prfs, read)
    for name, person, prfs in zip(sources, people, fits, strict=True):
        subject, assumed = own_subject(person, images, prfs)
        if subject.is_centred and not estimate:
            assumed.append("Each voxel's mean response is about 0, so its sign selects nothing.")
        subjects.append(subject)
        notes += [f"{name}: {note}" if len(sources) > 1 else note for note in assumed]

    if user_data.radius is None:
        return _without_degrees(listing(sources, 3), Study(images, 1.0, subjects, 0, notes))
    scale = user_data.radius / thesis_stimuli.RADIUS
    rules = replace(
        _THESIS_RULES,
        min_eccentricity=scale * _THESIS_RULES.min_eccentricity,
        max_eccentricity=scale * _THESIS_RULES.max_eccentricity,
    )
    study = Study(images, user_data.radius, subjects, 0, notes)
    return Design(listing(sources, 3), study, rules, is_own=True)


def _without_degrees(name: str, study: Study) -> Design:
    """A user's study of unknown size, whose lengths are in half-widths of an image.

    Estimated pRFs scale with the image. So does the window of contrast here, as in the thesis.
    """
    window = round(CONTRAST_WINDOW / thesis_stimuli.RADIUS, 3)
    note = (
        "Without --radius, lengths are in half-widths of an image. The window of contrast is the "
        f"thesis's share of that, {window}."
    )
    study = replace(study, notes=[*study.notes, note])
    rules = replace(_THESIS_RULES, length_unit=_HALF_WIDTHS)
    return Design(name, study, rules, window, is_own=True)


def _simulated(images: Images, seed: int, cache: bool, progress: Progress) -> Study:
    def compute() -> tuple[str, np.ndarray]:
        progress(task := "Simulating observers", 0, 1)
        size, filter = (_ENERGY_SIZE, _ENERGY_SIZE), Image.Resampling.LANCZOS
        grey = [images.picture(k).convert("F").resize(size, filter) for k in range(len(images))]
        energy = simulation.oriented_energy(np.array(grey) / 255, thesis_stimuli.RADIUS)
        observers = [
            np.vstack(simulation.simulate_observer(energy, thesis_stimuli.RADIUS, rng))
            for rng in np.random.default_rng(seed).spawn(len(_OBSERVERS))
        ]
        progress(task, 1, 1)
        return SIMULATED, np.array(observers)

    key = cache_key(images.digest, seed)
    rois = tuple(area for area, (n, _) in simulation.AREAS.items() for _ in range(n))
    subjects = [
        Subject(name, values[4:], np.arange(len(images)), rois, values[:4])
        for name, values in zip(_OBSERVERS, cached(key, str, compute, cache)[1], strict=True)
    ]
    return Study(images, thesis_stimuli.RADIUS, subjects)
