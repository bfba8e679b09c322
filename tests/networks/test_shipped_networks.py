import io
import tarfile

import numpy as np
import pytest
import torch
from PIL import Image

from neurocomp.datasets import catalogue
from neurocomp.networks.checkpoints import read_card
from neurocomp.networks.zoo import resolve


def test_the_three_differ_only_where_their_names_say():
    light, heavier, invariant = (
        read_card(catalogue.trained_weights(f"allcnn_{x}"))
        for x in ("light", "heavier", "invariant")
    )
    assert light.recipe | {"augmentation": "heavier"} == heavier.recipe
    assert heavier.recipe | {"invariance": 0.1} == invariant.recipe
    assert light.data_sha256 == heavier.data_sha256 == invariant.data_sha256


def test_the_pair_classifies_a_tenth_of_the_test_images(real_data):
    with tarfile.open(real_data("cifar10") / "cifar10-jpeg.tar.xz") as archive:
        files = (x for x in archive if "/test/" in x.name and x.name.endswith("0.jpg"))
        pairs = [
            (
                np.asarray(Image.open(io.BytesIO(archive.extractfile(x).read()))),
                x.name.split("/")[-2],
            )
            for x in files
        ]
    pixels, classes = map(np.array, zip(*pairs, strict=True))
    assert len(classes) == pytest.approx(1000, abs=100)
    for name in ("allcnn_light", "allcnn_heavier"):
        module = resolve(name, None, 0).build().module.eval()
        with torch.no_grad():
            batches = (torch.tensor(pixels).permute(0, 3, 1, 2) / 255).split(100)
            found = torch.cat([module(x) for x in batches]).argmax(dim=1)
        names = np.array(read_card(catalogue.trained_weights(name)).classes)
        assert np.mean(names[found.numpy()] == classes) > 0.8
