"""Cross-validation over images: each is held out once, and identified among those of its fold."""

from collections.abc import Sequence

import numpy as np

from neurocomp.errors import InputError

N_FOLDS = 5
MIN_IMAGES = 2 * N_FOLDS  # an image needs another in its fold to be told from


def assign_folds(contents: Sequence[str], seed: int) -> np.ndarray:
    """Assign each image to a fold at random, and return the folds' numbers (images,), from 0.

    `contents` holds a hash of each image. Copies of an image share a fold, so that none is trained
    on while another is held out. The images' names and order play no part.
    """
    distinct, copy_of = np.unique(contents, return_inverse=True)
    if len(distinct) < MIN_IMAGES:
        raise InputError(
            f"Estimating pRFs needs at least {MIN_IMAGES} different images, two for each of "
            f"{N_FOLDS} folds, and there are {len(distinct)}. Give measured pRFs with --prfs FILE."
        )
    rng = np.random.default_rng([seed, N_FOLDS])  # a stream apart from that of the shuffled control
    return (rng.permutation(len(distinct)) % N_FOLDS)[copy_of]
