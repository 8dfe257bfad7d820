"""Pictures reach a network's input as OpenCV and Pillow would bring them there."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps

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


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def test_resizing_gives_opencvs_bytes(seen):
    cv2 = pytest.importorskip("cv2")
    sizes = [(1, 1), (64, 64), (96, 128), (64, 32), (33, 32), (31, 500), (1000, 3), (16, 16)]
    for width, height in [*sizes, *RANDOM.integers(1, 200, (60, 2)).tolist()]:
        for kind, pixels in (("rgb", noise(height, width, 3)), ("gray", noise(height, width))):
            wanted = cv2.resize(pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
            got = seen(kind, pixels.tobytes(), width=width, height=height)
            assert (got == np.atleast_3d(wanted)).all(), (kind, width, height)


def test_camera_frames_give_opencvs_bytes(seen):
    cv2 = pytest.importorskip("cv2")
    for kind, frame, code in [
        ("nv12", noise(75, 70), cv2.COLOR_YUV2RGB_NV12),
        ("yuyv", noise(50, 70, 2), cv2.COLOR_YUV2RGB_YUYV),
        ("bgr", noise(50, 70, 3), cv2.COLOR_BGR2RGB),
    ]:
        wanted = cv2.resize(cv2.cvtColor(frame, code), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        assert (seen(kind, frame.tobytes(), width=70, height=50) == wanted).all(), kind


def test_every_kind_of_file_decodes_as_in_pillow(seen):
    image = Image.fromarray(noise(SIDE, SIDE, 3))
    files = [("jpeg", saved(image.convert(mode), "jpeg")) for mode in ("L", "RGB", "CMYK")]
    files += [("jpeg", saved(image, "jpeg", progressive=True))]
    files += [("png", saved(image.convert(m), "png")) for m in ("1", "L", "LA", "P", "RGBA")]
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        files += [(kind, saved(image, kind, exif=exif)) for kind in ("jpeg", "png")]
    for number, (kind, data) in enumerate(files):
        wanted = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")
        assert np.abs(seen(kind, data).astype(int) - np.asarray(wanted)).max() <= 1, number

    grey = noise(SIDE, SIDE)
    deep = Image.fromarray(grey.astype(np.uint16) * 257)
    assert (seen("png", saved(deep, "png"))[..., 0] == grey).all()
