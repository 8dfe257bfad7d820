"""Whole ONNX files: inputs, constants, quantised models, storage, and what is refused."""

import json

import numpy as np
import pytest
from float_graph import (
    Graph,
    assert_agrees,
    assert_agrees_with_onnxruntime,
    refusal,
    run_onnxruntime,
)
from onnx import TensorProto, helper
from onnx_net import END, Net, nchw


def test_channels_last_input_becomes_planes(save):
    net = Net(shape=("N", 9, 8, 3))
    model = net.model(net.conv(nchw(net, net.Sub("x", net.random(3))), 3))
    graph = Graph(save(model))
    assert (graph.inputs, graph.types) == ({"x": (3, 9, 8)}, ["Affine", "Convolution"])
    assert_agrees_with_onnxruntime(graph, model, graph.noise())


OUTSIDE = {
    "cubic": (lambda n, x: n.enlarge(x, 2, 2, "cubic"), (6, 22, 28)),
    "a constant for each column": (lambda n, x: n.Add(x, n.random(14)), (6, 11, 14)),
    "softmax of each pixel": (lambda n, x: n.Softmax(x, axis=1), (6, 11, 14)),
    "rows joined": (lambda n, x: n.Concat(x, x, axis=2), (6, 22, 14)),
    "transposed": (lambda n, x: n.Transpose(x, perm=[0, 1, 3, 2]), (6, 14, 11)),
    "mirrored border": (lambda n, x: n.Pad(x, [0, 0, 1, 0] * 2, mode="reflect"), (6, 13, 14)),
    "dilated pooling": (
        lambda n, x: n.MaxPool(x, kernel_shape=[2, 2], dilations=[2, 2]),
        (6, 9, 12),
    ),
    "rounding": (lambda n, x: n.Cast(x, to=TensorProto.INT32), (6, 11, 14)),
    "training": (lambda n, x: n.Dropout(x, 0.5, True), (6, 11, 14)),
}


@pytest.mark.parametrize("name", OUTSIDE)
def test_what_cannot_come_before_heavy_layers_is_named_with_its_shape(save, name):
    build, shape = OUTSIDE[name]
    net = Net()
    culprit = build(net, net.conv("x", outputs=6, pads=[1] * 4))
    graph = Graph(save(net.model(net.conv(culprit, outputs=1300))))
    assert graph.unsupported == [culprit.split(":")[0]]
    assert graph.shapes[culprit] == shape
    assert "Conv0:0" in graph.advised_cut


def test_all_unsupported_layers_are_named_even_after_unknown_shapes(save):
    net = Net()
    first, second = net.conv("x"), net.conv("x")
    strange = net.Mystery(first, domain="org.example")
    path = save(net.model(net.Hardmax(net.Add(net.conv(net.Sigmoid(strange)), second))))
    graph = Graph(path)
    assert graph.unsupported == ["Mystery2", "Hardmax6"]
    assert graph.importable().types == ["Convolution", "Convolution"]
    message = refusal(path, "--input", path)
    assert "Mystery2 (Mystery): there is no such layer; Hardmax6 (Hardmax): " in message
    assert "--outputs Conv0:0,Conv1:0" in message
    assert "nearest name is 'Conv1:0'" in refusal(path, "--outputs", "conv1:")


def test_advice_says_how_much_of_the_work_it_keeps(save):
    net = Net()
    first = net.conv("x", outputs=6, pads=[1] * 4)
    path = save(net.model(net.conv(net.Hardmax(first), outputs=18, pads=[1] * 4)))
    assert "which is 25% of the work, add --outputs Conv0:0" in refusal(path, "--input", path)


def test_network_of_ti_layers_has_no_tail(save):
    net = Net()
    assert Graph(save(net.model(net.Softmax(net.dense(net.Flatten("x"), 924))))).tail == []


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"sharpness": 2}, "attribute 'sharpness' is not read"),
        ({"strides": [2.0, 2.0]}, "attribute 'strides' is not read"),
        ({"auto_pad": "SAME"}, "auto_pad 'SAME' is not known"),
    ],
)
def test_attribute_that_is_not_read_is_an_error(save, attributes, words):
    net = Net()
    assert words in refusal(save(net.model(net.conv("x", **attributes))))


