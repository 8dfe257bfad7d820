"""`tidlctl import` as its users run it."""

import gzip
import json
import math
import shutil
import struct
from pathlib import Path

import import_accuracy
import numpy as np
import onnx
import onnxruntime
import pytest
from harness import DEMO, program
from onnx_net import Net
from PIL import Image

FASHION = Path("/usr/share/datasets/fashion-mnist")

CONVOLUTION, RELU, BATCH_NORM, SCALE, DECONVOLUTION = 1, 3, 8, 10, 11

SMALL = """
input: "data" input_shape { dim: 1 dim: 3 dim: 16 dim: 16 }
layer { name: "a" type: "Convolution" bottom: "data" top: "a"
        convolution_param { num_output: 48 kernel_size: 3 pad: 1 } }
layer { name: "b" type: "Convolution" bottom: "a" top: "b"
        convolution_param { num_output: 8 kernel_size: 3 stride: 2 } }
"""


def layers_of(net_file):
    """Reads a net.bin without the product's help."""
    content = net_file.read_bytes()
    record = 1892 if len(content) == 484384 else 1888
    start = len(content) - 256 * record
    layers = []
    for index in range(struct.unpack_from("<i", content)[0]):
        words = struct.unpack_from("<472i", content, start + index * record)
        layer = {"type": words[50], "group": words[470]}
        if words[52] > 0:
            layer |= {"signed": words[262], "shape": words[271:274]}
        if words[50] == CONVOLUTION:
            layer |= {"window": words[9:20], "pool_relu": words[27:29], "flow": words[29]}
        layers.append(layer)
    return layers


def layers_by_name(package):
    names = [layer["name"] for layer in json.loads((package / "model.json").read_text())["layers"]]
    return dict(zip(names, layers_of(package / "net.bin")))


def serve(client, package, **arguments):
    files = {name: (package / f"{name}.bin").read_bytes() for name in ("net", "param")}
    meta = json.loads((package / "model.json").read_text())
    return client.call("model.load", name="m", meta=meta, **files, **arguments)


@pytest.fixture
def small(tmp_path):
    (tmp_path / "small.prototxt").write_text(SMALL)
    return tmp_path / "small.prototxt"


@pytest.fixture
def import_demo(tidlctl, package):
    def run(name, *flags, calibrate=DEMO / "calibration", **options):
        source = [DEMO / f"{name}.onnx", "--scale", "1/255", "--calibrate", calibrate]
        return tidlctl("import", *source, "-o", package, *flags, **options)

    return run


@pytest.fixture
def import_random(tidlctl, package):
    return lambda source, *flags: tidlctl.json(
        "import", source, "-o", package, "--random-weights", *flags
    )


def test_the_report_says_what_it_was_measured_on(import_demo):
    assert (
        "Calibrated on 32 pictures. Against float, on 8 held out" in import_demo("residual").stdout
    )
    few = import_demo("residual", calibrate=DEMO / "samples/bag.png").stdout
    assert "1 picture and 20 synthetic ones, too few to hold any out" in few
    assert "made-up views" in few
    given = json.loads(import_demo("residual", "--json", "--validate", DEMO / "samples").stdout)
    assert (given["calibrated_on"], given["measured_on"], given["held_out"]) == (40, 10, True)
    same = json.loads(import_demo("residual", "--json", "--validate", DEMO / "calibration").stdout)
    assert (same["calibrated_on"], same["measured_on"]) == (32, 8)
    assert given["outputs"][0]["name"] == "probabilities"
    assert given["outputs"][0]["cosine"] > 0.99


