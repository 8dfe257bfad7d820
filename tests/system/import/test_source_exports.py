"""ONNX models as quantisers and detectors' exporters write them."""

import json

import numpy as np
import onnx
import pytest
from float_graph import Graph, assert_agrees, refusal, run_onnxruntime
from harness import run
from onnx import TensorProto, helper
from onnx_net import Net
from onnxruntime import quantization

CELLS, CLASSES = 20 * 20, 3


def saved(model, path):
    onnx.save(onnx.shape_inference.infer_shapes(model), path)
    return path


def network_of_many_operators():
    net = Net(13, (1, 6, 12, 12))

    def conv(x, inputs):
        return net.Conv(x, net.random(6, inputs, 3, 3) / 6, net.random(6), pads=[1] * 4)

    a = net.MaxPool(net.Relu(conv("x", 6)), kernel_shape=[2, 2], strides=[2, 2])
    b = conv(a, 6)
    left, right = net.Split(net.Add(net.Mul(b, net.Sigmoid(b)), a), axis=1, count=2)
    joined = net.Concat(right, net.LeakyRelu(left), a, axis=1)
    padded = net.Pad(net.enlarge(joined, 2, 2), [0, 0, 1, 0, 0, 0, 1, 0])
    pooled = net.AveragePool(conv(padded, 12), kernel_shape=[7, 6], strides=[7, 6])
    hidden = net.Relu(net.Add(net.MatMul(net.Flatten(pooled), net.random(24, 9)), net.random(9)))
    model = net.model(net.dense(hidden, 9))
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT
    return model


class Frames(quantization.CalibrationDataReader):
    def __init__(self, frames):
        self.frames = iter(frames)

    def get_next(self):
        return next(({"x": frame} for frame in self.frames), None)


@pytest.mark.parametrize("form", ["QOperator", "QDQ", "dynamic"])
def test_each_form_of_onnxruntimes_quantiser_gives_the_float_model(tmp_path, form):
    model, made = network_of_many_operators(), tmp_path / "quantised.onnx"
    source = saved(model, tmp_path / "float.onnx")
    frames = [Graph(source).noise(seed) for seed in range(8)]
    if form == "dynamic":
        quantization.quantize_dynamic(source, made, weight_type=quantization.QuantType.QUInt8)
    else:
        how = {"activation_type": quantization.QuantType.QUInt8, "per_channel": True}
        quantization.quantize_static(
            source, made, Frames(frames), quantization.QuantFormat[form], **how
        )
    kinds = {node.op_type for node in onnx.load(made).graph.node}
    assert {"QOperator": "QLinearConv", "QDQ": "Conv", "dynamic": "ConvInteger"}[form] in kinds
    graph = Graph(made)
    assert (graph.unsupported, graph.tail) == ([], ["input", "reshape"])
    (ours,) = graph.run(frames[0]).values()
    assert_agrees(ours, *run_onnxruntime(model, frames[0], graph.outputs).values(), 0.03)


def test_a_dropped_relu_is_restored_before_integers_are_pooled(tmp_path):
    net, stored = Net(), (0.1, np.uint8(0))
    pooled = net.MaxPool(net.QuantizeLinear(net.conv("x"), *stored), kernel_shape=[2, 2])
    graph = Graph(saved(net.model(net.DequantizeLinear(pooled, *stored)), tmp_path / "net.onnx"))
    (ours,) = graph.run(graph.noise()).values()
    assert ours.min() == 0


DROPPED_BY_QUANTISER = {
    "hard sigmoid in steps": lambda net, x: net.Clip(net.Add(net.Mul(x, 0.2), 0.5), 0.0, 1.0),
    "norm in steps": lambda net, x: net.Relu(net.Add(net.Mul(x, 0.7), 0.3)),
    "average": lambda net, x: net.Relu(net.AveragePool(x, kernel_shape=[2, 2])),
    "clip around zero": lambda net, x: net.Clip(x, -2.0, 2.0),
    "clip above six": lambda net, x: net.Clip(x, 0.0, 8.0),
    "clip to a fraction": lambda net, x: net.Clip(x, 0.0, 2.5),
    "clip between fractions": lambda net, x: net.Clip(x, -1.3, 2.45),
    "clip of a whole width": lambda net, x: net.Clip(x, -1.5, 1.5),
    "wide clip": lambda net, x: net.Clip(net.Mul(x, 40.0), 0.0, 100.0),
}


