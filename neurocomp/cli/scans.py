from pathlib import Path
from typing import Annotated

from neurocomp.cli import options as o
from neurocomp.cli.running import run

MODEL = "Model"

Bold = Annotated[
    list[str], o.option(o.DATA, "FILE...", "The runs: NIfTI, GIFTI, MGZ, or arrays (time, voxels).")
]
Tr = Annotated[
    float | None, o.option(o.DATA, "SECONDS", "Default: from the sidecar or the header.")
]
Folder = Annotated[Path, o.option(o.OUTPUT, "DIR", "Write the results here.")]

Events = Annotated[list[str], o.option(o.DATA, "FILE...", "A table of BIDS events for each run.")]
Confounds = Annotated[
    list[str] | None, o.option(o.DATA, "FILE...", "A table for each run, such as fMRIPrep's.")
]
Regress = Annotated[
    list[str] | None,
    o.option(MODEL, "PATTERN...", "Columns of the confounds. Default: motion and outliers."),
]
Condition = Annotated[
    str | None, o.option(MODEL, "COLUMN", "It names the image. Default: stim_file or trial_type.")
]
Nuisance = Annotated[
    list[str] | None, o.option(MODEL, "NAME...", "Conditions that are modelled but are no images.")
]
StartTime = Annotated[
    float | None,
    o.option(o.DATA, "SECONDS", "When the first volume counts as taken. Default: StartTime, or 0."),
]
Statistic = Annotated[str, o.option(MODEL, "NAME", "t, as in the thesis, or beta.")]
FixedHrf = Annotated[str, o.option(MODEL, "NAME", "spm or glover.")]

Apertures = Annotated[
    list[str],
    o.option(
        o.DATA, "FILE_OR_DIR...", "An array (time, H, W) or frames, for all runs or for each."
    ),
]
Axes = Annotated[str, o.option(o.DATA, "ORDER", "Of an array of apertures: tyx, txy, yxt or xyt.")]
Extent = Annotated[float, o.option(o.DATA, "DEGREES", "Half the apertures' width, edge to edge.")]
Shape = Annotated[str, o.option(MODEL, "NAME", "gaussian, or css: with compressive summation.")]
Hrf = Annotated[str, o.option(MODEL, "HOW", "estimate, or spm: SPM's canonical one.")]

Betas = Annotated[
    list[str],
    o.option(o.DATA, "FILE", "responses.h5 of `neurocomp glm`, or NIfTI with a volume an image."),
]
Sphere = Annotated[float, o.option(o.STATISTICS, "MM", "Of each sphere.")]
MinVoxels = Annotated[int, o.option(o.STATISTICS, "N", "A sphere with fewer gets no score.")]


def glm_command(
    bold: Bold,
    events: Events,
    out: Folder,
    confounds: Confounds = None,
    mask: o.Masks = None,
    tr: Tr = None,
    start_time: StartTime = None,
    condition: Condition = None,
    nuisance: Nuisance = None,
    regress: Regress = None,
    statistic: Statistic = "t",
    hrf: FixedHrf = "spm",
    json: o.Json = False,
) -> None:
    """Turn BOLD runs and their events into a response for each image and voxel."""
    run("run_glm", locals())


def prf_fit_command(
    bold: Bold,
    apertures: Apertures,
    radius: Extent,
    out: Folder,
    confounds: Confounds = None,
    regress: Regress = None,
    tr: Tr = None,
    start_time: StartTime = None,
    mask: o.Masks = None,
    aperture_axes: Axes = "tyx",
    model: Shape = "gaussian",
    hrf: Hrf = "estimate",
    device: o.Device = "auto",
    cluster: o.Cluster = None,
    json: o.Json = False,
) -> None:
    """Fit each voxel's population receptive field to mapping runs."""
    run("run_prf_fit", locals())


def searchlight_command(
    responses: Betas,
    conditions: o.Conditions = None,
    mask: o.Masks = None,
    images: o.Images = None,
    dataset: o.Dataset = None,
    model: o.Models = None,
    model_rdms: o.ModelRdms = None,
    separate: o.Separate = False,
    layers: o.Layers = None,
    distance: o.Distance = "correlation",
    center: o.Center = "none",
    input_size: o.InputSize = None,
    radius: Sphere = 6,
    min_voxels: MinVoxels = 7,
    metric: o.Metric = None,
    brain_distance: o.BrainDistance = None,
    seed: o.Seed = 0,
    precision: o.Precision = "fp32",
    device: o.Device = "auto",
    memory: o.Memory = None,
    batch_size: o.BatchSize = None,
    cache: o.Cache = True,
    out: o.Out = None,
    cluster: o.Cluster = None,
    json: o.Json = False,
) -> None:
    """Score model RDMs against every sphere of a volume."""
    run("run_searchlight", locals())
