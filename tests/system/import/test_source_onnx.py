"""ONNX operators one by one, in models made here, against ONNX Runtime."""

import json

import numpy as np
import onnx
import pytest
from float_graph import (
    Graph,
    assert_agrees,
    assert_agrees_with_onnxruntime,
    refusal,
    run_onnxruntime,
)
from onnx import TensorProto, helper
from onnx_net import Net

OPSETS = (7, 9, 10, 11, 13, 18)
END = 2**63 - 1


@pytest.fixture
def save(tmp_path):
    def write(model, **options):
        onnx.save(model, tmp_path / "net.onnx", **options)
        return tmp_path / "net.onnx"

    return write


def flatten_by_shape(n, x):
    batch = n.moved("Unsqueeze", 13, n.Gather(n.Shape(x), 0), axes=[0])
    return n.Reshape(x, n.Concat(batch, n.Div(n.Mul([3], [-1]), [2]), axis=0))


def nhwc(n, x):
    return n.Transpose(x, perm=[0, 2, 3, 1])


def nchw(n, x):
    return n.Transpose(x, perm=[0, 3, 1, 2])


def pad(n, x, *pads):
    return n.moved("Pad", 11, x, pads=[0, 0, *pads[:2], 0, 0, *pads[2:]])


def silu(n, x):
    return n.Mul(x, n.Sigmoid(x))


def spelt_hard_swish(n, x):
    return n.Div(n.Mul(x, n.moved("Clip", 11, n.Add(x, 3.0), min=0.0, max=6.0)), 6.0)


def excite(n, x):
    return n.Mul(n.HardSigmoid(n.GlobalAveragePool(x)), x)


def over_channels(n, vector):
    row = n.conv(n.Reshape(vector, [1, 1, 6]), 1, 1, kernel=(3,), pads=[1, 1])
    return n.Reshape(row, [1, 6, 1, 1])


def resized(n, x, mode, coordinates, **more):
    how = {"mode": mode, "coordinate_transformation_mode": coordinates, **more}
    nothing = np.zeros(0, np.float32)
    by_scale = [] if coordinates == "align_corners" else [[nothing, [1.0, 1, 1.7, 0.6]]]
    ways = [[nothing, nothing, [1, 6, 17, 9]], *by_scale]
    return [n.conv(n.Resize(x, *way, **how)) for way in ways]


def decode_boxes(n, x):
    """Like YOLOv8's end: distances as expected values, added to a grid, and joined with scores."""
    sides, scores = n.Split(n.Reshape(n.conv(x, outputs=11), [1, 11, -1]), [8, 3], axis=1, count=2)
    shares = n.Softmax(n.Transpose(n.Reshape(sides, [1, 2, 4, -1]), perm=[0, 2, 1, 3]), axis=1)
    distances = n.Conv(shares, np.arange(4.0).reshape(1, 4, 1, 1))
    pixels = n.Mul(n.Add(n.Reshape(distances, [1, 2, -1]), n.random(1, 2, 108)), 8.0)
    return n.Concat(pixels, n.Sigmoid(scores), axis=1)


def assign_columns(n, x):
    rows = n.Sigmoid(nhwc(n, n.conv(x)))
    positions = np.moveaxis(np.indices((1, 9, 12, 2)), 0, -1) + np.array([0, 0, 0, 2])
    return n.ScatterND(rows, positions, n.Pow(n.Mul(cut(n, rows, [2], [4], [3]), 2.0), 2.0))


def cut(n, x, starts, ends, axes):
    return n.moved("Slice", 10, x, starts=starts, ends=ends, axes=axes)


WINDOW = {"kernel_shape": [3, 3], "strides": [2, 2]}
PADDED = {**WINDOW, "pads": [1, 1, 1, 1]}

