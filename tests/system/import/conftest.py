import onnx
import pytest
from caffe_net import caffemodel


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
