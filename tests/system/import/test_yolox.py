"""From a downloaded YOLO file to a picture with boxes, as the README has it."""

import numpy as np
import pytest
from harness import program
from PIL import Image
from yolox import import_yolox

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def package(data, tmp_path_factory):
    return import_yolox(program("tidlctl"), data, tmp_path_factory.mktemp("yolox") / "yolox")


def test_the_astronaut_gets_her_box(tidlctl, daemon, data, package, tmp_path):
    picture, drawn = data / "models/pictures/astronaut.ppm", tmp_path / "boxes.png"
    tidlctl("load", "yolox", package, server=daemon)
    assert "person" in tidlctl("infer", "yolox", picture, "--draw", drawn, server=daemon).stdout
    changed = (np.asarray(Image.open(drawn)) != np.asarray(Image.open(picture))).any(2)
    edges = np.flatnonzero(changed.sum(0) > 400)
    assert [edges[0], edges[-1]] == pytest.approx([0.022 * 512, 0.720 * 512], abs=10)
