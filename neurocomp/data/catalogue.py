"""The entries of `stimuli/`, `fmri/` and `models/`: one TOML file each, named as users name it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeVar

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
    sha256: str  # empty where none is known; its reader must then check it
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
    radius: float  # degrees: half an image's width, as far as it is known


@dataclass(frozen=True)
class Photograph:
    source: File | str  # or the name of one of scikit-image's own
    boxes: list[tuple[int, int, int, int]]  # left, top, width and height of each crop, in pixels


@dataclass(frozen=True, kw_only=True)
class Crops(Entry):
    photographs: list[Photograph]

    @property
    def files(self) -> list[File]:
        return [x.source for x in self.photographs if isinstance(x.source, File)]


@dataclass(frozen=True, kw_only=True)
class Dataset(Entry):
    stimuli: str
    rois: dict[str, File]  # the first is the default
    extras: list[File] = field(default_factory=list)
    note: str = ""  # shown with every result


@dataclass(frozen=True, kw_only=True)
class Recording(Entry):
    """Responses to images, for identification. docs/identification.md explains each protocol."""

    subjects: dict[str, list[File]]  # each is analysed apart, and the first is the default
    protocol: Literal["measured pRFs", "folds", "leave one out", "test set"]
    radius: float  # half an image's width
    contrast_window: float
    min_r2: float
    map_scale: str
    caveat: str  # shown with every result and figure
    normalize: str = "none"
    units: str = "voxels"  # what was recorded
    length_unit: str = "°"  # of the radius, the contrast window and the pRFs; it follows a number

    @property
    def files(self) -> list[File]:
        return [file for files in self.subjects.values() for file in files]


@dataclass(frozen=True, kw_only=True)
class Choices(Entry):
    """Tables of which of two images people looked at."""

    files: list[File]


@dataclass(frozen=True, kw_only=True)
class SalienceModel(Entry):
    caveat: str
    needs: list[str] = field(default_factory=list)  # checkpoints


@dataclass(frozen=True, kw_only=True)
class Trained(Entry):
    """A network that was trained here, whose weights lie beside its entry."""

    caveat: str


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


def crops() -> dict[str, Crops]:
    return _read("stimuli/cropped", Crops)


def choices() -> dict[str, Choices]:
    return _read("stimuli/choices", Choices)


def recordings() -> dict[str, Recording]:
    return _read("fmri/identification", Recording)


def salience_models() -> dict[str, SalienceModel]:
    return _read("models/salience", SalienceModel)


def salience_weights(name: str) -> Path:
    return _root() / "models/salience" / f"{name}.safetensors"


def trained() -> dict[str, Trained]:
    return _read("models/trained", Trained)


def trained_weights(name: str) -> Path:
    return _root() / "models/trained" / f"{name}.safetensors"


def recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted((_root() / "models/recipes").glob("*.toml"))}


def files_of(dataset: Dataset) -> list[File]:
    return [stimuli()[dataset.stimuli].file, *dataset.rois.values(), *dataset.extras]


def _root() -> Path:
    """A wheel holds the folders inside the package; in a checkout they lie beside it."""
    package = Path(__file__).parents[1]
    return package / "catalogue" if (package / "catalogue").is_dir() else package.parent


def _read(folder: str, kind: type[E]) -> dict[str, E]:
    return {
        path.stem: msgspec.toml.decode(path.read_bytes(), type=kind)
        for path in sorted((_root() / folder).glob("*.toml"))
    }
