"""The remoteproc backend on tidld-emu: starting, failing and recovering."""

import collections
import contextlib
import os
import random
import re
import signal
from pathlib import Path

import pytest
from boards import Emulator
from harness import run, sanitizers, wait_until
from rpc import WAIT_SECONDS, raw

DSP1, DSP2, IPU1 = "40800000.dsp", "41000000.dsp", "58820000.ipu"
LABELS = ["eve0", "eve1", "dsp0", "dsp1"]


class Board:
    """An emulator, a daemon on it and a client, with a model that uses both kinds of core."""

    def __init__(self, emulator, daemon, model):
        self.emulator, self.daemon, self.model = emulator, daemon, model
        self.client = daemon.connect()
        self.client.load("net", model)
        self.expected = self.infer()["outputs"]

    def infer(self, **arguments):
        return self.client.infer("net", self.model.frame, **arguments)

    def cores(self):
        remote = [core for core in self.client.call("info")["cores"] if core["kind"] != "cpu"]
        return dict(zip(LABELS, remote))

    def used(self):
        return self.client.call("info")["shared_memory"]["used"]

    def restarts(self):
        return {label: core["restarts"] for label, core in self.cores().items() if core["restarts"]}

    def wait_until_ready(self):
        wait_until(lambda: all(core["state"] == "ready" for core in self.cores().values()))

    def check_every_core(self):
        self.wait_until_ready()
        for core in self.cores().values():
            assert self.infer(core=core["id"])["outputs"] == self.expected


