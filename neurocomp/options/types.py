"""The types of options. A name in quotes is imported only by type checkers and editors."""

# The operator | does not take such names.
# ruff: noqa: UP007

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Union

if TYPE_CHECKING:
    import rsatoolbox
    from distributed.deploy import Cluster
    from numpy import ndarray
    from pandas import DataFrame
    from PIL.Image import Image
    from torch.nn import Module

    from neurocomp.labelled.rdms import RDMs
    from neurocomp.labelled.responses import Responses
    from neurocomp.networks.network import Network
    from neurocomp.options.specs import ModelSpec

type Several[T] = T | Sequence[T] | Mapping[str, T]
"""One thing, a list of them, or a dict that gives them names."""

type File = str | os.PathLike[str]
type Names = str | Sequence[str]
type Table = Union[File, "DataFrame"]
type Array = Union[Table, "ndarray"]
type ImageSource = Union[File, Sequence[Union[File, "Image", "ndarray"]], "ndarray"]
type NetworkSource = Union[File, "Network", "Module"]
type ModelSource = Union[NetworkSource, "ModelSpec"]
type FeatureArrays = Union["ndarray", Mapping[str, "ndarray"]]
type FeatureSource = Union[File, FeatureArrays, "ModelSpec"]
type RDMSource = Union[Array, "RDMs", "rsatoolbox.rdm.RDMs"]
type ResponseSource = Union[Array, "Responses"]
type ClusterSource = Union[str, "Cluster"]

Distance = Literal["correlation", "cosine", "euclidean"]
BrainDistance = Literal[Distance, "mahalanobis", "crossnobis"]
Centering = Literal["none", "units"]
Pooling = Literal["none", "mean", "cls"]
FieldPooling = Literal["prf", Pooling]
Normalization = Literal["none", "voxel"]
Precision = Literal["fp32", "bf16"]
Estimator = Literal["debiased", "plain"]
