"""Population receptive fields, with the labels and places of their voxels."""

from dataclasses import dataclass, field

import numpy as np

from neurocomp.labelled.grids import Order, Voxels


@dataclass(frozen=True, eq=False)
class PRFs:
    """The pRFs of one subject's voxels, in our own convention whichever tool fitted them."""

    values: np.ndarray  # (4, voxels): x, y and σ in degrees, and R² as a fraction
    voxels: tuple[str, ...] | None  # the label of each voxel
    rois: tuple[str, ...] | None  # the area of each voxel
    notes: tuple[str, ...] = ()
    place: Voxels | None = None
    # If `voxels` is None, the table's unused columns, one of which may still label the voxels.
    other_columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    order: Order | None = None  # how the language that wrote the file flattens a volume
    subjects: tuple[str, ...] = ()  # the subject of each voxel, if a column states it
