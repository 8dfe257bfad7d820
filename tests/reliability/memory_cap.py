"""Sends input past each limit to a daemon whose memory is capped, beside good clients.

    tests/reliability/memory_cap.py [MEGABYTES] [--within SECONDS] [--max-store SIZE]

The cap is on address space, which is stricter than one on resident memory. The daemon sizes
--max-memory from it, and every limit is at its default. Filling the store writes a gigabyte,
unless --max-store lowers it. HTTP gets the same, if the build has it.
"""

import argparse
import contextlib
import gzip
import json
import resource
import selectors
import struct
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import (
    Daemon,
    Model,
    allow_many_files,
    file_of,
    has_http,
    http_flags,
    process_status,
    run,
    wait_until,
)
from rpc import Client, packed_call, raw
from web import Web, chunk, encoded, head, post_bytes, read_reply

MB = 2**20
TOKEN = "a-long-secret"
BEARER = f"Authorization: Bearer {TOKEN}"
INFER = "/v2/models/good/infer"
SPARE_CONNECTIONS = 64  # that the idle connections leave for the last part


def jpeg(side=77, claimed=77, extra_scans=0):
    data = file_of(Image.new("RGB", (side, side)), "JPEG", progressive=True)
    data = data.replace(side.to_bytes(2, "big") * 2, claimed.to_bytes(2, "big") * 2, 1)
    last_scan = data[data.rindex(b"\xff\xda") : -2]
    return {"format": "jpeg", "data": data[:-2] + last_scan * extra_scans + data[-2:]}


def start_of_call(size, token=TOKEN):
    """A frame's call up to its `size` bytes of data."""
    call = packed_call("infer", token=token, model="good", input=raw(b""))
    return call[:-2] + b"\xc6" + size.to_bytes(4, "big")


def chain(folder, layers, channels, kernel, side):
    """Convolutions on a picture far too large to calibrate on: made small, and then enlarged."""
    small, package = 37, folder / f"chain{layers}x{side}"
    text = f'input: "t0" input_dim: 1 input_dim: 3 input_dim: {small} input_dim: {small}\n'
    for n in range(1, layers + 1):
        shape = f"num_output: {channels} kernel_size: {kernel} pad: {kernel // 2}"
        text += f'layer {{ name: "t{n}" type: "Convolution" bottom: "t{n - 1}" top: "t{n}"\n'
        text += f"  convolution_param {{ {shape} }} }}\n"
        # Without it, the importer would merge 1x1 convolutions into one.
        text += f'layer {{ name: "r{n}" type: "ReLU" bottom: "t{n}" top: "t{n}" }}\n'
    (folder / "chain.prototxt").write_text(text)
    Image.radial_gradient("L").convert("RGB").save(folder / "chain.png")
    flags = ("--random-weights", "--calibrate", folder / "chain.png")
    run("tidlctl", "import", folder / "chain.prototxt", "-o", package, *flags)
    sides = (struct.pack("<ii", each, each) for each in (small, side))
    net = (package / "net.bin").read_bytes().replace(*sides)
    return Model(package, net, (package / "param.bin").read_bytes(), b"")


def readable(sockets, timeout=None):
    with selectors.PollSelector() as selector:
        for each in sockets:
            selector.register(each, selectors.EVENT_READ)
        return [key.fileobj for key, _ in selector.select(timeout)]


def as_json(value):
    return json.dumps(value, default=encoded).encode()


