"""tidlctl diff."""

import json
import shutil
from pathlib import Path

import diff_trials
import numpy as np
import pytest
from harness import DEMO, program

SOURCE = DEMO / "residual.onnx"
PICTURE = DEMO / "samples/bag.png"


def as_import_tool_dumps(folder, copy):
    """TI's import tool writes bare .y files, with 128 added to signed elements."""
    copy.mkdir()
    for path in folder.glob("*.npy"):
        values = np.load(path)
        stored = values.view(np.uint8) ^ (128 if values.dtype == np.int8 else 0)
        (copy / f"{path.stem}.y").write_bytes(stored.tobytes())
    return copy


def test_a_healthy_import_has_no_fault_wherever_it_runs(tidlctl, package, tmp_path, ctl):
    ctl("load", "m", package)
    ctl("infer", "m", PICTURE, "--trace", tmp_path / "bin")
    dumps = as_import_tool_dumps(tmp_path / "bin", tmp_path / "y")

    def diff(*words):
        return ctl.json("diff", *words, "--input", PICTURE, "--strict")["layers"]

    local = diff(SOURCE, package)
    assert any(layer["dtype"] == "s8" for layer in local)
    assert all(layer["inherited"] > 0 and 0 < layer["added"] < 0.1 for layer in local[3:-2])
    for words in (["m"], [dumps, "--model", package]):
        assert [row["added"] for row in diff(SOURCE, *words)] == [row["added"] for row in local]
    for pair in ((package, "m"), (dumps, package), (dumps, tmp_path / "bin")):
        assert {layer["verdict"] for layer in diff(*pair)} == {"same"}
    unaided = tidlctl.json("diff", SOURCE, dumps, "--scale", "1/255")["layers"]
    assert [row["dtype"] for row in unaided] == [row["dtype"] for row in local]


def test_wrong_preprocessing_is_blamed_on_the_input(tidlctl, package):
    found = tidlctl.json("diff", SOURCE, package, "--input", PICTURE, "--mean", "128")
    assert found["first_fault"]["cause"] == "preprocessing"


def test_without_a_fault_the_greatest_loss_is_named(tidlctl, package):
    words = ["diff", SOURCE, package, "--input", PICTURE]
    worst = max(tidlctl.json(*words)["layers"][:-1], key=lambda layer: layer["added"])
    assert f"in layer {worst['layer']} ({worst['name']})" in tidlctl(*words).stdout


def test_each_pattern_of_error_gets_its_cause(tidlctl, package, tmp_path, ctl):
    ctl("load", "m", package)
    ctl("infer", "m", PICTURE, "--trace", tmp_path / "dumps")
    path = tmp_path / "dumps/trace_dump_3_14x14.bin"
    good = np.fromfile(path, np.int8).reshape(16, 14, 14).astype(int)
    sign = np.random.default_rng(1).choice([-1, 1], good.shape)
    inner = np.pad(np.ones((12, 12), int), 1)
    spoilt = {
        "bias": good + np.arange(-8, 8)[:, None, None],
        "constant": good * 0,
        "scale": good // 2,
        "padding": good + 9 * sign * (1 - inner),
        "channel": good + 9 * sign * (np.arange(16) == 5)[:, None, None],
        "rounding": good + sign,
        "arithmetic": good + 9 * sign,
    }
    for cause, values in spoilt.items():
        values.clip(-128, 127).astype(np.int8).tofile(path)
        fault = tidlctl.json("diff", package, tmp_path / "dumps")["first_fault"]
        assert (fault["layer"], fault["cause"]) == (3, cause)

    # The next dump is right all the same, so its layer has undone an error and made none.
    np.rint(good * 0.72).astype(np.int8).tofile(path)
    layers = tidlctl.json("diff", SOURCE, tmp_path / "dumps", "--model", package)["layers"]
    assert layers[4]["added"] > 0.15
    assert [layer["layer"] for layer in layers if layer["verdict"] == "fault"] == [3]


