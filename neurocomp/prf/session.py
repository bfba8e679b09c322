"""Mapping runs as one least-squares problem: detrended BOLD against the frames' responses."""

from collections.abc import Sequence

import numpy as np
import torch

from neurocomp.prf.hrf import HRF, convolution, drift
from neurocomp.prf.mapping import Stimulus


class Session:
    """Some runs, each (volumes, voxels). Those that showed the same frames are averaged."""

    def __init__(
        self, stimulus: Stimulus, bold: Sequence[np.ndarray], runs: Sequence[int], tr: float
    ) -> None:
        groups: dict[bytes, list[int]] = {}
        for run in runs:
            groups.setdefault(stimulus.sequences[run].tobytes(), []).append(run)
        self.stimulus, self.tr, self.groups = stimulus, tr, list(groups.values())
        self._bold = bold
        self._drifts = [drift(len(bold[group[0]]), tr) for group in self.groups]

    def data(self, voxels: np.ndarray) -> torch.Tensor:
        """(voxels, time). The mean of n runs is weighed by √n."""
        parts = []
        for group, slow in zip(self.groups, map(self.stimulus.tensor, self._drifts), strict=True):
            total = self.stimulus.tensor(np.sum([self._bold[k][:, voxels] for k in group], axis=0))
            parts.append((total - slow @ (slow.T @ total)) / len(group) ** 0.5)
        return torch.cat(parts).T.contiguous()

    def operator(self, hrf: HRF) -> torch.Tensor:
        """(frames, time): what a unit response to each distinct frame adds to `data`."""
        parts = []
        for group, slow in zip(self.groups, self._drifts, strict=True):
            sequence = self.stimulus.sequences[group[0]]
            bold = np.zeros((self.stimulus.n_frames, len(sequence)))
            np.add.at(bold, sequence, convolution(hrf, len(sequence), self.tr).T)
            parts.append(
                (bold - np.einsum("fk,tk->ft", np.einsum("ft,tk->fk", bold, slow), slow))
                * len(group) ** 0.5
            )
        return self.stimulus.tensor(np.hstack(parts))


def time_courses(responses: torch.Tensor, operator: torch.Tensor) -> torch.Tensor:
    """(frames, k, voxels) -> (voxels, k, time)."""
    return (responses.flatten(1).T @ operator).unflatten(0, responses.shape[1:]).transpose(0, 1)