class Overload:
    def __init__(self, daemon, folder, within):
        self.daemon, self.folder, self.within = daemon, folder, within
        self.admin = daemon.connect(TOKEN)
        self.limits = self.admin.call("info")["limits"]
        self.budget = self.limits["max_memory_bytes"]
        self.small, self.mask = self.model("classifier", 16), self.model("segmenter", 64)
        self.admin.load("good", self.small)
        self.admin.load("mask", self.mask)
        self.web = Web(daemon) if has_http() else None
        self.good_connections = 3 if self.web else 2  # the admin and the good clients

    def model(self, kind, side):
        return Model.make(self.folder / f"{kind}{side}", kind, side=side)

    def client(self):
        return Client(self.daemon.url, TOKEN)

    def report(self, what, error, words, start):
        seconds = time.monotonic() - start
        print(f"{what:50}{error['code']:14}{words:20}{seconds * 1e3:6.0f} ms", flush=True)
        assert words in error["message"], error
        assert seconds < self.within, "the refusal came late"

    def refused(self, what, words, method, **arguments):
        call = packed_call(method, token=TOKEN, **arguments)
        self.refused_bytes(what, words, call)
        self.refused_http(what, words, post_bytes(f"/rpc/{method}", as_json(arguments), BEARER))

    def refused_http(self, what, words, *pieces):
        """It stops sending once there is a reply."""
        if not self.web:
            return
        with self.web.connect() as bare:
            start = time.monotonic()
            for piece in pieces:
                if not readable([bare], 0):
                    bare.sendall(piece)
            self.report_http(what, read_reply(bare), words, start)

    def report_http(self, what, reply, words, start):
        self.report(f"HTTP: {what}", reply.json | {"message": reply.error}, words, start)

    def refused_bytes(self, what, words, data):
        with self.client() as client:
            start = time.monotonic()
            client.socket.sendall(data)
            self.report(what, client.receive()[1], words, start)

    def calls(self):
        for what, words, size in [
            ("a call of 1 GB", "--max-request", 1 << 30),
            ("a call as large as the budget", "--max-memory", min(self.budget, 255 * MB)),
        ]:
            self.refused_bytes(what, words, start_of_call(size) + bytes(4 * MB))
            self.refused_http(what, words, head(INFER, size, BEARER) + bytes(4 * MB))
        size = self.limits["max_anonymous_bytes"] + MB
        if size < self.budget // 2:
            data = start_of_call(size, "wrong") + bytes(size)
            self.refused_bytes("a large call without a token", "--max-anonymous", data)
        self.refused("a million values", "--max-values", "model.load", meta=[0] * 1_000_000)
        self.refused_bytes("arrays 100,000 deep", "24 deep", b"\x94\0\1\xa0" + b"\x91" * 100_000)

    def bodies(self):
        endless = [chunk(bytes(MB))] * 1024
        self.refused_http(
            "a chunked body of 1 GB", "--max-memory", head(INFER, None, BEARER), *endless
        )
        bomb = post_bytes(
            INFER, gzip.compress(bytes(300 * MB), 1), BEARER, "Content-Encoding: gzip"
        )
        for what, words, request in [
            ("gzip that holds 300 MB", "--max-memory", bomb),
            ("a large body without a token", "needs a token", post_bytes(INFER, bytes(20 * MB))),
            ("200,000 maps", "--max-memory", post_bytes(INFER, {"a": [{}] * 200_000}, BEARER)),
            (
                "arrays 100,000 deep",
                "24 deep",
                post_bytes(INFER, b'{"a":' + b"[" * 100_000, BEARER),
            ),
            ("15 KB of headers", "14 KB", post_bytes(INFER, b"", BEARER, f"X: {'a' * 15000}")),
        ]:
            self.refused_http(what, words, request)

    def frames(self):
        for what, words, given in [
            ("a JPEG of 60000x60000", "--max-pixels", jpeg(claimed=60000)),
            ("a JPEG of 14000x14000", "--max-memory", jpeg(claimed=14000)),
            ("a JPEG of 10,000 scans", "--max-scans", jpeg(extra_scans=10_000)),
        ]:
            self.refused(what, words, "infer", model="good", input=given)
        side = 768
        self.admin.load("deep", chain(self.folder, 30, 16, 1, side), groups="1-30:cpu")
        arguments = {"model": "deep", "input": raw(bytes(3 * side * side))}
        self.refused("a trace of 270 MB", "--max-trace", "infer", **arguments, trace=True)
        self.refused(
            "a trace of 180 MB", "--max-memory", "infer", **arguments, trace=[*range(1, 21)]
        )
        self.admin.call("model.unload", name="deep")

    def queue(self):
        with self.client() as client:
            arguments = {"token": TOKEN, "model": "mask", "input": raw(self.mask.frame), "core": 0}
            count, start = self.limits["max_in_flight"], time.monotonic()
            client.socket.sendall(packed_call("infer", **arguments) * count)
            error = next(filter(None, (client.receive()[1] for _ in range(count))))
            self.report(f"{count} frames at once", error, "--max-queue", start)

        if not self.web:
            return
        slow = self.model("classifier", 256)
        self.admin.load("slow", slow, groups="1-7:dsp")
        request = post_bytes("/v2/models/slow/infer", jpeg()["data"], BEARER)
        with contextlib.ExitStack() as stack:
            others = [stack.enter_context(self.web.connect()) for _ in range(2 * count)]
            for bare in others:
                bare.sendall(request[:-1])
            start = time.monotonic()
            for bare in others:
                bare.sendall(request[-1:])
            while (reply := read_reply(ready := readable(others)[0])).status == 200:
                others.remove(ready)
                assert others, "no frame was refused"
            self.report_http(f"{2 * count} frames at once", reply, "--max-queue", start)
        self.admin.call("model.unload", name="slow")

    def load_until_refused(self, what, words, model, **arguments):
        for number in range(10_000):
            meta = {"name": str(number)}
            name = f"extra{number}" if arguments.get("activate", True) else "extra"
            files = {"name": name, **model.files, "meta": meta}
            error, _ = self.admin.attempt("model.load", **files, **arguments)
            if error:
                break
        self.refused(what, words, "model.load", **files, **arguments)
        for each in self.admin.call("model.list")["models"]:
            if each["name"].startswith("extra"):
                self.admin.call("model.unload", name=each["name"])
                for version in each["versions"]:
                    self.admin.call("model.delete", name=each["name"], version=version)

    def models(self):
        for what, words, model in [
            ("a model of 660 GMAC", "--max-model-gmacs", chain(self.folder, 20, 64, 3, 970)),
            ("a model of over 1 GB", "--max-memory", chain(self.folder, 3, 64, 1, 2040)),
            ("one model more than fits", "--max-memory", self.model("segmenter", 320)),
        ]:
            self.load_until_refused(what, words, model)
        self.load_until_refused("one version more", "--max-store", self.small, activate=False)

    def wait_for_connections(self, count):
        wait_until(lambda: self.admin.call("info")["connections"] == count)

    @contextlib.contextmanager
    def stalled_connections(self, by_http, spare=0):
        """Takes the connections, each in mid-call and with its buffers full."""
        self.wait_for_connections(self.good_connections)
        start = head(INFER, MB, BEARER, f"X: {'a' * 12000}", "Expect: 100-continue")
        with contextlib.ExitStack() as stack:
            for _ in range(self.limits["max_connections"] - self.good_connections - spare):
                if by_http:
                    bare = stack.enter_context(self.web.connect())
                    bare.sendall(start)
                    assert bare.recv(100).startswith(b"HTTP/1.1 100")
                    bare.sendall(bytes(4000))
                else:
                    client = stack.enter_context(self.client())
                    client.call("model.list")
                    client.socket.sendall(start_of_call(MB) + bytes(4000))
            yield
        self.wait_for_connections(self.good_connections)

    def connections(self):
        for by_http in {False, bool(self.web)}:
            with self.stalled_connections(by_http):
                kind = "HTTP" if by_http else "RPC"
                self.refused(
                    f"one connection more, {kind} in mid-call", "--max-connections", "info"
                )

    def everything_at_once(self):
        """Each within the limits: uploads, pictures to decode, and clients that never read."""
        third, side = self.budget // 3, int((self.budget / 3 / 3) ** 0.5)
        picture = {"format": "jpeg", "data": file_of(Image.new("RGB", (side, side)), "JPEG")}
        given = {"token": TOKEN, "model": "good", "input": picture}
        traced = {"model": "mask", "input": raw(self.mask.frame), "trace": True}
        calls = [start_of_call(third) + bytes(third), packed_call("infer", **given)] * 3
        requests = [
            post_bytes(f"{INFER}?format=raw", bytes(third), BEARER),
            post_bytes(INFER, gzip.compress(bytes(third), 1), BEARER, "Content-Encoding: gzip"),
            post_bytes(INFER, {"a": [{}] * (third // 1100)}, BEARER),
            post_bytes(INFER, picture["data"], BEARER),
        ] * 2

        def repeat(call):
            with self.client() as client:
                for _ in range(3):
                    client.socket.sendall(call)
                    error = client.receive()[1]
                    assert not error or error["code"] in ("busy", "invalid_argument"), error

        def repeat_http(request):
            for _ in range(3):
                with self.web.connect() as bare:
                    bare.sendall(request)
                    answer = read_reply(bare).json
                assert answer.get("code") in (None, "busy", "invalid_argument"), answer

        jobs = [(repeat, call) for call in calls]
        unread = [(lambda: self.client().socket, packed_call("infer", token=TOKEN, **traced))]
        if self.web:
            jobs += [(repeat_http, request) for request in requests]
            unread += [(self.web.connect, post_bytes("/rpc/infer", as_json(traced), BEARER))]
        with (
            self.stalled_connections(bool(self.web), SPARE_CONNECTIONS),
            contextlib.ExitStack() as stack,
            ThreadPoolExecutor(len(jobs)) as pool,
        ):
            running = [pool.submit(*job) for job in jobs]
            for connect, request in unread * 6:
                bare = stack.enter_context(connect())
                bare.settimeout(0.2)
                with contextlib.suppress(TimeoutError):
                    bare.sendall(request * 600)
            for each in running:
                each.result()
        print(
            f"{len(jobs)} clients with large uploads and pictures, "
            f"and {6 * len(unread)} that never read, "
            "with the other connections stalled in mid-call: no allocation failed"
        )


def stream(infer, stop):
    """A good client: a hundred frames a second, each of which must be right."""
    expected, times = infer()["outputs"], []
    while not stop.wait(0.01):
        start = time.monotonic()
        assert infer()["outputs"] == expected
        times.append(time.monotonic() - start)
    return times


def run_beside_good_clients(overload):
    """Returns how long each of the good clients' frames took."""
    stop, frame, client = threading.Event(), overload.small.frame, overload.daemon.connect(TOKEN)
    ways = [lambda: client.infer("good", frame)]
    if overload.web:
        web = Web(overload.daemon, TOKEN)
        ways.append(lambda: web.post(f"{INFER}?format=raw", frame).json)
    parts = (
        overload.calls,
        overload.bodies,
        overload.frames,
        overload.queue,
        overload.models,
        overload.connections,
    )
    with ThreadPoolExecutor(len(ways)) as pool:
        streams = [pool.submit(stream, way, stop) for way in ways]
        try:
            for part in (*parts, overload.everything_at_once):
                part()
                for each in streams:
                    assert not each.done(), each.result()
        finally:
            stop.set()
    return [seconds for each in streams for seconds in each.result()]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("megabytes", nargs="?", type=int, default=256)
    parser.add_argument("--within", type=float, default=1, help="seconds for each refusal")
    parser.add_argument("--max-store", metavar="SIZE")
    options = parser.parse_args()
    cap = options.megabytes * MB
    allow_many_files()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "tokens").write_text(f"admin {TOKEN}\n")
        daemon = Daemon(
            folder / "tidld.log",
            *("--tokens", folder / "tokens", "--store", folder / "store", "--pace"),
            *http_flags(),
            *(("--max-store", options.max_store) if options.max_store else ()),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)),
        )
        with daemon:
            times = run_beside_good_clients(Overload(daemon, folder, options.within))
            size, resident = (process_status(daemon.process, key) for key in ("VmPeak", "VmHWM"))
    print(f"good clients: {len(times)} frames, all right, the slowest {max(times) * 1e3:.0f} ms")
    print(f"peak: {size >> 10} MB of address space, {resident >> 10} MB resident")


if __name__ == "__main__":
    main()
