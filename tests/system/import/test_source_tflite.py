"""TFLite's operators one by one, in models made here, against LiteRT."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from float_graph import Graph, assert_agrees, refusal
from tflite_net import Net, run_litert

SAME, VALID = 0, 1
RELU, RELU6 = 1, 3


@pytest.fixture
def save(tmp_path):
    def write(content):
        (tmp_path / "net.tflite").write_bytes(content)
        return tmp_path / "net.tflite"

    return write


def window(kind, padding=SAME, down=1, across=1, **more):
    return kind, {"padding": padding, "strideH": down, "strideW": across, **more}


def conv(n, x, inputs=6, outputs=5, kernel=(3, 3), **settings):
    weights = n.random(outputs, *kernel, inputs) / 4
    return n.CONV_2D(x, weights, n.random(outputs), options=window("Conv2D", **settings))


def pool(n, kind, x, **settings):
    size = {"filterHeight": 3, "filterWidth": 2}
    return getattr(n, kind)(x, options=window("Pool2D", **size, **settings))


def deconv(n, x, size, padding):
    options = window("TransposeConv", padding, 2, 3)
    return n.TRANSPOSE_CONV([1, *size, 4], n.random(4, 3, 4, 6), x, n.random(4), options=options)


def resize(n, x, kind, **settings):
    options = "ResizeBilinear" if kind == "BILINEAR" else "ResizeNearestNeighbor"
    return getattr(n, f"RESIZE_{kind}")(x, [17, 9], options=(options, settings))


def resized_each_way(n, x, kind):
    ways = ({}, {"alignCorners": True}, {"halfPixelCenters": True})
    return [conv(n, resize(n, x, kind, **way)) for way in ways]


def strided(n, x, starts, ends, steps, **masks):
    return n.STRIDED_SLICE(x, starts, ends, steps, options=("StridedSlice", masks))


def reduced(n, kind, x, axes, keep=False):
    return getattr(n, kind)(x, axes, options=("Reducer", {"keepDims": keep}))


def dense(n, x, inputs, outputs=7, **settings):
    weights, biases = n.random(outputs, inputs), n.random(outputs)
    return n.FULLY_CONNECTED(x, weights, biases, options=("FullyConnected", settings))


def excite(n, x):
    gate = n.LOGISTIC(dense(n, reduced(n, "MEAN", x, [1, 2]), 6, 6))
    return conv(n, n.MUL(x, gate, options=("Mul", {})))


def shuffle(n, x):
    grouped = n.TRANSPOSE(n.RESHAPE(x, [1, 11, 14, 2, 3]), [0, 1, 2, 4, 3])
    return conv(n, n.RESHAPE(grouped, [1, 11, 14, 6]))


def join(n, *parts, axis):
    return n.CONCATENATION(*parts, options=("Concatenation", {"axis": axis}))


def softmax(n, x, beta=1.0):
    return n.SOFTMAX(x, options=("Softmax", {"beta": beta}))


def flatten_by_shape(n, x):
    batch = strided(n, n.SHAPE(x, dtype="int32", options=("Shape", {"outType": 2})), [0], [1], [1])
    n.graph.tensors[batch].type = 2
    shape = n.CONCATENATION(batch, [-1], options=("Concatenation", {}), dtype="int32")
    return dense(n, n.RESHAPE(x, shape), 924)


BORDER = [[0, 0], [1, 2], [2, 0], [0, 0]]

# name: (what to build on the input, the nodes that it must become before the tail)
OPERATORS = {
    "conv": (
        lambda n, x: conv(n, x, kernel=(4, 3), down=2, across=3, fusedActivationFunction=RELU6),
        "Convolution Activation",
    ),
    "conv dilated": (
        lambda n, x: conv(n, x, padding=VALID, dilationHFactor=2, dilationWFactor=3),
        "Convolution",
    ),
    "conv dilated by way of batches": (
        lambda n, x: n.BATCH_TO_SPACE_ND(
            conv(n, n.SPACE_TO_BATCH_ND(x, [2, 3], [[2, 3], [3, 4]]), padding=VALID),
            [2, 3],
            [[0, 1], [0, 1]],
        ),
        "Convolution",
    ),
    "conv grouped": (lambda n, x: conv(n, x, inputs=3, outputs=4), "Convolution"),
    "depthwise": (
        lambda n, x: n.DEPTHWISE_CONV_2D(
            x,
            n.random(1, 3, 2, 12),
            n.random(12),
            options=window(
                "DepthwiseConv2D",
                depthMultiplier=2,
                dilationHFactor=2,
                fusedActivationFunction=RELU,
            ),
        ),
        "Convolution Activation",
    ),
    "deconv": (
        lambda n, x: [deconv(n, x, (22, 42), SAME), deconv(n, x, (23, 43), VALID)],
        "Deconvolution Deconvolution",
    ),
    "pooling": (
        lambda n, x: [
            pool(n, "AVERAGE_POOL_2D", x, down=2),
            pool(n, "MAX_POOL_2D", x, padding=VALID, across=2),
        ],
        "Pooling Pooling",
    ),
    "dense": (lambda n, x: softmax(n, dense(n, x, 924), 0.05), "InnerProduct Affine Softmax"),
    "dense on pixels": (lambda n, x: dense(n, x, 6, keepNumDims=True), "Convolution"),
    "shape arithmetic": (flatten_by_shape, "InnerProduct"),
    "excite": (excite, "Pooling InnerProduct Table ChannelProduct Convolution"),
    "shuffle": (shuffle, "Convolution"),
    "bilinear": (lambda n, x: resized_each_way(n, x, "BILINEAR"), "Resize Convolution " * 3),
    "nearest": (lambda n, x: resized_each_way(n, x, "NEAREST_NEIGHBOR"), "Resize Convolution " * 3),
    "pad and conv": (lambda n, x: conv(n, n.PAD(x, BORDER), padding=VALID), "Convolution"),
    "pad channels": (
        lambda n, x: conv(n, n.PAD(x, [[0, 0]] * 3 + [[0, 2]]), 8),
        "StridedSlice Convolution",
    ),
    "other borders": (
        lambda n, x: [
            n.PADV2(x, BORDER, 2.0),
            *(n.MIRROR_PAD(x, BORDER, options=("MirrorPad", {"mode": m})) for m in (0, 1)),
        ],
        "Crop",
    ),
    "silu": (
        lambda n, x: conv(n, n.MUL(x, n.LOGISTIC(x), options=("Mul", {}))),
        "Table Convolution",
    ),
    "functions": (
        lambda n, x: conv(n, n.SQUARE(n.TANH(n.GELU(n.ELU(x), options=("Gelu", {}))))),
        "Table Convolution",
    ),
    "rectifiers": (
        lambda n, x: [
            n.PRELU(x, n.random(1, 1, 6)),
            n.LEAKY_RELU(x, options=("LeakyRelu", {"alpha": 0.3})),
            n.RELU6(n.MUL(x, n.random(6) * 9, options=("Mul", {}))),
        ],
        "Activation Activation Affine Activation",
    ),
    "whole quotient": (lambda n, x: n.FLOOR_DIV(x, n.random(6)), None),
    "hard swish": (lambda n, x: n.HARD_SWISH(x), "Affine Activation Affine Eltwise"),
    "every other row": (
        lambda n, x: conv(n, strided(n, x, [0, 1, 0, 0], [0] * 4, [1, 2, 2, 1], endMask=15)),
        "StridedSlice Convolution",
    ),
    "indexing": (
        lambda n, x: [
            strided(n, x, [0, -2], [0, 0], [1, 1], ellipsisMask=1, shrinkAxisMask=2),
            strided(n, x, [0, 0, 9], [1, 0, 2], [1, 1, -3], newAxisMask=2),
            n.SLICE(x, [0, 2, 3, 1], [1, -1, 4, 2]),
        ],
        None,
    ),
    "split and join": (
        lambda n, x: conv(
            n, join(n, *n.SPLIT(3, x, count=3, options=("Split", {"numSplits": 3}))[::-1], axis=-1)
        ),
        "Slice Concat Convolution",
    ),
    "rows": (
        lambda n, x: [
            *n.SPLIT_V(x, [4, -1], 1, count=2, options=("SplitV", {"numSplits": 2})),
            n.UNPACK(x, count=6, options=("Unpack", {"num": 6, "axis": 3}))[4],
            n.PACK(x, x, options=("Pack", {"valuesCount": 2, "axis": 2})),
            n.TILE(n.SQUEEZE(x, options=("Squeeze", {})), [1, 2, 1]),
            n.GATHER(x, [3, 0, 7], options=("Gather", {"axis": 2})),
            n.GATHER_ND(x, [[0, 3, 4], [0, 10, 1]]),
            n.EXPAND_DIMS(x, -1),
        ],
        None,
    ),
    "blocks": (
        lambda n, x: n.DEPTH_TO_SPACE(
            conv(
                n,
                n.SPACE_TO_DEPTH(
                    n.SLICE(x, [0] * 4, [1, 10, 14, 6]), options=("SpaceToDepth", {"blockSize": 2})
                ),
                24,
                8,
            ),
            options=("DepthToSpace", {"blockSize": 2}),
        ),
        "StridedSlice " * 4 + "Concat Convolution",
    ),
    "reductions": (
        lambda n, x: [
            reduced(n, "SUM", x, [1]),
            reduced(n, "REDUCE_MAX", x, [-1], True),
            reduced(n, "MEAN", x, [2, 3]),
            softmax(n, x),
            n.LOG_SOFTMAX(x),
            n.L2_NORMALIZATION(x, options=("L2Norm", {})),
            n.BATCH_MATMUL(x, x, options=("BatchMatMul", {"adjY": True})),
        ],
        None,
    ),
    "argmax takes the first of equals": (
        lambda n, x: n.ARG_MAX(n.RELU(x), 3, options=("ArgMax", {"outputType": 4}), dtype="int64"),
        "Activation",
    ),
    "float16 weights": (
        lambda n, x: n.CONV_2D(
            x,
            n.DEQUANTIZE(n.random(5, 1, 1, 6).astype(np.float16)),
            n.random(5),
            options=window("Conv2D"),
        ),
        "Convolution",
    ),
}


def compare(graph, content, picture, tolerance=1e-4):
    theirs = run_litert(content, picture.transpose(0, 2, 3, 1))
    assert list(graph.outputs) == list(theirs)
    for name, ours in graph.run(picture).items():
        assert not graph.tail or ours.shape == theirs[name].shape
        assert_agrees(ours, theirs[name], tolerance)


@pytest.mark.parametrize("name", OPERATORS)
def test_operator_agrees_with_litert(save, name):
    build, types = OPERATORS[name]
    net = Net()
    content = net.file(build(net, net.x))
    graph = Graph(save(content))
    assert graph.inputs == {"t0": (6, 11, 14)}
    assert types is None or graph.types == types.split()
    compare(graph, content, graph.noise())


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_quantised_model_becomes_real_and_keeps_the_relu_in_its_range(save, dtype):
    least = np.iinfo(dtype).min
    net = Net(dtype=dtype, scale=1 / 128, zero=least + 128)
    scales = net.rng.uniform(0.01, 0.02, 5) if dtype == "int8" else 0.02
    weights = net.constant(
        (net.rng.integers(1, 256, (5, 3, 3, 6)) + least).astype(dtype),
        scale=scales,
        zero=least + 128,
    )
    biases = net.constant(net.rng.integers(-999, 999, 5), scale=scales / 128)
    y = net.CONV_2D(
        net.x, weights, biases, options=window("Conv2D"), dtype=dtype, scale=6 / 255, zero=least
    )
    content = net.file(y)
    graph = Graph(save(content))
    assert graph.nodes[-1]["outputs"][0]["range"] == pytest.approx([0, 6])
    assert graph.description["normalisation"] == [128, 1 / 128]
    pixels = net.rng.integers(0, 256, (1, 6, 11, 14))
    compare(graph, content, (pixels - 128) / 128, 1 / 255)


@pytest.mark.parametrize(("zero", "stated"), [(128, True), (0, False)])
def test_inputs_share_a_normalisation_only_if_they_agree(save, zero, stated):
    net = Net(dtype="uint8", scale=1 / 128, zero=128)
    other = net.tensor((1, 11, 14, 6), "uint8", 1 / 128 if zero else 1 / 255, zero)
    net.graph.inputs.append(other)
    description = Graph(save(net.file(net.ADD(net.x, other)))).description
    assert ("normalisation" in description) == stated


def test_signed_input_without_a_range_states_no_normalisation(save):
    net = Net(dtype="int8")
    assert "normalisation" not in Graph(save(net.file(net.CAST(net.x)))).description


def test_measured_input_range_is_not_taken_for_a_normalisation(save):
    net = Net(dtype="int8", scale=0.0186, zero=-14)
    assert "normalisation" not in Graph(save(net.file(net.RELU(net.x)))).description


@pytest.mark.parametrize(
    "settings",
    [
        {"nms_score_threshold": 0.1},
        {"nms_score_threshold": 0.99},
        {"nms_score_threshold": 0.1, "use_regular_nms": True, "detections_per_class": 6},
    ],
)
def test_detection_operator(save, settings):
    net = Net()
    anchors = net.rng.uniform(0.2, 0.6, (154, 4))
    options = {"max_detections": 30, "max_classes_per_detection": 1, "num_classes": 4}
    options |= {"nms_iou_threshold": 0.4, "y_scale": 10.0, "x_scale": 9.0}
    options |= {"h_scale": 5.0, "w_scale": 4.0, **settings}
    offsets = net.RESHAPE(conv(net, net.x, outputs=4), [1, 154, 4])
    scores = net.LOGISTIC(net.RESHAPE(conv(net, net.x), [1, 154, 5]))
    content = net.file(
        net.TFLite_Detection_PostProcess(
            offsets, scores, anchors, count=4, custom=flexbuffers.Dumps(options)
        )
    )
    graph = Graph(save(content))
    assert (graph.types, graph.description["decoder"]) == (["Convolution"] * 2, "tflite")
    ours = graph.run(graph.noise()).values()
    *theirs, count = run_litert(content, graph.noise().transpose(0, 2, 3, 1)).values()
    assert count[0] > 1
    for a, b in zip(ours, [*theirs, count], strict=True):
        assert a.shape == b.shape
        assert_agrees(*(v[:, : int(count[0])] if v.ndim > 1 else v for v in (a, b)))


def test_unknown_operator_is_named_with_the_way_round_it(save):
    net = Net()
    first = conv(net, net.x)
    graph = Graph(save(net.file(net.LOCAL_RESPONSE_NORMALIZATION(first))))
    assert [n["source_type"] for n in graph.nodes if n["reason"]] == [
        "LOCAL_RESPONSE_NORMALIZATION"
    ]
    assert graph.importable().types == ["Convolution"]


def test_damaged_file_is_refused(save):
    net = Net()
    whole = net.file(conv(net, net.x))
    for size in (0, 7, 40, len(whole) // 2):
        assert "cannot be read as a TFLite model" in refusal(save(whole[:size]))
    assert "git lfs pull" in refusal(save(b"version https://git-lfs.github.com/spec/v1\n"))


@pytest.mark.parametrize("block", [1, 2])
def test_sparse_weights(save, block):
    net = Net()
    weights = net.random(4, 1, 1, 6) * net.rng.integers(0, 2, (4, 1, 1, 6 // block)).repeat(
        block, 3
    )
    blocks = weights.astype(np.float32).reshape(4, -1, block)
    present = blocks.any(2)
    stored = net.constant(blocks[present].ravel())

    def listed(values):
        return schema.Uint16VectorT(np.uint16(values).tolist())

    levels = [schema.DimensionMetadataT(0, size) for size in (4, 1, 1, 0, block)]
    levels[3] = schema.DimensionMetadataT(
        1, 0, 2, listed(np.r_[0, present.sum(1).cumsum()]), 2, listed(np.nonzero(present)[1])
    )
    tensor = net.graph.tensors[stored]
    tensor.shape = list(weights.shape)
    tensor.sparsity = schema.SparsityParametersT([0, 1, 2, 3, 4], [3], levels)
    output = net.CONV_2D(net.x, net.DENSIFY(stored), np.zeros(4), options=window("Conv2D"))
    graph = Graph(save(net.file(output)))
    (ours,) = graph.run(graph.noise()).values()
    assert_agrees(ours, np.einsum("oc,chw->hwo", weights[:, 0, 0], graph.noise()[0]))
    levels[3].arrayIndices.values[0] = 6
    assert "do not fit" in refusal(save(net.file(output)))


def flat_file(root):
    """A FlatBuffer of tables as {field: value}, with lists of tables, bytes, arrays and numbers."""
    builder = flatbuffers.Builder()

    def put(value):
        if isinstance(value, bytes):
            return builder.CreateByteVector(value)
        if isinstance(value, np.ndarray):
            return builder.CreateNumpyVector(value)
        if isinstance(value, list):
            tables = [put(table) for table in value]
            builder.StartVector(4, len(tables), 4)
            for table in reversed(tables):
                builder.PrependUOffsetTRelative(table)
            return builder.EndVector()
        inner = {key: put(v) for key, v in value.items() if not isinstance(v, int | float)}
        builder.StartObject(max(value) + 1)
        for key, field in value.items():
            if key in inner:
                builder.PrependUOffsetTRelativeSlot(key, inner[key], 0)
            else:
                kind = "Float32" if isinstance(field, float) else "Int32"
                getattr(builder, f"Prepend{kind}Slot")(key, field, None)
        return builder.EndObject()

    builder.Finish(put(root))
    return bytes(builder.Output())


@pytest.mark.parametrize(
    ("stated", "used"), [((127.5, 127.5), [127.5, 1 / 127.5]), ((0, 1), [128, 1 / 128])]
)
def test_metadata_gives_way_to_a_quantised_range_that_it_contradicts(save, stated, used):
    net = Net(dtype="uint8", scale=1 / 128, zero=128)
    step = {0: 1, 1: dict(enumerate(np.array([number], np.float32) for number in stated))}
    described = flat_file({3: [{2: [{4: [step]}]}]})
    net.model.metadata = [schema.MetadataT("TFLITE_METADATA", len(net.model.buffers))]
    net.model.buffers.append(schema.BufferT(np.frombuffer(described, np.uint8)))
    graph = Graph(save(net.file(net.RELU(net.x))))
    assert graph.description["normalisation"] == pytest.approx(used)


@pytest.mark.parametrize("scores_first", [False, True])
def test_anchors_in_mediapipes_metadata_decode_the_boxes(save, scores_first):
    net, count = Net(), 11 * 14
    offsets, logits = (net.RESHAPE(conv(net, net.x, outputs=n), [1, count, n]) for n in (4, 3))
    outputs = [logits, offsets] if scores_first else [offsets, logits]
    plain = net.file(outputs)
    anchors = net.rng.uniform(0.1, 0.6, (count, 4))
    decoding = {0: 3, 1: count, 2: 4, 6: 10.0, 7: 12.0, 8: 8.0, 9: 9.0, 10: 1, 11: 1}
    options = {1: {0: {0: [dict(enumerate(row)) for row in anchors.tolist()]}}, 2: decoding}
    titles = [{0: b"score" if output == logits else b"location"} for output in outputs]
    described = {3: [{3: titles, 9: [{0: b"DETECTOR_METADATA", 1: flat_file(options)}]}]}
    net.model.metadata = [schema.MetadataT("TFLITE_METADATA", len(net.model.buffers))]
    net.model.buffers.append(schema.BufferT(np.frombuffer(flat_file(described), np.uint8)))
    graph = Graph(save(net.file(outputs)))
    ours = graph.run(graph.noise())
    theirs = run_litert(plain, graph.noise().transpose(0, 2, 3, 1))
    moves = theirs[f"t{offsets}"][0][:, [1, 0, 3, 2]] / [10, 12, 8, 9]
    centres, sizes = (
        anchors[:, :2] + moves[:, :2] * anchors[:, 2:],
        np.exp(moves[:, 2:]) * anchors[:, 2:],
    )
    assert_agrees(ours["boxes"], np.c_[centres - sizes / 2, centres + sizes / 2])
    assert_agrees(ours["scores"], 1 / (1 + np.exp(-theirs[f"t{logits}"])))
