"""The steps of `neurocomp train`."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np

from neurocomp.commands.shared.provenance import provenance
from neurocomp.commands.train import RecipeChanges, TrainOptions
from neurocomp.commands.train.result import TrainResult
from neurocomp.datasets.classes import CIFAR, load_classes
from neurocomp.errors import InputError, choose
from neurocomp.labelled.sources import as_list
from neurocomp.networks.checkpoints import CHECKPOINT_FILE, MODEL_FILE, Card, write_network
from neurocomp.options.declaring import declarations
from neurocomp.progress import silent
from neurocomp.storage.cache import digest
from neurocomp.storage.result_folder import JSON_FILE, ResultFolder
from neurocomp.training.recipes import PatchRecipe, Recipe, load_recipe, settings_of
from neurocomp.training.state import resume

IS_DISTRIBUTED = True  # Under torchrun, every process runs these steps.


def run(options: TrainOptions, out: ResultFolder | None) -> TrainResult:
    """Train into `out`, or go on with the same run there, and then test the network."""
    chosen, data, precision = recipe_of(options), options.data, options.precision
    compile, progress = options.compile, options.progress
    if out is None:
        raise InputError("Training needs `out`, a folder for its checkpoints.")
    is_folder = str(data).casefold() not in CIFAR
    if data and is_folder and Path(data).expanduser().resolve() in out.path.resolve().parents:
        raise InputError(f"{out.path} would become a class of {data}. Use an --out outside it.")
    if isinstance(chosen, PatchRecipe):
        from neurocomp.commands.train.unsupervised import train_on_patches

        if compile or precision == "bf16" or int(os.environ.get("WORLD_SIZE", 1)) > 1:
            raise InputError(
                f"The {chosen.architecture} trains in fp32, uncompiled, in one process."
            )
        with _metered(options.country, 0) as energy:
            fields_of_run = train_on_patches(chosen, data, options.device, out, progress)
            kwh, co2e_kg = energy()
        return TrainResult(recipe=chosen, kwh=kwh, co2e_kg=co2e_kg, **fields_of_run)
    data = data or "cifar10"

    from neurocomp.devices import repeatable_training
    from neurocomp.networks.architectures import ARCHITECTURES
    from neurocomp.training.batches import Batches
    from neurocomp.training.loop import Trainer
    from neurocomp.training.processes import has_bf16, join

    architecture = choose("architecture", chosen.architecture, ARCHITECTURES)
    chosen = msgspec.structs.replace(chosen, architecture=architecture)
    with join(options.device) as processes, _metered(options.country, processes.rank) as energy:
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
        notes = [*classes.notes]
        if state.step:
            notes.append(f"It went on from step {state.step:,}.")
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
                top1, top5 = trainer.test(classes.test, options.test_views, progress)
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
        test_views=options.test_views,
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


def recipe_of(options: TrainOptions) -> Recipe | PatchRecipe:
    """The recipe, with the changes that the options ask for."""
    changes = {name: getattr(options, name) for name in declarations(RecipeChanges)}
    if isinstance(side := changes["image_size"], int):
        changes["image_size"] = side, side
    return load_recipe(options.recipe, **changes | {"without": as_list(changes["without"]) or None})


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
