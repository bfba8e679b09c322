"""The invariance measures against their forward passes, and plain torch. Images are noise."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn import functional as F

from benchmarks.common import in_new_process, report, timed
from neurocomp import run_adversarial, run_invariance
from neurocomp.networks.runner import Runner
from neurocomp.networks.zoo import resolve
from neurocomp.options.models import Settings

MODEL = "allcnn_heavier"


def write_images(folder, n):
    """As JPEG files, named as the class that the model gives them, so that all are attacked."""
    model, rng = resolve(MODEL, None, 0), np.random.default_rng(0)
    network = model.build().module.eval().requires_grad_(False)
    for k in range(n):
        picture = Image.fromarray(rng.integers(256, size=(4, 4, 3), dtype=np.uint8)).resize(
            (32, 32)
        )
        name = model.classes[network(as_tensor([picture])).argmax() if n < 1000 else k % 10]
        (folder / name).mkdir(parents=True, exist_ok=True)
        picture.save(folder / name / f"{k}.jpg")
    return folder


def as_tensor(pictures):
    return torch.tensor(np.array(pictures)).permute(0, 3, 1, 2).contiguous() / 255


def seconds_of(images, **options):
    run_invariance(MODEL, images=[*images.glob("*/?.jpg")], **options)  # imports and compiles
    return timed(lambda: run_invariance(MODEL, images=images, **options), 1)[0]


def augmentation(folder, n):
    runner = Runner(resolve(MODEL, None, 0).build(), Settings())
    x, names = runner.prepare(torch.rand(40, 3, 32, 32)), [layer.name for layer in runner.layers]

    def passes():  # the fastest of several tries, before and after, so that the ratio errs high
        tries = (
            timed(lambda: [runner.run(x, names, lambda *_: 0) for _ in range(25)], 1)
            for _ in range(5)
        )
        return min(seconds for seconds, _ in tries) * 6 * n / 1000

    forward = passes()
    seconds, peak = in_new_process(seconds_of, images=write_images(folder / str(n), n))
    forward = min(forward, passes())
    remark = f"{seconds / forward:.2f}x its {6 * n:,} forward passes; peak {peak:.2f} GB"
    report(f"augmentation invariance, {n:,} images", seconds, None, remark)


def plain_gratings(network):
    """The last layer's phase score, from every grating of the trajectories' grid."""
    x = (torch.arange(32) + 0.5) * torch.pi / 16 - torch.pi
    phi, units = (
        (torch.arange(40) * torch.pi / 20)[:, None, None],
        {name: [] for name in network.taps},
    )
    for omega in (2, 4, 6, 8):
        for theta in np.arange(80) * np.pi / 40:
            h = 0.5 + 0.5 * torch.sin(
                omega * (x * np.cos(theta) - x[:, None] * np.sin(theta)) - phi
            )
            h = h[:, None].expand(-1, 3, -1, -1)
            for name, stage in network.named_children():
                h = stage(h)
                if name in units:
                    units[name].append(h[:, :, h.shape[2] // 2, h.shape[3] // 2].clone())
    h = torch.cat(units[network.taps[-1]]).view(4, 80, 40, -1)[:, :41:2].numpy()
    scores = []
    for signed in (h, -h):
        fires = (
            signed
            >= np.sort(signed[:, :, :21].reshape(1764, -1), axis=0)[-18] - 1e-6 * abs(h).max()
        )
        along = np.stack([fires[:, :, (k + np.r_[-20:21]) % 40].mean(axis=2) for k in range(21)], 2)
        chosen = fires[:, :, :21]
        scores.append(along.mean(axis=(0, 1, 2), where=chosen) / chosen.mean(axis=(0, 1, 2)))
    return np.max(scores, axis=0)


def gratings():
    network = resolve(MODEL, None, 0).build().module.eval().requires_grad_(False)
    ours, result = timed(lambda: run_invariance(MODEL, test="grating"), 3)
    peer, theirs = timed(lambda: plain_gratings(network), 1)
    difference = np.nanmedian(abs(result.layers[-1].values - theirs))
    assert difference < 0.1
    report("the grating tests", ours, peer, f"median difference {difference:.0e}")


def plain_pgd(network, x, y, epsilon=0.03, steps=20):
    moved = (x + epsilon * (2 * torch.rand_like(x) - 1)).clamp(0, 1)
    for _ in range(steps):
        moved.requires_grad_()
        [gradient] = torch.autograd.grad(F.cross_entropy(network(moved), y), moved)
        moved = moved.detach() + 2.5 * epsilon / steps * gradient.sign()
        moved = moved.clamp(x - epsilon, x + epsilon).clamp(0, 1)
    return (network(moved).argmax(dim=1) == y).float().mean().item()


def attacks(folder, n=128):
    model, files = resolve(MODEL, None, 0), [*write_images(folder / "few", n).glob("*/*.jpg")]
    network = model.build().module.eval().requires_grad_(False)
    x = as_tensor([Image.open(file) for file in files])
    y = torch.tensor([model.classes.index(file.parent.name) for file in files])
    ours, result = timed(lambda: run_adversarial(MODEL, images=folder / "few"), 3)
    peer, theirs = timed(lambda: plain_pgd(network, x, y), 1)
    assert abs(result.models[0].pgd - theirs) < 0.05
    report(f"FGSM and PGD, {n} images", ours, peer, f"{result.models[0].pgd:.0%} withstand PGD")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        augmentation(Path(temporary), 1000)
        augmentation(Path(temporary), 10_000)
        gratings()
        attacks(Path(temporary))
