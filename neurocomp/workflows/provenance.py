"""What a result was made with, so that it can be made again."""

import platform
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

import msgspec
import numpy as np

from neurocomp.version import __version__

_LIBRARIES: tuple[str, ...] = ("numpy", "scipy", "numba", "pillow", "torch", "torchvision", "timm")
_LIBRARIES += ("nibabel", "nilearn", "rsatoolbox")


def provenance(**details: Any) -> dict[str, Any]:
    """`details` (seed, settings, hashes), with the time and the versions. No path is recorded."""
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": dict(_versions()),
        **msgspec.json.decode(msgspec.json.encode(details, enc_hook=np.generic.item)),
    }


@cache
def _versions() -> dict[str, str]:
    ours = {"neurocomp": __version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in _LIBRARIES}
