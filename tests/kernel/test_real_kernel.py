"""The armhf daemon as its systemd service, on Debian's kernel, with a client outside the guest."""

import csv
import json
import re
import zlib

import pytest
from harness import wait_until
from rpc import Client, RpcError, raw

CONFIG = "/etc/tidld/tidld.conf"
DSP_IDS = (0, 1)


def processors(guest):
    """Each one's [name, state, firmware], as the kernel shows them."""
    script = "for p in /sys/class/remoteproc/*; do echo $(cat $p/name $p/state $p/firmware); done"
    return sorted(line.split() for line in guest.run(script).splitlines())


def core(client, index):
    return client.call("info")["cores"][index]


def load_on(client, kind, name, model):
    layers = client.load(name, model, activate=False)["layers"]
    return client.load(name, model, groups=f"{layers[0]['index']}-{layers[-1]['index']}:{kind}")


def on_the_cpu(client, model):
    """The model's outputs from the A15's own kernels, which the unit tests vouch for."""
    load_on(client, "cpu", "reference", model)
    return client.infer("reference", model.frame)["outputs"]


def infer_several(client, name, frame, count=4):
    """Enough at once to reach both cores. Each must succeed."""
    for _ in range(count):
        client.send("infer", model=name, input=raw(frame))
    answers = [client.receive() for _ in range(count)]
    assert [error for _, error, _ in answers] == [None] * count
    return [result for _, _, result in answers]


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
    vectors = data / "tidl/test/testvecs"
    net, param = (
        (vectors / f"config/tidl_models/tidl_{part}_cifar_jacintonet11v2.bin").read_bytes()
        for part in ("net", "param")
    )
    frame = (vectors / "input/preproc_3_32x32.y").read_bytes()[: 3 * 32 * 32]
    with open(data / "tidl/expected/j11_cifar.stored.tsv") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    expected = [(int(row["layer"]), int(row["q"]), int(row["crc32"], 16)) for row in rows]

    client.call("model.load", name="cifar", net=net, param=param)
    for index in DSP_IDS:
        result = client.infer("cifar", frame, core=index, trace=True)
        assert {group["core_id"] for group in result["timing"]["groups"]} == {index}
        assert (
            result["outputs"][0]["data"] == (vectors / "reference/j11_cifar_ref.bin").read_bytes()
        )
        assert [(t["layer"], t["q"], zlib.crc32(t["data"])) for t in result["trace"]] == expected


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
            "model.load", name="swapped", net=new.net, param=new.param, groups=first["groups"]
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


def test_twenty_crashes_cost_no_frame(guest, client, samples):
    model = samples[0]
    expected = on_the_cpu(client, model)
    load_on(client, "dsp", "steady", model)
    memory_before = client.call("info")["shared_memory"]["used"]
    restarts_before = sum(core(client, index)["restarts"] for index in DSP_IDS)

    def crash(index, fault):
        restarts = core(client, index)["restarts"]
        guest.run(f"ln -s {fault} /run/fault-dsp{index + 1}")

        def has_crashed():
            assert all(
                r["outputs"] == expected for r in infer_several(client, "steady", model.frame)
            )
            return core(client, index)["restarts"] > restarts

        wait_until(has_crashed, f"the {fault}")
        wait_until(lambda: core(client, index)["state"] == "ready", "the restart")
        assert client.infer("steady", model.frame, core=index)["outputs"] == expected

    for number in range(20):
        crash(number % 2, ("crash", "stray")[number // 2 % 2])

    assert sum(core(client, index)["restarts"] for index in DSP_IDS) == restarts_before + 20
    assert client.call("stats", model="steady")["retries"] >= 20
    assert guest.console.count("type fatal error") >= 10
    assert guest.console.count("type mmufault") >= 10
    assert client.call("info")["shared_memory"]["used"] == memory_before
    assert len(guest.run("ls /dev/rpmsg*").split()) == 4


def test_the_selftest_passes_on_every_core(guest):
    report = json.loads(guest.run("tidlctl --server ipc:///run/tidld/tidld.sock --json selftest"))
    assert [found["kind"] for found in report["cores"]] == ["dsp", "dsp", "cpu"]
    for found in report["cores"]:
        assert {layer["outcome"] for layer in found["layers"]} == {"exact"}
        assert found["ranges"] == "steady"


def test_the_doctor_knows_a_sound_board_from_a_broken_one(guest):
    report = guest.run(f"tidld --config {CONFIG} --doctor")
    assert "Ready for --backend remoteproc" in report
    assert "the shared region is 80 MB at 0x90000000" in report
    assert "messages go through rpmsg_char" in report

    state = "/sys/class/remoteproc/remoteproc0/state"
    guest.run(f"chmod g-w {state}")
    report = guest.run("tidld --doctor", status=1)
    guest.run(f"chmod g+w {state}")
    assert f"the user tidld may not write {state}" in report
    assert "there is no /dev/cmem" in report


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

    guest.run(f"sed -i 's/^core-timeout-ms.*/core-timeout-ms = 3000/' {CONFIG}")
    guest.run("systemctl restart tidld && ln -s hang /run/fault-dsp1")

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
