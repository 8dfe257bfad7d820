"""The daemon on the mock of TI's runtime, and what tidlctl selftest makes of its defects."""

import contextlib
import fcntl
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from boards import TiKernel, TiMock
from harness import program, run, wait_until
from rpc import WAIT_SECONDS, raw

ELTWISE, SPLIT = 5, 13


@pytest.fixture
def start(start_daemon, tmp_path):
    """start(*flags, **settings) is a daemon, with its board as `mock` and `kernel`."""
    started = []
    kernel = TiKernel(tmp_path / "board")

    def start_on_mock(*flags, **settings):
        mock = TiMock(tmp_path / "board", **settings)
        started.append(start_daemon(*mock.flags, *flags, env=mock.env))
        started[-1].mock, started[-1].kernel = mock, kernel
        return started[-1]

    yield start_on_mock
    for daemon in started:
        daemon.stop()
    kernel.done.set()
    started[-1].mock.check()


def wait_for_cores(client):
    wait_until(lambda: all(core["state"] == "ready" for core in client.call("info")["cores"]))


def layers_with(report, kind, result):
    (core,) = (core for core in report["cores"] if core["kind"] == kind)
    return [layer for layer in core["layers"] if layer["outcome"] == result]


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


def test_a_worker_that_dies_while_idle_disturbs_no_other_core(start):
    daemon = start("--cores", "eve=1,dsp=2")
    client, workers = daemon.connect(), daemon.mock.workers()
    os.kill(workers[0], signal.SIGKILL)
    os.kill(workers[1], signal.SIGTERM)
    wait_until(lambda: any(core["restarts"] for core in client.call("info")["cores"]))
    assert set(workers) - set(daemon.mock.workers()) == {workers[0]}
    assert daemon.kernel.started == []


@pytest.mark.concurrent
@pytest.mark.parametrize(
    ("core", "fault", "reset"),
    [("eve1", "hang", ["ipu"]), ("dsp1", "hang", ["dsp", "dsp"]), ("dsp2", "lost", ["dsp", "dsp"])],
)
def test_a_core_that_hangs_or_crashes_is_reset_and_costs_no_frame(
    start, make_model, core, fault, reset
):
    daemon = start("--cores", "eve=2,dsp=2", "--ti-timeout-ms", 2000)
    client, model = daemon.connect(), make_model(side=16)
    last = client.load("m", model)["layers"][-1]["index"]
    client.load("m", model, groups=f"1-2:eve,3-{last}:dsp", range="stored")
    expected = client.infer("m", model.frame)["outputs"]
    daemon.mock.order_fault(core, f"process:{fault}")
    while not daemon.kernel.started:
        for _ in range(4):
            client.send("infer", model="m", input=raw(model.frame))
        for _, error, result in [client.receive() for _ in range(4)]:
            assert error is None and result["outputs"] == expected
    wait_for_cores(client)
    for index in range(4):
        assert client.infer("m", model.frame, core=index)["outputs"] == expected
    assert [name[-3:] for name in daemon.kernel.started] == reset


@pytest.mark.concurrent
def test_a_core_that_stays_dead_leaves_the_others_serving(start, make_model):
    daemon = start("--cores", "eve=2")
    client, model = daemon.connect(), make_model(side=16)
    client.load("m", model, groups="auto", range="stored")
    expected = client.infer("m", model.frame)["outputs"]
    daemon.mock.order_fault("eve1", "setup:crash:always")
    for worker in daemon.mock.workers():
        os.kill(worker, signal.SIGKILL)

    def states():
        return [core["state"] for core in client.call("info")["cores"]]

    wait_until(lambda: states() == ["offline", "ready"])
    assert client.infer("m", model.frame)["outputs"] == expected
    (daemon.mock.folder / "fault-eve1").unlink()
    wait_until(lambda: states() == ["ready", "ready"])


@pytest.mark.concurrent
def test_a_sound_core_does_not_wait_out_a_dead_cores_pause(start):
    daemon = start("--cores", "eve=2")
    client = daemon.connect()
    daemon.mock.order_fault("eve1", "setup:crash:always")

    def kill_and_count_tries():
        before = daemon.log.count("eve0 did not restart")
        for worker in daemon.mock.workers():
            with contextlib.suppress(ProcessLookupError):
                os.kill(worker, signal.SIGKILL)
        wait_until(lambda: daemon.log.count("eve0 did not restart") > before)
        wait_until(lambda: client.call("info")["cores"][1]["state"] == "ready")
        return before + 1

    # After the sixth try the pause is ten minutes.
    while kill_and_count_tries() < 7:
        pass
    assert [core["state"] for core in client.call("info")["cores"]] == ["offline", "ready"]


