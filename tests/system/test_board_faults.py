"""The board backends without memory or descriptors: at each call in turn, and under a real limit.

The calls of ti-opencl's launchers and workers fail along with the daemon's. Those of the mock and
of the emulator do not, as they stand for TI's runtime and the kernel.
"""

import contextlib
import errno
import itertools
import os
import re
import signal
import subprocess

import pytest
from boards import Emulator, TiMock
from faults import ALLOCATE, DESCRIPTOR, Faults, attempt, listed, no_descriptors_left
from harness import SANITIZER_REPORT, environment, program, wait_until
from rpc import PATIENCE, raw

# A start or a restart takes long, so only every so many of their calls fail, unless this is set.
EVERY_CALL = bool(os.environ.get("TIDLD_EVERY_FAULT"))

MEMORY, DESCRIPTORS = (ALLOCATE, errno.ENOMEM), (DESCRIPTOR, errno.EMFILE)
SHORTAGE = "[Mm]emory|Too many open files|cannot start .*thread"

each_shortage = pytest.mark.parametrize("lack", [MEMORY, DESCRIPTORS], ids=["memory", "files"])
once_or_for_good = pytest.mark.parametrize("lasting", [False, True], ids=["once", "lasting"])


def turns():
    return itertools.count(0, 1 if EVERY_CALL else 23)


class Remoteproc:
    """An EVE behind an IPU, and a DSP."""

    parts = ("dsp0", "eve0", "ipu0")

    def __init__(self, folder, stack):
        self.emulator = stack.enter_context(Emulator(folder / "board", "--cores", "eve=1,dsp=1"))
        patience = ("--core-timeout-ms", PATIENCE * 1000, "--boot-timeout-ms", PATIENCE * 1000)
        self.flags, self.env = (*self.emulator.flags, *patience), {}
        self.usual_settings = self.settings()

    def settings(self):
        names = ("state", "firmware", "recovery", "device/power/control")
        folders = self.emulator.root.glob("sys/class/remoteproc/*")
        files = (folder / name for folder in folders for name in names)
        return {file: file.read_text().strip() for file in files if file.exists()}

    def crash(self, part):
        assert self.emulator.signal(part)

    def check_left_tidy(self):
        wait_until(lambda: self.settings() == self.usual_settings, "the processors' settings")


class TiOpencl:
    """An EVE and a DSP, in CMEM that has no room for a third worker's heaps."""

    parts = ("worker",)

    def __init__(self, folder, _stack):
        self.mock = TiMock(folder / "board", eves=1, dsps=1, cmem_mb=24)
        heaps = ("--ti-network-heap", "8M", "--ti-param-heap", "1M")
        self.flags, self.env = (*self.mock.flags, *heaps), self.mock.env

    def crash(self, _part):
        os.kill(max(self.mock.workers()), signal.SIGKILL)

    def check_left_tidy(self):
        self.mock.check()


@pytest.fixture
def faults(tmp_path):
    faults = Faults(tmp_path)
    faults.plan.programs, faults.plan.spared = b"tidld", b"libti-mock"
    return faults


@pytest.fixture(params=[Remoteproc, TiOpencl], ids=["remoteproc", "ti-opencl"])
def board(request, tmp_path):
    with contextlib.ExitStack() as stack:
        yield request.param(tmp_path, stack)


class Served:
    """A daemon on a board, with "m" at version 2 of two, each using both kinds of core."""

    def __init__(self, daemon, board, faults, models):
        self.daemon, self.board, self.faults, self.models = daemon, board, faults, models
        faults.plan.counted_pid = daemon.process.pid
        self.admin = daemon.connect()
        for model in models[:2]:
            self.admin.load("m", model)
        self.frame = {"model": "m", "input": raw(models[0].frame)}
        self.outputs = self.admin.call("infer", **self.frame)["outputs"]

    def cores(self):
        return self.admin.call("info")["cores"]

    def restarts(self):
        return sum(core["restarts"] for core in self.cores())

    def check_serving(self):
        wait_until(lambda: all(core["state"] == "ready" for core in self.cores()), "the cores")
        assert self.admin.call("infer", **self.frame)["outputs"] == self.outputs

    def holdings(self):
        """Once the loader has freed what it was given, and other clients are gone."""
        self.check_serving()
        wait_until(lambda: self.admin.call("info")["connections"] == 1)
        for _ in range(2):
            self.admin.call("model.activate", name="m", version=2)
        info = self.admin.call("info")
        return info["memory"]["used_bytes"], info.get("shared_memory")

    @contextlib.contextmanager
    def leaking_nothing(self):
        held = self.holdings()
        blocks, descriptors = self.faults.plan.blocks, self.daemon.descriptors()
        yield
        assert self.holdings() == held
        wait_until(lambda: self.faults.plan.blocks <= blocks, "leaked blocks to be freed")
        wait_until(lambda: self.daemon.descriptors() <= descriptors, "leaked descriptors")

    def starve(self, method, arguments, essence, shortage, undo=lambda: None):
        """The call must give the same `essence` as ever, or `unavailable` and change nothing."""
        lack, lasting = shortage
        expected = essence(self.admin.call(method, **arguments))
        undo()
        before = listed(self.admin)
        with self.leaking_nothing():
            for passes in itertools.count():
                with self.daemon.connect() as client:
                    client.call("ping")
                    with self.faults.failing(*lack, passes, lasting):
                        error, result = attempt(client, method, **arguments) or (None, None)
                where = f"call {passes}, in {self.faults.culprit}: {error}"
                assert not error or error["code"] == "unavailable", where
                assert not result or essence(result) == expected, where
                if listed(self.admin) != before:  # also when only the answer lacked memory
                    undo()
                assert listed(self.admin) == before, where
                self.check_serving()
                if not self.faults.struck:
                    break
        assert result
        print(f"{method}: {passes} calls")


