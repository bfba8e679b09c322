"""`neurocomp rsa`: models against brain data (thesis chapter 5)."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.data import BrainRDMs, Stimuli, VisualField
from neurocomp.options.declaring import DATA, STATISTICS, Option
from neurocomp.options.models import ModelOptions, Networks
from neurocomp.options.running import CommandOptions
from neurocomp.options.types import Normalization, RDMSource, Several

if TYPE_CHECKING:
    from neurocomp.commands.rsa.result import RSAResult


@dataclass(frozen=True)
class RSAOptions(ModelOptions, Stimuli, VisualField, BrainRDMs, CommandOptions):
    """The options of `neurocomp rsa`."""

    model: Networks = None
    _: KW_ONLY
    roi: Annotated[
        str | None, Option(DATA, "NAME", "IT (the default), EVC in cichy92, or an area of --mask.")
    ] = None
    brain: Annotated[
        Several[RDMSource] | None,
        Option(DATA, "FILE[:NAME]", "Your own RDMs, of subjects and their sessions."),
    ] = None
    brain_axis: Annotated[
        str | None,
        Option(
            DATA,
            "WHAT",
            "What a file's RDMs are, if it does not say: subjects, sessions, times, regions.",
        ),
    ] = None
    normalize: Annotated[
        Normalization,
        Option(
            STATISTICS, "HOW", "none, as in the thesis, or voxel: z-score each pRF's responses."
        ),
    ] = "none"
    bootstrap: Annotated[
        int, Option(STATISTICS, "N", "Draws of subjects and images; 0 for none.")
    ] = 1000


@command(RSAOptions, Topic.BRAIN)
def run_rsa() -> RSAResult:
    """Score models against brain data. Repeat --model to compare several.

    `model` also takes a `torch.nn.Module` or a `Network`, and `brain` and `model_rdms` take arrays.
    Each takes one, a list, or a dict of names.
    """
