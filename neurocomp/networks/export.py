"""A model's activations as they are, in arrays or in a file. torch is imported only to compute."""

import math
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.errors import InputError, about
from neurocomp.formats.arrays.hdf5 import activations_file
from neurocomp.labelled.images import Images
from neurocomp.networks.budget import GB, Budget
from neurocomp.networks.extraction import Extraction, describe, start
from neurocomp.networks.zoo import Model
from neurocomp.options.models import Settings
from neurocomp.progress import Progress
from neurocomp.storage.files import require_space


def activations(
    model: Model, images: Images, settings: Settings, progress: Progress, file: Path | None
) -> tuple[dict[str, np.ndarray], Extraction]:
    """Compute each layer's output for each image, as float32 (images, ...), by the layer's name.

    With a `file`, they are written to it as HDF5, batch by batch, and no arrays are returned.
    """
    from neurocomp.networks.features import Features

    def write(name: str, rows: slice, output: Any) -> None:
        targets[name][rows] = output.float().cpu().numpy().reshape(-1, *shapes[name])

    with about(model.name):
        _ = images.sizes  # This names a broken image now, and not after the long work.
        runner = start(model, settings, progress)
        extraction = describe(model, runner, settings)
        budget = Budget.plan(runner, settings, len(images))
        shapes, arrays = extraction.shapes, {}
        size = 4 * len(images) * sum(map(math.prod, shapes.values()))
        if file is not None:
            require_space(file.parent, size, "Choose fewer --layers, or another --out.")
        elif size > budget.storage:
            raise InputError(
                f"Its activations take {size / GB:.1f} GB, more than the memory budget leaves. "
                "Give `out` to write them to a file, choose fewer `layers`, or raise `memory`."
            )
        else:
            arrays = {name: np.empty((len(images), *shape), "f4") for name, shape in shapes.items()}
        layouts = {x.name: x.layout.after(runner.pool) for x in runner.layers}
        destination = file and activations_file(file, shapes, layouts, images.labels)
        with destination or nullcontext(arrays) as targets:
            for rows, _kept in Features(runner, images, budget).batches(write):
                progress(f"Features of {model.name}", rows.stop, len(images))
    return arrays, extraction
