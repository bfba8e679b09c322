"""Subjects' response patterns as RDMs."""

from typing import Any

import numpy as np

from neurocomp.data.images import Images
from neurocomp.data.masks import Mask, load_mask
from neurocomp.data.patterns import Patterns, patterns_of
from neurocomp.data.rdms import RDMs
from neurocomp.data.response_files import load_responses
from neurocomp.errors import InputError, about, choose, listing
from neurocomp.progress import Progress
from neurocomp.rsa.patterns import NOISE_DISTANCES, noise_distances
from neurocomp.stats.distances import DISTANCES, blockwise_distances
from neurocomp.workflows import inputs


def brain_rdms(
    responses: Any,
    conditions: Any,
    mask: Any,
    roi: str | None,
    distance: str,
    images: Images | None,
    progress: Progress,
) -> tuple[dict[str, RDMs], list[str]]:
    """An RDM for each source of responses, by its subject's name, and notes."""
    distance = choose("brain distance", distance, (*DISTANCES, *NOISE_DISTANCES))
    if roi and mask is None:
        raise InputError("With --responses, --roi picks an area of --mask, which is not given.")
    subjects, rdms, notes = inputs.subjects(responses), dict[str, RDMs](), []
    tables = inputs.for_each(conditions, subjects, "--conditions")
    masks = inputs.for_each(mask, subjects, "--mask")
    for (name, source), table, area in zip(subjects.items(), tables, masks, strict=True):
        progress("Brain RDMs", len(rdms), len(subjects))
        with about(name):
            voxels = None if area is None else load_mask(area)
            patterns = load_patterns(
                source, table, voxels.only(roi) if voxels and roi else voxels, images
            )
            if voxels and not roi and len(areas := set(voxels.rois)) > 1:
                notes.append(
                    f"The mask's areas {listing(sorted(areas), 4)} were pooled; see --roi."
                )
            values, n_voxels = _distances(patterns, distance)
            rdms[name] = RDMs(values[None], ("1",), patterns.labels, distance)
        n_all = patterns.responses.values.shape[1]
        own = [*patterns.notes, f"{distance} distances over {n_voxels} of {n_all} voxels."]
        notes += [f"{name}: {note}" for note in own]
    progress("Brain RDMs", len(rdms), len(subjects))
    return rdms, list(dict.fromkeys(notes))


def load_patterns(
    source: Any, conditions: Any, mask: Mask | None, images: Images | None
) -> Patterns:
    responses = load_responses(source, mask.place if mask else None, "the mask")
    if mask and not responses.place:
        raise InputError("--mask goes with brain images. Leave unwanted voxels out of a table.")
    responses = responses if conditions is None else responses.described(conditions)
    return patterns_of(
        responses, images.labels if images else None, len(images) if images else None
    )


def _distances(patterns: Patterns, distance: str) -> tuple[np.ndarray, int]:
    """(pairs,), and the number of voxels that have what the distance needs."""
    means = patterns.means()
    if distance not in NOISE_DISTANCES:
        x = means[:, np.isfinite(means).all(axis=0) & means.any(axis=0)].astype(float)
        _require_voxels(x)
        labels = patterns.labels or range(1, len(x) + 1)
        return blockwise_distances(lambda *block: x[block], labels, x.shape[1], distance), x.shape[
            1
        ]

    trials, shown = patterns.responses.values.astype(float), patterns.shown
    if len(trials) < 2 * len(means):
        raise InputError(
            f"{distance} needs repeats of the images, as in responses_by_run.h5 of `neurocomp glm`."
        )
    with np.errstate(invalid="ignore"):
        noisy = np.abs(trials - means[shown]).max(axis=0) > 1e-6 * np.abs(means).max(axis=0)
    _require_voxels(trials := trials[:, noisy & np.isfinite(trials).all(axis=0)])
    runs = np.unique(patterns.responses.runs or ["1"] * len(shown), return_inverse=True)[1]
    if distance == "crossnobis":
        if not runs.any():
            raise InputError("crossnobis needs 2 runs or more, named in a column `run`.")
        if len(set(zip(shown, runs, strict=True))) < len(means) * (runs.max() + 1):
            raise InputError(
                "crossnobis needs every image in every run. Merge runs into such sets."
            )
    return noise_distances(trials, shown, runs, distance), trials.shape[1]


def _require_voxels(x: np.ndarray) -> None:
    if x.shape[1] < 3:
        raise InputError(f"Only {x.shape[1]} voxels have usable responses to every image.")
