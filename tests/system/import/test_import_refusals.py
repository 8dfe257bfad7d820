"""Imports that would answer wrongly: each gives the right values, or is refused."""

import json

import numpy as np
import pytest
from harness import DEMO

RESIDUAL = [DEMO / "residual.onnx", "--calibrate", DEMO / "calibration"]
GREY = {"data": bytes([200]) * 192, "format": "rgb", "width": 8, "height": 8}


def test_preprocessing_must_be_stated_and_plausible(tidlctl, package):
    def refusal(*flags, status=1):
        return tidlctl("import", *RESIDUAL, "-o", package, *flags, status=status).stderr

    assert all(name in refusal() for name in ("--mean", "imagenet", "unit", "centred", "none"))
    assert "--mean 123.675" in refusal("--mean", "0.485", "--scale", "1/0.229")
    assert "scale of 58" in refusal("--mean", "123", "--scale", "58")
    assert "imagenet" in refusal("--preset", "imagnet", status=2)
    assert "smaller than the 28x28" in refusal("--preset", "unit", "--resize", 20)
    assert "the model has picture" in refusal("--scale", "photo=1/255")
    assert not package.exists()


def test_a_preset_is_a_whole_recipe_that_flags_override(tidlctl, identity, photos, package, values):
    words = ["import", identity, "-o", package, "--calibrate", photos, "--preset", "imagenet"]
    tidlctl(*words, "--size", "224x224")
    preprocess = json.loads((package / "model.json").read_text())["preprocess"]
    assert (preprocess["fit"], preprocess["resize"]) == ("cover", [256, 256])
    tidlctl(*words, "--mean", "100", "--fit", "stretch")
    assert values(**GREY)[::64] == pytest.approx(100 / np.array([58.395, 57.12, 57.375]), abs=0.03)


@pytest.mark.parametrize(
    ("lines", "wanted"),
    [
        ("preProcType = 5", [72] * 3),
        ("preProcType = 6", [1.307, 1.466, 1.681]),
        ("preProcType = 6\ninElementType = 1", [1.307, 1.466, 1.681]),
        ("preProcType = 256\ninMean = 50 100,150\ninScale = 0.01 0.02 0.04", [1.5, 2, 2]),
    ],
)
def test_tis_preprocessing_types(tidlctl, identity, photos, package, values, lines, wanted):
    config = identity.with_name("import.txt")
    config.write_text(f"modelType = 2\ninputNetFile = net.onnx\nConv2dKernelType = 1\n{lines}")
    assert tidlctl.json("import", config, "-o", package, "--calibrate", photos)["warnings"] == []
    assert values(**GREY)[::64] == pytest.approx(wanted, rel=0.02)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("preProcType = 7", "no preProcType 7"),
        ("preProcType = 256", "inMean and inScale"),
        ("preProcType = 0\ninMean = 1 2 3", "line 3: inMean has no effect"),
        ("inNumChannels = 1", "inNumChannels is 1"),
        ("outputNetFile = net.onnx\noutputParamsFile = p.bin", "its own input"),
    ],
)
def test_a_config_that_cannot_be_meant(tidlctl, identity, lines, words):
    identity.with_name("import.txt").write_text(f"inputNetFile = net.onnx\n{lines}")
    assert words in tidlctl("import", "import.txt", cwd=identity.parent, status=1).stderr


def test_a_raw_sample_is_signed_unless_the_config_says_not(tidlctl, identity, package, values):
    identity.with_name("sample.raw").write_bytes(np.random.default_rng(1).bytes(192 * 16))
    config = identity.with_name("import.txt")
    config.write_text("inputNetFile = net.onnx\nrawSampleInData = 1\nsampleInData = sample.raw")
    tidlctl("import", config, "-o", package)
    assert values(np.int8([-20] * 192).tobytes()) == pytest.approx(-20, abs=1.5)


