"""Streams frames through swaps, disconnects and bad requests, and checks every answer.

    tests/reliability/soak.py [FRAMES] [--seed N]

All of it goes over both RPC wires and, if the build has it, HTTP. The right answers come from a
daemon of its own with the reference kernels. Memory and descriptors are read ten times, and the
last sample must not be above the second.
"""

import argparse
import collections
import contextlib
import gzip
import itertools
import json
import random
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import Daemon, Model, file_of, has_http, http_flags, sanitizers, wait_until
from rpc import Client, SpClient, packed_call, raw, reset
from web import Web, chunk, encoded, head, post_bytes, read_reply

MB = 2**20
SAMPLES = 10
KEPT_VERSIONS = 3
BATCH = 24  # frames in flight on each connection
RESIDENT_SLACK = 2 * MB  # for the allocator's free lists
INFER = "/v2/models/m/infer"


def make_inputs(rng, size):
    inputs = [raw(rng.randbytes(size)) for _ in range(62)]
    for kind in ("jpeg", "png"):
        image = Image.frombytes("RGB", (24, 20), rng.randbytes(24 * 20 * 3))
        inputs.append({"format": kind, "data": file_of(image, kind)})
    return inputs


def http_request(number, arguments, tensor):
    """A frame in each form that HTTP has for it, by turns."""
    given = arguments["input"]
    if given["format"] != "raw":
        return post_bytes(f"{INFER}?top=10", given["data"])
    as_json = json.dumps({"inputs": [tensor | {"data": list(given["data"])}]}).encode()
    start = json.dumps(
        {"inputs": [tensor | {"parameters": {"binary_data_size": len(given["data"])}}]}
    ).encode()
    forms = [
        ("/rpc/infer", arguments | {"input": raw(encoded(given["data"]))}),
        (f"{INFER}?format=raw&top=10", given["data"]),
        (INFER, as_json),
        (INFER, gzip.compress(as_json), "Content-Encoding: gzip"),
        (INFER, start + given["data"], f"Inference-Header-Content-Length: {len(start)}"),
    ]
    return post_bytes(*forms[number % len(forms)])


def compared_part(result):
    """The scores, and the traced layer before them, which tells more frames apart."""
    return result["outputs"], result.get("trace")


class RpcStream:
    wire = "rpc"

    def __init__(self, client):
        self.client, self.socket = client, client.socket

    def framed(self, request):
        return self.client.framed(request)

    def receive(self, _waiting):
        """(the frame's number, the version, what is compared of the answer)"""
        number, error, result = self.client.receive()
        assert error is None, error
        return number, result["version"], compared_part(result)


class HttpStream:
    """Pipelined requests, whose replies come in order."""

    wire = "http"

    def __init__(self, web):
        self.socket = web.socket()
        self.file = self.socket.makefile("rb")
        web.daemon.clients.append(self.file)

    def framed(self, request):
        return request

    def receive(self, waiting):
        status = self.file.readline()
        headers = dict(line.split(b": ", 1) for line in iter(self.file.readline, b"\r\n"))
        result = json.loads(self.file.read(int(headers[b"Content-Length"])))
        assert status.split()[1] == b"200", result
        return (
            waiting[0],
            int(result.get("version") or result["model_version"]),
            compared_part(result),
        )


