"""Augmentation against torchvision, and a training step against the plain loop. Data are noise."""

import numpy as np
import torch
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import v2

from benchmarks.common import report, timed
from neurocomp.datasets.classes import Split
from neurocomp.networks.architectures import ARCHITECTURES
from neurocomp.training.batches import Batches
from neurocomp.training.loop import Trainer
from neurocomp.training.processes import Processes, has_bf16
from neurocomp.training.recipes import load_recipe

CPU = torch.device("cpu")


class Augmented(Dataset):
    """The nearest that torchvision has to the heavier scheme."""

    def __init__(self, pixels):
        self.images = torch.tensor(pixels).permute(0, 3, 1, 2)
        affine = v2.RandomAffine(22.5, (0.1, 0.1), (0.85, 1.15), 8.6, v2.InterpolationMode.BILINEAR)
        steps = [v2.RandomHorizontalFlip(), affine, v2.ColorJitter(0.25, 0.5)]
        self.transform = v2.Compose([v2.ToDtype(torch.float32, scale=True), *steps])

    def __len__(self):
        return len(self.images)

    def __getitem__(self, k):
        return self.transform(self.images[k])


def augmentation(n, side):
    pixels = np.random.default_rng(0).integers(256, size=(n, side, side, 3), dtype=np.uint8)
    batches = Batches(Split(pixels, np.zeros(n, int)), load_recipe("allcnn_cifar"), CPU, 0, 1)
    loader = DataLoader(
        Augmented(pixels), 128, shuffle=True, num_workers=2, persistent_workers=True
    )
    ours, mine = timed(lambda: sum(len(batches[k][0]) for k in range(n // 128)), 3)
    peer, theirs = timed(lambda: sum(map(len, loader)), 3)
    assert mine == theirs == n
    report(f"heavier augmentation, {n:,} images of {side} px", ours, peer, "2 workers")


def steps(rounds=25):
    """The jobs take turns, so that a drift in the machine's speed touches all alike."""
    x, y = torch.rand(128, 3, 32, 32), torch.randint(10, (128,))
    network = ARCHITECTURES["allcnn"](10, 0)
    sgd = torch.optim.SGD(network.parameters(), 0.01, momentum=0.9, nesterov=True)

    def plain():
        sgd.zero_grad()
        F.cross_entropy(network(x), y).backward()
        sgd.step()

    def ours(compiled=False, **changes):
        recipe = load_recipe("allcnn_cifar", **changes)
        trainer = Trainer(recipe, 10, Processes(0, 1, CPU), has_bf16(CPU), compiled)
        return lambda: trainer.step(x, y, 0)

    jobs = [plain, ours(), ours(invariance=0.1), ours(True), ours(True, invariance=0.1)]
    seconds = np.median([[timed(job, 1)[0] for job in jobs] for _ in range(rounds + 1)][1:], axis=0)
    for name, (usual, invariant) in [("", seconds[1:3]), (", `--compile`", seconds[3:])]:
        remark = f"the invariance loss adds {invariant / usual - 1:.0%}"
        report(f"a step of All-CNN on 128 images{name}", usual, seconds[0], remark)


if __name__ == "__main__":
    augmentation(5120, 32)
    augmentation(1280, 128)
    steps()
