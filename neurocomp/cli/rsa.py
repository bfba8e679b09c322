from typing import Annotated

from neurocomp.cli import options as o
from neurocomp.cli.running import run

Roi = Annotated[str | None, o.option(o.DATA, "NAME", "IT (the default), or EVC in cichy92.")]
Brain = Annotated[
    list[str] | None,
    o.option(o.DATA, "FILE[:NAME]", "Your own RDMs, one a subject. Repeat for several files."),
]
ModelRdms = Annotated[
    list[str] | None,
    o.option(o.MODELS, "FILE[:NAME]", "Ready-made RDMs. A file is a model; its RDMs are layers."),
]
Separate = Annotated[
    bool, o.option(o.MODELS, None, "Make each RDM of such a file a model of its own.", "--separate")
]
Metric = Annotated[
    str, o.option(o.STATISTICS, "NAME", "tau-a, tau-b, spearman, rho-a, pearson or cosine.")
]
Bootstrap = Annotated[int, o.option(o.STATISTICS, "N", "Draws of subjects and images; 0 for none.")]


def command(
    model: o.Models = None,
    model_rdms: ModelRdms = None,
    separate: Separate = False,
    layers: o.Layers = None,
    distance: o.Distance = "correlation",
    input_size: o.InputSize = None,
    dataset: o.Dataset = None,
    roi: Roi = None,
    images: o.Images = None,
    brain: Brain = None,
    radius: o.Radius = None,
    metric: Metric = "tau-a",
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
    options = dict(locals())
    from neurocomp.api import run_rsa
    from neurocomp.report.rsa import show

    run(run_rsa, show, options)
