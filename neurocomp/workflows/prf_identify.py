"""`neurocomp prf-identify`: which image was seen, from maps and pRFs (thesis chapter 8)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from neurocomp.data.cache import digest
from neurocomp.data.images import ImageSource
from neurocomp.data.result_folder import ResultFolder
from neurocomp.data.sources import as_list
from neurocomp.data.studies import Study
from neurocomp.data.subjects import distinct
from neurocomp.errors import InputError, choose, listing, require_positive
from neurocomp.prf.estimation import candidate_prfs
from neurocomp.prf.folds import assign_folds
from neurocomp.prf.identification import MIN_VOXELS, from_correlations, is_constant
from neurocomp.prf.protocols import Estimated, Match, match
from neurocomp.progress import Progress, silent
from neurocomp.rsa.comparators import compare
from neurocomp.salience.maps import Map, MapSource, resolve_map
from neurocomp.salience.settings import MapSettings
from neurocomp.stats.threads import thread_map
from neurocomp.workflows import inputs, studies
from neurocomp.workflows.inputs import Several
from neurocomp.workflows.prf_models import check_shapes, normalization, predictions
from neurocomp.workflows.prf_results import AreaResult, IdentifyResult
from neurocomp.workflows.provenance import provenance
from neurocomp.workflows.selection import Area, select_areas, too_few

DEFAULT_MAPS = ("contrast", "icf", "deepgaze")
MAX_PERMUTATIONS = 1_000_000
_MANY_IMAGES = 500  # beyond this, a result keeps smaller thumbnails and no stimuli


def run_prf_identify(
    map: Several[MapSource] = None,
    *,
    roi: str | Sequence[str] | None = None,
    dataset: str | None = None,
    subject: str | int | None = None,
    images: ImageSource | None = None,
    responses: Any = None,
    prfs: Any = None,
    radius: float | None = None,
    conditions: Any = None,
    mask: Any = None,
    convention: str | None = None,
    degrees_per_pixel: float | None = None,
    normalize: str | None = None,
    map_scale: str | None = None,
    min_eccentricity: float | None = None,
    max_eccentricity: float | None = None,
    min_r2: float | None = None,
    positive: bool | None = None,
    permutations: int = 10_000,
    shuffle: bool = False,
    seed: int = 0,
    contrast_window: float | None = None,
    pixels_per_degree: float | None = None,
    center_bias: bool = False,
    precision: str = "fp32",
    device: str = "auto",
    cache: bool = True,
    progress: Progress = silent,
    out: ResultFolder | None = None,
) -> IdentifyResult:
    """Identify the image seen, for every map, area and subject.

    The options are those of `neurocomp prf-identify --help`. `responses` and `prfs` also take
    DataFrames and arrays, and a list of them with one for each subject. `prfs="estimate"` estimates
    them from some of the images, and identifies the others.
    """
    normalize = normalize and normalization(normalize)
    require_positive(radius=radius, contrast_window=contrast_window)
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")
    if not 1 <= permutations <= MAX_PERMUTATIONS:
        raise InputError(f"permutations must be 1 to {MAX_PERMUTATIONS:,}, not {permutations}.")
    own = studies.OwnData(
        images, responses, prfs, radius, conditions, mask, convention, degrees_per_pixel
    )
    design = studies.design(
        dataset, None if subject is None else str(subject), own, seed, cache, progress
    )
    in_degrees = (contrast_window, min_eccentricity, max_eccentricity)
    if design.is_own and radius is None and any(x is not None for x in in_degrees):
        raise InputError(
            "--contrast-window and the limits of eccentricity are in degrees, so they need "
            "--radius: half your images' width in degrees."
        )
    normalize = normalize or design.normalize
    study = _shuffled(design.study, seed) if shuffle else design.study
    rules = design.rules.changed(
        min_eccentricity=min_eccentricity,
        max_eccentricity=max_eccentricity,
        min_r2=min_r2,
        positive=positive,
    )
    map_scale = choose("map scale", map_scale or design.map_scale, ("sum", "peak"))
    window = contrast_window or design.contrast_window
    settings = MapSettings.checked(
        pixels_per_degree, study.radius, window, center_bias, precision, device, cache
    )
    maps = _maps(map, settings)
    labels = study.images.labels[study.n_training :]
    if len(labels) < 2:
        raise InputError("Identification needs at least 2 images.")
    check_shapes(study.images)
    is_large = len(labels) > _MANY_IMAGES
    if out and not (design.is_own or is_large):
        out.reserve(f"prepared_stimuli/{label}.png" for label in study.images.labels)
    folds = np.zeros(len(labels), int)
    if design.protocol == "folds":
        folds = assign_folds(study.images.digests, seed)
    hashes = {x.name: x.fingerprint(study.images) for x in maps}

    rois, notes = [*(str(x) for x in as_list(roi))], [*study.notes]
    skipped: list[str] = []
    units = study.subjects[0].units

    def usable(title: str, n_voxels: int, removed: dict[str, int]) -> bool:
        """An area without voxels is an error if it was asked for, and is otherwise left out."""
        if n_voxels < MIN_VOXELS:
            skipped.append(too_few(title, n_voxels, removed, rules, units))
            if rois:
                raise InputError(skipped[-1])
        return n_voxels >= MIN_VOXELS

    areas = select_areas(study.subjects, rois, rules)
    areas = [area for area in areas if usable(area.title, len(area.voxels), area.removed)]
    known = [x.subject.prfs[:3, x.voxels] for x in areas if x.subject.prfs is not None]
    width, height = study.images.sizes[0]
    prfs = np.hstack(known) if known else candidate_prfs(study.radius, height / width)
    results = []
    for one in maps if areas else []:
        predicted = predictions(one, study.images, prfs, progress, map_scale)
        if blank := [*compress(study.images.labels, is_constant(predicted, axis=1))]:
            notes.append(f"{one.name} predicts no pattern for {listing(blank, 6)}, as if blank.")
        by_area = _matches(predicted, prfs, areas, study, folds, normalize == "voxel")
        for area, matches, removed in by_area:
            n_voxels = len(area.voxels) - sum(removed.values())
            if usable(f"With {one.name}, {area.title}", n_voxels, removed):
                trials = [(x.r, x.shown) for x in matches]
                results.append(
                    AreaResult(
                        **vars(from_correlations(trials, folds, permutations, seed)),
                        map=one.name,
                        roi=area.name,
                        subject=area.subject.name,
                        n_voxels=n_voxels,
                        removed=area.removed | removed,
                        rsa_tau_a=_mean_tau_a(matches),
                    )
                )
    if not results:
        raise InputError("\n".join(skipped[:6]))

    if undecided := [x for k, x in enumerate(labels) if any(row.ties[k] for row in results)]:
        notes.append(
            f"A trial that no image wins outright counts as wrong: {listing(undecided, 6)}."
        )
    caveats = [*design.caveats, *(x.caveat for x in maps if x.caveat)]
    caveats += ["The responses were shuffled over images, as a control."] * shuffle
    data = {x.name: digest(x.responses, x.prfs, x.rois) for x in design.study.subjects}
    thumbnail = partial(study.images.thumbnail, side=56 if is_large else 128)
    return IdentifyResult(
        dataset=design.dataset,
        simulated=design.dataset == studies.SIMULATED and not design.is_own,
        n_images=len(labels),
        chance=len(np.unique(folds)) / len(labels),
        normalize=normalize,
        map_scale=map_scale,
        maps=tuple(dict.fromkeys(row.map for row in results)),
        rois=tuple(dict.fromkeys(row.roi for row in results)),
        subjects=tuple(dict.fromkeys(row.subject for row in results)),
        images=labels,
        rules=rules,
        results=results,
        notes=notes + skipped,
        caveats=caveats,
        provenance=provenance(
            seed=seed,
            permutations=permutations,
            shuffle=shuffle,
            estimated_prfs=not known,
            settings=settings,
            hashes={"images": study.images.digest, "subjects": data, "maps": hashes},
        ),
        stimuli=None if design.is_own or is_large else study.images,
        examples=_examples(study, maps),
        thumbnails=[*thread_map(thumbnail, range(study.n_training, len(study.images)))],
        units=units,
        folds=tuple((folds + 1).tolist()) if folds.any() else (),
    )


def _maps(sources: Several[MapSource], settings: MapSettings) -> list[Map]:
    def load(source: MapSource) -> tuple[str, Map]:
        return (found := resolve_map(source, settings)).name, found

    named = inputs.named(sources or DEFAULT_MAPS, load)
    names = distinct([name for name, _ in named])
    return [replace(found, name=name) for name, (_, found) in zip(names, named, strict=True)]


def _matches(
    predicted: np.ndarray,
    prfs: np.ndarray,
    areas: list[Area],
    study: Study,
    folds: np.ndarray,
    normalize: bool,
) -> Iterator[tuple[Area, list[Match], dict[str, int]]]:
    """Each area's correlations in each fold, and the voxels removed once pRFs were estimated."""
    first = 0
    for area in areas:
        measured, shown = area.subject.responses[:, area.voxels], area.subject.shown
        if area.subject.prfs is not None:
            columns = predicted[:, first : (first := first + len(area.voxels))]
            yield area, [match(measured, columns, shown, normalize)], {}
            continue
        data = Estimated(measured, shown, prfs, predicted, area.rules, normalize)
        if folds.any():
            yield area, *data.cross_validate(folds)
        else:
            whole, removed = data.hold_out(n) if (n := study.n_training) else data.leave_one_out()
            yield area, [whole], removed


def _mean_tau_a(matches: list[Match]) -> float:
    """τ_A between measured and predicted RDMs, as a mean over the folds of 3 images or more."""
    scores = [compare(*x.rdms).item() for x in matches if x.r.shape[1] > 2]
    return float(np.mean(scores)) if scores else np.nan


def _shuffled(study: Study, seed: int) -> Study:
    """The responses to each identified image are given to another, all its trials together."""
    rng, order = np.random.default_rng(seed), np.arange(len(study.images))
    rng.shuffle(order[study.n_training :])
    return replace(study, subjects=[replace(x, shown=order[x.shown]) for x in study.subjects])


def _examples(study: Study, maps: list[Map]) -> dict[str, dict[str, np.ndarray]]:
    """Three of the identified images, each with its maps."""
    rows = np.unique(np.linspace(study.n_training, len(study.images) - 1, 5).astype(int)[1:4])
    some = study.images.subset(rows.tolist())
    found = {label: {"": np.asarray(some.picture(k))} for k, label in enumerate(some.labels)}
    for one in maps:
        for label, density in zip(some.labels, one.densities(some), strict=True):
            found[label][one.name] = density
    return found
