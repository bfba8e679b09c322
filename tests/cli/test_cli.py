import csv
import inspect
import json
import subprocess
import sys

import numpy as np
import pytest

import neurocomp
from benchmarks.simulation import new_images_and_subjects
from neurocomp import RDMs, run_rsa
from neurocomp.commands.rsa.result import RSAResult
from neurocomp.report import output, rsa_figures
from tests.conftest import app


@pytest.fixture
def study(tmp_path, rng):
    """Options for a simulated study of the 14 images of `folder`."""
    models, brain = new_images_and_subjects(rng, n_subjects=7, n_layers=3, n_images=14)
    for name, values in {"brain": brain, **models}.items():
        np.save(tmp_path / f"{name}.npy", values)
    files = ["--model-rdms", tmp_path / "a.npy", "--model-rdms", tmp_path / "b.npy"]
    return ["rsa", "--brain", tmp_path / "brain.npy", *files, "--bootstrap", 30]


def table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "neurocomp", *map(str, arguments)]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}


def test_the_json_contract_and_the_files(cli, study, folder, tmp_path, full_figures):
    out = tmp_path / "new" / "out"
    result = cli(*study, "--model", "pixels", "--images", folder, "--out", out, "--json")
    assert result == json.loads((out / "result.json").read_text(encoding="utf-8"))
    assert {path.name for path in out.iterdir()} == {
        "neurocomp-manifest.json",
        *RSAResult.FILES,
        "result.json",
        "result.npz",
        "report.html",
    }
    keys = "dataset roi metric n_subjects n_images noise_ceiling noise_ceiling_cv format_version"
    assert set(keys.split()) <= set(result)
    assert {"versions", "seed", "hashes"} <= set(result["provenance"])
    model, pair = result["models"][1], result["comparisons"][2]
    assert {"name", "score", "subject_scores", "sem", "ci", "p_subjects", "p_bootstrap"} < set(
        model
    )
    assert {"name", "score", "weight"} < set(model["layers"][0])
    assert (pair["a"], pair["b"]) == ("a", "b")
    assert float(table(out / "scores.csv")[1]["ci_high"]) == model["ci"][1]
    assert float(table(out / "comparisons.csv")[2]["p_bootstrap"]) == pair["p_bootstrap"]
    assert float(table(out / "layers.csv")[1]["weight"]) == model["layers"][0]["weight"]
    assert float(table(out / "subjects.csv")[7]["score"]) == model["subject_scores"][0]
    assert "order item1, item2, item3" in result["notes"][-1]
    assert str(tmp_path) not in json.dumps(result)


def test_the_table(cli, study):
    text, result = cli(*study), cli(*study, "--json")
    assert f"{result['models'][0]['score']:.3f}" in text
    assert "Noise ceiling: {lower:.3f} to {upper:.3f}".format(**result["noise_ceiling_cv"]) in text
    assert "generalise to new subjects and images" in text and "optimistic" in text


@pytest.mark.parametrize(("n_subjects", "n_images"), [(1, 14), (2, 3), (4, 5)])
def test_small_designs_give_nulls_and_figures(cli, tmp_path, rng, n_subjects, n_images):
    models, brain = new_images_and_subjects(rng, n_subjects, 2, n_images)
    np.save(tmp_path / "brain.npy", brain)
    np.save(tmp_path / "a.npy", models["a"])
    command = ["rsa", "--brain", tmp_path / "brain.npy", "--model-rdms", tmp_path / "a.npy"]
    result = cli(*command, "--json", "--out", tmp_path / "out")
    assert result["models"][0]["sem"] is None and result["notes"]
    assert "nan" not in cli(*command)


def test_a_cached_result_equals_a_fresh_one_and_follows_its_inputs(cli, study):
    def models(*options):
        return cli(*study, "--json", *options)["models"]

    assert models() == models() == models("--no-cache")
    assert models("--seed", 1) != models() != models("--metric", "pearson")
    before = models()
    np.save(study[2], np.load(study[2])[::-1])
    assert models() != before


