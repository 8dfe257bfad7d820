"""Streams frames through swaps, disconnects and bad requests, and checks every answer.

    tests/reliability/soak.py [FRAMES] [--seed N]

The right answers come from a daemon of its own with the reference kernels. Memory and descriptors
are read ten times, and the last reading must not be above the second.
"""

import argparse
import collections
import contextlib
import itertools
import random
import socket
import struct
import sys
import tempfile
import time
from pathlib import Path

import msgpack
from PIL import Image

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import Daemon, Model, file_of, sanitizers, wait_until
from rpc import Client, SpClient, raw

MB = 2**20
READINGS = 10
KEPT_VERSIONS = 3
BATCH = 24  # frames in flight on each connection
RESIDENT_SLACK = 2 * MB  # for the allocator's free lists


def make_inputs(rng, size):
    inputs = [raw(rng.randbytes(size)) for _ in range(62)]
    for kind in ("jpeg", "png"):
        image = Image.frombytes("RGB", (24, 20), rng.randbytes(24 * 20 * 3))
        inputs.append({"format": kind, "data": file_of(image, kind)})
    return inputs


def essence(result):
    """The scores, and the traced layer before them, which tells more frames apart."""
    return [(tensor["q"], tensor["data"]) for tensor in result["outputs"] + result["trace"]]


class Soak:
    def __init__(self, daemon, models, arguments, expected, rng):
        self.daemon, self.models, self.expected, self.rng = daemon, models, expected, rng
        self.calls = [msgpack.packb([0, n, "infer", [each]]) for n, each in enumerate(arguments)]
        self.admin = daemon.connect()
        self.clients = [daemon.connect(sp=sp, url=url) for url in daemon.urls for sp in (0, 1)]
        self.model_of, self.names, self.counts = {}, itertools.count(), collections.Counter()
        self.load()
        self.load()

    def load(self):
        index = len(self.model_of) % len(self.models)
        loaded = self.admin.load("m", self.models[index], meta={"name": f"{next(self.names):8}"})
        self.active, self.model_of[loaded["version"]] = loaded["version"], index
        for version in loaded["versions"][:-KEPT_VERSIONS]:
            self.admin.call("model.delete", name="m", version=version)

    def swap(self):
        self.counts["swaps"] += 1
        if self.rng.random() < 0.2:
            self.load()
        else:
            versions = self.admin.call("model.list")["models"][0]["versions"]
            self.active = self.rng.choice([each for each in versions if each != self.active])
            self.admin.call("model.activate", name="m", version=self.active)

    def visitor(self):
        return self.rng.choice([Client, SpClient])(self.rng.choice(self.daemon.urls))

    def disconnect(self):
        """With frames in flight and one half sent; by a reset half of the time."""
        self.counts["disconnects"] += 1
        with self.visitor() as client:
            for call in self.rng.choices(self.calls, k=3):
                client.send_body(call)
            client.socket.sendall(call[: self.rng.randrange(len(call))])
            if self.rng.random() < 0.5:
                client.socket.setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                )

    def bad_request(self):
        self.counts["bad requests"] += 1
        frame = {"model": "m", "input": raw(self.models[0].frame)}
        code, method, arguments = self.rng.choice(
            [
                ("invalid_argument", "infer", {**frame, "input": raw(bytes(20000))}),
                ("invalid_argument", "infer", {**frame, "input": {"format": "png", "data": b"?"}}),
                ("deadline_exceeded", "infer", {**frame, "deadline_ms": 0}),
                ("not_found", "infer", {**frame, "model": f"m{next(self.names)}"}),
                ("invalid_model", "model.load", {"name": "m", "net": b"?", "param": b""}),
                ("unsupported", "train", {}),
            ]
        )
        assert self.admin.refusal(method, **arguments).code == code

    def garbage(self):
        self.counts["bad requests"] += 1
        with self.visitor() as client, contextlib.suppress(ConnectionError):
            client.socket.sendall(self.rng.randbytes(self.rng.randrange(1, 200)))

    def round(self):
        """Every stream has frames in flight while something else happens."""
        batches = [self.rng.sample(range(len(self.calls)), BATCH) for _ in self.clients]
        for client, batch in zip(self.clients, batches):
            client.socket.sendall(b"".join(client.framed(self.calls[n]) for n in batch))
        before = self.active
        self.rng.choice([self.swap, self.disconnect, self.bad_request, self.garbage])()
        for client, batch in zip(self.clients, batches):
            while batch:
                number, error, result = client.receive()
                batch.remove(number)
                assert error is None, error
                assert result["version"] in (before, self.active)
                assert essence(result) == self.expected[self.model_of[result["version"]]][number]
                self.counts["frames"] += 1

    def reading(self):
        """Taken after enough loads that the daemon holds the same amount each time."""
        for _ in range(KEPT_VERSIONS):
            self.load()
        wait_until(lambda: self.admin.call("info")["connections"] == 1 + len(self.clients))
        self.admin.call("model.activate", name="m", version=self.active)  # after what is freed
        used = self.admin.call("info")["memory"]["used_bytes"]
        return self.daemon.resident_bytes(), used, self.daemon.descriptors()


def reference_answers(folder, models, inputs):
    """The arguments of each call, and for each model the essence of each answer."""
    daemon, expected = Daemon(folder / "reference.log", "--isa", "ref"), []
    try:
        client = daemon.connect()
        for model in models:
            layer = client.load("m", model)["layers"][-3]["index"]
            arguments = [{"model": "m", "input": each, "trace": [layer]} for each in inputs]
            expected.append([essence(client.call("infer", **each)) for each in arguments])
    finally:
        daemon.stop()
    assert len({str(each) for answers in expected for each in answers}) == len(models) * len(inputs)
    return arguments, expected


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("frames", nargs="?", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng, readings, start = random.Random(options.seed), [], time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        models = [Model.make(folder / f"seed{n}", seed=n, side=16) for n in (1, 2, 3)]
        calls = reference_answers(folder, models, make_inputs(rng, len(models[0].frame)))
        urls = ("--listen", "tcp://127.0.0.1:0", "--listen", f"ipc://{folder}/socket")
        daemon = Daemon(folder / "tidld.log", *urls, "--store", folder / "store")
        try:
            soak = Soak(daemon, models, *calls, rng)
            print("   frames  resident MB  budget bytes  descriptors")
            for part in range(1, READINGS + 1):
                while soak.counts["frames"] < options.frames * part // READINGS:
                    soak.round()
                resident, used, descriptors = soak.reading()
                readings.append((resident, used, descriptors))
                line = f"{soak.counts['frames']:9}{resident / MB:13.1f}{used:14}{descriptors:13}"
                print(line, flush=True)
        finally:
            daemon.stop()
    early, late = readings[1], readings[-1]
    assert sanitizers() or late[0] <= early[0] + RESIDENT_SLACK, "resident memory grew"
    assert late[1] <= early[1], "the budget leaks"
    assert late[2] <= early[2], "descriptors leak"
    counts = ", ".join(f"{count} {name}" for name, count in soak.counts.most_common())
    print(f"{counts} in {time.monotonic() - start:.0f} s; no answer wrong or missing")


if __name__ == "__main__":
    main()
