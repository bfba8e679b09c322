"""The eye-tracking tables of the thesis's chapter 7, as their authors published them."""

from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np

from neurocomp.datasets import catalogue
from neurocomp.datasets.downloads import fetch_file
from neurocomp.formats.arrays.matlab import read_mat
from neurocomp.formats.trials import Trials
from neurocomp.labelled.images import counting_labels
from neurocomp.progress import Progress

NAME = "global_salience"
_SELECT_NEW, _SELECT_OLD = 2, 3  # the blocks whose task was to pick the new or the old image


@dataclass(frozen=True, eq=False)
class LocalSalience:
    """What one salience map predicts about the stimuli of the trials."""

    divergence: np.ndarray | None  # (images,): its KL divergence from the fixations (Eq. 7.6)
    mass: np.ndarray | None  # (trials,): salience (left - right) / (left + right); may be NaN


def load_published(progress: Progress) -> tuple[Trials, dict[str, LocalSalience]]:
    """Load the thesis's trials, and the authors' own values for GBVS and DeepGaze II."""
    import pandas as pd

    paths = {
        PurePosixPath(x.path).stem: fetch_file(x, progress) for x in catalogue.choices()[NAME].files
    }
    all_trials, first_fixations, mass = (
        pd.read_csv(paths[name], index_col="idx_trial_subj")
        for name in ("data_time", "data_firstfixation", "salience_mass_trials")
    )
    familiarity = (all_trials.left_is_new.astype(int) - all_trials.right_is_new).to_numpy()
    categories = all_trials.groupby("image_left").category_left.first()
    choice = (2 * first_fixations.is_right - 1).reindex(all_trials.index, fill_value=0)
    seeks = np.select([all_trials.block == _SELECT_NEW, all_trials.block == _SELECT_OLD], [-1, 1])
    trials = Trials(
        images=counting_labels(len(categories)),
        subjects=counting_labels(all_trials.subject_index.max()),
        subject=all_trials.subject_index.to_numpy() - 1,
        left=all_trials.image_left.to_numpy() - 1,
        right=all_trials.image_right.to_numpy() - 1,
        choice=choice.to_numpy(),
        task=familiarity * seeks,
        familiarity=familiarity,
        block=all_trials.block.to_numpy() - 1,
        dwell=all_trials.time_right.to_numpy(),
        categories=tuple(categories),
    )
    local, mass = {}, mass.reindex(all_trials.index)
    for name, title in {"gbvs": "GBVS", "deepgaze": "DeepGaze II"}.items():
        left, right = mass[f"{name}_left"].to_numpy(), mass[f"{name}_right"].to_numpy()
        divergence = np.reshape(read_mat(paths[f"kld_{name}"])["KLD"], (len(categories), -1))[:, -1]
        local[title] = LocalSalience(divergence, (left - right) / (left + right))
    return trials, local
