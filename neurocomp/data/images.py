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
from PIL import Image, ImageOps

from neurocomp.data.cache import digest
from neurocomp.data.files import sha256
from neurocomp.errors import InputError, listing
from neurocomp.stats.threads import thread_map

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".ppm", ".pgm")
FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF", "PPM")
GREY = (128, 128, 128)
MAX_IMAGES = 10_000
MAX_PIXELS = 80_000_000

ImageSource = str | os.PathLike[str] | Sequence[Any] | np.ndarray


@dataclass(frozen=True, eq=False)
class Images:
    labels: tuple[str, ...]
    sources: tuple[Path | np.ndarray, ...]  # files, or uint8 (H, W, 3) or (H, W)
    categories: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def digests(self) -> tuple[str, ...]:
        """A hash of each image's content. Names play no part."""
        return tuple(sha256(s) if isinstance(s, Path) else digest(s) for s in self.sources)

    @property
    def digest(self) -> str:
        return digest(*self.digests)

    @cached_property
    def sizes(self) -> tuple[tuple[int, int], ...]:
        """(width, height) of each. All are decoded, so this names a broken file."""
        return tuple(thread_map(lambda k: self.picture(k).size, range(len(self))))

    def subset(self, rows: Sequence[int]) -> "Images":
        return Images(tuple(self.labels[k] for k in rows), tuple(self.sources[k] for k in rows))

    def picture(self, k: int) -> Image.Image:
        """Image k in RGB, as a viewer shows it."""
        source = self.sources[k]
        if not isinstance(source, Path):
            return Image.fromarray(source).convert("RGB")
        try:
            with Image.open(source, formats=FORMATS) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
                return _to_rgb(ImageOps.exif_transpose(image))
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise InputError(f"Cannot read the image {source}: {error}") from error

    def square(self, k: int, size: int) -> np.ndarray:
        """Image k whole, as uint8 (size, size, 3): resized with antialiasing, padded with grey."""
        picture = self.picture(k)
        width, height = (max(1, round(side * size / max(picture.size))) for side in picture.size)
        canvas = Image.new("RGB", (size, size), GREY)
        resized = picture.resize((width, height), Image.Resampling.BILINEAR)
        canvas.paste(resized, ((size - width) // 2, (size - height) // 2))
        return np.asarray(canvas)

    def thumbnail(self, k: int, side: int = 128) -> str:
        """A small JPEG, as a data URL. It keeps none of the file's metadata."""
        picture = self.picture(k)
        picture.thumbnail((side, side), reducing_gap=1)
        picture.info.clear()
        picture.save(jpeg := io.BytesIO(), "JPEG")
        return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"

    def squares(self, rows: slice, size: int) -> np.ndarray:
        return np.stack([self.square(k, size) for k in range(len(self))[rows]])


def load_images(source: ImageSource, most: int = MAX_IMAGES) -> Images:
    """From files and folders (each in natural order), or Pillow images, or uint8 arrays."""
    items: list[Any] = [source] if isinstance(source, str | os.PathLike) else [*source]
    if all(isinstance(item, str | os.PathLike) for item in items):
        given = [Path(item).expanduser() for item in items]
        if missing := [path for path in given if not path.exists()]:
            raise InputError(f"{listing(missing)} is not a folder of images, nor an image.")
        paths = [x for path in given for x in (in_folder(path) if path.is_dir() else [path])]
        images = Images(tuple(path.stem for path in paths), tuple(paths))
    else:
        images = Images(counting_labels(len(items)), tuple(map(_as_array, items)))
    if not 1 <= len(images) <= most:
        raise InputError(f"There are {len(images):,} images; 1 to {most:,} are supported.")
    if twice := [label for label, count in Counter(images.labels).items() if count > 1]:
        raise InputError(f"Several image files share a name: {listing(twice)}.")
    return images


def counting_labels(n: int) -> tuple[str, ...]:
    return tuple(str(k + 1) for k in range(n))


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts 2.png before 10.png, in any letter case."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if k % 2 else part for k, part in enumerate(parts)], name


def in_folder(folder: Path, suffixes: Sequence[str] = SUFFIXES, what: str = "image") -> list[Path]:
    """The files of these kinds, in natural order. Hidden files are left out."""
    paths = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in suffixes and not path.name.startswith(".") and not path.is_dir()
    ]
    if not paths:
        raise InputError(
            f"{folder} holds no {what} ({listing(suffixes)}). Subfolders are not read."
        )
    return sorted(paths, key=lambda path: natural_key(path.stem))


def _as_array(image: Any) -> np.ndarray:
    x = np.asarray(_to_rgb(image) if isinstance(image, Image.Image) else image)
    if x.dtype != np.uint8 or x.ndim < 2 or x.shape[2:] not in [(), (3,)]:
        raise InputError(
            f"An image must be uint8 of shape (H, W, 3) or (H, W), not {x.dtype} {x.shape}."
        )
    return x


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these at 255
        white = 1 if image.mode == "F" else 65535
        values = np.asarray(image) / white
        if not 0 <= values.min() <= values.max() <= 1:
            raise ValueError(f"its values lie outside 0 to {white}")
        image = Image.fromarray((values * 255).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, GREY), image.convert("RGBA"))
    return image.convert("RGB")
