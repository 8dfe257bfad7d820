"""The front ends on other people's models, against OpenCV, ONNX Runtime and LiteRT."""

import os
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from float_graph import (
    Graph,
    assert_agrees,
    assert_agrees_with_onnxruntime,
    assert_agrees_with_opencv,
)
from PIL import Image
from tflite_net import run_litert

# name: picture, mean, scale
CAFFE = {
    "cifar10_m7": ("chelsea.ppm", 120, 1),
    "mtcnn_pnet": ("face_112.ppm", 127.5, 1 / 128),
    "mtcnn_rnet": ("face_112.ppm", 127.5, 1 / 128),
    "landmark106": ("face_112.ppm", 127.5, 1 / 127.5),
    "wechat_qr_detect": ("qr_384.pgm", 0, 1 / 255),
    "wechat_qr_sr": ("camera.pgm", 0, 1 / 255),
    "ultraface_rfb320": ("astronaut.ppm", 127, 1 / 128),
    "yufacedetectnet_v1": ("astronaut.ppm", 115, 1),
}
ONNX = {
    "mnist_cntk": ("digit7_28.pgm", 0, 1 / 255),
    "resnet8_fp16": ("chelsea.ppm", 0, 1),
    "mtcnn_rnet": ("face_112.ppm", 127.5, 1 / 128),
    "ultraface_rfb320": ("astronaut.ppm", 127, 1 / 128),
    "ultraface_slim320": ("astronaut.ppm", 127, 1 / 128),
    "fastestdet": ("astronaut.ppm", 0, 1 / 255),
    "sinet": ("astronaut.ppm", 113, 1 / 64),
    "yolox_nano": ("astronaut.ppm", 0, 1),
    "picodet_s_320": ("astronaut.ppm", 115, 1 / 58),
    "yolov8n_qdq": ("astronaut.ppm", 0, 1 / 255),
}
# The same, then how near the outputs must be, and the first label. LiteRT rounds every tensor of
# a quantised model, and we round none.
TFLITE = {
    "resnet8_float": ("chelsea.ppm", 0, 1, 1e-4, None),
    "resnet8_int8": ("chelsea.ppm", 0, 1, 0.05, None),
    "vww96_float": ("astronaut.ppm", 0, 1 / 255, 1e-4, None),
    "mobilenet_v1_025_128_float": ("coffee.ppm", 127.5, 1 / 127.5, 1e-4, None),
    "mobilenet_v2_224_uint8": ("coffee.ppm", 128, 1 / 128, 0.05, "background"),
    "selfie_segmentation": ("astronaut.ppm", 0, 1 / 255, 1e-4, None),
    "deeplabv3_257_float": ("astronaut.ppm", 127.5, 1 / 127.5, 1e-4, "background"),
}


def open_model(data, path, picture, mean, scale):
    graph = Graph(path)
    assert (graph.unsupported, graph.warnings) == ([], [])
    ((channels, height, width),) = graph.inputs.values()
    image = Image.open(data / "models/pictures" / picture).convert("RGB" if channels == 3 else "L")
    pixels = np.asarray(image.resize((width, height)), np.float32).reshape(height, width, -1)
    return graph, np.ascontiguousarray((pixels.transpose(2, 0, 1)[None] - mean) * scale)


def widened(model):
    """A float16 model in float32, since rounding every tensor to 11 bits costs more than 1e-4."""
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT16:
            values = onnx.numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    del model.graph.value_info[:]
    return model


def with_real_activations(model):
    """A QDQ model with its weights as they are, and nothing else rounded."""
    integers = {node.output[0] for node in model.graph.node if node.op_type == "QuantizeLinear"}
    for node in model.graph.node:
        if integers & {node.input[0], node.output[0]}:
            node.CopyFrom(onnx.helper.make_node("Identity", node.input[:1], node.output))
    del model.graph.value_info[:]
    return model


@pytest.mark.parametrize("name", CAFFE)
def test_caffe_model_agrees_with_opencv(data, name):
    path = data / f"models/caffe/{name}.prototxt"
    graph, picture = open_model(data, path, *CAFFE[name])
    text = re.sub(r".*visualize.*", "", path.read_text())  # which OpenCV refuses
    weights = path.with_suffix(".caffemodel").read_bytes()
    print(f"{name}: {assert_agrees_with_opencv(graph, text, weights, picture):.1e}")


@pytest.mark.parametrize("name", ONNX)
def test_onnx_model_agrees_with_onnxruntime(data, name):
    path = data / f"models/onnx/{name}.onnx"
    graph, picture = open_model(data, path, *ONNX[name])
    model = widened(onnx.load(path)) if "fp16" in name else onnx.load(path)
    model = with_real_activations(model) if "qdq" in name else model
    print(f"{name}: {assert_agrees_with_onnxruntime(graph, model, picture):.1e}")


