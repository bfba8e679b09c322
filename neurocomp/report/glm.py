"""A GLM as a terminal summary and as files."""

from pathlib import Path

from rich.console import Group
from rich.text import Text

from neurocomp.data.hdf5 import write_arrays
from neurocomp.data.responses import Responses
from neurocomp.data.scans import MAP_FILES, write_maps
from neurocomp.errors import listing
from neurocomp.report.output import write_csv
from neurocomp.report.terminal import heading, notes
from neurocomp.workflows.glm import GLMResult

FILES = (
    *("responses.h5", "responses_by_run.h5", "responses_conditions.tsv"),
    *(pattern.format("responses") for pattern in MAP_FILES),
)


def show(result: GLMResult) -> Group:
    what = "t-values" if result.statistic == "t" else "Betas"
    title = f"{what} of {result.n_images} images in {result.n_voxels:,} voxels"
    lines = [
        f"Images: {listing(result.images, 6)}.",
        f"Confounds: {listing(result.confounds, 8) or 'none'}.",
        "`rsa`, `prf-identify` and `searchlight` read OUT/responses.h5, as --responses.",
    ]
    runs = Text(f"{result.n_runs} run{'s' * (result.n_runs > 1)}, TR {result.tr:g} s")
    return Group(heading(title), runs, *notes([*lines, *result.notes]))


def extras(result: GLMResult, out: Path) -> None:
    _write_responses(out / "responses.h5", result.responses, result.statistic)
    _write_responses(out / "responses_by_run.h5", result.by_run, "beta")
    if place := result.responses.place:
        write_maps(out, "responses", place, result.responses.values)
        rows = enumerate(result.images)
        write_csv(out / "responses_conditions.tsv", ["volume", "image"], rows, separator="\t")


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