@pytest.fixture
def start_emulator(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda *flags: stack.enter_context(Emulator(tmp_path / "board", *flags))


@pytest.fixture
def start_board(start_emulator, start_daemon, make_model):
    def start(*emulator_flags, timeout_ms=WAIT_SECONDS * 1000, flags=()):
        emulator = start_emulator(*emulator_flags)
        daemon = start_daemon(*emulator.flags, "--core-timeout-ms", timeout_ms, *flags)
        return Board(emulator, daemon, make_model("classifier", side=16))

    return start


def refusal_to_start(emulator, *flags, status=1):
    return run(
        "tidld", *emulator.flags, "--listen", "tcp://127.0.0.1:0", *flags, status=status
    ).stderr


@pytest.mark.concurrent
@pytest.mark.parametrize("label", ["eve1", "dsp0"])
def test_a_fault_costs_one_core_a_restart_and_no_frame(start_board, label):
    board = start_board()
    loaded = board.used()
    faults = ["crash", "wrong", "garbage", "short", "stale", "cycles", "scribble"]
    for count, fault in enumerate(faults, 1):
        board.emulator.order(label, fault)
        while board.restarts().get(label, 0) < count:
            for result in board.client.infer_together([("net", board.model.frame)] * 4):
                assert result["outputs"] == board.expected, fault
        board.check_every_core()
        assert board.restarts() == {label: count}
        assert board.used() == loaded
    assert board.client.call("stats", model="net")["dropped"]["failed"] == 0


@pytest.mark.parametrize("label", ["eve0", "dsp1"])
def test_a_hang_is_found_by_its_deadline(start_board, label):
    board = start_board(timeout_ms=1000)
    board.emulator.order(label, "hang")
    hung = board.emulator.pids()[label]
    refusal = board.client.refusal(
        "infer", model="net", input=raw(board.model.frame), core=board.cores()[label]["id"]
    )
    assert refusal.code == "unavailable"
    assert re.search(rf"{label} .* no reply within", refusal.message)
    board.check_every_core()
    assert not Path(f"/proc/{hung}").exists()


def test_cores_that_fail_while_idle_are_restarted_without_a_frame(start_board):
    board = start_board(timeout_ms=1000)
    board.emulator.signal("dsp0")
    board.emulator.signal("eve0")
    board.emulator.signal("dsp1", signal.SIGSTOP)
    wait_until(lambda: board.restarts().keys() >= {"dsp0", "eve0", "dsp1"})
    board.wait_until_ready()
    log = (
        board.emulator.root
        / "sys/kernel/debug/remoteproc"
        / board.emulator.attribute(DSP1, "name").parent.name
        / "trace0"
    )
    assert "planned group" in log.read_text()
    board.check_every_core()


def test_the_eves_go_down_and_come_back_with_their_ipu(start_board):
    board = start_board()
    board.emulator.signal("ipu0")
    wait_until(board.restarts)
    board.check_every_core()
    assert board.restarts() == {"eve0": 1, "eve1": 1}


def test_a_core_that_cannot_boot_backs_off_and_returns(start_board):
    board = start_board()
    firmware = board.emulator.root / f"lib/firmware/tidld-{DSP2}.elf"
    firmware.unlink()
    board.emulator.signal("dsp1")
    wait_until(lambda: board.cores()["dsp1"]["state"] == "offline")
    assert "dsp1 does not start" not in board.emulator.log
    assert f"tidld-{DSP2}.elf is missing" in board.daemon.log
    assert board.infer()["outputs"] == board.expected
    board.client.load("later", board.model, range="frame")
    firmware.touch()
    board.check_every_core()
    board.client.infer("later", board.model.frame, core=board.cores()["dsp1"]["id"])


def test_the_daemon_outlives_the_emulator(start_board, start_emulator):
    board = start_board()
    board.emulator.stop()
    wait_until(lambda: len(board.restarts()) == len(LABELS))
    start_emulator()
    board.check_every_core()


def test_cores_are_taken_over_however_often_they_were_started(start_board, start_daemon):
    board = start_board()
    board.daemon.kill()
    state = board.emulator.attribute(DSP1, "state")
    for _ in range(3):
        state.write_text("start")
        wait_until(lambda: state.read_text() == "running\n")
    before = board.emulator.pids()
    Board(board.emulator, start_daemon(*board.emulator.flags), board.model).check_every_core()
    assert not set(before.values()) & set(board.emulator.pids().values())


@pytest.mark.parametrize("killed_first", [False, True])
def test_processors_are_left_as_they_were_found(start_board, start_daemon, killed_first):
    board = start_board()
    if killed_first:
        board.daemon.kill()
        board.daemon = start_daemon(*board.emulator.flags)

    def settings():
        names = ("state", "firmware", "recovery")
        return [board.emulator.attribute(DSP1, name).read_text().strip() for name in names]

    assert settings() == ["running", f"tidld-{DSP1}.elf", "disabled"]
    board.daemon.stop()
    assert settings() == ["offline", "stock-firmware", "enabled"]
    assert board.emulator.pids() == {}


def test_processors_and_counts_can_be_chosen(start_emulator, start_daemon):
    emulator = start_emulator("--cores", "eve=4,dsp=2")
    (emulator.root / "lib/firmware/mine.elf").touch()
    for flags, kinds in [
        ([], "eve eve eve eve dsp dsp cpu"),
        (["--cores", "eve=3,dsp=1"], "eve eve eve dsp"),
        (["--processor", f"{DSP2}=/lib/firmware/mine.elf"], "dsp cpu"),
    ]:
        daemon = start_daemon(*emulator.flags, *flags)
        assert [core["kind"] for core in daemon.connect().call("info")["cores"]] == kinds.split()
        assert ("dsp0" in emulator.pids(), "dsp1" in emulator.pids()) == (
            "--processor" not in flags,
            "--cores" not in flags,
        )
        daemon.stop()


def test_auto_follows_what_the_firmware_announces(start_emulator, start_daemon, make_model):
    model = make_model("classifier", side=64)
    for fast, slow in ("eve", "dsp"), ("dsp", "eve"):
        speeds = (f"--{fast}-ns-per-mac", 0.1, f"--{slow}-ns-per-mac", 1000)
        emulator = start_emulator(*speeds, f"--{fast}-lacks", "softmax")
        daemon = start_daemon(*emulator.flags, "--cores", "eve=2,dsp=2")
        layers = daemon.connect().load("net", model, groups="auto")["layers"]
        assert {layer["core"] for layer in layers if layer["type"] == "Convolution"} == {fast}
        assert {layer["core"] for layer in layers if layer["type"] == "SoftMax"} == {slow}
        daemon.stop()
        emulator.stop()


def test_a_full_region_refuses_a_model_and_keeps_serving(start_board, make_model):
    board = start_board("--region-size", "1M")
    loaded = board.used()
    other = make_model("segmenter")
    refusal = board.client.refusal("model.load", name="other", **other.files)
    assert (refusal.code, "shared memory" in refusal.message) == ("too_large", True)
    wait_until(lambda: board.used() == loaded)
    board.check_every_core()


def test_what_stops_the_start_is_named(start_emulator, start_daemon):
    emulator = start_emulator("--region-size", "8M")
    assert f"choose from {DSP1}, {DSP2}, {IPU1}" in refusal_to_start(emulator, "--processor", "dsp")
    assert "none.elf is missing" in refusal_to_start(emulator, "--processor", f"{DSP1}=none.elf")
    assert "firmware maps 0xa0000000" in refusal_to_start(
        emulator, "--shared-region", "0x90000000:1M", status=2
    )
    daemon = start_daemon(*emulator.flags)
    assert "another tidld" in refusal_to_start(emulator)
    daemon.stop()
    for file in emulator.root.glob("lib/firmware/*"):
        file.unlink()
    assert "install the firmware" in refusal_to_start(emulator)


def test_the_emulator_refuses_what_would_do_harm(start_emulator, tmp_path):
    (tmp_path / "mine/lib").mkdir(parents=True)
    assert "not an emulator's" in run("tidld-emu", "--root", tmp_path / "mine", status=1).stderr
    assert [path.name for path in (tmp_path / "mine").iterdir()] == ["lib"]
    root = start_emulator().root
    assert "another tidld-emu" in run("tidld-emu", "--root", root, status=1).stderr
    assert (
        "names no fault" in run("tidld-emu", "--root", root, "--fault", "dsp0=x", status=2).stderr
    )
    assert "'dsp7'" in run("tidld-emu", "--root", root, "--fault", "dsp7=hang", status=1).stderr
    assert (root / "sys/class/remoteproc").is_dir()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_emulator_leaves_no_process_behind(start_board, number):
    board = start_board()
    pids = board.emulator.pids()
    assert sorted(pids) == sorted([*LABELS, "ipu0"])
    board.emulator.signal("dsp0", signal.SIGSTOP)
    board.emulator.process.send_signal(number)
    board.emulator.process.wait(WAIT_SECONDS)

    def lives(pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return bool(Path(f"/proc/{pid}/cmdline").read_bytes())

    wait_until(lambda: not any(map(lives, pids.values())))
    board.daemon.kill()


@pytest.mark.concurrent
def test_killing_cores_at_random_harms_no_answer(start_board, start_daemon, make_model):
    """A frame that meets two dead cores is refused as unavailable; all others must be right."""
    total = int(os.environ.get("TIDLD_CHAOS_FRAMES", 1000 if sanitizers() else 10_000))
    board = start_board(timeout_ms=1000)
    client, admin, oracle = board.client, board.daemon.connect(), start_daemon().connect()
    rng = random.Random(1)
    frames = [rng.randbytes(len(board.model.frame)) for _ in range(16)]
    oracle.load("net", board.model, range="frame")
    expected = [oracle.infer("net", frame)["outputs"] for frame in frames]
    assert len({repr(outputs) for outputs in expected}) > 8
    client.load("net", board.model, range="frame")
    other = make_model("segmenter", side=16)

    asked, counts = {}, collections.Counter()
    for sent in range(total + 8):
        if sent < total:
            which = rng.randrange(len(frames))
            traced = {"trace": True} if sent % 50 == 0 else {}
            asked[client.send("infer", model="net", input=raw(frames[which]), **traced)] = which
        if sent >= 8:
            id_, error, result = client.receive()
            which = asked.pop(id_)
            assert error["code"] == "unavailable" if error else result["outputs"] == expected[which]
            counts["refused" if error else "right"] += 1
        if rng.random() < 0.02:
            counts["kills"] += board.emulator.signal(rng.choice([*LABELS, *LABELS, "ipu0"]))
        if sent % 200 == 0 and sent + 100 < total:
            admin.send("model.load", name="other", **other.files)
        elif sent % 200 == 100 and sent < total:
            error = admin.receive()[1]
            assert not error or error["code"] == "unavailable"
            if not error:
                admin.call("model.unload", name="other")

    board.wait_until_ready()
    print(dict(counts), "restarts", board.restarts())
    assert not asked
    assert counts["right"] > 0.9 * total
    assert sum(board.restarts().values()) > total / 1000
    client.call("model.unload", name="net")
    wait_until(lambda: board.used() == 0, "the shared region to be empty")
