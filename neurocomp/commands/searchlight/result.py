"""What `neurocomp searchlight` returns, and how that is shown and written."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.commands.shared.released import map_stems
from neurocomp.formats.scans.reading import write_maps
from neurocomp.labelled.grids import Voxels
from neurocomp.report.blocks import Block, Heading, Notes, Table, number
from neurocomp.report.methods import (
    and_list,
    model_notes,
    on_brain_distances,
    on_centering,
    on_networks,
    paragraph,
)
from neurocomp.report.result import Figures, Result, Tables, output_files, table_of
from neurocomp.rsa.comparators import METRICS


@dataclass(frozen=True)
class ScoreMap:
    model: str
    layer: str
    peak: float  # picked on the data that score it, so it is optimistic
    peak_mm: tuple[float, ...]
    median: float


@dataclass(frozen=True, kw_only=True)
class SearchlightResult(Result):
    metric: str
    brain_distance: str
    radius: float  # mm
    sphere_voxels: int
    n_images: int
    n_spheres: int
    maps: list[ScoreMap]
    notes: list[str]
    caveats: list[str]
    provenance: dict[str, Any] = field(repr=False)
    scores: np.ndarray = field(repr=False)  # (maps, voxels)
    place: Voxels = field(repr=False)

    HEADING = "Searchlight"
    FILES = output_files("peaks", "searchlight")

    def show(self) -> list[Block]:
        rows = [
            [
                x.model,
                x.layer,
                number(x.median),
                number(x.peak),
                ", ".join(f"{v:.1f}" for v in x.peak_mm),
            ]
            for x in self.maps
        ]
        how = (
            f"{METRICS[self.metric].label} of {self.brain_distance} RDMs of {self.n_images} "
            f"images, in up to {self.sphere_voxels} voxels\n"
        )
        scope = "These are one subject's scores, with no test. A peak is optimistic."
        return [
            Heading(f"{self.n_spheres:,} spheres of {self.radius:g} mm"),
            how,
            Table(["Model", "Layer", "Median", "Peak", "At (mm)"], rows, left=(0, 1)),
            Notes([scope, *self.notes, *model_notes(self.provenance), *self.caveats]),
        ]

    def tables(self) -> Tables:
        peaks = (
            vars(row)
            | {"file": f"maps/{stem}.nii.gz", "volume": volume, "metric": self.metric}
            | dict(zip("xyz", row.peak_mm, strict=True))
            for stem, volumes in _files(self).items()
            for volume, row in enumerate(self.maps[k] for k in volumes)
        )
        yield table_of("peaks", "model layer file volume metric median peak x y z", peaks)

    def write_extras(self, out: Path) -> None:
        for stem, volumes in _files(self).items():
            write_maps(
                out / "maps", stem, self.place, self.scores[volumes if volumes[1:] else volumes[0]]
            )

    def figures(self) -> Figures:
        from neurocomp.report.scan_figures import plot_searchlight

        return {"searchlight": plot_searchlight(self)}

    def methods(self) -> str:
        return paragraph(
            f"In a searchlight (Kriegeskorte et al., 2006) of radius {self.radius:g} mm, we "
            f"compared the {self.brain_distance} RDM of {self.n_images} images in each of "
            f"{self.n_spheres:,} spheres with those of "
            f"{and_list(dict.fromkeys(x.model for x in self.maps))}, by "
            f"{METRICS[self.metric].label}.",
            *on_brain_distances(self.provenance),
            on_networks(self.provenance, rdms=True),
            on_centering(self.provenance),
        )


def _files(result: SearchlightResult) -> dict[str, list[int]]:
    """The name of each model's file, and which maps it holds."""
    models = list(dict.fromkeys(x.model for x in result.maps))
    places = ([k for k, x in enumerate(result.maps) if x.model == model] for model in models)
    return dict(zip(map_stems(models), places, strict=True))
