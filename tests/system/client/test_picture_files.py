"""BMP, TIFF and WebP, which tidlctl and the Python package decode themselves."""

import json

import numpy as np
import pytest
import tidld
from harness import file_of
from PIL import Image, ImageOps

PIXELS = np.random.default_rng(1).integers(0, 256, (40, 56, 4), np.uint8)
WITH_ALPHA = Image.fromarray(PIXELS)
PICTURE = WITH_ALPHA.convert("RGB")
FORMS = {
    "tif": {"kind": "TIFF"},
    "lzw.tif": {"kind": "TIFF", "compression": "tiff_lzw", "strip_size": 1000},
    "webp": {"kind": "WEBP", "lossless": True, "exact": True},
    "bmp": {"kind": "BMP"},
}


@pytest.fixture
def folder(client, make_model, tmp_path):
    client.load("m", make_model("segmenter", side=16))
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def check(tidlctl, daemon, folder, tmp_path):
    """Both clients must give the network what these upright pictures give it."""

    def check(wanted):
        done = tidlctl("infer", "m", folder, "--json", "--trace", tmp_path / "t", server=daemon)
        lines = [json.loads(line) for line in done.stdout.splitlines()]
        paths = tidld.pictures(folder)
        assert [line["file"] for line in lines] == [*map(str, paths)] and len(paths) == len(wanted)
        with tidld.Client(daemon.url) as python:
            for line, path in zip(lines, paths):
                upright = wanted[path.name]
                png = python.infer("m", file_of(upright, "PNG"), trace=[0]).trace[0].data
                (dump,) = (tmp_path / f"t/{line['frame']:06}").glob("trace_dump_0_*.bin")
                assert (line["picture"]["width"], line["picture"]["height"]) == upright.size
                assert dump.read_bytes() == png.tobytes(), path.name
                assert np.array_equal(python.infer("m", path, trace=[0]).trace[0].data, png), path

    return check


def test_every_exif_orientation_is_turned_upright(folder, check):
    wanted = {}
    for orientation in range(1, 9):
        stored = PICTURE.copy()
        stored.getexif()[0x0112] = orientation
        for suffix in ("tif", "lzw.tif", "webp"):
            name = f"{orientation}.{suffix}"
            (folder / name).write_bytes(file_of(PICTURE, exif=stored.getexif(), **FORMS[suffix]))
            wanted[name] = Image.fromarray(np.asarray(ImageOps.exif_transpose(stored)))
    assert len({image.tobytes() for image in wanted.values()}) == 8
    check(wanted)


def test_grey_palettes_and_alpha_read_as_in_a_png(folder, check):
    wanted = {}
    for mode in ("1", "L", "P", "RGB", "RGBA"):
        image = WITH_ALPHA if mode == "RGBA" else PICTURE.convert(mode)
        for suffix, options in FORMS.items():
            (folder / f"{mode}.{suffix}").write_bytes(file_of(image, **options))
            wanted[f"{mode}.{suffix}"] = image
    check(wanted)


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_a_file_that_is_cut_short_fails(tidlctl, daemon, folder):
    lossy = {"jpeg.tif": {"kind": "TIFF", "compression": "jpeg"}, "lossy.webp": {"kind": "WEBP"}}
    for suffix, options in (FORMS | lossy).items():
        content = file_of(PICTURE, **options)
        for size in (3, 20, 60, len(content) // 2, len(content) * 3 // 4):
            (folder / f"{size}.{suffix}").write_bytes(content[:size])
    paths = tidld.pictures(folder)
    done = tidlctl("infer", "m", folder, "--json", server=daemon, status=1)
    codes = [json.loads(line)["error"]["code"] for line in done.stdout.splitlines()]
    assert codes == ["invalid_argument"] * len(paths) != []
    with tidld.Client(daemon.url) as python:
        assert [item.code for item in python.stream("m", paths, return_errors=True)] == codes
