"""Population receptive fields on plain arrays, in degrees from fixation: x right, y up."""

from neurocomp.prf.identification import identify
from neurocomp.prf.prediction import predict

__all__ = ["identify", "predict"]
