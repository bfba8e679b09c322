"""Have the neurocomp on PYTHONPATH write each kind of stored file, from simulated inputs.

Run `python write.py` with a release's source first on PYTHONPATH. It writes a folder named after
that release beside this file. It uses only names that every release has had.
"""

import os
import shutil
from contextlib import chdir, suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import nibabel as nib
import numpy as np
import pandas as pd
import torch
from PIL import Image
from scipy import ndimage, stats

import neurocomp
from neurocomp.report.output import to_json

IMAGES = [f"image{k}" for k in range(1, 12)] + ["é"]
SHAPE = (4, 3, 3)
AFFINE = np.diag([2.0, 2, 2, 1])
TRAINING = {"architecture": "allcnn-shallower", "data": "classes", "image_size": 8, "epochs": 2}
TRAINING |= {"batch_size": 4, "test_views": 0, "precision": "fp32", "device": "cpu"}
PATCH_RECIPES = {"sae": "patch = 8\nunits = [5, 4]", "cdbn": "patch = 16\nunits = [3]"}
LEFT_OUT = (".png", ".pdf", ".jpg", ".html")


def write_inputs():
    """Fill the working folder with smooth random images, and random scans, RDMs and tables."""
    rng = np.random.default_rng(0)
    for k, name in enumerate(IMAGES):
        picture = Image.fromarray(rng.integers(256, size=(4, 4, 3), dtype=np.uint8))
        for folder in ("images", f"classes/{'ab'[k % 2]}"):
            Path(folder).mkdir(parents=True, exist_ok=True)
            picture.resize((24, 24), Image.Resampling.BICUBIC).save(f"{folder}/{name}.png")

    layers = rng.random((2, 66))
    np.save("layers.npy", layers)
    np.save("other.npy", rng.random(66))
    np.save("brain.npy", layers.sum(axis=0) + rng.random((3, 66)))

    hrf = stats.gamma.pdf(np.arange(0, 32, 2), 6)[:, None]
    bars = np.zeros((60, 10, 10))
    for k in range(10):
        bars[k, k] = bars[15 + k, :, k] = bars[30 + k, 9 - k] = bars[45 + k, :, 9 - k] = 1
    np.save("bars.npy", bars)
    spots = np.zeros((36, 10, 10))
    spots[np.arange(36), *rng.integers(2, 8, (2, 36))] = 1
    spots = ndimage.gaussian_filter(spots, (0, 1, 1))
    drives = {"bars": np.einsum("thw,vhw->tv", bars, spots)}
    amplitudes = rng.random((12, 36))
    for run in (1, 2):
        order, onsets = rng.permutation(12), 4 * np.arange(12)
        events = {"onset": 2 * onsets, "duration": 2, "trial_type": np.take(IMAGES, order)}
        pd.DataFrame(events).to_csv(f"task{run}.tsv", sep="\t", index=False)
        drives[f"task{run}"] = np.zeros((60, 36))
        drives[f"task{run}"][onsets] = amplitudes[order]
    for name, drive in drives.items():
        bold = 100 + 20 * ndimage.convolve(drive, hrf, mode="constant", origin=(-8, 0))
        bold += rng.normal(0, 0.2, bold.shape)
        nib.save(nib.Nifti1Image(bold.T.reshape(*SHAPE, -1).astype("f4"), AFFINE), f"{name}.nii")

    x, y = rng.uniform(0, 23, (2, 60))
    pd.DataFrame({"image": IMAGES * 5, "x": x, "y": y}).to_csv("fixations.csv", index=False)
    left, right = np.transpose([rng.choice(IMAGES, 2, replace=False) for _ in range(240)])
    trials = {"subject": np.repeat(["s1", "s2", "s3"], 80), "left": left, "right": right}
    trials["choice"] = rng.choice(["left", "right"], 240)
    pd.DataFrame(trials).to_csv("trials.csv", index=False)
    runs = product(["none", "light", "heavier"], [False, True])
    runs = pd.DataFrame(runs, columns=["augmentation", "regularize"])
    runs = runs.assign(accuracy=rng.uniform(0.6, 0.9, len(runs)).round(3))
    runs.to_csv("runs.csv", index=False)

    for name, layout in PATCH_RECIPES.items():
        schedule = "patches = 64\nepochs = 2\nbatch_size = 16\nlearning_rate = 0.01"
        Path(f"{name}.toml").write_text(f'architecture = "{name}"\n{layout}\n{schedule}\n')
    Path("study.toml").write_text(
        '[train]\nrecipe = "sae.toml"\ndata = "images"\n'
        '[rsa]\nmodel = "pixels"\nimages = "images"\nbrain = {IT = "brain.npy"}\nbootstrap = 20\n'
    )


