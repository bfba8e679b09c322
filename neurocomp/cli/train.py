from pathlib import Path
from typing import Annotated

import typer

from neurocomp.cli import options as o
from neurocomp.cli.running import run

RECIPE = "Changes to the recipe"

Recipe = Annotated[str, o.option(o.MODELS, "NAME", "A name from `neurocomp list`, or a TOML file.")]
Data = Annotated[
    str | None,
    o.option(
        o.DATA,
        "NAME",
        "cifar10 (default), cifar100, or a folder: of classes, or photographs for sae and cdbn.",
    ),
]
Folder = Annotated[
    Path, o.option(o.OUTPUT, "DIR", "The run's folder. A stopped run goes on in it.")
]
Architecture = Annotated[
    str | None,
    o.option(
        RECIPE, "NAME", "allcnn, its -shallower, -deeper or -imagenet; wrn(-imagenet); densenet."
    ),
]
Augmentation = Annotated[str | None, o.option(RECIPE, "NAME", "none, light or heavier.")]
Without = Annotated[
    list[str] | None,
    o.option(RECIPE, "NAME", "flip, shift, crop, scale, rotation, shear, contrast or brightness."),
]
Regularize = Annotated[bool | None, o.option(RECIPE, None, "With weight decay and dropout.")]
Invariance = Annotated[
    float | None,
    o.option(RECIPE, "SHARE", "Of the loss, for augmentation invariance. Thesis: 0.1."),
]
ClassInvariance = Annotated[float | None, o.option(RECIPE, "SHARE", "For class-wise invariance.")]
Copies = Annotated[int | None, o.option(RECIPE, "M", "Of each image in a batch, for --invariance.")]
Fraction = Annotated[
    float | None, o.option(RECIPE, "SHARE", "Of the training images, such as 0.1.")
]
Sparsity = Annotated[
    float | None, o.option(RECIPE, "SHARE", "sae, cdbn: a unit's mean; 0 for any.")
]
Depth = Annotated[int | None, o.option(RECIPE, "N", "sae, cdbn: the number of layers.")]
ImageSize = Annotated[int | None, o.option(RECIPE, "PIXELS", "Resize images to this square.")]
Epochs = Annotated[int | None, o.option(RECIPE, "N", "The schedule is stretched to fit.")]
BatchSize = Annotated[int | None, o.option(RECIPE, "N", "Over all processes.")]
Seed = Annotated[
    int | None, o.option(RECIPE, "N", "Of the weights, the order and the augmentation.")
]
Rate = Annotated[float | None, o.option(RECIPE, "RATE", "At the start of the schedule.")]
Decay = Annotated[float | None, o.option(RECIPE, "RATE", "For a classifier, with --regularize.")]
Views = Annotated[
    int, o.option(o.RUNNING, "N", "Light augmentations of each test image; 0 for none.")
]
Precision = Annotated[
    str, o.option(o.RUNNING, "NAME", "fp32, bf16, or auto: bf16 where it is fast.")
]
Compile = Annotated[
    bool, o.option(o.RUNNING, None, "Use torch.compile, which needs a C++ compiler.", "--compile")
]
Country = Annotated[
    str | None, o.option(o.RUNNING, "CODE", "Estimate energy and CO2e there, such as DEU.")
]
Runs = Annotated[
    list[Path],
    typer.Argument(metavar="RUN_OR_TABLE...", help="Folders of runs, or tables of them."),
]
Accuracy = Annotated[str, o.option(o.STATISTICS, "NAME", "top1 or top5.")]


def command(
    out: Folder,
    recipe: Recipe = "allcnn_cpu",
    data: Data = None,
    architecture: Architecture = None,
    augmentation: Augmentation = None,
    without: Without = None,
    regularize: Regularize = None,
    invariance: Invariance = None,
    class_invariance: ClassInvariance = None,
    copies: Copies = None,
    weight_decay: Decay = None,
    sparsity: Sparsity = None,
    depth: Depth = None,
    fraction: Fraction = None,
    image_size: ImageSize = None,
    epochs: Epochs = None,
    batch_size: BatchSize = None,
    learning_rate: Rate = None,
    seed: Seed = None,
    test_views: Views = 10,
    precision: Precision = "auto",
    compile: Compile = False,
    device: o.Device = "auto",
    country: Country = None,
    json: o.Json = False,
) -> None:
    """Train a network of the thesis or of Goodfellow et al. Under torchrun, on several GPUs."""
    run("run_train", locals())


def regularization_command(
    runs: Runs,
    accuracy: Accuracy = "top1",
    seed: o.Seed = 0,
    out: o.Out = None,
    json: o.Json = False,
) -> None:
    """Compare training runs with and without weight decay and dropout, as in chapter 4."""
    run("run_regularization", locals())
