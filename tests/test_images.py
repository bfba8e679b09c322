import numpy as np
import pytest
from PIL import Image

from neurocomp import InputError, run_features
from neurocomp.data.images import load_images


def shown(path):
    return np.asarray(load_images([path]).picture(0)).astype(int)


def test_natural_order_and_clutter(tmp_path, pictures):
    for name in ["10.jpeg", "1.png", "2.PNG"]:
        Image.fromarray(pictures[0]).save(tmp_path / name)
    for name in ["._1.png", "Thumbs.db", "notes.txt"]:
        (tmp_path / name).write_text("clutter")
    assert load_images(tmp_path).labels == ("1", "2", "10")


def test_a_truncated_file_is_named_before_the_network_loads(folder, pictures):
    Image.fromarray(pictures[0]).save(path := folder / "z.jpg")
    path.write_bytes(path.read_bytes()[:-60])
    tasks = []
    with pytest.raises(InputError, match=r"z\.jpg"):
        run_features("wrn_heavier", images=folder, progress=lambda task, *_: tasks.append(task))
    assert tasks == []


@pytest.mark.parametrize(("mode", "suffix"), [("RGBA", "png"), ("CMYK", "tif"), ("P", "gif")])
def test_colour_modes(tmp_path, mode, suffix):
    colours = np.array([[[255, 0, 0], [0, 51, 204]]], np.uint8)
    Image.fromarray(colours).convert(mode).save(path := tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(shown(path), colours)


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("f4", 1)])
def test_grey_of_any_depth(tmp_path, dtype, white):
    Image.fromarray((np.array([[0, 0.2, 1]]) * white).astype(dtype)).save(
        path := tmp_path / "a.tif"
    )
    assert shown(path).tolist() == [[[0] * 3, [51] * 3, [255] * 3]]


def test_what_is_transparent_is_grey(tmp_path):
    Image.new("RGBA", (2, 2), (255, 0, 0, 0)).save(path := tmp_path / "a.png")
    assert (shown(path) == 128).all()


def test_exif_rotation(tmp_path, pictures):
    exif = Image.Exif()
    exif[0x0112] = 6  # turn clockwise to view
    Image.fromarray(np.rot90(pictures[0, :20])).save(path := tmp_path / "a.png", exif=exif)
    np.testing.assert_array_equal(shown(path), pictures[0, :20])


def test_a_wide_image_is_padded_not_cropped():
    square = load_images(np.full((1, 50, 100), 255, np.uint8)).square(0, 8)
    assert square[:, 0, 0].tolist() == [128, 128, 255, 255, 255, 255, 128, 128]


def test_refusals(tmp_path, folder):
    (folder / "item1.jpg").write_bytes((folder / "item1.png").read_bytes())
    cases = {
        "share a name: item1": folder,
        "holds no image": tmp_path,
        "not a folder": tmp_path / "nowhere",
        "uint8": np.zeros((3, 8, 8, 3)),
        "10,000 are supported": np.zeros((10_001, 1, 1), np.uint8),
    }
    for message, source in cases.items():
        with pytest.raises(InputError, match=message):
            load_images(source)
