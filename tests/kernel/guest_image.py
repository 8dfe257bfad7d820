"""Builds what the guest boots: modules, a device tree and an initramfs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import BUILD, ROOT, Model, build_option, program

HERE = Path(__file__).parent
CROSS = "arm-linux-gnueabihf-"
# The kernel has no LPAE, and the DSPs' pools lie at the top of the 2 GB.
MACHINE = ["qemu-system-arm", "-M", "virt,highmem=off", "-cpu", "cortex-a15", "-m", "2048"]
MACHINE += ["-nodefaults", "-display", "none", "-no-reboot"]
USERLAND = ["bin/busybox", "bin/systemctl", "bin/systemd-sysusers", "bin/journalctl"]
USERLAND += ["bin/udevadm", "lib/systemd/systemd", "lib/systemd/systemd-journald"]
UNITS = ["basic.target", "systemd-journald.service", "systemd-udevd.service"]
UNITS += ["systemd-journald.socket", "systemd-journald-dev-log.socket"]
# What the archive's programs may link with, and what glibc loads by name when a thread ends.
GLIBC = ["libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1", "libutil.so.1", "libanl.so.1"]
GLIBC += ["libgcc_s.so.1"]


def output_of(*words, **options):
    return subprocess.check_output([str(word) for word in words], text=True, **options)


def sysroot():
    folder = build_option("TIDLD_SYSROOT")
    assert folder, f"{BUILD} is no armhf build; run tests/arm.sh"
    return Path(folder)


def make_model(folder, seed):
    maker = ["qemu-arm", "-cpu", "cortex-a15", "-L", sysroot(), program("make-model")]
    output_of(*maker, "classifier", folder, "--seed", seed, "--side", 16)
    return Model.read(folder)


def preprocess(source):
    command = [f"{CROSS}gcc", "-E", "-P", "-undef", "-x", "assembler-with-cpp", "-I", ROOT, "-"]
    return output_of(*command, input=source)


def build_modules(kernel, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for source in [*(HERE / "soc").iterdir(), *(kernel.parent / "omap_remoteproc").iterdir()]:
        shutil.copy2(source, folder)
    variables = [f"M={folder}", "ARCH=arm", f"CROSS_COMPILE={CROSS}", "KCFLAGS=-g0"]
    output_of("make", "-sj2", "-C", kernel / "build", *variables, "modules")
    return [*folder.glob("*.ko"), *(kernel / "modules").iterdir()]


def build_device_tree(folder, vision_sdk):
    """QEMU's own tree and the stand-in board. The usual board gets the overlay that users apply."""
    virt, board, overlay, tree = (folder / f"{n}.dtb" for n in ("virt", "board", "tidld", "all"))
    output_of(*MACHINE, "-M", f"dumpdtb={virt}", stderr=subprocess.DEVNULL)
    source = output_of("dtc", "-q", "-I", "dtb", "-O", "dts", virt)
    definitions = "#define VISION_SDK\n" if vision_sdk else ""
    source += preprocess(definitions + (HERE / "guest/machine.dtsi").read_text())
    output_of("dtc", "-q", "-I", "dts", "-o", board, "-", input=source)
    if vision_sdk:
        return board
    output_of("dtc", "-@", "-I", "dts", "-o", overlay, ROOT / "deploy/devicetree/tidld.dtso")
    output_of("fdtoverlay", "-i", board, "-o", tree, overlay)
    return tree


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def add_libraries(root, trees):
    """Copies what the programs under `root` link with from the first of `trees` that has it."""
    folders = [t / usr / "lib/arm-linux-gnueabihf" for t in trees for usr in ("", "usr")]
    folders += [folder / "systemd" for folder in folders]
    fresh = [file for file in root.rglob("*") if file.is_file() and os.access(file, os.X_OK)]
    fresh = [file for file in fresh if file.read_bytes()[:4] == b"\x7fELF"]
    known = set()
    while fresh:
        dynamic = output_of(f"{CROSS}readelf", "-d", *fresh)
        needed = {*re.findall(r"NEEDED.*\[(.*)\]", dynamic), *GLIBC} - known
        known |= needed
        fresh = [next(f / name for f in folders if (f / name).exists()) for name in needed]
        for library in fresh:
            copy(library, root / "lib" / library.name)


def add_system(root, userland):
    for folder in (
        "proc",
        "sys",
        "dev",
        "run",
        "tmp",
        "var/lib",
        "var/tmp",
        "var/log",
        "var/run",
        "etc",
        "usr",
        "bin",
    ):
        (root / folder).mkdir(parents=True)
    for folder in ("bin", "lib"):
        (root / "usr" / folder).symlink_to(f"../{folder}")
    for file in [*USERLAND, *(f"lib/systemd/system/{unit}" for unit in UNITS)]:
        copy(userland / file, root / file)
    (root / "bin/sh").symlink_to("busybox")
    (root / "lib/systemd/systemd-udevd").symlink_to("../../bin/udevadm")
    shutil.copytree(HERE / "guest/units", root / "lib/systemd/system", dirs_exist_ok=True)
    copy(HERE / "guest/init", root / "init")
    (root / "tmp").chmod(0o1777)
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "etc/machine-id").write_text("1" * 32 + "\n")


def build_initramfs(kernel, folder):
    """The product is there only as the archive, in root's home."""
    root = folder / "root"
    add_system(root, kernel.parent / "userland")
    copy(BUILD / "tidld-armhf.tar.gz", root / "root/tidld-armhf.tar.gz")
    copy(HERE / "guest/test-settings.conf", root / "etc/systemd/system/tidld.service.d/test.conf")
    copy(HERE / "guest/ti-image", root / "bin/ti-image")
    copy(program("libti-mock.so"), root / "lib/libTIOpenCL.so.1")
    copy(program("ti-mock-reclaim"), root / "bin/ti-mct-heap-check")
    copy(program("standin-dsp"), root / "bin/standin-dsp")
    for module in build_modules(kernel, BUILD / "tests/kernel/modules" / kernel.name):
        copy(module, root / "modules" / module.name)
    add_libraries(root, [kernel.parent / "userland", sysroot()])
    archive = folder / "initramfs.cpio"
    names = output_of("find", ".", cwd=root)
    output_of("cpio", "--quiet", "-oH", "newc", "-R", "0:0", "-O", archive, input=names, cwd=root)
    return archive


def build_dsp_core(folder):
    """The simulator runs outside the guest, so it is built for this machine."""
    sources = [HERE / "dsp_core.c", *(ROOT / "board/emu/c66x").rglob("*.c")]
    sources += [ROOT / f"base/{name}.c" for name in ("clock", "error", "file", "pool")]
    flags = ["-O2", "-D_GNU_SOURCE", f"-I{ROOT}", "-ffunction-sections", "-Wl,--gc-sections"]
    output_of("gcc", *flags, *sources, "-lm", "-o", folder / "dsp-core")


def build_guest(folder, age, vision_sdk=False):
    """Returns the start of QEMU's command line, for the "oldest" or the "newest" kernel."""
    kernel = Path(output_of(HERE / "fetch-kernel.sh").strip()) / age
    boot = ["-kernel", kernel / "vmlinuz", "-dtb", build_device_tree(folder, vision_sdk)]
    build_dsp_core(folder)
    boot += ["-object", f"memory-backend-file,id=ram,size=2G,mem-path={folder}/ram,share=on"]
    boot += ["-M", "memory-backend=ram"]
    return [*MACHINE, *boot, "-initrd", build_initramfs(kernel, folder)]
