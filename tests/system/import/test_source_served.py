"""What the front ends decide, seen in the answers: imported, loaded and run in 8 bits."""

import json

import numpy as np
import onnx
import pytest
from caffe_net import caffemodel, conv, layer
from float_graph import assert_agrees, run_onnxruntime
from onnx_net import Net
from PIL import Image
from tensors import elements, noise, real_values

SHAPE = (1, 3, 12, 16)


@pytest.fixture
def serve(tmp_path, ctl, client):
    """serve(net, outputs) imports and loads it. That gives infer(pixels), and the format."""

    def start(net, outputs):
        (tmp_path / "pictures").mkdir()
        for seed in range(1, 21):
            Image.fromarray(noise(SHAPE, seed)[0].transpose(1, 2, 0)).save(
                tmp_path / f"pictures/{seed}.ppm"
            )
        model, package = net.model(outputs), tmp_path / "net"
        onnx.save(model, tmp_path / "net.onnx")
        normalisation = ("--mean", 128, "--scale", "1/64")
        calibration = ("--calibrate", tmp_path / "pictures")
        ctl("import", tmp_path / "net.onnx", "-o", package, *normalisation, *calibration)
        ctl("load", "net", package)

        def infer(pixels):
            outputs = client.infer("net", pixels.tobytes())["outputs"]
            ours = {each["name"]: elements(each).reshape(each["shape"]) for each in outputs}
            theirs = run_onnxruntime(model, (pixels.astype(np.float32) - 128) / 64, ours)
            return [(ours[name], theirs[name]) for name in ours]

        return infer, json.loads((package / "model.json").read_text())["format"]

    return start


def test_output_that_mixes_pixels_and_scores_keeps_both(serve):
    net = Net(shape=SHAPE)
    boxes = net.Mul(net.conv("x", 3, 4), 100.0)
    joined = net.Concat(boxes, net.Sigmoid(net.Div(net.conv("x", 3, 2), 4.0)), axis=1)
    infer, _ = serve(net, net.Transpose(net.Reshape(joined, [1, 6, -1]), perm=[0, 2, 1]))
    ((ours, theirs),) = infer(noise(SHAPE, 1))
    assert ours.shape == theirs.shape == (1, 140, 6)
    assert_agrees(ours[..., :4], theirs[..., :4], 0.03)
    assert_agrees(ours[..., 4:], theirs[..., 4:], 0.03)


@pytest.mark.parametrize(("last", "winner", "package_format"), [(0, 0, 2), (1, 2, 1)])
def test_tie_goes_where_the_source_sends_it(serve, last, winner, package_format):
    net = Net(shape=SHAPE)
    infer, written = serve(net, net.ArgMax(net.Relu("x"), axis=1, select_last_index=last))
    pixels = np.broadcast_to(np.uint8([20, 90, 50])[:, None, None], SHAPE)
    ((ours, theirs),) = infer(pixels)
    assert set(ours.ravel()) == set(theirs.ravel()) == {winner}
    assert written == package_format


@pytest.mark.parametrize("bounds", [(-1e4, 1e4), (0.0, 1e6), (-1e4, np.inf), (-50.0, 0.5)])
def test_bounds_that_are_never_reached_cost_nothing(serve, bounds):
    net = Net(shape=SHAPE)
    infer, _ = serve(net, net.conv(net.Clip(net.conv("x", 3, 6), *bounds)))
    assert_agrees(*infer(noise(SHAPE, 1))[0], 0.03)


def test_every_extended_layer_in_one_network(serve):
    net = Net(shape=SHAPE)
    halves = [net.Slice("x", [i, i], [99, 99], [2, 3], [2, 2]) for i in (0, 1)]
    x = net.conv(net.Concat(*halves, axis=1), 6, 6, pads=[1] * 4)
    x = net.Mul(x, net.Sigmoid(x))
    x = net.Mul(x, net.HardSigmoid(net.GlobalAveragePool(x)))
    x = net.conv(net.enlarge(x, 2.5, 2, "linear"), 6, 6)
    infer, written = serve(net, net.conv(net.LpNormalization(x, axis=1)))
    ((ours, theirs),) = infer(noise(SHAPE, 1))
    assert (ours.shape, written) == (theirs.shape, 2)
    assert np.std(ours - theirs) < 0.1 * np.std(theirs)


