"""`neurocomp train`: one of the thesis's networks, by a recipe (chapters 4 and 6)."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.declaring import DATA, MODELS, OUTPUT, RUNNING, Option, Options, Panel
from neurocomp.options.running import CommandOptions, OnDevice
from neurocomp.options.types import File, Names, Precision

if TYPE_CHECKING:
    from neurocomp.commands.train.result import TrainResult

RECIPE = Panel(3, "Changes to the recipe")


@dataclass(frozen=True, kw_only=True)
class RecipeChanges(Options):
    """Each of these that is given replaces the recipe's value."""

    architecture: Annotated[
        str | None,
        Option(
            RECIPE,
            "NAME",
            "allcnn, its -shallower, -deeper or -imagenet; wrn(-imagenet); densenet.",
        ),
    ] = None
    augmentation: Annotated[str | None, Option(RECIPE, "NAME", "none, light or heavier.")] = None
    without: Annotated[
        Names | None,
        Option(
            RECIPE,
            "NAME",
            "Leave out flip, shift, crop, scale, rotation, shear, contrast or brightness.",
        ),
    ] = None
    regularize: Annotated[
        bool | None, Option(RECIPE, "", "Train with weight decay and dropout.")
    ] = None
    invariance: Annotated[
        float | None,
        Option(RECIPE, "SHARE", "The share of the loss for augmentation invariance. Thesis: 0.1."),
    ] = None
    class_invariance: Annotated[
        float | None, Option(RECIPE, "SHARE", "The share of the loss for class-wise invariance.")
    ] = None
    copies: Annotated[
        int | None, Option(RECIPE, "M", "The copies of each image in a batch, for --invariance.")
    ] = None
    weight_decay: Annotated[
        float | None, Option(RECIPE, "RATE", "For a classifier, it applies with --regularize.")
    ] = None
    sparsity: Annotated[
        float | None,
        Option(RECIPE, "SHARE", "For sae and cdbn, a unit's mean activity; 0 for any."),
    ] = None
    depth: Annotated[int | None, Option(RECIPE, "N", "For sae and cdbn, the number of layers.")] = (
        None
    )
    fraction: Annotated[
        float | None,
        Option(RECIPE, "SHARE", "The share of the training images to use, such as 0.1."),
    ] = None
    image_size: Annotated[
        int | tuple[int, int] | None, Option(RECIPE, "PIXELS", "Resize images to this square.")
    ] = None
    epochs: Annotated[
        int | None, Option(RECIPE, "N", "The schedule is stretched to fit this many.")
    ] = None
    batch_size: Annotated[
        int | None, Option(RECIPE, "N", "The images in a step, over all processes.")
    ] = None
    learning_rate: Annotated[
        float | None, Option(RECIPE, "RATE", "The rate at the start of the schedule.")
    ] = None
    seed: Annotated[
        int | None, Option(RECIPE, "N", "Seeds the weights, the order and the augmentation.")
    ] = None


@dataclass(frozen=True)
class TrainOptions(RecipeChanges, OnDevice, CommandOptions):
    """The options of `neurocomp train`."""

    recipe: Annotated[
        File, Option(MODELS, "NAME", "A name from `neurocomp list`, or a TOML file.")
    ] = "allcnn_cpu"
    _: KW_ONLY
    data: Annotated[
        File | None,
        Option(
            DATA,
            "NAME",
            "cifar10 (default), cifar100, or a folder: of classes, or photographs for sae and "
            "cdbn.",
        ),
    ] = None
    test_views: Annotated[
        int,
        Option(
            RUNNING, "N", "Light augmentations of each test image; 0 for none.", within=(0, 100)
        ),
    ] = 10
    precision: Annotated[
        Literal["auto", Precision],
        Option(RUNNING, "NAME", "fp32, bf16, or auto: bf16 where it is fast."),
    ] = "auto"
    compile: Annotated[
        bool, Option(RUNNING, "", "Use torch.compile, which needs a C++ compiler.")
    ] = False
    country: Annotated[
        str | None, Option(RUNNING, "CODE", "Estimate energy and CO2e there, such as DEU.")
    ] = None
    out: Annotated[
        File | None, Option(OUTPUT, "DIR", "The run's folder. A stopped run goes on in it.")
    ] = None


@command(TrainOptions, Topic.NETWORKS, needs_out=True)
def run_train() -> TrainResult:
    """Train a network of the thesis or of Goodfellow et al. Under torchrun, on several GPUs."""
