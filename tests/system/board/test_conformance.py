"""What every backend must give a client, within the capabilities that its `info` declares."""

import re
from pathlib import Path

import pytest
from boards import BACKENDS
from harness import Daemon, wait_until
from rpc import raw
from ti_models import check_layer, table, ti_model

KINDS = ["classifier", "segmenter", "detector", "every-layer"]
CAP_SYS_RAWIO = 1 << 17


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    """oracle(model, frame, range) is the answer of the reference kernels, with a full trace."""
    with Daemon(tmp_path_factory.mktemp("oracle") / "tidld.log", "--isa", "ref") as daemon:
        client = daemon.connect()

        def answer(model, frame=None, mode="stored"):
            client.load("oracle", model, range=mode, force=True)
            return client.infer("oracle", frame or model.frame, trace=True)

        yield answer


@pytest.fixture(scope="module", params=BACKENDS)
def served(request, tmp_path_factory):
    with BACKENDS[request.param](tmp_path_factory.mktemp(request.param)) as daemon:
        assert daemon.connect().call("info")["backend"] == request.param
        yield daemon


@pytest.fixture
def client(served):
    """After each test no core has failed, and unloading every model frees all shared memory."""
    client = served.connect()
    yield client
    client.unload_all()
    wait_until(lambda: not (client.call("info").get("shared_memory") or {}).get("used"))
    for core in client.call("info")["cores"]:
        assert (core["state"], core["restarts"], core["failures"]) == ("ready", 0, 0), served.log


@pytest.fixture
def can(client):
    return client.call("info")["capabilities"]


def load(client, name, model, **arguments):
    """Every backend has stored ranges, which the oracle uses too."""
    return client.load(name, model, **{"range": "stored", "force": True, **arguments})


