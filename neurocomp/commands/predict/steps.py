"""The steps of `neurocomp predict`."""

from pathlib import Path

import numpy as np

from neurocomp.commands.predict import PredictOptions
from neurocomp.commands.predict.result import PredictResult
from neurocomp.commands.shared.provenance import provenance
from neurocomp.encoding.engines import Engine
from neurocomp.encoding.layers import Layer
from neurocomp.errors import InputError, about, listing
from neurocomp.formats.arrays.hdf5 import as_text
from neurocomp.formats.fitted_models import Card, open_fitted_model
from neurocomp.labelled.alignment import align
from neurocomp.labelled.images import Images, load_images
from neurocomp.models.pooling import pooled_features
from neurocomp.models.prf_models import check_shapes
from neurocomp.models.readouts import predicted, stored_pooling
from neurocomp.models.recipes import source_for
from neurocomp.models.streams import Scene, Source, Stream, aspect_of, fingerprint, open_stream
from neurocomp.networks.feature_files import FeatureFile
from neurocomp.options.models import ModelOptions, Settings
from neurocomp.storage.result_folder import ResultFolder
from neurocomp.storage.scratch import Scratch

_FEATURES_IN_MEMORY = 1e9  # bytes
_TOLERANCES = {"fp32": 1e-3, "bf16": 0.05}  # of a fingerprint, relative to its length


def run(options: PredictOptions, out: ResultFolder | None) -> PredictResult:
    """Compute the new images' features as the fit's were computed, and apply its weights."""
    with open_fitted_model(Path(options.fitted).expanduser()) as (card, file):
        precision = card.settings.get("precision", "fp32")
        source = source_for(card, options.part(ModelOptions), options.map)
        settings = options.part(Settings, precision=precision)
        scene, notes = _scene(card, source, options, settings)
        with about(card.model):
            stream = open_stream(source, scene, settings, options.progress)
            names = _layers(card, stream, source)
            _require_same_model(card, stream, scene, _TOLERANCES[precision])
            poolings = {
                name: stored_pooling(file[f"layers/{k}"], stream.layers[name])
                for k, name in enumerate(names)
            }
            rows, keep = range(len(scene.labels)), Scratch(_FEATURES_IN_MEMORY).keep
            features = pooled_features(stream, poolings, scene, rows, keep, options.progress)
        responses = predicted(file, [Layer(x, Engine()) for x in features.values()], len(rows))
        voxels = as_text(file["voxels"][:])
    return PredictResult(
        model=card.model,
        subject=card.subject,
        n_images=len(rows),
        n_voxels=len(voxels),
        notes=notes,
        caveats=card.caveats,
        provenance=provenance(hashes={"images": scene.pictures and scene.pictures.digest}),
        images=scene.labels,
        voxels=voxels,
        grid=card.grid,
        responses=responses,
    )


def _scene(
    card: Card, source: Source, options: PredictOptions, settings: Settings
) -> tuple[Scene, list[str]]:
    """The new images, and a note if a file's rows were taken to be in their order."""
    pictures: Images | None = None if options.images is None else load_images(options.images)
    if isinstance(source, FeatureFile):
        features = source.open(settings, len(pictures) if pictures else None)
        if not pictures:
            return Scene(features.labels, None, card.aspect), []
        notes = []
        if len(pictures) > 2 and align({source.name: features.blank_rdms(pictures)}, pictures)[1]:
            notes.append(f"Taken to be in the order {listing(pictures.labels, 4)}: {source.name}.")
        return Scene(pictures.labels, pictures, card.aspect), notes
    if not pictures:
        raise InputError("Give the new images: --images DIR.")
    aspect = aspect_of(pictures)  # This names a broken image now, and not after the long work.
    if card.kind != "network":  # A network sees any image within a square.
        check_shapes(pictures)
        if not np.isclose(aspect, card.aspect, rtol=0.02):
            raise InputError(
                f"It was fitted on images of height {card.aspect:.3g} times their width, and these "
                f"have {aspect:.3g}. Pad or crop them as they would be shown."
            )
    return Scene(pictures.labels, pictures, card.aspect), []


def _layers(card: Card, stream: Stream, source: Source) -> list[str]:
    """The stream's name for each of the card's layers. A bare array is named after its file."""
    names = [*card.shapes]
    if isinstance(source, FeatureFile) and len(names) == 1:
        bare = source.source.stem if isinstance(source.source, Path) else "features"
        names = [bare] if [*stream.layers] == [bare] else names
    for name, shape in zip(names, card.shapes.values(), strict=True):
        if name not in stream.layers:
            raise InputError(f"It needs the layer {name}, and has {listing(stream.layers, 6)}.")
        if (given := stream.layers[name].shape) != shape:
            raise InputError(f"Layer {name} was fitted with shape {shape}, and has {given}.")
    return names


def _require_same_model(card: Card, stream: Stream, scene: Scene, tolerance: float) -> None:
    """Weights that were fitted on one network mean nothing for another of the same shapes."""
    now = fingerprint(stream, scene)
    for name, before in card.fingerprint.items():
        error = np.linalg.norm(np.subtract(now.get(name, before), before))
        if not error <= tolerance * np.linalg.norm(before):
            raise InputError(
                f"Its layer {name} does not respond as it did in the fit, so this is another model "
                "or has other weights. Give the very one that was fitted."
            )
