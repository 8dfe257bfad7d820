"""The archive's daemon as a systemd service on Debian's newest kernel, with a client outside."""

import json
import re

import pytest
from guest_checks import (
    CONFIG,
    DSP_IDS,
    check_crashes_cost_no_frame,
    core,
    infer_several,
    load_on,
    on_the_cpu,
    processors,
)
from guest_image import build_guest
from guest_machine import Guest
from harness import wait_until
from manual import first_block
from rpc import Client, RpcError
from ti_models import check_trace, ti_model

SETTINGS = "/etc/systemd/system/tidld.service.d/test.conf"


@pytest.fixture(scope="module")
def booted_guest(tmp_path_factory):
    """After the manual's steps, whose output is in `first_steps`."""
    folder = tmp_path_factory.mktemp("guest")
    with Guest(build_guest(folder, "newest"), folder / "console.log") as guest:
        guest.wait_for_boot()
        steps = first_block("docs/board.md", "sh").splitlines()
        guest.first_steps = [guest.run(step.removeprefix("sudo ")) for step in steps]
        yield guest


def test_five_commands_lead_from_the_archive_to_a_first_frame(guest):
    assert len(guest.first_steps) == 5
    assert "for the backend remoteproc" in guest.first_steps[1]
    assert re.search(r"Score\n +7 +sneaker\b", guest.first_steps[3])


def test_the_service_starts_both_cores_and_gives_up_its_privilege(guest, client):
    assert processors(guest) == [
        ["40800000.dsp", "running", "tidld-40800000.dsp.elf"],
        ["41000000.dsp", "running", "tidld-41000000.dsp.elf"],
    ]
    info = client.call("info")
    assert (info["backend"], info["isa"]) == ("remoteproc", "neon")
    assert [(c["kind"], c["state"]) for c in info["cores"]] == [
        (kind, "ready") for kind in ("dsp", "dsp", "cpu")
    ]

    threads = guest.run("cat /proc/$(systemctl show -P MainPID tidld)/task/*/status")
    assert set(re.findall(r"^Uid:\s+(\d+)", threads, re.M)) == {guest.run("id -u tidld").strip()}
    assert set(re.findall(r"^Cap(?:Prm|Eff|Amb):\s+(\w+)", threads, re.M)) == {"0" * 16}
    assert set(re.findall(r"^Seccomp:\s+(\d)", threads, re.M)) == {"2"}
    assert int(guest.run("systemctl show -P WatchdogTimestampMonotonic tidld")) > 0


def test_tis_model_gives_tis_bytes_on_each_dsp(client, data):
    model = ti_model(data, "j11_cifar")
    frame = model.frame[: client.load("cifar", model, range="stored")["frame_bytes"]]
    reference = (data / "tidl/test/testvecs/reference/j11_cifar_ref.bin").read_bytes()
    for index in DSP_IDS:
        result = client.infer("cifar", frame, core=index, trace=True)
        assert {group["core_id"] for group in result["timing"]["groups"]} == {index}
        assert result["outputs"][0]["data"] == reference
        check_trace(result["trace"], data, "j11_cifar", "stored")


def test_layers_are_timed_on_the_dsp(client, samples):
    load_on(client, "dsp", "timed", samples[0])
    results = infer_several(client, "timed", samples[0].frame)
    assert results[0]["outputs"] == on_the_cpu(client, samples[0])
    stats = client.call("stats", model="timed")
    assert stats["frames"] == len(results)
    assert not stats["simulated"]
    assert all(layer["core"] == "dsp" and layer["time_us"]["mean"] > 0 for layer in stats["layers"])
    in_layers = sum(layer["time_us"]["mean"] for layer in stats["layers"])
    assert in_layers <= stats["run_us"]["mean"] + len(stats["layers"])


