"""These tests need the firmware and its toolchain: build the target `firmware` first."""

import runpy

from harness import ROOT

SYSTEM = runpy.run_path(ROOT / "tests/system/conftest.py")
data, make_model = SYSTEM["data"], SYSTEM["make_model"]
