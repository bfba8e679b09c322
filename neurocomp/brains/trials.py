"""The trials of one subject from which an RDM is made, in a region or in every sphere."""

from dataclasses import dataclass, replace

import numpy as np

from neurocomp.errors import listing
from neurocomp.labelled.alignment import label_key
from neurocomp.labelled.patterns import Patterns
from neurocomp.labelled.responses import Responses
from neurocomp.rsa.patterns import TrialDistances

_MOST_GAPS = 0.1  # A voxel that lacks a larger share of its trials is left out.
_UNKNOWN_RUNS = (
    "The runs are unknown, so distances are not cross-validated, and unequal noise between images "
    "can pass for an effect. Name the runs in a column `run`, or run `glm` again."
)
_METHOD_NOTES = {
    "residuals": "The noise covariance is that of the GLM's residuals.",
    "other runs": "The noise covariance is that of other runs than the two compared.",
    "unwhitened": "The patterns are not whitened, for lack of a GLM's residuals or of more runs.",
    "across runs": "Most images are in one run only, so only trials of two runs are compared.",
}


@dataclass(frozen=True, eq=False)
class Trials:
    """Responses without missing values, and the way in which they make an RDM."""

    responses: Responses
    distances: TrialDistances
    notes: list[str]


def trials_of(patterns: Patterns, distance: str | None) -> Trials:
    """What `distance` needs of a subject's responses, in the voxels that have all of it."""
    means = patterns.means()
    responses, shown = _without_lost_trials(*single_trials(patterns))
    runs = np.unique(responses.runs, return_inverse=True)[1] if responses.runs else None
    distances = TrialDistances(shown, runs, distance, has_residuals=responses.noise is not None)
    has_repeats = len(shown) > len(means)
    if distances.needs_means_only:
        responses = Responses(means, patterns.labels, None, place=patterns.responses.place)
        distances = TrialDistances(np.arange(len(means)), None, distances.name, has_residuals=False)

    notes = [*patterns.notes, *_notes(distances, patterns.labels)]
    if distance is None and runs is None and (has_repeats or responses.place):
        notes.append(_UNKNOWN_RUNS)
    if distances.crossnobis and runs is not None:
        values, n_filled = _gaps_filled(responses.values, runs, np.isfinite(means).all(axis=0))
        if n_filled:
            responses = replace(responses, values=values)
            notes.append(f"Missing values took their voxel's mean in that run: {n_filled}.")

    is_usable = np.isfinite(responses.values).all(axis=0)
    if responses.noise is not None:
        is_usable &= np.isfinite(responses.noise).all(axis=0)
    if not is_usable.all():
        responses = responses.at(np.flatnonzero(is_usable))
    return Trials(responses, distances, notes)


def _gaps_filled(
    values: np.ndarray, runs: np.ndarray, has_all_images: np.ndarray
) -> tuple[np.ndarray, int]:
    """Fill the gaps in voxels that have few, and count them. `values` is (trials, voxels).

    Leaving out every voxel with a gap would leave almost none if gaps are scattered. A gap takes
    the mean of its voxel in its own run. That says nothing about its image, and keeps the runs
    independent, so crossnobis stays 0 on average where images do not differ.
    """
    is_gap = ~np.isfinite(values)
    share = is_gap.mean(axis=0)
    is_mended = has_all_images & (share > 0) & (share <= _MOST_GAPS)
    if not is_mended.any():
        return values, 0
    for run in range(runs.max() + 1):
        is_mended &= ~is_gap[runs == run].all(axis=0)
    filled = values.copy()
    for run in range(runs.max() + 1):
        cells = np.ix_(runs == run, is_mended)
        known = np.where(is_gap[cells], np.nan, values[cells])
        filled[cells] = np.where(is_gap[cells], np.nanmean(known, axis=0), known)
    return filled, int(is_gap[:, is_mended].sum())


def single_trials(patterns: Patterns) -> tuple[Responses, np.ndarray]:
    """The trials with their runs, and the image of each. `glm` keeps them beside its t-values."""
    combined, by_run = patterns.responses, patterns.responses.by_run
    if not (by_run and by_run.images and combined.images):
        return combined, patterns.shown
    rows = {label_key(image): row for row, image in enumerate(combined.images)}
    shown = patterns.shown[[rows[label_key(image)] for image in by_run.images]]
    return replace(by_run, place=combined.place), shown


def _without_lost_trials(responses: Responses, shown: np.ndarray) -> tuple[Responses, np.ndarray]:
    """Leave out the trials in which no voxel has a value."""
    kept = np.flatnonzero(np.isfinite(responses.values).any(axis=1))
    if len(kept) == len(shown):
        return responses, shown
    runs = responses.runs and tuple(responses.runs[k] for k in kept)
    return replace(responses, values=responses.values[kept], images=None, runs=runs), shown[kept]


def _notes(distances: TrialDistances, labels: tuple[str, ...] | None) -> list[str]:
    notes = [_METHOD_NOTES[name] for name in distances.methods]
    if distances.crossnobis and (lone := np.flatnonzero(distances.crossnobis.n_runs < 2)).size:
        names = listing((labels[k] if labels else k + 1 for k in lone), 4)
        notes.append(f"An image that is in one run only has no distances: {names}.")
    return notes
