"""tidlctl infer on Y4M and on padded camera frames."""

import numpy as np
import pytest
from products import COLOUR_BLOCKS


def yuv_planes(rgb, bt709=False, full=False):
    """Y, U and V at the picture's size."""
    red, blue = (0.2126, 0.0722) if bt709 else (0.299, 0.114)
    rgb = rgb.astype(float)
    luma = rgb @ [red, 1 - red - blue, blue]
    scale = 1 if full else 224 / 255
    u = 128 + scale * (rgb[..., 2] - luma) / (2 - 2 * blue)
    v = 128 + scale * (rgb[..., 0] - luma) / (2 - 2 * red)
    planes = luma if full else 16 + luma * 219 / 255, u, v
    return [np.rint(plane).clip(0, 255).astype(np.uint8) for plane in planes]


def y4m(planes, space, shifts, extra=""):
    y, *chroma = planes
    header = f"YUV4MPEG2 W{y.shape[1]} H{y.shape[0]} F30:1 Ip A1:1 C{space}{extra}\n".encode()
    body = y.tobytes() + b"".join(c[:: shifts[1], :: shifts[0]].tobytes() for c in chroma)
    return header + b"FRAME\n" + body + b"FRAME Xnote\n" + body


def padded_nv12(planes, stride):
    y, u, v = planes
    rows = np.vstack([y, np.dstack([u[::2, ::2], v[::2, ::2]]).reshape(-1, y.shape[1])])
    return np.pad(rows, ((0, 0), (0, stride - y.shape[1])), constant_values=255).tobytes()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (y4m(yuv_planes(COLOUR_BLOCKS), "420jpeg", (2, 2)), ""),
        (y4m(yuv_planes(COLOUR_BLOCKS, full=True), "422", (2, 1), " XCOLORRANGE=FULL"), ""),
        (y4m(yuv_planes(COLOUR_BLOCKS, bt709=True), "444", (1, 1)), "--matrix bt709"),
        (
            padded_nv12(yuv_planes(COLOUR_BLOCKS, bt709=True, full=True), 320) * 2,
            "--format nv12 --size 256x192 --stride 320 --matrix bt709 --color-range full",
        ),
    ],
    ids=["420", "422-full", "444-bt709", "padded-nv12"],
)
def test_video_keeps_its_colours(ctl, client, make_model, tmp_path, content, words):
    client.load("m", make_model(), meta={"preprocess": {"ti_type": 4}})
    ctl("infer", "m", *words.split(), "--trace", tmp_path, input=content, text=False)
    given = {"format": "rgb", "width": 256, "height": 192, "data": COLOUR_BLOCKS.tobytes()}
    (wanted,) = client.call("infer", model="m", input=given, trace=[0])["trace"]
    for frame in ("000000", "000001"):
        (seen,) = (tmp_path / frame).glob(f"trace_dump_{wanted['id']}_*.bin")
        difference = np.fromfile(seen, np.uint8) - np.frombuffer(wanted["data"], np.uint8).astype(
            int
        )
        assert np.percentile(np.abs(difference), 80) <= 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"YUV4MPEG2 W16 H16 C420p10\nFRAME\n", "-pix_fmt yuv420p"),
        (b"YUV4MPEG2 W16 F30:1 Ip\nFRAME\n", "lacks the width or the height"),
        (b"YUV4MPEG2 W65535 H65535\nFRAME\n", "at most 256"),
        (b"YUV4MPEG2 W16 H16 Cmono\nFRAME\n" + bytes(256) + b"FRAME\n1", "cut short after 1"),
        (b"YUV4MPEG2 W16 H16 Cmono\nFRAME\n" + bytes(300) + b"\n", "damaged after 1"),
    ],
)
def test_a_bad_video_says_why(ctl, client, make_model, content, message):
    client.load("m", make_model())
    assert message in ctl("infer", "m", input=content, text=False, status=1).stderr.decode()
