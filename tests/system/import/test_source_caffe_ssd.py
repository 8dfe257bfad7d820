"""Caffe's SSD layers, in files made here, against OpenCV."""

import numpy as np
import pytest
from caffe_net import INPUT, caffemodel, conv, layer, pool, random, result
from float_graph import Graph, assert_agrees_with_opencv, refusal


def ssd(priors="flip: true", scores="Softmax", detection="code_type: CENTER_SIZE"):
    text = INPUT + pool("kernel_size: 4 stride: 4")
    weights = {}
    for i, source in enumerate(("data", "pool")):
        for kind, each in (("loc", 4), ("conf", 3)):
            name = f"{kind}{i}"
            weights[name] = [random(8 * each, 4, 1, 1) / (2 + i), random(8 * each)]
            text += conv(name, source, f"num_output: {8 * each} kernel_size: 1")
            text += layer(
                f"{name}p", "Permute", name, "permute_param { order: 0 order: 2 order: 3 order: 1 }"
            )
            text += layer(f"{name}f", "Flatten", f"{name}p")
        sizes = "min_size: 2 min_size: 4 max_size: 5 max_size: 7 aspect_ratio: 2"
        variances = "variance: 0.1 variance: 0.1 variance: 0.2 variance: 0.2"
        text += layer(
            f"prior{i}",
            "PriorBox",
            f"{source} data",
            f"prior_box_param {{ {sizes} {variances} {priors} }}",
        )
    text += layer("loc", "Concat", "loc0f loc1f") + layer("conf", "Concat", "conf0f conf1f")
    text += layer("prior", "Concat", "prior0 prior1", "concat_param { axis: 2 }")
    text += layer("rows", "Reshape", "conf", "reshape_param { shape { dim: 0 dim: -1 dim: 3 } }")
    text += layer("soft", scores, "rows", "softmax_param { axis: 2 }") + layer(
        "flat", "Flatten", "soft"
    )
    settings = f"""num_classes: 3 share_location: true background_label_id: 0 keep_top_k: 30
        confidence_threshold: 0.3 nms_param {{ nms_threshold: 0.4 top_k: 50 }} {detection}"""
    return text + layer(
        "out", "DetectionOutput", "loc flat prior", f"detection_output_param {{ {settings} }}"
    ), weights


@pytest.mark.parametrize("clip_boxes", ["false", "true"])
@pytest.mark.parametrize("clip_priors", ["false", "true"])
def test_ssd_finds_the_boxes_that_opencv_finds(files, clip_priors, clip_boxes):
    detection = f"code_type: CENTER_SIZE clip: {clip_boxes}"
    text, weights = ssd(f"flip: true clip: {clip_priors}", detection=detection)
    graph = Graph(files(text, weights))
    assert graph.types[-7:] == ["Flatten", "Flatten", "Concat"] * 2 + ["Detection"]
    assert_agrees_with_opencv(graph, text, caffemodel(weights), graph.noise())


def test_prior_sizes_lose_their_fractions(files):
    text, weights = ssd()
    expected = result(files(text, weights))
    text = text.replace("min_size: 4", "min_size: 4.72").replace("max_size: 5", "max_size: 5.9")
    assert np.array_equal(result(files(text, weights)), expected)


def test_priors_for_a_fixed_size_are_refused_at_another(files):
    size = ("--width", 28, "--height", 22)
    assert Graph(files(*ssd()), *size).types[-1] == "Detection"
    fixed = files(*ssd("flip: true img_w: 14 img_h: 11"))
    assert Graph(fixed).types[-1] == "Detection"
    assert "priors are for a picture of 14x11" in refusal(fixed, *size)


def test_ssd_that_tidl_cannot_do(files):
    assert "out" in Graph(files(*ssd(scores="Sigmoid"))).unsupported
    corners = Graph(files(*ssd(detection="code_type: CORNER")))
    assert "CENTER_SIZE" in corners.nodes[-1]["reason"]
    assert {"loc", "flat"} < set(corners.advised_cut)
    text, weights = ssd("clip: true")
    mixed = Graph(files(text.replace("clip: true", "", 1), weights))
    assert "all must agree" in mixed.nodes[-1]["reason"]
    assert "the 6 priors of 'prior0' need 24x11x14" in refusal(files(*ssd("flip: false")))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("stride:", "strid:"),
        ("flip:", "flipped:"),
        ("nms_threshold:", "nms_thresold:"),
        ("softmax_param", "softmax_parm"),
        ("share_location: true", "objectness_score: 0.01"),
    ],
)
def test_setting_that_is_not_read_is_an_error(files, right, wrong):
    text, weights = ssd()
    name = wrong.split(":")[0]
    assert f"'{name}' on line" in refusal(files(text.replace(right, wrong), weights))
