"""Images with a class each, for training: CIFAR, Tiny ImageNet, or a folder of classes."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import numpy as np
from PIL import Image

from neurocomp.errors import InputError, listing
from neurocomp.formats.tables.reading import read_text
from neurocomp.grouping import grouped
from neurocomp.labelled.images import (
    SUFFIXES,
    Images,
    counting_labels,
    in_folder,
    load_images,
    natural_key,
)
from neurocomp.options.types import ImageSource
from neurocomp.progress import Progress
from neurocomp.stats.threads import thread_map
from neurocomp.storage.bit_depths import is_deep
from neurocomp.storage.cache import cache_dir, cache_key, results_dir
from neurocomp.storage.files import atomic, entries, holds_out, require_space, stamps
from neurocomp.storage.image_files import Decoder, opened
from neurocomp.storage.manifest import MANIFEST_FILE

CIFAR = ("cifar10", "cifar100")
MAX_SIDE = 512  # pixels
MAX_STREAMED = 1_000_000  # the most images for a job that holds only a batch at a time
_HELD_OUT = 10  # if a folder has no test images, one in this many of each class is held out
_TEST_FOLDERS = ("test", "val", "valid", "validation")
_IMAGES_IN_TASK = 500

_Files = dict[str, list[Path]]  # the image files of each class


@dataclass(frozen=True, eq=False)
class Split:
    """The training images or the test images of a data set, with their classes."""

    pixels: np.ndarray  # uint8 (images, H, W, 3); a folder's are memory-mapped from the cache
    labels: np.ndarray  # (images,): each image's class, as a position in `Classes.names`


@dataclass(frozen=True, eq=False)
class Classes:
    """A data set for classification: the names of its classes, and its two splits."""

    names: tuple[str, ...]
    training: Split
    test: Split
    notes: tuple[str, ...] = ()


def load_classes(
    source: str | os.PathLike[str], size: tuple[int, int] | None, progress: Progress
) -> Classes:
    """Load training and test images from a name in CIFAR, or from a folder of classes.

    A folder has a subfolder for each class, either directly or under `train` and `test` (or `val`).
    Without labelled test images, every tenth image of each class is held out. Images are resized to
    `size`, (height, width). If that is None, they must all have one size already.
    """
    if isinstance(source, str) and source.casefold() in CIFAR:
        return _cifar(source.casefold(), size)
    if not (folder := Path(source).expanduser()).is_dir():
        advice = " Unpack it first." if folder.is_file() else ""
        raise InputError(
            f"--data is {listing(CIFAR)} or a folder of classes, not {source}.{advice}"
        )
    while len(inner := _subfolders(folder)) == 1 and inner[0].name.casefold() != "train":
        folder = inner[0]  # An unpacked archive often has one folder around its content.
    parts, notes = {x.name.casefold(): x for x in _subfolders(folder)}, []
    training = _by_class(parts.get("train", folder))
    labelled = (x for name in _TEST_FOLDERS if (x := parts.get(name)) and _subfolders(x))
    if "train" not in parts or not (held_out := next(labelled, None)):
        test = {name: paths[::-1][::_HELD_OUT] for name, paths in training.items()}
        training = {name: sorted({*paths} - {*test[name]}) for name, paths in training.items()}
        notes.append(
            "The folder has no labelled test images, so every tenth of each class was held out."
        )
    elif (table := folder / "val/val_annotations.txt").is_file():  # Tiny ImageNet
        rows = map(str.split, read_text(table).splitlines())
        test = grouped((name, table.with_name("images") / file) for file, name, *_ in rows)
    else:
        test = _by_class(held_out)
    if len(training) < 2 or not all(training.values()):
        raise InputError(f"{folder} needs a subfolder for each of 2 classes or more, of 2 images.")
    if foreign := test.keys() - training.keys():
        raise InputError(f"The test classes {listing(sorted(foreign))} have no training images.")
    names = tuple(training)
    pixels = _decoded([x for files in (training, test) for x in _flat(files)], size, progress)
    labels = [np.repeat([*map(names.index, x)], [*map(len, x.values())]) for x in (training, test)]
    first, second = map(Split, np.split(pixels, [len(labels[0])]), labels, strict=True)
    return Classes(names, first, second, tuple(notes))


def load_labelled(source: ImageSource) -> Images:
    """Load images for testing a network, with their classes as `categories` if they have any.

    They have classes if `source` is a folder with a subfolder for each, or names CIFAR, which gives
    its test images.
    """
    if not isinstance(source, str | os.PathLike):
        return load_images(source, MAX_STREAMED)
    folder = Path(source).expanduser()
    if str(source).casefold() in CIFAR and (not folder.exists() or _is_only_for_results(folder)):
        cifar = _cifar(str(source).casefold(), None)
        rows = cifar.test.labels.argsort(kind="stable")
        labels = np.array(counting_labels(len(rows)))[rows].tolist()
        names = tuple(cifar.names[k] for k in cifar.test.labels[rows])
        return Images(tuple(labels), tuple(cifar.test.pixels[rows]), names)
    if not holds_classes(folder):
        return load_images(folder, MAX_STREAMED)
    if (folder / "train").is_dir() and holds_classes(folder / "train"):
        raise InputError(f"{folder} holds several sets. Name one, such as {folder / 'test'}.")
    files = _by_class(folder)
    if len(paths := _flat(files)) > MAX_STREAMED:
        raise InputError(f"There are {len(paths):,} images; the limit is {MAX_STREAMED:,}.")
    names = tuple(name for name, class_files in files.items() for _ in class_files)
    labels = tuple(f"{name}/{x.name}" for name, x in zip(names, paths, strict=True))
    return Images(labels, tuple(paths), names, _decoder_of_all_splits(folder, paths[0]))


def _decoder_of_all_splits(folder: Path, example: Path) -> Decoder | None:
    """A decoder that scales one split's images of more than 8 bits as training scaled them.

    Training takes white from all splits together. For 8-bit images, or a folder that is no split,
    this is None.
    """
    folder = folder.absolute()
    with opened(example) as image:
        if not is_deep(image) or folder.name.casefold() not in ("train", *_TEST_FOLDERS):
            return None
    splits = [x for x in folder.parent.iterdir() if x.name.casefold() in ("train", *_TEST_FOLDERS)]
    return Decoder([path for x in splits if holds_classes(x) for path in _flat(_by_class(x))])


def holds_classes(folder: Path) -> bool:
    """Whether a folder has subfolders and no images of its own, as a folder of classes does."""
    if not folder.is_dir() or not _subfolders(folder):
        return False
    return not any(x.suffix.lower() in SUFFIXES and x.name[0] != "." for x in folder.iterdir())


def _is_only_for_results(folder: Path) -> bool:
    """Whether the folder exists for the running command's `out`, and so holds no images."""
    if not holds_out(folder):
        return False
    others = [x for x in folder.iterdir() if not x.name.startswith(".") and not holds_out(x)]
    return not others or (folder / MANIFEST_FILE).exists()


