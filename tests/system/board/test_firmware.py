"""What a link of the firmware needs, checked without the C6000 toolchain, which tests/c66x uses."""

import re

import pytest
from harness import BUILD, ROOT, execute, sanitizers

ARCHIVES = [
    "board/firmware/libtidld_firmware.a",
    "engine/libtidld_engine.a",
    "base/libtidld_base.a",
]


@pytest.mark.skipif(bool(sanitizers()), reason="instrumented code calls its sanitizer")
def test_the_firmware_calls_nothing_that_a_dsp_lacks(tmp_path):
    link = ["ld", "--gc-sections", "-e", "firmware_main", "-u", "isa_reference"]
    done = execute(*link, "-o", tmp_path / "elf", *ARCHIVES, cwd=BUILD, status=None)
    called = set(re.findall(r"undefined reference to .(\w+)", done.stderr))
    assert {"platform_cycles", "calloc"} <= called, done.stderr

    sources = "".join(file.read_text() for file in (ROOT / "board/firmware/c66x").glob("*.[cS]"))
    defined = set(re.findall(r"^\w.*?(\w+)\(.*\)\n\{", sources, re.M))
    defined |= set(re.findall(r"^(\w+):$", sources, re.M))
    from_the_compiler = {name for name in called if name.startswith("__")}
    assert called - defined - from_the_compiler == set()
