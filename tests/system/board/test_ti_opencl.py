"""The daemon on the mock of TI's runtime."""

import contextlib
import fcntl
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from boards import TiMock
from harness import program, run, wait_until
from rpc import WAIT_SECONDS, raw


def wait_for_cores(client):
    wait_until(lambda: all(core["state"] == "ready" for core in client.call("info")["cores"]))


@pytest.mark.concurrent
def test_a_killed_worker_costs_no_frame(start_on_ti, make_model):
    daemon = start_on_ti("--cores", "eve=1")
    client, model = daemon.connect(), make_model()
    client.load("m", model)
    expected = client.infer("m", model.frame)["outputs"]
    for restarts in (1, 2):
        os.kill(*daemon.mock.workers(), signal.SIGKILL)
        assert client.infer("m", model.frame)["outputs"] == expected
        assert client.call("info")["cores"][0]["restarts"] == restarts


def test_an_idle_core_is_restarted_and_is_ready_only_once_it_answers(start_on_ti):
    daemon = start_on_ti("--cores", "eve=1")
    client = daemon.connect()
    daemon.mock.order_fault("eve1", "setup:crash")
    os.kill(*daemon.mock.workers(), signal.SIGKILL)
    wait_until(lambda: client.call("info")["cores"][0]["restarts"] == 1)
    assert re.search("ended while idle.*eve0 did not restart.*new worker", daemon.log, re.S)


def test_a_worker_that_dies_while_idle_disturbs_no_other_core(start_on_ti):
    daemon = start_on_ti("--cores", "eve=1,dsp=2")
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
    start_on_ti, make_model, core, fault, reset
):
    daemon = start_on_ti("--cores", "eve=2,dsp=2", "--ti-timeout-ms", 2000)
    client, model = daemon.connect(), make_model(side=16)
    last = client.load("m", model)["layers"][-1]["index"]
    client.load("m", model, groups=f"1-2:eve,3-{last}:dsp", range="stored")
    expected = client.infer("m", model.frame)["outputs"]
    daemon.mock.order_fault(core, f"process:{fault}")
    while not daemon.kernel.started:
        for result in client.infer_together([("m", model.frame)] * 4):
            assert result["outputs"] == expected
    wait_for_cores(client)
    for index in range(4):
        assert client.infer("m", model.frame, core=index)["outputs"] == expected
    # A lost DSP ends every worker, and an EVE that was in a frame just then is reset too.
    allowed = [reset, [*reset, "ipu"]] if fault == "lost" else [reset]
    assert [name[-3:] for name in daemon.kernel.started] in allowed


@pytest.mark.concurrent
def test_a_core_that_stays_dead_leaves_the_others_serving(start_on_ti, make_model):
    daemon = start_on_ti("--cores", "eve=2")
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
def test_a_sound_core_does_not_wait_out_a_dead_cores_pause(start_on_ti):
    daemon = start_on_ti("--cores", "eve=2")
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


def test_a_processor_with_other_firmware_is_never_reset(start_on_ti):
    daemon = start_on_ti("--cores", "dsp=1")
    (daemon.mock.folder / "lib/firmware/ti").write_text("OCL:DSP")
    daemon.mock.order_fault("dsp1", "setup:crash")
    os.kill(*daemon.mock.workers(), signal.SIGKILL)
    wait_until(lambda: "has a new worker" in daemon.log)
    assert daemon.kernel.started == ["40800000.dsp", "41000000.dsp"]


@pytest.mark.heavy
def test_a_core_that_was_left_hanging_is_reset_at_the_start(start_on_ti, tmp_path):
    (tmp_path / "board/hung-eve2").touch()
    daemon = start_on_ti("--cores", "dsp=1", "--ti-timeout-ms", 1000)
    assert "a core has hung" in daemon.log
    assert "58820000.ipu" in daemon.kernel.started


def test_a_core_that_was_left_dead_is_reset_at_the_start(start_on_ti, tmp_path):
    (tmp_path / "board/dead-dsp2").touch()
    daemon = start_on_ti("--cores", "dsp=1")
    assert "41000000.dsp" in daemon.kernel.started


def open_lad_calls(daemon):
    return list(daemon.mock.folder.glob("lad-call-*"))


def test_a_worker_is_not_killed_while_it_leaves_lad(start_on_ti, make_model):
    daemon = start_on_ti("--cores", "eve=1", lad_call_ms=600)
    client, model = daemon.connect(), make_model()
    client.load("m", model)
    daemon.mock.order_fault("eve1", "process:error")
    client.infer("m", model.frame)
    assert client.call("info")["cores"][0]["restarts"] == 1
    assert open_lad_calls(daemon) == []