@pytest.mark.parametrize("raw", [False, True])
def test_copies_of_a_picture_count_once(import_demo, tmp_path, raw):
    """Else a copy would be held out, and vouch for the package."""
    (tmp_path / "copies").mkdir()
    pictures = sorted(DEMO.glob("samples/*.png"))[:3]
    for number, path in enumerate(pictures * 10):
        if raw:
            np.asarray(Image.open(path)).tofile(tmp_path / f"copies/{number}.y")
        else:
            shutil.copy(path, tmp_path / f"copies/{number}.png")
    text = import_demo("residual", calibrate=tmp_path / "copies")
    assert "on 3 pictures and" in text.stdout and "too few to hold any out" in text.stdout
    assert "3 of the 30 calibration pictures count" in text.stdout + text.stderr


def test_a_copy_of_a_calibration_picture_does_not_validate(import_demo, tmp_path):
    others = shutil.copytree(DEMO / "samples", tmp_path / "others")
    shutil.copytree(DEMO / "calibration", others / "copies")
    report = json.loads(import_demo("residual", "--json", "--validate", others).stdout)
    assert (report["calibrated_on"], report["measured_on"]) == (40, 10)


def test_few_bits_show_as_a_miss(import_demo):
    report = json.loads(import_demo("depthwise", "--json", "--weight-bits", 4, "--force").stdout)
    better = json.loads(import_demo("depthwise", "--json").stdout)
    assert report["outputs"][0]["cosine"] < better["outputs"][0]["cosine"]
    assert (report["weight_bits"], better["weight_bits"]) == (4, 8)


def write_chain(path, first, *others):
    """An ONNX model of 1x1 convolutions, each given as its weights, with ReLU6 between them."""
    net = Net(shape=(1, 3, 8, 8))
    x = net.Conv("x", first[..., None, None])
    for weights in others:
        x = net.Conv(net.Clip(x, 0.0, 6.0), weights[..., None, None])
    onnx.save(net.model(x), path)
    return path


def test_weights_are_widened_where_8_bits_fall_short(tidlctl, package, tmp_path):
    rng = np.random.default_rng(1)
    large = rng.uniform(-1, 1, 16)  # on grey pictures only the small difference is left
    weights = np.stack([large, rng.uniform(0.004, 0.008, 16) - large, np.zeros(16)], axis=1)
    words = ["import", write_chain(tmp_path / "net.onnx", weights), "-o", package]
    words += ["--decode", "values", "--preset", "none", "--calibrate", DEMO / "calibration"]
    assert tidlctl.json(*words, "--weight-bits", 8, "--force")["outputs"][0]["error"] > 0.15
    report = tidlctl.json(*words)
    assert report["weight_bits"] == 12 and report["outputs"][0]["cosine"] > 0.99
    assert "--weight-bits 8 keeps the speed" in report["warnings"][0]


def test_values_that_fade_below_any_q_are_scaled_up(tidlctl, package, tmp_path):
    rng = np.random.default_rng(1)
    layers = [rng.normal(0, 0.001, (16, inputs)) for inputs in (3, 16, 16, 16, 16)]
    source = write_chain(tmp_path / "net.onnx", *layers)
    flags = ("--decode", "values", "--preset", "none", "--calibrate", DEMO / "samples")
    report = tidlctl.json("import", source, "-o", package, *flags)
    assert report["outputs"][0]["cosine"] > 0.99
    assert not any("no Q can hold" in warning for warning in report["warnings"])
    found = tidlctl.json("diff", source, package, "--input", DEMO / "samples/bag.png")
    assert found["layers"][-1]["error"] < 0.1


def test_a_dead_channel_may_feed_a_steep_function(tidlctl, package, tmp_path):
    """As in generalised-mean pooling."""
    net = Net(shape=(1, 3, 8, 8))
    weights = np.abs(net.random(4, 3, 1, 1)) * np.reshape([1, 1, 1, -1], (4, 1, 1, 1))
    cubes = net.Pow(net.Max(net.Relu(net.Conv("x", weights)), 1e-6), 3.0)
    means = net.Pow(net.GlobalAveragePool(cubes), 1 / 3)
    onnx.save(net.model(net.Conv(means, net.random(2, 4, 1, 1))), tmp_path / "net.onnx")
    flags = ("--decode", "values", "--preset", "unit", "--calibrate", DEMO / "calibration")
    report = tidlctl.json("import", tmp_path / "net.onnx", "-o", package, *flags, "--force")
    assert report["outputs"][0]["cosine"] > 0.99


