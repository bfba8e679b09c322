"""The notebooks, and every command and example of the manual, on a simulated lab's files."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir, nullcontext
from glob import glob
from importlib.resources import files
from pathlib import Path

import dask_jobqueue
import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image
from scipy.io import savemat

from benchmarks.global_salience import simulated
from neurocomp import __version__, load_result
from neurocomp.commands.sweep.study import read_study
from neurocomp.report.output import to_json
from neurocomp.training.greedy import sample_patches
from notebooks.simulation import save_volume, write_lab

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
N_IMAGES = 12

# Added to a command, so that it takes seconds.
SMALLER = {
    "rsa": "--bootstrap 20",
    "rsa (?!.*hf:).*--(images|model timm)": "--input-size 32",
    "rsa .*hf:": "--input-size 28",
    "rsa .*timm:vgg16": "--layers 'features.*'",
    "(prf-identify(?!.*--map)|salience .*deepgaze)": "--pixels-per-degree 24",
    "encode": "--input-size 16",
    "encode .*resnet50": "--layers 'layer1.0' --subject 210325 --folds 2",
    "searchlight": "--input-size 32",
    "invariance .*(wrn|allcnn)": "--input-size 24 --layers '*1'",
    "train (?!--recipe (sae|cdbn))": "--architecture allcnn-shallower --data imagenet "
    "--batch-size 4 --test-views 0",
    "train (?!--recipe (sae|cdbn|wrn_imagenet))": "--image-size 8",
    "train --recipe wrn_imagenet": "--image-size 128 --fraction 0.2",
    "train": "--epochs 1",
    "salience-train": "--epochs 1",
}


# Replaced in commands and notebooks, as these take minutes. Other tests run DeepGaze.
QUICKER = {
    "prf:deepgaze": "prf:luminance",
    r"run_prf_identify\(\)": 'run_prf_identify(["contrast", "icf"])',
    r"(run_rsa\(.*)\)$": r"\1, bootstrap=20)",
    r"(run_encode\((NETWORK|poolings).*)\)$": r"\1, input_size=16, folds=2)",
    'NETWORK = ".*"': 'NETWORK = "allcnn_light"',
    'map="contrast", input': 'map="luminance", subject=210325, input',
    "subject=201025": "subject=210325",
    r"run_encode\(NETWORK,(?! layers)": 'run_encode(NETWORK, layers="conv6,conv7",',
    '"layer3.0"': '"conv6"',
    r'(run_train\("sae",)': r"\1 epochs=1,",
}


def quicker(text):
    for pattern, replacement in QUICKER.items():
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    return text


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Every file that the manual's commands name."""
    rng, n_pairs = np.random.default_rng(0), N_IMAGES * (N_IMAGES - 1) // 2
    with chdir(folder := write_lab(tmp_path_factory.mktemp("lab"), N_IMAGES)):
        names = [f"image{k + 1}" for k in range(N_IMAGES)]
        for name in (
            "my_images",
            "photos",
            "other_photos",
            "cifar10/cat",
            "cifar10/dog",
            "test/cat",
        ):
            shutil.copytree("images", name)
        for k in (1, 2):
            shutil.copy(f"bars_run-{k}_bold.nii.gz", f"run{k}.nii.gz")
            np.savetxt(f"sub{k}.csv", rng.random((1, n_pairs)), delimiter=",")
        for name in ("my_rdms", "target_fmri", "models"):
            savemat(f"{name}.mat", {"IT_RDMs": rng.random((3, n_pairs))})
        shutil.copy("rois/V1.nii.gz", ".")
        shutil.copy(files("skimage") / "data/no_time_for_that_tiny.gif", "clip.mp4")
        save_volume("betas.nii.gz", rng.random((8, 8, 9, N_IMAGES)))
        pd.DataFrame(rng.random((N_IMAGES, 9)), names).rename_axis("image").to_csv("responses.csv")
        prfs = {"voxel": range(9), "x": rng.uniform(1, 3, 9), "y": rng.normal(size=9), "sigma": 1}
        pd.DataFrame(prfs).to_csv("prfs.csv", index=False)
        x, y = rng.uniform(0, 180, (2, 5 * N_IMAGES))
        for name in ("fixations", "first"):
            pd.DataFrame({"image": names * 5, "x": x, "y": y}).to_csv(f"{name}.csv")
        trials = simulated(60, 3, 3)[0]
        trials.assign(left=np.take(names, trials.left), right=np.take(names, trials.right)).to_csv(
            "trials.csv"
        )
        for name in ("mine.pt", "epoch1.pt"):
            torch.save(timm.create_model("resnet18", num_classes=2).state_dict(), name)
        Path("scenes").mkdir()
        scenes = rng.integers(256, size=(50, 8, 8, 3), dtype=np.uint8)
        for k, scene in enumerate(scenes, 1):
            Image.fromarray(scene).save(f"scenes/scene{k}.png")
        np.save("scene_features.npy", scenes.mean(axis=(1, 2)))
        responses = pd.DataFrame(scenes[:, 0, :, 0], [f"scene{k + 1}" for k in range(50)])
        responses.rename_axis("image").to_csv("scenes.csv")
        Path("net.py").write_text("from torchvision.models import squeezenet1_1 as build")
        Path("study.toml").write_text('[rsa]\nmodel = ["pixels", "allcnn_light"]\nbootstrap = 20')
    return folder