def test_two_served_versions_differ_in_their_ranges(tidlctl, package, tmp_path, ctl):
    tidlctl("import", SOURCE, "-o", tmp_path / "new", "--scale", "1/255", "--calibrate", PICTURE)
    for version in (package, tmp_path / "new"):
        ctl("load", "m", version)
    assert ctl.json("diff", "m@1", package)["first_fault"] is None
    fault = ctl.json("diff", "m@1", "m@2")["first_fault"]
    assert fault["cause"] in ("range", "low-q")  # one picture leaves wide margins
    assert ctl.json("diff", "m@v1", "m@2")["first_fault"] is not None
    assert "no version 7" in ctl("diff", "m@v7", "m@2", status=1).stderr
    assert "m@latest" in ctl("diff", "m@latest", "m@2", status=2).stderr


def test_one_model_in_two_formats_has_no_fault(tidlctl, data):
    sources = [data / "models/caffe/mtcnn_rnet.prototxt", data / "models/onnx/mtcnn_rnet.onnx"]
    for pair in (sources, sources[::-1]):
        found = tidlctl.json("diff", *pair, "--input", data / "models/pictures/face_112.ppm")
        assert found["first_fault"] is None and len(found["layers"]) >= 14


def test_an_import_config_is_compared_as_it_was_imported(tidlctl, tmp_path, ctl):
    (tmp_path / "net.prototxt").write_text(
        """input: "data" input_shape { dim: 1 dim: 3 dim: 16 dim: 16 }
        layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
                convolution_param { num_output: 8 kernel_size: 3 } }
        layer { name: "pool" type: "Pooling" bottom: "conv" top: "pool"
                pooling_param { pool: MAX kernel_size: 3 stride: 2 } }
        layer { name: "relu" type: "ReLU" bottom: "pool" top: "pool" }"""
    )
    config, model, dumps = tmp_path / "import.txt", tmp_path / "model", tmp_path / "dumps"
    config.write_text("randParams = 1\ninputNetFile = net.prototxt\npreProcType = 2\n")
    tidlctl("import", config, "-o", model)
    found = tidlctl.json("diff", config, model)
    assert found["first_fault"] is None
    assert [layer["name"] for layer in found["layers"]] == ["data", "conv", "pool"]

    ctl("load", "m", model)
    ctl("infer", "m", PICTURE, "--trace", dumps)
    given = tidlctl.json("diff", config, dumps, "--input", PICTURE)["layers"][0]
    assert (given["dtype"], given["error"]) == ("s8", 0)


def test_spoilt_weights_are_found_and_names_stay_text(tidlctl, package, tmp_path):
    spoilt = shutil.copytree(package, tmp_path / "spoilt")
    weights = bytearray((spoilt / "param.bin").read_bytes())
    middle = len(weights) // 2
    weights[middle : middle + 600] = b"\xff" * 600
    (spoilt / "param.bin").write_bytes(weights)
    meta = json.loads((spoilt / "model.json").read_text())
    del meta["digests"]
    meta["layers"][1]["name"] = "<script>"
    (spoilt / "model.json").write_text(json.dumps(meta))

    exact = tidlctl.json("diff", package, spoilt, "--input", PICTURE)["first_fault"]
    page = tmp_path / "diff.html"
    found = tidlctl.json("diff", spoilt, SOURCE, "--input", PICTURE, "--html", page)
    assert exact["cause"] == "weights"
    assert found["first_fault"]["layer"] == exact["layer"]
    assert "<script>" not in page.read_text()
    assert page.read_text().count("data:image/png") == 3 * len(found["layers"])


def test_bare_dumps_of_a_decoder_part_at_the_dilated_layer(tidlctl, data, tmp_path, ctl):
    model = tmp_path / "decoder"
    source = data / "cases/4-decoder.prototxt"
    tidlctl("import", source, "-o", model, "--random-weights", "--size", "128x64")
    ctl("load", "m", model, "--groups", "auto")
    ctl("infer", "m", PICTURE, "--trace", tmp_path / "board")
    pc = as_import_tool_dumps(tmp_path / "board", tmp_path / "pc")
    for path in [*tmp_path.glob("board/*.npy"), *tmp_path.glob("board/*.info")]:
        path.unlink()
    assert tidlctl.json("diff", pc, tmp_path / "board")["first_fault"] is None

    layers = tidlctl.json("diff", pc, model)["layers"]
    deconvolution = next(i for i, layer in enumerate(layers) if layer["type"] == "Deconv2D")
    first = next(layer for layer in layers[deconvolution:] if layer["type"] == "Convolution")
    for path in tmp_path.glob("board/*.bin"):
        if int(path.name.split("_")[2]) >= first["id"]:
            path.write_bytes(np.roll(np.fromfile(path, np.uint8), 1).tobytes())
    found = tidlctl.json("diff", pc, tmp_path / "board")
    assert found["first_fault"]["id"] == first["id"]
    assert found["layers"][-1]["verdict"] == "inherits"


