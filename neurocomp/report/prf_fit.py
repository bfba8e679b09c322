"""A pRF fit as a terminal summary and as files."""

from pathlib import Path

import numpy as np
from rich.console import Group

from neurocomp.data.prfs import FORMAT_VERSION
from neurocomp.data.scans import MAP_FILES, write_maps
from neurocomp.errors import listing
from neurocomp.prf.flags import Flag
from neurocomp.report.terminal import notes, number, table
from neurocomp.workflows.prf_fit import GOOD_R2, PRFFitResult
from neurocomp.workflows.result import Figures, Tables

_PARAMETERS = (
    *("x", "y", "sigma", "r2", "cv_r2", "exponent", "effective_size", "size_bound"),
    *("amplitude", "eccentricity", "angle"),
)
_MAPS = [name.replace("_", "") for name in (*_PARAMETERS, "flag")]
FILES = (
    *("prfs.csv", "prfs.png", "prfs.pdf"),
    *(f"maps/{file.format(name)}" for name in _MAPS for file in MAP_FILES),
)
_FLAG_ROWS = {
    Flag.MEASURED: "Centre and size measured",
    Flag.EXPONENT: "Centre and σ / √n, but not σ and n apart",
    Flag.SIZE: "Centre measured, size not",
    Flag.OUTSIDE: "No pRF: outside the mapped field",
    Flag.CENTRE: "No pRF: centre uncertain",
    Flag.NOISE: "No pRF: no better than noise",
}


def show(result: PRFFitResult) -> Group:
    width, height = (2 * half for half in result.extent)
    peak = result.hrf["delay"] - result.hrf["dispersion"]
    source = f"from {n:g} voxels" if (n := result.hrf["n_voxels"]) else "SPM's"
    rows = [
        ["Runs", f"{result.n_runs}, TR {result.tr:g} s"],
        ["Apertures", f"{width:.3g}° wide, {height:.3g}° high"],
        ["HRF", f"peaks at {peak:.1f} s ({source})"],
        ["Median R²", number(result.median_r2)],
    ]
    if np.isfinite(result.median_cv_r2):
        rows.append(["Median cross-validated R²", number(result.median_cv_r2)])
    rows.append([f"Voxels with R² above {GOOD_R2}", f"{result.n_good:,}"])
    for flag, heading in _FLAG_ROWS.items():
        if count := result.flags.get(flag.label):
            rows.append([heading, f"{count:,}"])
    title = f"pRFs ({result.model}) of {result.n_fitted:,} of {result.n_voxels:,} voxels"
    lines = []
    if result.n_fitted < result.n_voxels:
        lines.append("The others are constant, dark or have missing values.")
    if result.flags and result.flags[Flag.MEASURED.label] < result.n_fitted:
        lines.append("What was not measured is left empty, and the column `flag` says why.")
    if result.confounds:
        lines.append(f"Confounds: {listing(result.confounds, 8)}.")
    lines.append("`prf-identify` reads OUT/prfs.csv, as --prfs.")
    return Group(table([title, ""], rows, left=(0, 1)), *notes([*lines, *result.notes]))


def tables(result: PRFFitResult) -> Tables:
    columns = {
        name: np.round(x, 6).tolist() if name in _PARAMETERS else x
        for name, x in result.prfs.items()
    }
    version = FORMAT_VERSION if "flag" in columns else 1  # A result of an earlier release has none.
    rows = ([*row, version] for row in zip(*columns.values(), strict=True))
    yield "prfs", [*columns, "format_version"], rows


def extras(result: PRFFitResult, out: Path) -> None:
    for name in _PARAMETERS:
        if result.place and name in result.prfs:
            write_maps(out / "maps", name.replace("_", ""), result.place, result.prfs[name])
    if result.place and "flag" in result.prfs:
        codes = np.array([Flag[label.upper()] for label in result.prfs["flag"]])
        write_maps(out / "maps", "flag", result.place, codes)


def figures(result: PRFFitResult) -> Figures:
    from neurocomp.report.scan_figures import plot_prfs

    return {"prfs": plot_prfs(result)}
