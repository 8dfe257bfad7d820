import pytest
from harness import DEMO


@pytest.fixture(scope="session")
def package(tidlctl, tmp_path_factory):
    """The demo's residual network, calibrated on the pictures that these tests score it on."""
    folder = tmp_path_factory.mktemp("package") / "residual"
    words = ["--preset", "unit", "--labels", DEMO / "labels.txt", "--calibrate", DEMO / "samples"]
    tidlctl("import", DEMO / "residual.onnx", "-o", folder, *words)
    return folder
