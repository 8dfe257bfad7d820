"""Pictures reach a network's input as OpenCV and Pillow would bring them there."""

import io
import struct
import zlib

import numpy as np
import pytest
from harness import file_of
from PIL import Image, ImageOps
from rpc import RpcError

SIDE = 32
RANDOM = np.random.default_rng(1)


@pytest.fixture
def seen(client, make_model):
    """seen(format, data, ...) is the input that the network got, as RGB rows."""
    client.load("m", make_model(side=SIDE), meta={"preprocess": {"order": "rgb"}})

    def see(kind, data, **size):
        picture = {"format": kind, "data": bytes(data), **size}
        first = client.call("infer", model="m", input=picture, trace=True)["trace"][0]
        return np.frombuffer(first["data"], np.uint8).reshape(3, SIDE, SIDE).transpose(1, 2, 0)

    return see


def noise(*shape):
    return RANDOM.integers(0, 256, shape, np.uint8)


def test_resizing_gives_opencvs_bytes(seen):
    import cv2  # slow to load, and few tests need it

    sizes = [(1, 1), (64, 64), (96, 128), (64, 32), (33, 32), (31, 500), (1000, 3), (16, 16)]
    for width, height in [*sizes, *RANDOM.integers(1, 200, (60, 2)).tolist()]:
        for kind, pixels in (("rgb", noise(height, width, 3)), ("gray", noise(height, width))):
            method = cv2.INTER_LINEAR if min(width, height) < SIDE else cv2.INTER_AREA
            wanted = cv2.resize(pixels, (SIDE, SIDE), interpolation=method)
            got = seen(kind, pixels.tobytes(), width=width, height=height)
            assert (got == np.atleast_3d(wanted)).all(), (kind, width, height)


def test_camera_frames_come_close_to_opencvs(seen):
    import cv2  # slow to load, and few tests need it

    for kind, shape, code in [
        ("nv12", (300, 280), cv2.COLOR_YUV2RGB_NV12),
        ("yuyv", (200, 280, 2), cv2.COLOR_YUV2RGB_YUYV),
    ]:
        frame = 96 + noise(*shape) // 4
        wanted = cv2.resize(cv2.cvtColor(frame, code), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        got = seen(kind, frame.tobytes(), width=280, height=200)
        assert np.abs(got.astype(int) - wanted).mean() < wanted.std() / 2, kind


def test_every_kind_of_file_decodes_as_in_pillow(seen):
    image = Image.fromarray(noise(SIDE, SIDE, 3))
    files = [("jpeg", file_of(image.convert(mode), "jpeg")) for mode in ("L", "RGB", "CMYK")]
    files += [("jpeg", file_of(image, "jpeg", progressive=True))]
    files += [("png", file_of(image.convert(m), "png")) for m in ("1", "L", "LA", "P", "RGBA")]
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        files += [(kind, file_of(image, kind, exif=exif)) for kind in ("jpeg", "png")]
    for number, (kind, data) in enumerate(files):
        wanted = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")
        assert np.abs(seen(kind, data).astype(int) - np.asarray(wanted)).max() <= 1, number

    grey = noise(SIDE, SIDE)
    deep = Image.fromarray(grey.astype(np.uint16) * 257)
    assert (seen("png", file_of(deep, "png"))[..., 0] == grey).all()


def without_segments(jpeg, marker):
    while 0 <= (at := jpeg.find(marker)) < jpeg.find(b"\xff\xda"):
        jpeg = jpeg[:at] + jpeg[at + 2 + int.from_bytes(jpeg[at + 2 : at + 4], "big") :]
    return jpeg


def with_byte(data, at, value):
    return data[:at] + bytes([value]) + data[at + 1 :]


def test_cameras_quirks_are_accepted_and_damage_is_not(seen):
    image = Image.fromarray(noise(SIDE, SIDE, 3))
    clean = file_of(image, "jpeg", restart_marker_blocks=1)
    body, end, scan = clean[:-2], clean[-2:], clean.index(b"\xff\xda")
    wanted = seen("jpeg", clean)
    quirks = {
        "padded at the end": body + bytes(3000) + end,
        "padded after the end": clean + bytes(100),
        "stray bytes at the end": body + bytes(range(1, 15)) + end,
        "padded restart": clean.replace(b"\xff\xd1", bytes(5) + b"\xff\xd1"),
        "gap in the header": clean[:scan] + b"gap" + clean[scan:],
        "no Huffman tables": without_segments(clean, b"\xff\xc4"),
        "JFIF 2": with_byte(clean, clean.index(b"JFIF") + 5, 2),
        "no spectral range": with_byte(clean, scan + 12, 0),
    }
    for name, data in quirks.items():
        assert data != clean
        assert (seen("jpeg", data) == wanted).all(), name

    half = (scan + len(clean)) // 2
    progressive = file_of(image, "jpeg", progressive=True)
    last_scan = progressive[progressive.rindex(b"\xff\xda") : -2]
    for data, complaint in [
        (clean[:half], "cut short"),
        (quirks["JFIF 2"][:half], "cut short"),
        (clean[:half] + end, "premature end|0xd9 instead of RST"),
        (body + bytes(range(1, 200)) + end, "extraneous bytes"),
        (progressive[:-2] + 100 * last_scan + end, "--max-scans"),
    ]:
        with pytest.raises(RpcError, match=complaint):
            seen("jpeg", data)


def test_ycck_decodes_as_in_pillow(seen):
    cmyk = file_of(Image.frombytes("CMYK", (SIDE, SIDE), noise(SIDE, SIDE, 4).tobytes()), "jpeg")
    ycck = with_byte(cmyk, cmyk.index(b"Adobe") + 11, 2)
    wanted = np.asarray(Image.open(io.BytesIO(ycck)).convert("RGB"))
    assert np.abs(seen("jpeg", ycck).astype(int) - wanted).max() <= 1
    assert (seen("jpeg", ycck) != seen("jpeg", cmyk)).any()


def interlaced_png(pixels):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2)]
    rows = [row for y, dy, x, dx in [*passes, (1, 2, 0, 1)] for row in pixels[y::dy, x::dx]]
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", SIDE, SIDE, 8, 2, 0, 0, 1))
        + chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)))
        + chunk(b"IEND", b"")
    )


def test_rare_lossless_files_give_their_pixels(seen):
    pixels = noise(SIDE, SIDE, 3)
    assert (seen("png", interlaced_png(pixels)) == pixels).all()
    for binary, text, samples in (("P6", "P3", pixels), ("P5", "P2", pixels[..., :1])):
        header = f"\r\n# a comment\r\n{SIDE} {SIDE}\r\n"
        for data in (
            f"{binary}{header}255\r\n".encode() + samples.tobytes(),
            f"{binary}{header}65535\n".encode()
            + (samples * np.uint16(257)).astype(">u2").tobytes(),
            f"{text}{header}1020\n{' '.join(str(4 * int(s)) for s in samples.flat)}".encode(),
        ):
            assert (seen("pnm", data) == samples).all(), data[:40]


def test_a_grey_network_says_that_it_sees_grey(client, tidlctl, daemon, data):
    tidlctl("load", "m", data / "tidl/old-layout/tidl_net_mnist_lenet.bin", server=daemon)
    assert client.call("model.get", name="m")["preprocessing"].startswith("resize, grey")
