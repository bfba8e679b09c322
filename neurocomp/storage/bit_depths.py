"""Which value is white in a "deep" image, which is one of more than 8 bits a sample.

A camera's 12 bits are often saved in 16, and 0 to 255 as int32 or float. So white is taken to be
the smallest usual full scale that holds a whole set of images. One scale for the set keeps a dark
image dark.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from neurocomp.errors import InputError

_FULL_SCALES = (255, 1023, 4095, 16383, 65535)  # of 8, 10, 12, 14 and 16 bits
_LEAST_PEAK = 16  # floats that pass 1 and stay below this fit neither 0 to 1 nor 0 to 255
_BITS_PER_SAMPLE, _ORIENTATION, _MAX_SAMPLE_VALUE = 258, 274, 281  # tags of TIFF and EXIF
_PNG_HEAD = 4096  # bytes, within which the chunk sBIT is looked for
_SWAPPED = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


class ValueRange(NamedTuple):
    """What one image of more than 8 bits shows about the scale of its set."""

    storage: str  # the type of its samples, from `storage_of`
    peak: float  # an image's highest value
    stated_peak: int  # the highest that its header says it could hold, or 0


def is_deep(image: Image.Image) -> bool:
    """Whether an image, as just opened, has more than 8 bits a sample."""
    return image.mode.startswith(("I", "F")) or _is_deep_colour(image)


def storage_of(image: Image.Image) -> str:
    """How a deep image is stored: "float", "integer" or "16-bit". Each has its own white."""
    if image.mode == "F":
        return "float"
    return "integer" if image.mode == "I" and image.format != "PPM" else "16-bit"


def samples_of(image: Any) -> np.ndarray:
    """A deep image's stored values, as (H, W) or (H, W, 3)."""
    if not _is_deep_colour(image):
        return np.asarray(image)
    # Pillow keeps only the high byte of 16-bit colour. Told the other byte order, it keeps the low.
    twin: Any
    with Image.open(image.filename, formats=[image.format]) as twin:
        twin.tile = [tile._replace(args=_swap_bytes(tile.args)) for tile in twin.tile]
        low = np.asarray(twin)
    return (256 * np.asarray(image).astype(np.uint16) + low)[..., :3]


def fixed_white(image: Any) -> int | None:
    """The value of white if the format fixes it, as 12-bit TIFF and a PGM's maxval do, or None."""
    if image.format == "TIFF" and _tiff_tag(image, _BITS_PER_SAMPLE) == 12:
        return 4095
    if image.format == "PPM" and image.mode == "I":
        arguments = image.tile[0].args  # they end in maxval, unless that is 65535
        if isinstance(arguments, tuple) and arguments[-1] != 65535:
            return 65535  # Pillow stretches maxval to this
    return None


def value_range(image: Image.Image) -> ValueRange:
    """Measure a deep image's range. Values outside 0 to 65535 raise a ValueError."""
    stated = _stated_peak(image)
    storage, values = storage_of(image), samples_of(image)
    if not 0 <= values.min() <= values.max() <= _FULL_SCALES[-1]:
        raise ValueError(f"its values lie outside 0 to {_FULL_SCALES[-1]}")
    if image.format == "PNG" and 0 < stated < values.max():
        stated = _FULL_SCALES[-1]  # as PNG asks, the significant bits were stretched to all 16
    return ValueRange(storage, float(values.max()), stated)


def common_whites(ranges: Sequence[ValueRange]) -> dict[str, int]:
    """The white of each storage type, in a set of images with these ranges."""
    return {
        storage: _common_white([x for x in ranges if x.storage == storage])
        for storage in {x.storage for x in ranges}
    }


def _common_white(ranges: Sequence[ValueRange]) -> int:
    storages, peaks, stated = zip(*ranges, strict=True)
    highest = max(*peaks, *stated)
    if storages[0] == "float":
        if highest <= 1:
            return 1
        if highest < _LEAST_PEAK or any(0 < peak <= 1 for peak in peaks):
            raise InputError(
                f"The float images peak at {min(peaks):g} to {max(peaks):g}, so white could be 1 "
                "or 255. Save them all from 0 to 1, or with 8 bits."
            )
    # A stated peak of 2ⁿ − 1, such as 2047, is a full scale too.
    stated_scales = [peak for peak in stated if peak >= 255 and (peak + 1).bit_count() == 1]
    return min(scale for scale in (*_FULL_SCALES, *stated_scales) if scale >= highest)


def to_eight_bits(image: Image.Image, white: int) -> Image.Image:
    """Scale a deep image to 8 bits, so that `white` becomes 255. Alpha and rotation are kept."""
    values = samples_of(image)
    shallow = Image.fromarray((values * (255 / white)).round().astype(np.uint8))
    if image.mode == "RGBA":
        shallow.putalpha(image.getchannel("A"))
    shallow.getexif()[_ORIENTATION] = image.getexif().get(_ORIENTATION, 1)
    return shallow


def _stated_peak(image: Any) -> int:
    """The highest value that the header allows, by TIFF's MaxSampleValue or PNG's sBIT, or 0.

    MaxSampleValue may be merely that one image's own peak.
    """
    if image.format == "TIFF" and image.mode != "F":
        return _tiff_tag(image, _MAX_SAMPLE_VALUE)
    if image.format == "PNG":
        with Path(image.filename).open("rb") as file:
            head = file.read(_PNG_HEAD).partition(b"IDAT")[0]
        if bits := head.partition(b"sBIT")[2][:1]:
            return 2 ** min(bits[0], 16) - 1
    return 0


def _tiff_tag(image: Any, tag: int) -> int:
    return int(np.max(image.tag_v2.get(tag, 0)))


def _is_deep_colour(image: Any) -> bool:
    """Whether a file holds 16-bit colour, which Pillow opens as if it had 8 bits."""
    tiles = getattr(image, "tile", None)  # only a file that is not yet decoded has them
    if image.mode not in ("RGB", "RGBA") or not tiles:
        return False
    layout = tiles[0].args[0] if isinstance(tiles[0].args, tuple) else tiles[0].args
    return image.format in ("PNG", "TIFF") and layout[:-1] in ("RGB;16", "RGBA;16", "RGBX;16")


def _swap_bytes(arguments: Any) -> Any:
    """A decoder's arguments, which begin with a layout such as `RGB;16B`, in the other order."""
    if isinstance(arguments, tuple):
        return _swap_bytes(arguments[0]), *arguments[1:]
    return arguments[:-1] + _SWAPPED[arguments[-1]]