def test_pictures_cannot_fill_six_planes(tidlctl, model, photos, package, values, tmp_path):
    text = "g (float[1,6,8,8] x) => (float[1,1,8,8] y) { y = Conv(x, w) }"
    source = model(text, w=np.reshape([0.05] * 3 + [0.25] * 3, (1, 6, 1, 1)))
    words = ["import", source, "-o", package, "--preset", "none", "--calibrate"]
    assert "6 planes" in tidlctl(*words, photos, status=1).stderr
    (tmp_path / "frames.y").write_bytes(np.random.default_rng(1).bytes(384 * 16))
    tidlctl(*words, tmp_path / "frames.y")
    assert values(bytes([200]) * 384) == pytest.approx(180, abs=2)


@pytest.mark.parametrize("joined", [True, False])
def test_scores_keep_their_precision_beside_pixels(tidlctl, model, photos, package, values, joined):
    pixels, scores = np.full((2, 3, 8, 8), 3 / 192), np.full((1, 3, 8, 8), 1 / 192 / 255)
    pixels[:, :, 1:] = scores[:, :, 1:] = 0
    head = "g (float[1,3,8,8] x) => (float[1,3,1,1] y)"
    if joined:
        body = "{ p = Conv(x, a)\n s = Conv(x, b)\n y = Concat<axis=1>(p, s) }"
        source = model(head + body, a=8 * pixels, b=8 * scores)
    else:
        source = model(head + "{ y = Conv(x, w) }", w=8 * np.concatenate([pixels, scores]))
    tidlctl("import", source, "-o", package, "--preset", "none", "--calibrate", photos)
    grey = GREY | {"data": bytes([140]) * 192}
    assert values(**grey) == pytest.approx([420, 420, 140 / 255], rel=0.02)


def test_each_input_has_its_own_pictures_and_recipe(tidlctl, model, photos, package, values):
    text = """g (float[1,3,8,8] colour, float[1,1,8,8] depth) => (float[1,1,8,8] y) {
        a = Conv(colour, v)\n b = Conv(depth, w)\n y = Add(a, b) }"""
    source = model(text, v=np.ones((1, 3, 1, 1)), w=np.ones((1, 1, 1, 1)))
    words = ["import", source, "-o", package, "--preset", "unit", "--preset", "depth=centred"]
    assert "NAME=" in tidlctl(*words, "--calibrate", photos, status=1).stderr
    assert "depth=" in tidlctl(*words, "--calibrate", f"colour={photos}", status=1).stderr
    tidlctl(*words, "--calibrate", f"depth={photos}", f"colour={photos}")
    assert values(bytes([102]) * 192 + bytes([51]) * 64) == pytest.approx(1.2 - 0.6, abs=0.05)
    assert tidlctl.json("diff", source, package)["first_fault"] is None


def test_channels_far_apart_pass_through_tables_and_products(tidlctl, model, photos, package):
    """With one scale for all channels, half of them would round to nothing."""
    text = """g (float[1,3,8,8] x) => (float[1,4,16,16] y) <float[4] twice = {1, 1, 2, 2}> {
        a = Conv(x, first)\n gate = Sigmoid(a)\n silu = Mul(a, gate)
        b = Conv<group=8, pads=[1,1,1,1]>(silu, depthwise)\n bent = Tanh(b)
        mean = GlobalAveragePool(bent)\n logit = Conv(mean, excite)\n factor = Sigmoid(logit)
        product = Mul(bent, factor)\n large = Resize<mode="linear">(product, , twice)
        y = Conv(large, last) }"""
    rng = np.random.default_rng(1)
    sizes = np.array([1, 0.002] * 4)
    source = model(
        text,
        first=rng.normal(0, 2, (8, 3, 1, 1)) * sizes[:, None, None, None],
        depthwise=rng.normal(0, 0.2, (8, 1, 3, 3)),
        excite=rng.normal(0, 1, (8, 8, 1, 1)),
        last=rng.normal(0, 1, (4, 8, 1, 1)) / sizes[:, None, None],
    )
    words = ["-o", package, "--preset", "centred", "--weight-bits", 8, "--calibrate", photos]
    assert tidlctl.json("import", source, *words)["outputs"][0]["error"] < 0.06
    found = tidlctl.json("diff", source, package, "--input", photos, "--strict")
    assert {"Table", "ChannelProduct", "Resize"} <= {layer["type"] for layer in found["layers"]}


