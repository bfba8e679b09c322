"""Our HDF5 files: RDMs in the layout that rsatoolbox loads, and activations."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from neurocomp.data.alignment import is_counting
from neurocomp.data.files import atomic
from neurocomp.data.images import natural_key
from neurocomp.data.rdms import RDMs
from neurocomp.errors import InputError

FORMAT_VERSION = 1
_VERSION_KEY = "neurocomp_format_version"
_TEXT = h5py.string_dtype()


@contextmanager
def _new_file(path: Path) -> Iterator[h5py.File]:
    """Write through a Python file, so that a full disk raises a plain OSError.

    With its own file driver, HDF5 then fails again while closing, and can crash the process.
    """
    with atomic(path) as partial, partial.open("w+b") as handle, h5py.File(handle, "w") as file:
        yield file


def write_rdms(path: Path, rdms: RDMs, descriptors: Mapping[str, str]) -> None:
    """Write RDMs for `rsatoolbox.rdm.load_rdm` and for `load_rdms`."""
    with _new_file(path) as file:
        file.attrs[_VERSION_KEY] = FORMAT_VERSION
        file.attrs["dissimilarity_measure"] = rdms.distance or "unknown"
        file["dissimilarities"] = rdms.values
        file.create_group("descriptors").attrs.update(descriptors)
        # rsatoolbox decodes text in attributes as UTF-8, but text in data sets only as ASCII.
        file.create_group("rdm_descriptors").attrs.create("name", rdms.names, dtype=_TEXT)
        patterns = file.create_group("pattern_descriptors", track_order=True)  # lifts a 64 kB limit
        if rdms.labels:
            patterns.attrs.create("image", rdms.labels, dtype=_TEXT)


def write_arrays(
    path: Path,
    arrays: Mapping[str, Any],
    labels: Mapping[str, Sequence[str]],
    attributes: Mapping[str, Any],
) -> None:
    """Data sets of float32 and of text, side by side."""
    with _new_file(path) as file:
        file.attrs.update({_VERSION_KEY: FORMAT_VERSION, **attributes})
        for name, values in arrays.items():
            file[name] = np.asarray(values, np.float32)
        for name, texts in labels.items():
            file.create_dataset(name, data=texts, dtype=_TEXT)


def read_hdf5(path: Path) -> dict[str, Any]:
    """Groups as dicts, holding their data sets and attributes."""
    with h5py.File(path, "r") as file:
        if file.attrs.get(_VERSION_KEY, 0) > FORMAT_VERSION:
            raise InputError("A newer release of neurocomp wrote it. Please upgrade.")
        return _read_group(file)


def from_rsatoolbox(fields: Mapping[str, Any]) -> RDMs:
    """From what an rsatoolbox file, or the `to_dict()` of its RDMs, holds."""
    values = np.array(fields["dissimilarities"], dtype=np.float64, ndmin=2)
    about = {
        key.casefold(): as_text([value]) * len(values)
        for key, value in (fields.get("descriptors") or {}).items()
        if np.isscalar(value)
    }
    names = _rdm_names(about | _descriptors(fields["rdm_descriptors"]), len(values))
    measure = fields.get("dissimilarity_measure")
    labels = _image_labels(_descriptors(fields["pattern_descriptors"]))
    return RDMs(values, names, labels, measure if isinstance(measure, str) else None)


def _rdm_names(about: Mapping[str, tuple[str, ...]], n: int) -> tuple[str, ...]:
    """Descriptors as names in the MATLAB toolbox's form: `IT | subject 3 | Session: 1`."""

    def field(*keys: str) -> tuple[str, ...]:
        return next((about[key] for key in keys if key in about), ())

    def joined(*fields: Sequence[str]) -> tuple[str, ...]:
        return tuple(" | ".join(own[k] for own in fields if own) for k in range(n))

    region, name = field("roi", "region", "area"), field("name", "layer")
    sessions = [f"Session: {session}" for session in field("session", "ses", "sess", "run")]
    subjects = [
        who if who.lower().startswith("sub") else f"subject {who}"
        for who in field("subj", "subject", "sub", "participant")
    ]
    if subjects:
        names = joined(region, subjects, sessions)
        return names if len(set(names)) == n else joined(region, name, subjects, sessions)
    groups = joined(region, sessions)
    return joined(
        region, name or [str(groups[: k + 1].count(groups[k])) for k in range(n)], sessions
    )


def _image_labels(descriptors: dict[str, tuple[str, ...]]) -> tuple[str, ...] | None:
    index = descriptors.pop("index", ())
    distinct = {key: own for key, own in descriptors.items() if len(set(own)) == len(own)}
    if distinct:
        return min(distinct.values(), key=lambda x: (is_counting(x), x != distinct.get("image")))
    if list(index) != sorted(index, key=natural_key):
        raise InputError(
            "Its images were reordered (`index` is out of order), and nothing says which order "
            "holds. Add a pattern descriptor `image` with their names."
        )
    return None


@contextmanager
def activations_file(
    path: Path, shapes: Mapping[str, tuple[int, ...]], labels: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """Yield a float32 data set (images, ...) a layer, to fill. The file appears once full."""
    with _new_file(path) as file:
        file.attrs[_VERSION_KEY] = FORMAT_VERSION
        file.create_dataset("images", data=labels, dtype=_TEXT)
        group = file.create_group("layers", track_order=True)
        yield {
            name: group.create_dataset(name, (len(labels), *shape), np.float32)
            for name, shape in shapes.items()
        }


def _read_group(group: h5py.Group) -> dict[str, Any]:
    members = {k: _read_group(v) if isinstance(v, h5py.Group) else v[()] for k, v in group.items()}
    return members | dict(group.attrs)


def _descriptors(group: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    def entries(value: Any) -> Any:  # rsatoolbox stores a ragged list as a group keyed 0, 1, ...
        return [value[str(k)] for k in range(len(value))] if isinstance(value, dict) else value

    return {key.casefold(): as_text(entries(value)) for key, value in group.items()}


def as_text(values: Any) -> tuple[str, ...]:
    """Labels as strings, whether they were stored as bytes, text or numbers."""
    return tuple((v.decode() if isinstance(v, bytes) else str(v)).strip() for v in values)