def _cifar(name: str, size: tuple[int, int] | None) -> Classes:
    import torchvision

    if size not in (None, (32, 32)):
        raise InputError(f"The images of {name} are 32 × 32, and this recipe is for {size}.")
    kind, folder = getattr(torchvision.datasets, name.upper()), cache_dir() / name
    try:
        parts = [kind(folder, train, download=True) for train in (True, False)]
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Could not get {name} ({error}).\nDownload {kind.url}\nand put it in {folder}"
        ) from error
    training, test = (Split(part.data, np.array(part.targets)) for part in parts)
    return Classes(tuple(parts[0].classes), training, test)


def _subfolders(folder: Path) -> list[Path]:
    folders = [x for x in entries(folder) if x.is_dir() and not x.name.startswith((".", "__"))]
    return sorted(folders, key=lambda path: natural_key(path.name))


def _by_class(folder: Path) -> _Files:
    """The image files of each subfolder. Tiny ImageNet keeps them one level down, in `images`."""
    for subfolder in _subfolders(folder):
        if holds_out(subfolder):
            raise InputError(
                f"{subfolder} would become a class of {folder}. Use an --out outside it."
            )
    return {
        x.name: in_folder(x / "images" if (x / "images").is_dir() else x)
        for x in _subfolders(folder)
    }


def _flat(files: _Files) -> list[Path]:
    return [path for paths in files.values() for path in paths]


def _decoded(paths: Sequence[Path], size: tuple[int, int] | None, progress: Progress) -> np.ndarray:
    """Decode images into uint8 (images, H, W, 3) in the cache, so they may exceed the memory."""
    images = Images(tuple(map(str, paths)), tuple(paths))
    height, width = size or images.picture(0).size[::-1]
    if max(height, width) > MAX_SIDE:
        raise InputError(f"{width} × {height} is over {MAX_SIDE} px. Give a smaller --image-size.")
    # One key covers all files, because white in an image of over 8 bits depends on the whole set.
    key = cache_key(stamps(paths), size)
    path = results_dir() / f"{key}.npy"
    with suppress(OSError, ValueError, EOFError):  # missing, or damaged
        return np.load(path, mmap_mode="r")
    shape = (len(paths), height, width, 3)
    require_space(path.parent, int(np.prod(shape)), "Set NEUROCOMP_CACHE elsewhere.")
    with atomic(path) as partial:
        pixels = np.lib.format.open_memmap(partial, "w+", np.uint8, shape)

        def decode(rows: Sequence[int]) -> None:
            for k in rows:
                picture = images.picture(k)
                if not size and picture.size != (width, height):
                    raise InputError(
                        f"{paths[k]} and {paths[0]} differ in size. Give --image-size."
                    )
                pixels[k] = picture.resize((width, height), Image.Resampling.BILINEAR)

        tasks = [*batched(range(len(paths)), _IMAGES_IN_TASK, strict=False)]
        for done, _ in enumerate(thread_map(decode, tasks), 1):
            progress("Reading images", done, len(tasks))
        pixels.flush()
    return np.load(path, mmap_mode="r")
