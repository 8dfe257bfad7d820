"""The programs of tests/reliability, at small sizes. Each checks its own results."""

import subprocess
import sys

import pytest
from harness import ROOT, environment
from rpc import WAIT_SECONDS


def output_of(script, *words):
    command = [sys.executable, ROOT / "tests" / script, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment(), check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.concurrent
def test_soak():
    assert "no answer wrong or missing" in output_of("reliability/soak.py", 3000)


def test_kills():
    assert "none lost" in output_of("reliability/kills.py", 20)


@pytest.mark.heavy
def test_memory_cap():
    printed = output_of("reliability/memory_cap.py", "--max-store", "16M", "--within", WAIT_SECONDS)
    assert "no allocation failed" in printed


@pytest.mark.heavy
def test_the_benchmarks_of_many_connections_run():
    sizes = ("--seconds", 1, "--connections", 40)
    printed = output_of("bench/serving.py", *sizes, "idle_load", "connections")
    assert ("beside idle connections" in printed, "on 40" in printed) == (True, True)
