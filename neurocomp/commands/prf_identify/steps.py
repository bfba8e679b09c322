"""The steps of `neurocomp prf-identify`."""

from dataclasses import fields
from functools import partial
from itertools import compress

import numpy as np

from neurocomp.brains.designs import SIMULATED, OwnData, design_of_study
from neurocomp.brains.matching import matches_by_area, mean_tau_a, shuffled
from neurocomp.brains.selection import select_areas, too_few
from neurocomp.commands.prf_identify import IdentifyOptions
from neurocomp.commands.prf_identify.result import AreaResult, IdentifyResult
from neurocomp.commands.shared.provenance import provenance
from neurocomp.errors import InputError, listing
from neurocomp.labelled.sources import as_list
from neurocomp.labelled.studies import Study
from neurocomp.models.prf_models import check_shapes, predictions
from neurocomp.prf.estimation import candidate_prfs
from neurocomp.prf.folds import assign_folds
from neurocomp.prf.identification import MIN_VOXELS, from_correlations, is_constant
from neurocomp.salience.maps import Map, resolve_maps
from neurocomp.salience.settings import MapSettings
from neurocomp.stats.threads import thread_map
from neurocomp.storage.cache import digest
from neurocomp.storage.result_folder import ResultFolder

DEFAULT_MAPS = ("contrast", "icf", "deepgaze")
_MANY_IMAGES = 500  # beyond this, a result keeps smaller thumbnails and no stimuli


def run(options: IdentifyOptions, out: ResultFolder | None) -> IdentifyResult:
    """Select each area's voxels, predict them from each map, and identify the images."""
    seed, progress = options.seed, options.progress
    data = OwnData(*(getattr(options, x.name) for x in fields(OwnData)))
    design = design_of_study(options.dataset, options.subject, data, seed, options.cache, progress)
    in_degrees = (options.contrast_window, options.min_eccentricity, options.max_eccentricity)
    if design.is_own and options.radius is None and any(x is not None for x in in_degrees):
        raise InputError(
            "--contrast-window and the limits of eccentricity are in degrees, so they need "
            "--radius: half your images' width in degrees."
        )
    normalize = options.normalize or design.normalize
    study = shuffled(design.study, seed) if options.shuffle else design.study
    rules = design.rules.changed(
        min_eccentricity=options.min_eccentricity,
        max_eccentricity=options.max_eccentricity,
        min_r2=options.min_r2,
        positive=options.positive,
    )
    map_scale = options.map_scale or design.map_scale
    window = options.contrast_window or design.contrast_window
    settings = options.part(MapSettings, radius=study.radius, contrast_window=window)
    maps = resolve_maps(options.map or DEFAULT_MAPS, settings)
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

    rois, notes = [*(str(x) for x in as_list(options.roi))], [*study.notes]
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
        by_area = matches_by_area(predicted, prfs, areas, study, folds, normalize == "voxel")
        for area, matches, removed in by_area:
            n_voxels = len(area.voxels) - sum(removed.values())
            if usable(f"With {one.name}, {area.title}", n_voxels, removed):
                trials = [(x.r, x.shown) for x in matches]
                results.append(
                    AreaResult(
                        **vars(from_correlations(trials, folds, options.permutations, seed)),
                        map=one.name,
                        roi=area.name,
                        subject=area.subject.name,
                        n_voxels=n_voxels,
                        removed=area.removed | removed,
                        rsa_tau_a=mean_tau_a(matches, options.cache),
                    )
                )
    if not results:
        raise InputError("\n".join(skipped[:6]))

    if undecided := [x for k, x in enumerate(labels) if any(row.ties[k] for row in results)]:
        notes.append(
            f"A trial that no image wins outright counts as wrong: {listing(undecided, 6)}."
        )
    caveats = [*design.caveats, *(x.caveat for x in maps if x.caveat)]
    if options.shuffle:
        caveats.append("The responses were shuffled over images, as a control.")
    subjects = {x.name: digest(x.responses, x.prfs, x.rois) for x in design.study.subjects}
    thumbnail = partial(study.images.thumbnail, side=56 if is_large else 128)
    return IdentifyResult(
        dataset=design.dataset,
        simulated=design.dataset == SIMULATED and not design.is_own,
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
            permutations=options.permutations,
            shuffle=options.shuffle,
            estimated_prfs=not known,
            settings=settings,
            hashes={"images": study.images.digest, "subjects": subjects, "maps": hashes},
        ),
        stimuli=None if design.is_own or is_large else study.images,
        examples=_examples(study, maps),
        thumbnails=[*thread_map(thumbnail, range(study.n_training, len(study.images)))],
        units=units,
        folds=tuple((folds + 1).tolist()) if folds.any() else (),
    )


def _examples(study: Study, maps: list[Map]) -> dict[str, dict[str, np.ndarray]]:
    """Three of the identified images, each with its maps."""
    rows = np.unique(np.linspace(study.n_training, len(study.images) - 1, 5).astype(int)[1:4])
    some = study.images.subset(rows.tolist())
    examples = {label: {"": np.asarray(some.picture(k))} for k, label in enumerate(some.labels)}
    for one in maps:
        for label, density in zip(some.labels, one.densities(some), strict=True):
            examples[label][one.name] = density
    return examples
