"""The trials of one subject from which an RDM is made, in a region or in every sphere."""

from dataclasses import dataclass, replace

import numpy as np

from neurocomp.errors import listing
from neurocomp.labelled.alignment import label_key
from neurocomp.labelled.patterns import Patterns
from neurocomp.labelled.responses import Responses
from neurocomp.rsa.patterns import TrialDistances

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
    responses, shown = _without_lost_trials(*_single_trials(patterns))
    runs = np.unique(responses.runs, return_inverse=True)[1] if responses.runs else None
    distances = TrialDistances(shown, runs, distance, has_residuals=responses.noise is not None)
    if distances.needs_means_only:
        responses = Responses(means, patterns.labels, None, place=patterns.responses.place)
        distances = TrialDistances(np.arange(len(means)), None, distances.name, has_residuals=False)

    is_usable = np.isfinite(responses.values).all(axis=0)
    if responses.noise is not None:
        is_usable &= np.isfinite(responses.noise).all(axis=0)
    if not is_usable.all():
        responses = responses.at(np.flatnonzero(is_usable))
    return Trials(responses, distances, [*patterns.notes, *_notes(distances, patterns.labels)])


def _single_trials(patterns: Patterns) -> tuple[Responses, np.ndarray]:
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