class Soak:
    def __init__(self, daemon, models, requests, expected, rng):
        self.daemon, self.models, self.rng = daemon, models, rng
        self.requests, self.expected = requests, expected
        self.admin = daemon.connect()
        self.streams = [
            RpcStream(daemon.connect(sp=sp, url=url)) for url in daemon.urls for sp in (0, 1)
        ]
        self.events = [self.swap, self.disconnect, self.bad_request, self.garbage]
        self.web = Web(daemon) if has_http() else None
        if self.web:
            self.streams += [HttpStream(self.web), HttpStream(self.web)]
            self.events += [self.swap, self.http_disconnect, self.http_bad_request, self.scrape]
        self.model_of, self.names, self.counts = {}, itertools.count(), collections.Counter()
        self.load()
        self.load()

    def by_http(self):
        return self.web and self.rng.random() < 0.5

    def http_reply(self, request):
        with self.web.connect() as bare:
            bare.sendall(request)
            return read_reply(bare)

    def load(self):
        index = len(self.model_of) % len(self.models)
        model, meta = self.models[index], {"name": f"{next(self.names):8}"}
        if self.by_http():
            files = {"net.bin": model.net, "param.bin": model.param}
            files["model.json"] = json.dumps(meta).encode()
            body = {"parameters": {f"file:1/{name}": encoded(data) for name, data in files.items()}}
            loaded = self.http_reply(post_bytes("/v2/repository/models/m/load", body)).json
        else:
            loaded = self.admin.load("m", model, meta=meta)
        self.active, self.model_of[loaded["version"]] = loaded["version"], index
        for version in loaded["versions"][:-KEPT_VERSIONS]:
            self.admin.call("model.delete", name="m", version=version)

    def swap(self):
        self.counts["swaps"] += 1
        if self.rng.random() < 0.2:
            self.load()
            return
        versions = self.admin.call("model.list")["models"][0]["versions"]
        self.active = self.rng.choice([each for each in versions if each != self.active])
        arguments = {"name": "m", "version": self.active}
        if self.by_http():
            assert self.http_reply(post_bytes("/rpc/model.activate", arguments)).status == 200
        else:
            self.admin.call("model.activate", **arguments)

    def new_client(self):
        return self.rng.choice([Client, SpClient])(self.rng.choice(self.daemon.urls))

    def disconnect(self):
        """With frames in flight and one half sent; by a reset half of the time."""
        self.counts["disconnects"] += 1
        with self.new_client() as client:
            for call in self.rng.choices(self.requests["rpc"], k=3):
                client.send_body(call)
            client.socket.sendall(call[: self.rng.randrange(len(call))])
            if self.rng.random() < 0.5:
                reset(client.socket)

    def http_disconnect(self):
        self.counts["disconnects"] += 1
        sent = b"".join(self.rng.choices(self.requests["http"], k=3))
        with self.web.connect() as bare:
            bare.sendall(sent[: self.rng.randrange(len(sent))])
            if self.rng.random() < 0.5:
                reset(bare)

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

    def http_bad_request(self):
        self.counts["bad requests"] += 1
        frame = self.models[0].frame
        status, request = self.rng.choice(
            [
                (400, post_bytes(f"{INFER}?format=raw", bytes(20000))),
                (400, post_bytes(INFER, b'{"inputs": [' + b"0," * 2000)),
                (400, post_bytes(INFER, frame, "Content-Encoding: gzip")),
                (400, post_bytes("/rpc/model.load", {"name": "m", "net": "AA", "param": ""})),
                (400, head(INFER, None) + chunk(frame) + b"no chunk\r\n"),
                (403, post_bytes(INFER, frame, "Origin: http://site.example")),
                (404, post_bytes(f"/v2/models/m{next(self.names)}/infer?format=raw", frame)),
                (413, head(INFER, 1 << 40) + bytes(20000)),
                (431, post_bytes(INFER, frame, f"X: {'a' * 15000}")),
                (504, post_bytes(f"{INFER}?format=raw&deadline_ms=0", frame)),
            ]
        )
        assert self.http_reply(request).status == status

    def scrape(self):
        self.counts["pages"] += 1
        path = self.rng.choice(["/metrics", "/v2/models/stats", "/v2/models/m", "/"])
        request = f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"
        assert self.http_reply(request.encode()).status == 200

    def garbage(self):
        self.counts["bad requests"] += 1
        bare = self.web.connect() if self.by_http() else self.new_client().socket
        with bare, contextlib.suppress(ConnectionError):
            bare.sendall(self.rng.randbytes(self.rng.randrange(1, 200)))

    def round(self):
        """Every stream has frames in flight while something else happens."""
        batches = [self.rng.sample(range(len(self.requests["rpc"])), BATCH) for _ in self.streams]
        for stream, batch in zip(self.streams, batches):
            requests = self.requests[stream.wire]
            stream.socket.sendall(b"".join(stream.framed(requests[n]) for n in batch))
        before = self.active
        self.rng.choice(self.events)()
        for stream, batch in zip(self.streams, batches):
            while batch:
                number, version, answer = stream.receive(batch)
                batch.remove(number)
                assert version in (before, self.active)
                assert answer == self.expected[stream.wire][self.model_of[version]][number]
                self.counts["frames"] += 1
                self.counts["of them over HTTP"] += stream.wire == "http"

    def memory_sample(self):
        """Taken after enough loads that the daemon holds the same amount each time."""
        for _ in range(KEPT_VERSIONS):
            self.load()
        wait_until(lambda: self.admin.call("info")["connections"] == 1 + len(self.streams))
        self.admin.call("model.activate", name="m", version=self.active)  # after what is freed
        used = self.admin.used_bytes()
        return self.daemon.resident_bytes(), used, self.daemon.descriptors()