def test_a_processor_with_other_firmware_is_never_reset(start):
    daemon = start("--cores", "dsp=1")
    (daemon.mock.folder / "lib/firmware/ti").write_text("OCL:DSP")
    daemon.mock.order_fault("dsp1", "setup:crash")
    os.kill(*daemon.mock.workers(), signal.SIGKILL)
    wait_until(lambda: "has a new worker" in daemon.log)
    assert daemon.kernel.started == ["40800000.dsp", "41000000.dsp"]


@pytest.mark.heavy
def test_a_core_that_was_left_hanging_is_reset_at_the_start(start, tmp_path):
    (tmp_path / "board/hung-eve2").touch()
    daemon = start("--cores", "dsp=1", "--ti-timeout-ms", 1000)
    assert "a core has hung" in daemon.log
    assert "58820000.ipu" in daemon.kernel.started


def test_the_cores_stay_awake_until_the_daemon_stops(start):
    daemon = start("--cores", "dsp=1")
    assert daemon.kernel.values("device/power/control") == ["on", "on", "auto"]
    daemon.stop()
    assert daemon.kernel.values("device/power/control") == ["auto"] * 3


def test_a_second_daemon_is_refused_until_the_first_is_gone(start):
    first = start("--cores", "dsp=1")
    flags = [*first.mock.flags, "--cores", "dsp=1", "--listen", "tcp://127.0.0.1:0"]
    assert "another tidld" in run("tidld", *flags, env=first.mock.env, status=1).stderr
    flags += ["--backend", "remoteproc", "--processor", "40800000.dsp=ti"]
    flags += ["--shared-region", "0x1000:4K"]
    assert "another tidld" in run("tidld", *flags, status=1).stderr
    assert first.kernel.values("device/power/control") == ["on", "on", "auto"]
    first.kill()
    start("--cores", "dsp=1")


def test_a_lock_on_what_any_user_may_open_does_not_keep_the_daemon_out(start, tmp_path):
    folder = os.open(tmp_path / "board/sys/class/remoteproc", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    descriptors = Path(f"/proc/{start('--cores', 'dsp=1').process.pid}/fd")
    os.close(folder)
    assert tmp_path / "board/dev/mem" not in [link.resolve() for link in descriptors.iterdir()]


def test_the_memory_of_another_users_program_is_never_freed(tmp_path):
    """TI's tool would take that program for dead, unless it may signal any process."""
    mock, root = TiMock(tmp_path / "board"), os.getuid() == 0
    (tmp_path / "ti-mct-heap-check").symlink_to(program("ti-mock-reclaim"))
    env = os.environ | mock.env | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}

    def is_kept(pid, *wrapper):
        account = mock.folder / f"cmem-{pid}"
        account.symlink_to("1000")
        words = [*wrapper, program("tidld"), *mock.flags[:6], "--listen", "tcp://127.0.0.1:0"]
        with subprocess.Popen(words, env=env, stderr=subprocess.PIPE, text=True) as daemon:
            assert any("ready with" in line for line in daemon.stderr)
            daemon.terminate()
        return account.is_symlink()

    if not root:
        assert is_kept(1)
        return
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=65534) as other:
        assert is_kept(other.pid, "setpriv", "--bounding-set=-kill")
    assert not is_kept(2**31 - 1)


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
    cores_of_new, deadline = set(), time.monotonic() + WAIT_SECONDS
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


def test_only_files_that_we_did_not_calibrate_get_tis_range_history(start, make_model):
    client, model = start("--cores", "eve=1").connect(), make_model()
    dim = bytes(byte // 8 for byte in model.frame)
    for name, arguments, follows in (("history", {}, True), ("stored", {"range": "stored"}, False)):
        client.load(name, model, **arguments)
        first, _, again = (client.infer(name, frame) for frame in (model.frame, dim, model.frame))
        assert first["range"] == name
        assert (again["outputs"] != first["outputs"]) == follows


def test_workers_give_everything_back_when_the_daemon_is_killed(start, make_model):
    daemon = start()
    daemon.connect().load("m", make_model())
    assert len(daemon.mock.workers()) == 4
    daemon.kill()
    wait_until(lambda: not daemon.mock.workers(), "the workers to end")


def test_a_model_too_large_for_the_heap_leaves_the_old_one_serving(start, make_model):
    client = start("--cores", "eve=1,dsp=1", "--ti-network-heap", "256K").connect()
    small, large = make_model(), make_model(side=256)
    client.load("m", small, range="stored")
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


def test_layers_that_ti_lacks_run_on_the_cpu_and_the_rest_on_tis_cores(start, tidlctl):
    report = tidlctl.json("selftest", server=start("--cores", "eve=1,cpu=1"))
    moved = {layer["type"] for layer in layers_with(report, "eve", "elsewhere")}
    assert moved == {"Table", "ChannelProduct", "Resize", "StridedSlice", "Normalize"}
    assert len(layers_with(report, "eve", "exact")) > 40
    assert layers_with(report, "cpu", "exact") == report["cores"][1]["layers"]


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
        (-1, "auto", "steady", "keep this"),
        (-1, "fresh", "steady", "keep this"),
    ],
)
def test_selftest_says_which_history_to_use(start, tidlctl, freeze, history, ranges, advice):
    daemon = start("--cores", "eve=1,dsp=1", "--ti-history", history, freeze=freeze)
    report = tidlctl.json("selftest", server=daemon)
    assert [core["ranges"] for core in report["cores"]] == [ranges, ranges]
    assert advice in report["advice"]


