"""Features that were saved for each image apart, stacked into an array for each layer."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from neurocomp.errors import InputError, listing
from neurocomp.formats.features.variables import StoredArray, require_readable

type Pieces = Mapping[str, Mapping[str, StoredArray]]
"""The arrays of each file or key, by layer, supposing that each file or key is an image."""


def are_images(pieces: Pieces, n_images: int | None) -> bool:
    """Whether each piece holds one image's features, and not one layer's."""
    shapes = [sorted(x.shape for x in arrays.values()) for arrays in pieces.values()]
    rows = {shape[0] for some in shapes for shape in some if len(shape) > 1}
    could_be_layers = len(rows) == 1 and min(rows) > 2 and n_images in (None, *rows)
    is_uniform = all(some == shapes[0] for some in shapes)
    could_be_images = len(pieces) > 2 and n_images in (None, len(pieces))
    if could_be_layers and could_be_images and is_uniform:
        raise InputError(
            f"Its {len(pieces)} arrays of shape {shapes[0][0]} could each be a layer or an image. "
            "Give the --images too, or save all layers in one .npz or .h5 file."
        )
    return could_be_images and not could_be_layers and (is_uniform or n_images is not None)


def stacked(pieces: Pieces) -> dict[str, Any]:
    """An array (images, ...) for each layer, and the pieces' names as the variable `images`."""

    def stack(layer: str, shape: tuple[int, ...]) -> np.ndarray:
        require_readable(layer, 4 * math.prod(shape))
        return np.array([arrays[layer].load() for arrays in pieces.values()]).reshape(shape)

    variables: dict[str, Any] = {}
    for layer, example in {k: x for arrays in pieces.values() for k, x in arrays.items()}.items():
        shapes = {
            name: getattr(arrays.get(layer), "shape", None) for name, arrays in pieces.items()
        }
        if odd := [name for name, shape in shapes.items() if shape != example.shape]:
            raise InputError(
                f"Each image needs {layer} in one shape, {example.shape}, and {listing(odd, 4)} "
                "differ. Pool them to one shape before you save them."
            )
        is_batch_of_one = example.shape[0] == 1
        shape = (len(pieces), *(example.shape[1:] if is_batch_of_one else example.shape))
        variables[layer] = replace(example, shape=shape, load=partial(stack, layer, shape))
    return variables | {"images": np.array([*pieces])}
