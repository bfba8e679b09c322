"""`neurocomp fetch`: download data sets and models ahead of time."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.declaring import DATA, OUTPUT, Option
from neurocomp.options.running import CommandOptions
from neurocomp.options.types import File, Names

if TYPE_CHECKING:
    from neurocomp.commands.fetch.result import Fetched

Also = Annotated[Names | None, Option(DATA, "NAME", "The same as naming it.")]


@dataclass(frozen=True)
class FetchOptions(CommandOptions):
    """The options of `neurocomp fetch`."""

    names: Annotated[
        Names | None,
        Option(
            DATA,
            "[NAME]...",
            "Data sets and models. Default: kriegeskorte92 and wrn_heavier.",
            is_argument=True,
        ),
    ] = None
    _: KW_ONLY
    dataset: Also = None
    model: Also = None
    export: Annotated[
        Literal["images"] | None,
        Option(
            OUTPUT, "WHAT", "images: also write a data set's images as PNG, to OUT/NAME/images."
        ),
    ] = None
    out: Annotated[
        File | None, Option(OUTPUT, "DIR", "Copy the files here too, for use as NEUROCOMP_DATA.")
    ] = None


@command(FetchOptions, Topic.DATA)
def run_fetch() -> Fetched:
    """Download data sets and models now, for use without a network.

    Files that are copied to `out` are no part of the result, so they stay when more is fetched.
    """
