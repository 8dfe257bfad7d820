"""tidlctl check, which needs no daemon."""

import re
import shutil

import pytest
from harness import execute

TI_MODELS = "tidl/test/testvecs/config/tidl_models"
TI_CONFIGS = "tidl/test/testvecs/config/infer"

DILATED = """
input: "data"
input_shape { dim: 1 dim: 3 dim: 16 dim: 16 }
layer { name: "stem" type: "Convolution" bottom: "data" top: "stem"
        convolution_param { num_output: 8 kernel_size: 3 pad: 1 } }
layer { name: "NAME" type: "Convolution" bottom: "stem" top: "wide"
        convolution_param { num_output: 8 group: 8 kernel_size: 3 pad: 2 dilation: 2 } }
layer { name: "head" type: "Convolution" bottom: "wide" top: "head"
        convolution_param { num_output: 4 kernel_size: 1 } }
"""


@pytest.fixture
def dilated(tmp_path):
    def write(name="wide"):
        path = tmp_path / "dilated.prototxt"
        path.write_text(DILATED.replace("NAME", name))
        return path

    return write


def findings(report, severity):
    return [f for f in report["findings"] if f["severity"] == severity]


def layer_named(report, name):
    return next(layer for layer in report["layers"] if layer["name"] == name)


def test_the_table_has_a_row_for_each_layer_and_a_verdict(tidlctl, make_model):
    folder = make_model("classifier").folder
    text = tidlctl("check", folder).stdout
    for layer in tidlctl.json("check", folder)["layers"]:
        shape = "x".join(map(str, layer["shape"]))
        assert re.search(
            rf"^ *{layer['index']} +{layer['type']}\S* +{shape} .*{layer['core']}", text, re.M
        )
    assert "Every layer can run" in text
    assert not re.search(r"nan|-\d+\.\d%", text)


def test_a_bare_net_bin_has_no_sparsity(tidlctl, make_model, tmp_path):
    model = make_model("classifier")
    (tmp_path / "net.bin").write_bytes(model.net)
    bare, whole = tidlctl.json("check", tmp_path / "net.bin"), tidlctl.json("check", model.folder)
    assert bare["macs"] == whole["macs"] > 0
    assert all(layer["sparsity"] is None for layer in bare["layers"])
    for layer in whole["layers"]:
        assert 0 <= layer["sparsity"] <= 1 if layer["weights"] else layer["sparsity"] is None


def test_a_wrong_layer_fails_the_check_until_it_is_placed_elsewhere(tidlctl, dilated):
    report = tidlctl.json("check", dilated(), status=1)
    assert [f["name"] for f in findings(report, "error")] == ["wide"]
    assert not report["ok"]
    assert "cpu" in {group["core"] for group in report["auto"]["groups"]}
    for groups in ("auto", "stem:eve,wide:cpu,head:dsp"):
        assert (
            layer_named(tidlctl.json("check", dilated(), "--groups", groups), "wide")["core"]
            == "cpu"
        )
    tidlctl("check", dilated(), "--groups", "auto", "--cores", "eve=4,dsp=2", status=1)


def test_a_source_can_be_resized_and_cut(tidlctl, dilated):
    report = tidlctl.json("check", dilated(), "--size", "40x24", "--outputs", "stem")
    assert [layer["shape"] for layer in report["layers"]][-1] == [8, 24, 40]


def test_every_operator_that_tidl_lacks_is_named(tidlctl, tmp_path):
    layers = (
        f'layer {{ name: "norm{i}" type: "MVN" bottom: "head" top: "head" }}\n' for i in range(60)
    )
    path = tmp_path / "lrn.prototxt"
    path.write_text(DILATED + "".join(layers))
    errors = tidlctl("check", path, status=1).stderr
    assert re.search(r"\bnorm0\b", errors) and "60 layers" in errors and errors.count("MVN") == 1


WIDE = """
input: "data" input_shape { dim: 1 dim: 512 dim: 64 dim: 64 }
layer { name: "wide" type: "Convolution" bottom: "data" top: "wide"
        convolution_param { num_output: 1024 kernel_size: 3 pad: 1 } }
"""


@pytest.fixture
def wide(tmp_path):
    (tmp_path / "wide.prototxt").write_text(WIDE)
    return tmp_path / "wide.prototxt"


def test_weights_and_tensors_must_fit_their_heaps(tidlctl, wide):
    def errors(*flags):
        report = tidlctl.json("check", wide, *flags, status=None)
        assert report["ok"] == all(row["severity"] != "error" for row in report["findings"])
        return report, [row["reason"] for row in report["findings"] if row["rule"] == "memory"]

    report, none = errors()
    assert (report["memory"]["weight_bytes"], none) == (512 * 1024 * 9 + 2048, [])
    assert report["memory"]["core_tensor_bytes"] == (512 + 1024) * 72 * 72
    assert "parameter heap has 9 MB" in errors("--weight-bits", 12)[1][0]
    assert errors("--weight-bits", 12, "--ti-param-heap", "16M")[1] == []
    assert "network heap" in errors("--size", "256x256")[1][0]
    assert "shared region" in errors("--size", "256x256", "--backend", "remoteproc")[1][0]


def test_a_frame_rate_is_reached_or_comes_with_advice(tidlctl, wide):
    report = tidlctl.json("check", wide, "--sparsity", "80%")
    rate, (low, high) = report["estimated_fps"], report["estimated_fps_range"]
    assert low < rate < high and report["estimated_pruned_fps"] > 2 * rate
    assert tidlctl.json("check", wide, "--fps", rate * 0.9)["fps_reached"]
    missed = tidlctl.json("check", wide, "--fps", rate * 2, status=1)
    advice = "\n".join(missed["fps_advice"])
    share, size = re.search(r"pruning (\d+%)", advice)[1], re.search(r"\d+x\d+", advice)[0]
    assert tidlctl.json("check", wide, "--sparsity", share)["estimated_pruned_fps"] >= 2 * rate
    assert tidlctl.json("check", wide, "--size", size, "--fps", rate * 2)["fps_reached"]
    assert "80%" in tidlctl("check", wide, "--sparsity", "most", status=2).stderr