CONSTANTS = {
    "bool": lambda n: n.Cast([0.5, 0.0, -2.0], to=TensorProto.BOOL),
    "int8": lambda n: n.Cast([200, -129, 5], to=TensorProto.INT8),
    "float16": lambda n: n.Cast([0.1, 2049.0, 1e-7], to=TensorProto.FLOAT16),
    "above 2^24": lambda n: n.Sub([2**24 + 1, 2**53 + 3, END], [2**24, 2**53, END - 7]),
    "division": lambda n: n.Div([7, -7, 2**60 - 1], [2, 2, 2**60]),
    "remainders": lambda n: n.Add(n.Mod([7, -7, 7], [3, 3, -3]), n.Mod([-7] * 3, [4], fmod=1)),
    "wrapping": lambda n: n.Add(np.uint8([200, 1, 255]), np.uint8([100, 2, 1])),
    "crossed clip": lambda n: n.Clip([-3.0, 0.0, 3.0], 2.0, 1.0),
    "product": lambda n: n.Sub(n.ReduceProd([4097, 4097]), [4097**2 - 1, 4097**2, 0]),
}


@pytest.mark.parametrize("name", CONSTANTS)
def test_constants_keep_their_types(save, name):
    net = Net(18, (1, 3))
    model = net.model(net.Add("x", net.Cast(CONSTANTS[name](net), to=TensorProto.FLOAT)))
    graph, zeros = Graph(save(model)), np.zeros((1, 3), np.float32)
    (ours,) = graph.run(zeros).values()
    (theirs,) = run_onnxruntime(model, zeros, graph.outputs).values()
    assert np.array_equal(ours.ravel(), theirs.ravel())


@pytest.mark.parametrize("channels_last", [False, True])
def test_picture_without_a_batch(save, channels_last):
    net = Net(shape=(9, 8, 3) if channels_last else (3, 9, 8))
    batch = net.Unsqueeze(net.Div("x", 255.0), [0])
    model = net.model(net.conv(nchw(net, batch) if channels_last else batch, 3))
    graph = Graph(save(model))
    assert (graph.inputs, graph.types) == ({"x": (3, 9, 8)}, ["Affine", "Convolution"])
    assert_agrees_with_onnxruntime(graph, model, graph.noise())


def test_qdq_model_becomes_real_and_keeps_the_relu_in_its_range(save):
    net = Net()

    def stored(x, scale, zero):
        return net.DequantizeLinear(net.QuantizeLinear(x, scale, zero), scale, zero)

    integers = net.rng.integers(-127, 128, (5, 6, 3, 3), np.int8)
    weights = net.DequantizeLinear(integers, net.rng.uniform(0.001, 0.002, 5), axis=0)
    rectified = stored(net.Conv(stored("x", 0.04, np.int8(0)), weights), 0.021, np.uint8(0))
    trained = net.random(4, 5, 1, 1)  # as training with quantisation leaves its weights
    model = net.model(
        stored(net.Conv(rectified, stored(trained, 0.1, np.int8(0))), 0.21, np.int8(3))
    )
    graph = Graph(save(model))
    assert (graph.types, graph.tail) == (["Convolution", "Activation", "Convolution"], [])
    ranges = [node["outputs"][0]["range"] for node in graph.nodes]
    assert np.allclose(ranges, [[-5.12, 5.08], [0, 0], [0, 5.355], [-27.51, 26.04]])
    (ours,) = graph.run(graph.noise()).values()
    assert_agrees(ours, *run_onnxruntime(model, graph.noise(), graph.outputs).values(), 0.02)


@pytest.mark.parametrize(("width", "zero"), [(1, 0), (3, 0), (6, 0), (2, 128)])
def test_qdq_range_with_round_ends_is_a_clip(save, width, zero):
    net = Net()
    stored = (width / 255, np.uint8(zero))
    x = net.Conv("x", net.random(5, 6, 3, 3) * 8)
    model = net.model(net.DequantizeLinear(net.QuantizeLinear(x, *stored), *stored))
    graph = Graph(save(model))
    (ours,) = graph.run(graph.noise()).values()
    assert_agrees(ours, *run_onnxruntime(model, graph.noise(), graph.outputs).values(), 0.02)


