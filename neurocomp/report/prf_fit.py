"""A pRF fit as a terminal summary and as files."""

from pathlib import Path

import numpy as np
from rich.console import Group

from neurocomp.data.prfs import FORMAT_VERSION
from neurocomp.data.scans import MAP_FILES, write_maps
from neurocomp.report.terminal import notes, number, table
from neurocomp.workflows.prf_fit import GOOD_R2, PRFFitResult
from neurocomp.workflows.result import Figures, Tables

_PARAMETERS = ("x", "y", "sigma", "r2", "cv_r2", "exponent", "amplitude", "eccentricity", "angle")
FILES = (
    *("prfs.csv", "prfs.png", "prfs.pdf"),
    *(f"maps/{file.format(name.replace('_', ''))}" for name in _PARAMETERS for file in MAP_FILES),
)


def show(result: PRFFitResult) -> Group:
    width, height = (2 * half for half in result.extent)
    peak = result.hrf["delay"] - result.hrf["dispersion"]
    source = f"from {n:g} voxels" if (n := result.hrf["n_voxels"]) else "SPM's"
    rows = [
        ["Runs", f"{result.n_runs}, TR {result.tr:g} s"],
        ["Apertures", f"{width:.3g}° wide, {height:.3g}° high"],
        ["HRF", f"peaks at {peak:.1f} s ({source})"],
        ["Median R²", number(result.median_r2)],
        *([["Median cross-validated R²", number(result.median_cv_r2)]] * (result.n_runs > 1)),
        [f"Voxels with R² above {GOOD_R2}", f"{result.n_good:,}"],
    ]
    title = f"pRFs ({result.model}) of {result.n_fitted:,} of {result.n_voxels:,} voxels"
    lines = ["The others are constant or have missing values."] * (
        result.n_fitted < result.n_voxels
    )
    lines.append("`prf-identify` reads OUT/prfs.csv, as --prfs.")
    return Group(table([title, ""], rows, left=(0, 1)), *notes([*lines, *result.notes]))


def tables(result: PRFFitResult) -> Tables:
    columns = {
        name: np.round(x, 6).tolist() if name in _PARAMETERS else x
        for name, x in result.prfs.items()
    }
    rows = ([*row, FORMAT_VERSION] for row in zip(*columns.values(), strict=True))
    yield "prfs", [*columns, "format_version"], rows


def extras(result: PRFFitResult, out: Path) -> None:
    for name in _PARAMETERS:
        if result.place and name in result.prfs:
            write_maps(out / "maps", name.replace("_", ""), result.place, result.prfs[name])


def figures(result: PRFFitResult) -> Figures:
    from neurocomp.report.scan_figures import plot_prfs

    return {"prfs": plot_prfs(result)}
