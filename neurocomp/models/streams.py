"""Every kind of model as a stream of layers' outputs, with the place of each layer's cells."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from neurocomp.encoding.fields import Cells
from neurocomp.errors import InputError
from neurocomp.labelled.alignment import rows_in_order
from neurocomp.labelled.images import Images
from neurocomp.labelled.layouts import Layout
from neurocomp.labelled.rdms import RDMs
from neurocomp.models.prf_models import TEMPLATE_AREAS, TEMPLATE_VOXELS, PRFModel
from neurocomp.networks.budget import Budget
from neurocomp.networks.extraction import Extraction, describe, start
from neurocomp.networks.feature_files import FeatureFile, OpenFeatures
from neurocomp.networks.zoo import Model
from neurocomp.options.models import Settings
from neurocomp.progress import Progress, silent
from neurocomp.salience.maps import Map
from neurocomp.stats.pairs import expand

type Source = Model | FeatureFile | PRFModel | Map | RDMs
type Reduce = Callable[[str, Any], np.ndarray]
"""Takes a layer's name and its output (images, ...), an array or a tensor, and copies from it."""
type Outputs = Iterator[tuple[str, np.ndarray]]
"""What `Reduce` made of each batch of each layer. A layer's batches come in the images' order."""

MAP_CELLS = 64  # along the longer side of a salience map
_VALUES_AT_ONCE = 2**24


@dataclass(frozen=True, eq=False)
class Scene:
    """The images of an analysis. Files of features need only their labels."""

    labels: tuple[str, ...]  # in the order of any file that has no labels of its own
    pictures: Images | None
    aspect: float  # their height over their width; 1 if that varies or is unknown


@dataclass(frozen=True, eq=False)
class Output:
    """What one layer gives for an image."""

    shape: tuple[int, ...]
    layout: Layout
    cells: Cells | None = None  # None if it has no positions, or if they are not known


@dataclass(frozen=True, eq=False)
class Stream:
    """A model that is ready to be read."""

    layers: dict[str, Output]
    # Takes the images, the places of those that are wanted, a `Reduce`, and whom to tell.
    read: Callable[[Scene, Sequence[int], Reduce, Progress], Outputs]
    extraction: Extraction | None = None
    sees_any_image: bool = True  # false for files, which describe certain images only


def aspect_of(pictures: Images | None) -> float:
    """The images' height over their width, or 1 if there are none or they differ in shape."""
    ratios = [height / width for width, height in pictures.sizes] if pictures else [1.0]
    return ratios[0] if max(ratios) <= 1.01 * min(ratios) else 1.0


def open_stream(source: Source, scene: Scene, settings: Settings, progress: Progress) -> Stream:
    """Load a network, or open a file, and find its layers. No feature is computed yet."""
    if isinstance(source, Model):
        return _of_network(source, scene, settings, progress)
    if isinstance(source, Map):
        return _of_map(source, scene)
    if isinstance(source, PRFModel):
        return _of_prf_model(source)
    if isinstance(source, RDMs):
        arrays = dict(zip(source.names, _embeddings(source), strict=True))
        features = FeatureFile("RDMs", arrays).open(Settings(), len(scene.labels))
        return replace(_of_file(features, scene), extraction=None)
    return _of_file(source.open(settings, len(scene.labels)), scene)


def _pictures(scene: Scene, rows: Sequence[int]) -> Images:
    assert scene.pictures
    return scene.pictures.subset(rows)


def _cells(across: np.ndarray, down: np.ndarray, half_width: float, half_height: float) -> Cells:
    """Cells from their centres, which run from 0 to 1 across a frame of this size."""
    return Cells(half_width * (2 * across - 1), half_height * (1 - 2 * down))


def _even(n: int) -> np.ndarray:
    return (np.arange(n) + 0.5) / n


def _of_network(model: Model, scene: Scene, settings: Settings, progress: Progress) -> Stream:
    from neurocomp.networks.features import Features
    from neurocomp.networks.positions import cell_centres

    runner = start(model, settings, progress)
    budget = Budget.plan(runner, settings, len(scene.labels))
    centres, half, layers = cell_centres(runner), max(1, scene.aspect), {}
    for layer in runner.layers:
        output = Output(runner.shapes[layer.name], layer.layout.after(runner.pool))
        if grid := output.layout.grid(output.shape):
            down, across = (centres.get(n, _even(n)) for n in grid[:2])
            output = replace(output, cells=_cells(across, down, half, half))  # Images are padded.
        layers[layer.name] = output

    def read(scene: Scene, rows: Sequence[int], reduce: Reduce, progress: Progress) -> Outputs:
        features = Features(runner, _pictures(scene, rows), budget)
        for done, kept in features.batches(lambda name, _, output: reduce(name, output.float())):
            yield from kept.items()
            progress(f"Features of {model.name}", done.stop, len(rows))

    return Stream(layers, read, describe(model, runner, settings))


