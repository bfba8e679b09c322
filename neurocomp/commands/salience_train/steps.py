"""The steps of `neurocomp salience-train`."""

from neurocomp.commands.salience_train import SalienceTrainOptions
from neurocomp.commands.salience_train.result import TrainingResult
from neurocomp.commands.shared.provenance import provenance
from neurocomp.formats.fixations import load_fixations
from neurocomp.labelled.images import load_images
from neurocomp.salience.settings import MapSettings
from neurocomp.storage.cache import digest
from neurocomp.storage.result_folder import ResultFolder


def run(options: SalienceTrainOptions, out: ResultFolder | None) -> TrainingResult:
    """Read the images and their fixations, and train a readout and a centre bias on them."""
    kind, settings = options.map, options.part(MapSettings)
    pictures = load_images(options.images)
    points, notes = load_fixations(options.fixations, pictures)

    from neurocomp.devices import pick_device
    from neurocomp.salience.training import RECIPES, train

    epochs = options.epochs or RECIPES[kind].epochs
    weights, history = train(
        kind, pictures, points, settings, epochs, options.seed, options.progress
    )
    return TrainingResult(
        map=kind,
        n_images=len(pictures),
        n_fixations=sum(len(x) for x in points),
        training_gain=history,
        notes=notes,
        provenance=provenance(
            seed=options.seed,
            settings=settings,
            device=str(pick_device(settings.device)),
            hashes={"images": pictures.digest, "fixations": digest(*points)},
        ),
        weights=weights,
    )
