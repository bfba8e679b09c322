"""What a result was made with, so that it can be made again."""

import platform
from datetime import UTC, datetime
from typing import Any

import msgspec

from neurocomp.storage.cache import library_versions
from neurocomp.version import __version__


def provenance(**details: Any) -> dict[str, Any]:
    """`details` (seed, settings, hashes), with the time and the versions. No path is recorded."""
    ours = {"neurocomp": __version__, "python": platform.python_version()}
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": ours | library_versions(),
        **as_json(**details),
    }


def as_json(**details: Any) -> dict[str, Any]:
    """`details` as the plain dicts, lists and numbers that JSON would give back."""
    return msgspec.json.decode(msgspec.json.encode(details, enc_hook=lambda x: x.tolist()))
