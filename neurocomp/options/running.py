"""Options on how a command runs, and where its results go."""

import re
from dataclasses import dataclass
from typing import Annotated

from neurocomp.errors import choose
from neurocomp.options.declaring import OUTPUT, RUNNING, Option, Options
from neurocomp.options.types import ClusterSource, File, Precision
from neurocomp.progress import Progress, silent


def _device_name(device: object) -> str:
    if re.fullmatch(r"cuda:\d+", str(device)):
        return str(device)
    return choose("device", str(device), ("auto", "cpu", "cuda", "mps"), "Or cuda:N.")


@dataclass(frozen=True, kw_only=True)
class CommandOptions(Options):
    """The options that every command has."""

    out: Annotated[
        File | None, Option(OUTPUT, "DIR", "Write tables, figures and report.html here.")
    ] = None
    progress: Annotated[
        Progress, Option(None, "", "A function that is told each task, its steps done, and in all.")
    ] = silent


@dataclass(frozen=True, kw_only=True)
class Seeded(Options):
    """The seed of a command that draws anything at random."""

    seed: Annotated[
        int,
        Option(RUNNING, "N", "Seeds everything that is drawn at random.", within=(0, 2**63 - 1)),
    ] = 0


@dataclass(frozen=True, kw_only=True)
class OnDevice(Options):
    """Where torch computes."""

    device: Annotated[
        str, Option(RUNNING, "NAME", "auto, cpu, cuda, cuda:N or mps.", parse=_device_name)
    ] = "auto"


@dataclass(frozen=True, kw_only=True)
class Arithmetic(OnDevice):
    """Where torch computes, and how precisely."""

    precision: Annotated[
        Precision, Option(RUNNING, "NAME", "fp32, or bf16, which is often twice as fast.")
    ] = "fp32"


@dataclass(frozen=True, kw_only=True)
class Cached(Options):
    """Whether the cache is used."""

    cache: Annotated[
        bool, Option(RUNNING, "", "Reuse and keep computed results.", changes_results=False)
    ] = True


@dataclass(frozen=True, kw_only=True)
class OnCluster(Options):
    """Whether other machines share the work."""

    cluster: Annotated[
        ClusterSource | None,
        Option(RUNNING, "ADDRESS", "The Dask scheduler to work on, such as tcp://head:8786."),
    ] = None