def reference_answers(folder, models, inputs):
    """By wire: the bytes of each request, and for each model what each answer must be."""
    with Daemon(folder / "reference.log", "--isa", "ref", *http_flags()) as daemon:
        admin = daemon.connect()
        layer = admin.load("m", models[0])["layers"][-3]["index"]
        calls = list(enumerate({"model": "m", "input": each, "trace": [layer]} for each in inputs))
        streams = [RpcStream(daemon.connect())]
        requests = {"rpc": [packed_call("infer", n, **each) for n, each in calls]}
        if has_http():
            streams.append(HttpStream(Web(daemon)))
            tensor = Web(daemon).get("/v2/models/m").json["inputs"][0]
            requests["http"] = [http_request(n, each, tensor) for n, each in calls]

        def answer(stream, number):
            stream.socket.sendall(requests[stream.wire][number])
            return stream.receive([number])[2]

        expected = collections.defaultdict(list)
        for model in models:
            admin.load("m", model)
            for stream in streams:
                expected[stream.wire].append([answer(stream, n) for n, _ in calls])
    distinct = {str(each) for answers in expected["rpc"] for each in answers}
    assert len(distinct) == len(models) * len(inputs)
    for by_model in expected.values():
        assert all(len(set(map(str, answers))) == len(models) for answers in zip(*by_model))
    return requests, expected


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("frames", nargs="?", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng, samples, start = random.Random(options.seed), [], time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        models = [Model.make(folder / f"seed{n}", seed=n, side=16) for n in (1, 2, 3)]
        calls = reference_answers(folder, models, make_inputs(rng, len(models[0].frame)))
        urls = ("--listen", "tcp://127.0.0.1:0", "--listen", f"ipc://{folder}/socket")
        with Daemon(
            folder / "tidld.log", *urls, *http_flags(), "--store", folder / "store"
        ) as daemon:
            soak = Soak(daemon, models, *calls, rng)
            print("   frames  resident MB  budget bytes  descriptors")
            for part in range(1, SAMPLES + 1):
                while soak.counts["frames"] < options.frames * part // SAMPLES:
                    soak.round()
                resident, used, descriptors = soak.memory_sample()
                samples.append((resident, used, descriptors))
                line = f"{soak.counts['frames']:9}{resident / MB:13.1f}{used:14}{descriptors:13}"
                print(line, flush=True)
    early, late = samples[1], samples[-1]
    assert sanitizers() or late[0] <= early[0] + RESIDENT_SLACK, "resident memory grew"
    assert late[1] <= early[1], "the budget leaks"
    assert late[2] <= early[2], "descriptors leak"
    counts = ", ".join(f"{count} {name}" for name, count in soak.counts.most_common() if count)
    print(f"{counts} in {time.monotonic() - start:.0f} s; no answer wrong or missing")


if __name__ == "__main__":
    main()