@pytest.fixture
def everything(real_data, checkpoints):
    real_data("kriegeskorte92", "cichy92", "miyawaki", "global_salience")
    real_data("onken_retina", "cowley_v4")
    checkpoints("wrn_light", "wrn_heavier", "resnet50_light", "resnet50_heavier", "vgg16")


def commands(page):
    text = "".join(blocks(page, "sh")).replace("\\\n", " ")
    return re.findall(r"^(?:torchrun .* -m )?neurocomp (.*)", text, re.MULTILINE)


@pytest.mark.parametrize("page", [x for x in PAGES if commands(x)], ids=lambda page: page.name)
def test_the_commands_run_and_their_results_open_again(page, lab, everything, cli, monkeypatch):
    def fewer_patches(images, recipe):
        """No flag lowers a recipe's number of patches, so training gets every twentieth."""
        return sample_patches(images, recipe)[::20]

    monkeypatch.chdir(lab)
    monkeypatch.setattr("neurocomp.commands.train.unsupervised.sample_patches", fewer_patches)
    shutil.copytree("cifar10", "imagenet", dirs_exist_ok=True)
    if page.name == "usage.md":  # it clears the cache
        monkeypatch.setenv("NEUROCOMP_CACHE", "cleared")
    for k, line in enumerate(map(quicker, commands(page))):
        words = [x for word in shlex.split(line, True) for x in sorted(glob(word)) or [word]]  # noqa: PTH207
        words += shlex.split(
            " ".join(x for key, x in SMALLER.items() if re.match(rf"{key}(?!-t)", line))
        )
        out = Path(
            words[words.index("--out") + 1] if "--out" in words else f"unnamed-{page.stem}-{k}"
        )
        printed = cli(*words, "--json", *["--out", out] * (words[0] not in ("rsa", "cache")))
        if "--out" in words or words[0] not in ("rsa", "cache"):
            assert json.loads(to_json(load_result(out))) == printed
            assert "<h2>Methods</h2>" in (out / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    "page", [x for x in PAGES if blocks(x, "python")], ids=lambda page: page.name
)
def test_the_python_examples_run(page, lab, everything, capsys, monkeypatch):
    def without_slurm(**options):
        """The real class checks the options. The sweep then runs here."""
        assert (
            "#SBATCH" in dask_jobqueue.slurm.SLURMJob("tcp://127.0.0.1:1", **options).job_script()
        )
        return nullcontext(Idle())

    class Idle:
        scheduler_address = None

        def scale(self, jobs):
            assert jobs > 0

    monkeypatch.chdir(lab)
    monkeypatch.setattr(dask_jobqueue, "SLURMCluster", without_slurm)
    for example in blocks(page, "python"):
        exec(example.replace("cluster=cluster", "cluster=None"), {})
        printed = capsys.readouterr().out
        assert printed and "nan" not in printed.split()


def test_the_studies_are_valid(tmp_path):
    counts = []
    for text in [
        *blocks(ROOT / "docs/sweeps.md", "toml"),
        (ROOT / "studies/leaderboard.toml").read_text(),
    ]:
        (tmp_path / "study.toml").write_text(text)
        plan = read_study(tmp_path / "study.toml")
        counts.append((plan.grid and len(plan.grid.models), len(plan.encodings), len(plan.runs)))
    assert counts == [(3, 0, 0), (None, 2, 0), (0, 0, 12), (None, 0, 18), (15, 0, 0)]


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_kept_clean_and_draws_its_figures(path, everything, tmp_path):
    notebook = nbformat.read(path, 4)
    outputs = [x for cell in notebook.cells for x in cell.get("outputs", [])]
    assert outputs and {x.output_type for x in outputs} == {"execute_result"}
    assert path.stat().st_size < 800_000
    shutil.copytree(path.parent, tmp_path / "notebooks")
    for cell in notebook.cells:
        cell.source = quicker(cell.source)
    nbclient.execute(notebook, cwd=tmp_path / "notebooks")
    drawn = {x.name for x in (tmp_path / "figures").iterdir()}
    assert drawn and drawn <= {x.name for x in (ROOT / "figures").iterdir()}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, section in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        if section:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert section in [
                re.sub(r"[^\w -]", "", x).replace(" ", "-").lower() for x in headings
            ]


def test_the_citation_is_of_this_version():
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


def test_the_manuals_new_command_runs(folder, tmp_path):
    *sources, registration = blocks(ROOT / "docs/development.md", "py")
    package = shutil.copytree(ROOT / "neurocomp", tmp_path / "neurocomp")
    (package / "commands/brightness").mkdir()
    for name, source in zip(["__init__", "result", "steps"], sources, strict=True):
        (package / f"commands/brightness/{name}.py").write_text(source)
    text = (package / "__init__.py").read_text()
    (package / "__init__.py").write_text(
        text.replace("from neurocomp.e", f"{registration}from neurocomp.e")
    )
    for name in ("fmri", "stimuli", "models"):
        (tmp_path / name).symlink_to(ROOT / name)
    command = [sys.executable, "-m", "neurocomp", "brightness", "--images", folder, "--gamma", "2"]
    subprocess.run([*command, "--out", "out"], cwd=tmp_path, check=True)
    expected = np.mean((np.asarray(Image.open(folder / "item1.png").convert("L")) / 255) ** 2)
    assert pd.read_csv(tmp_path / "out/means.csv")["mean"][0] == pytest.approx(expected)
    assert "at a gamma of 2" in (tmp_path / "out/report.html").read_text()