@pytest.fixture
def serve(board, start_daemon, faults, make_model, tmp_path):
    def start(*flags):
        flags = (*board.flags, "--store", tmp_path / "store", "--max-standby", 0, *flags)
        daemon = start_daemon(*flags, env=board.env | faults.env)
        stack.callback(daemon.stop)
        return Served(daemon, board, faults, [make_model(seed=n, side=16) for n in (1, 2, 3)])

    with contextlib.ExitStack() as stack:
        yield start
    board.check_left_tidy()


@pytest.fixture
def served(serve):
    return serve()


@once_or_for_good
def test_frames(served, lasting):
    for trace in (False, True):
        arguments = served.frame | {"trace": trace}
        served.starve("infer", arguments, lambda r: (r["outputs"], r["trace"]), (MEMORY, lasting))


@once_or_for_good
@each_shortage
def test_a_load_and_a_swap(served, lack, lasting):
    admin, model = served.admin, served.models[2]

    def swap_back():
        served.admin.call("model.activate", name="m", version=2)

    def delete():
        swap_back()
        admin.call("model.delete", name="m", version=listed(admin)["m"][1][-1])

    load = {"name": "m", "net": model.net, "param": model.param}
    served.starve("model.load", load, lambda r: (r["digest"], r["groups"]), (lack, lasting), delete)
    swap = {"name": "m", "version": 1}
    served.starve("model.activate", swap, lambda r: r, (lack, lasting), swap_back)
    assert admin.call("info")["store"]["damaged"] == 0


@pytest.mark.heavy
@once_or_for_good
@each_shortage
def test_a_crashed_core_comes_back(served, lack, lasting):
    """Nobody calls meanwhile, so every call that fails is the recovery's."""
    faults, daemon = served.faults, served.daemon
    back = "is ready again|has a new worker"

    def recover(part, shortage):
        logged = len(daemon.log)

        def has_tried():
            blind = lasting and lack == DESCRIPTORS and faults.struck  # sysfs cannot be read
            return blind or re.search(f"{back}|not restart", daemon.log[logged:])

        with shortage:
            served.board.crash(part)
            wait_until(has_tried, "a restart")
        wait_until(lambda: re.search(back, daemon.log[logged:]), "the core")
        served.check_serving()

    for part in served.board.parts:
        recover(part, contextlib.nullcontext())  # the C library keeps what a first one allocates
        with served.leaking_nothing():
            for passes in turns():
                recover(part, faults.failing(*lack, passes, lasting))
                if not faults.struck:
                    break
        print(f"{part}: {passes} calls")


@pytest.mark.heavy
@pytest.mark.parametrize("count", range(3))
def test_a_core_crashes_at_the_limit_of_descriptors(serve, count):
    """While sysfs cannot be read, only its timeout shows that a processor has crashed."""
    served = serve("--core-timeout-ms", 1000 if count == 0 else PATIENCE * 1000)
    outcome = "ready again|new worker|not restart.*Too many open files"
    with served.leaking_nothing():
        for part in served.board.parts:
            restarts, logged = served.restarts(), len(served.daemon.log)
            with no_descriptors_left(served.daemon, but=count):
                served.board.crash(part)
                error, result = attempt(served.admin, "infer", **served.frame, deadline_ms=300)
                assert error or result["outputs"] == served.outputs
                wait_until(lambda n=logged: re.search(outcome, served.daemon.log[n:]), outcome)
            wait_until(lambda n=restarts: served.restarts() > n)
            served.check_serving()


def start_and_stop(board, when_ready=lambda: None, env=None, limit=()):
    """The status and log of a daemon that is stopped as soon as it is ready."""
    words = [*limit, program("tidld"), *map(str, board.flags), "--listen", "tcp://127.0.0.1:0"]
    env, log = environment(board.env | (env or {})), ""
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, env=env) as process:
        for line in process.stderr:
            log += line
            if "ready with" in line:
                when_ready()
                process.terminate()
    return process.returncode, log


def check_start(status, log):
    """It had all its cores and fixed ranges, or it said what it lacked."""
    assert not SANITIZER_REPORT.search(log), log
    if status == 0:
        assert "3 cores" in log and "no setting" not in log, log
    else:
        assert status == 1 and re.search(f"error: .*({SHORTAGE})", log), log


@pytest.mark.heavy
@once_or_for_good
@each_shortage
def test_starting(board, faults, lack, lasting):
    def relent():
        faults.plan.calls = 0

    for passes in turns():
        with faults.failing(*lack, passes, lasting):
            status, log = start_and_stop(board, relent, faults.env)
        if not (status == -signal.SIGABRT and faults.culprit.startswith("libuv")):
            check_start(status, f"call {passes}, in {faults.culprit}:\n{log}")
            if (lack, lasting) != (DESCRIPTORS, True):  # which leaves no way to write to sysfs
                board.check_left_tidy()
        if not faults.struck:
            break
    assert status == 0
    print(f"start-up: {passes} calls")


@pytest.mark.heavy
def test_starting_under_each_limit_of_descriptors(board):
    for limit in itertools.count(4):
        status, log = start_and_stop(board, limit=("prlimit", f"--nofile={limit}"))
        check_start(status, f"{limit} descriptors:\n{log}")
        board.check_left_tidy()
        if status == 0:
            break
    print(f"start-up: {limit} descriptors")