def test_one_dull_picture_leaves_room_for_vivid_ones(data, tidlctl, package, tmp_path):
    pictures = data / "models/pictures"
    photos = [pictures / name for name in import_accuracy.PHOTOS]
    report = tidlctl.json(
        *("import", data / "models/caffe/cifar10_m7.prototxt", "-o", package, "--order", "rgb"),
        *("--mean", "125.3,122.9,113.8", "--calibrate", pictures / "rocket.ppm"),
        *("--validate", import_accuracy.write_crops(photos, tmp_path / "crops", 6, True)),
    )
    assert report["calibrated_on"] == 1
    assert report["outputs"][0]["cosine"] > 0.95  # 0.82 from the picture as it is


def test_the_same_import_gives_the_same_files(import_demo, package):
    import_demo("depthwise")
    first = {path.name: path.read_bytes() for path in package.iterdir()}
    import_demo("depthwise")
    assert {path.name: path.read_bytes() for path in package.iterdir()} == first
    assert struct.unpack_from("<7i", first["net.bin"], 4) == (1, 1, 2, 1, 4, 1, 0)


def test_raw_frames_calibrate_as_their_pictures_do(import_demo, package, tmp_path):
    import_demo("residual", calibrate=DEMO / "samples")
    from_pictures = (package / "param.bin").read_bytes()
    frames = b"".join(Image.open(path).tobytes() for path in sorted((DEMO / "samples").iterdir()))
    (tmp_path / "all.y").write_bytes(frames)
    import_demo("residual", calibrate=tmp_path / "all.y")
    assert (package / "param.bin").read_bytes() == from_pictures
    (tmp_path / "all.y").write_bytes(frames[:-1])
    refusal = import_demo("residual", calibrate=tmp_path / "all.y", status=1).stderr
    assert "7839 bytes" in refusal and "784 bytes" in refusal


def test_a_bad_picture_is_named_and_the_old_package_stays(import_demo, package, tmp_path):
    import_demo("residual")
    before = (package / "param.bin").read_bytes()
    shutil.copytree(DEMO / "samples", tmp_path / "pictures")
    (tmp_path / "pictures/notes.png").write_text("not a picture")
    assert "notes.png" in import_demo("depthwise", calibrate=tmp_path / "pictures", status=1).stderr
    assert (package / "param.bin").read_bytes() == before


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--mean", "1,2"], "neither one value nor three"),
        (["--mean", "grey"], "--mean"),
        (["--scale", "0"], "leaves nothing"),
        (["--scale", "1/0"], "--scale"),
        (["--size", "28"], "480x200"),
        (["--weight-bits", "16"], "12"),
    ],
)
def test_mistakes_in_flags_are_usage_errors(import_demo, flags, words):
    assert words in import_demo("residual", *flags, status=2).stderr


def test_missing_pictures_or_folder_are_usage_errors(tidlctl, package):
    assert (
        "--calibrate" in tidlctl("import", DEMO / "residual.onnx", "-o", package, status=2).stderr
    )
    assert "-o PACKAGE" in tidlctl("import", DEMO / "residual.onnx", status=2).stderr


def test_unsupported_layers_are_grouped_and_named_with_a_cut(
    tidlctl, import_random, small, package
):
    names = [f"local_response_normalisation_{i}" for i in range(40)]
    bottoms = ["b", *names]
    with small.open("a") as file:
        for name, bottom in zip(names, bottoms):
            file.write(f'layer {{ name: "{name}" type: "MVN" bottom: "{bottom}" top: "{name}" }}\n')
    refusal = tidlctl("import", small, "-o", package, "--random-weights", status=1).stderr
    assert names[0] in refusal and refusal.count("MVN") == 1 and "% of the work" in refusal
    assert "--outputs b" in refusal
    assert not package.exists()
    assert import_random(small, "--outputs", "b")["outputs"][0]["shape"] == [8, 7, 7]