def test_a_folder_is_judged_as_a_whole(tidlctl, package):
    found = tidlctl.json("diff", SOURCE, package, "--input", DEMO / "calibration", "--strict")
    assert (found["frames"], found["first_fault"]) == (40, None)
    each = [
        tidlctl.json("diff", SOURCE, package, "--input", path)["layers"][3]["added"]
        for path in (PICTURE, DEMO / "samples/coat.png")
    ]
    both = tidlctl.json(
        "diff", SOURCE, package, "--input", PICTURE, "--input", DEMO / "samples/coat.png"
    )
    assert min(each) < both["layers"][3]["added"] < max(each)


def test_planted_causes_are_named(package, tmp_path):
    trials = diff_trials.run_trials(
        program("tidlctl"), SOURCE, package, DEMO / "samples", tmp_path, count=12
    )
    assert [trial for trial in trials if trial.named != trial.planted] == []


def test_the_page_replaces_only_an_earlier_page(tidlctl, package, tmp_path):
    source = Path(shutil.copy(SOURCE, tmp_path))
    assert "--html" in tidlctl("diff", SOURCE, package, "--html", source, status=None).stderr
    assert source.read_bytes() == SOURCE.read_bytes()
    for _ in range(2):
        tidlctl("diff", SOURCE, package, "--html", tmp_path / "diff.html")


@pytest.mark.heavy
def test_signed_layers_of_a_residual_network_match_float(tidlctl, data, tmp_path):
    source, picture = data / "cases/2-residual.prototxt", data / "models/pictures/chelsea.ppm"
    tidlctl("import", source, "-o", tmp_path, "--random-weights", "--calibrate", picture)
    found = tidlctl.json("diff", source, tmp_path, "--input", picture)
    signed = [layer for layer in found["layers"] if layer["dtype"] == "s8"]
    assert found["first_fault"] is None
    assert len(signed) >= 13
    assert all(layer["added"] < 0.1 for layer in signed)


@pytest.mark.heavy
def test_a_wrong_dilated_depthwise_dump_is_put_down_to_tis_limit(tidlctl, data, tmp_path, ctl):
    model, dumps = tmp_path / "model", tmp_path / "dumps"
    source = data / "cases/1-dilated-depthwise.prototxt"
    tidlctl("import", source, "-o", model, "--random-weights")
    ctl("load", "m", model, "--groups", "auto")
    ctl("infer", "m", PICTURE, "--trace", dumps)
    layers = tidlctl.json("diff", model, dumps)["layers"]
    dilated = next(layer for layer in layers if layer["name"] == "dense2_2/dw")
    [path] = dumps.glob(f"trace_dump_{dilated['id']}_*.bin")
    path.write_bytes(np.roll(np.fromfile(path, np.uint8), 1).tobytes())
    fault = tidlctl.json("diff", model, dumps)["first_fault"]
    assert (fault["name"], fault["cause"]) == ("dense2_2/dw", "ti-limit")


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ("onnx/ultraface_slim320.onnx", ["--mean", 127, "--scale", "1/128"]),
        ("tflite/mobilenet_v1_025_128_float.tflite", ["--preset", "centred"]),
    ],
)
def test_unused_room_and_corrected_biases_are_no_faults(tidlctl, data, tmp_path, source, flags):
    source, pictures = data / "models" / source, data / "labelled/imagenet"
    calibration = sorted((pictures / "calibrate").iterdir())[::2][:25]
    tidlctl("import", source, "-o", tmp_path / "net", *flags, "--calibrate", *calibration)
    for name in ("0125", "0689", "0979"):
        picture = pictures / f"score/{name}.jpg"
        assert not tidlctl.json("diff", source, tmp_path / "net", "--input", picture)["first_fault"]
