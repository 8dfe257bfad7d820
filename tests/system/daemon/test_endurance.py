"""The programs of tests/reliability, at small sizes. Each checks its own results."""

import sys

import pytest
from harness import ROOT, output_of
from rpc import WAIT_SECONDS


def run_script(script, *words):
    return output_of(sys.executable, ROOT / "tests" / script, *words, timeout=None)


@pytest.mark.concurrent
def test_soak():
    assert "no answer wrong or missing" in run_script("reliability/soak.py", 3000)


def test_kills():
    assert "none lost" in run_script("reliability/kills.py", 20)


@pytest.mark.heavy
def test_memory_cap():
    printed = run_script(
        "reliability/memory_cap.py", "--max-store", "16M", "--within", WAIT_SECONDS
    )
    assert "no allocation failed" in printed


@pytest.mark.heavy
def test_the_benchmarks_of_many_connections_run():
    sizes = ("--seconds", 1, "--connections", 40)
    printed = run_script("bench/serving.py", *sizes, "idle_load", "connections")
    assert ("beside idle connections" in printed, "on 40" in printed) == (True, True)
