import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from neurocomp import InputError, run_features
from neurocomp.datasets.classes import load_classes, load_labelled
from neurocomp.formats.bold.apertures import load_apertures
from neurocomp.labelled.images import load_images
from neurocomp.progress import silent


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


RAMP = np.array([[0, 0.2, 1]])


def greys(images):
    return [np.asarray(images.picture(k))[0, :, 1].tolist() for k in range(len(images))]


def write_png(path, values, significant_bits=None):
    """A 16-bit PNG, grey or RGB, written from the specification."""

    def chunk(kind, content):
        checksum = struct.pack(">I", zlib.crc32(kind + content))
        return struct.pack(">I", len(content)) + kind + content + checksum

    header = struct.pack(">IIBBxxx", *values.shape[1::-1], 16, 2 if values.ndim == 3 else 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    chunks = [chunk(b"IHDR", header), chunk(b"IDAT", zlib.compress(rows)), chunk(b"IEND", b"")]
    if significant_bits:
        chunks.insert(1, chunk(b"sBIT", bytes([significant_bits])))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))


@pytest.mark.parametrize(
    ("dtype", "white", "suffix"),
    [("u2", 2**bits - 1, x) for bits in (8, 10, 12, 14, 16) for x in ("tif", "png", "pgm")]
    + [("i4", 255, "tif"), ("i4", 4095, "tif"), ("f4", 255, "tif"), ("f4", 1, "tif")],
)
def test_a_set_has_one_scale_so_a_dark_image_stays_dark(tmp_path, dtype, white, suffix):
    pictures = [Image.fromarray((RAMP * white / dimming).astype(dtype)) for dimming in (1, 5)]
    for k, picture in enumerate(pictures):
        picture.save(tmp_path / f"{k}.{suffix}")
    images = load_images(tmp_path)
    assert greys(images) == greys(load_images(pictures)) == [[0, 51, 255], [0, 10, 51]]
    assert greys(images.subset([1])) == [[0, 10, 51]]


@pytest.mark.parametrize("white", [4095, 65535])
@pytest.mark.parametrize("kind", ["png", "little", "big", "packed"])
def test_deep_colour(tmp_path, kind, white):
    colours = np.array([[[255, 0, 0], [0, 51, 204]]])
    values = (colours * white / 255).round().astype("u2")
    if kind == "png":
        write_png(path := tmp_path / "a.png", values)
    else:
        options = {"big": {"byteorder": ">"}, "packed": {"compression": "zlib"}}.get(kind, {})
        tifffile.imwrite(path := tmp_path / "a.tif", values, photometric="rgb", **options)
    np.testing.assert_array_equal(shown(path), colours)


def test_a_stated_depth_keeps_a_lone_dark_image_dark(tmp_path):
    dark = (RAMP * 4095 / 5).astype("u2")
    write_png(tmp_path / "unstretched.png", dark, significant_bits=12)
    write_png(tmp_path / "stretched.png", dark * 16, significant_bits=12)
    Image.fromarray(dark).save(tmp_path / "tagged.tif", tiffinfo={281: 4095})
    (tmp_path / "maxval.pgm").write_bytes(b"P5 3 1 4095\n" + dark.astype(">u2").tobytes())
    for path in tmp_path.iterdir():
        assert greys(load_images(path)) == [[0, 10, 51]], path.name


def test_an_image_on_another_scale_misses_the_cache(tmp_path):
    for name, white in {"dark": 800, "light": 4095}.items():
        Image.fromarray((RAMP * white).astype("u2")).save(tmp_path / f"{name}.tif")
    both, alone = load_images(tmp_path), load_images(tmp_path / "dark.tif")
    assert alone.digests[0] != both.digests[0] == both.subset([0]).digests[0]


@pytest.mark.parametrize("peaks", [[1.02], [1, 255]])
def test_floats_on_an_unclear_scale_are_refused(tmp_path, peaks):
    for k, peak in enumerate(peaks):
        Image.fromarray((RAMP * peak).astype("f4")).save(tmp_path / f"{k}.tif")
    with pytest.raises(InputError, match="white could be 1 or 255"):
        load_images(tmp_path).picture(0)


@pytest.mark.parametrize(("dtype", "white"), [("u2", 1), ("u2", 4095), ("i4", 255), ("f4", 255)])
def test_apertures_of_any_depth(tmp_path, dtype, white):
    frames = np.eye(4).reshape(4, 2, 2)
    for k, frame in enumerate(frames):
        Image.fromarray((frame * white).astype(dtype)).save(tmp_path / f"{k}.tif")
    np.testing.assert_array_equal(load_apertures(tmp_path)[0], frames)


def test_what_is_transparent_is_grey(tmp_path):
    Image.new("RGBA", (2, 2), (255, 0, 0, 0)).save(path := tmp_path / "a.png")
    assert (shown(path) == 128).all()


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_exif_rotation_of_a_deep_image(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    turned = Image.fromarray(np.rot90(RAMP * 4095).astype("u2"))
    turned.save(path := tmp_path / f"a.{suffix}", exif=exif)
    assert greys(load_images(path)) == [[0, 51, 255]]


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


def test_deep_test_images_keep_the_white_that_training_had(tmp_path):
    for split, peak in {"train": 4095, "test": 819}.items():
        for name in "ab":
            (tmp_path / split / name).mkdir(parents=True)
            Image.fromarray((RAMP * peak).astype("u2")).save(tmp_path / split / name / "1.png")
    trained_on = load_classes(tmp_path, None, silent).test.pixels
    assert trained_on.max() == 51
    np.testing.assert_array_equal(load_labelled(tmp_path / "test").picture(0), trained_on[0])