def commands():
    """The command and options that write each folder, in an order in which they can run."""
    models = {"layers": "layers.npy", "other": "other.npy"}
    pixels = {"model": "pixels", "images": "images", "input_size": 4}
    responses = {"responses": "out/glm/responses.h5"}
    fixations = {"images": "images", "fixations": "fixations.csv"}
    task = {"bold": ["task1.nii", "task2.nii"], "events": ["task1.tsv", "task2.tsv"], "tr": 2}
    mapping = {"bold": "bars.nii", "apertures": "bars.npy", "radius": 5, "tr": 2, "hrf": "spm"}
    study = {"images": "images", "prfs": "out/prf-fit/prfs.csv", "radius": 5, "permutations": 50}
    return {
        "rsa": ("rsa", {"brain": "brain.npy", "model_rdms": models, "bootstrap": 20}),
        "glm": ("glm", task),
        "prf-fit": ("prf_fit", mapping),
        "prf-identify": ("prf_identify", {"map": "luminance", **responses, **study}),
        "searchlight": ("searchlight", {"model_rdms": models, "radius": 4, **responses}),
        "salience": ("salience", {"map": "luminance", **fixations}),
        "salience-train": ("salience_train", {"epochs": 1, **fixations}),
        "features-rdms": ("features", pixels),
        "features-activations": ("features", {"export": "activations", **pixels}),
        "train": ("train", TRAINING),
        "cka": ("cka", {"model": "out/train", "images": "images"}),
        "regularization": ("regularization", {"runs": "runs.csv"}),
        "list": ("list", {}),
        "global-salience": ("global_salience", {"trials": "trials.csv"}),
        "invariance": ("invariance", {**pixels, "images": "classes", "input_size": 8}),
        "adversarial": ("adversarial", {"model": "out/train", "images": "classes", "steps": 2}),
        "train-sae": ("train", {"recipe": "sae.toml", "data": "images"}),
        "train-cdbn": ("train", {"recipe": "cdbn.toml", "data": "images"}),
        "sweep": ("sweep", {"study": "study.toml"}),
        "cache": ("cache", {}),
    }


def few_channels(weight):
    """Start a convolution with four live channels. The rest stay 0, so the files compress."""
    with torch.no_grad():
        weight.zero_()[:4, :4].normal_(std=0.2)


def stop_in_second_epoch(task, done, total):
    if task.startswith("Epoch 2"):
        raise KeyboardInterrupt


def write_results():
    for folder, (command, options) in commands().items():
        is_too_new = "recipe" in options and neurocomp.__version__ == "0.1.0"
        if hasattr(neurocomp, f"run_{command}") and not is_too_new:
            getattr(neurocomp, f"run_{command}")(**options, out=f"out/{folder}")
    with suppress(KeyboardInterrupt):
        neurocomp.run_train(**TRAINING, progress=stop_in_second_epoch, out="out/train-stopped")
    Path("out/fetch").mkdir()  # With `out`, its result would hold a path of this machine.
    Path("out/fetch/result.json").write_text(to_json(neurocomp.run_fetch("contrast")) + "\n")


def keep(out, release):
    """Copy the results without their pictures and reports, and pack the large training runs."""
    pictures = sorted(path for path in out.rglob("*") if path.suffix in LEFT_OUT)
    names = [path.relative_to(out).as_posix() for path in pictures]
    (out / "left-out.txt").write_text("\n".join(names) + "\n", encoding="utf-8")
    for path in pictures:
        path.unlink()
    for name in ("train", "train-stopped"):
        shutil.make_archive(out / name, "zip", out / name)
        shutil.rmtree(out / name)
    shutil.copytree(out, release)


if __name__ == "__main__":
    release = Path(__file__).resolve().parent / neurocomp.__version__
    os.environ["NEUROCOMP_CACHE"] = "cache"
    with TemporaryDirectory() as folder, chdir(folder):
        write_inputs()
        with mock.patch("torch.nn.init.xavier_uniform_", few_channels):
            write_results()
        keep(Path("out"), release)
