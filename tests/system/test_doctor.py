"""tidld --doctor on made-up boards: a sound one, and then one fault at a time."""

import os
import re
import shutil
import struct

import pytest
from boards import Emulator, TiMock
from harness import run

TREE = "sys/firmware/devicetree/base"
FIRMWARE = "lib/firmware/tidld-40800000.dsp.elf"
DSP = "sys/class/remoteproc/remoteproc0"
REGION = f"{TREE}/reserved-memory/tidld@90000000"


def firmware(pool=0x99000000, shared=0x90000000, entry=0x95008000, section=b".resource_table"):
    def memory(address, size, name):
        return struct.pack("<6I32s", 1, address, address, size, 0, 0, name)

    table = struct.pack("<2I", 1, 6).ljust(108, b"\0") + memory(0x95000000, 4 << 20, b"image")
    table += memory(pool, 64 << 20, b"pool") + memory(shared, 80 << 20, b"shared") + bytes(104)
    names = (b"\0" + section).ljust(32, b"\0")
    header = b"\x7fELF\1\1\1".ljust(16, b"\0")
    header += struct.pack("<2H5I6H", 2, 140, 1, entry, 0, 52, 0, 52, 0, 0, 40, 2, 1)
    sections = struct.pack("<10I", 1, 1, 0, 0, 164, len(table), 0, 0, 0, 0)
    sections += struct.pack("<10I", 0, 3, 0, 0, 132, len(names), 0, 0, 0, 0)
    return header + sections + names + table


def reg(address, size):
    return struct.pack(">2Q", address, size)


BOARD = {
    f"{TREE}/model": b"Test board\0",
    f"{TREE}/compatible": b"test,board\0ti,dra74\0ti,dra7\0",
    f"{REGION}/reg": reg(0x90000000, 80 << 20),
    f"{REGION}/no-map": b"",
    f"{TREE}/reserved-memory/dsp1-memory@99000000/reg": reg(0x99000000, 64 << 20),
    f"{TREE}/reserved-memory/cmem_block_mem@a0000000/reg": reg(0xA0000000, 192 << 20),
    f"{DSP}/name": b"40800000.dsp\n",
    f"{DSP}/state": b"running\n",
    f"{DSP}/firmware": b"dsp-opencl.out\n",
    "lib/firmware/dsp-opencl.out": b"",
    FIRMWARE: firmware(),
    "lib/modules/6.1.0/modules.dep": b"k/rpmsg_char.ko.xz:\nk/rpmsg_ctrl.ko.xz:\nk/cmemk.ko:\n",
    "lib/modules/6.1.0/modules.builtin": b"k/virtio_rpmsg_bus.ko\n",
    "proc/sys/kernel/osrelease": b"6.1.0\n",
    "proc/311/comm": b"ti-mctd\n",
    "etc/passwd": f"tidld:x:{os.getuid() + 1}:{os.getgid()}::/:/bin/false\n".encode(),
    "dev/mem": b"",
    "dev/cmem": b"",
}


@pytest.fixture
def doctor(tmp_path):
    """doctor(backend, changes): a change is a file's bytes, its mode, or None to remove it."""

    def examine(backend, changes=(), status=0, **settings):
        for name, content in [*BOARD.items(), *dict(changes).items()]:
            path = tmp_path / "root" / name
            if content is None:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            elif isinstance(content, int):
                path.chmod(content)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
                path.chmod(0o660)
        mock = TiMock(tmp_path / "mock", **settings)
        flags = [*mock.flags, "--root", tmp_path / "root", "--backend", backend]
        report = run("tidld", "--doctor", *flags, status=status, env=mock.env).stdout
        mock.check()
        assert not re.search(r"^  (PROBLEM|warning) .*\n(?! +fix: \w)", report, re.M), report
        return report

    return examine


def test_a_sound_board_is_ready_for_both(doctor):
    report = doctor("sim")
    assert "PROBLEM" not in report
    for fact in ("Test board, Linux 6.1.0", "TI OpenCL 01.01.19.00", "eve=2 at 650 MHz", "192 MB"):
        assert fact in report
    assert "Ready for --backend ti-opencl" in report
    assert "Ready for --backend remoteproc" in doctor("remoteproc")