def test_values_that_fade_away_as_in_an_untrained_network(serve):
    net = Net(shape=SHAPE)
    x = "x"
    for inputs in (3, 6, 6):
        x = net.Conv(x, net.random(6, inputs, 1, 1) * 1e-6)
        x = net.Mul(x, net.Sigmoid(x))
    infer, _ = serve(net, net.Conv(x, net.random(4, 6, 1, 1)))
    assert_agrees(*infer(noise(SHAPE, 1))[0], 0.05)


@pytest.mark.parametrize("size", [1e-9, 1e6])
def test_output_that_no_q_can_hold_keeps_its_values(serve, size):
    net = Net(shape=SHAPE)
    infer, _ = serve(net, net.Conv("x", net.random(4, 3, 1, 1) * size))
    ((ours, theirs),) = infer(noise(SHAPE, 1))
    assert_agrees(ours / size, theirs / size, 0.03)


def test_vector_is_not_judged_on_made_up_pictures(tmp_path, ctl, client):
    net = Net(shape=(1, 2))
    onnx.save(net.model(net.Mul("x", 300.0)), tmp_path / "net.onnx")
    (tmp_path / "frames.y").write_bytes(bytes([0, 1, 2, 1] * 10))
    flags = ("--preset", "none", "--calibrate", tmp_path / "frames.y")
    ctl("import", tmp_path / "net.onnx", "-o", tmp_path / "net", *flags)
    ctl("load", "net", tmp_path / "net")
    (out,) = client.infer("net", b"\1\2")["outputs"]
    assert real_values(out) == pytest.approx([300, 600], rel=0.03)


def test_clipped_priors_reach_the_daemon(tmp_path, ctl, client):
    """The one prior passes the picture's top and left."""
    text = 'input: "data" input_shape { dim: 1 dim: 3 dim: 10 dim: 10 }\n'
    order = "permute_param { order: [0, 2, 3, 1] }"
    for name, count in (("loc", 4), ("conf", 2)):
        text += conv(name, "data", f"num_output: {count} kernel_size: 10")
        text += layer(f"{name}p", "Permute", name, order) + layer(f"{name}f", "Flatten", f"{name}p")
    text += layer("soft", "Softmax", "conff")
    priors = "prior_box_param { min_size: 6 offset: 0.1 clip: true }"
    text += layer("prior", "PriorBox", "loc data", priors)
    settings = "detection_output_param { num_classes: 2 code_type: CENTER_SIZE keep_top_k: 1 }"
    text += layer("out", "DetectionOutput", "locf soft prior", settings)
    # An offset of 1 moves the box by a tenth of the clipped prior's width, which is 0.4.
    weights = {
        "loc": [np.zeros((4, 3, 10, 10)), [1, 0, 0, 0]],
        "conf": [np.zeros((2, 3, 10, 10)), [0, 3]],
    }
    (tmp_path / "net.prototxt").write_text(text)
    (tmp_path / "net.caffemodel").write_bytes(caffemodel(weights))
    frames = np.random.default_rng(1).bytes(20 * 300)
    (tmp_path / "frames.y").write_bytes(frames)
    flags = ("--preset", "none", "--calibrate", tmp_path / "frames.y")
    ctl("import", tmp_path / "net.prototxt", "-o", tmp_path / "net", *flags)
    ctl("load", "net", tmp_path / "net")
    row = elements(client.infer("net", frames[:300])["outputs"][0])
    assert row[3:] == pytest.approx([0.04, 0, 0.44, 0.4], abs=0.005)


@pytest.mark.parametrize(("names", "labels"), [("a", ["background", "a"]), ("abc", None)])
def test_a_models_own_labels_are_completed_or_left_out(tmp_path, ctl, names, labels):
    net = Net(shape=SHAPE)
    model = net.model(net.Sigmoid(net.conv("x", 3, 1)))
    onnx.helper.set_model_props(model, {"names": str(dict(enumerate(names)))})
    onnx.save(model, tmp_path / "net.onnx")
    np.random.default_rng(1).integers(0, 256, (20, *SHAPE), np.uint8).tofile(tmp_path / "frames.y")
    flags = ("--preset", "unit", "--decode", "mask", "--calibrate", tmp_path / "frames.y")
    report = ctl("import", tmp_path / "net.onnx", "-o", tmp_path / "net", *flags)
    assert json.loads((tmp_path / "net/model.json").read_text()).get("labels") == labels
    assert ("are left out" in report.stderr) == (labels is None)
