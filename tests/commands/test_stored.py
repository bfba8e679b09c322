"""Files that released versions wrote, from simulated scans. They must open for ever."""

import inspect
import io
import json
import os
import shutil
import time
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from neurocomp import (
    InputError,
    load_rdms,
    load_result,
    run_cka,
    run_features,
    run_list,
    run_salience,
    run_searchlight,
    run_train,
)
from neurocomp.commands.rsa.result import RSAResult
from neurocomp.commands.shared.declaring import all_commands
from neurocomp.commands.shared.released import infer_manifest
from neurocomp.formats.prfs.reading import load_prfs
from neurocomp.formats.responses.reading import load_responses
from neurocomp.report.output import to_json
from neurocomp.storage.records import classes_within
from notebooks.simulation import AFFINE
from tests.stored import write

STORED = Path(__file__).parents[1] / "stored"
RELEASES = ["0.1.0", "0.2.0"]
FOLDERS = [
    f"{release}/{path.stem}"
    for release in RELEASES
    for path in sorted((STORED / release).iterdir())
    if path.stem not in ("left-out", "train-stopped")
]


def unpacked(name, folder):
    """Copy a stored folder, such as `0.1.0/rsa`, so that a test may write to it."""
    if (STORED / name).is_dir():
        return shutil.copytree(STORED / name, folder, copy_function=shutil.copyfile)
    shutil.unpack_archive(STORED / f"{name}.zip", folder)
    return folder


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    """Work in a folder that holds the inputs from which the stored files were made."""
    monkeypatch.chdir(tmp_path)
    write.write_inputs()


def on_keys_of(stored, value):
    """`value` without the keys that later releases have added to it."""
    if isinstance(stored, dict):
        return {key: on_keys_of(stored[key], value[key]) for key in stored}
    if isinstance(stored, list):
        return [on_keys_of(*pair) for pair in zip(stored, value, strict=True)]
    return value


@pytest.mark.parametrize("name", FOLDERS)
def test_a_result_prints_and_gives_its_json_and_tables(name, tmp_path):
    folder = unpacked(name, tmp_path / "out")
    result, stored = load_result(folder), json.loads((folder / "result.json").read_bytes())
    assert on_keys_of(stored, json.loads(to_json(result))) == stored
    assert str(result) and result._repr_html_()
    for file in folder.glob("*.csv"):
        expected = pd.read_csv(file)
        table = pd.read_csv(io.StringIO(result.to_frame(file.stem).to_csv(index=False)))
        pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False)


def test_the_arrays_of_a_folder_of_0_1_0_come_from_its_files():
    """Both releases had the same inputs, and 0.2.0 kept its arrays in result.npz."""
    arrays = {
        "glm": lambda x: [x.responses.values, x.by_run.values, x.responses.place.index],
        "prf-fit": lambda x: [x.prfs["x"], x.prfs["sigma"], x.place.index],
        "prf-identify": lambda x: [x.results[0].correlations],
        "searchlight": lambda x: [x.scores, x.place.index, x.place.grid.matrix],
        "features-rdms": lambda x: [x.rdms.values],
        "salience-train": lambda x: [x.weights.center_bias],
    }
    for name, arrays_of in arrays.items():
        rebuilt, saved = (arrays_of(load_result(STORED / x / name)) for x in RELEASES)
        for values, expected in zip(rebuilt, saved, strict=True):
            np.testing.assert_allclose(values, expected, atol=1e-5)


def test_what_0_1_0_did_not_store_is_an_error_only_when_it_is_asked_for(tmp_path):
    load_result(STORED / "0.1.0/rsa/result.json").save(tmp_path / "saved.npz")
    result = load_result(tmp_path / "saved.npz")
    assert isinstance(result, RSAResult) and result.models[0].name in repr(result)
    for ask in (result.figures, lambda: result.brain):
        with pytest.raises(InputError, match=r"without its `brain`.*Run the command again"):
            ask()
    folder = unpacked("0.1.0/searchlight", tmp_path / "searchlight")
    shutil.rmtree(folder / "maps")
    result = load_result(folder)
    assert len(result.to_frame()) == 3
    with pytest.raises(InputError, match="without its `scores`"):
        _ = result.scores


