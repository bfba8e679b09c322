"""`neurocomp train` for Goodfellow et al.'s networks, which take seconds and keep no state."""

import os
import time
from pathlib import Path
from typing import Any

import msgspec

from neurocomp.commands.shared.provenance import provenance
from neurocomp.datasets.classes import load_labelled
from neurocomp.datasets.rdms import PHOTOGRAPHS, sample_photographs
from neurocomp.devices import pick_device, repeatable_training
from neurocomp.networks.checkpoints import CHECKPOINT_FILE, MODEL_FILE, Card, write_network
from neurocomp.progress import Progress
from neurocomp.storage.result_folder import JSON_FILE, ResultFolder
from neurocomp.storage.tensor_files import write_tensors
from neurocomp.training.greedy import sample_patches, train_greedily
from neurocomp.training.recipes import PatchRecipe, settings_of
from neurocomp.training.state import KIND, resume


def train_on_patches(
    recipe: PatchRecipe,
    data: str | os.PathLike[str] | None,
    device_name: str,
    out: ResultFolder,
    progress: Progress,
) -> dict[str, Any]:
    """Write the model to the stage of `out`. Returns the fields of the result that apply."""
    device, started = pick_device(device_name), time.monotonic()
    images = sample_photographs() if data is None else load_labelled(data)
    state = resume(out.path, settings_of(recipe) | {"data": images.digest}, [MODEL_FILE, JSON_FILE])
    patches = sample_patches(images, recipe)
    write_tensors(out.path / CHECKPOINT_FILE, {}, KIND, state=msgspec.json.encode(state).decode())
    with repeatable_training(device):
        network, errors = train_greedily(patches, recipe, device, progress)
    card = Card(recipe.architecture, (), recipe.patch, settings_of(recipe), images.digest)
    write_network(out.stage / MODEL_FILE, card, network.state_dict())
    return {
        "data": PHOTOGRAPHS if data is None else Path(data).resolve().name,
        "n_training": recipe.patches,
        "n_parameters": sum(p.numel() for p in network.parameters()),
        "loss": errors,
        "hours": (time.monotonic() - started) / 3600,
        "notes": ["These settings are neurocomp's own, not those of Goodfellow et al."],
        "provenance": provenance(device=device.type, hashes={"data": images.digest}),
    }