def placed_on(client, model, *kinds):
    """`groups` that cut the model into equal runs of layers, one for each kind."""
    layers = [layer["index"] for layer in load(client, "shape", model)["layers"]]
    cuts = [len(layers) * i // len(kinds) for i in range(len(kinds) + 1)]
    runs = zip(cuts, cuts[1:], kinds)
    return [{"first": layers[a], "last": layers[b - 1], "core": kind} for a, b, kind in runs]


def test_info_describes_the_cores(client, can):
    cores = client.call("info")["cores"]
    kinds = [core["kind"] for core in cores]
    assert (kinds.count("eve"), kinds.count("dsp")) == (2, 2)
    assert len({core["id"] for core in cores}) == len(cores)
    names = "simulated frame_range layer_samples trace independent_frames one_group_per_core"
    assert all(isinstance(can[name], bool) for name in names.split())


def test_no_thread_keeps_the_right_to_map_memory(served):
    """It says most when run as root; tests/kernel checks the service's user."""
    process = Path(f"/proc/{served.process.pid}")
    for status in process.glob("task/*/status"):
        for mask in re.findall(r"Cap(?:Prm|Eff|Inh|Amb):\s*(\w+)", status.read_text()):
            assert not int(mask, 16) & CAP_SYS_RAWIO
    assert not any(file.resolve().name == "mem" for file in process.glob("fd/*"))


def test_tidlctl_shows_the_capabilities(served, client, can, tidlctl):
    text = tidlctl("info", server=served).stdout
    assert ("per layer" in text) == can["layer_samples"]
    assert ("stored and frame" in text) == can["frame_range"]
    assert ("one group of one model" in text) == can["one_group_per_core"]
    assert ("Shared memory" in text) == bool(client.call("info")["shared_memory"])
    # TI's mock is the only one that the daemon cannot tell from a board.
    assert ("not a board's" in text) == ("ti-opencl" not in text)


@pytest.mark.parametrize("groups", [{}, {"groups": "auto"}], ids=["own groups", "auto"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_frame_gives_the_reference_bytes(client, oracle, make_model, kind, groups):
    model = make_model(kind)
    load(client, "net", model, **groups)
    assert client.infer("net", model.frame)["outputs"] == oracle(model)["outputs"]


@pytest.mark.parametrize("kinds", ["eve", "dsp", "dsp eve", "eve cpu dsp"])
def test_placement_does_not_change_the_bytes(client, oracle, make_model, kinds):
    model = make_model("segmenter")
    load(client, "net", model, groups=placed_on(client, model, *kinds.split()))
    answer = client.infer("net", model.frame)
    assert answer["outputs"] == oracle(model)["outputs"]
    assert [group["core"] for group in answer["timing"]["groups"]] == kinds.split()


def test_every_core_gives_the_same_bytes(client, oracle, make_model):
    model = make_model("classifier")
    for core in client.call("info")["cores"]:
        load(client, "net", model, groups=placed_on(client, model, core["kind"]))
        answer = client.infer("net", model.frame, core=core["id"])
        assert [group["core_id"] for group in answer["timing"]["groups"]] == [core["id"]]
        assert answer["outputs"] == oracle(model)["outputs"]


@pytest.mark.parametrize("kind", KINDS)
def test_range_mode_frame_is_exact_or_refused(client, can, oracle, make_model, kind):
    model = make_model(kind)
    if not can["frame_range"]:
        refusal = client.refusal("model.load", name="net", **model.files, range="frame", force=True)
        assert refusal.code == "unsupported"
        return
    load(client, "net", model, range="frame")
    frame = model.noise(1)
    assert client.infer("net", frame)["outputs"] == oracle(model, frame, "frame")["outputs"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_trace_is_exact_or_refused(client, can, oracle, make_model, kind):
    model = make_model(kind)
    load(client, "net", model)
    if not can["trace"]:
        refusal = client.refusal("infer", model="net", input=raw(model.frame), trace=True)
        assert refusal.code == "unsupported"
        return
    expected = oracle(model)["trace"]
    assert client.infer("net", model.frame, trace=True)["trace"] == expected
    assert client.infer("net", model.frame, trace=[2])["trace"] == [
        t for t in expected if t["layer"] == 2
    ]


@pytest.mark.concurrent
def test_frames_of_two_models_share_the_cores(client, can, oracle, make_model):
    assert can["independent_frames"]
    models = {"a": make_model("classifier"), "b": make_model("detector")}
    for name, model in models.items():
        load(client, name, model)
    calls = [(name, model.noise(seed)) for seed in range(3) for name, model in models.items()]
    expected = [oracle(models[name], frame)["outputs"] for name, frame in calls]
    assert [answer["outputs"] for answer in client.infer_together(calls * 3)] == expected * 3


@pytest.mark.concurrent
def test_a_swap_loses_and_mixes_no_frame(served, client, can, oracle, make_model):
    assert can["independent_frames"]
    models = [make_model("classifier", seed) for seed in (1, 2)]
    frame = models[0].frame
    admin = served.connect()
    versions = [load(admin, "swapped", model)["version"] for model in models]
    expected = {v: oracle(model, frame)["outputs"] for v, model in zip(versions, models)}
    assert expected[versions[0]] != expected[versions[1]]
    for version in versions * 2:
        for _ in range(8):
            client.send("infer", model="swapped", input=raw(frame))
        admin.call("model.activate", name="swapped", version=version)
        for _, error, result in (client.receive() for _ in range(8)):
            assert error is None
            assert result["outputs"] == expected[result["version"]]
        assert client.infer("swapped", frame)["version"] == version


def test_statistics_hold_what_was_measured_and_no_more(client, can, make_model):
    model = make_model("classifier")
    load(client, "timed", model)
    answers = client.infer_together([("timed", model.frame)] * 6)
    assert all(group["run_us"] > 0 for a in answers for group in a["timing"]["groups"])
    stats = client.call("stats", model="timed")
    assert (stats["frames"], stats["simulated"]) == (6, can["simulated"])
    assert all(group["runs"] == 6 and group["time_us"]["mean"] > 0 for group in stats["groups"])
    convolutions = [layer for layer in stats["layers"] if layer["type"] == "Convolution"]
    assert convolutions
    for layer in convolutions:
        if can["layer_samples"]:
            group = next(g for g in stats["groups"] if g["group"] == layer["group"])
            assert 0 < layer["time_us"]["mean"] <= group["time_us"]["max"]
            assert 0 <= layer["saturated"] <= 1
        else:
            assert (layer["time_us"], layer["saturated"]) == (None, None)


def test_refusals_leave_the_model_serving(client, oracle, make_model):
    model = make_model("classifier")
    load(client, "net", model)
    damaged = client.refusal("model.load", name="net", net=model.net, param=model.param[:-9])
    assert damaged.code == "invalid_model"
    assert (
        client.refusal("infer", model="net", input=raw(model.frame[1:])).code == "invalid_argument"
    )
    assert client.infer("net", model.frame)["outputs"] == oracle(model)["outputs"]


@pytest.mark.parametrize(
    "name",
    [
        "mnist_old_layout",
        "j11_cifar",
        *(pytest.param(n, marks=pytest.mark.heavy) for n in ("j11_v2", "jdetnet")),
    ],
)
def test_ti_models_give_the_expected_bytes(client, data, name):
    model = ti_model(data, name)
    loaded = load(client, "ti", model)
    rows = {int(row["layer"]): row for row in table(data / f"tidl/expected/{name}.stored.tsv")}
    layers = [layer["index"] for layer in loaded["layers"] if layer["dtype"] != "f32"]
    frame = model.frame[: loaded["frame_bytes"]]
    traced = client.infer("ti", frame, trace=layers[-3:])
    assert len(traced["trace"]) == 3
    for tensor in traced["trace"]:
        check_layer(rows[tensor["layer"]], [tensor])
    assert client.infer("ti", frame)["outputs"] == traced["outputs"]
