"""The steps of `neurocomp searchlight`."""

import numpy as np

from neurocomp.brains.trials import trials_of
from neurocomp.commands.searchlight import SearchlightOptions
from neurocomp.commands.searchlight.result import ScoreMap, SearchlightResult
from neurocomp.commands.shared.cluster import connect
from neurocomp.commands.shared.provenance import provenance
from neurocomp.commands.shared.released import map_stems
from neurocomp.datasets.choosing import stimuli_of
from neurocomp.errors import InputError, listing
from neurocomp.formats.responses.participants import find_participants
from neurocomp.labelled.alignment import align
from neurocomp.labelled.grids import Volume
from neurocomp.labelled.rdms import RDMs
from neurocomp.models.collection import Models
from neurocomp.models.naming import caveats_of
from neurocomp.rsa.comparators import METRICS, default_metric, metric_name
from neurocomp.rsa.entries import require_testable
from neurocomp.rsa.searchlight import searchlight, sphere
from neurocomp.storage.cache import digest
from neurocomp.storage.result_folder import ResultFolder

_BRAIN = "the responses"


def run(options: SearchlightOptions, out: ResultFolder | None) -> SearchlightResult:
    """Read one subject's responses, compute the models' RDMs, and score every sphere."""
    radius, min_voxels, progress = options.radius, options.min_voxels, options.progress
    metric = options.metric and metric_name(options.metric)
    (models := Models.of(options)).require_some()
    given = options.images is not None or options.dataset is not None
    pictures = stimuli_of(options.images, options.dataset, progress) if given else None
    models.require_images(pictures)
    if options.responses is None:
        raise InputError("Give the responses to map: --responses FILE.")
    participant, *others = find_participants(options.responses, options.conditions, options.mask)
    if others:
        raise InputError(
            "A searchlight maps one subject, and these responses are of "
            f"{listing(x.name for x in [participant, *others])}. Run it for each, or name the "
            "files of one subject's runs as in run-1."
        )
    patterns = participant.patterns(pictures, participant.mask())
    if not (place := patterns.responses.place) or not isinstance(grid := place.grid, Volume):
        raise InputError("A searchlight needs volumes: NIfTI, or what `neurocomp glm` made of it.")
    if len(steps := sphere(grid.matrix, radius)) < max(min_voxels, 3):
        raise InputError(
            f"A sphere of {radius:g} mm holds only {len(steps)} voxels. Raise --radius."
        )
    trials = trials_of(patterns, options.brain_distance)
    responses, distances = trials.responses, trials.distances
    place, n_images = responses.place, distances.shown.max().item() + 1
    assert place
    metric = metric or default_metric(distances.name)

    # An RDM that numbers the responses' pairs shows, once aligned, where each pair went.
    numbered = np.arange(len(distances.present), dtype=float)[None]
    names, ready = models.read(n_images, pictures)
    if out:
        out.reserve(f"maps/{x}.nii.gz" for x in map_stems([*(models.each_seed(names) | ready)]))
    aligned, by_position = align(
        {_BRAIN: RDMs(numbered, ("1",), patterns.labels)} | ready, pictures
    )
    order, pairs = aligned[_BRAIN].labels or (), aligned.pop(_BRAIN).values[0].argsort()
    ijk, scores = np.transpose(np.unravel_index(place.index, grid.shape)), np.empty((0, 0))
    with connect(options.cluster) as workers:
        computed, history = models.compute(names, pictures, order, progress)
        rdms = computed | {name: x for name, x in aligned.items() if name not in names}
        ordered = {name: x.values[:, pairs] for name, x in rdms.items()}
        values = np.vstack([*ordered.values()])
        require_testable(ordered, distances.present & ~np.isnan(values).any(axis=0))
        if len(ijk):
            data = responses.values, responses.noise, distances
            how = values, METRICS[metric], min_voxels
            scores = searchlight(*data, ijk, steps, *how, progress, workers.map)
    if not np.isfinite(scores).any():
        raise InputError(f"No sphere has {min_voxels} voxels with responses. See --min-voxels.")
    mm = np.column_stack([ijk, np.ones(len(ijk))]) @ grid.matrix[:3].T
    titles = [(name, layer) for name, x in rdms.items() for layer in x.names]
    notes = [*trials.notes]
    if n_lost := patterns.responses.values.shape[1] - len(ijk):
        notes.append(f"Voxels that are left out for missing values: {n_lost}.")
    if distances.crossnobis and METRICS[metric].uses_ranks:
        notes.append(
            "Ranks are biased by the skewed noise of cross-validated distances. Do not test this "
            "map against zero: the default, Pearson r, is the one for that."
        )
    if by_position:
        notes.append(f"Taken to be in the order {listing(order, 4)}: {listing(by_position, 4)}.")
    return SearchlightResult(
        metric=metric,
        brain_distance=distances.name,
        radius=radius,
        sphere_voxels=len(steps),
        n_images=n_images,
        n_spheres=int(np.isfinite(scores[0]).sum()),
        maps=[
            ScoreMap(
                *title, np.nanmax(row), tuple(mm[np.nanargmax(row)].tolist()), np.nanmedian(row)
            )
            for title, row in zip(titles, scores, strict=True)
        ],
        notes=notes,
        caveats=caveats_of(models.computed),
        provenance=provenance(
            seed=options.seed,
            brain_methods=distances.methods,
            hashes={"responses": digest(responses.values), "rdms": digest(values)},
            **history,
        ),
        scores=scores,
        place=place,
    )