def test_groups_are_given_by_name(import_random, small, package):
    import_random(small, "--groups", "a:dsp,b:eve")
    assert [layer["group"] for layer in layers_of(package / "net.bin")] == [0, 2, 1, 0]


def test_a_config_is_obeyed_where_that_works(tidlctl, small, tmp_path):
    (tmp_path / "import.txt").write_text(
        'randParams = 1\ninputNetFile = "small.prototxt"\ninElementType = 1\npreProcType = 2\n'
        'outputNetFile = "out\\net.bin"\noutputParamsFile = "out\\param.bin"\nnumParamBits = 10\n'
        "layersGroupId = 0 2 1 0\nconv2dKernelType = 0 1 1 0\n"
    )
    done = tidlctl("import", "import.txt", cwd=tmp_path)
    assert "(b) gets kernel type 0 instead of 1: the dense flow takes only stride 1" in done.stderr
    assert "10-bit weights" in done.stdout
    source, a, b, _ = layers_of(tmp_path / "out/net.bin")
    assert (source["signed"], a["group"], a["flow"], b["group"], b["flow"]) == (1, 2, 1, 1, 0)


@pytest.mark.heavy
@pytest.mark.skipif(not FASHION.exists(), reason="needs Debian's dataset-fashion-mnist")
@pytest.mark.parametrize("name", ["residual", "depthwise"])
def test_the_demo_networks_lose_at_most_half_a_point(
    tidlctl, daemon, import_demo, package, tmp_path, name
):
    def read(kind, header):
        content = gzip.decompress((FASHION / f"t10k-{kind}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    pictures, labels = read("images-idx3", 16).reshape(-1, 1, 1, 28, 28), read("labels-idx1", 8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(DEMO / f"{name}.onnx"), options)
    answers = [session.run(None, {"picture": x})[0].argmax() for x in pictures / np.float32(255)]
    right_in_float = (answers == labels).sum()

    assert "8-bit" in import_demo(name).stdout
    pictures.tofile(tmp_path / "all.y")
    tidlctl("load", "m", package, server=daemon)
    tidlctl("infer", "m", tmp_path / "all.y", "--out", tmp_path / "scores", server=daemon)
    scores = np.fromfile(tmp_path / "scores", np.uint8).reshape(10_000, 10)
    assert right_in_float >= 9000
    assert (scores.argmax(axis=1) == labels).sum() >= right_in_float - 50


@pytest.mark.parametrize(
    "name",
    [
        "cifar10_m7",
        "mtcnn_pnet",
        "mtcnn_rnet.onnx",
        "mnist",
        "resnet8",
        pytest.param("landmark106", marks=pytest.mark.heavy),
        pytest.param("wechat_qr_detect", marks=pytest.mark.heavy),
    ],
)
def test_public_models_stay_close_to_float(data, tmp_path, name):
    (model,) = (model for model in import_accuracy.MODELS if name in model.file)
    report = import_accuracy.import_model(program("tidlctl"), data, model, tmp_path, (16, 8))
    assert report["held_out"] and report["weight_bits"] == 8 and report["verdict"]["passed"]
    assert min(output["cosine"] for output in report["outputs"]) >= 0.99
    if name == "wechat_qr_detect":
        objects = report["answers"][0]
        assert objects["same"] == objects["float"] > 0


@pytest.mark.heavy
def test_jacintonet_gets_the_layer_table_of_ti(data, import_random, package):
    def table(net_file):
        return [
            {k: v for k, v in row.items() if k not in ("group", "flow")}
            for row in layers_of(net_file)
        ]

    import_random(data / "models/prototxt/jacintonet11v2_imagenet.prototxt")
    theirs = data / "tidl/test/testvecs/config/tidl_models/tidl_net_imagenet_jacintonet11v2.bin"
    assert table(package / "net.bin") == table(theirs)


def test_a_dilated_depthwise_layer_is_served_on_a_core_that_can(
    data, import_random, package, client
):
    report = import_random(data / "cases/1-dilated-depthwise.prototxt", "--size", "64x64")
    assert any("dense2_2/dw" in warning for warning in report["warnings"])
    layers = layers_by_name(package)
    for layer in layers.values():
        _, outputs, groups, _, _, stride, _, dilation = layer.get("window", [0] * 8)[:8]
        if groups == outputs > 1:
            assert layer["flow"] == (stride == 1 and dilation == 1)
    dilated = list(layers).index("dense2_2/dw")
    groups = serve(client, package, groups="auto")["groups"]
    assert [g["core"] for g in groups if g["first"] <= dilated <= g["last"]] == ["cpu"]
    frame = np.random.default_rng(1).bytes(math.prod(next(iter(layers.values()))["shape"]))
    placed = client.infer("m", frame)["outputs"]
    serve(client, package, groups=f"1-{len(layers) - 1}:cpu")
    assert placed == client.infer("m", frame)["outputs"]
    assert min(output["cosine"] for output in report["outputs"]) > 0.99


@pytest.mark.heavy
def test_a_deep_residual_network_stays_close(data, import_random):
    report = import_random(data / "cases/2-residual.prototxt")
    assert report["macs"] == 56_467_456
    assert report["outputs"][0]["cosine"] > 0.99


def test_no_strided_layer_asks_for_the_dense_flow(data, import_random, package):
    source = data / "cases/3-mobilenet.prototxt"
    import_random(source, "--size", "64x64", "--outputs", "conv4")
    strided = [row for row in layers_of(package / "net.bin") if row.get("window", [0] * 6)[5] == 2]
    assert strided and not any(row["flow"] for row in strided)


def test_nothing_is_left_to_round_again_after_a_deconvolution(data, import_random, package):
    import_random(data / "cases/4-decoder.prototxt", "--size", "64x64")
    types = [layer["type"] for layer in layers_of(package / "net.bin")]
    following = {after for before, after in zip(types, types[1:]) if before == DECONVOLUTION}
    assert following and not following & {RELU, BATCH_NORM, SCALE}


@pytest.mark.heavy
def test_the_config_that_crashed_tis_tool_imports(data, tidlctl, package):
    report = tidlctl.json("import", data / "cases/5-ssd-480x200.import.txt", "-o", package)
    warnings = "\n".join(report["warnings"])
    assert "quote" in warnings
    assert (
        f"layersGroupId has 48 entries, but the network has {report['layers']} layers" in warnings
    )
    assert report["macs"] == 881_974_272 + 3 * 480 * 200  # the convolutions and the first BatchNorm
    assert layers_by_name(package)["res5a_branch2b"]["shape"] == (512, 7, 15)


@pytest.mark.heavy
def test_the_ssd_runs_at_an_odd_size(data, import_random, package, client):
    import_random(data / "cases/5-ssd-480x200.prototxt", "--size", "97x65")
    serve(client, package)
    assert client.infer("m", bytes(3 * 97 * 65))["outputs"][0]["dtype"] == "f32"


def test_import_says_when_it_only_supposes_classes(tidlctl, tmp_path):
    words = ("import", DEMO / "residual.onnx", "-o", tmp_path / "m", "--scale", "1/255", "--force")
    words += ("--calibrate", DEMO / "samples/bag.png")
    assert "give --decode" in tidlctl(*words).stdout
    assert "give --decode" not in tidlctl(*words, "--labels", DEMO / "labels.txt").stdout