def test_ranges_that_pass_the_probe_and_drift_all_the_same_call_for_fresh(start, tidlctl):
    daemon = start("--cores", "dsp=1", drifts=ELTWISE)
    assert "--ti-history fresh" in tidlctl.json("selftest", server=daemon, status=1)["advice"]
    daemon.stop()
    tidlctl("selftest", server=start("--cores", "dsp=1", "--ti-history", "fresh", drifts=ELTWISE))


def test_a_history_that_freezes_only_the_eves_is_not_used(start, tidlctl):
    report = tidlctl.json("selftest", server=start("--cores", "eve=1,dsp=1", dsp_freeze=-1))
    assert [core["ranges"] for core in report["cores"]] == ["steady", "steady"]


def test_selftest_names_a_wrong_layer_and_not_those_after_it(start, tidlctl):
    daemon = start("--cores", "dsp=1,cpu=1", miscomputes=ELTWISE)
    report = tidlctl.json("selftest", server=daemon, status=1)
    assert [core["passed"] for core in report["cores"]] == [False, True]
    assert {layer["type"] for layer in layers_with(report, "dsp", "wrong")} == {"EltWise"}
    assert "(EltWise), wrong: " in tidlctl("selftest", server=daemon, status=1).stdout


@pytest.mark.parametrize(
    ("defect", "result", "status"), [("refuses", "refused", 0), ("dies_of", "failed", 1)]
)
def test_selftest_finds_the_layer_that_stops_the_network(start, tidlctl, defect, result, status):
    daemon = start("--cores", "dsp=1", **{defect: SPLIT})
    report = tidlctl.json("selftest", server=daemon, status=status)
    assert [layer["type"] for layer in layers_with(report, "dsp", result)] == ["Split"]
    assert len(layers_with(report, "dsp", "exact")) == len(report["cores"][0]["layers"]) - 1
    assert daemon.connect().call("model.list")["models"] == []


def test_the_report_holds_the_bytes_of_each_probe_that_differs(start, tidlctl, tmp_path):
    daemon = start("--cores", "eve=1,dsp=2,cpu=1", miscomputes=ELTWISE)
    done = tidlctl("selftest", "--report", tmp_path / "report", server=daemon, status=1)
    assert "On dsp, probe product is wrong" in done.stdout
    report = json.loads((tmp_path / "report").read_text())
    assert any("Backend ti-opencl" in line for line in report["system"]["doctor"])
    (found,) = report["daemons"]
    assert "TI OpenCL 01.01.19.00" in found["info"]["backend_note"]
    eve, dsp, other_dsp, _ = found["cores"]
    assert "probes" in eve and "probes" not in other_dsp and other_dsp["layers"]

    wrong = {probe["name"]: probe for probe in dsp["probes"] if probe["outcome"] == "wrong"}
    assert set(wrong) == {"sum-of-three", "sum-of-unlike-scales", "maximum", "product"}
    assert {probe["outcome"] for probe in dsp["probes"]} <= {"wrong", "exact", "elsewhere"}
    product = wrong["product"]
    assert [len(tensor["hex"]) for tensor in product["inputs"]] == [1024, 1024]
    assert product["found"]["q"] < product["expected"]["q"]

    # The mock takes a millisecond for each layer, and its ranges follow the dimmer frames.
    assert {timing["run_us"] for timing in dsp["timings"]} == {1000}
    assert all(timing["estimated_us"] > 0 for timing in dsp["timings"])
    assert dsp["range_history"][-1] > 2 * dsp["range_history"][0]


def test_the_report_is_written_when_no_daemon_answers(tidlctl, tmp_path):
    server = f"ipc://{tmp_path}/none"
    tidlctl("--server", server, "selftest", "--report", tmp_path / "report", status=1)
    report = json.loads((tmp_path / "report").read_text())
    assert report["daemons"][0]["error"]["code"] == "unavailable"
    assert report["system"]["doctor"] and report["system"]["kernel"]
