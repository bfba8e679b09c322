"""The entries of `stimuli/`, `fmri/` and `models/`: one TOML file each, named as users name it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import msgspec


@dataclass(frozen=True)
class Archive:
    """A source release on the package index that holds a copy of a file."""

    requirement: str
    sha256: str
    folder: str


@dataclass(frozen=True)
class File:
    path: str  # below $NEUROCOMP_DATA or the cache
    sha256: str
    url: str
    archive: Archive | None = None


@dataclass(frozen=True, kw_only=True)
class Entry:
    description: str
    terms: str
    citation: str


@dataclass(frozen=True, kw_only=True)
class Stimuli(Entry):
    file: File
    variable: str  # a MATLAB struct array with the fields `image` and `category`


@dataclass(frozen=True, kw_only=True)
class Dataset(Entry):
    stimuli: str
    rois: dict[str, File]  # the first is the default
    extras: list[File] = field(default_factory=list)
    note: str = ""  # shown with every result


@dataclass(frozen=True, kw_only=True)
class Checkpoint(Entry):
    architecture: str  # timm's name
    repository: str  # on the Hugging Face Hub
    revision: str
    sha256: str  # of model.safetensors
    input_size: int
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    caveat: str = ""  # shown with every result and figure


E = TypeVar("E", bound=Entry)


def stimuli() -> dict[str, Stimuli]:
    return _read("stimuli", Stimuli)


def datasets() -> dict[str, Dataset]:
    return _read("fmri", Dataset)


def checkpoints() -> dict[str, Checkpoint]:
    return _read("models", Checkpoint)


def files_of(dataset: Dataset) -> list[File]:
    return [stimuli()[dataset.stimuli].file, *dataset.rois.values(), *dataset.extras]


def _read(folder: str, kind: type[E]) -> dict[str, E]:
    package = Path(__file__).parents[1]
    # A wheel holds the folders inside the package; in a checkout they lie beside it.
    root = package / "catalogue" if (package / "catalogue").is_dir() else package.parent
    return {
        path.stem: msgspec.toml.decode(path.read_bytes(), type=kind)
        for path in sorted((root / folder).glob("*.toml"))
    }
