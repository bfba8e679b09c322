"""A GLM, a pRF fit and a searchlight, as terminal summaries and as files."""

import re
from pathlib import Path

import numpy as np
from rich.console import Group
from rich.text import Text

from neurocomp.data.hdf5 import write_arrays
from neurocomp.data.prfs import FORMAT_VERSION
from neurocomp.data.responses import Responses
from neurocomp.data.scans import write_maps
from neurocomp.errors import listing
from neurocomp.report.output import write_csv, write_figure
from neurocomp.report.terminal import heading, notes, number, table
from neurocomp.rsa.comparators import METRICS
from neurocomp.workflows.glm import GLMResult
from neurocomp.workflows.inputs import distinct
from neurocomp.workflows.prf_fit import GOOD_R2, PRFFitResult
from neurocomp.workflows.searchlight import SearchlightResult

_PARAMETERS = ("x", "y", "sigma", "r2", "cv_r2", "exponent", "amplitude", "eccentricity", "angle")
_MAP_FILES = ("{}.nii.gz", "{}.func.gii", "lh.{}.func.gii", "rh.{}.func.gii")
GLM_FILES = (
    *("responses.h5", "responses_by_run.h5", "responses_conditions.tsv"),
    *(pattern.format("responses") for pattern in _MAP_FILES),
)
FIT_FILES = ("prfs.csv", "maps", "prfs.png", "prfs.pdf")
SEARCHLIGHT_FILES = ("peaks.csv", "maps", "searchlight.png", "searchlight.pdf")


def show_glm(result: GLMResult) -> Group:
    what = "t-values" if result.statistic == "t" else "Betas"
    title = f"{what} of {result.n_images} images in {result.n_voxels:,} voxels"
    lines = [
        f"Images: {listing(result.images, 6)}.",
        f"Confounds: {listing(result.confounds, 8) or 'none'}.",
        "`rsa`, `prf-identify` and `searchlight` read OUT/responses.h5, as --responses.",
    ]
    runs = Text(f"{result.n_runs} run{'s' * (result.n_runs > 1)}, TR {result.tr:g} s")
    return Group(heading(title), runs, *notes([*lines, *result.notes]))


def write_glm(result: GLMResult, out: Path) -> None:
    _write_responses(out / "responses.h5", result.responses, result.statistic)
    _write_responses(out / "responses_by_run.h5", result.by_run, "beta")
    if place := result.responses.place:
        write_maps(out, "responses", place, result.responses.values)
        rows = enumerate(result.images)
        write_csv(out / "responses_conditions.tsv", ["volume", "image"], rows, separator="\t")


def _write_responses(path: Path, responses: Responses, statistic: str) -> None:
    place = responses.place
    voxels = place.labels() if place else responses.voxels
    labels = {"images": responses.images, "runs": responses.runs, "voxels": voxels}
    write_arrays(
        path,
        {"responses": responses.values},
        {name: x for name, x in labels.items() if x},
        {"statistic": statistic} | ({"grid": str(place.grid)} if place else {}),
    )


def show_fit(result: PRFFitResult) -> Group:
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


def write_fit(result: PRFFitResult, out: Path) -> None:
    from neurocomp.report.scan_figures import plot_prfs

    columns = {
        name: np.round(x, 6).tolist() if name in _PARAMETERS else x
        for name, x in result.prfs.items()
    }
    rows = ([*row, FORMAT_VERSION] for row in zip(*columns.values(), strict=True))
    write_csv(out / "prfs.csv", [*columns, "format_version"], rows)
    for name in _PARAMETERS if result.place else ():
        stem = name.replace("_", "")
        for pattern in _MAP_FILES:  # an earlier fit's exponent would be read as this one's
            (out / "maps" / pattern.format(stem)).unlink(missing_ok=True)
        if result.place and name in columns:
            write_maps(out / "maps", stem, result.place, result.prfs[name])
    write_figure(out / "prfs", plot_prfs(result))


def show_searchlight(result: SearchlightResult) -> Group:
    rows = [
        [
            x.model,
            x.layer,
            number(x.median),
            number(x.peak),
            ", ".join(f"{v:.1f}" for v in x.peak_mm),
        ]
        for x in result.maps
    ]
    how = (
        f"{METRICS[result.metric].label} of {result.brain_distance} RDMs of {result.n_images} "
        f"images, in up to {result.sphere_voxels} voxels\n"
    )
    scope = "These are one subject's scores, with no test. A peak is optimistic."
    return Group(
        heading(f"{result.n_spheres:,} spheres of {result.radius:g} mm"),
        Text(how),
        table(["Model", "Layer", "Median", "Peak", "At (mm)"], rows, left=(0, 1)),
        *notes([scope, *result.notes, *result.caveats]),
    )


def write_searchlight(result: SearchlightResult, out: Path) -> None:
    from neurocomp.report.scan_figures import plot_searchlight

    models = list(dict.fromkeys(x.model for x in result.maps))
    stems = distinct([re.sub(r"[^\w.-]+", "_", name).strip(".").casefold() for name in models])
    rows = []
    for model, stem in zip(models, stems, strict=True):
        own = [k for k, x in enumerate(result.maps) if x.model == model]
        [file] = write_maps(
            out / "maps", stem, result.place, result.scores[own if own[1:] else own[0]]
        )
        for volume, x in enumerate(result.maps[k] for k in own):
            rows.append(
                [
                    model,
                    x.layer,
                    f"maps/{file}",
                    volume,
                    result.metric,
                    x.median,
                    x.peak,
                    *x.peak_mm,
                ]
            )
    columns = ["model", "layer", "file", "volume", "metric", "median", "peak", "x", "y", "z"]
    write_csv(out / "peaks.csv", columns, rows)
    write_figure(out / "searchlight", plot_searchlight(result))