def _of_file(features: OpenFeatures, scene: Scene) -> Stream:
    """A file's maps are taken to span the image, or the square around it if we exported them."""
    layers = {}
    for name, shape in features.shapes.items():
        output = Output(shape, features.layouts[name].after(features.settings.pool))
        is_ours = features.stored.layers[name].layout is not None
        # A shape alone does not show which tokens are patches.
        if (grid := output.layout.grid(shape)) and (is_ours or len(shape) == 3):
            frame = (max(1, scene.aspect),) * 2 if is_ours else (1, scene.aspect)
            output = replace(output, cells=_cells(_even(grid[1]), _even(grid[0]), *frame))
        layers[name] = output

    def read(scene: Scene, rows: Sequence[int], reduce: Reduce, progress: Progress) -> Outputs:
        order = np.array(rows_in_order(features.stored.labels, scene.labels))[[*rows]]
        for name, matrix in features.layers():
            step = max(1, _VALUES_AT_ONCE // matrix.width)
            for first in range(0, len(order), step):
                batch = matrix.values[order[first : first + step]].astype(np.float32, copy=False)
                yield name, reduce(name, batch.reshape(-1, *layers[name].shape))

    return Stream(layers, read, features.extraction, sees_any_image=False)


def _of_map(source: Map, scene: Scene) -> Stream:
    """A map is one layer of one channel. Each image's map is scaled to a mean of 1."""
    longer = max(1, scene.aspect)
    width, height = (max(2, round(MAP_CELLS * side / longer)) for side in (1, scene.aspect))
    cells = _cells(_even(width), _even(height), 1, scene.aspect)

    def small(density: np.ndarray) -> np.ndarray:
        scaled = Image.fromarray(density * np.float32(density.size))
        return np.asarray(scaled.resize((width, height), Image.Resampling.BILINEAR))

    def read(scene: Scene, rows: Sequence[int], reduce: Reduce, progress: Progress) -> Outputs:
        maps = np.array([*map(small, source.densities(_pictures(scene, rows), progress))])
        yield "map", reduce("map", maps[:, None])

    layers = {"map": Output((1, height, width), Layout("channels first"), cells)}
    return Stream(layers, read, sees_any_image=source.folder is None)


def _of_prf_model(model: PRFModel) -> Stream:
    def read(scene: Scene, rows: Sequence[int], reduce: Reduce, progress: Progress) -> Outputs:
        for area, responses in model.responses(_pictures(scene, rows), progress).items():
            yield area, reduce(area, (1e6 * responses).astype(np.float32))  # Densities are tiny.

    layers = dict.fromkeys(TEMPLATE_AREAS, Output((TEMPLATE_VOXELS,), Layout("units")))
    return Stream(layers, read, sees_any_image=model.map.folder is None)


def _embeddings(rdms: RDMs) -> Iterator[np.ndarray]:
    """For each RDM, the features (images, dimensions) that classical scaling gives.

    Dissimilarities count as squared distances, unless they are known to be Euclidean ones.
    """
    if np.isnan(rdms.values).any():
        raise InputError("Its RDMs have missing entries, so they cannot be turned into features.")
    for values in rdms.values:
        products = -0.5 * expand(values**2 if rdms.distance == "euclidean" else values)
        products -= products.mean(axis=0)
        products -= products.mean(axis=1, keepdims=True)
        variances, directions = np.linalg.eigh(products)
        first = min(np.searchsorted(variances, 1e-9 * variances[-1], "right"), len(variances) - 2)
        yield directions[:, first:] * np.sqrt(np.maximum(variances[first:], 0))


def not_finite(layer: str, image: str) -> str:
    """The message for features that hold NaN or infinity."""
    return f"Layer {layer} has missing or infinite values for image {image}."


def fingerprint(stream: Stream, scene: Scene) -> dict[str, list[float]]:
    """A few of each layer's values for a fixed pattern, by which a model can be recognised.

    Unlike a hash, they can be compared across machines and across releases of the libraries.
    """
    if not stream.sees_any_image:
        return {}
    y, x, channel = np.ogrid[: round(200 * scene.aspect), :200, :3]
    pattern = Images(("1",), (((x * x // 9 + y * (x // 7) + 85 * channel) % 256).astype("u1"),))

    def sample(name: str, output: Any) -> np.ndarray:
        means = [part.mean() for part in np.array_split(as_array(output).ravel(), 61) if part.size]
        return np.array(means, float)

    outputs = stream.read(Scene(("1",), pattern, scene.aspect), [0], sample, silent)
    return {name: values.tolist() for name, values in outputs}


def as_array(values: Any) -> np.ndarray:
    """An array or a tensor as an array, which may share its memory."""
    return values if isinstance(values, np.ndarray) else values.cpu().numpy()