@pytest.mark.parametrize(
    ("low", "high", "refused"),
    [(-1, 9.37, True), (-9.37, 2.5, True), (-1.23, 9.37, False), (-1, 0.937, False)],
)
def test_a_clip_that_shows_at_one_end_is_refused(save, tidlctl, tmp_path, low, high, refused):
    """The values reach 8 either way. An end that is not round, or two, were badly measured."""
    net = Net(shape=(1, 3, 8, 8))
    step = (high - low) / 255
    stored = (step, np.uint8(round(-low / step)))
    x = net.Conv("x", np.full((4, 3, 1, 1), 8 / 3))
    x = net.DequantizeLinear(net.QuantizeLinear(x, *stored), *stored)
    net.rng.integers(0, 256, (20, 3, 8, 8), np.uint8).tofile(tmp_path / "frames.y")
    words = ["import", save(net.model(net.conv(x, 4))), "-o", tmp_path / "net"]
    words += ["--preset", "centred", "--calibrate", tmp_path / "frames.y"]
    assert ("removed a Clip" in tidlctl(*words, status=int(refused)).stderr) == refused
    tidlctl(*words, "--force")


def test_made_up_views_do_not_show_a_clip(save, tidlctl, tmp_path):
    """Dim pictures stay within the stored range. Their brightened views pass its round end."""
    net = Net(shape=(1, 3, 8, 8))
    stored = (1.5 / 254.7, np.uint8(0))
    x = net.Conv("x", np.full((4, 3, 1, 1), 2.0))
    x = net.DequantizeLinear(net.QuantizeLinear(x, *stored), *stored)
    net.rng.integers(0, 60, (20, 3, 8, 8), np.uint8).tofile(tmp_path / "frames.y")
    words = ["import", save(net.model(net.conv(x, 4))), "-o", tmp_path / "net"]
    assert (
        "are dull"
        in tidlctl(*words, "--preset", "unit", "--calibrate", tmp_path / "frames.y").stdout
    )


def test_integers_may_be_moved_between_quantisers(save):
    net = Net()
    integers = net.MaxPool(
        net.QuantizeLinear("x", 0.04, np.int8(0)), kernel_shape=[3, 3], strides=[2, 2]
    )
    model = net.model(net.conv(net.DequantizeLinear(integers, 0.04, np.int8(0))))
    graph = Graph(save(model))
    assert (graph.types, graph.tail) == (["Pooling", "Convolution"], [])
    (ours,) = graph.run(graph.noise()).values()
    assert_agrees(ours, *run_onnxruntime(model, graph.noise(), graph.outputs).values(), 0.02)


def test_several_inputs(save):
    net = Net()
    model = net.model(net.Add(net.conv("x", outputs=2, kernel=(1, 1)), "other"))
    model.graph.input.append(helper.make_tensor_value_info("other", 1, (1, 2, 11, 14)))
    graph = Graph(save(model))
    assert graph.inputs == {"x": (6, 11, 14), "other": (2, 11, 14)}
    first, second = (graph.run(np.r_[np.ones(924), np.full(308, k)]) for k in (0, 3))
    assert np.allclose(second["Add1:0"] - first["Add1:0"], 3, atol=1e-5)


def test_labels_and_scale_of_a_yolo_export(save):
    net = Net()
    model = net.model(net.conv("x"))
    helper.set_model_props(model, {"author": "Ultralytics", "names": str({0: "a, b", 1: "it's"})})
    description = Graph(save(model)).description
    assert (description["labels"], description["normalisation"]) == (["a, b", "it's"], [0, 1 / 255])


