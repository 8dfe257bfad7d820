import functools

import numpy as np
import onnx
import pytest
from caffe_net import caffemodel
from onnx_net import save_text
from PIL import Image
from tensors import real_values


@pytest.fixture
def package(tmp_path):
    """Where an import writes."""
    return tmp_path / "package"


@pytest.fixture
def save(tmp_path):
    """Writes an ONNX model, and returns its path."""

    def write(model, **options):
        onnx.save(model, tmp_path / "net.onnx", **options)
        return tmp_path / "net.onnx"

    return write


@pytest.fixture
def files(tmp_path):
    """Writes a Caffe model, and returns the path of its prototxt."""

    def write(text, weights=None, form="float"):
        path = tmp_path / "net.prototxt"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        if weights is not None:
            path.with_suffix(".caffemodel").write_bytes(caffemodel(weights, form))
        return path

    return write


@pytest.fixture
def model(tmp_path):
    return functools.partial(save_text, tmp_path / "net.onnx")


@pytest.fixture
def identity(model):
    text = "g (float[1,3,8,8] x) => (float[1,3,8,8] y) { y = Conv(x, w) }"
    return model(text, w=np.eye(3)[..., None, None])


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    rng = np.random.default_rng(1)
    for number in range(16):
        pixels = rng.integers(0, 256, (8, 8, 3), np.uint8)
        Image.fromarray(pixels).save(tmp_path / f"photos/{number}.png")
    return tmp_path / "photos"


@pytest.fixture
def values(ctl, client, package):
    """The real values of the package's first output."""

    def infer(data, format="raw", **size):
        ctl("load", "m", package)
        given = {"data": data, "format": format, **size}
        return real_values(client.call("infer", model="m", input=given)["outputs"][0])

    return infer
