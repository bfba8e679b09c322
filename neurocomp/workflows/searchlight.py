"""`neurocomp searchlight`: model RDMs against every sphere of a volume."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurocomp.data.alignment import align
from neurocomp.data.cache import digest
from neurocomp.data.grids import Volume, Voxels
from neurocomp.data.images import ImageSource
from neurocomp.data.participants import find_participants
from neurocomp.data.rdm_files import RDMSource
from neurocomp.data.rdms import RDMs
from neurocomp.data.result_folder import ResultFolder
from neurocomp.errors import InputError, listing, require_positive
from neurocomp.networks.settings import Settings
from neurocomp.networks.zoo import ModelSource
from neurocomp.progress import Progress, silent
from neurocomp.rsa.comparators import METRICS, default_metric, metric_name
from neurocomp.rsa.entries import require_testable
from neurocomp.rsa.searchlight import searchlight, sphere
from neurocomp.workflows import inputs
from neurocomp.workflows.cluster import connect
from neurocomp.workflows.inputs import Several
from neurocomp.workflows.models import Models
from neurocomp.workflows.provenance import provenance
from neurocomp.workflows.released import map_stems
from neurocomp.workflows.result import Result
from neurocomp.workflows.trials import checked_distance, trials_of

_BRAIN = "the responses"


@dataclass(frozen=True)
class ScoreMap:
    model: str
    layer: str
    peak: float  # picked on the data that score it, so it is optimistic
    peak_mm: tuple[float, ...]
    median: float


@dataclass(frozen=True, kw_only=True)
class SearchlightResult(Result):
    metric: str
    brain_distance: str
    radius: float  # mm
    sphere_voxels: int
    n_images: int
    n_spheres: int
    maps: list[ScoreMap]
    notes: list[str]
    caveats: list[str]
    provenance: dict[str, Any] = field(repr=False)
    scores: np.ndarray = field(repr=False)  # (maps, voxels)
    place: Voxels = field(repr=False)


def run_searchlight(
    responses: Any,
    *,
    model: "Several[ModelSource]" = None,
    model_rdms: Several[RDMSource] = None,
    separate: bool = False,
    conditions: Any = None,
    mask: Any = None,
    images: ImageSource | None = None,
    dataset: str | None = None,
    radius: float = 6,
    min_voxels: int = 7,
    metric: str | None = None,
    brain_distance: str | None = None,
    seed: int = 0,
    layers: str | Sequence[str] | None = None,
    distance: str = "correlation",
    center: str = "none",
    input_size: int | None = None,
    precision: str = "fp32",
    device: str = "auto",
    memory: float | None = None,
    batch_size: int | None = None,
    cache: bool = True,
    cluster: Any = None,
    progress: Progress = silent,
    out: ResultFolder | None = None,
) -> SearchlightResult:
    """A map of scores for each model RDM, in one subject. The options are those of its --help."""
    metric, brain_distance = metric and metric_name(metric), checked_distance(brain_distance)
    require_positive(radius=radius, min_voxels=min_voxels)
    settings = Settings.checked(
        layers, distance, input_size, precision, device, memory, batch_size, cache, center
    )
    models = Models.resolve(model, model_rdms, separate, settings, seed)
    given = images is not None or dataset is not None
    pictures = inputs.stimuli(images, dataset, progress) if given else None
    models.require_images(pictures)
    participant, *others = find_participants(responses, conditions, mask)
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
    trials = trials_of(patterns, brain_distance)
    responses, distances = trials.responses, trials.distances
    place, n_images = responses.place, distances.shown.max().item() + 1
    metric = metric or default_metric(distances.name)

    # An RDM that numbers the responses' pairs shows, once aligned, where each pair went.
    numbered = np.arange(len(distances.present), dtype=float)[None]
    names, ready = models.read(n_images)
    if out:
        out.reserve(f"maps/{x}.nii.gz" for x in map_stems([*models.each_seed(names), *ready]))
    aligned, by_position = align(
        {_BRAIN: RDMs(numbered, ("1",), patterns.labels)} | ready, pictures
    )
    order, pairs = aligned[_BRAIN].labels or (), aligned.pop(_BRAIN).values[0].argsort()
    ijk, scores = np.transpose(np.unravel_index(place.index, grid.shape)), np.empty((0, 0))
    with connect(cluster) as workers:
        computed, history = models.compute(names, pictures, progress)
        rdms = computed | aligned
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
        caveats=inputs.caveats(models.computed),
        provenance=provenance(
            seed=seed,
            brain_methods=distances.methods,
            hashes={"responses": digest(responses.values), "rdms": digest(values)},
            **history,
        ),
        scores=scores,
        place=place,
    )
