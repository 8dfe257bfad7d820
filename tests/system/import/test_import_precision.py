"""What the quantiser does beyond rounding, each on a network that needs it."""

import numpy as np
import pytest


@pytest.fixture
def flags(package, photos):
    return ["-o", package, "--preset", "centred", "--calibrate", photos]


@pytest.fixture
def error_with_zeros(tidlctl, model, flags):
    """With 4 bits, three weights cannot cancel each other's errors as the next layer's 32 can."""

    def measure(zeros):
        text = """g (float[1,3,8,8] x) => (float[1,2,8,8] y) {
            a = Conv(x, first, lift)\n b = Relu(a)\n y = Conv(b, second) }"""
        rng = np.random.default_rng(1)
        first, second = rng.uniform(-1, 1, (32, 3, 1, 1)), rng.uniform(-1, 1, (2, 32, 1, 1))
        second[:, :zeros] = 0
        source = model(text, first=first, second=second, lift=np.full(32, 3.0))
        words = ["--decode", "values", "--weight-bits", 4, "--size", "32x32"]
        report = tidlctl.json("import", source, *flags, *words)
        return report["outputs"][0]["error"]

    return measure


def test_a_layer_makes_up_for_the_weights_before_it_unless_it_is_pruned(
    tidlctl, package, error_with_zeros
):
    assert error_with_zeros(0) < error_with_zeros(8) / 2
    last = [layer for layer in tidlctl.json("check", package)["layers"] if layer["weights"]][-1]
    assert last["sparsity"] >= 8 / 32


GEMM = "scores = Gemm(f, weights, biases)"
MATMUL = "product = MatMul(f, weights)\n scores = Add(product, biases)"


def classifier(model, level, last="Identity", head=GEMM):
    """Its 100 scores have a deviation of about 1, around a mean that follows the brightness."""
    text = f"""g (float[1,3,8,8] x) => (float[1,100] y) {{
        f = Flatten(x)\n {head}\n y = {last}(scores) }}"""
    weights = np.random.default_rng(1).normal(0, 0.125, (192, 100)) + level / 400
    return model(text, weights=weights, biases=np.full(100, float(level))), weights


@pytest.mark.parametrize(
    ("last", "head"), [("Identity", GEMM), ("Softmax", GEMM), ("Identity", MATMUL)]
)
def test_scores_keep_their_precision_beside_a_large_mean(tidlctl, model, flags, values, last, head):
    source, weights = classifier(model, -100, last, head)
    tidlctl("import", source, *flags)
    frame = np.random.default_rng(2).integers(0, 256, 192, np.uint8)
    wanted, got = (frame / 127.5 - 1) @ weights - 100, values(frame.tobytes())
    if last == "Softmax":
        assert sum(got) == pytest.approx(1, abs=0.001)
    else:
        assert got == pytest.approx(wanted, abs=0.3)
    assert np.std((np.log(got) if last == "Softmax" else got) - wanted) < 0.04


def test_a_small_mean_leaves_the_scores_as_tis_files_give_them(tidlctl, model, flags):
    report = tidlctl.json("import", classifier(model, -3)[0], *flags)
    assert [output["name"] for output in report["outputs"]] == ["y"]


def test_diff_and_eval_follow_scores_whose_mean_is_apart(tidlctl, model, flags, package, photos):
    source, _ = classifier(model, -100)
    report = tidlctl.json("import", source, *flags)
    assert [output["name"] for output in report["outputs"]] == ["y/centred", "y/mean_score"]
    tidlctl("diff", source, package, "--input", photos, "--strict")
    assert "16 of 16" in tidlctl("eval", package, photos, "--against", source).stdout
    other, _ = classifier(model, -130)
    fault = tidlctl.json("diff", other, package, "--input", photos)["first_fault"]
    assert fault["name"] == "scores/mean_score"


def test_the_mean_of_values_that_are_no_scores_is_judged(tidlctl, model, flags, tmp_path):
    text = "g (float[1,3,8,8] x) => (float[1,12] y) { f = Flatten(x)\n y = Gemm(f, w, b) }"
    source = model(text, w=np.full((192, 12), 0.5), b=np.arange(50.0, 62))
    np.repeat(np.uint8(range(0, 256, 16)), 192).tofile(tmp_path / "greys.y")
    refusal = tidlctl("import", source, *flags, "--validate", tmp_path / "greys.y", status=1)
    assert "y/mean_score" in refusal.stderr