@pytest.mark.parametrize("name", [*FOLDERS, "0.2.0/sweep/runs/sae/seed0"])
def test_exactly_the_files_that_a_release_wrote_are_recognised(name, tmp_path):
    folder = unpacked(name, tmp_path / "out")
    release, _, command = name.partition("/")
    for file in (STORED / release / "left-out.txt").read_text("utf-8").splitlines():
        if file.startswith(f"{command}/"):
            (picture := folder / file.removeprefix(f"{command}/")).parent.mkdir(
                parents=True, exist_ok=True
            )
            picture.touch()
    written = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    written = {x for x in written if not x.startswith(("runs/", "checkpoint"))}
    for file in (
        "notes.csv",
        "mine.npy",
        "maps/mine.nii.gz",
        "maps/lh.x.func.gii",
        "overlays/a.jpg",
    ):
        (folder / file).parent.mkdir(exist_ok=True)
        (folder / file).write_text("mine")
    assert infer_manifest(folder).files.keys() == written


@pytest.mark.parametrize("release", RELEASES)
def test_a_command_runs_again_into_its_old_folder(release, inputs):
    out = unpacked(f"{release}/searchlight", Path("out"))
    responses = STORED / release / "glm/responses.h5"
    with pytest.raises(InputError, match="holds a result of `neurocomp searchlight`"):
        run_list(out=out)
    (out / "maps/mine.nii.gz").write_text("mine")
    os.utime(out / "maps/other.nii.gz", (time.time() + 86_400,) * 2)  # It was edited a day later.
    run_searchlight(responses, model_rdms={"new": "other.npy"}, radius=4, out=out)
    assert {x.name for x in out.glob("maps/*")} == {"mine.nii.gz", "new.nii.gz", "other.nii.gz"}
    assert [x.model for x in load_result(out).maps] == ["new"]


@pytest.mark.parametrize("release", RELEASES)
def test_responses_and_prfs_keep_their_values_and_labels(release):
    for name, n_runs in {"responses": 1, "responses_by_run": 2}.items():
        responses = load_responses(path := STORED / release / f"glm/{name}.h5")
        with h5py.File(path) as file:
            np.testing.assert_array_equal(responses.values, file["responses"])
            assert [*responses.place.labels()] == [*file["voxels"].asstr()]
        assert sorted(responses.images) == sorted(write.IMAGES * n_runs)
        np.testing.assert_array_equal(responses.place.grid.matrix, write.AFFINE)
    assert responses.runs == ("1",) * 12 + ("2",) * 12

    prfs = load_prfs(path := STORED / release / "prf-fit/prfs.csv")
    np.testing.assert_allclose(prfs.values[:3], pd.read_csv(path)[["x", "y", "sigma"]].T)
    assert prfs.place.labels() == responses.place.labels()


@pytest.mark.parametrize("release", RELEASES)
def test_rdms_are_the_correlation_distances_of_the_activations(release):
    rdms = load_rdms(STORED / release / "features-rdms/rdms.h5")
    with h5py.File(STORED / release / "features-activations/activations.h5") as file:
        assert tuple(file["images"].asstr()) == rdms.labels == tuple(write.IMAGES)
        activations = file["layers"][rdms.names[0]][()].reshape(12, -1)
    expected = 1 - np.corrcoef(activations)[np.triu_indices(12, 1)]
    np.testing.assert_allclose(rdms.values[0], expected, atol=1e-5)


