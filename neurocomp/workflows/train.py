"""`neurocomp train`: one of the thesis's networks, by a recipe (chapters 4 and 6)."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from neurocomp.data.cache import digest
from neurocomp.data.classes import CIFAR, load_classes
from neurocomp.data.result_folder import JSON_FILE, ResultFolder
from neurocomp.data.sources import as_list
from neurocomp.errors import InputError, choose
from neurocomp.networks.checkpoints import CHECKPOINT_FILE, MODEL_FILE, Card, write_network
from neurocomp.networks.settings import PRECISIONS, device_name
from neurocomp.progress import Progress, silent
from neurocomp.training.recipes import PatchRecipe, Recipe, load_recipe, settings_of
from neurocomp.training.state import resume
from neurocomp.workflows.provenance import provenance
from neurocomp.workflows.result import Result

RECIPE_OPTIONS = (
    *("architecture", "augmentation", "without", "regularize", "invariance", "class_invariance"),
    *("copies", "weight_decay", "sparsity", "depth", "fraction", "image_size", "epochs"),
    *("batch_size", "learning_rate", "seed"),
)


@dataclass(frozen=True, kw_only=True)
class TrainResult(Result):
    recipe: Recipe | PatchRecipe
    data: str
    n_classes: int = 0
    n_training: int
    n_test: int = 0
    n_parameters: int
    top1: float = np.nan  # NaN without cross-entropy, as the outputs then stand for no class
    top5: float = np.nan
    test_views: int = 0
    loss: list[float]  # for each epoch, on the augmented training images, or of each layer in turn
    training_accuracy: list[float] = field(default_factory=list)
    hours: float  # of training, over every resumption
    kwh: float  # of this call alone; NaN without `country`
    co2e_kg: float
    notes: list[str]
    provenance: dict[str, Any] = field(repr=False)


def run_train(
    recipe: str | os.PathLike[str] = "allcnn_cpu",
    *,
    data: str | os.PathLike[str] | None = None,
    architecture: str | None = None,
    augmentation: str | None = None,
    without: str | Sequence[str] | None = None,
    regularize: bool | None = None,
    invariance: float | None = None,
    class_invariance: float | None = None,
    copies: int | None = None,
    weight_decay: float | None = None,
    sparsity: float | None = None,
    depth: int | None = None,
    fraction: float | None = None,
    image_size: int | tuple[int, int] | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    seed: int | None = None,
    test_views: int = 10,
    precision: str = "auto",
    compile: bool = False,
    device: str = "auto",
    country: str | None = None,
    progress: Progress = silent,
    out: ResultFolder | None = None,
) -> TrainResult:
    """Train into `out`, or go on with the same run there. Options replace the recipe's values."""
    chosen = recipe_of(recipe, locals())
    precision = choose("precision", precision, ("auto", *PRECISIONS))
    device = device_name(device)
    if out is None or not 0 <= test_views <= 100:
        raise InputError(
            "Training needs `out`, a folder for its checkpoints, and 0 to 100 test views."
        )
    is_folder = str(data).casefold() not in CIFAR
    if data and is_folder and Path(data).expanduser().resolve() in out.path.resolve().parents:
        raise InputError(f"{out.path} would become a class of {data}. Use an --out outside it.")
    if isinstance(chosen, PatchRecipe):
        from neurocomp.workflows.train_unsupervised import train_on_patches

        if compile or precision == "bf16" or int(os.environ.get("WORLD_SIZE", 1)) > 1:
            raise InputError(
                f"The {chosen.architecture} trains in fp32, uncompiled, in one process."
            )
        with _metered(country, 0) as energy:
            found = train_on_patches(chosen, data, device, out, progress)
            kwh, co2e_kg = energy()
        return TrainResult(recipe=chosen, kwh=kwh, co2e_kg=co2e_kg, **found)
    data = data or "cifar10"

    from neurocomp.networks.architectures import ARCHITECTURES
    from neurocomp.networks.devices import repeatable_training
    from neurocomp.training.batches import Batches
    from neurocomp.training.loop import Trainer
    from neurocomp.training.processes import has_bf16, join

    architecture = choose("architecture", chosen.architecture, ARCHITECTURES)
    chosen = msgspec.structs.replace(chosen, architecture=architecture)
    with join(device) as processes, _metered(country, processes.rank) as energy:
        progress = progress if processes.rank == 0 else silent
        if precision == "auto":
            precision = "bf16" if has_bf16(processes.device) else "fp32"
        with processes.first_goes_first():  # it fills the cache
            classes = load_classes(data, chosen.image_size, progress)
        training = classes.training
        batches = Batches(training, chosen, processes.device, processes.rank, processes.n)
        fields = settings_of(chosen)
        data_hash = digest(classes.names, training.labels, training.pixels)
        run = fields | {"data": data_hash, "precision": precision, "processes": processes.n}
        run["compile"] = compile
        state = resume(out.path, run, [MODEL_FILE, JSON_FILE])
        notes = [*classes.notes, *[f"It went on from step {state.step:,}."] * (state.step > 0)]
        processes.wait()  # so that all have read the checkpoint before it is replaced

        with repeatable_training(processes.device):
            trainer = Trainer(chosen, len(classes.names), processes, precision == "bf16", compile)
            trainer.fit(batches, state, out.path / CHECKPOINT_FILE, progress)
            if processes.rank == 0:
                size = chosen.crop or max(training.pixels.shape[1:3])
                card = Card(architecture, classes.names, size, fields, data_hash)
                write_network(out.stage / MODEL_FILE, card, trainer.network.state_dict())
            top1 = top5 = np.nan
            if chosen.cross_entropy:
                top1, top5 = trainer.test(classes.test, test_views, progress)
            else:
                notes.append(
                    "Without cross-entropy no output stands for a class, so none is tested."
                )
        kwh, co2e_kg = energy()
    return TrainResult(
        recipe=chosen,
        data=Path(data).resolve().name,
        n_classes=len(classes.names),
        n_training=len(batches.rows),
        n_test=len(classes.test.labels),
        n_parameters=sum(p.numel() for p in trainer.network.parameters()),
        top1=top1,
        top5=top5,
        test_views=test_views,
        loss=[loss for loss, _ in state.history],
        training_accuracy=[accuracy for _, accuracy in state.history],
        hours=state.hours,
        kwh=kwh,
        co2e_kg=co2e_kg,
        notes=notes,
        provenance=provenance(
            device=processes.device.type,
            precision=precision,
            compile=compile,
            processes=processes.n,
            hashes={"data": data_hash},
        ),
    )


