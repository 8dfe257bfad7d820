"""Past each limit the refusal names its option, and other clients are still served."""

import contextlib
import re
import resource

import pytest
from harness import ROOT, Model, file_of, wait_until
from PIL import Image
from rpc import packed_call, raw
from ti_models import ti_model


def check_refusal(error, code, option):
    assert (error.code, option in error.message) == (code, True), error


def load_refusal(client, model, name="m", **arguments):
    return client.refusal("model.load", name=name, **model.files, **arguments)


def connections(client):
    return client.call("info")["connections"]


def test_info_and_the_manual_show_every_limit(start_daemon):
    limits = start_daemon("--max-request", "3M", "--max-queue", 7).connect().call("info")["limits"]
    assert (limits["max_request_bytes"], limits["max_queue"]) == (3 << 20, 7)
    section = (ROOT / "docs/operations.md").read_text().partition("## Limits")[2].split("\n## ")[0]
    options = {"--" + key.removesuffix("_bytes").replace("_", "-") for key in limits}
    assert set(re.findall(r"^\| `(--[a-z-]+)`", section, re.M)) == options - {"--max-depth"}


def test_an_oversized_call_is_refused_before_it_ends_and_then_skipped(start_daemon, sp):
    client = start_daemon("--max-request", "64K").connect(sp=sp)
    call = client.framed(packed_call("infer", 70000, input=raw(bytes(3 << 20)), model="m"))
    client.socket.sendall(call[:100])
    number, error, _ = client.receive()
    assert (number, error["code"]) == (70000, "too_large")
    assert "64" in error["message"]
    assert "--max-request" in error["message"]
    client.socket.sendall(call[100:])
    assert client.call("ping") == {}


def test_too_many_values_or_too_deep(start_daemon, sp):
    daemon = start_daemon("--max-values", 1000)
    nested = []
    for _ in range(30):
        nested = [nested]
    for meta, words in [([0] * 1000, "--max-values"), (nested, "24 deep")]:
        check_refusal(daemon.connect(sp=sp).refusal("model.load", meta=meta), "too_large", words)


def test_pictures(start_daemon, make_model):
    client = start_daemon(
        "--max-pixels", 30_000_000, "--max-scans", 4, "--max-memory", "8M"
    ).connect()
    client.load("m", make_model())

    def refusal(size, claimed):
        data = file_of(Image.new("RGB", (size, size)), "JPEG", progressive=True)
        data = data.replace(size.to_bytes(2) * 2, claimed.to_bytes(2) * 2, 1)
        data = data if claimed == size else data[: data.rindex(b"\xff\xda", 0, 300)] + b"\xff\xd9"
        return client.refusal("infer", model="m", input={"format": "jpeg", "data": data})

    check_refusal(refusal(77, 77), "too_large", "--max-scans")
    check_refusal(refusal(77, 60000), "too_large", "--max-pixels")
    check_refusal(refusal(77, 5000), "too_large", "--max-memory")


def test_trace_size(start_daemon, make_model):
    client, model = start_daemon("--max-trace", "1K").connect(), make_model(side=64)
    last = client.load("m", model)["layers"][-1]["index"]
    error = client.refusal("infer", model="m", input=raw(model.frame), trace=True)
    check_refusal(error, "too_large", "--max-trace")
    assert len(client.infer("m", model.frame, trace=[last])["trace"]) == 1


@pytest.mark.parametrize("with_store", [False, True])
@pytest.mark.parametrize("option", ["--max-model-memory", "--max-memory"])
def test_a_model_that_would_not_fit_is_refused_and_the_old_one_serves(
    start_daemon, make_model, tmp_path, option, with_store
):
    client = start_daemon(option, "4M", *["--store", tmp_path] * with_store).connect()
    small = make_model(side=16)
    client.load("m", small)
    check_refusal(load_refusal(client, make_model("segmenter", side=384)), "too_large", option)
    assert client.infer("m", small.frame)["version"] == 1


@pytest.mark.heavy
def test_a_models_work(start_daemon, data):
    model = ti_model(data, "jseg21")
    client = start_daemon("--max-model-gmacs", 1).connect()
    error = load_refusal(client, model)
    check_refusal(error, "too_large", "--max-model-gmacs")


def test_standby_versions_make_room_for_a_load(start_daemon, make_model, tmp_path):
    model = make_model(side=16)
    client = start_daemon("--store", tmp_path, "--max-memory", "6M", "--max-standby", 99).connect()
    sizes = [client.load("m", model, meta={"name": str(i)})["memory_bytes"] for i in range(10)]
    assert sum(sizes) > 6 << 20 > client.used_bytes()
    assert client.infer("m", model.frame, version=1)["version"] == 1


