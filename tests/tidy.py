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
# Clang has no C6000 target. This one has its word size, and accepts its assembly constraints.
DSP = ["--target=i386-none-elf", "-ffreestanding", "-DDSP=1"]


def flags_outside_the_build(path):
    """For the files that the host's build does not compile."""
    if path.startswith("tests/kernel/soc/"):
        return [*ARM, *kernel_module_flags()]
    if path.startswith(("board/firmware/c66x/", "tests/c66x/runtime/", "tests/c66x/torture/")):
        return [*COMMON, *DSP]
    if path.endswith("/neon.c") or path.startswith("tests/kernel/guest/"):
        return [*COMMON, *ARM]
    return COMMON


def kernel_module_flags():
    fetch = ROOT / "tests" / "kernel" / "fetch-kernel.sh"
    kernel = Path(subprocess.check_output(fetch, text=True).strip())
    folders = ("arch/arm/include", "arch/arm/include/generated", "include", "include/generated")
    trees = sorted(kernel.glob("newest/usr/src/linux-headers-*"))
    flags = ["-std=gnu11", "-nostdinc", "-D__KERNEL__", "-DMODULE", "-D__LINUX_ARM_ARCH__=7", "-w"]
    flags += [f"-isystem{t}/{f}{u}" for u in ("", "/uapi") for f in folders for t in trees]
    flags += ["-includelinux/kconfig.h", "-includelinux/compiler_types.h"]
    return [*flags, '-DKBUILD_MODNAME="standin_soc"', "-O2"]


def check(build, built, source):
    path = source.relative_to(ROOT).as_posix()
    flags = ["-p", build] if source in built else ["--", *flags_outside_the_build(path)]
    command = ["clang-tidy", "--quiet", "--extra-arg=-Wno-unknown-warning-option", source, *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        print(f"{path}: status {done.returncode}\n{done.stdout or done.stderr}", end="", flush=True)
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
