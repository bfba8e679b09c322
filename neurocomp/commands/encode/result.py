"""What `neurocomp encode` returns, and how that is shown and written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.commands.encode.rows import (
    AreaScore,
    GroupScore,
    ModelDifference,
    VariancePart,
    VoxelScores,
)
from neurocomp.commands.shared.released import map_stems
from neurocomp.formats.scans.reading import MAP_FILES, write_maps
from neurocomp.labelled.grids import Volume, Voxels
from neurocomp.report import encoding_text
from neurocomp.report.blocks import Block
from neurocomp.report.methods import counted
from neurocomp.report.result import Figures, Result, Tables, output_files, table_of

_MAPS = ("r", "r2", "q", "noise_ceiling", "relative_r", "best_layer", "x", "y", "sigma")


@dataclass(frozen=True, kw_only=True)
class EncodeResult(Result):
    dataset: str | None  # None for a user's own data
    n_images: int
    models: tuple[str, ...]
    subjects: tuple[str, ...]
    units: str  # what was recorded, and what `n_voxels` counts
    length_unit: str  # of the pRFs
    results: list[AreaScore]
    group: list[GroupScore]  # empty for one subject
    comparisons: list[ModelDifference]
    variance_parts: list[VariancePart]  # empty unless there are two or three models
    notes: list[str]
    caveats: list[str]
    provenance: dict[str, Any] = field(repr=False)
    images: tuple[str, ...] = field(repr=False)
    # For each subject, the fold of each image from 1; 0 if it only trains, and -1 if it is unseen.
    folds: dict[str, np.ndarray] = field(repr=False)
    extent: tuple[float, float] = field(repr=False)  # half the images' width and height
    voxels: list[VoxelScores] = field(repr=False)  # for each model and subject

    HEADING = "Encoding"
    FILES = output_files(
        "results layers voxels group comparisons variance folds",
        "scores layers voxels variance coverage brain confidence correlations",
    )

    @property
    def rois(self) -> tuple[str, ...]:
        """The areas that any subject has."""
        return tuple(dict.fromkeys(x.roi for x in self.results))

    @property
    def n_folds(self) -> int:
        """The most folds that any subject has. It is 1 for named test images."""
        return max(int(x.max()) for x in self.folds.values())

    @property
    def title(self) -> str:
        """The data set with its recording, or the subjects."""
        if self.dataset:
            return f"{self.dataset}, recording {self.subjects[0]}"
        return counted(len(self.subjects), "subjects") if self.subjects[1:] else self.subjects[0]

    def select(self, model: str, roi: str) -> list[AreaScore]:
        """Each subject's result."""
        return [row for row in self.results if (row.model, row.roi) == (model, roi)]

    def show(self) -> list[Block]:
        return encoding_text.shown(self)

    def methods(self) -> str:
        return encoding_text.methods(self)

    def tables(self) -> Tables:
        study = {"dataset": self.dataset}
        keys = "dataset model subject roi"
        areas = (
            study
            | vars(row)
            | {x: getattr(row.identification, x) for x in ("accuracy", "n_candidates")}
            | {"p_accuracy": row.identification.p}
            for row in self.results
        )
        scores = "n_voxels r ci p q r2 noise_ceiling relative_r n_significant"
        yield table_of("results", f"{keys} {scores} accuracy n_candidates p_accuracy", areas)
        layers = (
            study | vars(row) | vars(x) | {"layer": x.name}
            for row in self.results
            for x in row.layers
        )
        yield table_of("layers", f"{keys} layer r r2 n_preferring", layers)
        yield self._voxel_table()
        if self.group:
            yield table_of("group", "model roi n_subjects r ci p q", map(vars, self.group))
        if self.comparisons:
            columns = "a b roi n_subjects difference ci p q"
            yield table_of("comparisons", columns, map(vars, self.comparisons))
        if self.variance_parts:
            parts = (vars(x) | {"part": encoding_text.part_name(x)} for x in self.variance_parts)
            yield table_of("variance", "part roi n_subjects r2 ci", parts)
        folds = (
            (subject, image, fold or None)
            for subject, numbers in self.folds.items()
            for image, fold in zip(self.images, numbers.tolist(), strict=True)
            if fold >= 0
        )
        yield "folds", ["subject", "image", "held_out_in"], folds

    def _voxel_table(self) -> tuple[str, list[str], Iterator[Sequence[object]]]:
        """A row for each model, subject and voxel, with two columns for each layer."""
        scores = ["r", "r2", "p", "q", "noise_ceiling", "relative_r"]
        layers = [*dict.fromkeys(name for x in self.voxels for name in x.layers)]

        def rows(x: VoxelScores) -> Iterator[Sequence[object]]:
            by_layer = np.full((2, len(layers), len(x.r)), np.nan)
            by_layer[:, [*map(layers.index, x.layers)]] = x.layer_r, x.layer_r2
            numbers = np.vstack([*(getattr(x, name) for name in scores), x.prfs, *by_layer])
            best = ([*x.layers, None][k] for k in x.best_layer)
            for *labels, row in zip(x.voxels, x.rois, best, numbers.T, strict=True):
                yield [x.model, x.subject, *labels, *row.tolist()]

        columns = ["model", "subject", "voxel", "roi", "best_layer", *scores, "x", "y", "sigma"]
        columns += [f"{score}:{layer}" for score, layer in product(("r", "r2"), layers)]
        return "voxels", columns, (row for x in self.voxels for row in rows(x))

    def write_extras(self, out: Path) -> None:
        stems = stems_of(self.models, self.subjects)
        for scores in self.voxels:
            if scores.place and has_maps(scores.place):
                folder = out / "maps" / stems[scores.model, scores.subject]
                for name, values in scores.maps().items():
                    write_maps(folder, name, scores.place, values)

    def figures(self) -> Figures:
        from neurocomp.report import encoding_figures

        return encoding_figures.figures(self)


def stems_of(models: Sequence[str], subjects: Sequence[str]) -> dict[tuple[str, str], str]:
    """The name of the files of each model and subject. One subject alone is not named in it."""
    pairs = [*product(models, subjects)]
    titles = (f"{model}_{subject}" if subjects[1:] else model for model, subject in pairs)
    return dict(zip(pairs, map_stems(titles), strict=True))


def has_maps(place: Voxels) -> bool:
    """Whether values at this place can be written as maps. A plain array has no position in mm."""
    return not isinstance(place.grid, Volume) or bool(place.grid.affine)


def map_files(stem: str, place: Voxels | None) -> list[str]:
    """The maps that may be written for one model and subject."""
    names = product(MAP_FILES, _MAPS) if place else []
    return [f"maps/{stem}/{pattern.format(name)}" for pattern, name in names]
