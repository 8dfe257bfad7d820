"""Pixels in memory that a local client shares with the daemon."""

import mmap
import os
import socket

import pytest
from harness import wait_until
from tensors import grey, output_bytes


def open_memory(client, size):
    client.send("memory.open", size=size)
    answer, (descriptor,), _, _ = socket.recv_fds(client.socket, 1000, 1)
    client.unpacker.feed(answer)
    return client.receive()[2]["id"], descriptor


def test_pixels_in_shared_memory(start_daemon, make_model, ipc_url):
    daemon = start_daemon("--listen", ipc_url, "--listen", "tcp://127.0.0.1:0")
    owner, client, frame = daemon.connect(), daemon.connect(sp=True), grey()
    client.load("m", make_model())
    used, descriptors = client.used_bytes(), daemon.descriptors()
    key, descriptor = open_memory(owner, 1 << 20)
    assert client.used_bytes() >= used + (1 << 20)
    assert daemon.descriptors() == descriptors
    with pytest.raises(PermissionError):
        os.ftruncate(descriptor, 0)
    with mmap.mmap(descriptor, 1 << 20) as memory:
        memory[100 : 100 + len(frame["data"])] = frame["data"]
    os.close(descriptor)

    def shared(**changes):
        span = {"id": key, "offset": 100, "size": len(frame["data"])} | changes
        return {"model": "m", "input": frame | {"data": None, "memory": span}}

    expected = output_bytes(client.call("infer", model="m", input=frame))
    assert output_bytes(client.call("infer", **shared())) == expected
    assert client.refusal("infer", **shared(offset=(1 << 20) - 1)).code == "invalid_argument"
    assert client.refusal("infer", **shared(id="0" * 32)).reason == "unknown_memory"
    assert daemon.connect(url=daemon.urls[1]).refusal("infer", **shared()).code == "unsupported"
    as_file = {"format": "png", "memory": {"id": key, "size": 100}}
    assert "file" in client.refusal("infer", model="m", input=as_file).message
    owner.close()
    wait_until(lambda: client.used_bytes() < used + (1 << 19))
    assert client.refusal("infer", **shared()).reason == "unknown_memory"


def test_shared_memory_counts_until_its_last_frame_has_run(start_daemon, make_model, ipc_url):
    flags = ("--pace", "--cores", "dsp=1", "--max-memory", "256M")
    daemon = start_daemon("--listen", ipc_url, *flags)
    owner, client, observer = daemon.connect(), daemon.connect(), daemon.connect()
    client.load("m", make_model(side=384), groups="auto")
    assert owner.refusal("memory.open", size=100 << 20).code == "too_large"  # it never would fit
    key, descriptor = open_memory(owner, 60 << 20)
    os.close(descriptor)
    assert owner.refusal("memory.open", size=10 << 20).code == "too_large"

    frame = grey() | {"data": None, "memory": {"id": key, "size": 64 * 48}}
    regions = [{"x": 0, "y": 0, "width": 9, "height": 9}] * 1024
    client.send("infer", model="m", input=frame, regions=regions, deadline_ms=60000)
    wait_until(lambda: observer.call("stats", model="m")["frames"])
    before = observer.used_bytes()
    owner.close()
    wait_until(lambda: observer.call("info")["connections"] == 2)
    assert observer.used_bytes() > before - (1 << 20)
    client.close()
    daemon.kill()