# name: (what to build on the input, the nodes that it must become, its first opset)
OPERATORS = {
    "conv": (lambda n, x: n.conv(x, pads=[0, 1, 2, 3], strides=[2, 3]), "Convolution"),
    "conv dilated": (
        lambda n, x: n.conv(x, kernel=(3, 2), dilations=[2, 3], strides=[2, 2]),
        "Convolution",
    ),
    "conv depthwise": (lambda n, x: n.conv(x, outputs=12, group=6, pads=[1] * 4), "Convolution"),
    "conv upper": (
        lambda n, x: n.conv(x, kernel=(4, 3), auto_pad="SAME_UPPER", strides=[2, 2]),
        "Convolution",
    ),
    "conv lower": (
        lambda n, x: n.conv(x, kernel=(4, 3), auto_pad="SAME_LOWER", strides=[2, 2]),
        "Convolution",
    ),
    "deconv": (
        lambda n, x: n.ConvTranspose(
            x,
            n.random(6, 4, 3, 4),
            n.random(8),
            group=2,
            strides=[2, 3],
            pads=[1, 0, 0, 2],
            output_padding=[1, 2],
        ),
        "Deconvolution",
    ),
    "deconv same": (
        lambda n, x: n.ConvTranspose(
            x, n.random(6, 2, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER"
        ),
        "Deconvolution",
        11,
    ),
    "deconv to shape": (
        lambda n, x: n.ConvTranspose(
            x, n.random(6, 2, 3, 3), strides=[2, 2], output_shape=[22, 28]
        ),
        "Deconvolution",
        11,
    ),
    "lrn": (lambda n, x: n.LRN(x, size=3, alpha=0.5, beta=0.6, bias=2.0), None),
    "instance norm": (
        lambda n, x: n.conv(n.InstanceNormalization(x, n.random(6), n.random(6)), outputs=1300),
        None,
    ),
    "group norm as PyTorch writes it": (
        lambda n, x: n.conv(
            n.Reshape(
                n.InstanceNormalization(n.Reshape(x, [0, 2, -1]), [1.0, 1.0], [0.0, 0.0]),
                n.Shape(x),
            ),
            outputs=1300,
        ),
        None,
    ),
    "layer norm of pixels": (
        lambda n, x: n.conv(nchw(n, n.LayerNormalization(nhwc(n, x), n.random(6), n.random(6)))),
        "Convolution Normalize Affine Affine Convolution",
        17,
    ),
    "layer norm of a vector": (
        lambda n, x: n.LayerNormalization(n.dense(n.Flatten(x), 924), n.random(7)),
        None,
        17,
    ),
    "max pool": (lambda n, x: n.MaxPool(x, **PADDED), "Pooling"),
    "max pool same": (lambda n, x: n.MaxPool(x, **WINDOW, auto_pad="SAME_UPPER"), "Pooling"),
    "max pool ceil": (lambda n, x: n.MaxPool(x, **PADDED, ceil_mode=1), "Pooling", 10),
    "average": (lambda n, x: n.AveragePool(x, **PADDED), "Pooling"),
    "average with padding": (
        lambda n, x: n.AveragePool(x, **PADDED, count_include_pad=1),
        "Pooling",
    ),
    "average ceil": (lambda n, x: n.AveragePool(x, **PADDED, ceil_mode=1), "Pooling", 10),
    "global": (lambda n, x: [n.GlobalAveragePool(x), n.GlobalMaxPool(x)], "Pooling Pooling"),
    "mean": (lambda n, x: n.moved("ReduceMean", 18, x, {"keepdims": 0}, axes=[2, 3]), "Pooling"),
    "mean of rows": (lambda n, x: n.moved("ReduceMean", 18, x, axes=[2]), "Pooling"),
    "mean twice": (
        lambda n, x: n.moved(
            "ReduceMean",
            18,
            n.moved("ReduceMean", 18, x, {"keepdims": 0}, axes=[3]),
            {"keepdims": 0},
            axes=[2],
        ),
        "Pooling Pooling",
    ),
    "mean of nhwc": (
        lambda n, x: n.moved("ReduceMean", 18, nhwc(n, x), {"keepdims": 0}, axes=[1, 2]),
        "Pooling",
    ),
    "mean of flat planes": (
        lambda n, x: n.moved("ReduceMean", 18, n.Reshape(x, [1, 6, -1]), axes=[2]),
        "Pooling",
    ),
    "gemm": (
        lambda n, x: n.Gemm(n.Flatten(x), n.random(924, 4), n.random(1, 4), alpha=0.5, beta=2.0),
        "Flatten InnerProduct",
    ),
    "matmul": (
        lambda n, x: n.Add(n.MatMul(n.Flatten(x), n.Transpose(n.random(4, 924))), n.random(4)),
        "Flatten InnerProduct Affine",
    ),
    "shape arithmetic": (
        lambda n, x: n.Softmax(n.dense(flatten_by_shape(n, x), 924)),
        "Flatten InnerProduct Softmax",
    ),
    "dense on nhwc": (lambda n, x: n.dense(n.Flatten(nhwc(n, x)), 924), "InnerProduct"),
    "squeeze": (
        lambda n, x: n.dense(n.moved("Squeeze", 13, n.GlobalAveragePool(x), axes=[2, 3]), 6),
        "Pooling InnerProduct",
    ),
    "batch norm": (
        lambda n, x: n.BatchNormalization(x, *n.random(3, 6), n.random(6) ** 2, epsilon=0.01),
        "Affine",
    ),
    "constants": (
        lambda n, x: n.Div(
            n.Sub(0.5, n.Mul(n.Sub(x, n.random(6, 1, 1)), 3.0)), n.random(1, 6, 1, 1)
        ),
        "Affine " * 4,
    ),
    "relu": (
        lambda n, x: [
            n.Relu(x),
            n.LeakyRelu(x, alpha=0.2),
            n.PRelu(x, n.random(6, 1, 1)),
            n.Abs(x),
        ],
        "Activation " * 4,
    ),
    "relu6": (
        lambda n, x: n.moved("Clip", 11, n.Mul(x, 5.0), min=0.0, max=6.0),
        "Affine Activation",
    ),
    "clip": (lambda n, x: n.moved("Clip", 11, x, min=-0.5, max=1.0), "Affine Activation Affine"),
    "min and max": (
        lambda n, x: n.Min(n.Max(x, 0.0), 1.0),
        "Activation Affine Activation Affine",
        9,
    ),
    "hard sigmoid": (lambda n, x: n.HardSigmoid(x, alpha=0.7), "Affine Activation Affine"),
    "hard swish": (lambda n, x: n.HardSwish(x), "Affine Activation Affine Eltwise", 14),
    "eltwise": (
        lambda n, x: n.Max(n.Sum(x, x, n.Mul(x, x)), n.Sub(x, n.Relu(x))),
        "Eltwise Eltwise Activation Affine Eltwise Eltwise",
    ),
    "many summands": (lambda n, x: n.Mean(*[x] * 20), "Eltwise Eltwise Affine"),
    "many parts": (lambda n, x: n.Concat(*[x, n.Neg(x)] * 10, axis=1), "Affine Concat Concat"),
    "pointwise on nhwc": (
        lambda n, x: nchw(n, n.Add(n.Relu(n.Add(nhwc(n, x), n.random(6))), nhwc(n, x))),
        "Affine Activation Eltwise",
    ),
    "pad and conv": (
        lambda n, x: n.conv(pad(n, x, 0, 1, 2, 1), pads=[1, 0, 0, 0], strides=[2, 2]),
        "Convolution",
    ),
    "pad and average": (lambda n, x: n.AveragePool(pad(n, x, 1, 1, 1, 1), **WINDOW), "Pooling"),
    "pad and max": (
        lambda n, x: n.MaxPool(pad(n, n.Relu(x), 0, 0, 1, 1), **WINDOW),
        "Activation Pooling",
    ),
    "negative pad": (lambda n, x: pad(n, x, -1, -2, 0, -3), "Crop"),
    "split": (lambda n, x: n.moved("Split", 13, x, {"count": 2, "axis": 1}, split=[2, 4]), "Slice"),
    "split rows": (
        lambda n, x: n.moved("Split", 13, x, {"count": 2, "axis": 2}, split=[5, 6]),
        "Crop Crop",
    ),
    "slice": (lambda n, x: cut(n, x, [-4], [END], [1]), "Slice"),
    "chunk": (lambda n, x: [cut(n, x, [0], [2], [1]), cut(n, x, [2], [6], [1])], "Slice"),
    "slice a box": (lambda n, x: cut(n, x, [1, 2, 3], [4, -1, 9], [1, 2, 3]), "Slice Crop"),
    "reversed channels": (
        lambda n, x: n.conv(n.Slice(x, [-1], [-END], [1], [-1])),
        "Convolution",
        10,
    ),
    "gather": (lambda n, x: n.Gather(x, [4, 0, 0], axis=1), "Convolution"),
    "shuffle and conv": (lambda n, x: n.conv(n.shuffle(x)), "Convolution"),
    "shuffle and depthwise": (
        lambda n, x: n.conv(n.shuffle(x), outputs=6, group=6),
        "Convolution Convolution",
    ),
    "nothing": (
        lambda n, x: n.Relu(n.Cast(n.Dropout(n.Identity(x), count=2)[0], to=TensorProto.FLOAT)),
        "Activation",
    ),
    "argmax": (
        lambda n, x: n.Cast(n.ArgMax(n.conv(x), axis=1, keepdims=0), to=TensorProto.UINT8),
        "Convolution ArgMax",
    ),
    "argmax of softmax": (
        lambda n, x: n.ArgMax(n.Softmax(n.conv(x), axis=1), axis=1),
        "Convolution ArgMax",
        13,
    ),
    "argmax of nhwc": (
        lambda n, x: n.ArgMax(nhwc(n, n.conv(x)), axis=3, keepdims=0),
        "Convolution ArgMax",
    ),
    "last of equals": (
        lambda n, x: n.ArgMax(n.Relu(x), axis=1, select_last_index=1),
        "Activation ArgMax",
        12,
    ),
    "first of equals": (lambda n, x: n.ArgMax(n.Relu(x), axis=1), "Activation"),
    # Layers that TI's library lacks
    "silu": (lambda n, x: n.conv(silu(n, x)), "Table Convolution"),
    "spelt-out gelu": (
        lambda n, x: n.conv(n.Mul(n.Mul(x, 0.5), n.Add(n.Erf(n.Div(x, 2**0.5)), 1.0))),
        "Table Convolution",
        9,
    ),
    "a function for each channel": (
        lambda n, x: n.conv(n.Mul(n.Tanh(n.Max(x, n.random(6, 1, 1))), n.random(6, 1, 1))),
        "Table Convolution",
        9,
    ),
    "a choice": (lambda n, x: n.conv(n.Where(n.Less(x, 0.0), n.Exp(x), x)), None, 9),
    "hard swish alone stays plain": (
        lambda n, x: n.conv(spelt_hard_swish(n, x)),
        "Affine Activation Eltwise Affine Convolution",
    ),
    "hard swish with excitation": (
        lambda n, x: n.conv(excite(n, spelt_hard_swish(n, x))),
        "Table Pooling Table ChannelProduct Convolution",
    ),
    "expanded gate": (
        lambda n, x: n.conv(n.Mul(x, n.Expand(n.GlobalMaxPool(x), [1, 6, 11, 14]))),
        "Pooling ChannelProduct Convolution",
        8,
    ),
    "gate on nhwc": (
        lambda n, x: n.conv(nchw(n, n.Mul(nhwc(n, x), n.Flatten(n.GlobalMaxPool(x))))),
        "Pooling ChannelProduct Convolution",
    ),
    "gate for each pixel": (
        lambda n, x: n.conv(n.Mul(x, n.moved("ReduceMean", 18, x, axes=[1]))),
        "Convolution Convolution Eltwise Convolution",
    ),
    "gate from a convolution over channels": (
        lambda n, x: n.conv(n.Mul(x, over_channels(n, n.GlobalAveragePool(x)))),
        "Pooling InnerProduct ChannelProduct Convolution",
    ),
    "distant clip": (
        lambda n, x: n.conv(n.moved("Clip", 11, x, min=-1e4, max=1e4)),
        "Table Convolution",
    ),
    **{
        f"{mode} {coordinates}": (
            lambda n, x, how=(mode, coordinates): resized(n, x, *how),
            "Resize Convolution " * (1 if coordinates == "align_corners" else 2),
            11,
        )
        for mode in ("linear", "nearest")
        for coordinates in ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
    },
    "old bilinear": (lambda n, x: n.conv(n.enlarge(x, 2, 3, "linear")), "Resize Convolution"),
    "every other pixel": (
        lambda n, x: n.conv(n.Slice(x, [1, -1], [END, -END], [2, 3], [2, -3])),
        "StridedSlice Convolution",
        10,
    ),
    "zeros that could win": (
        lambda n, x: n.MaxPool(pad(n, x, 1, 1, 1, 1), **WINDOW),
        "StridedSlice Pooling",
    ),
    "unit length": (lambda n, x: n.conv(n.LpNormalization(x, axis=1)), "Normalize Convolution"),
    # The float tail
    "decoded boxes": (decode_boxes, "Convolution", 13),
    "assigned columns": (assign_columns, "Convolution", 11),
    "last resize": (lambda n, x: n.Sigmoid(n.enlarge(n.conv(x), 2, 2, "linear")), "Convolution"),
    "softmax after our layers": (
        lambda n, x: n.Softmax(n.dense(n.Flatten(silu(n, x)), 924)),
        "Table Flatten InnerProduct",
    ),
    "windows after a softmax": (
        lambda n, x: n.AveragePool(
            n.conv(n.Softmax(n.conv(x, outputs=6), axis=1), outputs=4, group=2, **PADDED), **PADDED
        ),
        "Convolution",
    ),
    "enlarge": (lambda n, x: [n.enlarge(x, 4, 4), n.enlarge(x, 3, 2)], "Deconvolution " * 3),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_operator_agrees_with_onnxruntime_in_every_opset(save, name):
    build, types, *first = OPERATORS[name]
    for opset in OPSETS:
        if opset >= max(first, default=0):
            net = Net(opset)
            model = net.model(build(net, "x"))
            graph = Graph(save(model))
            assert types is None or graph.types == types.split(), opset
            assert list(graph.outputs) == [port.name for port in model.graph.output]
            assert_agrees_with_onnxruntime(graph, model, graph.noise())


@pytest.mark.parametrize("seed", range(4))
def test_convolutions_of_random_geometry(save, seed):
    rng = np.random.default_rng(seed)
    net = Net(shape=(1, 12, *rng.integers(9, 40, 2).tolist()))
    outputs = []
    for _ in range(25):
        group = int(rng.choice([1, 2, 3, 12]))
        channels = group * int(rng.integers(1, 15))
        kernel, strides, dilations = (rng.integers(1, top, 2).tolist() for top in (5, 5, 3))
        shared = {"strides": strides, "pads": rng.integers(0, 4, 4).tolist(), "group": group}
        outputs.append(net.conv("x", 12, channels, kernel, dilations=dilations, **shared))
        outputs.append(net.ConvTranspose("x", net.random(12, channels // group, *kernel), **shared))
    graph = Graph(save(net.model(outputs)))
    assert_agrees_with_onnxruntime(graph, net.model(outputs), graph.noise())


def test_doubling_is_the_deconvolution_that_ti_cores_have(save):
    net = Net()
    assert Graph(save(net.model(net.enlarge("x", 2, 2)))).nodes[-1]["window"] == [4, 4, 2, 2]


def test_one_axis_convolution(save):
    net = Net(shape=(1, 6, 20))
    model = net.model(
        net.MaxPool(net.conv("x", kernel=(3,), pads=[2, 1]), kernel_shape=[2], strides=[2])
    )
    graph = Graph(save(model))
    assert_agrees_with_onnxruntime(graph, model, graph.noise())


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
    rectified = stored(net.Conv(stored("x", 0.04, np.int8(0)), weights), 0.02, np.uint8(0))
    trained = net.random(4, 5, 1, 1)  # as training with quantisation leaves its weights
    model = net.model(
        stored(net.Conv(rectified, stored(trained, 0.1, np.int8(0))), 0.2, np.int8(3))
    )
    graph = Graph(save(model))
    assert (graph.types, graph.tail) == (["Convolution", "Activation", "Convolution"], [])
    ranges = [node["outputs"][0]["range"] for node in graph.nodes]
    assert np.allclose(ranges, [[-5.12, 5.08], [0, 0], [0, 5.1], [-26.2, 24.8]])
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


def test_integers_may_be_moved_between_quantisers(save):
    net = Net()
    integers = net.MaxPool(net.QuantizeLinear("x", 0.04, np.int8(0)), **WINDOW)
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