@pytest.mark.parametrize(
    ("words", "status", "complaint"),
    [
        (["--groups", "1-2"], 2, "names no core"),
        (["--groups", "1-2:eve"], 1, "is in no group"),
        (["--cores", "gpu=1"], 2, "no kind of core"),
        (["--size", "32x32"], 2, "imported already"),
        (["--dot", "graph.svg"], 2, "dot -Tsvg"),
    ],
)
def test_mistakes_are_explained(tidlctl, make_model, words, status, complaint):
    assert complaint in tidlctl("check", make_model().folder, *words, status=status).stderr


def test_the_drawing_has_each_layer_in_its_group(tidlctl, make_model, tmp_path):
    folder = make_model("detector").folder
    report = tidlctl.json("check", folder, "--dot", tmp_path / "graph.dot")
    dot = tidlctl("check", folder, "--dot").stdout
    assert dot == (tmp_path / "graph.dot").read_text()
    clusters = dict(re.findall(r"subgraph cluster_(\d+) \{(.*?)\n  \}", dot, re.S))
    for layer in report["layers"]:
        assert f" l{layer['index']} [" in clusters[str(layer["group"])]


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_names_stay_text_in_the_drawing_and_the_terminal(tidlctl, dilated):
    source = dilated(r"a\"]; \\N &lt; \033[2J")
    assert "\x1b" not in tidlctl("check", source, status=1).stdout
    dot = tidlctl("check", source, "--dot", status=1).stdout
    svg = execute("dot", "-Tsvg", input=dot)
    assert r"a&quot;]; \N &amp;lt; \x1b[2J" in svg.stdout


def test_tis_models_pass(tidlctl, data):
    nets = [*(data / TI_MODELS).rglob("tidl_net_*.bin"), *(data / "tidl/graphs-only").iterdir()]
    assert len(nets) >= 13
    for net in nets:
        if net.name != "tidl_net_dense_1x1.bin":  # TI shipped it with the wrong param.bin
            assert tidlctl.json("check", net)["ok"]


def test_a_config_regroups_its_network(tidlctl, data):
    whole = tidlctl.json("check", data / TI_CONFIGS / "tidl_config_j11_v2.txt")
    split = tidlctl.json("check", data / TI_CONFIGS / "tidl_config_j11_v2_lg2.txt")
    groups = [(group["first"], group["last"], group["core"]) for group in split["groups"]]
    assert groups == [(1, 11, "eve"), (12, 14, "dsp")]
    assert split["estimated_latency_us"] < 0.7 * whole["estimated_latency_us"]


def test_a_range_that_lost_its_q_is_pointed_out(tidlctl, data):
    report = tidlctl.json("check", data / TI_CONFIGS / "tidl_config_j11_controlLayers.txt")
    assert 16 in [f["layer"] for f in findings(report, "warning") if f["rule"] == "stored-range"]


def test_the_detector_that_was_wrong_only_on_the_board(tidlctl, data):
    source = data / "cases/1-dilated-depthwise.prototxt"
    report = tidlctl.json("check", source, status=1)
    [error] = findings(report, "error")
    assert error["name"] == "dense2_2/dw"
    assert "dilation 2" in error["reason"] and "cpu" in error["way_out"]
    [warning] = findings(report, "warning")
    assert warning["name"] == "down/dw"
    assert "01.01.01.00" in warning["reason"] and "stride 1" in warning["way_out"]
    text = tidlctl("check", source, status=1).stdout
    assert re.search(r"^error: .*dense2_2/dw.*\n +way out", text, re.M)
    assert re.search(r"^warning: .*down/dw.*01\.01\.01\.00\n +way out", text, re.M)


def test_the_mobilenet_whose_option_had_no_effect(tidlctl, data, tmp_path):
    source = data / "cases/3-mobilenet.prototxt"
    chosen = tidlctl.json("check", source)
    macs = [layer["macs"] for layer in chosen["layers"] if layer["type"] == "Convolution"]
    assert [round(each / 1e6, 2) for each in macs[:5]] == [19.44, 6.48, 46.08, 3.24, 46.08]
    assert (len(macs), sum(macs)) == (35, 1_116_818_368)
    assert all(not layer["flow"] or not layer["flow"]["reason"] for layer in chosen["layers"])

    with_data_layers = len(
        re.findall(r"^ +l\d+ \[", tidlctl("check", source, "--dot").stdout, re.M)
    )
    config = tmp_path / "import.txt"
    config.write_text(
        f'randParams = 1\nmodelType = 0\ninputNetFile = "{source}"\n'
        f"conv2dKernelType = {'1 ' * with_data_layers}\n"
    )
    asked = tidlctl.json("check", config)
    flows = [layer["flow"] for layer in asked["layers"] if layer["flow"]]
    assert flows[0]["asked"] == "dense" and flows[0]["used"] == "sparse"
    assert "stride" in flows[0]["reason"]
    assert flows[1] == {"asked": "dense", "used": "dense", "reason": None}
    assert re.search(r"dense +sparse .*only stride 1", tidlctl("check", config).stdout)
    for layer in asked["layers"]:
        assert 0 <= layer["sparsity"] <= 1 if layer["weights"] else layer["sparsity"] is None
