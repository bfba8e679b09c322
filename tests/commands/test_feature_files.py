"""Features that were computed elsewhere, in each form that users save them in."""

from pathlib import Path

import h5py
import hdf5storage
import numpy as np
import pandas as pd
import pytest
import timm
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat
from scipy.spatial.distance import pdist

from neurocomp import (
    InputError,
    ModelSpec,
    RDMs,
    run_cka,
    run_features,
    run_layers,
    run_rsa,
    run_searchlight,
)
from notebooks.simulation import save_volume

LABELS = np.array([f"item{k + 1}" for k in range(14)])
RNG = np.random.default_rng(1)
LAYERS = {
    "conv2": RNG.random((14, 3, 4, 4)),
    "conv10": RNG.random((14, 6, 5)),
    "fc": RNG.random((14, 9)),
}
SHUFFLE = RNG.permutation(14)
SHUFFLED = {name: values[SHUFFLE] for name, values in LAYERS.items()}
BRAIN = RDMs(RNG.random((3, 91)), ("a", "b", "c"), tuple(LABELS))


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rdms_of(layers):
    return np.array([pdist(x.reshape(14, -1), "correlation") for x in layers])


def as_hdf5(path, **options):
    with h5py.File(path, "w") as file:
        file["images"] = LABELS[SHUFFLE].astype("S")
        for name, values in SHUFFLED.items():
            file.create_dataset(name, data=values, **options)


def by_layer(path):
    Path(path).mkdir()
    Path(path, "file_names.txt").write_text("\r\n".join(f"a/{x}.JPG" for x in LABELS[SHUFFLE]))
    for name, values in SHUFFLED.items():
        np.save(Path(path, name), np.asfortranarray(values))


def by_image(path):
    Path(path).mkdir()
    for k, label in enumerate(LABELS):
        np.savez(Path(path, label), **{name: values[[k]] for name, values in LAYERS.items()})


def by_layer_and_image(path):
    for name, values in LAYERS.items():
        Path(path, name).mkdir(parents=True)
        for label, row in zip(LABELS, values, strict=True):
            np.save(Path(path, name, label), row)


def with_attributes(path):
    with h5py.File(path, "w") as file:
        for name, values in SHUFFLED.items():
            file.create_dataset(name, data=values).attrs["names"] = LABELS[SHUFFLE].astype("S")


FORMS = {
    "nested": by_layer_and_image,
    "attributes.h5": with_attributes,
    "language.npz": lambda x: np.savez(
        x,
        captions=np.char.add("a photo of ", LABELS),
        input_ids=np.ones((14, 5), int),
        image_dir=["photos"],
        image_ids=LABELS[SHUFFLE, None],
        **SHUFFLED,
    ),
    "f.npz": lambda x: np.savez(x, **SHUFFLED, names=LABELS[SHUFFLE], classes=np.arange(14) % 2),
    "f.mat": lambda x: savemat(x, SHUFFLED | {"images": LABELS[SHUFFLE].astype(object)}),
    "new.mat": lambda x: hdf5storage.savemat(
        x, SHUFFLED | {"images": LABELS[SHUFFLE].tolist()}, store_python_metadata=False
    ),
    "f.h5": as_hdf5,
    "zipped.h5": lambda x: as_hdf5(x, compression="gzip"),
    "layers": by_layer,
    "images_": by_image,
}


@pytest.mark.parametrize("file", FORMS)
@pytest.mark.parametrize("has_images", [True, False])
def test_rows_are_matched_by_label(file, has_images, folder):
    FORMS[file](file)
    images = folder if has_images else None
    result = run_rsa(features=file, brain=BRAIN, images=images, bootstrap=0)
    [rdms] = result.model_rdms.values()
    assert sorted(rdms.names) == sorted(LAYERS) and not any("order" in x for x in result.notes)
    np.testing.assert_allclose(rdms.values, rdms_of(LAYERS[x] for x in rdms.names), atol=1e-12)


def test_single_layers_with_their_names(folder):
    np.savez("keys.npz", **dict(zip(LABELS[SHUFFLE], SHUFFLED["fc"], strict=True)))
    by_layer("thingsvision")
    for source in (
        "keys.npz",
        "thingsvision/fc.npy",
        pd.DataFrame(SHUFFLED["fc"], LABELS[SHUFFLE]),
    ):
        found = run_features(features=source, images=folder).rdms.values
        np.testing.assert_allclose(found, rdms_of([LAYERS["fc"]]), atol=1e-12)


def test_numbered_images_are_matched_by_number_and_never_by_shuffled_names(pictures):
    arrays = {"fc": SHUFFLED["fc"], "stimulus_id": SHUFFLE[:, None] + 1}
    found = run_features(features=[arrays], images=pictures).rdms.values
    np.testing.assert_allclose(found, rdms_of([LAYERS["fc"]]), atol=1e-12)
    with pytest.raises(InputError, match="Name them alike"):
        run_features(features=[{"fc": SHUFFLED["fc"], "images": LABELS[SHUFFLE]}], images=pictures)


def test_a_pooled_export_keeps_its_pooling(folder):
    run_features("pixels pool=mean", images=folder, export="activations", out="out")
    assert "channels' means" in run_features(features="out/activations.h5").methods()
    with pytest.raises(InputError, match="exported with --pool mean"):
        run_features(features="out/activations.h5", pool="cls")


