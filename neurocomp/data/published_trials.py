"""The eye-tracking tables of the thesis's chapter 7, as their authors published them."""

from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np

from neurocomp.data import catalogue
from neurocomp.data.downloads import fetch_file
from neurocomp.data.images import counting_labels
from neurocomp.data.matlab import read_mat
from neurocomp.data.trials import Trials
from neurocomp.progress import Progress

NAME = "global_salience"
_SELECT_NEW, _SELECT_OLD = 2, 3  # blocks


@dataclass(frozen=True, eq=False)
class LocalSalience:
    """What a map says of the same stimuli."""

    divergence: np.ndarray | None  # for each image, Eq. 7.6
    mass: np.ndarray | None  # for each trial, (left - right) / (left + right); may be NaN


def load_published(progress: Progress) -> tuple[Trials, dict[str, LocalSalience]]:
    """The trials, and the authors' own values for GBVS and DeepGaze II."""
    import pandas as pd

    paths = {
        PurePosixPath(x.path).stem: fetch_file(x, progress) for x in catalogue.choices()[NAME].files
    }
    every, first, mass = (
        pd.read_csv(paths[name], index_col="idx_trial_subj")
        for name in ("data_time", "data_firstfixation", "salience_mass_trials")
    )
    familiarity = (every.left_is_new.astype(int) - every.right_is_new).to_numpy()
    categories = every.groupby("image_left").category_left.first()
    trials = Trials(
        images=counting_labels(len(categories)),
        subjects=counting_labels(every.subject_index.max()),
        subject=every.subject_index.to_numpy() - 1,
        left=every.image_left.to_numpy() - 1,
        right=every.image_right.to_numpy() - 1,
        choice=(2 * first.is_right - 1).reindex(every.index, fill_value=0).to_numpy(),
        task=familiarity
        * np.select([every.block == _SELECT_NEW, every.block == _SELECT_OLD], [-1, 1]),
        familiarity=familiarity,
        block=every.block.to_numpy() - 1,
        dwell=every.time_right.to_numpy(),
        categories=tuple(categories),
    )
    local = {}
    for name, title in {"gbvs": "GBVS", "deepgaze": "DeepGaze II"}.items():
        left, right = (
            mass[f"{name}_{side}"].reindex(every.index).to_numpy() for side in ("left", "right")
        )
        divergence = np.reshape(read_mat(paths[f"kld_{name}"])["KLD"], (len(categories), -1))[:, -1]
        local[title] = LocalSalience(divergence, (left - right) / (left + right))
    return trials, local
