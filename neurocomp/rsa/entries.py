"""The entries of the RDMs on which models are scored, where some are missing."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from neurocomp.errors import InputError
from neurocomp.rsa.comparators import as_rdms
from neurocomp.stats.pairs import condense, expand, is_constant, n_items, presence_groups
from neurocomp.stats.ranks import merge_ties


def shared_entries(
    models: Mapping[str, ArrayLike], brain: ArrayLike
) -> tuple[dict[str, np.ndarray], np.ndarray, list[str]]:
    """The checked models (layers, pairs) and subjects (subjects, pairs), and notes.

    An entry that any model lacks is left out for all, so that they are scored alike. Only the
    subjects then hold NaN. An image that has no entry left is removed, as it would thin the folds.
    """
    subjects = merge_ties(as_rdms(brain, "brain", missing=True))
    n_pairs = subjects.shape[1]
    if n_items(n_pairs) is None:
        raise InputError(f"{n_pairs} entries are not the pairs of any number of images.")
    if not models:
        raise InputError("There is no model to score.")
    layers = {x: merge_ties(as_rdms(models[x], x, n_pairs, missing=True)) for x in models}
    in_models = np.all([~np.isnan(x).any(axis=0) for x in layers.values()], axis=0)
    if in_models.all() and not np.isnan(subjects).any():
        return layers, subjects, []

    subjects = np.where(in_models, subjects, np.nan)
    for _, present in presence_groups(subjects):
        require_testable(layers, present)
    notes = [
        f"{np.isnan(subjects).mean():.1%} of the subjects' RDM entries are missing"
        f"{'' if in_models.all() else ', there or in a model'}, and are left out of every score."
    ]
    is_used = expand(~np.isnan(subjects).all(axis=0)).any(axis=1)
    if not is_used.all():
        notes.append(f"{np.sum(~is_used)} images have no entry, and are left out.")
    pairs = condense(np.outer(is_used, is_used))
    # What a model holds at an entry that no subject has is never used, but it must be a number.
    filled = {
        name: np.where(in_models, x, x[:, [in_models.argmax()]]) for name, x in layers.items()
    }
    kept = {name: x.compress(pairs, axis=1) for name, x in filled.items()}
    return kept, subjects.compress(pairs, axis=1), notes


def require_testable(models: Mapping[str, np.ndarray], present: np.ndarray) -> None:
    """Refuse a model (layers, pairs) that varies only in entries that are not `present`."""
    if present.sum() < 3:
        raise InputError(
            f"Only {present.sum()} entries are in both the brain's RDM and the models."
        )
    for name, layers in models.items():
        if is_constant(layers[:, present]).all() and not is_constant(layers).all():
            raise InputError(
                f"{name} cannot be tested: it is the same for all pairs of images that have a "
                "distance in the brain. Pairs from one run have none unless the images repeat over "
                "runs, so a design with a category a run cannot tell categories from runs."
            )
