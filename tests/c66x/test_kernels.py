"""The kernels' machine code against the reference, and their cycles against the cost model."""

import re

import pytest
from harness import BUILD, ROOT, environment
from toolchain import call, link

KERNELS = BUILD / "tests/bin/c66x-kernels"
CASES_AT_ONCE = 30
FIRST_LARGE_CASE = 1000000


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    program = link(folder / "run.elf", ROOT / "tests/c66x/kernels/dsp/run_network.c")

    def run(*words):
        done = call(KERNELS, *words, cwd=ROOT, env=environment({"TIDLD_RUN_NETWORK": str(program)}))
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize("first", range(0, 150, CASES_AT_ONCE))
def test_every_layer_matches_the_reference_in_both_modes(kernels, first):
    assert kernels("check", first, CASES_AT_ONCE) == f"{CASES_AT_ONCE} cases match in both modes\n"


def test_large_convolutions_match_the_reference(kernels):
    assert kernels("check", FIRST_LARGE_CASE, 10) == "10 cases match in both modes\n"


@pytest.mark.parametrize("network", ["resnet_sparse", "excited_segmenter"])
def test_the_estimate_is_within_15_percent_of_the_simulator(kernels, network):
    row = re.search(
        rf"^{network} +(\S+) +\S+ +(\S+) +(\S+) +(\S+)$", kernels("table", network), re.M
    )
    stored, stored_estimate, frame, frame_estimate = map(float, row.groups())
    assert stored_estimate == pytest.approx(stored, rel=0.15)
    assert frame_estimate == pytest.approx(frame, rel=0.15)
