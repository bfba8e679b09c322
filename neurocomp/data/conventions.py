"""How each pRF tool names and measures its parameters. A user names the tool; none is guessed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from neurocomp.data.columns import Spellings
from neurocomp.errors import InputError

Values = Mapping[str, np.ndarray]
_NSD_CAP = 1000  # degrees of eccentricity, which mark a failed fit
_STRAY_SHARE = 0.05  # of angles, which may cross the vertical meridian by noise alone


@dataclass(frozen=True)
class Convention:
    spellings: Spellings  # of its numeric columns
    required: tuple[str, ...]
    convert: Callable[[Values], tuple[np.ndarray, np.ndarray, np.ndarray]]  # to x, y and σ
    percent: bool = False  # whether R² always is
    in_pixels: bool = False
    struct: str | None = None  # where its MAT files keep the results
    atlas: str | None = None  # that numbers its areas
    mirrored: bool = False  # whether its angles may need each voxel's hemisphere
    prefix: str = ""  # that tells its maps from others of the same name in their folder


def _cartesian(v: Values) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A compressive pRF acts as a linear one of size σ / √n, which is what Eq. 8.1 calls for."""
    return v["x"], v["y"], v["sigma"] / np.sqrt(v.get("exponent", 1))


def _flipped(v: Values) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return _cartesian({**v, "y": -v["y"]})


def _polar(v: Values) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The angle runs from the right, upwards. The size is σ / √n already."""
    angle = np.radians(v["angle"])
    return v["eccentricity"] * np.cos(angle), v["eccentricity"] * np.sin(angle), v["size"]


def _nsd(v: Values) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    eccentricity = np.where(v["eccentricity"] < _NSD_CAP, v["eccentricity"], np.nan)
    return _polar({**v, "eccentricity": eccentricity})


def _neuropythy(v: Values) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The angle runs from the top, downwards: through the right half field if it is positive.

    That is the signed form. By default, neuropythy writes the right hemisphere's angles mirrored,
    from 0 to 180 like the left's, although they lie in the left half field.
    """
    angle = v["angle"]
    if "hemisphere" in v:
        is_right = v["hemisphere"].astype(bool)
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
    return _polar({**v, "angle": 90 - angle, "size": v["sigma"]})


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
_XY_SIGMA, _POLAR_SIZE = ("x", "y", "sigma"), ("angle", "eccentricity", "size")

DEFAULT = "neurocomp"
CONVENTIONS = {
    DEFAULT: Convention({**_XY, "sigma": (), "exponent": ()}, _XY_SIGMA, _cartesian),
    "mrvista": Convention(_MRVISTA, _XY_SIGMA, _cartesian, struct="model"),
    "mrvista-flipped": Convention(_MRVISTA, _XY_SIGMA, _flipped, struct="model"),
    "analyzeprf": Convention(_KAY, _POLAR_SIZE, _polar, percent=True, in_pixels=True),
    "nsd": Convention(_NSD, _POLAR_SIZE, _nsd, percent=True, prefix="prf"),
    "prfpy": Convention(
        {
            "x": ("mux",),
            "y": ("muy",),
            "sigma": ("size", "prfsize"),
            "exponent": ("n", "ns"),
            **_R2,
        },
        _XY_SIGMA,
        _cartesian,
    ),
    "neuropythy": Convention(
        {**_POLAR, "sigma": ("radius",)},
        ("angle", "eccentricity", "sigma"),
        _neuropythy,
        atlas="benson",
        mirrored=True,
    ),
}
