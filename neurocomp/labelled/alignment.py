"""Put sources into one order of images or voxels: by label wherever there are labels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePosixPath

import numpy as np

from neurocomp.errors import InputError, listing
from neurocomp.labelled.images import SUFFIXES, Images, counting_labels, natural_key
from neurocomp.labelled.rdms import RDMs

_IMAGES = "the images"  # what messages call the image set


def align(sources: Mapping[str, RDMs], images: Images | None) -> tuple[dict[str, RDMs], list[str]]:
    """Put the RDMs of every source into one order of images, with one set of labels.

    The order is that of `images`, or else that of the first source with labels. Returns the
    reordered sources, and the names of those that had no labels to match. Those are taken to be in
    that order already, unless something suggests that they are not.
    """
    labelled = {name: rdms.labels for name, rdms in sources.items() if rdms.labels}
    if images is not None:
        labelled = {_IMAGES: images.labels, **labelled}
    sizes = {name: len(labels) for name, labels in labelled.items()}
    sizes |= {name: rdms.n_images for name, rdms in sources.items()}
    if len(set(sizes.values())) > 1:
        counts = listing(f"{size} in {name}" for name, size in sizes.items())
        raise InputError(f"The numbers of images differ: {counts}.")

    keys = {name: label_keys(labels, name) for name, labels in labelled.items()}
    # Mere row numbers say nothing of the order, unless another source uses them as labels.
    in_use = {
        key for source_keys in keys.values() if not is_counting(source_keys) for key in source_keys
    }
    named = [name for name, source_keys in keys.items() if in_use.intersection(source_keys)]
    orders = {name: positions(keys[name], name, keys[named[0]], named[0]) for name in named}
    moved = [name for name, order in orders.items() if order != sorted(order)]

    reference = _IMAGES if images is not None else next(iter([*named, *labelled]), "")
    by_position = [
        name for name in sources if name not in keys or set(keys[name]) != set(keys[reference])
    ]
    if moved and by_position and named[0] != _IMAGES:
        raise InputError(
            f"{named[0]} and {listing(moved)} order the images differently, and not every input "
            "has such labels to say which order it follows. Label all, or use one order."
        )
    if by_position and len(sizes) > 1:
        for name in [reference, *by_position]:
            if name in sources and (sources[name].was_sorted or _is_shuffled(keys.get(name, ()))):
                raise InputError(
                    f"The images of {name} seem to have been sorted, and no labels say which order "
                    "the other inputs follow. Label the images of every input, as rsatoolbox does "
                    "by a pattern descriptor `image`, or save the RDMs before sorting."
                )
    labels = labelled.get(reference) or counting_labels(max(sizes.values()))
    aligned = {
        name: replace(rdms.subset(orders[name]) if name in moved else rdms, labels=labels)
        for name, rdms in sources.items()
    }
    return aligned, by_position


def rows_in_order(labels: Sequence[str] | None, order: Sequence[str]) -> list[int]:
    """For each image of `order`, its row in a source that `align` has put into that order."""
    keys, wanted = ([*map(label_key, x)] for x in (labels or (), order))
    return positions(keys, "", wanted, "") if set(keys) == set(wanted) else [*range(len(order))]


@lru_cache(maxsize=2**16)
def label_key(label: str) -> str:
    """The form in which a label is compared: without case, an image's path or leading zeros.

    `faces/Cat.PNG` gives `cat`, and both `007` and `7.0` give `7`.
    """
    key = unicodedata.normalize("NFC", label).strip().casefold()
    # A spreadsheet puts a quote before a label that it would otherwise run as a formula.
    key = re.sub(r"^'(?=[-+=@])", "", key)
    if (path := PurePosixPath(key.replace("\\", "/"))).suffix in SUFFIXES:
        key = path.stem
    return re.sub(r"^0*(\d+?)(\.0*)?$", r"\1", key)


def label_keys(labels: Sequence[str], name: str, what: str = "image") -> list[str]:
    """The `label_key` of each label, refusing labels that give the same key.

    For the error message, `name` is the source of the labels and `what` is the thing they label.
    """
    keys = [*map(label_key, labels)]
    if twice := [key for key, count in Counter(keys).items() if count > 1]:
        raise InputError(f"Several {what}s of {name} have the same label: {listing(twice)}.")
    return keys


def is_counting(keys: Sequence[str]) -> bool:
    """Whether labels merely count, as pandas, R and MATLAB make them up: 0, 1, 2 or V1, V2, V3."""
    numbers = [re.sub(r"^(v|x|var)", "", key.casefold()) for key in keys]
    return any(numbers == [str(k + start) for k in range(len(keys))] for start in (0, 1))


def _is_shuffled(keys: Sequence[str]) -> bool:
    """Whether these are the numbers 0, 1, 2 or 1, 2, 3, out of their order."""
    return not is_counting(keys) and is_counting(sorted(keys, key=natural_key))


def positions(
    keys: Sequence[str], name: str, wanted: Sequence[str], anchor: str, what: str = "image"
) -> list[int]:
    """The position in `keys` of each `wanted` key, refusing one that is absent.

    For the error message, `name` is the source of `keys`, `anchor` the source of `wanted`, and
    `what` the thing that they label.
    """
    position = {key: k for k, key in enumerate(keys)}
    if missing := [key for key in wanted if key not in position]:
        foreign = listing(sorted(position.keys() - wanted, key=natural_key), 5)
        raise InputError(
            f"The {what} labels of {name} do not match those of {anchor}: it "
            f"{f'has {foreign}, and ' if foreign else ''}lacks {listing(missing, 5)}."
        )
    return [position[key] for key in wanted]


def voxel_order(labels: Sequence[str], name: str, wanted: Sequence[str], anchor: str) -> np.ndarray:
    """The position among the voxels `labels` of each one that is `wanted`. See `positions`."""
    keys, wanted_keys = (label_keys(x, name, "voxel") for x in (labels, wanted))
    return np.array(positions(keys, name, wanted_keys, anchor, "voxel"))
