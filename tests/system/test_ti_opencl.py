"""The daemon on the mock of TI's runtime, and what tidlctl selftest makes of its defects."""

import os
import re
import signal
import time

import pytest
from boards import TiMock
from harness import wait_until
from rpc import PATIENCE, raw

ELTWISE, SPLIT = 5, 13


@pytest.fixture
def start(start_daemon, tmp_path):
    """start(*flags, **settings) is a daemon, with its board as `mock`."""
    started = []

    def start_on_mock(*flags, **settings):
        mock = TiMock(tmp_path / "board", **settings)
        started.append(start_daemon(*mock.flags, *flags, env=mock.env))
        started[-1].mock = mock
        return started[-1]

    yield start_on_mock
    for daemon in started:
        daemon.stop()
    started[-1].mock.check()


def layers_with(report, kind, outcome):
    (core,) = (core for core in report["cores"] if core["kind"] == kind)
    return [layer for layer in core["layers"] if layer["outcome"] == outcome]


@pytest.mark.concurrent
def test_a_killed_worker_costs_no_frame(start, make_model):
    daemon = start("--cores", "eve=1")
    client, model = daemon.connect(), make_model()
    client.load("m", model)
    expected = client.infer("m", model.frame)["outputs"]
    for restarts in (1, 2):
        os.kill(*daemon.mock.workers(), signal.SIGKILL)
        assert client.infer("m", model.frame)["outputs"] == expected
        assert client.call("info")["cores"][0]["restarts"] == restarts


def test_an_idle_core_is_restarted_and_is_ready_only_once_it_answers(start):
    daemon = start("--cores", "eve=1")
    client = daemon.connect()
    daemon.mock.order_fault("eve1", "setup:crash")
    os.kill(*daemon.mock.workers(), signal.SIGKILL)
    wait_until(lambda: client.call("info")["cores"][0]["restarts"] == 1)
    assert re.search("ended while idle.*eve0 did not restart.*new worker", daemon.log, re.S)


@pytest.mark.concurrent
def test_a_swap_under_load_pauses_one_core_at_a_time(start, make_model):
    daemon = start("--cores", "eve=2")
    client, admin = daemon.connect(), daemon.connect()
    old, new = make_model(seed=1), make_model(seed=2)
    admin.load("m", old, groups="auto")
    calls = daemon.mock.folder / "calls"
    calls.write_text("")

    def send():
        client.send("infer", model="m", input=raw(old.frame))

    for _ in range(8):
        send()
    admin.send("model.load", name="m", net=new.net, param=new.param, groups="auto")
    cores_of_new, deadline = set(), time.monotonic() + PATIENCE
    while len(cores_of_new) < 2:
        _, error, result = client.receive()
        assert error is None and time.monotonic() < deadline
        if result["version"] == 2:
            cores_of_new.add(result["timing"]["groups"][0]["core_id"])
        send()
    assert [client.receive()[1] for _ in range(8)] == [None] * 8

    loading = None
    for core, kernel in map(str.split, calls.read_text().splitlines()):
        if kernel != "process":
            assert loading in (None, core)
            loading = None if kernel == "initialize" else core


def test_workers_give_everything_back_when_the_daemon_is_killed(start, make_model):
    daemon = start()
    daemon.connect().load("m", make_model())
    assert len(daemon.mock.workers()) == 4
    daemon.kill()
    wait_until(lambda: not daemon.mock.workers(), "the workers to end")


def test_a_model_too_large_for_the_heap_leaves_the_old_one_serving(start, make_model):
    client = start("--cores", "eve=1,dsp=1", "--ti-network-heap", "256K").connect()
    small, large = make_model(), make_model(side=256)
    client.load("m", small)
    expected = client.infer("m", small.frame)["outputs"]
    error = client.refusal("model.load", name="m", net=large.net, param=large.param)
    assert error.code == "too_large"
    assert "--ti-network-heap" in error.message
    assert client.infer("m", small.frame)["outputs"] == expected


def test_selftest_passes_on_the_simulator_and_leaves_only_the_users_models(
    daemon, client, tidlctl, make_model
):
    client.load("mine", make_model())
    client.load("tidlctl-selftest", make_model(), activate=False)
    assert "Every core gives the reference's bytes" in tidlctl("selftest", server=daemon).stdout
    assert all(core["runs"] > 0 for core in client.call("info")["cores"])
    assert [model["name"] for model in client.call("model.list")["models"]] == ["mine"]


def test_selftest_needs_the_admin_role(start_daemon, tidlctl, tmp_path):
    (tmp_path / "tokens").write_text(f"infer {'i' * 32}\nadmin {'a' * 32}\n")
    daemon = start_daemon("--tokens", tmp_path / "tokens")
    done = tidlctl("selftest", server=daemon, status=1, env={"TIDLD_TOKEN": "i" * 32})
    assert "admin" in done.stderr


@pytest.mark.parametrize(
    ("freeze", "history", "ranges", "advice"),
    [
        (0, "auto", "steady", "keep this"),
        (100, "20,5", "drift", "--ti-history auto"),
        (-1, "auto", "drift", "--ti-history fresh"),
        (-1, "fresh", "steady", "keep this"),
    ],
)
def test_selftest_says_which_history_to_use(start, tidlctl, freeze, history, ranges, advice):
    daemon = start("--cores", "eve=1,dsp=1", "--ti-history", history, freeze=freeze)
    report = tidlctl.json("selftest", server=daemon)
    assert [core["ranges"] for core in report["cores"]] == [ranges, ranges]
    assert advice in report["advice"]


def test_selftest_names_a_wrong_layer_and_not_those_after_it(start, tidlctl):
    daemon = start("--cores", "dsp=1,cpu=1", miscomputes=ELTWISE)
    report = tidlctl.json("selftest", server=daemon, status=1)
    assert [core["passed"] for core in report["cores"]] == [False, True]
    assert {layer["type"] for layer in layers_with(report, "dsp", "wrong")} == {"EltWise"}
    assert "(EltWise), wrong: " in tidlctl("selftest", server=daemon, status=1).stdout


@pytest.mark.parametrize(
    ("defect", "outcome", "status"), [("refuses", "refused", 0), ("dies_of", "failed", 1)]
)
def test_selftest_finds_the_layer_that_stops_the_network(start, tidlctl, defect, outcome, status):
    daemon = start("--cores", "dsp=1", **{defect: SPLIT})
    report = tidlctl.json("selftest", server=daemon, status=status)
    assert [layer["type"] for layer in layers_with(report, "dsp", outcome)] == ["Split"]
    assert len(layers_with(report, "dsp", "exact")) == len(report["cores"][0]["layers"]) - 1
    assert daemon.connect().call("model.list")["models"] == []
