"""The areas of each subject that an identification covers, and what the rules leave of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neurocomp.errors import InputError, choose
from neurocomp.labelled.areas import areas_in, choose_area, voxels_in
from neurocomp.labelled.studies import Subject
from neurocomp.prf.identification import MIN_VOXELS
from neurocomp.prf.selection import Rules, select_voxels


@dataclass(frozen=True, eq=False)
class Area:
    subject: Subject
    name: str
    voxels: np.ndarray  # indices: those selected, or all where pRFs are yet to be estimated
    removed: dict[str, int]
    rules: Rules  # as they apply to this subject

    @property
    def title(self) -> str:
        """The area and its subject, for messages."""
        return f"{self.name} of {self.subject.name}"


def select_areas(subjects: Sequence[Subject], rois: Sequence[str], rules: Rules) -> list[Area]:
    """The areas `rois` of every subject, or else all that each has."""
    areas = []
    for subject in subjects:
        whose = f" for {subject.name}" if len(subjects) > 1 else ""
        subject_rules = replace(rules, positive=False) if subject.is_centred else rules
        for name, inside in members(subject.rois, subject.units, rois, whose).items():
            voxels, removed = np.flatnonzero(inside), dict[str, int]()
            if subject.prfs is not None:
                prfs, responses = subject.prfs[:, voxels], subject.responses[:, voxels]
                kept, removed = select_voxels(prfs, responses, subject_rules)
                voxels = voxels[kept]
            areas.append(Area(subject, name, voxels, removed, subject_rules))
    return areas


def members(
    labels: Sequence[str], units: str, rois: Sequence[str], whose: str
) -> dict[str, np.ndarray]:
    """A mask (voxels,) for each of the areas `rois`, or else for all that the `labels` name.

    Only voxels merge into the thesis's human areas, and other `units` do not.
    """
    if units != "voxels":
        known = dict.fromkeys(labels)
        names = [choose(f"ROI{whose}", roi, known) for roi in rois] or [*known]
        return {name: np.array(labels) == name for name in names}
    if not (present := areas_in(labels)):
        raise InputError(f"No voxel{whose} has an area in the column roi.")
    names = [choose_area(roi, labels, f"ROI{whose}") for roi in rois] or present
    return {name: voxels_in(name, labels) for name in names}


def too_few(title: str, n_kept: int, removed: dict[str, int], rules: Rules, units: str) -> str:
    """Why an area cannot be used."""
    reasons = {
        "invalid": "a missing value or sigma ≤ 0",
        "eccentricity": f"an eccentricity outside {rules.eccentricities} "
        "(--min-eccentricity, --max-eccentricity)",
        "r2": f"an R² of {rules.min_r2:g} or less (--min-r2)",
        "response": "a mean response of 0 or less (--no-positive)",
    }
    causes = "".join(f"; {n} have {reasons[rule]}" for rule, n in removed.items() if n)
    total = n_kept + sum(removed.values())
    return f"{title} is left with {n_kept} of {total} {units}, and needs {MIN_VOXELS}{causes}."
