"""Debian's oldest kernel with Vision SDK's memory map, and the installer's other ways.

The tests build on each other, in this order.
"""

import base64
import re

import pytest
from guest_checks import CONFIG, check_crashes_cost_no_frame, load_on, on_the_cpu, processors
from guest_image import build_guest
from guest_machine import Guest
from harness import ROOT, wait_until
from rpc import RpcError

INSTALL = "tidld-armhf/install"
DROP_IN = "/etc/systemd/system/tidld.service.d/ti-opencl.conf"
# BusyBox can be built with a tr that knows no classes, as Debian 11's is.
OLD_BUSYBOX = """rm /bin/tr && printf '#!/bin/sh\\nbusybox tr "${1#[}" "${2#[}"' >/bin/tr"""
OLD_BUSYBOX += " && chmod +x /bin/tr"


@pytest.fixture(scope="module")
def booted_guest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    with Guest(build_guest(folder, "oldest", vision_sdk=True), folder / "console.log") as guest:
        guest.wait_for_boot()
        guest.run(OLD_BUSYBOX)
        guest.installed = guest.run(f"tar xzf tidld-armhf.tar.gz && {INSTALL}")
        yield guest


def test_the_installer_fits_the_firmware_to_the_board(guest):
    assert "for the backend remoteproc" in guest.installed
    assert "shared region at 0xab000000 and its pool at 0xa3000000" in guest.installed
    assert [state for _, state, _ in processors(guest)] == ["running"] * 2


def test_an_upgrade_of_the_debian_package_fits_the_firmware_again(guest):
    script = base64.b64encode((ROOT / "deploy/packaging/debian/postinst").read_bytes()).decode()
    fitted = guest.run("md5sum /lib/firmware/tidld-*")
    guest.run("cp tidld-armhf/firmware/* /lib/firmware")
    assert guest.run("md5sum /lib/firmware/tidld-*") != fitted
    guest.run(f"echo {script} | base64 -d >postinst && sh postinst configure")
    assert guest.run("md5sum /lib/firmware/tidld-*") == fitted


def test_crashes_cost_no_frame(guest, client, samples):
    check_crashes_cost_no_frame(guest, client, samples[0], 8)


def test_that_took_a_recovery_as_this_kernel_stops_no_crashed_core(guest):
    guest.run("systemctl stop tidld")
    guest.run(
        "cd /sys/bus/platform/devices/40800000.dsp/remoteproc/* && "
        "echo tidld-40800000.dsp.elf >firmware && echo disabled >recovery && echo start >state && "
        "echo 1 >/sys/kernel/debug/remoteproc/${PWD##*/}/crash"
    )
    wait_until(lambda: processors(guest)[0][1] == "crashed")
    guest.run("for s in /sys/class/remoteproc/*/state; do echo stop >$s; done", status=None)
    refused = processors(guest)[0][1] == "crashed"
    guest.run("systemctl start tidld && systemctl stop tidld")
    if not refused:
        pytest.skip("Debian no longer has a kernel that refuses; only the emulator tests that now")


def test_the_service_reaches_tis_runtime_only_with_its_settings(guest):
    guest.run("ti-image")
    report = guest.run("tidld --backend ti-opencl --doctor", status=1)
    assert "sandbox shuts out TI's runtime" in report

    report = guest.run(f"{INSTALL} --backend ti-opencl")
    assert "lad_dra7xx runs, and can be reached" in report and "it offers dsp=2" in report

    # LAD's folder as it was made, and nothing that opens it.
    guest.run(f"sed -i 's/^ExecStartPre/#&/' {DROP_IN} && chmod 644 /tmp/LAD")
    report = guest.run(f"tidld --config {CONFIG} --doctor", status=1)
    guest.run(f"sed -i 's/^#Exec/Exec/' {DROP_IN} && systemctl daemon-reload")
    assert "lad_dra7xx cannot be reached" in report
    guest.run("systemctl restart tidld")


def test_the_service_resets_both_dsps_from_inside_its_sandbox(guest, client, samples):
    model = samples[0]
    expected = on_the_cpu(client, model)
    load_on(client, "dsp", "m", model)
    assert guest.run("cat /sys/class/remoteproc/*/device/power/control").split() == ["on", "on"]
    status = guest.run("cat /proc/$(systemctl show -P MainPID tidld)/status")
    assert re.search(r"^CapPrm:\s+0+$", status, re.M)

    def boots():
        return guest.run("dmesg").count("is now up")

    before = boots()
    guest.run("ln -s process:exit /tmp/mock/fault-dsp1")
    while guest.run("ls /tmp/mock").count("fault-"):
        try:
            assert client.infer("m", model.frame)["outputs"] == expected
        except RpcError as error:
            # A frame waits 10 s for a core, and on a busy host the guest's reset takes longer.
            assert error.code == "unavailable"
    wait_until(lambda: all(core["state"] == "ready" for core in client.call("info")["cores"]))
    assert boots() == before + 2
    assert client.infer("m", model.frame)["outputs"] == expected
    assert guest.run("ls /tmp/mock").count("cmem-") == 2


def test_an_image_without_systemd_gets_an_init_script(guest):
    guest.run("systemctl stop tidld && mkdir /tmp/image")
    guest.run(f"{INSTALL} --root /tmp/image --prefix /usr/local")
    assert re.search("^cores = cpu=2", guest.run(f"cat /tmp/image{CONFIG}"), re.M)
    guest.run(f"cp /tmp/image{CONFIG} {CONFIG} && /tmp/image/etc/init.d/S90tidld start")
    assert "sim" in guest.run("tidlctl info")
    guest.run("/tmp/image/etc/init.d/S90tidld stop && ! pidof tidld")


def test_uninstalling_leaves_only_settings_and_models(guest):
    guest.run("/usr/local/share/tidld/install --uninstall")
    left = guest.run("find /usr/local /lib/firmware /etc ! -type d -path '*tidl*'").split()
    settings = "/etc/systemd/system/tidld.service.d"
    assert sorted(left) == [f"{settings}/mock.conf", f"{settings}/test.conf", CONFIG]
    assert guest.run("ls /var/lib/tidld")
