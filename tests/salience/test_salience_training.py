import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from safetensors.numpy import save_file

import neurocomp
from neurocomp import InputError
from neurocomp.formats.fixations import load_fixations
from neurocomp.labelled.images import load_images
from neurocomp.salience.readout import _upsampled


@pytest.fixture
def spots(tmp_path, rng):
    """Simulated: 24 images with a dark and a light spot, and fixations on the dark one."""
    (folder := tmp_path / "spots").mkdir()
    rows = []
    for k in range(24):
        picture = np.full((48, 64), 128, np.uint8)
        (x, y), (u, v) = rng.integers(6, [58, 42], (2, 2))
        picture[v - 4 : v + 4, u - 4 : u + 4] = 255
        picture[y - 4 : y + 4, x - 4 : x + 4] = 0
        Image.fromarray(picture).save(folder / f"{k}.png")
        rows += [(f"{k}.png", *rng.uniform(-3, 3, 2) + np.array([x, y])) for _ in range(10)]
    return [folder / f"{k}.png" for k in range(24)], pd.DataFrame(rows, columns=["image", "x", "y"])


def test_a_model_learns_where_its_own_observers_look(cli, spots, tmp_path):
    images, table = spots
    table.to_csv(fixations := tmp_path / "fixations.csv", sep=";", decimal=",")
    common = ["--fixations", fixations, "--pixels-per-degree", 12, "--json"]
    trained = cli(
        "salience-train", *images[:16], *common, "--epochs", 40, "--out", tmp_path / "out"
    )
    assert trained["n_fixations"] == 160 and "8 other images" in trained["notes"][0]
    weights = tmp_path / "out/icf.safetensors"
    scores = cli("salience", *images[16:], *common, "--map", weights, "--center-bias")["scores"]
    assert scores["information_gain"] > 3 and scores["auc"] > 0.95


def test_training_follows_its_seed_and_leaves_torchs_alone(spots):
    def train(seed):
        options = {"fixations": spots[1], "epochs": 2, "pixels_per_degree": 12, "seed": seed}
        return neurocomp.run_salience_train(spots[0], **options).training_gain

    state = torch.get_rng_state()
    assert train(1) == train(1) != train(2)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(x=t.x + 500), "miss their image"),
        (lambda t: t.assign(x=t.x / 64, y=t.y / 48), "fractions"),
        (lambda t: t[t.image != "3.png"], "lacks 3"),
        (lambda t: t.drop(columns="y"), "no column y"),
    ],
)
def test_faulty_fixations_are_named(spots, change, message):
    with pytest.raises(InputError, match=message):
        load_fixations(change(spots[1]), load_images(spots[0]))


def test_osies_fixations_are_all_read(real_data):
    osie = real_data("osie")
    points, _ = load_fixations(osie / "fixations.mat", load_images(osie / "stimuli"))
    assert sum(map(len, points)) == 98_321


def test_foreign_and_later_weights_are_refused(spots, tmp_path):
    path, arrays = tmp_path / "model.safetensors", {"a": np.zeros(1)}
    headers = {
        "is not a model that": None,
        "later": {"neurocomp_format_version": "2", "kind": "icf"},
    }
    for message, header in headers.items():
        save_file(arrays, path, header)
        with pytest.raises(InputError, match=message):
            neurocomp.run_salience(spots[0], path)
    with pytest.raises(InputError, match="damaged"):
        neurocomp.run_salience(spots[0], spots[0][0])


def test_the_readouts_upsampling_is_bilinear(rng):
    x = torch.tensor(rng.random((2, 5, 7, 3)))
    expected = torch.nn.functional.interpolate(x.movedim(3, 1), scale_factor=2, mode="bilinear")
    torch.testing.assert_close(_upsampled(x, 2), expected.movedim(1, 3))
