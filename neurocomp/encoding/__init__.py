"""Encoding models on plain arrays: ridge, pooling through receptive fields, scores and ceilings."""

from typing import TYPE_CHECKING, Any

from neurocomp.encoding.regression import RidgeFit, ridge

__all__ = ["RidgeFit", "VoxelwiseRidge", "ridge"]

if TYPE_CHECKING:
    from neurocomp.encoding.estimator import VoxelwiseRidge
else:

    def __getattr__(name: str) -> Any:
        if name == "VoxelwiseRidge":  # It needs scikit-learn, which is slow to import.
            from neurocomp.encoding.estimator import VoxelwiseRidge

            return VoxelwiseRidge
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
