"""From the options of `neurocomp prf-identify` to a study, and the rules that suit it."""

import os
import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from PIL import Image

from neurocomp.data import catalogue, thesis_stimuli
from neurocomp.data.arrays import split_name
from neurocomp.data.cache import cached, code_digest, digest
from neurocomp.data.images import Images, ImageSource, load_images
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


def design(
    dataset: str | None,
    images: ImageSource | None,
    responses: Any,
    prfs: Any,
    radius: float | None,
    seed: int,
    cache: bool,
    progress: Progress,
) -> Design:
    own = {"images": images, "responses": responses, "prfs": prfs, "radius": radius}
    given = [name for name, value in own.items() if value is not None]
    crops = isinstance(images, str) and images.casefold() in catalogue.crops()
    if dataset is None and given and not (given == ["images"] and crops):
        if missing := [f"--{name}" for name in own if name not in given]:
            hint = " To simulate responses to them: --dataset simulated." * (given == ["images"])
            raise InputError(f"Your own data needs {listing(missing)} too.{hint}")
        assert images is not None and radius is not None
        return _own(_stimuli(images, progress), responses, prfs, radius)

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


def _own(images: Images, responses: Any, prfs: Any, radius: float) -> Design:
    """A subject for each source of responses, with the pRFs in the same place or of that name."""
    named = inputs.named(responses, lambda source: (_subject_name(source), source))
    names = inputs.distinct([name for name, _ in named])
    if isinstance(responses, dict) and isinstance(prfs, dict) and responses.keys() == prfs.keys():
        prfs = [prfs[name] for name in responses]
    if len(fits := inputs.as_list(prfs)) != len(names):
        raise InputError(
            f"Give --prfs once for each --responses, not {len(fits)} for {len(names)}."
        )
    subjects, notes = [], []
    for name, (_, source), fit in zip(names, named, fits, strict=True):
        subject, assumed = own_subject(name, images, source, fit)
        subjects.append(subject)
        notes += [f"{name}: {note}" if len(names) > 1 else note for note in assumed]

    scale = radius / thesis_stimuli.RADIUS
    rules = replace(
        _THESIS_RULES,
        min_eccentricity=scale * _THESIS_RULES.min_eccentricity,
        max_eccentricity=scale * _THESIS_RULES.max_eccentricity,
        positive=not any(_is_centred(subject.responses) for subject in subjects),
    )
    if not rules.positive:
        notes.append("The responses have a mean of 0 in each voxel, so their sign selects nothing.")
    return Design(listing(names, 3), Study(images, radius, subjects, 0, notes), rules, is_own=True)


def _subject_name(source: Any) -> str:
    if not isinstance(source, str | os.PathLike):
        return "subject"
    path, variable = split_name(source)
    folder = path.resolve().parent.name
    name = folder if re.match(r"sub(ject)?[-_]?\d", folder, re.IGNORECASE) else path.stem
    return f"{name}:{variable}" if variable else name


def _is_centred(responses: np.ndarray) -> bool:
    """Whether each voxel was z-scored or centred, so that the sign of its mean is rounding."""
    values = responses[:, np.isfinite(responses).all(axis=0)]
    mean, sd = values.mean(axis=0), values.std(axis=0)
    return bool(sd.any() and np.mean(np.abs(mean[sd > 0]) < 0.005 * sd[sd > 0]) > 0.9)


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
