"""The training loop. Killed at any moment, it goes on from its checkpoint to the same weights."""

import math
import time
from pathlib import Path

import msgspec
import torch
from safetensors.torch import load_file
from torch import nn

from neurocomp.datasets.classes import Split
from neurocomp.devices import seed_generators
from neurocomp.errors import InputError, is_out_of_memory
from neurocomp.networks.architectures import ARCHITECTURES
from neurocomp.networks.augmentation import draw, transform
from neurocomp.progress import Progress
from neurocomp.storage.tensor_files import write_tensors
from neurocomp.training.batches import Batches, stream
from neurocomp.training.objectives import Objective
from neurocomp.training.optimizers import Optimizer
from neurocomp.training.processes import Processes
from neurocomp.training.recipes import LIGHT, Recipe
from neurocomp.training.state import KIND, State

CHECKPOINT_SECONDS = 120


class Trainer:
    """A network with its objective and optimiser, which trains and tests it.

    Build and use it within `repeatable_training`, because it seeds torch's own generator.
    """

    def __init__(
        self,
        recipe: Recipe,
        n_classes: int,
        processes: Processes,
        bf16: bool,
        compiled: bool = False,
    ) -> None:
        self.recipe, self.processes = recipe, processes
        seed_generators(stream(recipe.seed), processes.device)
        dropout = recipe.dropout if recipe.regularize else 0.0
        self.network = ARCHITECTURES[recipe.architecture](n_classes, dropout)
        self.network.to(processes.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.objective: nn.Module = Objective(self.network, recipe)
        if processes.n > 1:
            self.objective = nn.parallel.DistributedDataParallel(self.objective)
        if compiled:
            self.objective.compile(dynamic=False)
        self.optimizer = Optimizer(self.network, recipe)
        # Within another autocast block, its cache would keep the first step's weights for ever.
        self.autocast = torch.autocast(
            processes.device.type, torch.bfloat16, enabled=bf16, cache_enabled=False
        )

    def step(self, images: torch.Tensor, labels: torch.Tensor, done: float) -> torch.Tensor:
        """Update the weights on one batch, and return its loss and accuracy as a tensor (2,).

        `done` is the fraction of the run that has passed, which sets the learning rate.
        """
        images = images.contiguous(memory_format=torch.channels_last)
        with self.autocast:
            loss, logits = self.objective(images, labels)
        loss.backward()
        self.optimizer.step(done)
        return torch.stack([loss.detach(), (logits.argmax(dim=1) == labels).float().mean()])

    def fit(self, batches: Batches, state: State, path: Path, progress: Progress) -> None:
        """Train from `state` to the end of the run, keeping `state` up to date.

        A checkpoint is saved to `path` after each epoch, and every CHECKPOINT_SECONDS within one.
        """
        processes, per_epoch = self.processes, batches.steps_per_epoch
        n_steps, clock = self.recipe.epochs * per_epoch, time.monotonic()
        if state.step:
            self._restore(path)
        else:
            self._save(path, state)  # so that no other run starts in this folder
        self.network.train()
        for step in range(state.step, n_steps):
            epoch, place = divmod(step, per_epoch)
            progress(f"Epoch {epoch + 1} of {self.recipe.epochs}", place + 1, per_epoch)
            dropout_seed = stream(self.recipe.seed, step, processes.rank)
            seed_generators(dropout_seed, processes.device)
            try:
                scores = self.step(*batches[step], step / n_steps)
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if step == 0:  # Nothing is learnt yet, so free the folder for a smaller batch.
                    path.unlink(missing_ok=True)
                raise InputError("A batch does not fit in memory. Lower --batch-size.") from error
            loss, accuracy = (processes.total(scores) / processes.n).tolist()
            self._require_finite(loss, step, path)
            if not place:
                state.history.append([0, 0])
            state.history[-1][0] += loss / per_epoch
            state.history[-1][1] += accuracy / per_epoch
            state.step = step + 1
            if (now := time.monotonic()) > clock + CHECKPOINT_SECONDS or place + 1 == per_epoch:
                state.hours, clock = state.hours + (now - clock) / 3600, now
                self._save(path, state)

    def test(self, split: Split, n_views: int, progress: Progress) -> tuple[float, float]:
        """The top-1 and top-5 accuracy on a split, as fractions.

        Each image's posterior is averaged over `n_views` lightly augmented views. With 0, the image
        is not augmented.
        """
        processes, size = self.processes, self.recipe.batch_size
        for buffer in self.network.buffers() if processes.n > 1 else ():
            torch.distributed.broadcast(buffer, 0)  # the statistics that are saved
        self.network.eval()
        hits = torch.zeros(2, device=processes.device)
        starts = range(0, len(split.labels), size)[processes.rank :: processes.n]
        for done, first in enumerate(starts, 1):
            images = split.pixels[first : first + size]
            generator, posteriors = torch.Generator().manual_seed(first), []
            for _ in range(max(n_views, 1)):
                drawn = draw(LIGHT if n_views else (), len(images), generator)
                view = transform(images, drawn, processes.device, self.recipe.crop)
                with torch.no_grad(), self.autocast:
                    logits = self.network(view.contiguous(memory_format=torch.channels_last))
                posteriors.append(logits.float().softmax(dim=1))
            posterior = torch.stack(posteriors).mean(dim=0)
            ranked = posterior.argsort(dim=1, descending=True, stable=True)
            labels = torch.tensor(split.labels[first : first + size, None]).to(ranked)
            right = ranked[:, :5] == labels
            hits += torch.stack([right[:, 0].sum(), right.sum()])
            progress("Testing", done, len(starts))
        top1, top5 = processes.total(hits).tolist()
        return top1 / len(split.labels), top5 / len(split.labels)

    def _require_finite(self, value: float, step: int, path: Path) -> None:
        if not math.isfinite(value):
            kept = f"The last good state is kept in {path}." if path.is_file() else ""
            raise InputError(
                f"Training diverged at step {step + 1}: the loss or a weight is {value}. {kept} "
                "Start anew, in another folder, with a lower --learning-rate."
            )

    def _save(self, path: Path, state: State) -> None:
        tensors = {f"network.{k}": x for k, x in self.network.state_dict().items()}
        tensors |= {f"optimizer.{k}": x for k, x in self.optimizer.state().items()}
        peaks = [x.abs().max().float().to(self.processes.device) for x in tensors.values()]
        largest = self.processes.total(torch.stack(peaks).max()).item()
        self._require_finite(largest, state.step, path)
        if self.processes.rank == 0:
            arrays = {name: x.cpu().contiguous().numpy() for name, x in tensors.items()}
            write_tensors(path, arrays, KIND, state=msgspec.json.encode(state).decode())

    def _restore(self, path: Path) -> None:
        parts: dict[str, dict[str, torch.Tensor]] = {"network": {}, "optimizer": {}}
        for key, values in load_file(path).items():
            part, _, name = key.partition(".")
            parts[part][name] = values.clone()
        self.network.load_state_dict(parts["network"])
        self.optimizer.restore(parts["optimizer"])
