"""A whole detector on the NEON kernels, under qemu-arm, against this machine's simulator."""

import pytest
from guest_image import sysroot
from harness import ROOT, Daemon
from yolox import assert_served_bytes_are_the_simulators, import_yolox

HOST_TIDLCTL = ROOT / "build/bin/tidlctl"


@pytest.mark.skipif(not HOST_TIDLCTL.exists(), reason="it needs this machine's build in build/")
def test_yolox_gives_the_simulators_bytes(data, tmp_path):
    package = import_yolox(HOST_TIDLCTL, data, tmp_path / "yolox")
    qemu = ["qemu-arm", "-cpu", "cortex-a15", "-L", sysroot()]
    flags = ["--backend", "sim", "--isa", "neon", "--store", "none"]
    daemon = Daemon(tmp_path / "tidld.log", *flags, wrapper=qemu)
    try:
        assert_served_bytes_are_the_simulators(HOST_TIDLCTL, data, package, daemon)
    finally:
        daemon.stop()
