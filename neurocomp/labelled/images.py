"""A labelled set of images. Files are decoded when needed, so a set takes no memory."""

import base64
import io
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from neurocomp.errors import InputError, listing
from neurocomp.options.types import ImageSource
from neurocomp.stats.threads import thread_map
from neurocomp.storage.cache import digest
from neurocomp.storage.files import entries, sha256
from neurocomp.storage.image_files import GREY, Decoder, to_rgb, with_eight_bits

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".ppm", ".pgm")
MAX_IMAGES = 10_000


@dataclass(frozen=True, eq=False)
class Images:
    """Images with a label each, and perhaps a category. A file is decoded each time it is used."""

    labels: tuple[str, ...]
    sources: tuple[Path | np.ndarray, ...]  # files, or uint8 (H, W, 3) or (H, W)
    categories: tuple[str, ...] | None = None
    parent_decoder: Decoder | None = None  # a subset decodes as the whole set does

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def digests(self) -> tuple[str, ...]:
        """A hash of each image's content, whatever its name.

        For a file of more than 8 bits, the hash also covers the value that is taken as white.
        """
        return tuple(map(self._digest_of, self.sources))

    def _digest_of(self, source: Path | np.ndarray) -> str:
        if not isinstance(source, Path):
            return digest(source)
        white = self._decoder.white(source)
        return digest(sha256(source), white) if white else sha256(source)

    @cached_property
    def _decoder(self) -> Decoder:
        return self.parent_decoder or Decoder([x for x in self.sources if isinstance(x, Path)])

    @property
    def digest(self) -> str:
        """One hash of all images and their order, for use in cache keys."""
        return digest(*self.digests)

    @cached_property
    def sizes(self) -> tuple[tuple[int, int], ...]:
        """The (width, height) of each image in pixels. All are decoded, so a broken file raises."""
        return tuple(thread_map(lambda k: self.picture(k).size, range(len(self))))

    def first_copies(self) -> np.ndarray:
        """For each image, the place of the first that has the same pixels, whatever its format."""
        contents = thread_map(lambda k: digest(np.asarray(self.picture(k))), range(len(self)))
        _, first, copy_of = np.unique([*contents], return_index=True, return_inverse=True)
        return first[copy_of]

    def subset(self, rows: Sequence[int]) -> Images:
        """The images at these positions, in the order given, without their categories."""
        labels, sources = tuple(self.labels[k] for k in rows), tuple(self.sources[k] for k in rows)
        return Images(labels, sources, parent_decoder=self._decoder)

    def picture(self, k: int) -> Image.Image:
        """Image k in RGB, as a viewer shows it."""
        source = self.sources[k]
        if not isinstance(source, Path):
            return Image.fromarray(source).convert("RGB")
        return self._decoder.picture(source)

    def square(self, k: int, size: int) -> np.ndarray:
        """Image k as uint8 (size, size, 3): resized to fit with antialiasing, padded with grey."""
        picture = self.picture(k)
        width, height = (max(1, round(side * size / max(picture.size))) for side in picture.size)
        canvas = Image.new("RGB", (size, size), GREY)
        resized = picture.resize((width, height), Image.Resampling.BILINEAR)
        canvas.paste(resized, ((size - width) // 2, (size - height) // 2))
        return np.asarray(canvas)

    def thumbnail(self, k: int, side: int = 128) -> str:
        """Image k as a JPEG data URL, at most `side` pixels a side, without the file's metadata."""
        picture = self.picture(k)
        picture.thumbnail((side, side), reducing_gap=1)
        picture.info.clear()
        picture.save(jpeg := io.BytesIO(), "JPEG")
        return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"

    def squares(self, rows: slice, size: int) -> np.ndarray:
        """The `square` of each image in `rows`, as uint8 (images, size, size, 3)."""
        threads = None if size >= 128 else 1  # Small images do not repay starting threads.
        squares = thread_map(lambda k: self.square(k, size), range(len(self))[rows], threads)
        return np.stack([*squares])


def load_images(source: ImageSource, most: int = MAX_IMAGES) -> Images:
    """Collect at most `most` images from files and folders, Pillow images, or uint8 arrays.

    A folder gives its images in natural order. A file is labelled by its name without the suffix,
    and images in memory are labelled 1, 2, 3 and so on.
    """
    items: list[Any] = [source] if isinstance(source, str | os.PathLike) else [*source]
    if all(isinstance(item, str | os.PathLike) for item in items):
        given = [Path(item).expanduser() for item in items]
        if missing := [path for path in given if not path.exists()]:
            raise InputError(f"{listing(missing)} is not a folder of images, nor an image.")
        paths = [x for path in given for x in (in_folder(path) if path.is_dir() else [path])]
        images = Images(tuple(path.stem for path in paths), tuple(paths))
    else:
        arrays = tuple(map(_as_array, with_eight_bits(items)))
        images = Images(counting_labels(len(items)), arrays)
    if not 1 <= len(images) <= most:
        raise InputError(f"There are {len(images):,} images; 1 to {most:,} are supported.")
    if twice := [label for label, count in Counter(images.labels).items() if count > 1]:
        raise InputError(f"Several image files share a name: {listing(twice)}.")
    return images


def counting_labels(n: int) -> tuple[str, ...]:
    """The labels "1" to "n", for things that have none of their own."""
    return tuple(str(k + 1) for k in range(n))


def natural_key(name: str) -> tuple[list[str | int], str]:
    """A sort key that ignores case and compares numbers by value, so 2.png precedes 10.png."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if k % 2 else part for k, part in enumerate(parts)], name


def in_folder(folder: Path, suffixes: Sequence[str] = SUFFIXES, what: str = "image") -> list[Path]:
    """The files in a folder that have one of `suffixes`, in natural order, without hidden ones.

    A folder that has none is refused, in a message that calls such a file a `what`.
    """
    paths = [
        path
        for path in entries(folder)
        if path.suffix.lower() in suffixes and not path.name.startswith(".") and not path.is_dir()
    ]
    if not paths:
        raise InputError(
            f"{folder} holds no {what} ({listing(suffixes)}). Subfolders are not read."
        )
    return sorted(paths, key=lambda path: natural_key(path.stem))


def _as_array(image: Any) -> np.ndarray:
    """A Pillow image or an array as uint8 (H, W, 3) or (H, W). Other arrays are refused."""
    x = np.asarray(to_rgb(image) if isinstance(image, Image.Image) else image)
    if x.dtype != np.uint8 or x.ndim < 2 or x.shape[2:] not in [(), (3,)]:
        raise InputError(
            f"An image must be uint8 of shape (H, W, 3) or (H, W), not {x.dtype} {x.shape}."
        )
    return x
