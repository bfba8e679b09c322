"""Networks that differ only in their seed, as one model whose score is their mean."""

from collections.abc import Mapping, Sequence

import numpy as np


class Seeds:
    """Groups the networks `names` into models. One in none of `groups` is a model of its own."""

    def __init__(self, names: Sequence[str], groups: Mapping[str, Sequence[str]]) -> None:
        owners = {member: group for group, members in groups.items() for member in members}
        self.members: dict[str, list[int]] = {}
        for k, name in enumerate(names):
            self.members.setdefault(owners.get(name, name), []).append(k)

    def mean(self, values: Sequence[np.ndarray] | np.ndarray) -> list[np.ndarray]:
        """For each model, from a value for each network."""
        return [
            np.mean([values[k] for k in networks], axis=0) if networks[1:] else values[networks[0]]
            for networks in self.members.values()
        ]

    def variance(self, scores: np.ndarray) -> np.ndarray:
        """(2, models): the variance of the mean of `scores` over new seeds, and its dof."""
        spread = [
            (np.var(scores[networks]), len(networks) - 1) for networks in self.members.values()
        ]
        return np.array([(variance / max(dof, 1), dof) for variance, dof in spread]).T
