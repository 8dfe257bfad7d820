"""Config files of TI's import tool, as people have them."""

import pytest
from float_graph import Graph, refusal

NETWORK = """input: "data" input_shape { dim: [1, 3, 8, 8] }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 4 kernel_size: 3 } }"""
CONFIG = 'randParams = 1\ninputNetFile = "models/net.prototxt"\n'


@pytest.fixture
def config(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/net.prototxt").write_text(NETWORK)

    def write(text, encoding="utf-8"):
        (tmp_path / "import.txt").write_bytes(text.encode(encoding))
        return tmp_path / "import.txt"

    return write


def test_config_that_crashed_the_tool_of_ti(data):
    graph = Graph(data / "cases/5-ssd-480x200.import.txt")
    (warning,) = graph.warnings
    assert "line 9: inputNetFile lacks its closing quote" in warning
    assert graph.shapes["res5a_branch2b"] == (512, 7, 15)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8"])
def test_saved_on_windows(config, encoding):
    text = "# caf\u00e9\r\n\r\nRANDPARAMS=1 # no weights\r\n"
    text += " inputnetfile\t= .\\Models\\Net.prototxt\r\n"
    graph = Graph(config(text + 'inputParamsFile = "NA"\r\nlayersGroupId = 0,\t1, 0', encoding))
    assert (graph.types, graph.warnings) == (["Convolution"], [])


def test_size_comes_from_the_config_unless_given(config):
    path = config(CONFIG + "inWidth = 12\ninHeight = 5\n")
    assert Graph(path).inputs == {"data": (3, 5, 12)}
    assert Graph(path, "--width", 7, "--height", 6).inputs == {"data": (3, 6, 7)}


def test_unknown_and_repeated_keys_are_warnings(config):
    unknown, repeated = Graph(config(CONFIG + "layerGroupId = 0 1 0\nrandParams = 1\n")).warnings
    assert "line 3: layerGroupId" in unknown
    assert "nearest is layersGroupId" in unknown
    assert "line 4: randParams is given again" in repeated


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CONFIG + "conv2dKernelType = 0 1 2", "line 3: conv2dKernelType: entry 3"),
        (CONFIG + "numParamBits = eight", "line 3: numParamBits"),
        (CONFIG + "preProcTyp = 5", "remove it. The nearest is preProcType"),
        (CONFIG + "inDataNorm = 1", "line 3: inDataNorm is no key"),
        (CONFIG + 'inMean = "104" "117" "123"', "line 3: inMean has more values"),
        (CONFIG + "inWidth = 9", "inWidth and inHeight"),
        (CONFIG.replace("net.", "other."), "inputNetFile"),
        (CONFIG.replace("= 1", "= 0") + "inputParamsFile = gone.caffemodel", "inputParamsFile"),
        ("outputNetFile = net.bin", "inputNetFile is missing"),
    ],
)
def test_mistake_is_named(config, text, words):
    message = refusal(config(text))
    assert "import.txt" in message
    assert words in message


def test_shapes_can_be_had_without_the_weights(config):
    path = config(CONFIG.replace("= 1", "= 0") + "inputParamsFile = gone.caffemodel")
    assert Graph(path, "--weights", "optional").types == ["Convolution"]