def test_huge_logits_leave_a_sigmoid_its_soft_values(tidlctl, model, photos, package, values):
    text = "g (float[1,3,8,8] x) => (float[1,1,8,8] y) { a = Conv(x, w, b)\n y = Sigmoid(a) }"
    source = model(text, w=np.full((1, 3, 1, 1), 1.0), b=np.array([-599.0]))
    report = tidlctl.json(
        "import", source, "-o", package, "--preset", "none", "--calibrate", photos
    )
    assert report["outputs"][0]["error"] < 0.05
    assert values(**GREY) == pytest.approx(1 / (1 + np.exp(-1)), abs=0.03)
    assert tidlctl.json("diff", source, package, "--input", photos)["first_fault"] is None


def test_a_float_model_that_gives_no_number_is_no_match(tidlctl, model, photos, package, tmp_path):
    text = "g (float[1,3,8,8] x) => (float[1,3,8,8] y) { a = Log(x)\n y = Conv(a, w) }"
    source = model(text, w=np.array([[1.0, -1, 1]] * 3)[..., None, None])
    (tmp_path / "bright.y").write_bytes(np.random.default_rng(1).integers(99, 256, 3840, np.uint8))
    (tmp_path / "black.y").write_bytes(bytes(192))
    words = ["import", source, "-o", package, "--preset", "unit", "--decode", "values"]
    words += ["--calibrate", tmp_path / "bright.y"]
    tidlctl(*words)
    assert "the error in y" in tidlctl(*words, "--validate", tmp_path / "black.y", status=1).stderr


def test_errors_that_the_tail_amplifies_count(tidlctl, model, photos, package):
    text = """g (float[1,3,8,8] x) => (float[1,2,8,8] y) { a = Conv(x, above)\n b = Conv(x, below)
        size = Abs(b)\n divisor = Add(size, least)\n y = Div(a, divisor) }"""
    above, below = np.random.default_rng(1).normal(0, 1, (2, 2, 3, 1, 1))
    source = model(text, above=above, below=below, least=np.array([1e-4]))
    flags = ["--preset", "centred", "--decode", "values", "--calibrate", photos]
    assert (
        "after the float tail" in tidlctl("import", source, "-o", package, *flags, status=1).stderr
    )


def test_a_ruined_package_is_written_only_by_force(tidlctl, package, tmp_path):
    (tmp_path / "flat.y").write_bytes(bytes(784))  # top-1 falls from 90% to 12%
    words = ["import", DEMO / "depthwise.onnx", "-o", package, "--preset", "unit"]
    words += ["--weight-bits", 8]
    refusal = tidlctl(*words, "--calibrate", tmp_path / "flat.y", status=1)
    assert "Did not write" in refusal.stdout and not package.exists()
    assert all(part in refusal.stderr for part in ("are flat", "layer ", "varied pictures"))
    report = tidlctl.json(*words, "--calibrate", tmp_path / "flat.y", "--force")
    assert report["written"] and not report["verdict"]["passed"]
    assert (package / "net.bin").exists()


def test_random_weights_do_not_replace_trained_ones(tidlctl, package):
    random = ["import", DEMO / "residual.onnx", "-o", package, "--random-weights"]
    for _ in range(2):
        tidlctl(*random)
    tidlctl("import", *RESIDUAL, "-o", package, "--preset", "unit")
    trained = (package / "param.bin").read_bytes()
    assert "trained weights" in tidlctl(*random, status=1).stderr
    assert (package / "param.bin").read_bytes() == trained
    tidlctl(*random, "--force")


def test_wrong_labels_decoders_and_sizes_are_refused_before_calibrating(tidlctl, package, tmp_path):
    (tmp_path / "labels.txt").write_text("a\nb\nc")
    words = ["import", *RESIDUAL, "-o", package, "--preset", "unit"]
    assert "labels.txt" in tidlctl(*words, "--labels", tmp_path / "labels.txt", status=1).stderr
    assert "yolov8 needs" in tidlctl(*words, "--decode", "yolov8", status=1).stderr
    assert "the limit is 1.5 GB" in tidlctl(*words, "--size", "4000x4000", status=1).stderr
