"""A shadow version, which runs on live frames and is only compared."""

import collections
import time

import pytest
from harness import http_flags, wait_until
from rpc import WAIT_SECONDS, packed_call
from tensors import grey, output_bytes


def test_a_shadow_answers_nobody_and_is_compared(start_daemon, make_model, tmp_path):
    daemon = start_daemon("--store", tmp_path)
    client, frames = daemon.connect(), [grey(4, 4, seed) for seed in range(12)]
    client.load("m", make_model("segmenter"))
    loaded = client.load("m", make_model("segmenter", seed=2), shadow=True)
    assert (loaded["active"], loaded["shadow"]) == (1, 2)
    daemon.stop()
    daemon = start_daemon("--store", tmp_path)
    client = daemon.connect()

    def shadow(version=None):
        return client.call("stats", model="m", version=version)["shadow"]

    for count, frame in enumerate(frames, 1):
        result = client.call("infer", model="m", input=frame)
        assert (result["version"], "shares" in result["outputs"][0]) == (1, False)
        wait_until(lambda count=count: shadow()["frames"] == count)
    compared = shadow()
    assert compared == shadow(2)
    cells = collections.Counter()
    for frame in frames:
        masks = (
            output_bytes(client.call("infer", model="m", input=frame, version=v))[0] for v in (1, 2)
        )
        cells.update(a == b for a, b in zip(*masks, strict=True))
    assert compared["agreement"] == pytest.approx(cells[True] / cells.total())
    assert 0 < compared["agreement"] < 1
    assert min(compared["run_us"], compared["active_run_us"]) > 0

    assert client.call("model.activate", name="m", version=2)["shadow"] is None
    assert shadow() is None
    assert "own shadow" in client.refusal("model.shadow", name="m", version=2).message
    # Shadows pause after running beside live frames, as above. A restart ends that pause.
    daemon.stop()
    client = start_daemon("--store", tmp_path).connect()
    client.call("model.shadow", name="m", version=1, share=0.25)
    for count in range(8):
        client.call("infer", model="m", input=frames[0])
        wait_until(lambda count=count: shadow()["frames"] == count // 4 + 1)
    assert client.call("model.shadow", name="m")["shadow"] is None


def test_a_shadow_that_ran_beside_live_frames_pauses_for_64_times_its_run(start_daemon, make_model):
    client = start_daemon("--pace", "--cores", "dsp=1").connect()
    client.load("m", make_model(side=128), groups="auto")
    client.load("m", make_model(side=128, seed=2), groups="auto", shadow=True)
    overlapping = packed_call("infer", model="m", input=grey(8, 8)) * 3

    def shadow_after_more_frames():
        client.socket.sendall(overlapping)
        assert [client.receive()[1] for _ in range(3)] == [None] * 3
        return client.call("stats", model="m")["shadow"]

    started = time.monotonic()
    first = wait_until(lambda: (shadow := shadow_after_more_frames())["frames"] and shadow)
    wait_until(lambda: shadow_after_more_frames()["frames"] > first["frames"])
    assert time.monotonic() - started >= 64 * first["run_us"] / 1e6 > 0.1


def test_a_stop_waits_for_a_shadows_frame(start_daemon, make_model):
    daemon = start_daemon("--pace", "--cores", "dsp=1", *http_flags())
    client = daemon.connect()
    client.load("m", make_model(), groups="auto")
    client.load("m", make_model(side=512), groups="auto", shadow=True)
    client.call("infer", model="m", input=grey())
    client.close()
    daemon.process.terminate()
    assert daemon.process.wait(WAIT_SECONDS) == 0