@pytest.mark.parametrize(
    ("backend", "changes", "finding"),
    [
        ("remoteproc", {DSP: None}, "CONFIG_OMAP_REMOTEPROC"),
        ("remoteproc", {"lib/modules/6.1.0/modules.builtin": b""}, "CONFIG_RPMSG_VIRTIO"),
        ("remoteproc", {"lib/modules/6.1.0/modules.dep": b"k/rpmsg_char.ko:"}, "CONFIG_RPMSG_CTRL"),
        ("remoteproc", {REGION: None}, "has no node tidld@"),
        ("remoteproc", {f"{REGION}/no-map": None}, "lacks no-map"),
        ("remoteproc", {f"{REGION}/reg": reg(0x98000000, 80 << 20)}, "overlaps dsp1-memory"),
        ("remoteproc", {FIRMWARE: None}, "install the firmware"),
        ("remoteproc", {FIRMWARE: b"<html>"}, "no 32-bit little-endian ELF"),
        ("remoteproc", {FIRMWARE: firmware()[:100]}, "cut short"),
        ("remoteproc", {FIRMWARE: firmware()[:300]}, "not this tidld's"),
        ("remoteproc", {FIRMWARE: firmware(section=b".data")}, "no resource table"),
        ("remoteproc", {FIRMWARE: firmware(entry=0x95008004)}, "1 KB boundary"),
        ("remoteproc", {FIRMWARE: firmware(shared=0x88000000)}, "not the shared region"),
        ("remoteproc", {FIRMWARE: firmware(pool=0x9A000000)}, "expects its pool"),
        ("remoteproc", {f"{DSP}/state": 0o644}, "70-tidld.rules"),
        ("remoteproc", {"dev/mem": 0o640}, "may not write"),
        ("remoteproc", {"dev/mem": None}, "CONFIG_DEVMEM"),
        ("remoteproc", {"sys/kernel/security/lockdown": b"none [integrity]"}, "locked down"),
        ("remoteproc", {"etc/passwd": None, "proc/self/status": b"CapEff:\t0"}, "CAP_SYS_RAWIO"),
        ("ti-opencl", {"dev/cmem": None}, "modprobe cmemk"),
        ("ti-opencl", {"proc/311": None}, "enable --now ti-mct-daemon"),
        ("ti-opencl", {f"{DSP}/state": b"crashed\n"}, "is crashed"),
        ("ti-opencl", {f"{DSP}/firmware": b"tidld-40800000.dsp.elf\n"}, "tidld's own firmware"),
        ("ti-opencl", {"lib/firmware/dsp-opencl.out": None}, "has no /lib/firmware/dsp-opencl"),
    ],
)
def test_a_fault_is_named_with_its_fix(doctor, backend, changes, finding):
    assert finding in doctor(backend, changes, status=1)


def test_tis_runtime_is_asked_for_its_version_and_cores(doctor):
    assert "Processor SDK 6.1" in doctor("ti-opencl", status=1, version="01.01.17.01")
    assert "fused as AM5729" in doctor("ti-opencl", eves="0")


def test_an_old_kernel_with_tis_sockets_is_told_about_the_family(doctor):
    modules = b"k/virtio_rpmsg_bus.ko:\nk/rpmsg_proto.ko:\n"
    changes = {"proc/sys/kernel/osrelease": b"4.14.1\n", "lib/modules/4.14.1/modules.dep": modules}
    assert "--rpmsg-family" in doctor("remoteproc", changes)


def test_what_the_board_calls_itself_stays_text(doctor):
    assert r"\x1b[2J" in doctor("remoteproc", {f"{TREE}/model": b"\x1b[2J\0"})


def test_the_emulator_is_examined_for_its_own_backend(tmp_path):
    assert "no folder" in run("tidld", "--doctor", "--root", tmp_path / "board", status=1).stdout
    with Emulator(tmp_path / "board") as emulator:
        assert "PROBLEM" not in run("tidld", "--doctor", "--root", emulator.root).stdout