def test_models_are_named_by_what_tells_them_apart():
    for folder in (folders := ["a/seed0", "a/seed1", "b/seed0", "b/seed1"]):
        Path(folder).mkdir(parents=True)
        np.save(f"{folder}/f.npy", LAYERS["conv10"])
    names = [x.name for x in run_layers(features="*/*/f.npy").models]
    assert names == [f"{folder}/f" for folder in folders]
    twice = run_layers(features=["a/seed0/f.npy pool=cls", "a/seed0/f.npy pool=mean"])
    assert [x.name for x in twice.models] == ["f (pool=cls)", "f (pool=mean)"]


@given(st.permutations(range(14)), st.sampled_from(["none", "units"]))
def test_the_order_of_rows_never_matters(order, center):
    arrays = {"fc": LAYERS["fc"][order], "images": LABELS[order]}
    result = run_rsa(features=[arrays], brain=BRAIN, bootstrap=0, center=center, cache=False)
    expected = rdms_of([LAYERS["fc"] - (center == "units") * LAYERS["fc"].mean(axis=0)])
    np.testing.assert_allclose(result.model_rdms["features"].values, expected, atol=1e-9)


def test_an_unlabelled_array_is_said_to_be_in_the_images_order(cli, folder):
    np.save("embeddings.npy", LAYERS["fc"].astype("f2"))
    np.save("brain.npy", BRAIN.values)
    words = ["rsa", "--features", "embeddings.npy", "--brain", "brain.npy", "--images", folder]
    result = cli(*words, "--bootstrap", 0, "--json")
    assert result["models"][0]["name"] == "embeddings" and result["models"][0]["score_centered"]
    assert "embeddings" in next(x for x in result["notes"] if "order" in x)


@pytest.mark.parametrize("pool", ["none", "mean", "cls"])
def test_our_own_export_gives_the_networks_rdms(folder, pool):
    module = timm.create_model("vit_tiny_patch16_224", img_size=32, depth=11, reg_tokens=2)
    run_features(module, images=folder, export="activations", out="out")
    found = run_features(features="out/activations.h5", pool=pool).rdms
    expected = run_features(module, images=folder, pool=pool).rdms
    assert (found.names, found.labels) == (expected.names, expected.labels)
    np.testing.assert_allclose(found.values, expected.values, atol=1e-6)


def test_layers_and_pooling_of_a_file():
    np.savez("f.npz", **LAYERS)
    result = run_features(features="f.npz layers=conv* pool=mean name=Mine")
    expected = rdms_of([LAYERS["conv2"].mean(axis=(2, 3)), LAYERS["conv10"].mean(axis=1)])
    np.testing.assert_allclose(result.rdms.values, expected, atol=1e-12)
    assert "Mine: The mean was taken over all tokens" in result.methods()
    first = run_features(features=ModelSpec(LAYERS["conv10"], pool="cls")).rdms.values
    np.testing.assert_allclose(first, rdms_of([LAYERS["conv10"][:, 0]]), atol=1e-12)
    assert run_features(features="f.npz:fc").rdms.names == ("fc",)


def test_a_changed_file_misses_the_cache():
    for values in (LAYERS["fc"], LAYERS["fc"] ** 2):
        np.save("f.npy", values)
        np.testing.assert_allclose(run_features(features="f.npy").rdms.values, rdms_of([values]))


def test_cka_and_the_searchlight_take_features(folder, rng):
    np.savez("a.npz", **LAYERS, images=LABELS)
    np.savez("b.npz", **SHUFFLED, images=LABELS[SHUFFLE])
    np.testing.assert_allclose(np.diag(run_cka(features=["a.npz", "b.npz"]).cka), 1)
    save_volume("betas.nii.gz", rng.random((4, 4, 4, 14)))
    options = {"responses": "betas.nii.gz", "images": folder}
    found = run_searchlight(features="b.npz:fc", **options)
    expected = run_searchlight(model_rdms=rdms_of([LAYERS["fc"]]), **options)
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-9)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"fc": LAYERS["fc"].T}, {}, r"14 images on its first axis, unlike fc \(9, 14\)"),
        ({"fc": LAYERS["fc"], "images": LABELS[:13]}, {}, "names 13 different images"),
        ({"fc": LAYERS["fc"], "images": np.char.add(LABELS, "b")}, {}, "do not match"),
        ({"fc": LAYERS["fc"], "images": LABELS, "b": LABELS[SHUFFLE]}, {}, "order the images"),
        ({"fc": np.where(LAYERS["fc"] > 0.99, np.nan, 1)}, {}, "not finite"),
        ({"fc": np.array([{}], object)}, {}, "pickled"),
        ({"images": LABELS}, {}, "no array of numbers"),
        ({"cube": np.ones((14, 3, 3, 3))}, {"pool": "mean"}, "which axis holds the channels"),
        (LAYERS, {"pool": "cls"}, "no class token"),
    ],
)
def test_what_cannot_be_matched_is_refused(arrays, options, message):
    np.savez("f.npz", **arrays)
    with pytest.raises(InputError, match=message):
        run_rsa(features="f.npz", brain=BRAIN, bootstrap=0, **options)


def test_commands_that_show_new_images_say_that_they_need_a_network(cli):
    np.save("f.npy", LAYERS["fc"])
    assert "new images" in cli("invariance", "--model", "features:f.npy", status=2)
    assert "--features" in cli("rsa", "--model", "f.npy", status=2)
