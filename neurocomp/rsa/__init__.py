"""Representational similarity analysis on plain arrays. An RDM is a row of condensed entries."""

from neurocomp.rsa.ceiling import noise_ceiling
from neurocomp.rsa.cka import linear_cka
from neurocomp.rsa.comparators import compare
from neurocomp.rsa.evaluation import evaluate
from neurocomp.stats.distances import pairwise_distances

__all__ = ["compare", "evaluate", "linear_cka", "noise_ceiling", "pairwise_distances"]