def test_torch_is_imported_only_to_run_a_network(study, folder):
    assert not {"torch", "numpy"} & imported("--help")
    assert "torch" not in imported(*study)
    with_network = [*study, "--model", "untrained:resnet50_light", "--input-size", 32]
    assert "torch" in imported(*with_network, "--images", folder)
    assert not {"torch", "matplotlib", "scipy.stats"} & imported(*with_network, "--images", folder)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rsa", "Give a model"),
        ("rsa --model wrn_heavy", "Did you mean wrn_heavier"),
        ("rsa --model timm:resnet5O", "Did you mean resnet50"),
        ("rsa --model torchvision:alexnt", "Did you mean alexnet"),
        ("rsa --model pixels --dataset cichy", "Did you mean cichy92"),
        ("rsa --model pixels --dataset cichy92 --roi hIT", "Did you mean IT"),
        ("rsa --model pixels --roi EVC", "It is in --dataset cichy92"),
        ("rsa --model pixels --metric tau", "Did you mean tau-"),
        ("rsa --model pixels --precision fp16", "Choose from: fp32, bf16"),
        ("rsa --model pixels --device gpu", "Choose from: auto, cpu"),
        ("rsa --model pixels --brain x.mat", "images that the subjects saw"),
        ("rsa --model-rdms x.npy --brain y.npy", "No such file: y.npy"),
        ("rsa --model-rdms x.npy --brain y.mat --roi V1", "--brain FILE:V1"),
        ("features --model pixels --model wrn_light", "one model at a time"),
        ("fetch cichy", "Did you mean cichy92"),
    ],
)
def test_mistakes_exit_with_2_and_a_short_message(cli, arguments, message):
    error = cli(*arguments.split(), "--json", status=2)
    assert message in error and len(error) < 300


def test_inputs_are_never_overwritten(cli, study, folder, tmp_path):
    np.savetxt(path := tmp_path / "layers.csv", np.load(tmp_path / "a.npy"), delimiter=",")
    before = path.read_bytes()
    assert "would alter" in cli(*study, "--model-rdms", path, "--out", tmp_path, status=2)
    assert "would alter" in cli(*study, "--images", folder, "--out", folder, status=2)
    assert "not a writable folder" in cli(*study, "--out", path / "below", status=2)
    assert path.read_bytes() == before


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    def rows():
        yield [1]
        raise KeyboardInterrupt

    (path := tmp_path / "scores.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        output.write_csv(path, ["a"], rows())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_names_stay_text(cli, study, tmp_path):
    name = r"=SUM(1) [red] $\oops$"
    (tmp_path / "useless.npy").rename(path := tmp_path / f"{name}.npy")
    assert name in cli(*study, "--model-rdms", path, "--out", tmp_path / "out")
    assert table(tmp_path / "out" / "scores.csv")[2]["model"] == f"'{name}"


def test_one_file_a_subject_in_any_order_of_images(rng):
    models, brain = new_images_and_subjects(rng, 3, 1, n_images=6)
    whole = RDMs(brain, ("p", "q", "r"), tuple("abcdef"))
    options = {"model_rdms": {"mine": RDMs(models["a"], ("x",), whole.labels)}, "bootstrap": 0}
    parts = [whole.select([k]).subset(rng.permutation(6)) for k in range(3)]
    [found], [expected] = (run_rsa(brain=x, **options).models for x in (parts, whole))
    assert (found.name, found.subject_scores) == ("mine", expected.subject_scores)


def test_the_figures_show_the_result(rng):
    models, brain = new_images_and_subjects(rng, 8, 3)
    result = run_rsa(brain=brain, model_rdms=models, bootstrap=30)
    *bars, band = rsa_figures.plot_scores(result).patches
    assert [bar.get_height() for bar in bars] == [model.score for model in result.models]
    assert band.get_y() == result.noise_ceiling_cv.lower
    ax = rsa_figures.plot_layers(result)
    assert list(ax.lines[0].get_ydata()) == [layer.score for layer in result.models[0].layers]
    assert ax.patches[0].get_y() == result.noise_ceiling.lower
    percentiles = rsa_figures.plot_rdm(np.array([9.0, 1.0, 2.0])).images[0].get_array()
    assert percentiles.tolist() == [[0, 100, 0], [100, 0, 50], [0, 50, 0]]


def test_list(cli):
    listing = cli("list", "--json")
    assert [item["name"] for item in listing["datasets"]] == ["cichy92", "kriegeskorte92"]
    assert all(item["terms"] and item["citation"] for item in listing["models"])
    assert "wrn_heavier" in cli("list")


@pytest.mark.parametrize("command", app.registered_commands, ids=lambda command: command.name)
def test_python_has_the_same_options_and_defaults(command):
    function = getattr(neurocomp, f"run_{command.name}".replace("-", "_"))
    in_python = inspect.signature(function).parameters
    options = dict(inspect.signature(command.callback).parameters)
    del options["json"]
    assert set(options) == set(in_python) - {"progress"}
    for name, option in options.items():
        if option.default is not inspect.Parameter.empty:
            assert in_python[name].default in (option.default, inspect.Parameter.empty)
    with pytest.raises(TypeError, match="bootstrp"):
        function(bootstrp=10)
