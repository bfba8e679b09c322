"""A pRF's response to the frames of a mapping stimulus, and its derivatives.

    r_t = (Σ_pixels A_t · exp(-((x_i - x)² + (y_i - y)²) / 2σ²))ⁿ        (Kay et al. 2013)

The Gaussian is separable, and each frame is exactly a short sum of outer products: one for each
distinct row or column that it has. So a response costs two matrix products and no 2-D kernel.
"""

from collections.abc import Sequence

import numpy as np
import torch

_TAIL = -36.0  # the least exponent, so that no product of two profiles is a denormal float
_SMALLEST = 1e-33
_DIRECTIONS = 32  # in which the edge of the mapped field is found


class Stimulus:
    """The distinct frames of some runs' apertures, each (time, H, W), with row 0 at the top.

    Parameters are (voxels, 3 or 4): x and y in degrees, ln σ, and for a compressive pRF, ln n.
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
        """(points,): how many degrees each centre (x, y) lies outside what the frames reached.

        That field is taken to be convex, so a gap for the fixation point belongs to it. The
        distance is negative inside.
        """
        return (centres @ self._directions - self._edge).amax(dim=1)

    def tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def responses(self, parameters: torch.Tensor, derivatives: bool = False) -> torch.Tensor:
        """(frames, 1, voxels), or with a derivative by each parameter after that 1.

        A voxel's scale is arbitrary, and `full_field` gives it. So a derivative may be off by a
        multiple of the response, which a fit with a free amplitude ignores.
        """
        a, b = (
            (factor @ self._profiles(parameters, axis, derivatives).flatten(1)).unflatten(
                1, (-1, len(parameters))
            )
            for axis, factor in enumerate(self.factors)
        )
        r = self._sum_by_frame(a * b[:, :1])
        if derivatives:
            by_y = self._sum_by_frame(a[:, :1] * b[:, 1:])
            r = torch.stack([r[:, 0], r[:, 1], by_y[:, 0], r[:, 2] + by_y[:, 1]], dim=1)
        if parameters.shape[1] == 3:
            return r
        n, linear = parameters[:, 3].exp(), r[:, :1].clamp(min=_SMALLEST)
        power = linear**n * (r[:, :1] > 0)
        if not derivatives:
            return power
        return torch.cat([power, n * power * (r[:, 1:] / linear), n * power * linear.log()], dim=1)

    def full_field(self, parameters: torch.Tensor) -> torch.Tensor:
        """(voxels,): the response to a frame of ones."""
        across, down = (self._profiles(parameters, axis, False).sum(dim=(0, 1)) for axis in (0, 1))
        return (across * down) ** (parameters[:, 3].exp() if parameters.shape[1] > 3 else 1)

    def _sum_by_frame(self, terms: torch.Tensor) -> torch.Tensor:
        """(terms, ...) -> (frames, ...): the sum of the terms that belong to each frame."""
        sums = terms.new_zeros(self.n_frames, *terms.shape[1:])
        if terms.is_cuda:  # There, `index_add_` adds in another order in every run.
            return sums.index_put_((self.frames,), terms, accumulate=True)
        return sums.index_add_(0, self.frames, terms)

    def _profiles(self, parameters: torch.Tensor, axis: int, derivatives: bool) -> torch.Tensor:
        """(pixels, 1 or 3, voxels): the Gaussian, 1 at its nearest pixel; by centre; by ln σ."""
        sigma = parameters[:, 2].exp()
        z = (self.positions[axis] - parameters[:, axis]) / sigma
        excess = z**2 - (z**2).amin(dim=0)
        gaussian = torch.exp((-excess / 2).clamp(min=_TAIL))
        if not derivatives:
            return gaussian[:, None]
        return torch.stack([gaussian, gaussian * z / sigma, gaussian * excess], dim=1)


def _outer_products(frame: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Pairs (H,), (W,) that sum to the frame. None is negative, so nothing cancels."""
    rows, columns = _equal_rows(frame), _equal_rows(np.ascontiguousarray(frame.T))
    height, width = frame.shape
    if len(rows) <= len(columns):
        return [(np.bincount(group, minlength=height), frame[group[0]]) for group in rows]
    return [(frame[:, group[0]], np.bincount(group, minlength=width)) for group in columns]


def _equal_rows(frame: np.ndarray) -> list[list[int]]:
    """The indices of the rows that are not empty, grouped by their content."""
    groups: dict[bytes, list[int]] = {}
    for k in np.flatnonzero(frame.any(axis=1)).tolist():
        groups.setdefault(frame[k].tobytes(), []).append(k)
    return list(groups.values())
