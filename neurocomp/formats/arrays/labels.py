"""Find the images' labels among the variables of a file of arrays."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from neurocomp.errors import InputError, listing
from neurocomp.formats.arrays.hdf5 import as_text
from neurocomp.labelled.alignment import is_counting

_LABEL_VARIABLES = ("labels", "images", "conditions")


def image_labels(variables: Mapping[str, Any], n_images: int) -> tuple[str, ...] | None:
    """The values of the variable that has a distinct label for each image, if there is one."""
    texts = {
        key: text
        for key, value in variables.items()
        if is_labels(key, value) and np.shape(value) == (n_images,)
        if len(set(text := as_text(value))) == len(text)
    }
    if not texts:
        return None
    labels = min(texts.values(), key=is_counting)
    if any(text != labels and set(text) == set(labels) for text in texts.values()):
        raise InputError(f"{listing(texts)} order the images differently. Keep one of them.")
    return labels


def is_labels(key: str, value: Any) -> bool:
    """Whether a variable holds labels: it is a vector of text, or is named like `images`."""
    if words_in(key).intersection(_LABEL_VARIABLES) and not isinstance(value, dict | list):
        return np.ndim(value) == 1 and (key.lower() in _LABEL_VARIABLES or value.dtype.kind != "f")
    if isinstance(value, np.ndarray) and value.ndim == 1:
        value = value[:1].tolist()
    return isinstance(value, list) and all(isinstance(item, str | bytes) for item in value)


def words_in(variable: str) -> set[str]:
    """The words of a variable's name: `IT.rdm_mean` gives it, rdm and mean."""
    return set(re.split(r"[._]", variable.casefold()))
