"""What the tests of both guests do with the service."""

from harness import wait_until

CONFIG = "/etc/tidld/tidld.conf"
DSP_IDS = (0, 1)


def processors(guest):
    """Each one's [name, state, firmware], as the kernel shows them."""
    script = "for p in /sys/class/remoteproc/*; do echo $(cat $p/name $p/state $p/firmware); done"
    return sorted(line.split() for line in guest.run(script).splitlines())


def core(client, index):
    return client.call("info")["cores"][index]


def load_on(client, kind, name, model):
    return client.load_on(kind, name, model, range="stored")


def on_the_cpu(client, model):
    """The model's outputs from the A15's own kernels, which the unit tests vouch for."""
    load_on(client, "cpu", "reference", model)
    return client.infer("reference", model.frame)["outputs"]


def infer_several(client, name, frame, count=4):
    """Enough at once to reach both cores. Each must succeed."""
    return client.infer_together([(name, frame)] * count)


def check_crashes_cost_no_frame(guest, client, model, count):
    """Half are reported by the firmware, and half are MMU faults."""
    expected = on_the_cpu(client, model)
    load_on(client, "dsp", "steady", model)
    memory_before = client.call("info")["shared_memory"]["used"]
    restarts_before = sum(core(client, index)["restarts"] for index in DSP_IDS)

    def crash(index, fault):
        restarts = core(client, index)["restarts"]
        guest.order_fault(index, fault)

        def has_crashed():
            assert all(
                r["outputs"] == expected for r in infer_several(client, "steady", model.frame)
            )
            return core(client, index)["restarts"] > restarts

        wait_until(has_crashed, f"the {fault}")
        wait_until(lambda: core(client, index)["state"] == "ready", "the restart")
        assert client.infer("steady", model.frame, core=index)["outputs"] == expected

    for number in range(count):
        crash(number % 2, ("crash", "stray")[number // 2 % 2])

    assert sum(core(client, index)["restarts"] for index in DSP_IDS) == restarts_before + count
    assert client.call("stats", model="steady")["retries"] >= count
    assert guest.console.count("type fatal error") >= count // 2
    assert guest.console.count("type mmufault") >= count // 2
    assert client.call("info")["shared_memory"]["used"] == memory_before
    assert len(guest.run("ls /dev/rpmsg*").split()) == 4