def test_a_swap_under_load_loses_no_frame(guest, client, samples):
    old, new = samples
    new = type(new)(new.folder, new.net, new.param, old.frame)
    expected = [on_the_cpu(client, model) for model in (old, new)]
    assert expected[0] != expected[1]
    first = load_on(client, "dsp", "swapped", old)

    with Client(guest.url) as admin:
        admin.send(
            "model.load",
            name="swapped",
            **new.files,
            groups=first["groups"],
            range="stored",
        )

        def only_the_new_version_answers():
            results = infer_several(client, "swapped", old.frame)
            are_new = [result["version"] != first["version"] for result in results]
            assert [result["outputs"] for result in results] == [expected[n] for n in are_new]
            return all(are_new)

        wait_until(only_the_new_version_answers, "the swap")
        assert admin.receive()[1] is None
    client.call("model.activate", name="swapped", version=first["version"])
    assert client.infer("swapped", old.frame)["outputs"] == expected[0]


def test_crashes_cost_no_frame(guest, client, samples):
    check_crashes_cost_no_frame(guest, client, samples[0], 8)


def test_the_selftest_passes_on_every_core_and_reports_all(guest):
    report = json.loads(guest.run("cat report.json"))
    cores = report["daemons"][0]["cores"]
    assert [found["kind"] for found in cores] == ["dsp", "dsp", "cpu"]
    for found in cores:
        assert {layer["outcome"] for layer in found["layers"]} == {"exact"}
        assert found["ranges"] == "steady"
    for found in cores[0], cores[2]:
        assert {probe["outcome"] for probe in found["probes"]} == {"exact"}
    assert "the service's user, rights and sandbox" in "".join(report["system"]["doctor"])
    assert "is now up" in "".join(report["system"]["kernel_log"])


def test_the_doctor_knows_a_sound_board_from_a_broken_one(guest):
    report = guest.run(f"tidld --config {CONFIG} --doctor")
    assert "Ready for --backend remoteproc" in report
    assert "the shared region is 80 MB at 0x90000000" in report
    assert "messages go through rpmsg_char" in report

    state = "/sys/class/remoteproc/remoteproc0/state"
    guest.run(f"chmod g-w {state}")
    report = guest.run("tidld --doctor", status=1)
    guest.run(f"chmod g+w {state}")
    assert f"the service may not write {state}" in report
    assert "lacks TI's cmemk" in report

    # No file's mode shows this.
    guest.run(f"echo DeviceAllow= >>{SETTINGS}")
    report = guest.run(f"tidld --config {CONFIG} --doctor", status=1)
    guest.run(f"sed -i '$d' {SETTINGS} && systemctl daemon-reload")
    assert "the service may not write /dev/mem" in report
    guest.run("test -S /run/tidld/tidld.sock")


def test_a_stopped_service_gives_the_cores_back(guest):
    guest.run("systemctl stop tidld")
    assert guest.run("systemctl show -P Result tidld").strip() == "success"
    assert processors(guest) == [
        ["40800000.dsp", "offline", "dra7-dsp1-fw.xe66"],
        ["41000000.dsp", "offline", "dra7-dsp2-fw.xe66"],
    ]
    guest.run("systemctl start tidld")


def test_a_killed_daemon_comes_back_and_takes_over_the_running_cores(guest, client, samples):
    expected = on_the_cpu(client, samples[1])
    load_on(client, "dsp", "stored", samples[1])
    guest.run("kill -9 $(systemctl show -P MainPID tidld)")
    wait_until(lambda: guest.run("systemctl show -P NRestarts tidld").strip() == "1", "systemd")
    guest.run("systemctl start tidld")
    with Client(guest.url) as again:
        assert again.infer("stored", samples[1].frame)["outputs"] == expected


def test_a_hung_core_is_found_and_restarted(guest, client, samples):
    model = samples[0]
    expected = on_the_cpu(client, model)
    load_on(client, "dsp", "steady", model)

    guest.run(
        f"sed -i 's/core-timeout-ms.*/core-timeout-ms 3000/' {SETTINGS} && systemctl daemon-reload"
    )
    guest.run("systemctl restart tidld")
    guest.order_fault(0, "hang")

    # With so short a timeout, a busy host can make a sound core look hung too.
    def answers(again, index):
        try:
            return again.infer("steady", model.frame, core=index)["outputs"] == expected
        except RpcError as error:
            assert error.code == "unavailable"
            return False

    with Client(guest.url) as again:
        with pytest.raises(RpcError, match="unavailable"):
            again.infer("steady", model.frame, core=0)
        assert core(again, 0)["restarts"] >= 1
        for index in DSP_IDS:
            wait_until(lambda index=index: answers(again, index), "a frame")
