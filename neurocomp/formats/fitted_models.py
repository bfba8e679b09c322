"""The HDF5 file of a fitted encoding model. docs/encoding.md describes its layout."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from neurocomp.errors import InputError, about, listing
from neurocomp.formats.arrays.hdf5 import new_file, require_known_version

if TYPE_CHECKING:
    import h5py

FOLDER = "fitted"  # within the result of `encode`
_CARD_KEY = "encoding_model"


class Card(msgspec.Struct, frozen=True, kw_only=True):
    """What a fitted model is of, and all that it takes to compute its features again."""

    model: str  # its name in the result
    subject: str
    kind: str  # "network", "features", "map" or "prf"
    source: str | None  # as --model or --map takes it; None if that was a path or an object
    settings: dict[str, Any]  # of the network and its preprocessing, or of the map
    shapes: dict[str, tuple[int, ...]]  # of each layer's output
    fingerprint: dict[str, list[float]]
    aspect: float  # the images' height over their width
    grid: str | None  # of the voxels, if they have a place in the brain
    caveats: list[str]


@contextmanager
def new_fitted_model(path: Path, card: Card, voxels: tuple[str, ...]) -> Iterator[h5py.File]:
    """Open a file for the caller to fill. It appears only when the block ends without an error."""
    import h5py

    with new_file(path, version=2) as file:
        file.attrs[_CARD_KEY] = msgspec.json.encode(card).decode()
        file.create_dataset("voxels", data=voxels, dtype=h5py.string_dtype())
        yield file


@contextmanager
def open_fitted_model(path: Path) -> Iterator[tuple[Card, h5py.File]]:
    """Open such a file, or the only one in a folder that `encode` wrote."""
    import h5py

    if path.is_dir():
        files = sorted([*path.glob(f"{FOLDER}/*.h5")] or path.glob("*.h5"))
        if len(files) != 1:
            names = listing(x.relative_to(path) for x in files)
            raise InputError(
                f"{path} holds several fitted models. Name one: {names}."
                if files
                else f"{path} holds no fitted model. `neurocomp encode --out DIR` saves one."
            )
        path = files[0]
    if not path.is_file():
        raise InputError(f"No such file: {path}")
    problem = f"{path} is damaged, or is not a model that `neurocomp encode` saved."
    try:
        file = h5py.File(path, "r")
    except OSError as error:
        raise InputError(problem) from error
    with file:
        with about(path):
            require_known_version(file)
        try:
            card = msgspec.json.decode(file.attrs.get(_CARD_KEY, ""), type=Card)
        except msgspec.DecodeError as error:
            raise InputError(problem) from error
        yield card, file
