"""Where voxels lie: in a volume of some shape and affine, or on the vertices of a surface."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from neurocomp.errors import InputError

RIGHT = 1 << 32  # added to the index of a vertex of the right hemisphere
_TOLERANCE = 0.1  # how far two grids may be apart and still match, in shortest voxel edges


@dataclass(frozen=True)
class Volume:
    """A three-dimensional grid of voxels. A voxel's index is its flat position in C order."""

    shape: tuple[int, ...]
    affine: tuple[float, ...] = ()  # the top three rows of `matrix`; empty for a plain array

    def __str__(self) -> str:
        size = "x".join(map(str, self.shape))
        return f"{size} at {' '.join(f'{x:.7g}' for x in self.affine)}" if self.affine else size

    @property
    def matrix(self) -> np.ndarray:
        """The affine, (4, 4), which takes a voxel's (i, j, k, 1) to its position in mm."""
        if not self.affine:
            raise InputError(
                f"The array of {self} voxels does not say how large they are, or where. "
                "Give a --mask of that shape, whose affine will be used."
            )
        return np.reshape([*self.affine, 0, 0, 0, 1], (4, 4))

    def everything(self) -> np.ndarray:
        """The indices of all voxels."""
        return np.arange(math.prod(self.shape))

    def fits(self, other: Grid) -> bool:
        """Whether two grids have the same voxels. Without an affine, only shapes are compared."""
        if not isinstance(other, Volume):
            return False
        if not self.affine or not other.affine:
            return long_axes(self.shape) == long_axes(other.shape)
        if self.shape != other.shape:
            return False
        # The displacement is linear in a voxel's indices, so it is largest at a corner.
        corners = np.array([*itertools.product(*((0, n - 1) for n in self.shape), [1])])
        displacement = np.linalg.norm(corners @ (self.matrix - other.matrix).T, axis=1).max()
        edges = np.linalg.norm(self.matrix[:3, :3], axis=0)
        return bool(displacement <= _TOLERANCE * edges.min())

    def labels(self, index: np.ndarray) -> list[str]:
        """The label `i_j_k` of the voxel at each index, with coordinates counted from 0."""
        return [
            f"{i}_{j}_{k}" for i, j, k in np.transpose(np.unravel_index(index, self.shape)).tolist()
        ]

    def index(self, labels: Sequence[str]) -> np.ndarray:
        """The index of the voxel with each label `i_j_k`. This is the inverse of `labels`."""
        ijk = np.array([label.split("_") for label in labels], dtype=int)
        return np.ravel_multi_index(tuple(ijk.T), self.shape)


@dataclass(frozen=True)
class Surface:
    """The vertices of a cortical surface. An index is a vertex number, plus RIGHT if in `rh`."""

    vertices: dict[str, int]  # how many each hemisphere has: "lh", "rh", or "" if it is unnamed

    def __str__(self) -> str:
        return " ".join(f"{side or 'vertices'}:{n}" for side, n in self.vertices.items())

    def everything(self) -> np.ndarray:
        """The indices of all vertices."""
        return np.concatenate(
            [np.arange(n) + RIGHT * (side == "rh") for side, n in self.vertices.items()]
        )

    def fits(self, other: Grid) -> bool:
        """Whether two surfaces share a hemisphere, and have as many vertices in each they share."""
        if not isinstance(other, Surface):
            return False
        shared = self.vertices.keys() & other.vertices.keys()
        return bool(shared) and all(self.vertices[side] == other.vertices[side] for side in shared)

    def labels(self, index: np.ndarray) -> list[str]:
        """The label of the vertex at each index, such as `lh.123`, with vertices counted from 0."""
        left = "" if "" in self.vertices else "lh."
        return [f"rh.{k - RIGHT}" if k >= RIGHT else f"{left}{k}" for k in index.tolist()]

    def index(self, labels: Sequence[str]) -> np.ndarray:
        """The index of the vertex with each label. This is the inverse of `labels`."""
        parts = [label.casefold().rpartition(".") for label in labels]
        if not all(0 <= int(vertex) < self.vertices[side] for side, _, vertex in parts):
            raise ValueError("no such vertex")
        return np.array([int(vertex) + RIGHT * (side == "rh") for side, _, vertex in parts])


Grid = Volume | Surface


@dataclass(frozen=True, eq=False)
class Voxels:
    """A selection of a grid's voxels or vertices. Other classes call it their `place`."""

    grid: Grid
    index: np.ndarray  # (voxels,): the index of each in the grid

    @classmethod
    def labelled(cls, grid: Grid, labels: Sequence[str], what: str) -> Voxels:
        """The voxels of `grid` with these labels. `what` names their source in error messages."""
        try:
            index = grid.index(labels)
        except (ValueError, KeyError) as error:
            example = grid.labels(grid.everything()[-1:])[0]
            raise InputError(
                f"To go with a brain image, {what} must be maps too, or have voxels labelled by "
                f"their place in it, from 0 to {example}."
            ) from error
        if len(np.unique(index)) < len(index):
            raise InputError(f"A voxel occurs twice in {what}.")
        return cls(grid, index)

    def labels(self) -> tuple[str, ...]:
        """The label of each voxel, such as `3_10_7` or `lh.123`."""
        return tuple(self.grid.labels(self.index))

    def __getitem__(self, some: np.ndarray) -> Voxels:
        return Voxels(self.grid, self.index[some])

    def shared(self, other: Voxels, names: tuple[str, str]) -> tuple[np.ndarray, np.ndarray]:
        """Find the voxels that both selections have, and return their positions in each.

        The grids must match. `names` are what error messages call the two selections.
        """
        require_same_grid(dict(zip(names, (self.grid, other.grid), strict=True)))
        _, in_self, in_other = np.intersect1d(self.index, other.index, True, return_indices=True)
        if not len(in_self):
            raise InputError(f"No voxel lies in both {names[0]} and {names[1]}.")
        return in_self, in_other


def long_axes(shape: Sequence[int]) -> tuple[int, ...]:
    """A shape without its axes of length 1, which do not affect the order of its voxels."""
    return tuple(n for n in shape if n != 1)


def parse_grid(text: str) -> Grid:
    """Rebuild a grid from its `str`, which is how our files store it. A volume needs its affine."""
    try:
        shape, is_volume, affine = text.casefold().partition(" at ")
        if is_volume:
            numbers = np.array(affine.split(), dtype=float).reshape(12)
            return Volume(tuple(map(int, shape.split("x"))), tuple(numbers.tolist()))
        sides = (part.removeprefix("vertices").split(":") for part in shape.split())
        return Surface({side: int(n) for side, n in sides})
    except ValueError as error:
        raise InputError(f"The grid {text!r} is not one that neurocomp wrote.") from error


def require_same_grid(grids: dict[str, Grid]) -> None:
    """Refuse grids that do not fit the first. The keys name them in the error message."""
    (first, grid), *others = grids.items()
    for name, other in others:
        if not grid.fits(other):
            raise InputError(
                f"The grids differ: {first} is {grid}, and {name} is {other}. Resample one onto "
                "the other's, as nilearn.image.resample_to_img does; neurocomp never does."
            )


Order = Literal["C", "F"]  # how a volume is flattened: last axis fastest (NumPy), or first (MATLAB)
