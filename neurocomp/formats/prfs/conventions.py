"""How each pRF tool names and measures its parameters. A user names the tool; none is guessed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from neurocomp.errors import InputError
from neurocomp.formats.tables.columns import Spellings

Values = Mapping[str, np.ndarray]
_NSD_CAP = 1000  # degrees of eccentricity, which mark a failed fit
_STRAY_SHARE = 0.05  # the share of angles that may cross the vertical meridian by noise alone


@dataclass(frozen=True)
class Convention:
    """How one tool stores pRFs, and how to convert them into x, y and σ."""

    spellings: Spellings  # the headings that each numeric column may have
    required: tuple[str, ...]  # the columns that a file must have
    convert: Callable[[Values], tuple[np.ndarray, np.ndarray, np.ndarray]]  # gives x, y and σ
    percent: bool = False  # whether R² is always in percent
    in_pixels: bool = False  # whether positions and sizes are in pixels, and not in degrees
    struct: str | None = None  # the struct in which its MAT files keep the results
    atlas: str | None = None  # the atlas by which it numbers areas
    mirrored: bool = False  # whether its angles may need each voxel's hemisphere
    prefix: str = ""  # text that tells its maps from others of the same name in their folder


def _cartesian(columns: Values) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Take x and y as they are, and correct σ for a compressive exponent n, if there is one.

    A compressive pRF acts as a linear one of size σ / √n, which is what Eq. 8.1 calls for.
    """
    return columns["x"], columns["y"], columns["sigma"] / np.sqrt(columns.get("exponent", 1))


def _flipped(columns: Values) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Convert as `_cartesian` does, for a file in which y points down."""
    return _cartesian({**columns, "y": -columns["y"]})


def _polar(columns: Values) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Convert from polar coordinates, with the angle in degrees anticlockwise from the right.

    The size is σ / √n already.
    """
    angle, eccentricity = np.radians(columns["angle"]), columns["eccentricity"]
    return eccentricity * np.cos(angle), eccentricity * np.sin(angle), columns["size"]


def _nsd(columns: Values) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Convert as `_polar` does, after setting the eccentricity of NSD's failed fits to NaN."""
    eccentricity = np.where(columns["eccentricity"] < _NSD_CAP, columns["eccentricity"], np.nan)
    return _polar({**columns, "eccentricity": eccentricity})


def _neuropythy(columns: Values) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Convert from neuropythy's polar coordinates, whose angle runs down from the top.

    In the signed form, a positive angle lies in the right half field. By default, though,
    neuropythy writes the right hemisphere's angles mirrored, from 0 to 180 like the left's,
    although they lie in the left half field.
    """
    angle = columns["angle"]
    if "hemisphere" in columns:
        is_right = columns["hemisphere"].astype(bool)
        share = _negative_share(angle[is_right])
        if _STRAY_SHARE < share < 0.5:
            raise InputError(
                f"{share:.0%} of the right hemisphere's angles are negative, so they are neither "
                "signed nor mirrored. Give the left half field negative angles throughout."
            )
        if share <= _STRAY_SHARE:
            angle = np.where(is_right, -angle, angle)
    elif not is_signed(angle):
        raise InputError(
            "It has no column hemisphere, which angles from 0 to 180 need. "
            "Add one with lh and rh, or begin the files' names with those."
        )
    return _polar({**columns, "angle": 90 - angle, "size": columns["sigma"]})


def is_signed(angle: np.ndarray) -> bool:
    """Whether enough of neuropythy's angles are negative for the sign to give the half field."""
    return _negative_share(angle) > 4 * _STRAY_SHARE


def _negative_share(angle: np.ndarray) -> float:
    """The share of angles that point left, of those that lie off the vertical meridian."""
    rightward = np.sin(np.radians(angle[np.isfinite(angle)]))
    rightward = rightward[np.abs(rightward) > 1e-3]
    return float(np.mean(rightward < 0)) if len(rightward) else 0.0


_R2 = {"r2": ("rsq", "rsquared", "varexp", "varianceexplained", "vexpl")}
_XY = {"x": ("x0",), "y": ("y0",), **_R2}
_POLAR = {"angle": ("ang", "polarangle"), "eccentricity": ("ecc", "eccen"), **_R2}
_MRVISTA = {**_XY, "sigma": ("sigmamajor",), "exponent": (), "rss": (), "rawrss": ()}
_KAY = {**_POLAR, "size": ("rfsize",)}
_NSD = {name: (*others, f"prf{name}") for name, others in _KAY.items()}  # as in lh.prfangle.mgz
_PRFPY = {"x": ("mux",), "y": ("muy",), "sigma": ("size", "prfsize"), "exponent": ("n", "ns")}
_XY_SIGMA, _POLAR_SIZE = ("x", "y", "sigma"), ("angle", "eccentricity", "size")

DEFAULT = "neurocomp"
CONVENTIONS = {
    DEFAULT: Convention({**_XY, "sigma": (), "exponent": ()}, _XY_SIGMA, _cartesian),
    "mrvista": Convention(_MRVISTA, _XY_SIGMA, _cartesian, struct="model"),
    "mrvista-flipped": Convention(_MRVISTA, _XY_SIGMA, _flipped, struct="model"),
    "analyzeprf": Convention(_KAY, _POLAR_SIZE, _polar, percent=True, in_pixels=True),
    "nsd": Convention(_NSD, _POLAR_SIZE, _nsd, percent=True, prefix="prf"),
    "prfpy": Convention({**_PRFPY, **_R2}, _XY_SIGMA, _cartesian),
    "neuropythy": Convention(
        {**_POLAR, "sigma": ("radius",)},
        ("angle", "eccentricity", "sigma"),
        _neuropythy,
        atlas="benson",
        mirrored=True,
    ),
}
