"""From image files to layer RDMs, against the least work that this takes.

python -m benchmarks.extraction [N_IMAGES ...]

That limit is the network's bare forward pass, on batches that are in memory already, plus one Gram
product for each layer. Our time also covers loading the weights and decoding the images,
but not importing the libraries.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import neurocomp
from benchmarks import features
from benchmarks.common import duration, in_new_process, report, timed

MODELS = {
    "WRN-50-2": "wrn_heavier",
    "DINOv2-S": "hf:facebook/dinov2-small",
    "ConvNeXt-T": "untrained:timm:convnext_tiny",
}
BATCH_SIZES = (2, 4, 8, 32)


def write_images(folder, n):
    """JPEGs of 500 × 375 px, the usual size in ImageNet, cut from the 92 stimuli."""
    rng, pictures = np.random.default_rng(0), features.stimuli()
    for k in range(n):
        top, left = rng.integers(40, size=2)
        crop = Image.fromarray(pictures[k % 92, top : top + 100, left : left + 133])
        crop.resize((500, 375)).save(Path(folder) / f"{k}.jpg")


def forward_pass(name, n):
    """The seconds of the library's own model for n images, at the best of some batch sizes."""
    import torch

    from neurocomp.networks.zoo import resolve

    module, x = resolve(name, None, 0).build().module.eval(), torch.randn(32, 3, 224, 224)

    def seconds(n, size):
        start = time.perf_counter()
        for done in range(0, n, size):
            module(x[: min(size, n - done)])
        return time.perf_counter() - start

    with torch.inference_mode():
        module(x[:4])
        return seconds(n, min(BATCH_SIZES, key=lambda size: seconds(32, size)))


def gram_products(n, n_units):
    """The seconds of NumPy's symmetric product x @ x.T, in float32, over so many units."""
    x = np.random.default_rng(0).random((n, 20_000_000 // n), np.float32)
    return timed(lambda: x @ x.T)[0] * n_units / x.shape[1]


def ours(name, folder):
    neurocomp.run_layers(name)  # These import the libraries, numba among them.
    neurocomp.run_features("pixels", input_size=8, cache=False)
    start = time.perf_counter()
    result = neurocomp.run_features(name, images=folder, device="cpu", cache=False)
    assert np.isfinite(result.rdms.values).all()
    return time.perf_counter() - start, sum(math.prod(x.shape) for x in result.layers)


def thingsvision():
    """The same job in thingsvision's own environment. Its seconds leave out the imports."""
    with tempfile.TemporaryDirectory() as folder:
        neurocomp.run_fetch("kriegeskorte92", export="images", out=folder)
        script = Path(__file__).with_name("with_thingsvision.py")
        command = [
            os.environ["THINGSVISION_PYTHON"],
            script,
            f"{folder}/kriegeskorte92/images",
            folder,
        ]
        subprocess.run(command, check=True, capture_output=True)
        with np.load(f"{folder}/result.npz") as result:
            return float(result["seconds"]), result["rdms"]


def against_thingsvision():
    runs = [(in_new_process(features.ours)[0], thingsvision()) for _ in range(3)]
    (_, our_rdms), (_, their_rdms) = runs[0]
    error = np.abs(our_rdms - their_rdms).max()
    assert error < 1e-3
    seconds = np.median([[a[0], b[0]] for a, b in runs], axis=0)
    report("WRN-50-2, the 92 stimuli, against thingsvision", *seconds, f"RDMs within {error:.0e}")


if __name__ == "__main__":
    if "THINGSVISION_PYTHON" in os.environ:
        against_thingsvision()
    for title, name in MODELS.items():
        for n in [*map(int, sys.argv[1:])] or (92, 1000):
            runs = []
            with tempfile.TemporaryDirectory() as folder:
                write_images(folder, n)
                for _ in range(
                    3 if n < 500 else 1
                ):  # They take turns, as a machine's speed drifts.
                    forward, _ = in_new_process(forward_pass, name=name, n=n)
                    (seconds, n_units), peak = in_new_process(ours, name=name, folder=folder)
                    runs.append((forward, seconds))
            (forward, seconds), gram = np.median(runs, axis=0), gram_products(n, n_units)
            parts = f"forward {duration(forward)}, products {duration(gram)}"
            remark = f"{seconds / (forward + gram):.2f} of the limit; {parts}; peak {peak:.1f} GB"
            report(f"{title}, {n:,} images", seconds, forward + gram, remark)
