"""Our safetensors files, whose header gives their kind and format version."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from neurocomp.errors import InputError
from neurocomp.storage.files import atomic

FORMAT_VERSION = 1
_VERSION_KEY = "neurocomp_format_version"


def write_tensors(path: Path, arrays: Mapping[str, np.ndarray], kind: str, **header: str) -> None:
    """Save named arrays as a safetensors file, with its `kind` and other text in the header."""
    header |= {_VERSION_KEY: str(FORMAT_VERSION), "kind": kind}
    with atomic(path) as partial:
        partial.write_bytes(save(dict(arrays), header))


def read_header(
    path: Path, kinds: Collection[str], writer: str, advice: str = ""
) -> dict[str, str]:
    """Read the header of one of our safetensors files, which must be of one of `kinds`.

    `writer` is the command that makes such files, and `advice` is for those who have another file.
    """
    try:
        with safe_open(path, "numpy") as file:
            header = file.metadata() or {}
    except SafetensorError as error:
        raise InputError(f"{path} is damaged, or not a safetensors file ({error}).") from error
    if _VERSION_KEY not in header or header.get("kind") not in kinds:
        raise InputError(f"{path} is not a model that `{writer}` wrote. {advice}".strip())
    if int(header[_VERSION_KEY]) > FORMAT_VERSION:
        raise InputError(f"{path} was written by a later neurocomp. Upgrade to read it.")
    return header