@pytest.mark.parametrize("release", RELEASES)
def test_correlations_give_the_stored_accuracy(release):
    folder = STORED / release / "prf-identify"
    with h5py.File(folder / "correlations.h5") as file:
        winners = file["correlations"][0].argmax(axis=1)
    accuracy = pd.read_csv(folder / "results.csv").accuracy[0]
    assert np.mean(winners == np.arange(12)) == pytest.approx(accuracy)


@pytest.mark.parametrize("release", RELEASES)
def test_a_model_gives_the_features_that_it_gave_then(release, inputs):
    result = run_cka(
        unpacked(f"{release}/train", Path("train")), images="images", estimator="plain"
    )
    stored = json.loads((STORED / release / "cka/result.json").read_bytes())
    np.testing.assert_allclose(result.cka, stored["cka"], atol=1e-4)


@pytest.mark.parametrize("release", RELEASES)
def test_a_checkpoint_resumes_to_the_weights_of_the_finished_run(release, inputs):
    finished = unpacked(f"{release}/train", Path("finished"))
    result = run_train(**write.TRAINING, out=unpacked(f"{release}/train-stopped", Path("run")))
    assert "It went on from step 2." in result.notes
    np.testing.assert_allclose(result.loss, pd.read_csv(finished / "training.csv").loss, rtol=1e-3)
    weights = load_file("run/model.safetensors")
    for name, expected in load_file(finished / "model.safetensors").items():
        np.testing.assert_allclose(weights[name], expected, atol=1e-3)


@pytest.mark.parametrize(("name", "units"), {"sae": [5, 4], "cdbn": [3]}.items())
def test_unsupervised_networks_load(name, units, inputs):
    result = run_features(STORED / f"0.2.0/train-{name}", images="images", export="activations")
    assert [layer.shape[0] for layer in result.layers] == units
    assert all(values.std(axis=0).max() > 0 for values in result.activations.values())


@pytest.mark.parametrize("release", RELEASES)
def test_a_salience_readout_gives_densities(release, inputs):
    weights = STORED / release / "salience-train/icf.safetensors"
    density = run_salience("images/image1.png", weights).densities["image1"]
    assert density.shape == (24, 24) and density.std() > 0 and density.sum() == pytest.approx(1)


def test_prfs_of_format_1():
    prfs = load_prfs(STORED / "prfs-format-1.csv")
    np.testing.assert_allclose(
        prfs.values, [[1, -2, 0.5], [2, 0, -1], [1, 0.5, 2], [1] * 3], atol=1e-3
    )
    assert prfs.place.index.tolist() == [0, 1, 2] and (prfs.place.grid.matrix == AFFINE).all()


def test_responses_of_format_1():
    responses = load_responses(STORED / "responses-format-1.h5")
    np.testing.assert_allclose(responses.values, [[1, 2, 3], [4, 5, 6]], rtol=0.03)
    assert (responses.images, responses.runs) == (("a", "é"), ("1", "1"))
    assert responses.place.labels() == ("0_0_0", "0_1_0", "0_2_0")


def test_a_result_of_format_1():
    result = load_result(STORED / "result-format-1.npz")
    assert result.to_frame()[["model", "score"]].round(6).to_numpy().tolist() == [["é", 0.042571]]
    assert result.brain.values.shape == (3, 66) and "é" in str(result)


def test_saved_results_of_every_kind_still_fit_their_classes():
    released = json.loads((STORED / "result-fields-format-1.json").read_text())
    kinds = {command.result_name: command.result_class() for command in all_commands()}
    for root, classes in released.items():
        present = {kind.__name__: kind for kind in classes_within(kinds[root])}
        for name, fields in classes.items():
            assert inspect.signature(present[name]).bind(**dict.fromkeys(fields.split()))


@pytest.mark.parametrize("command", all_commands(), ids=lambda command: command.name)
def test_the_classes_of_a_result_have_different_names(command):
    """A stored result knows a class by its name alone."""
    names = [kind.__name__ for kind in classes_within(command.result_class())]
    assert sorted(names) == sorted({*names})
