"""`neurocomp encode` at the size of one subject of NSD, on SIMULATED images and responses.

python -m benchmarks.encoding_large [N_IMAGES N_VOXELS]

The responses follow the images' colours under random pRFs, with noise of twice the signal's SD.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import neurocomp
from benchmarks.common import duration, in_new_process, report
from benchmarks.extraction import forward_pass
from neurocomp.encoding.fields import Cells

MODEL = "resnet50_light"


def write_study(folder, n_images, n_voxels):
    rng = np.random.default_rng(0)
    (folder / "images").mkdir()
    colours = rng.integers(256, size=(n_images, 8, 8, 3), dtype=np.uint8)
    for k, cells in enumerate(colours):
        name = f"{'test' if k % 10 == 0 else 'train'}{k}"
        Image.fromarray(cells).resize((425, 425)).save(folder / f"images/{k:05}_{name}.jpg")
    centres = np.linspace(-7 / 8, 7 / 8, 8)
    prfs = np.vstack([rng.uniform(-0.7, 0.7, (2, n_voxels)), rng.uniform(0.15, 0.6, n_voxels)])
    fields = Cells(centres, -centres).weights(prfs)[..., None] * rng.normal(size=(n_voxels, 1, 3))
    weights = np.float32(fields.reshape(n_voxels, -1))
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    responses = np.lib.format.open_memmap(
        folder / "responses.npy", "w+", "f4", (n_images, n_voxels)
    )
    for rows in np.array_split(np.arange(n_images), 20):
        pixels = (colours[rows].reshape(len(rows), -1) - np.float32(127.5)) / 74
        responses[rows] = pixels @ weights.T + 2 * rng.standard_normal((len(rows), n_voxels), "f4")
    responses.flush()


def encode(folder):
    """The seconds until the features are ready and from then on, the score, and the model's GB."""
    began, starts = time.perf_counter(), {}
    result = neurocomp.run_encode(
        MODEL,
        layers="layer3.5",
        images=folder / "images",
        responses=folder / "responses.npy",
        test_images="*test*",
        out=folder / "out",
        progress=lambda task, *_: starts.update({task.split()[0]: time.perf_counter()}),
    )
    size = sum(x.stat().st_size for x in folder.glob("out/fitted/*")) / 1e9
    return (
        starts["Features"] - began,
        time.perf_counter() - starts["Features"],
        result.results[0].r,
        size,
    )


if __name__ == "__main__":
    n_images, n_voxels = map(int, sys.argv[1:] or (10_000, 40_000))
    with tempfile.TemporaryDirectory() as name:
        write_study(Path(name), n_images, n_voxels)
        (before, fit, r, size), peak = in_new_process(encode, folder=Path(name))
    forward = 10 * forward_pass(MODEL, n_images // 10)
    job = f"simulated, {n_images:,} images × {n_voxels:,} voxels: the fit, against the forward pass"
    remark = f"peak {peak:.1f} GB; reading and features {duration(before)}; model {size:.1f} GB"
    report(job, fit, forward, f"{remark}; r {r:.3f}, where 0.447 is possible")
