"""Where voxels lie: in a volume of some shape and affine, or on the vertices of a surface."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neurocomp.errors import InputError

RIGHT = 1 << 32  # added to the index of a vertex of the right hemisphere
_TOLERANCE = 0.1  # of a voxel's shortest edge: how far any voxel may lie from its twin


@dataclass(frozen=True)
class Volume:
    shape: tuple[int, ...]
    affine: tuple[float, ...] = ()  # its top three rows, in mm; empty for an array, which has none

    def __str__(self) -> str:
        size = "x".join(map(str, self.shape))
        return f"{size} at {' '.join(f'{x:.7g}' for x in self.affine)}" if self.affine else size

    @property
    def matrix(self) -> np.ndarray:
        if not self.affine:
            raise InputError(
                f"The array of {self} voxels does not say how large they are, or where. "
                "Give a --mask of that shape, whose affine will be used."
            )
        return np.reshape([*self.affine, 0, 0, 0, 1], (4, 4))

    def everything(self) -> np.ndarray:
        return np.arange(math.prod(self.shape))

    def fits(self, other: "Grid") -> bool:
        """Whether both have the same voxels. Without an affine, only the shape can be compared."""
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
        """`i_j_k`, counted from 0."""
        return [
            f"{i}_{j}_{k}" for i, j, k in np.transpose(np.unravel_index(index, self.shape)).tolist()
        ]

    def index(self, labels: Sequence[str]) -> np.ndarray:
        ijk = np.array([label.split("_") for label in labels], dtype=int)
        return np.ravel_multi_index(tuple(ijk.T), self.shape)


@dataclass(frozen=True)
class Surface:
    vertices: dict[str, int]  # of lh, of rh, of both, or of a hemisphere that is not named ("")

    def __str__(self) -> str:
        return " ".join(f"{side or 'vertices'}:{n}" for side, n in self.vertices.items())

    def everything(self) -> np.ndarray:
        return np.concatenate(
            [np.arange(n) + RIGHT * (x == "rh") for x, n in self.vertices.items()]
        )

    def fits(self, other: "Grid") -> bool:
        """One may lack a hemisphere of the other."""
        if not isinstance(other, Surface):
            return False
        shared = self.vertices.keys() & other.vertices.keys()
        return bool(shared) and all(self.vertices[x] == other.vertices[x] for x in shared)

    def labels(self, index: np.ndarray) -> list[str]:
        """`lh.123`, counted from 0."""
        left = "" if "" in self.vertices else "lh."
        return [f"rh.{k - RIGHT}" if k >= RIGHT else f"{left}{k}" for k in index.tolist()]

    def index(self, labels: Sequence[str]) -> np.ndarray:
        parts = [label.casefold().rpartition(".") for label in labels]
        if not all(0 <= int(vertex) < self.vertices[side] for side, _, vertex in parts):
            raise ValueError("no such vertex")
        return np.array([int(vertex) + RIGHT * (side == "rh") for side, _, vertex in parts])


Grid = Volume | Surface


@dataclass(frozen=True, eq=False)
class Voxels:
    """Some of a grid's voxels or vertices."""

    grid: Grid
    index: np.ndarray  # in a volume, with the last axis running fastest

    @classmethod
    def labelled(cls, grid: Grid, labels: Sequence[str], what: str) -> "Voxels":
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
        return tuple(self.grid.labels(self.index))

    def __getitem__(self, some: np.ndarray) -> "Voxels":
        return Voxels(self.grid, self.index[some])

    def shared(self, other: "Voxels", names: tuple[str, str]) -> tuple[np.ndarray, np.ndarray]:
        """Where the voxels that both have lie in each."""
        require_same_grid(dict(zip(names, (self.grid, other.grid), strict=True)))
        _, own, others = np.intersect1d(self.index, other.index, True, return_indices=True)
        if not len(own):
            raise InputError(f"No voxel lies in both {names[0]} and {names[1]}.")
        return own, others


def long_axes(shape: Sequence[int]) -> tuple[int, ...]:
    """A shape less its axes of length 1, which do not affect the order of its voxels."""
    return tuple(n for n in shape if n != 1)


def parse_grid(text: str) -> Grid:
    """The inverse of `str`."""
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
    (first, grid), *others = grids.items()
    for name, other in others:
        if not grid.fits(other):
            raise InputError(
                f"The grids differ: {first} is {grid}, and {name} is {other}. Resample one onto "
                "the other's, as nilearn.image.resample_to_img does; neurocomp never does."
            )
