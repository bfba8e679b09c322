from typing import Annotated

from neurocomp.cli import options as o
from neurocomp.cli.running import run

Roi = Annotated[
    str | None, o.option(o.DATA, "NAME", "IT (the default), EVC in cichy92, or one of --mask.")
]
Brain = Annotated[
    list[str] | None,
    o.option(o.DATA, "FILE[:NAME]", "Your own RDMs, of subjects and their sessions."),
]
BrainAxis = Annotated[
    str | None,
    o.option(
        o.DATA,
        "WHAT",
        "What a file's RDMs are, if it does not say: subjects, sessions, times, regions.",
    ),
]
Bootstrap = Annotated[int, o.option(o.STATISTICS, "N", "Draws of subjects and images; 0 for none.")]


def command(
    model: o.Models = None,
    model_rdms: o.ModelRdms = None,
    separate: o.Separate = False,
    layers: o.Layers = None,
    distance: o.Distance = "correlation",
    center: o.Center = "none",
    input_size: o.InputSize = None,
    dataset: o.Dataset = None,
    roi: Roi = None,
    images: o.Images = None,
    brain: Brain = None,
    brain_axis: BrainAxis = None,
    responses: o.Responses = None,
    conditions: o.Conditions = None,
    mask: o.Masks = None,
    radius: o.Radius = None,
    brain_distance: o.BrainDistance = None,
    metric: o.Metric = None,
    normalize: o.Normalize = "none",
    bootstrap: Bootstrap = 1000,
    seed: o.Seed = 0,
    precision: o.Precision = "fp32",
    device: o.Device = "auto",
    memory: o.Memory = None,
    batch_size: o.BatchSize = None,
    cache: o.Cache = True,
    out: o.Out = None,
    json: o.Json = False,
) -> None:
    """Score models against brain data. Repeat --model to compare several."""
    run("run_rsa", locals())
