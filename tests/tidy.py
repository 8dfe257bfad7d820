"""tidy.py BUILD [FILE...]: clang-tidy on every C file of the tree, or on those named."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMMON = ["-std=c11", f"-I{ROOT}", "-D_GNU_SOURCE", '-DTIDLD_VERSION="0"', "-Wall", "-Wextra"]
COMMON += ["-Wno-missing-field-initializers"]
ARM = ["--target=arm-linux-gnueabihf", "-mcpu=cortex-a15", "-mfpu=neon-vfpv4"]


def flags_outside_the_build(path):
    """For the files that the host's build does not compile."""
    if path.startswith("tests/kernel/soc/"):
        return kernel_flags()
    if path.startswith(("engine/kernels/micro/neon", "tests/kernel/guest/", "board/firmware/")):
        return [*COMMON, *ARM, "-DFIRMWARE_DSP=1"]
    return COMMON


def kernel_flags():
    return []


def check(build, built, source):
    path = source.relative_to(ROOT).as_posix()
    flags = ["-p", build] if source in built else ["--", *flags_outside_the_build(path)]
    command = ["clang-tidy", "--quiet", "--checks=clang-diagnostic-*", source, *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    print(done.stdout if done.returncode else "", end="", flush=True)
    return done.returncode == 0


def main(build, *named):
    commands = json.loads(Path(build, "compile_commands.json").read_text())
    built = {Path(command["file"]) for command in commands}
    sources = [Path(name).resolve() for name in named] or [
        source
        for source in sorted(ROOT.glob("*/**/*.c"))
        if not source.relative_to(ROOT).parts[0].startswith(("build", "."))
    ]
    with ThreadPoolExecutor(os.cpu_count()) as workers:
        clean = sum(workers.map(lambda source: check(build, built, source), sources))
    print(f"clang-tidy: {clean} of {len(sources)} files are clean")
    return clean != len(sources)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
