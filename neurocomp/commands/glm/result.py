"""What `neurocomp glm` returns, and how that is shown and written."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from neurocomp.errors import listing
from neurocomp.formats.arrays.hdf5 import write_arrays
from neurocomp.formats.scans.reading import MAP_FILES, write_maps
from neurocomp.labelled.responses import Responses
from neurocomp.report.blocks import Block, Heading, Notes
from neurocomp.report.methods import and_list, counted, paragraph
from neurocomp.report.output import write_csv
from neurocomp.report.result import Result


@dataclass(frozen=True, kw_only=True)
class GLMResult(Result):
    statistic: str
    n_runs: int
    n_images: int
    n_voxels: int  # with a response; those constant, dark or not finite in a run have none
    tr: float
    images: tuple[str, ...]
    confounds: list[str]
    notes: list[str]
    provenance: dict[str, Any] = field(repr=False)
    responses: Responses = field(repr=False)  # a row an image; `responses=` takes it
    by_run: Responses = field(repr=False)  # β, a row an image and run; also `responses.by_run`

    HEADING = "General linear model"
    FILES = (
        *("responses.h5", "responses_by_run.h5", "responses_conditions.tsv"),
        *(pattern.format("responses") for pattern in MAP_FILES),
    )

    def show(self) -> list[Block]:
        what = "t-values" if self.statistic == "t" else "Betas"
        title = f"{what} of {self.n_images} images in {self.n_voxels:,} voxels"
        lines = [
            f"Images: {listing(self.images, 6)}.",
            f"Confounds: {listing(self.confounds, 8) or 'none'}.",
            "`rsa`, `prf-identify` and `searchlight` read OUT/responses.h5, as --responses.",
        ]
        runs = f"{counted(self.n_runs, 'runs')}, TR {self.tr:g} s"
        return [Heading(title), runs, Notes([*lines, *self.notes])]

    def write_extras(self, out: Path) -> None:
        _write_responses(out / "responses.h5", self.responses, self.statistic)
        _write_responses(out / "responses_by_run.h5", self.by_run, "beta")
        if place := self.responses.place:
            write_maps(out, "responses", place, self.responses.values)
            rows = enumerate(self.images)
            write_csv(out / "responses_conditions.tsv", ["volume", "image"], rows, separator="\t")

    def methods(self) -> str:
        return paragraph(
            f"We fitted a general linear model to each of {counted(self.n_runs, 'runs')} (TR "
            f"{self.tr:g} s), with a regressor for each of {self.n_images} images, nilearn's HRF "
            f"model {self.provenance['hrf']} (Abraham et al., 2014), AR(1) noise, and cosines for "
            "drift slower than 128 s.",
            "n_unsteady" in self.provenance  # Earlier releases did not correct it.
            and "Each voxel's autocorrelation was corrected for the design (Worsley et al., 2002).",
            self.provenance.get("is_spectrum_corrected")
            and self.statistic == "t"
            and "Variances were corrected for the spectrum of the whitened residuals, pooled over "
            "voxels of similar autocorrelation, and widened for their own uncertainty.",
            any(self.provenance.get("n_unsteady", ()))
            and "Volumes before the steady state were left out.",
            self.confounds and f"The confounds were {and_list(self.confounds)}.",
            "Runs were combined as fixed effects into "
            f"{'t-values' if self.statistic == 't' else 'betas'}.",
            self.provenance.get("is_weighted")
            and "Each was weighted by its design's precision matrix.",
        )


def _write_responses(path: Path, responses: Responses, statistic: str) -> None:
    place = responses.place
    voxels = place.labels() if place else responses.voxels
    arrays: dict[str, object] = {}
    labels = {"voxels": voxels}
    for group, table in {"": responses, "by_run/": responses.by_run}.items():
        if table:
            arrays |= {f"{group}responses": table.values, f"{group}noise": table.noise}
            labels |= {f"{group}images": table.images, f"{group}runs": table.runs}
    write_arrays(
        path,
        {name: x for name, x in arrays.items() if x is not None},
        {name: x for name, x in labels.items() if x},
        {"statistic": statistic}
        | ({"grid": str(place.grid)} if place else {})
        | {name: values[0] for name, values in responses.descriptors.items()},
        version=2,
    )
