"""TI's trained models through the socket, against TI's references and the per-layer tables."""

import io

import numpy as np
import pytest
from harness import run
from PIL import Image
from tensors import elements
from ti_models import LARGE, SMALL, check_trace, table, ti_model

WITH_REFERENCE = {"j11_v2", "j11_prelu", "j11_cifar", "squeeze1_1"}
every_model = pytest.mark.parametrize(
    "name", SMALL + [pytest.param(name, marks=pytest.mark.heavy) for name in LARGE]
)


def check_boxes(tensor, rows):
    found = elements(tensor).reshape(-1, 7)
    expected = [[float(value) for value in row.values()] for row in rows]
    np.testing.assert_allclose(found[found[:, 0] >= 0, 1:], expected, atol=1e-4)


def has_isa(isa):
    """A later option is wrong, so the daemon stops at one or the other and never serves."""
    words = ("--isa", isa, "--tokens", "/dev/null/tokens", "--listen", "127.0.0.1:0")
    return "/dev/null/tokens" in run("tidld", *words, status=None).stderr


def pytest_generate_tests(metafunc):
    if "isa" in metafunc.fixturenames:
        metafunc.parametrize("isa", ["ref", *filter(has_isa, ["avx2", "avx512", "neon"])])


@pytest.mark.parametrize("mode", ["stored", "frame"])
@every_model
def test_every_layer_matches(data, start_daemon, isa, name, mode):
    client = start_daemon("--isa", isa).connect()
    assert client.call("info")["isa"] == isa
    model = ti_model(data, name)
    loaded = client.load(name, model, range=mode)
    answer = client.infer(name, model.frame[: loaded["frame_bytes"]], trace=True)

    check_trace(answer["trace"], data, name, mode)
    assert all(output in answer["trace"] for output in answer["outputs"])
    if name == "jdetnet":
        check_boxes(answer["outputs"][0], table(data / f"tidl/expected/{name}.{mode}.boxes.tsv"))
    if name in WITH_REFERENCE and mode == "stored":
        reference = data / f"tidl/test/testvecs/reference/{name}_ref.bin"
        assert answer["outputs"][0]["data"] == reference.read_bytes()


def infer_picture(client, data, name, ti_type, picture):
    client.load(
        name, ti_model(data, name), range="stored", meta={"preprocess": {"ti_type": ti_type}}
    )
    jpeg = (data / "tidl/test/testvecs/input" / picture).read_bytes()
    answer = client.call("infer", model=name, input={"format": "jpeg", "data": jpeg})
    size = answer["picture"]["width"], answer["picture"]["height"]
    assert size == Image.open(io.BytesIO(jpeg)).size
    return answer["outputs"][0]


@pytest.mark.heavy
def test_the_cat_gets_tis_documented_classes(data, client):
    cat = "objects/cat-pet-animal-domestic-104827.jpeg"
    scores = elements(infer_picture(client, data, "j11_v2", 0, cat))
    best = np.argsort(scores)[::-1][:3]
    assert list(best) == [281, 285, 282]
    assert list(scores[best]) == [134, 54, 45]


@pytest.mark.heavy
def test_jdetnet_finds_the_boxes_in_tis_manual_to_the_pixel(data, client):
    street = "roads/pexels-photo-378570.jpeg"
    rows = elements(infer_picture(client, data, "jdetnet", 4, street)).reshape(-1, 7)
    found = [[int(row[1]), *map(int, row[3:] * np.float32([768, 320, 768, 320]))] for row in rows]
    manual = table(data / "tidl/expected/jdetnet.manual.tsv")
    assert found == [[int(value) for value in row.values()] for row in manual]


@pytest.mark.heavy
def test_jsegnet_segments_a_street(data, client):
    mask = elements(infer_picture(client, data, "jseg21", 4, "roads/pexels-photo-972355.jpeg"))
    expected = client.infer("jseg21", ti_model(data, "jseg21").frame)["outputs"][0]
    assert np.mean(mask == elements(expected)) > 0.995
    road = mask.reshape(512, 1024) == 1
    assert road[384:].mean() > 0.25 > 0.01 > road[:128].mean()


@every_model
def test_auto_groups_give_the_bytes_of_the_files_own(data, client, name):
    model = ti_model(data, name)
    loaded = client.load(name, model)
    frame = model.frame[: loaded["frame_bytes"]]
    last_two = [layer["index"] for layer in loaded["layers"][-2:]]
    expected = client.infer(name, frame, trace=last_two)
    client.load(name, model, groups="auto")
    answer = client.infer(name, frame, trace=last_two)
    assert (answer["outputs"], answer["trace"]) == (expected["outputs"], expected["trace"])


def test_a_suspect_stored_range_is_a_warning_only_where_it_is_used(data, client):
    for mode in ("stored", "frame"):
        warnings = client.load("m", ti_model(data, "j11_controlLayers"), range=mode)["warnings"]
        assert any("layer 16" in w and "range mode" in w for w in warnings) == (mode == "stored")