def test_store_size(start_daemon, make_model, tmp_path):
    client = start_daemon("--store", tmp_path, "--max-store", "800K").connect()
    client.load("m", make_model(seed=1), activate=False)
    check_refusal(load_refusal(client, make_model(seed=2)), "too_large", "--max-store")
    client.call("model.delete", name="m", version=1)
    assert client.load("m", make_model(seed=2))["version"] == 2


def test_connections(start_daemon, sp):
    daemon = start_daemon("--max-connections", 2)
    first, second = daemon.connect(), daemon.connect()
    assert (first.call("ping"), connections(second)) == ({}, 2)
    with daemon.connect(sp=sp) as third:
        check_refusal(third.refusal("info"), "busy", "--max-connections")
    second.close()
    wait_until(lambda: connections(first) == 1)
    assert connections(daemon.connect()) == 2


def test_the_connection_limit_stays_below_the_descriptor_limit(start_daemon):
    daemon = start_daemon(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 256)))
    assert 100 < daemon.connect().call("info")["limits"]["max_connections"] < 200


def test_calls_past_the_limit_in_flight_wait_their_turn(start_daemon, make_model, sp):
    client = start_daemon("--max-in-flight", 2, "--max-queue", 2).connect(sp=sp)
    model = make_model(side=16)
    client.load("m", model)
    client.infer_together([("m", model.frame)] * 60)


@pytest.mark.concurrent
def test_a_client_that_never_reads_is_dropped_and_others_are_served(start_daemon, make_model):
    daemon = start_daemon("--max-memory", "64M", "--max-unsent", "1M", "--slow-seconds", 1)
    good, unread, model = daemon.connect(), daemon.connect(), make_model("segmenter", side=64)
    good.load("m", model)
    before = good.used_bytes()
    unread.socket.settimeout(0.05)
    call = packed_call("infer", model="m", input=raw(model.frame), trace=True)
    unsent = bytearray()

    def flood_until_dropped():
        unsent.extend(call * (50 - len(unsent) // len(call)))
        with contextlib.suppress(OSError):
            del unsent[: unread.socket.send(unsent)]
        info = good.call("info")
        assert info["memory"]["used_bytes"] - before < 18 << 20
        return info["connections"] == 1

    wait_until(flood_until_dropped)
    assert good.infer("m", model.frame)["version"] == 1
    wait_until(lambda: good.used_bytes() == before)


def test_silent_trickling_and_idle_peers_are_dropped(start_daemon):
    daemon = start_daemon("--slow-seconds", 1, "--idle-seconds", 0)
    idle, _silent, trickler = daemon.connect(), daemon.connect(), daemon.connect()
    idle.call("ping")
    trickler.socket.sendall(b"\x94\0\1\xa4info\x91\x81\xa5token\xc6\1\0\0\0")
    watcher = daemon.connect()

    def trickle_until_dropped():
        with contextlib.suppress(OSError):
            trickler.socket.send(b"x")
        info = watcher.call("info")
        assert info["memory"]["used_bytes"] < 100_000  # a claimed length costs nothing
        return info["connections"] == 2

    wait_until(trickle_until_dropped)
    assert idle.call("ping") == {}

    unused = start_daemon("--idle-seconds", 1).connect()
    unused.call("ping")
    assert unused.socket.recv(1) == b""


@pytest.fixture
def full(start_daemon, tmp_path):
    """(flags, daemon, model): version 2 of "m", and so many other models that no more fit."""
    model, other = (Model.make(tmp_path / str(seed), seed=seed, side=256) for seed in (1, 2))
    flags = ("--store", tmp_path / "store", "--max-memory", "24M", "--cores", "eve=1,dsp=1")
    daemon = start_daemon(*flags)
    client = daemon.connect()
    client.load("m", other)
    client.load("m", model)
    for filler in (model, Model.make(tmp_path / "small")):
        while True:
            client.send("model.load", name=f"z{1000 - client.last_id}", **filler.files)
            if error := client.receive()[1]:
                break
        assert error["code"] == "too_large"
    return flags, daemon, model


def test_with_memory_full_a_rollback_works_and_a_restart_runs_every_model(start_daemon, full):
    flags, daemon, model = full
    client = daemon.connect()
    assert client.call("model.rollback", name="m")["active"] == 1
    wait_until(lambda: client.used_bytes() < 22 << 20)
    assert client.infer("m", model.frame)["version"] == 1
    daemon.stop()
    client = start_daemon(*flags).connect()
    for listed in client.call("model.list")["models"]:
        size = client.call("model.get", name=listed["name"])["frame_bytes"]
        client.infer(listed["name"], bytes(size))


def test_with_memory_full_a_picture_that_can_never_fit_is_too_large(full):
    client = full[1].connect()
    picture = b"P6 1500 1000 255 " + bytes(4_500_000)
    error = client.refusal("infer", model="m", input={"data": picture})
    assert error.code == "too_large"
    assert "unload a model" in error.message
    client.call("infer", model="m", input=raw(full[2].frame))
