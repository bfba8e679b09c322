"""Mapping runs as one least-squares problem: detrended BOLD against the frames' responses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.linalg import orth

from neurocomp.grouping import grouped
from neurocomp.prf.hrf import HRF, convolution, drift
from neurocomp.prf.mapping import Stimulus

_NEGLIGIBLE = 1e-4  # of a run: a time course that the runs leave less of counts as removed


@dataclass(frozen=True, eq=False)
class MappingRun:
    """One run's BOLD time courses, with their timing and their confounds."""

    bold: np.ndarray  # (volumes, voxels)
    tr: float  # seconds
    start_time: float = 0  # seconds from the first frame until the first volume counts as taken
    n_unsteady: int = 0  # the first volumes, which are left out although their frames were shown
    confounds: np.ndarray | None = None  # (volumes, confounds)

    @cached_property
    def nuisance(self) -> np.ndarray:
        """Orthonormal (volumes, terms): what is removed from this run's data and model alike.

        A volume is left out by a term that is 1 there and 0 elsewhere.
        """
        n_volumes = len(self.bold)
        terms = [drift(n_volumes, self.tr), np.eye(n_volumes, self.n_unsteady)]
        if self.confounds is not None:
            lengths = np.linalg.norm(self.confounds, axis=0)
            terms.append(self.confounds[:, lengths > 0] / lengths[lengths > 0])
        return orth(np.hstack(terms), rcond=1e-6)


class _Repeats:
    """Runs that showed the same frames at the same times, pooled into one time course.

    Let P_k remove the nuisance of run k, and S = Σ P_k. For a model m, the sum of squared errors
    Σ |P_k (y_k - m)|² is, but for a constant, |S^(-1/2) Σ P_k y_k - S^(1/2) m|². If n runs have
    the same nuisance, those two terms are the detrended mean and the detrended model, times √n.
    """

    def __init__(self, stimulus: Stimulus, sequence: np.ndarray, runs: list[MappingRun]) -> None:
        self._stimulus, self._sequence, self._runs = stimulus, sequence, runs
        # S is n times the identity, except along these time courses, where it is less.
        self._axes, overlaps, _ = np.linalg.svd(
            np.hstack([run.nuisance for run in runs]), full_matrices=False
        )
        eigenvalues = len(runs) - overlaps**2
        is_left = eigenvalues > _NEGLIGIBLE
        roots = np.sqrt(eigenvalues.clip(min=_NEGLIGIBLE) / len(runs))
        self._model_loss, self._data_loss = 1 - is_left * roots, 1 - is_left / roots
        self.n_free = len(sequence) - int(np.sum(~is_left))

    def data(self, voxels: np.ndarray) -> torch.Tensor:
        """(time, voxels): S^(-1/2) Σ P_k y_k."""
        tensor = self._stimulus.tensor
        total = tensor(np.zeros(()))
        for run in self._runs:
            bold, nuisance = tensor(run.bold[:, voxels]), tensor(run.nuisance)
            total = total + torch.addmm(bold, nuisance, nuisance.T @ bold, alpha=-1)
        loss = tensor(self._axes * self._data_loss) @ (tensor(self._axes).T @ total)
        return (total - loss) / len(self._runs) ** 0.5

    def operator(self, hrf: HRF) -> torch.Tensor:
        """(frames, time): S^(1/2) m, for a unit response to each distinct frame."""
        tensor, run = self._stimulus.tensor, self._runs[0]
        by_volume = convolution(hrf, len(self._sequence), run.tr, run.start_time).T
        # Equal frames are summed on the CPU, since a GPU adds them in another order each time.
        by_frame = torch.zeros(self._stimulus.n_frames, len(by_volume), dtype=torch.float64)
        by_frame.index_add_(0, torch.as_tensor(self._sequence), torch.as_tensor(by_volume))
        model = tensor(by_frame.numpy())
        loss = model @ tensor(self._axes) @ tensor(self._axes * self._model_loss).T
        return (model - loss) * len(self._runs) ** 0.5


class Session:
    """The runs `chosen` of those that `stimulus` was shown in. Repeats are averaged."""

    def __init__(
        self, stimulus: Stimulus, runs: Sequence[MappingRun], chosen: Sequence[int]
    ) -> None:
        groups = grouped(((stimulus.sequences[k].tobytes(), runs[k].start_time), k) for k in chosen)
        self.stimulus, self.groups = stimulus, list(groups.values())
        self._repeats = [
            _Repeats(stimulus, stimulus.sequences[group[0]], [runs[k] for k in group])
            for group in self.groups
        ]
        self.n_free = sum(repeats.n_free for repeats in self._repeats)  # degrees of freedom

    def data(self, voxels: np.ndarray) -> torch.Tensor:
        """Return the chosen voxels' detrended BOLD, (voxels, time). A mean of n runs weighs √n."""
        return torch.cat([repeats.data(voxels) for repeats in self._repeats]).T.contiguous()

    def operator(self, hrf: HRF) -> torch.Tensor:
        """Build the matrix (frames, time) of what a unit response to each frame adds to `data`."""
        return torch.cat([repeats.operator(hrf) for repeats in self._repeats], dim=1)


def time_courses(responses: torch.Tensor, operator: torch.Tensor) -> torch.Tensor:
    """Turn responses to frames (frames, k, voxels) into BOLD time courses (voxels, k, time)."""
    return (responses.flatten(1).T @ operator).unflatten(0, responses.shape[1:]).transpose(0, 1)
