"""What `neurocomp prf-fit` returns, and how that is shown and written."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.errors import listing
from neurocomp.formats.prfs.reading import FORMAT_VERSION
from neurocomp.formats.scans.reading import MAP_FILES, write_maps
from neurocomp.labelled.grids import Voxels
from neurocomp.prf.flags import GOOD_R2, Flag
from neurocomp.report.blocks import Block, Notes, Table, number
from neurocomp.report.methods import and_list, counted, paragraph
from neurocomp.report.result import Figures, Result, Tables

_PARAMETERS = (
    *("x", "y", "sigma", "r2", "cv_r2", "exponent", "effective_size", "size_bound"),
    *("amplitude", "eccentricity", "angle"),
)
_MAPS = [name.replace("_", "") for name in (*_PARAMETERS, "flag")]
_FLAG_ROWS = {
    Flag.MEASURED: "Centre and size measured",
    Flag.EXPONENT: "Centre and σ / √n, but not σ and n apart",
    Flag.SIZE: "Centre measured, size not",
    Flag.OUTSIDE: "No pRF: outside the mapped field",
    Flag.CENTRE: "No pRF: centre uncertain",
    Flag.NOISE: "No pRF: no better than noise",
}


@dataclass(frozen=True, kw_only=True)
class PRFFitResult(Result):
    model: str
    n_runs: int
    n_voxels: int
    n_fitted: int  # the others are constant, dark or not finite
    n_good: int  # with an R² above GOOD_R2
    median_r2: float
    median_cv_r2: float  # NaN unless the runs can be split into halves that each map the field
    tr: float
    extent: tuple[float, float]  # half the apertures' width and height, in degrees
    hrf: dict[str, float]
    flags: dict[str, int] = field(default_factory=dict)  # how many voxels have each `Flag`
    confounds: list[str] = field(default_factory=list)
    n_unsteady: list[int] = field(default_factory=list)  # the first volumes that each run lost
    notes: list[str]
    provenance: dict[str, Any] = field(repr=False)
    prfs: dict[str, Any] = field(repr=False)  # the columns of prfs.csv; `prfs=` takes it
    grid_r2: np.ndarray = field(repr=False)  # before refinement
    place: Voxels | None = field(repr=False)
    # Where the optimiser stopped, even if that is no measurement: x, y, sigma and exponent.
    unchecked: dict[str, np.ndarray] = field(default_factory=dict, repr=False)

    HEADING = "Population receptive fields"
    FILES = (
        *("prfs.csv", "prfs.png", "prfs.pdf"),
        *(f"maps/{file.format(name)}" for name in _MAPS for file in MAP_FILES),
    )

    def show(self) -> list[Block]:
        width, height = (2 * half for half in self.extent)
        peak = self.hrf["delay"] - self.hrf["dispersion"]
        source = f"from {n:g} voxels" if (n := self.hrf["n_voxels"]) else "SPM's"
        rows = [
            ["Runs", f"{self.n_runs}, TR {self.tr:g} s"],
            ["Apertures", f"{width:.3g}° wide, {height:.3g}° high"],
            ["HRF", f"peaks at {peak:.1f} s ({source})"],
            ["Median R²", number(self.median_r2)],
        ]
        if np.isfinite(self.median_cv_r2):
            rows.append(["Median cross-validated R²", number(self.median_cv_r2)])
        rows.append([f"Voxels with R² above {GOOD_R2}", f"{self.n_good:,}"])
        for flag, heading in _FLAG_ROWS.items():
            if count := self.flags.get(flag.label):
                rows.append([heading, f"{count:,}"])
        title = f"pRFs ({self.model}) of {self.n_fitted:,} of {self.n_voxels:,} voxels"
        lines = []
        if self.n_fitted < self.n_voxels:
            lines.append("The others are constant, dark or have missing values.")
        if self.flags and self.flags[Flag.MEASURED.label] < self.n_fitted:
            lines.append("What was not measured is left empty, and the column `flag` says why.")
        if self.confounds:
            lines.append(f"Confounds: {listing(self.confounds, 8)}.")
        lines.append("`prf-identify` reads OUT/prfs.csv, as --prfs.")
        return [Table([title, ""], rows, left=(0, 1)), Notes([*lines, *self.notes])]

    def tables(self) -> Tables:
        columns = {
            name: np.round(x, 6).tolist() if name in _PARAMETERS else x
            for name, x in self.prfs.items()
        }
        version = (
            FORMAT_VERSION if "flag" in columns else 1
        )  # A result of an earlier release has none.
        rows = ([*row, version] for row in zip(*columns.values(), strict=True))
        yield "prfs", [*columns, "format_version"], rows

    def write_extras(self, out: Path) -> None:
        for name in _PARAMETERS:
            if self.place and name in self.prfs:
                write_maps(out / "maps", name.replace("_", ""), self.place, self.prfs[name])
        if self.place and "flag" in self.prfs:
            codes = np.array([Flag[label.upper()] for label in self.prfs["flag"]])
            write_maps(out / "maps", "flag", self.place, codes)

    def figures(self) -> Figures:
        from neurocomp.report.scan_figures import plot_prfs

        return {"prfs": plot_prfs(self)}

    def methods(self) -> str:
        n_hrf_voxels, n_unsteady = self.hrf["n_voxels"], sum(self.n_unsteady)
        exponent = " with a compressive exponent (Kay et al., 2013)" if self.model == "css" else ""
        starts = [f"{x:g}" for x in dict.fromkeys(self.provenance.get("start_times", [0]))]
        n_sized = self.flags.get("measured", 0) + self.flags.get("exponent", 0)
        return paragraph(
            f"We fitted a Gaussian pRF (Dumoulin & Wandell, 2008){exponent} to each of "
            f"{self.n_fitted:,} voxels, from {counted(self.n_runs, 'detrended runs')} (TR "
            f"{self.tr:g} s), by a grid and Levenberg-Marquardt refinement.",
            n_unsteady and f"We left out {counted(n_unsteady, 'volumes')} before the steady state.",
            starts != ["0"]
            and f"Each volume counted as taken {' or '.join(starts)} s after its frame.",
            self.confounds and f"We removed {and_list(self.confounds)} from data and model alike.",
            f"One HRF was estimated from the {n_hrf_voxels:g} best voxels."
            if n_hrf_voxels
            else "The HRF was SPM's.",
            math.isfinite(self.median_cv_r2)
            and "R² was cross-validated between halves of the runs.",
            self.flags
            and "We report a centre where the fit beat autocorrelated noise and located it within "
            f"the mapped field ({counted(n_sized + self.flags['size'], 'voxels')}), and a size "
            f"where the standard error of its logarithm was also under 0.5 ({n_sized:,}).",
        )