@pytest.mark.parametrize("name", TFLITE)
def test_tflite_model_agrees_with_litert(data, name):
    path = data / f"models/tflite/{name}.tflite"
    *source, tolerance, label = TFLITE[name]
    graph, picture = open_model(data, path, *source)
    assert graph.description["labels"][:1] == ([label] if label else [])
    theirs = run_litert(path.read_bytes(), picture.transpose(0, 2, 3, 1))
    ((output, ours),) = graph.run(picture).items()
    print(f"{name}: {assert_agrees(ours, theirs[output], tolerance):.1e}")


def test_tflite_detector_finds_the_box_that_litert_finds(data):
    path = data / "models/tflite/ssd_mobilenet_v1_uint8.tflite"
    graph, picture = open_model(data, path, "chelsea.ppm", 128, 1 / 128)
    assert graph.description["normalisation"] == [127.5, 1 / 127.5]
    ours = graph.run(picture)
    assert graph.description["labels"][int(ours["TFLite_Detection_PostProcess:1"][0, 0])] == "cat"
    for name, theirs in run_litert(path.read_bytes(), picture.transpose(0, 2, 3, 1)).items():
        assert ours[name].shape == theirs.shape
        assert np.allclose(*(np.atleast_2d(v)[0, 0] for v in (ours[name], theirs)), atol=0.03)


if "TIDLD_TORCH_EXPORTS" in os.environ:  # a folder written by tests/torch/export_models.py

    @pytest.mark.parametrize(
        "path", sorted(Path(os.environ["TIDLD_TORCH_EXPORTS"]).glob("*.onnx")), ids=lambda p: p.stem
    )
    def test_pytorch_export_agrees_with_onnxruntime(path):
        graph = Graph(path)
        error = assert_agrees_with_onnxruntime(graph, onnx.load(path), graph.noise())
        print(f"{path.stem}: {error:.1e}")


@pytest.mark.parametrize(
    ("name", "count", "macs"),
    [
        ("2-residual", 44, 56_467_456),
        ("3-mobilenet", 35, 1_116_818_368),
        ("5-ssd-480x200", 25, 881_974_272),
    ],
)
def test_convolutions_of_a_case_add_up(data, name, count, macs):
    graph = Graph(data / f"cases/{name}.prototxt", "--weights", "optional")
    convolutions = [node["macs"] for node in graph.nodes if node["type"] == "Convolution"]
    assert (len(convolutions), sum(convolutions)) == (count, macs)


# Outputs as the networks' authors describe them.
@pytest.mark.parametrize(
    ("path", "output"),
    [
        ("models/prototxt/jacintonet11v2_imagenet", (1000, 1, 1)),
        ("models/prototxt/jacintonet11v2_cifar10", (10, 1, 1)),
        ("models/prototxt/jsegnet21v2", (1, 512, 1024)),
        ("models/prototxt/jdetnet_512x512", (1, 200, 7)),
        ("models/prototxt/jdetnet_768x320", None),
        ("models/prototxt/mobiledetnet_05_512x256", None),
        ("models/prototxt/mobilenet_05", (1000, 1, 1)),
        ("models/prototxt/mobilenet_05_bn_scale", (1000, 1, 1)),
        ("cases/1-dilated-depthwise", None),
        ("cases/4-decoder", None),
    ],
)
def test_prototxt_without_weights_is_within_tidl(data, path, output):
    graph = Graph(data / f"{path}.prototxt", "--weights", "optional")
    assert (graph.unsupported, graph.warnings) == ([], [])
    assert output in (None, *graph.outputs.values())
    assert ("detnet" in path) == (graph.types[-1] == "Detection")


def test_pooling_rounds_up_at_480x200_and_any_size_opens(data):
    path = data / "cases/5-ssd-480x200.prototxt"
    assert Graph(path, "--weights", "optional").shapes["res5a_branch2b"] == (512, 7, 15)
    for width, height in ((33, 17), (300, 300), (481, 199), (1280, 720)):
        graph = Graph(path, "--weights", "optional", "--width", width, "--height", height)
        assert graph.types[-1] == "Detection"


def test_ssd_is_found_by_wiring_not_by_name(data, tmp_path):
    original = data / "cases/5-ssd-480x200.prototxt"
    names = {}
    renamed = re.sub(
        r'\b(name|input|top|bottom): "([^"]*)"',
        lambda m: f'{m[1]}: "{names.setdefault(m[2], len(names))}"',
        original.read_text(),
    )
    (tmp_path / "net.prototxt").write_text(renamed)
    graphs = [
        Graph(path, "--weights", "optional") for path in (original, tmp_path / "net.prototxt")
    ]
    assert graphs[0].types == graphs[1].types
    assert graphs[1].types[-1] == "Detection"
