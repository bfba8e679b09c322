"""How each pRF tool names and measures its parameters. A user names the tool; none is guessed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from neurocomp.data.columns import Spellings

Values = Mapping[str, np.ndarray]
_NSD_CAP = 1000  # degrees of eccentricity, which mark a failed fit


@dataclass(frozen=True)
class Convention:
    spellings: Spellings  # of its numeric columns
    required: tuple[str, ...]
    convert: Callable[[Values], tuple[np.ndarray, np.ndarray, np.ndarray]]  # to x, y and σ
    percent: bool = False  # whether R² always is
    in_pixels: bool = False
    struct: str | None = None  # where its MAT files keep the results
    atlas: str | None = None  # that numbers its areas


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
    """The angle runs from the top, downwards, into the half field that the hemisphere sees."""
    angle = 90 - np.where(v["hemisphere"], -1, 1) * np.abs(v["angle"])
    return _polar({**v, "angle": angle, "size": v["sigma"]})


_R2 = {"r2": ("rsq", "rsquared", "varexp", "varianceexplained", "vexpl")}
_XY = {"x": ("x0",), "y": ("y0",), **_R2}
_POLAR = {"angle": ("ang", "polarangle"), "eccentricity": ("ecc", "eccen"), **_R2}
_MRVISTA = {**_XY, "sigma": ("sigmamajor",), "exponent": (), "rss": (), "rawrss": ()}
_KAY = {**_POLAR, "size": ("rfsize",)}
_XY_SIGMA, _POLAR_SIZE = ("x", "y", "sigma"), ("angle", "eccentricity", "size")

DEFAULT = "neurocomp"
CONVENTIONS = {
    DEFAULT: Convention({**_XY, "sigma": (), "exponent": ()}, _XY_SIGMA, _cartesian),
    "mrvista": Convention(_MRVISTA, _XY_SIGMA, _cartesian, struct="model"),
    "mrvista-flipped": Convention(_MRVISTA, _XY_SIGMA, _flipped, struct="model"),
    "analyzeprf": Convention(_KAY, _POLAR_SIZE, _polar, percent=True, in_pixels=True),
    "nsd": Convention(_KAY, _POLAR_SIZE, _nsd, percent=True),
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
        {**_POLAR, "sigma": ()},
        ("angle", "eccentricity", "sigma", "hemisphere"),
        _neuropythy,
        atlas="benson",
    ),
}
