"""ONNX operators one by one, in models made here, against ONNX Runtime."""

import numpy as np
import pytest
from float_graph import (
    Graph,
    assert_agrees_with_onnxruntime,
)
from onnx import TensorProto
from onnx_net import END, Net, nchw, nhwc

OPSETS = (7, 9, 10, 11, 13, 18)


def flatten_by_shape(n, x):
    batch = n.moved("Unsqueeze", 13, n.Gather(n.Shape(x), 0), axes=[0])
    return n.Reshape(x, n.Concat(batch, n.Div(n.Mul([3], [-1]), [2]), axis=0))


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
