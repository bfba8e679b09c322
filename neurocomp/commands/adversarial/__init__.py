"""`neurocomp adversarial`: accuracy on clean images, under FGSM and under PGD (Table 6.2)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.declaring import DATA, Option, Panel
from neurocomp.options.models import NetworkOptions, Networks
from neurocomp.options.running import CommandOptions
from neurocomp.options.types import File, ImageSource

if TYPE_CHECKING:
    from neurocomp.commands.adversarial.result import AdversarialResult

ATTACK = Panel(3, "Attack")


@dataclass(frozen=True)
class AdversarialOptions(NetworkOptions, CommandOptions):
    """The options of `neurocomp adversarial`."""

    model: Networks = None
    _: KW_ONLY
    images: Annotated[
        ImageSource, Option(DATA, "DIR", "A folder with a subfolder for each class; or cifar10.")
    ]
    classes: Annotated[
        File | Sequence[str] | None,
        Option(
            DATA, "FILE", "The class of each output, as a list or one a line. Runs know theirs."
        ),
    ] = None
    training_images: Annotated[
        ImageSource | None,
        Option(DATA, "DIR", "Images for the class means of a run without cross-entropy."),
    ] = None
    epsilon: Annotated[
        float, Option(ATTACK, "SHARE", "The largest change of a pixel, whose range is 1.")
    ] = 0.03
    steps: Annotated[int, Option(ATTACK, "N", "The steps of PGD.", is_positive=True)] = 20


@command(AdversarialOptions, Topic.NETWORKS)
def run_adversarial() -> AdversarialResult:
    """Test classifiers on clean images, and under the attacks FGSM and PGD."""