@pytest.mark.parametrize("form", ["QOperator", "QDQ"])
@pytest.mark.parametrize("case", DROPPED_BY_QUANTISER)
def test_what_the_quantiser_leaves_to_a_range_is_restored(tmp_path, case, form):
    net, made = Net(13), tmp_path / "quantised.onnx"
    model = net.model(DROPPED_BY_QUANTISER[case](net, net.Conv("x", net.random(5, 6, 3, 3))))
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT
    source = saved(model, tmp_path / "float.onnx")
    frames = [Graph(source).noise(seed) for seed in range(2)]
    how = {"activation_type": quantization.QuantType.QUInt8}
    quantization.quantize_static(
        source, made, Frames(frames), quantization.QuantFormat[form], **how
    )
    assert not {"Relu", "Clip"} & {node.op_type for node in onnx.load(made).graph.node}
    graph = Graph(made)
    (ours,) = graph.run(frames[0]).values()
    assert_agrees(ours, *run_onnxruntime(model, frames[0], graph.outputs).values(), 0.05)


def candidates(net):
    """Centres and sizes, corners, and scores, as 1 x CELLS x columns."""
    head = net.Conv("x", net.random(4 + CLASSES, 3, 4, 4) / 4, strides=[4, 4])
    rows = net.Transpose(net.Sigmoid(net.Reshape(head, [1, -1, CELLS])), perm=[0, 2, 1])
    shifts, sizes, scores, _ = net.Split(rows, [2, 2, CLASSES, 0], axis=2, count=4)
    centres = net.Mul(net.Add(shifts, np.indices((20, 20))[::-1].reshape(2, -1).T * 1.0), 4.0)
    halves = net.Mul(sizes, 3.0)
    corners = net.Concat(net.Sub(centres, halves), net.Add(centres, halves), axis=2)
    return net.Concat(centres, net.Mul(halves, 2.0), axis=2), corners, scores


def suppress(net, boxes, scores, **how):
    classes_first = net.Transpose(scores, perm=[0, 2, 1])
    kept = net.NonMaxSuppression(boxes, classes_first, [100], [0.3], [0.25], **how)
    return net.Gather(kept, 2, axis=1)


def plainly(net, centres, corners, scores):
    return net.Gather(corners, suppress(net, corners, scores), axis=1)


def by_centres(net, centres, corners, scores):
    return net.Gather(centres, suppress(net, centres, scores, center_point_box=1), axis=1)


def with_classes_moved_apart(net, centres, corners, scores):
    offsets = net.Mul(net.Cast(net.ArgMax(scores, axis=2), to=TensorProto.FLOAT), 640.0)
    kept = suppress(net, net.Add(corners, offsets), net.ReduceMax(scores, axes=[2]))
    return net.Gather(corners, kept, axis=1)


def after_a_mask(net, centres, corners, scores):
    best = net.Gather(net.ReduceMax(scores, axes=[2], keepdims=0), 0)
    places = net.Transpose(net.NonZero(net.Greater(best, 0.25)))
    boxes, best = net.GatherND(net.Gather(corners, 0), places), net.GatherND(best, places)
    kept = suppress(net, net.Unsqueeze(boxes, [0]), net.Reshape(best, [1, -1, 1]))
    return net.Gather(boxes, kept)


def the_best_few(net, centres, corners, scores):
    _, places = net.TopK(net.ReduceMax(scores, axes=[2], keepdims=0), [30], count=2)
    return net.GatherElements(corners, net.Tile(net.Unsqueeze(places, [2]), [1, 1, 4]), axis=1)


def scaled_by_a_second_input(net, centres, corners, scores):
    return plainly(net, centres, net.Div(corners, "scale"), scores)


