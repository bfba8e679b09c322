"""Decoding image files to the 8-bit RGB picture that a viewer shows."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from PIL import Image, ImageOps

from neurocomp.errors import InputError
from neurocomp.storage import bit_depths

FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF", "PPM")
GREY = (128, 128, 128)
MAX_PIXELS = 80_000_000


@dataclass(frozen=True, eq=False)
class Decoder:
    """Decodes the files of one set, whose images of more than 8 bits share a scale."""

    paths: Sequence[Path]

    def picture(self, path: Path) -> Image.Image:
        """Decode one file of the set to 8-bit RGB, turned upright as its EXIF data says."""
        with opened(path) as image:
            if white := self._white_of(image):
                image = bit_depths.to_eight_bits(image, white)
            return to_rgb(ImageOps.exif_transpose(image))

    def white(self, path: Path) -> int | None:
        """The value that is shown as white, or None for an image of 8 bits."""
        with opened(path) as image:
            return self._white_of(image)

    def _white_of(self, image: Image.Image) -> int | None:
        if not bit_depths.is_deep(image):
            return None
        return bit_depths.fixed_white(image) or self._whites[bit_depths.storage_of(image)]

    @cached_property
    def _whites(self) -> dict[str, int]:
        """The set's white for each type of storage. Finding it decodes every deep image."""
        ranges = []
        for path in self.paths:
            with opened(path) as image:
                if bit_depths.is_deep(image) and not bit_depths.fixed_white(image):
                    ranges.append(bit_depths.value_range(image))
        return bit_depths.common_whites(ranges)


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """Open an image without decoding it. A fault in reading it is an `InputError` naming it."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
            yield image
    except InputError:
        raise
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the image {path}: {error}") from error


def with_eight_bits(images: Iterable[object]) -> list[object]:
    """Bring the Pillow images of more than 8 bits to 8, on one scale. Other items are kept."""
    items = [*images]
    deep = {
        k: item.copy()  # which forgets the file that it came from
        for k, item in enumerate(items)
        if isinstance(item, Image.Image) and item.mode.startswith(("I", "F"))
    }
    try:
        whites = bit_depths.common_whites([*map(bit_depths.value_range, deep.values())])
    except ValueError as error:
        raise InputError(f"Cannot read the images: {error}") from error
    for k, image in deep.items():
        items[k] = bit_depths.to_eight_bits(image, whites[bit_depths.storage_of(image)])
    return items


def to_rgb(image: Image.Image) -> Image.Image:
    """Convert an 8-bit image to RGB, with grey behind whatever is transparent."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, GREY), image.convert("RGBA"))
    return image.convert("RGB")
