"""tidld --doctor on made-up boards: a sound one, and then one fault at a time."""

import os
import re
import shutil
import struct

import pytest
from boards import Emulator, TiMock
from harness import output_of, run

TREE = "sys/firmware/devicetree/base"
FIRMWARE = "lib/firmware/tidld-40800000.dsp.elf"
DSP = "sys/class/remoteproc/remoteproc0"
RESERVED = f"{TREE}/reserved-memory"
REGION = f"{RESERVED}/tidld@90000000"
POOL = f"{RESERVED}/dsp1-memory@99000000"
DROP_IN = "etc/systemd/system/tidld.service.d/ti-opencl.conf"


def firmware(
    pool=0x99000000,
    pool_size=64 << 20,
    shared=0x90000000,
    entry=0x95008000,
    section=b".resource_table",
):
    def memory(address, size, name):
        return struct.pack("<6I32s", 1, address, address, size, 0, 0, name)

    table = struct.pack("<2I", 1, 8).ljust(116, b"\0") + memory(0x95000000, 4 << 20, b"image")
    table += memory(pool, pool_size, b"pool") + memory(shared, 80 << 20, b"shared") + bytes(216)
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
    f"{TREE}/#address-cells": struct.pack(">I", 2),
    f"{TREE}/#size-cells": struct.pack(">I", 2),
    f"{TREE}/memory@0/reg": reg(0x80000000, 1 << 30),
    f"{POOL}/reg": reg(0x99000000, 64 << 20),
    f"{POOL}/phandle": struct.pack(">I", 7),
    f"{RESERVED}/cmem_block_mem@a0000000/reg": reg(0xA0000000, 384 << 20),
    f"{DSP}/device/of_node/memory-region": struct.pack(">I", 7),
    f"{DSP}/name": b"40800000.dsp\n",
    f"{DSP}/state": b"running\n",
    f"{DSP}/firmware": b"dra7-dsp1-fw.xe66\n",
    "lib/firmware/dra7-dsp1-fw.xe66": b"\x7fELF OCL:DSP%d:MsgQ",
    FIRMWARE: firmware(),
    "lib/modules/6.1.0/modules.dep": b"k/rpmsg_char.ko.xz:\nk/rpmsg_ctrl.ko.xz:\nk/cmemk.ko:\n",
    "lib/modules/6.1.0/modules.builtin": b"k/virtio_rpmsg_bus.ko\n",
    "proc/sys/kernel/osrelease": b"6.1.0\n",
    "proc/311/comm": b"ti-mctd\n",
    "proc/312/comm": b"lad_dra7xx\n",
    DROP_IN: b"",
    "etc/passwd": f"tidld:x:{os.getuid() + 1}:{os.getgid()}::/:/bin/false\n".encode(),
    "dev/mem": b"",
    "dev/cmem": b"",
}