def recipe_of(source: str | os.PathLike[str], options: dict[str, Any]) -> Recipe | PatchRecipe:
    """With the changes that the options of `run_train` ask for."""
    changes = {name: options.get(name) for name in RECIPE_OPTIONS}
    if isinstance(side := changes["image_size"], int):
        changes["image_size"] = side, side
    return load_recipe(source, **changes | {"without": as_list(changes["without"]) or None})


@contextmanager
def _metered(country: str | None, rank: int) -> Iterator[Callable[[], tuple[float, float]]]:
    """Yields a function that stops the meter, and gives this machine's kWh and kg of CO2e."""
    if country is None:
        yield lambda: (np.nan, np.nan)
        return
    try:
        from codecarbon import OfflineEmissionsTracker
        from codecarbon.input import DataSource
    except ImportError as error:
        raise InputError('--country needs: pip install ".[energy]"') from error
    code = choose("country", country, DataSource().get_global_energy_mix_data(), "Such as DEU.")
    if rank:
        yield lambda: (np.nan, np.nan)
        return
    with OfflineEmissionsTracker(
        country_iso_code=code, output_methods=[], log_level="error"
    ) as meter:

        def read() -> tuple[float, float]:
            meter.stop()
            return meter.final_emissions_data.energy_consumed, meter.final_emissions_data.emissions

        yield read
