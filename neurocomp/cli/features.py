from typing import Annotated

from neurocomp.cli import options as o
from neurocomp.cli.running import run

Export = Annotated[
    str, o.option(o.OUTPUT, "WHAT", "rdms, which rsatoolbox loads, or activations. Both are HDF5.")
]


def command(
    model: o.Models = None,
    layers: o.Layers = None,
    distance: o.Distance = "correlation",
    center: o.Center = "none",
    input_size: o.InputSize = None,
    dataset: o.Dataset = None,
    images: o.Images = None,
    seed: o.Seed = 0,
    precision: o.Precision = "fp32",
    device: o.Device = "auto",
    memory: o.Memory = None,
    batch_size: o.BatchSize = None,
    cache: o.Cache = True,
    export: Export = "rdms",
    out: o.Out = None,
    json: o.Json = False,
) -> None:
    """Export one network's layer RDMs or activations."""
    run("run_features", locals())