# The reservations of Vision SDK's tree for the TDA2 EVM.
VISION_SDK = {
    f"{POOL}/reg": reg(0xA1000000, 32 << 20),
    f"{RESERVED}/cmem_block_mem@a0000000": None,
    f"{RESERVED}/vsdk_sr1_mem@84000000/reg": reg(0x84000000, 304 << 20),
    f"{RESERVED}/ipu2_cma@95800000/reg": reg(0x99000000, 80 << 20),
    f"{RESERVED}/ipu1_cma@9d000000/reg": reg(0x9E000000, 32 << 20),
    f"{RESERVED}/vsdk_sr0_mem@A0000000/reg": reg(0xA0000000, 16 << 20),
    f"{RESERVED}/dsp2_cma@9f000000/reg": reg(0xA3000000, 32 << 20),
    f"{RESERVED}/vsdk_eve_mem@A5000000/reg": reg(0xA5000000, 64 << 20),
    f"{RESERVED}/cmem@A9000000/reg": reg(0xA9000000, 32 << 20),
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
    for fact in ("Test board, Linux 6.1.0", "TI OpenCL 01.01.19.00", "eve=2 at 650 MHz", "352 MB"):
        assert fact in report
    warnings = re.findall(r"warning +(.*)", doctor("ti-opencl"))
    assert warnings == ["the service's rights are only judged from the modes of files"]
    assert "Ready for --backend ti-opencl" in report
    assert "Ready for --backend remoteproc" in doctor("remoteproc")


@pytest.mark.parametrize(
    ("backend", "changes", "finding"),
    [
        ("remoteproc", {DSP: None}, "CONFIG_OMAP_REMOTEPROC"),
        ("remoteproc", {"lib/modules/6.1.0/modules.builtin": b""}, "CONFIG_RPMSG_VIRTIO"),
        ("remoteproc", {"lib/modules/6.1.0/modules.dep": b"k/rpmsg_char.ko:"}, "CONFIG_RPMSG_CTRL"),
        ("remoteproc", {REGION: None}, "reserves no shared region"),
        ("remoteproc", {f"{REGION}/no-map": None}, "lacks no-map"),
        ("remoteproc", {f"{REGION}/reg": reg(0x98000000, 80 << 20)}, "overlaps dsp1-memory"),
        ("remoteproc", {FIRMWARE: None}, "install the firmware"),
        ("remoteproc", {FIRMWARE: b"<html>"}, "no 32-bit little-endian ELF"),
        ("remoteproc", {FIRMWARE: firmware()[:100]}, "cut short"),
        ("remoteproc", {FIRMWARE: firmware()[:300]}, "not this tidld's"),
        ("remoteproc", {FIRMWARE: firmware(section=b".data")}, "no resource table"),
        ("remoteproc", {FIRMWARE: firmware(entry=0x95008004)}, "1 KB boundary"),
        ("remoteproc", {FIRMWARE: firmware(shared=0x88000000)}, "--fit-firmware"),
        ("remoteproc", {FIRMWARE: firmware(pool=0x9A000000)}, "--fit-firmware"),
        ("remoteproc", {f"{REGION}/reg": reg(0xBE000000, 80 << 20)}, "not all in RAM"),
        ("remoteproc", {f"{REGION}/reg": reg(0x91000000, 68 << 20)}, "sees its own code"),
        ("remoteproc", {f"{POOL}/status": b"disabled\0"}, "no pool at a fixed address"),
        ("remoteproc", {"proc/sys/kernel/osrelease": b"4.4.84\n"}, "before Linux 4.10"),
        ("remoteproc", {f"{DSP}/state": 0o644}, "70-tidld.rules"),
        ("remoteproc", {"dev/mem": 0o640}, "may not write"),
        ("remoteproc", {"dev/mem": None}, "CONFIG_DEVMEM"),
        ("remoteproc", {"sys/kernel/security/lockdown": b"none [integrity]"}, "locked down"),
        ("ti-opencl", {DROP_IN: None}, "sandbox shuts out"),
        ("ti-opencl", {"proc/312": None}, "lad_dra7xx, does not run"),
        ("ti-opencl", {"etc/passwd": None}, "chmod 755 /tmp/LAD"),
        ("ti-opencl", {f"{DSP}/state": 0o644}, "70-tidld.rules"),
        ("ti-opencl", {"dev/cmem": None}, "modprobe cmemk"),
        ("ti-opencl", {"proc/311": None}, "enable --now ti-mct-daemon"),
        ("ti-opencl", {f"{DSP}/state": b"crashed\n"}, "is crashed"),
        ("ti-opencl", {f"{DSP}/firmware": b"tidld-40800000.dsp.elf\n"}, "tidld's own firmware"),
        ("ti-opencl", {"lib/firmware/dra7-dsp1-fw.xe66": None}, "has no /lib/firmware/dra7-dsp1"),
    ],
)
def test_a_fault_is_named_with_its_fix(doctor, backend, changes, finding):
    assert finding in doctor(backend, changes, status=1)


def test_tis_runtime_is_asked_for_its_version_and_cores(doctor):
    assert "Processor SDK 6.1" in doctor("ti-opencl", status=1, version="01.01.17.01")
    assert "fused as AM5729" in doctor("ti-opencl", eves="0")


def test_a_chip_without_eves_needs_no_firmware_on_the_ipu(doctor):
    ipu = "sys/class/remoteproc/remoteproc1"
    idle = {f"{ipu}/name": b"58820000.ipu\n", f"{ipu}/state": b"offline\n"}
    idle[f"{ipu}/firmware"] = b"dra7-ipu1-fw.xem4\n"
    assert "it offers dsp=2" in doctor("ti-opencl", idle, eves="0")


def test_other_firmware_under_tis_name_is_noticed(doctor):
    assert "not TI's OpenCL" in doctor("ti-opencl", {"lib/firmware/dra7-dsp1-fw.xe66": b"other"})


@pytest.mark.parametrize(
    ("release", "finding"), [("4.14.1", "sockets, of family 44"), ("6.9.0", "omap-iommu")]
)
def test_the_kernels_release_is_taken_into_account(doctor, release, finding):
    modules = {f"lib/modules/{release}/modules.dep": b"k/virtio_rpmsg_bus.ko:\nk/rpmsg_proto.ko:\n"}
    assert finding in doctor(
        "remoteproc", modules | {"proc/sys/kernel/osrelease": release.encode()}
    )


@pytest.mark.parametrize(("release", "status"), [("4.19.94", 1), ("5.4.106", 0)])
def test_rpmsg_char_alone_is_no_use_before_5_4(doctor, release, status):
    board = {f"lib/modules/{release}/modules.dep": b"k/virtio_rpmsg_bus.ko:\nk/rpmsg_char.ko:\n"}
    doctor("remoteproc", board | {"proc/sys/kernel/osrelease": release.encode()}, status=status)


def test_the_advice_for_vision_sdks_memory_map_works(doctor, tmp_path):
    report = doctor("remoteproc", VISION_SDK, status=1)
    assert "overlaps vsdk_sr1_mem" in report
    tree = "/dts-v1/; / { reserved-memory { tidld@90000000 { }; }; };"
    commands = [f"echo '{tree}' | dtc -q -o $DTB", *re.findall(r"fdtput .*", report)]
    commands += ["fdtget -l $DTB /reserved-memory", "node=/reserved-memory/tidld@ab000000"]
    commands += ["fdtget -tx $DTB $node reg", "fdtget -p $DTB $node | sort"]
    script = "\n".join(["set -e", f"DTB={tmp_path}/board.dtb", *commands])
    printed = output_of("sh", "-c", script)
    assert " ".join(printed.split()) == "tidld@ab000000 0 ab000000 0 5000000 no-map reg"

    node = f"{RESERVED}/tidld@ab000000"
    rebooted = VISION_SDK | {REGION: None, f"{node}/reg": reg(0xAB000000, 80 << 20)}
    rebooted[f"{node}/no-map"] = b""
    assert "tidld --fit-firmware" in doctor("remoteproc", rebooted, status=1)
    run("tidld", "--fit-firmware", "--root", tmp_path / "root")
    fitted = (tmp_path / "root" / FIRMWARE).read_bytes()
    assert fitted == firmware(pool=0xA1000000, pool_size=32 << 20, shared=0xAB000000)
    assert "fits this board" in doctor("remoteproc", rebooted | {FIRMWARE: fitted})


def test_what_the_board_calls_itself_stays_text(doctor):
    assert r"\x1b[2J" in doctor("remoteproc", {f"{TREE}/model": b"\x1b[2J\0"})


def test_the_emulator_is_examined_for_its_own_backend(tmp_path):
    assert "no folder" in run("tidld", "--doctor", "--root", tmp_path / "board", status=1).stdout
    with Emulator(tmp_path / "board") as emulator:
        assert "PROBLEM" not in run("tidld", "--doctor", "--root", emulator.root).stdout