@pytest.mark.parametrize(("task", "fit"), [("detect", "letterbox"), ("classify", "cover")])
def test_a_yolo_export_needs_no_preset(save, tidlctl, tmp_path, task, fit):
    net = Net(shape=(1, 3, 8, 8))
    model = net.model(net.conv("x", 3))
    helper.set_model_props(model, {"author": "Ultralytics", "task": task})
    net.rng.integers(0, 256, (20, 3, 8, 8), np.uint8).tofile(tmp_path / "frames.y")
    tidlctl("import", save(model), "-o", tmp_path / "net", "--calibrate", tmp_path / "frames.y")
    preprocess = json.loads((tmp_path / "net/model.json").read_text())["preprocess"]
    assert (preprocess["fit"], preprocess.get("pad", 0)) == (fit, 114 if task == "detect" else 0)


def test_open_size_needs_the_option(save):
    net = Net(shape=("N", 6, "H", "W"))
    model = net.model(net.conv("x"))
    assert "--size WxH" in refusal(save(model))
    graph = Graph(save(model), "--width", 9, "--height", 5)
    assert graph.inputs == {"x": (6, 5, 9)}
    assert_agrees_with_onnxruntime(graph, model, graph.noise())


def test_batch_that_is_measured_is_not_divided_again(save):
    net = Net(shape=(2, 6, 11, 14))
    groups = net.Mul([2], net.Gather(net.Shape("x"), [0]))
    grouped = net.Reshape("x", net.Concat(groups, [-1], axis=0))
    graph = Graph(save(net.model(net.Reshape(net.Softmax(grouped), net.Shape("x")))))
    (ours,) = graph.run(graph.noise()).values()
    assert ours.reshape(2, -1).sum(1) == pytest.approx([1, 1], abs=1e-4)


def test_batch_written_into_a_reshape_becomes_one(save):
    net = Net(shape=(8, 6, 11, 14))
    path = save(net.model(net.dense(net.Reshape("x", [8, 924]), 924)))
    assert list(Graph(path).outputs.values()) == [(7, 1, 1)]
    assert "another input size" in refusal(path, "--width", 20, "--height", 20)


@pytest.mark.parametrize("kind", ["FLOAT16", "DOUBLE", "FLOAT", "INT8", "INT64"])
@pytest.mark.parametrize("raw", [False, True])
def test_number_formats(save, kind, raw):
    code = getattr(TensorProto, kind)
    values = np.array([-100, 6e-8, 3.25, -0.1, 0, 127]).astype(
        helper.tensor_dtype_to_np_dtype(code)
    )
    net = Net()
    net.constants.append(
        helper.make_tensor("k", code, [6, 1, 1], values.tobytes() if raw else values, raw)
    )
    graph = Graph(save(net.model(net.Mul("x", net.Cast("k", to=TensorProto.FLOAT)))))
    (out,) = graph.run(np.ones((1, 6, 11, 14))).values()
    assert np.array_equal(out[:, 0, 0], values.astype(np.float32))


def test_external_data(save, tmp_path):
    net = Net()
    output = net.conv("x")
    inside = Graph(save(net.model(output)))
    expected = inside.run(inside.noise())[output]
    path = save(
        net.model(output), save_as_external_data=True, location="net.data", size_threshold=0
    )
    assert_agrees(Graph(path).run(inside.noise())[output], expected, 0)

    data = tmp_path / "net.data"
    data.write_bytes(data.read_bytes()[:-1])
    assert "net.data ends at byte" in refusal(path)
    data.unlink()
    assert "net.data" in refusal(path)
    path.write_bytes(path.read_bytes().replace(b"net.data", b"../other"))
    assert "not in the model's folder" in refusal(path)


def test_files_that_are_no_model_say_what_they_are(save, tmp_path):
    net = Net(opset=6)
    assert "opset 6" in refusal(save(net.model(net.Relu("x"))))
    net = Net()
    assert "not numbers" in refusal(save(net.model(net.Mul("x", np.nan))))
    path = tmp_path / "net.onnx"
    whole = path.read_bytes()
    for content, words in (
        (whole[: len(whole) // 2], "cut short"),
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"PK\x03\x04....", "PyTorch checkpoint"),
    ):
        path.write_bytes(content)
        assert words in refusal(path)


def test_content_decides_over_the_name(save, tmp_path):
    net = Net()
    assert Graph(save(net.model(net.Relu("x"))).rename(tmp_path / "net.prototxt")).types == [
        "Activation"
    ]
