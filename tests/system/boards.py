"""What stands in for a board behind each backend."""

import contextlib
import os
import signal
import subprocess
import threading
from pathlib import Path

from harness import SANITIZER_REPORT, Daemon, Service, environment, program, run, wait_until
from rpc import WAIT_SECONDS


class Emulator(Service):
    """A tidld-emu that is ready. It is a context manager, which checks for a clean exit."""

    def __init__(self, root, *flags):
        self.root = root
        self.flags = ("--backend", "remoteproc", "--root", root)
        self.log_path = root.with_suffix(".log")
        with open(self.log_path, "wb") as log:
            words = [program("tidld-emu"), "--root", root, *map(str, flags)]
            self.process = subprocess.Popen(words, stdout=log, stderr=log, env=environment())
        wait_until(lambda: "ready with" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log

    def attribute(self, processor, name):
        """A file in sysfs, by the processor's name."""
        folders = self.root.glob("sys/class/remoteproc/*")
        return next(f / name for f in folders if (f / "name").read_text().strip() == processor)

    def order(self, core, fault):
        run("tidld-emu", "--root", self.root, "--fault", f"{core}={fault}")

    def pids(self):
        """The id of each live core's process, by labels such as dsp0 and ipu0."""
        found = {}
        for file in self.root.glob("cores/*/pid"):
            with contextlib.suppress(FileNotFoundError):
                found[file.parent.name] = int(file.read_text())
        return found

    def signal(self, core, number=signal.SIGKILL):
        """False if the core has no process just now."""
        pid = self.pids().get(core)
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if pid and os.fsencode(self.root) in Path(f"/proc/{pid}/cmdline").read_bytes():
                os.kill(pid, number)
                return True
        return False

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
            assert self.process.wait(WAIT_SECONDS) == 0, self.log
        assert not SANITIZER_REPORT.search(self.log), self.log


class TiKernel(threading.Thread):
    """Linux's side of TI's processors: it obeys `stop` and `start` for the mock in the folder."""

    NAMES = ("40800000.dsp", "41000000.dsp", "58820000.ipu")

    def __init__(self, folder):
        super().__init__(daemon=True)
        self.folder, self.done, self.started = folder, threading.Event(), []
        self.processors = {name: folder / f"sys/class/remoteproc/{name}" for name in self.NAMES}
        (folder / "dev").mkdir(parents=True)
        (folder / "dev/mem").touch(0o600)
        (folder / "lib/firmware").mkdir(parents=True)
        (folder / "lib/firmware/ti").write_text("OCL:DSP OCL:EVEProxy")
        for name, path in self.processors.items():
            (folder / f"sys/devices/{name}/power").mkdir(parents=True)
            path.mkdir(parents=True)
            (path / "device").symlink_to(folder / f"sys/devices/{name}")
            values = {"state": "running", "firmware": "ti", "device/power/control": "auto"}
            for attribute, value in values.items():
                (path / attribute).write_text(value)
        self.start()

    def values(self, attribute):
        return [(path / attribute).read_text() for path in self.processors.values()]

    def obey(self, name, word):
        if word == "stop":
            with open(self.folder / "boots", "a") as boots:
                boots.write("\n")
        else:
            self.started.append(name)
            # A DSP that boots alone waits for the other at a barrier.
            other_is_off = "offline" in self.values("state")[:2]
            cores = "eve*" if "ipu" in name else "dsp*" if other_is_off else "none"
            for fault in ("hung", "dead"):
                for mark in self.folder.glob(f"{fault}-{cores}"):
                    mark.unlink()
        (self.processors[name] / "state").write_text("offline" if word == "stop" else "running")

    def run(self):
        while not self.done.wait(0.005):
            for name, word in zip(self.NAMES, self.values("state")):
                if word in ("stop", "start"):
                    self.obey(name, word)


class TiMock:
    """A board with TI's firmware, played by tests/ti_mock. Give `flags` and `env` to the daemon.

    A setting such as eves=1 becomes TI_MOCK_EVES=1.
    """

    def __init__(self, folder, **settings):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.flags = ["--backend", "ti-opencl", "--ti-library", program("libti-mock.so")]
        self.flags += ["--root", folder, "--ti-reclaim", program("ti-mock-reclaim")]
        self.flags += ["--ti-timeout-ms", WAIT_SECONDS * 1000]
        self.env = {f"TI_MOCK_{name.upper()}": str(value) for name, value in settings.items()}
        self.env["TI_MOCK_DIR"] = str(folder)

    def order_fault(self, core, fault):
        """Such as ("eve1", "process:hang")."""
        (self.folder / f"fault-{core}").symlink_to(fault)

    def workers(self):
        return [int(account.name.removeprefix("cmem-")) for account in self.folder.glob("cmem-*")]

    def check(self):
        """Once the daemon has stopped: every call was in order, and no CMEM is left taken."""
        violations = self.folder / "violations"
        assert not violations.exists(), violations.read_text()
        assert self.workers() == []


def simulator(folder):
    return Daemon(folder / "tidld.log", "--backend", "sim", "--cores", "eve=2,dsp=2,cpu=1")


@contextlib.contextmanager
def emulated_cores(folder):
    timeouts = ("--core-timeout-ms", WAIT_SECONDS * 1000, "--boot-timeout-ms", WAIT_SECONDS * 1000)
    with Emulator(folder / "board") as emulator:  # noqa: SIM117
        with Daemon(folder / "tidld.log", *emulator.flags, *timeouts) as daemon:
            yield daemon


@contextlib.contextmanager
def mocked_ti_runtime(folder):
    mock = TiMock(folder / "board")
    with Daemon(folder / "tidld.log", *mock.flags, env=mock.env) as daemon:
        yield daemon
    mock.check()


# Each gives a daemon with two EVEs and two DSPs, and keeps its files in the folder.
BACKENDS = {"sim": simulator, "remoteproc": emulated_cores, "ti-opencl": mocked_ti_runtime}
