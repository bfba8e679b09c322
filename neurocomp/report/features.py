"""Exported features as a terminal table and as files."""

from pathlib import Path

from rich.console import Group

from neurocomp.data.hdf5 import write_rdms
from neurocomp.errors import listing
from neurocomp.report.terminal import heading, notes, table
from neurocomp.version import __version__
from neurocomp.workflows import features
from neurocomp.workflows.features import FeaturesResult
from neurocomp.workflows.result import Tables

FILES = ("layers.csv",)


def show(result: FeaturesResult) -> Group:
    lines = [f"Image order: {listing(result.images, 6)}.", *result.caveats]
    if result.file is None:
        lines.append("Add --out DIR to save them.")
    what = f"{result.rdms.distance} RDMs" if result.rdms else "activations"
    if result.center == "units":
        lines.insert(0, "Each unit's mean over images was removed.")
    title = heading(f"{result.model}: {what} of {result.n_images} images\n")
    return Group(title, table(["Layer", "Shape"], _rows(result)), *notes(lines))


def tables(result: FeaturesResult) -> Tables:
    yield ("layers", ["layer", "shape"], _rows(result))


def extras(result: FeaturesResult, out: Path) -> None:
    if result.rdms:
        software = f"neurocomp {__version__}"
        about = {"model": result.model, "center": result.center, "software": software}
        write_rdms(out / features.FILES["rdms"], result.rdms, about)


def _rows(result: FeaturesResult) -> list[list[str]]:
    return [[layer.name, "x".join(map(str, layer.shape))] for layer in result.layers]
