"""Every command, in Python and from the shell, at a usual size and at ten times that.

The inputs are simulated, and nothing was tuned on them. Each run starts with an empty cache.
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from PIL import Image
from skimage.data import rocket

import neurocomp
from benchmarks.common import duration, in_new_process, report, timed
from benchmarks.global_salience import simulated
from benchmarks.simulation import new_images_and_subjects
from neurocomp.datasets.catalogue import trained_weights
from neurocomp.rsa.evaluation import score_models
from neurocomp.rsa.scored import joined, tested
from notebooks.simulation import bars, mapping_bold

RNG = np.random.default_rng(0)


def images(n, classes=("",), size=(240, 150)):
    """Crops of a photograph, which are not square."""
    picture = Image.fromarray(rocket())
    for k in range(n):
        (folder := Path("images", classes[k % len(classes)])).mkdir(parents=True, exist_ok=True)
        left, top = RNG.integers(270, size=2).tolist()
        picture.crop((left, top, left + 240, top + 150)).resize(size).save(folder / f"{k}.jpg")
    return "images"


def array(name, values):
    np.save(name, values)
    return f"{name}.npy"


def table(name, columns):
    pd.DataFrame(columns).to_csv(f"{name}.csv", index=False)
    return f"{name}.csv"


def volume(n_voxels, n_volumes):
    values = 1000 + 10 * RNG.standard_normal((20, 20, n_voxels // 400, n_volumes), np.float32)
    nib.Nifti1Image(values, np.diag([2, 2, 2, 1])).to_filename("volume.nii")
    return "volume.nii"


def rdms(name, n_rdms, n_images, levels=10**6):
    return array(name, RNG.integers(levels, size=(n_rdms, n_images * (n_images - 1) // 2)))


def fixations(n):
    x, y = RNG.random((2, 50 * n)) * [[240], [150]]
    return table("fixations", {"image": np.arange(50 * n) % n, "x": x, "y": y})


def mapping(n):
    signal = mapping_bold(bars(), 5.5, 2, *RNG.uniform(-4, 4, (2, 500)), RNG.uniform(0.3, 2, 500))
    return array("bold", np.tile(signal, n // 500) + RNG.normal(0, 0.05, (len(signal), n)))


def runs(n):
    index = pd.MultiIndex.from_product([range(n // 6), ["none", "light", "heavier"], [False, True]])
    found = index.to_frame(index=False, name=["seed", "augmentation", "regularize"])
    return table("runs", found.assign(accuracy=RNG.uniform(0.8, 0.9, n)))


def study(n):
    for k in range(n):
        Path(f"{k}.safetensors").symlink_to(trained_weights("allcnn_light"))
    models = [f"./{k}.safetensors" for k in range(n)]
    Path("study.toml").write_text(f"[rsa]\nmodel = {models}\nbootstrap = 200")
    return "study.toml"


EVENTS = {
    "onset": 6 * np.arange(60),
    "duration": 1,
    "trial_type": [f"i{k % 30}" for k in range(60)],
}
VIT, SMALL, CLASSES = "untrained:timm:vit_tiny_patch16_224", "allcnn_light", ("cat", "dog")

# The command, what is counted, its usual number, and the options for that many.
JOBS = [
    (
        "rsa",
        "images, a ViT",
        100,
        lambda n: {"model": VIT, "images": images(n), "brain": rdms("brain", 5, n), "bootstrap": 0},
    ),
    (
        "rsa",
        "subjects, RDMs of 3 values",
        10,
        lambda n: {"model_rdms": rdms("model", 8, 92, 3), "brain": rdms("brain", n, 92, 3)},
    ),
    ("sweep", "models", 3, lambda n: {"study": study(n), "cache": False}),
    (
        "prf-identify",
        "images",
        20,
        lambda n: {"dataset": "simulated", "images": images(n), "map": "gbvs"},
    ),
    (
        "glm",
        "voxels",
        20_000,
        lambda n: {"bold": volume(n, 200), "events": table("events", EVENTS), "tr": 2},
    ),
    (
        "prf-fit",
        "voxels",
        2000,
        lambda n: {"bold": mapping(n), "apertures": array("bars", bars()), "radius": 5.5, "tr": 2},
    ),
    (
        "searchlight",
        "spheres",
        8000,
        lambda n: {"responses": volume(n, 60), "model_rdms": rdms("model", 1, 60, 2)},
    ),
    (
        "salience",
        "images",
        20,
        lambda n: {"images": images(n), "map": "icf", "fixations": fixations(n)},
    ),
    (
        "salience-train",
        "images",
        10,
        lambda n: {"images": images(n), "fixations": fixations(n), "epochs": 1},
    ),
    (
        "global-salience",
        "trials",
        5000,
        lambda n: {"trials": table("trials", simulated(n, n // 50, 60)[0])},
    ),
    ("features", "images", 100, lambda n: {"model": SMALL, "images": images(n)}),
    ("cka", "images", 100, lambda n: {"model": SMALL, "images": images(n)}),
    ("invariance", "images", 100, lambda n: {"model": SMALL, "images": images(n)}),
    ("adversarial", "images", 100, lambda n: {"model": SMALL, "images": images(n, CLASSES)}),
    (
        "train",
        "images",
        300,
        lambda n: {"data": images(n, CLASSES, (32, 32)), "epochs": 1, "test_views": 0},
    ),
    ("regularization", "runs", 30, lambda n: {"runs": runs(n)}),
]
POSITIONAL = {
    "sweep": "study",
    "salience": "images",
    "salience-train": "images",
    "regularization": "runs",
}


def in_shell(command, options):
    words = [options.pop(POSITIONAL[command])] if command in POSITIONAL else []
    for name, value in options.items():
        words += [f"--no-{name}"] if value is False else [f"--{name.replace('_', '-')}={value}"]
    arguments = [sys.executable, "-m", "neurocomp", command, *words, "--out", "shell"]
    return timed(lambda: subprocess.run(arguments, check=True, capture_output=True), 1)[0]


def in_python(command, options):
    function = getattr(neurocomp, f"run_{command.replace('-', '_')}")
    return timed(
        lambda: function(**options, **({"out": "python"} if command == "train" else {})), 1
    )[0]


def measure(command, options):
    """Seconds in a new Python, the peak GB there, and seconds for the command with `--out`."""
    os.environ["NEUROCOMP_CACHE"] = "first cache"
    shell = in_shell(command, dict(options))
    os.environ["NEUROCOMP_CACHE"] = "second cache"
    return *in_new_process(in_python, command=command, options=options), shell


def comparing(n):
    """The last step of a sweep: all pairs of n models."""
    models, brain = new_images_and_subjects(RNG, 15, 2, 30)
    one = score_models({"a": models["a"]}, brain, None, None, "tau-a", 1000, 0)
    parts = [
        replace(one, scores=RNG.random((1, 15)), draws=RNG.random(one.draws.shape))
        for _ in range(n)
    ]
    return timed(lambda: tested(joined(parts)), 1)[0]


if __name__ == "__main__":
    home = Path.cwd()
    os.environ["PYTHONPATH"] = str(home)
    for command, counted, usual, prepare in JOBS:
        found = []
        for n in (usual, 10 * usual) if command in (sys.argv[1:] or [command]) else ():
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                found.append(measure(command, prepare(n)))
                os.chdir(home)
            seconds, peak, shell = found[-1]
            report(
                f"`{command}`, {n:,} {counted}",
                seconds,
                None,
                f"peak {peak:.2f} GB; shell {duration(shell)}",
            )
    seconds, peak = in_new_process(comparing, n=1000)
    report("comparing all pairs of 1,000 models", seconds, None, f"peak {peak:.2f} GB")
