"""Calibration pictures that are unlike the real input, or that show only a part of it."""

import numpy as np
import pytest
from harness import DEMO
from PIL import Image


def test_few_vectors_are_judged_on_others(tidlctl, model, package, values, tmp_path):
    """The one frame cancels in the first layer, as no other order of its elements would."""
    text = """g (float[1,16] x) => (float[1,4] y) {
        a = MatMul(x, first)\n b = Relu(a)\n y = MatMul(b, second) }"""
    first = np.tile([[1.0], [-1.0]], (8, 8))
    second = np.random.default_rng(1).uniform(0.5, 1, (8, 4))
    (tmp_path / "one.y").write_bytes(bytes([200, 200, 0, 0] * 4))
    (tmp_path / "many.y").write_bytes(np.random.default_rng(1).bytes(16 * 50))
    words = ["import", model(text, first=first, second=second), "-o", package, "--preset", "unit"]
    words += ["--decode", "values", "--calibrate"]
    assert "are few" in tidlctl(*words, tmp_path / "one.y", status=1).stderr
    (tmp_path / "grey.y").write_bytes(bytes([128] * 16 * 50))
    other = np.array([200, 0, 200, 0] + [200, 200, 0, 0] * 3, np.uint8)
    for frames in ("grey.y", "many.y"):
        tidlctl(*words, tmp_path / frames)
        assert values(other.tobytes()) == pytest.approx(other / 255 @ first @ second, rel=0.05)


def test_a_black_frame_leaves_a_first_layer_all_its_range(tidlctl, identity, package, values):
    black = identity.with_name("black.y")
    black.write_bytes(bytes(192))
    tidlctl("import", identity, "-o", package, "--preset", "none", "--calibrate", black)
    assert values(bytes([200]) * 192) == pytest.approx(200, abs=2)


def stills(rng, scenes):
    scenes = [rng.integers(0, 256 - 30 * i, (3, 160, 160)) for i in range(scenes)]
    return [scenes[i % len(scenes)] + rng.normal(0, 2, (3, 160, 160)) for i in range(30)]


def blocks(rng, planes=3):
    """Sharp pictures, each with a brightness and a contrast of its own."""
    levels = rng.random((30, planes, 20, 20)) * rng.uniform(160, 255, (30, 1, 1, 1))
    levels += rng.uniform(-40, 40, (30, 1, 1, 1))
    return np.kron(levels, np.ones((1, 3 // planes, 8, 8)))


def ramps(rng):
    return np.indices((30, 3, 160, 160))[2] * rng.uniform(1, 1.6, (30, 1, 1, 1))


def flicker(rng):
    return blocks(rng, 1)[0] * rng.uniform(0.7, 1.3, (30, 1, 1, 1))


@pytest.fixture
def import_redness(tidlctl, model, package, tmp_path):
    """Imports a network that answers to patches of colour, and a little to their brightness."""

    def run(frames, brightness=0.1):
        text = """g (float[1,3,160,160] x) => (float[1,1,20,20] y) {
            a = Conv<strides=[8,8]>(x, first)\n b = Relu(a)\n y = Conv(b, second) }"""
        first = np.ones((1, 3, 8, 8)) * np.array([1, -1, brightness])[:, None, None] / 64
        np.clip(frames, 0, 255).astype(np.uint8).tofile(tmp_path / "frames.y")
        words = ["import", model(text, first=first, second=np.ones((1, 1, 1, 1))), "-o", package]
        words += ["--preset", "none", "--decode", "values", "--calibrate", tmp_path / "frames.y"]
        return tidlctl(*words).stdout

    return run


def colour(*levels):
    return np.repeat(np.uint8(levels), 160 * 160).tobytes()


@pytest.mark.parametrize(
    ("words", "make"),
    [
        ("are much alike", lambda rng: stills(rng, 1)),
        ("are much alike", lambda rng: stills(rng, 3)),
        ("are much alike", lambda rng: rng.integers(0, 256, (30, 3, 160, 160))),
        ("are few", lambda rng: blocks(rng, 1)[:3]),
        ("too little room", lambda rng: blocks(rng, 1)),
        ("too little room", ramps),
        ("too little room", flicker),
    ],
)
def test_pictures_of_one_kind_leave_room_for_others(import_redness, values, words, make):
    report = import_redness(make(np.random.default_rng(1)))
    assert words in report and "synthetic ones" in report
    assert values(colour(200, 120, 100)) == pytest.approx([90] * 400, abs=3)


def test_varied_pictures_are_calibrated_on_alone(import_redness):
    assert "synthetic" not in import_redness(blocks(np.random.default_rng(1)))


def test_room_for_others_is_not_made_at_the_cost_of_the_pictures_given(import_redness, values):
    """Their tints are so faint that a range for strong colours would leave them a step or two."""
    rng = np.random.default_rng(1)
    frames = np.clip(blocks(rng, 1), 0, 250).round()
    frames[:, 0] += np.kron(rng.integers(0, 3, (30, 20, 20)), np.ones((1, 8, 8)))
    assert "synthetic" not in import_redness(frames, brightness=0)
    assert values(colour(101, 100, 100)) == pytest.approx([1] * 400, abs=0.05)


def test_dark_pictures_leave_room_for_ordinary_ones(tidlctl, package, tmp_path):
    frames = [np.asarray(Image.open(path)) // 8 for path in sorted(DEMO.glob("calibration/*"))]
    np.stack(frames).tofile(tmp_path / "dark.y")
    words = ["-o", package, "--preset", "unit", "--calibrate", tmp_path / "dark.y"]
    report = tidlctl.json("import", DEMO / "residual.onnx", *words, "--validate", DEMO / "samples")
    assert report["outputs"][0]["error"] < 0.1 and report["answers"][0]["same"] == 10


def test_a_model_without_an_answer_to_synthetic_pictures_is_fitted_without_them(
    tidlctl, model, package, tmp_path
):
    text = "g (float[1,3,32,32] x) => (float[1,1,32,32] y) { a = Log(x)\n y = Conv(a, w) }"
    source = model(text, w=np.ones((1, 3, 1, 1)))
    np.random.default_rng(1).integers(101, 256, (8, 3, 32, 32), np.uint8).tofile(tmp_path / "few.y")
    words = ["-o", package, "--mean", 40, "--calibrate", tmp_path / "few.y", "--force"]
    report = tidlctl.json("import", source, *words, "--decode", "values")
    assert report["made_up"] == 0 and report["calibrated_on"] == 7
