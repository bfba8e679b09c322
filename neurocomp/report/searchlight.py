"""A searchlight as a terminal table and as files."""

from pathlib import Path

from rich.console import Group
from rich.text import Text

from neurocomp.data.scans import write_maps
from neurocomp.report.terminal import heading, notes, number, table
from neurocomp.rsa.comparators import METRICS
from neurocomp.workflows.released import map_stems
from neurocomp.workflows.result import Figures, Tables
from neurocomp.workflows.searchlight import SearchlightResult

FILES = ("peaks.csv", "searchlight.png", "searchlight.pdf")


def show(result: SearchlightResult) -> Group:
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


def tables(result: SearchlightResult) -> Tables:
    rows = (
        [
            x.model,
            x.layer,
            f"maps/{stem}.nii.gz",
            volume,
            result.metric,
            x.median,
            x.peak,
            *x.peak_mm,
        ]
        for stem, own in _files(result).items()
        for volume, x in enumerate(result.maps[k] for k in own)
    )
    yield "peaks", ["model", "layer", "file", "volume", "metric", "median", "peak", *"xyz"], rows


def extras(result: SearchlightResult, out: Path) -> None:
    for stem, own in _files(result).items():
        write_maps(out / "maps", stem, result.place, result.scores[own if own[1:] else own[0]])


def figures(result: SearchlightResult) -> Figures:
    from neurocomp.report.scan_figures import plot_searchlight

    return {"searchlight": plot_searchlight(result)}


def _files(result: SearchlightResult) -> dict[str, list[int]]:
    """The name of each model's file, and which maps it holds."""
    models = list(dict.fromkeys(x.model for x in result.maps))
    places = ([k for k, x in enumerate(result.maps) if x.model == model] for model in models)
    return dict(zip(map_stems(models), places, strict=True))
