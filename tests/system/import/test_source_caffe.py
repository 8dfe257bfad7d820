"""Caffe's layers and dialects, in files made here, against OpenCV."""

import numpy as np
import pytest
from caffe_net import INPUT, blob, caffemodel, conv, field, layer, pool, random, result
from float_graph import Graph, assert_agrees, assert_agrees_with_opencv, refusal

CONV = {"conv": [random(4, 4, 3, 3), random(4)]}


LAYERS = {
    "convolution": (
        conv(
            settings="num_output: 6 group: 2 kernel_h: 3 kernel_w: 2 stride: 2 stride: 1 "
            "pad_h: 2 pad_w: 1 dilation: 2"
        ),
        {"conv": [random(6, 2, 3, 2), random(6)]},
    ),
    "deconvolution": (
        conv(
            settings="num_output: 6 group: 2 kernel_size: 4 stride: 2 pad: 1", kind="Deconvolution"
        ),
        {"conv": [random(4, 3, 4, 4), random(6)]},
    ),
    "lrn": (layer("n", "LRN", settings="lrn_param { local_size: 3 alpha: 0.7 beta: 0.6 }"), {}),
    "pooling rounds up": (pool("kernel_size: 3 stride: 2"), {}),
    "pooling starts inside": (pool("kernel_size: 2 stride: 2 pad: 1"), {}),
    "pooling rounds down": (pool("kernel_size: 3 stride: 2 ceil_mode: false"), {}),
    "average": (pool("pool: AVE kernel_size: 3 stride: 2 pad: 1"), {}),
    "global": (pool("pool: AVE global_pooling: true"), {}),
    "inner product": (
        layer("fc", "InnerProduct", "data", "inner_product_param { num_output: 5 }")
        + layer("prob", "Softmax", "fc"),
        {"fc": [random(5, 616) / 16, random(5)]},
    ),
    "in place": (
        conv()
        + layer("bn", "BatchNorm", "conv", tops="conv")
        + layer("scale", "Scale", "conv", "scale_param { bias_term: true }", "conv")
        + layer("prelu", "PReLU", "conv", tops="conv"),
        {
            **CONV,
            "bn": [random(4) * 900, random(4) ** 2 * 900, [999.98]],
            "scale": random(2, 4),
            "prelu": [random(4)],
        },
    ),
    "eltwise": (
        layer("a", "ReLU", "data", "relu_param { negative_slope: 0.1 }")
        + layer("b", "Power", "data", "power_param { scale: 2 shift: -1 }")
        + layer("c", "Eltwise", "a b", "eltwise_param { coeff: 0.5 coeff: -1 }")
        + layer("d", "Eltwise", "a b c", "eltwise_param { operation: PROD }")
        + layer("e", "Eltwise", "c d", "eltwise_param { operation: MAX }"),
        {},
    ),
    "functions": (
        layer("a", "Sigmoid")
        + layer("b", "Power", "a", "power_param { power: 1.5 scale: 2 shift: 1 }")
        + layer("c", "TanH", "data")
        + layer("d", "ELU", "c")
        + layer("e", "Exp", "d", "exp_param { base: 2 scale: 3 }")
        + layer("f", "BNLL", "e")
        + layer("g", "Eltwise", "b f")
        + conv(bottom="g"),
        CONV,
    ),
    "normalize": (
        layer(
            "a", "Normalize", "data", "norm_param { across_spatial: false channel_shared: false }"
        )
        + layer("b", "Normalize", "a", "norm_param { across_spatial: true channel_shared: true }")
        + conv(bottom="b")
        + layer("c", "Normalize", "conv", "norm_param { across_spatial: false }"),
        {**CONV, "a": [random(4)], "b": [[20]], "c": [[3]]},
    ),
    "excite": (
        pool("pool: AVE global_pooling: true")
        + layer("gate", "Flatten", "pool")
        + layer("scaled", "Scale", "data gate", "scale_param { axis: 0 }")
        + conv(bottom="scaled"),
        CONV,
    ),
    "slice and concat": (
        layer("cut", "Slice", "data", "slice_param { slice_point: 1 }", "a b")
        + layer("join", "Concat", "b a b"),
        {},
    ),
    "crop": (
        conv() + layer("crop", "Crop", "data conv", "crop_param { offset: 2 offset: 1 }"),
        CONV,
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer_agrees_with_opencv(files, name):
    text, weights = LAYERS[name]
    graph = Graph(files(INPUT + text, weights or None))
    assert graph.warnings == []
    assert_agrees_with_opencv(graph, INPUT + text, caffemodel(weights), graph.noise())


@pytest.mark.parametrize("form", ["v1", "unpacked", "double", "raw64", "raw32", "raw16"])
def test_blob_encodings(files, form):
    expected = result(files(INPUT + conv(), CONV))
    assert np.array_equal(result(files(INPUT + conv(), CONV, form)), expected)


@pytest.mark.parametrize("dialect", ["bvlc", "jacinto16", "nvcaffe", "jacinto15"])
def test_batch_norm_layouts(files, dialect):
    mean, deviation, gamma, beta = random(4, 4)
    variance = deviation**2
    blobs = {
        "bvlc": [mean * 4, variance * 4, [4]],
        "jacinto16": [mean, variance, [0]],
        "nvcaffe": [mean, variance, [7], gamma, beta],
        "jacinto15": [gamma, beta, mean, variance, [7]],
    }[dialect]
    graph = Graph(
        files(
            INPUT + layer("bn", "BatchNorm", "data", "batch_norm_param { eps: 1e-3 }"),
            {"bn": blobs},
        )
    )
    expected = (graph.noise()[0].T - mean) / np.sqrt(variance + 1e-3)
    expected = expected * gamma + beta if len(blobs) == 5 else expected
    assert_agrees(graph.run(graph.noise())["bn"], expected.T)


@pytest.mark.parametrize(
    ("setting", "form", "epsilon"),
    [("", "float", 1e-8), ("scale_bias: false", "float", 1e-5), ("", "raw32", 1e-5)],
)
def test_nvcaffe_keeps_epsilon_above_its_floor(files, setting, form, epsilon):
    text = INPUT + layer("bn", "BatchNorm", "data", f"batch_norm_param {{ eps: 1e-8 {setting} }}")
    graph = Graph(files(text, {"bn": [np.zeros(4), np.zeros(4), [1]]}, form))
    assert_agrees(graph.run(graph.noise())["bn"], graph.noise() / epsilon**0.5)


def test_torch_pooling_rounds_down(files):
    text = INPUT + pool("kernel_size: 3 stride: 2 torch_pooling: true")
    assert Graph(files(text)).outputs == {"pool": (4, 5, 6)}


STATISTICS = [random(4), np.ones(4), [1]]


@pytest.mark.parametrize(
    ("text", "weights", "words"),
    [
        (conv(), {"gain": random(2, 4)}, "weights for a layer 'gain', and no layer here uses"),
        (conv() + layer("act", "ReLU", "conv"), {"act": [random(4)]}, "a layer 'act'"),
        (conv() + conv(bottom="conv"), {}, "the prototxt has two layers"),
        (
            conv() + layer("bn", "BatchNorm", "conv", "batch_norm_param { scale_bias: true }"),
            {"bn": STATISTICS, "gain": random(2, 4)},
            "'bn' (BatchNorm): it is set to have a scale and bias",
        ),
        (
            conv() + layer("bn", "BatchNorm", "conv", "batch_norm_param { scale_bias: false }"),
            {"bn": [*STATISTICS, *random(2, 4)]},
            "set scale_bias: true",
        ),
    ],
)
def test_weights_for_no_layer_or_for_two_are_an_error(files, text, weights, words):
    assert words in refusal(files(INPUT + text, CONV | weights))


def test_weights_file_with_a_name_twice(files):
    path = files(INPUT + conv())
    path.with_suffix(".caffemodel").write_bytes(caffemodel(CONV) * 2)
    assert "net.caffemodel has two layers" in refusal(path)


@pytest.mark.parametrize("kind", ["InnerProduct", "Scale"])
def test_only_a_head_that_served_training_may_be_left_over(files, kind):
    def wired(name, kind, bottom, arrays):
        texts = enumerate((name, kind, bottom, name), 1)
        blobs = b"".join(field(7, blob(array, "float")) for array in arrays)
        return field(100, b"".join(field(i, text.encode()) for i, text in texts) + blobs)

    path = files(INPUT + conv())
    path.with_suffix(".caffemodel").write_bytes(
        wired("conv", "Convolution", "data", CONV["conv"])
        + wired("more", kind, "conv", [random(4)])
        + wired("cost", "SoftmaxWithLoss", "more", [])
    )
    if kind == "Scale":
        assert "'more'" in refusal(path)
    else:
        assert Graph(path).types == ["Convolution"]


PLAIN = (
    INPUT
    + conv(settings="num_output: 4 kernel_size: 3 pad: 1")
    + layer("relu", "ReLU", "conv", tops="conv")
)
BODY = PLAIN[len(INPUT) :]
SPELLINGS = {
    "input_dim": 'input: "data" input_dim: 10 input_dim: 4 input_dim: 11 input_dim: 14\n' + BODY,
    "input layer": layer(
        "in", "Input", "", "input_param { shape: { dim: [1, 4, 11, 14] } }", "data"
    )
    + BODY,
    "windows": ("\ufeff# caf\u00e9\n" + PLAIN).replace("\n", "\r\n").encode(),
    "no-break spaces": PLAIN.replace(" ", "\u00a0"),
    "punctuation": INPUT
    + """layer: < type: 'Conv' "olution"; name: '\\143on\\x76', bottom: ['data'] top: "conv" # }
        param { lr_mult: 1e-05 decay_mult: .5f } convolution_param: { kernel_size: [03, 3] pad: 0x1
        num_output: 4 bias_term: t engine: CUDNN weight_filler { type: "xavier" } } >
        layer{name:"relu"type:"ReLU"bottom:"conv"top:"conv"relu_param{negative_slope:0.f}}""",
    "v1": PLAIN.replace("layer", "layers")
    .replace('"Convolution"', "CONVOLUTION")
    .replace('"ReLU"', "18"),
    "settings without effect": INPUT
    + conv(settings="num_output: 4 kernel_size: 3 pad: 1 cudnn_convolution_algo_seeker: FINDEX")
    + layer(
        "relu",
        "ReLU",
        "conv",
        """phase: TEST propagate_down: false loss_weight: 0 forward_type: FLOAT16 other_param { }
        quantization_param { qparam_out { bitwidth: 8 } } dropout_param { dropout_ratio: 0.1 }""",
        "conv",
    ),
    "phases": PLAIN
    + layer("noise", "Sigmoid", "conv", "include { phase: TRAIN }", "conv")
    + layer("more", "Sigmoid", "conv", "exclude { phase: TEST }", "conv")
    + layer("staged", "Sigmoid", "conv", 'include { stage: "val" }', "conv")
    + layer("drop", "Dropout", "conv", "include { phase: TEST }", "conv"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_other_ways_to_write_one_network(files, name):
    expected = result(files(PLAIN, CONV))
    path = files(SPELLINGS[name])
    assert Graph(path).warnings == []
    assert np.array_equal(result(path), expected)


def test_training_prototxt(files):
    data = layer("feed", "Data", "", "transform_param { crop_size: 9 }", "data label")
    scoring = layer("loss", "SoftmaxWithLoss", "conv label") + layer(
        "top1", "Accuracy", "conv label"
    )
    graph = Graph(files(data + conv() + scoring, CONV))
    assert (graph.inputs, graph.outputs) == ({"data": (4, 9, 9)}, {"conv": (4, 7, 7)})
    assert len(graph.warnings) == 3


def test_reader_before_an_in_place_layer_keeps_the_old_value(files):
    text = (
        INPUT
        + layer("a", "Power")
        + layer("early", "Power", "a")
        + layer("relu", "ReLU", "a", tops="a")
    )
    graph = Graph(files(text))
    outputs = graph.run(graph.noise())
    assert outputs["early"].min() < 0
    assert np.array_equal(outputs["a"], np.maximum(outputs["early"], 0))


def test_lrn_within_a_channel_counts_its_padding(files):
    settings = "lrn_param { local_size: 3 norm_region: WITHIN_CHANNEL k: 7 }"
    graph = Graph(files(INPUT + layer("n", "LRN", settings=settings)))
    x = graph.noise()[0]
    squares = np.pad(x * x, ((0, 0), (1, 1), (1, 1)))
    means = np.lib.stride_tricks.sliding_window_view(squares, (3, 3), (1, 2)).mean((3, 4))
    assert np.allclose(graph.run(x)["n"], x * (1 + means) ** -0.75, atol=1e-5)


def test_layers_that_opencv_lacks(files):
    noise = Graph(files(INPUT + layer("a", "ReLU"))).noise()[0]
    shuffle = layer("a", "ShuffleChannel", "data", "shuffle_channel_param { group: 2 }")
    assert np.array_equal(result(files(INPUT + shuffle)), noise[[0, 2, 1, 3]])
    argmax = layer("a", "ArgMax", "data", "argmax_param { axis: 1 }")
    assert np.array_equal(result(files(INPUT + argmax))[0], noise.argmax(0))
    bias = layer("a", "Bias", "data", 'bias_param { filler { type: "constant" value: -128 } }')
    assert np.array_equal(result(files(INPUT + bias)), noise - 128)
    dense = layer(
        "a",
        "InnerProduct",
        "data",
        "inner_product_param { num_output: 3 transpose: true bias_term: false }",
    )
    assert_agrees(
        result(files(INPUT + dense, {"a": [random(616, 3)]})), noise.ravel() @ random(616, 3)
    )


def test_bilinear_filler_interpolates(files):
    settings = "num_output: 4 group: 4 kernel_size: 4 stride: 2 pad: 1 bias_term: false "
    settings += 'weight_filler { type: "bilinear" }'
    graph = Graph(
        files(INPUT + conv(settings=settings, kind="Deconvolution")), "--weights", "random"
    )
    ramp = np.broadcast_to(np.arange(14.0), (1, 4, 11, 14))
    assert np.array_equal(graph.run(ramp)["conv"][0, 5, 1:5], [0.25, 0.75, 1.25, 1.75])


def test_a_bilinear_filler_keeps_its_constant_bias(files):
    settings = "num_output: 4 group: 4 kernel_size: 4 stride: 2 pad: 1 bias_filler { value: 3 } "
    settings += 'weight_filler { type: "bilinear" }'
    graph = Graph(
        files(INPUT + conv(settings=settings, kind="Deconvolution")), "--weights", "random"
    )
    assert np.all(graph.run(np.zeros((1, 4, 11, 14)))["conv"] == 3)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (conv("conv_new"), ["line 2", "'conv_new'", "nearest name there is 'conv'"]),
        (conv(settings="num_output: 5 kernel_size: 3"), ["5x4x3x3", "4x4x3x3"]),
        (conv(settings="num_output: 4 kernel_size: 3 bias_term: false"), ["takes 1 blob", "has 2"]),
        (conv(bottom="dta"), ["'dta'", "nearest name is 'data'"]),
        (conv(settings="num_output: 4 kernel_size: 3 group: 3"), ["do not divide into 3 groups"]),
        (conv(settings="num_output: 4 kernel_size: 3 stride: 0"), ["stride is 0x0"]),
        (conv(settings="\nnum_output: four"), ["'num_output: four' on line 3", "whole number"]),
        (conv(settings="num_output: 4\nnum_output: 4"), ["line 3 is the second"]),
        (pool("kernel_size: 20"), ["20x20 window does not fit", "4x11x14"]),
        (pool("pool: AVG"), ["one of MAX AVE"]),
        (conv() + layer("sum", "Eltwise", "conv data"), ["line 3", "1x4x9x12 and 1x4x11x14"]),
        (conv()[:-3], ["line 2", "'layer' is never closed"]),
        (conv() + "}", ["line 3", "not '}'"]),
        (conv().replace('"conv"', '"conv', 1), ["line 2"]),
        (conv().replace('"data"', "\u201cdata\u201d"), ["line 2", "straight quotes"]),
        ("layer { " * 100, ["nested more than"]),
    ],
)
def test_mistake_is_named(files, text, words):
    message = refusal(files(INPUT + text, CONV))
    assert all(word in message for word in ["net.prototxt", *words]), message


def test_batch_statistics_are_refused_unless_nvcaffe_would_ignore_them(files):
    text = INPUT + layer("bn", "BatchNorm", "data", "batch_norm_param { use_global_stats: false }")
    assert "set it to true" in refusal(files(text, {"bn": STATISTICS}))
    graph = Graph(files(text, {"bn": STATISTICS}, "raw32"))
    assert_agrees(graph.run(graph.noise())["bn"], (graph.noise()[0].T - STATISTICS[0]).T)


def test_where_weights_come_from(files, tmp_path):
    path = files(PLAIN)
    assert "--random-weights" in refusal(path)
    weights = files(PLAIN, CONV).with_suffix(".caffemodel")
    assert np.array_equal(result(weights), result(path))
    other = weights.rename(tmp_path / "iter_1000.caffemodel")
    assert Graph(other, path).types == Graph(path, other).types
    assert ".prototxt" in refusal(other)
    other.write_bytes(other.read_bytes()[:-5])
    assert "iter_1000.caffemodel: cannot be read as Caffe weights" in refusal(path, other)


@pytest.mark.parametrize("group", [1, 16])
def test_random_weights_stay_healthy_through_150_layers(files, group):
    text = INPUT + conv("c0", "data", "num_output: 16 kernel_size: 1")
    for i in range(1, 150):
        shape = f"kernel_size: 3 pad: 1 group: {group}" if i % 2 else "kernel_size: 1"
        text += conv(f"c{i}", f"c{i - 1}", f"num_output: 16 {shape}") + layer(
            f"r{i}", "ReLU", f"c{i}", tops=f"c{i}"
        )
    graphs = [Graph(files(text), "--weights", "random", "--seed", seed) for seed in (1, 1, 2)]
    picture = graphs[0].noise() * 50 + 128
    first, again, other = (graph.run(picture)["c149"] for graph in graphs)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert 0.1 < first.std() < 10
    assert (first.max(axis=(1, 2)) > 0).mean() > 0.7