def test_a_worker_that_reported_an_error_does_not_leave_lad_during_a_reset(start_on_ti, make_model):
    daemon = start_on_ti("--cores", "eve=2", lad_call_ms=600)
    client, model = daemon.connect(), make_model()
    client.load("m", model, groups="auto")
    daemon.mock.order_fault("eve2", "setup:crash:always")  # so that every repair is a reset
    os.kill(max(daemon.mock.workers()), signal.SIGKILL)
    wait_until(lambda: client.call("info")["cores"][1]["state"] == "offline")
    daemon.mock.order_fault("eve1", "process:error")
    client.infer("m", model.frame)
    assert "failed the frame" in daemon.log
    assert open_lad_calls(daemon) == []


def test_a_reset_kills_an_idle_worker_before_it_calls_lad(start_on_ti):
    daemon = start_on_ti("--cores", "eve=2", lad_call_ms=600)
    failing, idle = sorted(daemon.mock.workers())
    launcher = int(re.search(r"PPid:\s*(\d+)", Path(f"/proc/{idle}/status").read_text())[1])
    daemon.mock.order_fault("eve1", "setup:crash")
    os.kill(launcher, signal.SIGSTOP)  # as if it were slow to get a CPU
    try:
        os.kill(failing, signal.SIGKILL)
        wait_until(lambda: "did not restart" in daemon.log)
        time.sleep(0.3)
    finally:
        os.kill(launcher, signal.SIGCONT)
    wait_until(lambda: daemon.kernel.started)
    assert open_lad_calls(daemon) == []


def test_orphans_stay_away_from_lad_while_systemd_would_kill_them(start_on_ti):
    daemon = start_on_ti("--cores", "eve=1", lad_call_ms=600)
    daemon.kill()
    time.sleep(0.2)
    assert open_lad_calls(daemon) == []
    wait_until(lambda: not daemon.mock.workers(), "the workers to end")


def test_the_cores_stay_awake_until_the_daemon_stops(start_on_ti):
    daemon = start_on_ti("--cores", "dsp=1")
    assert daemon.kernel.values("device/power/control") == ["on", "on", "auto"]
    daemon.stop()
    assert daemon.kernel.values("device/power/control") == ["auto"] * 3


def test_a_second_daemon_is_refused_until_the_first_is_gone(start_on_ti):
    first = start_on_ti("--cores", "dsp=1")
    flags = [*first.mock.flags, "--cores", "dsp=1", "--listen", "tcp://127.0.0.1:0"]
    assert "another tidld" in run("tidld", *flags, env=first.mock.env, status=1).stderr
    flags += ["--backend", "remoteproc", "--processor", "40800000.dsp=ti"]
    flags += ["--shared-region", "0x1000:4K"]
    assert "another tidld" in run("tidld", *flags, status=1).stderr
    assert first.kernel.values("device/power/control") == ["on", "on", "auto"]
    first.kill()
    start_on_ti("--cores", "dsp=1")


def test_a_lock_on_what_any_user_may_open_does_not_keep_the_daemon_out(start_on_ti, tmp_path):
    folder = os.open(tmp_path / "board/sys/class/remoteproc", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    descriptors = Path(f"/proc/{start_on_ti('--cores', 'dsp=1').process.pid}/fd")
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
def test_a_swap_under_load_pauses_one_core_at_a_time(start_on_ti, make_model):
    daemon = start_on_ti("--cores", "eve=2")
    client, admin = daemon.connect(), daemon.connect()
    old, new = make_model(seed=1), make_model(seed=2)
    admin.load("m", old, groups="auto")
    calls = daemon.mock.folder / "calls"
    calls.write_text("")

    def send():
        client.send("infer", model="m", input=raw(old.frame))

    for _ in range(8):
        send()
    admin.send("model.load", name="m", **new.files, groups="auto")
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


def test_only_files_that_we_did_not_calibrate_get_tis_range_history(start_on_ti, make_model):
    client, model = start_on_ti("--cores", "eve=1").connect(), make_model()
    dim = bytes(byte // 8 for byte in model.frame)
    for name, arguments, follows in (("history", {}, True), ("stored", {"range": "stored"}, False)):
        client.load(name, model, **arguments)
        first, _, again = (client.infer(name, frame) for frame in (model.frame, dim, model.frame))
        assert first["range"] == name
        assert (again["outputs"] != first["outputs"]) == follows


def test_workers_give_everything_back_when_the_daemon_is_killed(start_on_ti, make_model):
    daemon = start_on_ti()
    daemon.connect().load("m", make_model())
    assert len(daemon.mock.workers()) == 4
    daemon.kill()
    wait_until(lambda: not daemon.mock.workers(), "the workers to end")


def test_a_model_too_large_for_the_heap_leaves_the_old_one_serving(start_on_ti, make_model):
    client = start_on_ti("--cores", "eve=1,dsp=1", "--ti-network-heap", "256K").connect()
    small, large = make_model(), make_model(side=256)
    client.load("m", small, range="stored")
    expected = client.infer("m", small.frame)["outputs"]
    error = client.refusal("model.load", name="m", **large.files)
    assert error.code == "too_large"
    assert "--ti-network-heap" in error.message
    assert client.infer("m", small.frame)["outputs"] == expected
