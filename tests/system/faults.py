"""Steers tests/reliability/inject.c, which fails a running program's disk calls."""

import contextlib
import ctypes
import mmap
import os
import resource

from harness import program

CREATE, WRITE, SYNC, RENAME, REMOVE, READ = (1 << bit for bit in range(6))
CHANGES = CREATE | WRITE | SYNC | RENAME | REMOVE
KILL = 0  # in place of an errno


class Plan(ctypes.Structure):
    """struct fault_plan, whose header explains the fields."""

    _fields_ = (
        *((n, ctypes.c_int32) for n in ("calls", "passes", "lasting", "error", "failures")),
        *((n, ctypes.c_char * 1024) for n in ("prefix", "journal")),
    )


class Faults:
    """Start a program with `env`. Its disk calls count if their path begins with `prefix`."""

    def __init__(self, folder, prefix=""):
        path = folder / "faults"
        path.write_bytes(bytes(ctypes.sizeof(Plan)))
        with open(path, "r+b") as file:
            self.plan = Plan.from_buffer(mmap.mmap(file.fileno(), 0))
        self.plan.prefix = bytes(prefix) if prefix else b""
        self.env = {
            "LD_PRELOAD": str(program("libinject.so")),
            "TIDLD_FAULTS": str(path),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }

    @contextlib.contextmanager
    def failing(self, calls, error, passes=0, lasting=True):
        """Within it, `passes` calls of these kinds succeed, and then one fails, or all do."""
        plan = self.plan
        plan.passes, plan.error, plan.lasting, plan.failures = passes, error, lasting, 0
        plan.calls = calls
        try:
            yield
        finally:
            plan.calls = 0

    @property
    def has_failed(self):
        return self.plan.failures > 0


@contextlib.contextmanager
def no_descriptors_left(daemon, but=0):
    pid = daemon.process.pid
    taken = set(map(int, os.listdir(f"/proc/{pid}/fd")))
    free = sorted(set(range(len(taken) + but + 1)) - taken)
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (free[but], limits[1]))
    yield
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
