"""The general linear model: each voxel's response to each condition of a run (thesis 8.1.2)."""

from neurocomp.glm.combining import run_shares
from neurocomp.glm.design import design_matrix, typical_durations
from neurocomp.glm.fitting import RunFit, fit_run

__all__ = ["RunFit", "design_matrix", "fit_run", "run_shares", "typical_durations"]
