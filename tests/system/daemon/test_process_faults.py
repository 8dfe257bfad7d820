"""No descriptors left, clients that vanish at any byte, and SIGTERM at awkward moments."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from faults import no_descriptors_left
from harness import ADMIN, wait_until
from rpc import WAIT_SECONDS, packed_call, raw, reset


def test_without_descriptors_frames_flow_and_nothing_is_lost(
    start_daemon, make_model, tmp_path, tokens
):
    flags = ("--store", tmp_path / "store", "--tokens", tokens, "--max-standby", 0)
    daemon = start_daemon(*flags)
    client, models = daemon.connect(ADMIN), [make_model(seed=n, side=16) for n in (1, 2, 3)]
    for model in models[:2]:
        client.load("m", model)
    client.call("model.activate", name="m", version=2)  # waits for the loader to be idle

    with no_descriptors_left(daemon):
        for method, arguments in [
            ("model.load", models[2].files),
            ("model.activate", {"version": 1}),
            ("model.delete", {"version": 1}),
        ]:
            error = client.refusal(method, name="m", **arguments)
            assert (error.code, "Too many open files" in error.message) == ("unavailable", True)
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for_log("the old tokens stay")
        for _ in range(3):
            assert daemon.connect().attempt("ping") is None  # turned away, not left waiting
        assert client.infer("m", models[0].frame)["version"] == 2
        assert client.call("info")["store"]["damaged"] == 0

    client = daemon.connect(ADMIN)
    assert client.versions() == {"m": (2, [1, 2])}
    assert client.call("model.rollback", name="m")["active"] == 1


@pytest.mark.concurrent
def test_a_client_may_vanish_at_any_byte(daemon, client, make_model, sp):
    """With up to four frames in flight, whose large answers it never reads."""
    model = make_model("segmenter", side=64)
    client.load("m", model)

    def usage():
        return client.call("info")["connections"], client.used_bytes(), daemon.descriptors()

    before, call = usage(), packed_call("infer", model="m", input=raw(model.frame), trace=True)
    for number, cut in enumerate([*range(64), 8191, 8192, 8193, len(call) - 1]):
        with daemon.connect(sp=sp) as leaver:
            leaver.socket.sendall(leaver.framed(call) * (number % 5) + leaver.framed(call)[:cut])
            if number % 2:
                reset(leaver.socket)
    with daemon.connect() as last:  # so every earlier connection has been accepted
        assert last.infer("m", model.frame)["version"] == 1
    wait_until(lambda: usage() == before, "all to be freed")


@pytest.mark.concurrent
def test_sigterm_amid_streams_swaps_and_a_client_that_never_reads(
    start_daemon, make_model, tmp_path
):
    """Each stream ends in a refusal or a closed connection, with no gap and no wrong answer."""
    flags = ("--store", tmp_path, "--max-standby", 0)
    daemon = start_daemon(*flags, "--drain-seconds", 0)
    admin, mask = daemon.connect(), make_model("segmenter", side=128)
    models, expected = [make_model(seed=n, side=16) for n in (1, 2)], {}
    for version, model in enumerate(models, 1):
        admin.load("m", model)
        expected[version] = admin.infer("m", models[0].frame)["outputs"]
    admin.load("mask", mask)
    unread = daemon.connect()
    for _ in range(20):
        unread.send("infer", model="mask", input=raw(mask.frame), trace=True)
    under_way = threading.Semaphore(0)

    def until_stopped(client, next_call):
        results = []
        while (answer := next_call(client, len(results))) and not answer[0]:
            results.append(answer[1])
            if len(results) == 3:
                under_way.release()
        assert not answer or answer[0]["code"] == "unavailable"
        return results

    def frame(client, _):
        return client.attempt("infer", model="m", input=raw(models[0].frame))

    def swap(client, count):
        return client.attempt("model.activate", name="m", version=count % 2 + 1)

    with ThreadPoolExecutor(5) as pool:
        streams = [pool.submit(until_stopped, daemon.connect(sp=n % 2), frame) for n in range(4)]
        swaps = pool.submit(until_stopped, admin, swap)
        ready = all(under_way.acquire(timeout=WAIT_SECONDS) for _ in range(5))
        daemon.process.terminate()
    assert (ready, daemon.process.wait(WAIT_SECONDS)) == (True, 0)
    for result in (result for stream in streams for result in stream.result()):
        assert result["outputs"] == expected[result["version"]]
    assert start_daemon(*flags).connect().versions()["m"][0] == swaps.result()[-1]["active"]
