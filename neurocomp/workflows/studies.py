"""From the options of `neurocomp prf-identify` to a study, and the rules that suit it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from PIL import Image

from neurocomp.data import catalogue, thesis_stimuli
from neurocomp.data.cache import cached, code_digest, digest
from neurocomp.data.conventions import DEFAULT
from neurocomp.data.images import Images, ImageSource, load_images
from neurocomp.data.masks import load_mask
from neurocomp.data.prfs import load_prfs
from neurocomp.data.recordings import load_recording
from neurocomp.data.studies import Study, Subject, own_subject
from neurocomp.errors import InputError, choose, listing
from neurocomp.prf import simulation
from neurocomp.prf.selection import Rules
from neurocomp.progress import Progress
from neurocomp.workflows import inputs

SIMULATED = "simulated"
SIMULATED_CAVEAT = "The responses and pRFs are simulated. They are no evidence about the brain."
MAX_SIMULATED_IMAGES = 500
_DEFAULT_CROPS = "samples45"
_OBSERVERS = ("simulated 1", "simulated 2")
_ENERGY_SIZE = 256  # pixels, which resolve the highest frequency threefold
_THESIS_RULES = Rules(min_eccentricity=0.5, max_eccentricity=4.5, min_r2=0.55, positive=True)


@dataclass(frozen=True)
class Design:
    dataset: str
    study: Study
    rules: Rules
    contrast_window: float | None = None
    map_scale: str = "sum"
    is_own: bool = False
    caveats: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class OwnData:
    """The options that describe a user's study. The first four are needed."""

    images: ImageSource | None
    responses: Any
    prfs: Any
    radius: float | None
    conditions: Any
    mask: Any
    convention: str | None
    degrees_per_pixel: float | None


def design(dataset: str | None, own: OwnData, seed: int, cache: bool, progress: Progress) -> Design:
    images = own.images
    given = [name.replace("_", "-") for name, value in vars(own).items() if inputs.as_list(value)]
    crops = isinstance(images, str) and images.casefold() in catalogue.crops()
    if dataset is None and given and not (given == ["images"] and crops):
        if missing := [f"--{name}" for name in [*vars(own)][:4] if name not in given]:
            hint = " To simulate responses to them: --dataset simulated." * (given == ["images"])
            raise InputError(f"Your own data needs {listing(missing)} too.{hint}")
        assert images is not None
        return _own(_stimuli(images, progress), own)

    recordings = catalogue.recordings()
    name = choose("dataset", dataset or SIMULATED, [SIMULATED, *recordings])
    if extra := [f"--{x}" for x in given if x != "images" or name != SIMULATED]:
        raise InputError(f"--dataset {name} brings its own data. Leave out {listing(extra)}.")
    if name == SIMULATED:
        pictures = _stimuli(_DEFAULT_CROPS if images is None else images, progress)
        if len(pictures) > MAX_SIMULATED_IMAGES:
            raise InputError(f"At most {MAX_SIMULATED_IMAGES} images can be simulated.")
        pictures = pictures if crops or images is None else thesis_stimuli.in_aperture(pictures)
        study = _simulated(pictures, seed, cache, progress)
        return Design(name, study, _THESIS_RULES, caveats=[SIMULATED_CAVEAT])
    entry = recordings[name]
    rules = Rules(0, 2 * entry.radius, entry.min_r2, positive=False)
    study = load_recording(name, entry, progress)
    return Design(
        name, study, rules, entry.contrast_window, entry.map_scale, caveats=[entry.caveat]
    )


def _stimuli(images: ImageSource, progress: Progress) -> Images:
    if isinstance(images, str) and (entry := catalogue.crops().get(images.casefold())):
        return thesis_stimuli.from_catalogue(entry, progress)
    return load_images(images)


def _own(images: Images, own: OwnData) -> Design:
    """A subject for each source of responses, with the pRFs in the same place or of that name."""
    assert own.radius
    sources, subjects, notes = inputs.subjects(own.responses), [], []
    for (name, responses), conditions, fits, mask in zip(
        sources.items(),
        inputs.for_each(own.conditions, sources, "--conditions"),
        inputs.for_each(own.prfs, sources, "--prfs", shared=False),
        inputs.for_each(own.mask, sources, "--mask"),
        strict=True,
    ):
        prfs = load_prfs(fits, own.convention or DEFAULT, own.degrees_per_pixel)
        areas = None if mask is None else load_mask(mask)
        subject, assumed = own_subject(name, images, responses, conditions, prfs, areas)
        if subject.is_centred:
            assumed.append("Each voxel's mean response is about 0, so its sign selects nothing.")
        subjects.append(subject)
        notes += [f"{name}: {note}" if len(sources) > 1 else note for note in assumed]

    scale = own.radius / thesis_stimuli.RADIUS
    rules = replace(
        _THESIS_RULES,
        min_eccentricity=scale * _THESIS_RULES.min_eccentricity,
        max_eccentricity=scale * _THESIS_RULES.max_eccentricity,
    )
    study = Study(images, own.radius, subjects, 0, notes)
    return Design(listing(sources, 3), study, rules, is_own=True)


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

    key = digest(code_digest(("prf", "workflows"), ("numpy", "scipy")), images.digest, seed)
    rois = tuple(area for area, (n, _) in simulation.AREAS.items() for _ in range(n))
    subjects = [
        Subject(name, values[4:], np.arange(len(images)), rois, values[:4])
        for name, values in zip(_OBSERVERS, cached(key, str, compute, cache)[1], strict=True)
    ]
    return Study(images, thesis_stimuli.RADIUS, subjects)
