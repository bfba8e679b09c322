"""The frames of a mapping stimulus, in a form that makes a pRF's response to them cheap.

Each frame is exactly a short sum of outer products, which we call its terms: one for each distinct
row or column that it has. A Gaussian is separable, so its response to a term is the product of two
sums, one across and one down. A response thus costs two matrix products and no 2-D kernel.
"""

from collections.abc import Sequence

import numpy as np
import torch

from neurocomp.grouping import grouped

_DIRECTIONS = 32  # in which the edge of the mapped field is found


class Stimulus:
    """The distinct frames of some runs' apertures, each (time, H, W), with row 0 at the top.

    `sequences` holds, for each run, the index (time,) of the frame shown in each volume.
    `positions` holds the pixels' x (W, 1) and y (H, 1), and `pixel` is their width, all in degrees.
    """

    def __init__(
        self, apertures: Sequence[np.ndarray], extent: tuple[float, float], device: torch.device
    ) -> None:
        """`extent` is half the width and half the height, in degrees."""
        known: dict[bytes, int] = {}
        terms, self.sequences = [], []
        for run in apertures:
            sequence = []
            for frame in run:
                if (key := frame.tobytes()) not in known:
                    terms += [(len(known), *term) for term in _outer_products(frame)]
                    known[key] = len(known)
                sequence.append(known[key])
            self.sequences.append(np.array(sequence))
        frames, down, across = map(np.array, zip(*terms, strict=True))
        self.n_frames, self.extent, self.device = len(known), extent, device
        self.pixel = 2 * extent[0] / across.shape[1]
        self.frames = torch.tensor(frames, device=device)
        self.factors = [self.tensor(across), self.tensor(down)]
        self.positions = [
            self.tensor(sign * half * ((2 * np.arange(n)[:, None] + 1) / n - 1))
            for sign, half, n in zip((1, -1), extent, (across.shape[1], down.shape[1]), strict=True)
        ]
        rows, columns = np.any([run.any(axis=0) for run in apertures], axis=0).nonzero()
        # (pixels, 2): x and y of each pixel that some frame showed.
        self.shown = torch.cat([self.positions[0][columns], self.positions[1][rows]], dim=1)
        angles = np.linspace(0, 2 * np.pi, _DIRECTIONS, endpoint=False)
        self._directions = self.tensor(np.array([np.cos(angles), np.sin(angles)]))
        self._edge = (self.shown @ self._directions).amax(dim=0) + self.pixel / 2

    def distance_outside(self, centres: torch.Tensor) -> torch.Tensor:
        """Measure how many degrees each centre lies outside the field that the frames reached.

        `centres` is (points, 2), and the result (points,). The field is taken to be convex, so a
        gap for the fixation point belongs to it. The distance is negative inside.
        """
        return (centres @ self._directions - self._edge).amax(dim=1)

    def tensor(self, values: np.ndarray) -> torch.Tensor:
        """Convert an array to float32 on the device that the fit runs on."""
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def project(self, profiles: torch.Tensor, axis: int) -> torch.Tensor:
        """Sum profiles (pixels, k, voxels) under each term's factor, giving (terms, k, voxels).

        The profiles run across the frame if `axis` is 0, and down it if `axis` is 1.
        """
        return (self.factors[axis] @ profiles.flatten(1)).unflatten(1, profiles.shape[1:])

    def sum_by_frame(self, terms: torch.Tensor) -> torch.Tensor:
        """Add up the terms of each frame, turning (terms, ...) into (frames, ...)."""
        sums = terms.new_zeros(self.n_frames, *terms.shape[1:])
        if terms.is_cuda:  # There, `index_add_` adds in another order in every run.
            return sums.index_put_((self.frames,), terms, accumulate=True)
        return sums.index_add_(0, self.frames, terms)


def _outer_products(frame: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Pairs (H,), (W,) that sum to the frame. None is negative, so nothing cancels."""
    rows, columns = _equal_rows(frame), _equal_rows(np.ascontiguousarray(frame.T))
    height, width = frame.shape
    if len(rows) <= len(columns):
        return [(np.bincount(group, minlength=height), frame[group[0]]) for group in rows]
    return [(frame[:, group[0]], np.bincount(group, minlength=width)) for group in columns]


def _equal_rows(frame: np.ndarray) -> list[list[int]]:
    """The indices of the rows that are not empty, grouped by their content."""
    filled = np.flatnonzero(frame.any(axis=1)).tolist()
    return list(grouped((frame[k].tobytes(), k) for k in filled).values())
