"""The C6000 tools, and programs for c66x-run."""

import functools
import subprocess
from pathlib import Path

from harness import BUILD, ROOT, environment

FIRMWARE = BUILD / "firmware"


@functools.cache
def tool(name):
    folder = subprocess.check_output(ROOT / "board/firmware/toolchain.sh", text=True).strip()
    return Path(folder, "bin", f"tic6x-elf-{name}")


def call(*words, **options):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)


def link(program, *words):
    env = environment({"TIDLD_BUILD": str(BUILD)})
    done = call(ROOT / "tests/c66x/link.sh", program, *words, env=env)
    assert done.returncode == 0, done.stderr
    return program