@pytest.mark.parametrize(
    "choose",
    [
        plainly,
        by_centres,
        with_classes_moved_apart,
        after_a_mask,
        the_best_few,
        scaled_by_a_second_input,
    ],
)
def test_a_detector_that_chooses_its_boxes_ends_at_the_candidates(tmp_path, choose):
    net = Net(13, (1, 3, 80, 80))
    _, corners, scores = made = candidates(net)
    before = net.model([scores, corners])
    model = net.model(choose(net, *made))
    model.graph.input.append(helper.make_tensor_value_info("scale", TensorProto.FLOAT, (1, 4)))
    onnx.save(model, tmp_path / "net.onnx")
    graph = Graph(tmp_path / "net.onnx")
    assert graph.outputs == {"scores": (1, CELLS, CLASSES), "boxes": (1, CELLS, 4)}
    assert "chooses its boxes" in graph.warnings[0]
    theirs = run_onnxruntime(before, graph.noise(), [scores, corners])
    for ours, expected in zip(graph.run(graph.noise()).values(), theirs.values()):
        assert_agrees(ours, expected)


def test_its_package_suppresses_at_the_models_overlap(tmp_path):
    net = Net(13, (1, 3, 80, 80))
    onnx.save(net.model(plainly(net, *candidates(net))), tmp_path / "net.onnx")
    net.rng.integers(0, 256, (20, 3, 80, 80), np.uint8).tofile(tmp_path / "frames.y")
    flags = ["--preset", "centred", "--calibrate", tmp_path / "frames.y"]
    run("tidlctl", "import", tmp_path / "net.onnx", "-o", tmp_path / "net", *flags)
    decode = json.loads((tmp_path / "net/model.json").read_text())["decode"]
    assert decode == {"name": "corners", "overlap": pytest.approx(0.3)}


def test_attention_is_called_so(tmp_path):
    net = Net()
    rows = net.Reshape(net.conv("x", outputs=6, pads=[1] * 4), [1, 6, -1])
    shares = net.Softmax(net.MatMul(net.Transpose(rows, perm=[0, 2, 1]), rows))
    mixed = net.Reshape(net.MatMul(rows, shares), [1, 6, 11, 14])
    onnx.save(net.model(net.conv(mixed, outputs=1300)), tmp_path / "net.onnx")
    assert "this is attention" in refusal(tmp_path / "net.onnx", "--input", tmp_path / "net.onnx")


def test_a_second_stage_is_not_dropped(tmp_path):
    net = Net(13, (1, 3, 80, 80))
    chosen = net.Reshape(plainly(net, *candidates(net)), [-1, 4])
    onnx.save(net.model(net.dense(chosen, 4)), tmp_path / "net.onnx")
    assert "--outputs" in refusal(tmp_path / "net.onnx", "--input", tmp_path / "net.onnx")


def classes_beside_one_score(net, centres, corners, scores):
    best = net.Mul(net.ReduceMax(scores, axes=[2]), net.Sigmoid(net.ReduceMax(centres, axes=[2])))
    kept = suppress(net, corners, best)
    classes = net.Cast(net.ArgMax(scores, axis=2), to=TensorProto.FLOAT)
    return net.Concat(net.Gather(corners, kept, axis=1), net.Gather(classes, kept, axis=1), axis=2)


def decoded_after_choosing(net, centres, corners, scores):
    _, places = net.TopK(net.ReduceMax(scores, axes=[0, 2], keepdims=0), [30], count=2)
    anchors = net.Gather(net.random(1, CELLS, 4), places, axis=1)
    return net.Add(net.Gather(corners, places, axis=1), anchors)


@pytest.mark.parametrize("choose", [classes_beside_one_score, decoded_after_choosing])
def test_candidates_that_lack_classes_or_anchors_are_no_end(tmp_path, choose):
    net = Net(13, (1, 3, 80, 80))
    onnx.save(net.model(choose(net, *candidates(net))), tmp_path / "net.onnx")
    assert "--outputs" in refusal(tmp_path / "net.onnx", "--input", tmp_path / "net.onnx")
