from typing import Annotated

from neurocomp.cli import options as o
from neurocomp.cli.running import run

Estimator = Annotated[
    str, o.option(o.STATISTICS, "NAME", "debiased, or plain, which runs high for wide layers.")
]


def command(
    model: o.Models = None,
    layers: o.Layers = None,
    input_size: o.InputSize = None,
    dataset: o.Dataset = None,
    images: o.Images = None,
    estimator: Estimator = "debiased",
    seed: o.Seed = 0,
    precision: o.Precision = "fp32",
    device: o.Device = "auto",
    memory: o.Memory = None,
    batch_size: o.BatchSize = None,
    cache: o.Cache = True,
    out: o.Out = None,
    json: o.Json = False,
) -> None:
    """Compare the layers of two networks, or of one with itself, by linear CKA."""
    run("run_cka", locals())
