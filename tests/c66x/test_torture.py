"""GCC's torture tests check themselves, and so check the simulator on all that GCC emits."""

import glob
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import ROOT, program
from toolchain import FIRMWARE, call, tool

HERE = Path(__file__).parent / "torture"
FLAGS = ["-march=c674x", "-msdata=none", "-O2", "-w", f"-I{ROOT}"]


def unpack(folder):
    members = "*/gcc/testsuite/gcc.c-torture/execute"
    (archive,) = glob.glob("/usr/src/gcc-12/gcc-12*.tar.xz")
    call("tar", "-xf", archive, "-C", folder, "--strip-components=5", "--wildcards", members)
    return sorted(folder.glob("*.c"))


def build_runtime(folder):
    """The flags that link a test with it."""
    include = folder / "include"
    include.mkdir()
    for header in ("assert", "stdio", "stdlib", "string"):
        (include / f"{header}.h").write_text('#include "tests/c66x/torture/libc.h"\n')
    (include / "stdint.h").write_text("#include <stdint-gcc.h>\n")
    script = (FIRMWARE / "work/link.ld").read_text()
    (folder / "link.ld").write_text(script.replace("+ 0x20000;", "+ 0x100000;"))  # more stack
    sources = [ROOT / "tests/c66x/runtime/runtime.c", HERE / "libc.c"]
    flags = [*FLAGS, f"-I{include}"]
    call(tool("gcc"), *flags, "-ffreestanding", "-c", *sources, cwd=folder, check=True)
    return [
        *flags,
        *(folder / f"{source.stem}.o" for source in sources),
        *("-nostdlib", "-T", folder / "link.ld", FIRMWARE / "work/libfirmware.a", "-lgcc"),
        "-Wl,--allow-multiple-definition",
    ]


def own_options(source):
    """Those that it asks for on every target."""
    pattern = r'dg-(?:additional-)?options\s+(?:\{\s*)?"([^"]*)"\s*\}'
    return " ".join(re.findall(pattern, source.read_text(errors="replace"))).split()


def failure(source, flags):
    """Why it does not pass, or None."""
    elf = source.with_suffix(".elf")
    built = call(tool("gcc"), source, *flags, *own_options(source), "-o", elf)
    if built.returncode:
        return "not built: " + " ".join(built.stderr.splitlines()[:3])
    ran = call(program("c66x-run"), "--cycles", "1G", elf, errors="replace")
    elf.unlink()
    return f"status {ran.returncode}: {ran.stderr.strip()}" if ran.returncode else None


def known_failures():
    lines = (HERE / "failures.txt").read_text().splitlines()
    return {name for line in lines if not line.startswith("#") for name in line.split()}


def test_all_pass_but_the_known_failures(tmp_path, capsys):
    sources = unpack(tmp_path)
    flags = build_runtime(tmp_path)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        reasons = pool.map(lambda source: failure(source, flags), sources)
    failed = {source.stem: reason for source, reason in zip(sources, reasons) if reason}
    with capsys.disabled():
        print(f"\n{len(sources) - len(failed)} of {len(sources)} torture tests pass")
    assert len(sources) > 1500
    new = [f"{name}: {reason}" for name, reason in failed.items() if name not in known_failures()]
    assert not new, "\n".join(new)
    assert known_failures() <= set(failed)
