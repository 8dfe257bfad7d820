"""Sends input past each limit to a daemon whose memory is capped, beside a good client.

    tests/reliability/memory_cap.py [MEGABYTES] [--within SECONDS]

The cap is on address space, which is stricter than one on resident memory. The daemon sizes
--max-memory from it. Four limits that the budget would hide are lowered; the rest are defaults.
"""

import argparse
import contextlib
import re
import resource
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgpack
from PIL import Image

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from faults import attempt
from harness import Daemon, Model, allow_many_files, file_of, wait_until
from rpc import Client, raw

MB = 2**20
TOKEN = "secret"
LOWERED = "--max-model-gmacs 1 --max-model-memory 8M --max-trace 1M --max-store {}M"


def jpeg(side=77, claimed=77, extra_scans=0):
    data = file_of(Image.new("RGB", (side, side)), "JPEG", progressive=True)
    data = data.replace(side.to_bytes(2, "big") * 2, claimed.to_bytes(2, "big") * 2, 1)
    last_scan = data[data.rindex(b"\xff\xda") : -2]
    return {"format": "jpeg", "data": data[:-2] + last_scan * extra_scans + data[-2:]}


def start_of_call(size, token=TOKEN):
    """A frame's call up to its `size` bytes of data."""
    call = msgpack.packb([0, 1, "infer", [{"token": token, "model": "good", "input": raw(b"")}]])
    return call[:-2] + b"\xc6" + size.to_bytes(4, "big")


class Siege:
    def __init__(self, daemon, folder, within):
        self.daemon, self.folder, self.within = daemon, folder, within
        self.admin = daemon.connect(TOKEN)
        self.limits = self.admin.call("info")["limits"]
        self.budget = self.limits["max_memory_bytes"]
        self.small, self.mask = self.model("classifier", 16), self.model("segmenter", 64)
        self.admin.load("good", self.small)
        self.admin.load("mask", self.mask)

    def model(self, kind, side):
        return Model.make(self.folder / f"{kind}{side}", kind, side=side)

    def client(self):
        return Client(self.daemon.url, TOKEN)

    def report(self, what, error, words, start):
        seconds = time.monotonic() - start
        print(f"{what:44}{error['code']:14}{words:20}{seconds * 1e3:6.0f} ms", flush=True)
        assert words in error["message"], error
        assert seconds < self.within, "the refusal came late"

    def refused(self, what, words, method, **arguments):
        call = msgpack.packb([0, 1, method, [{"token": TOKEN, **arguments}]])
        self.refused_bytes(what, words, call)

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
        size = self.limits["max_anonymous_bytes"] + MB
        if size < self.budget // 2:
            data = start_of_call(size, "wrong") + bytes(size)
            self.refused_bytes("a stranger's large call", "--max-anonymous", data)
        self.refused("a million values", "--max-values", "model.load", meta=[0] * 1_000_000)
        self.refused_bytes("arrays 100,000 deep", "24 deep", b"\x94\0\1\xa0" + b"\x91" * 100_000)

    def frames(self):
        for what, words, given in [
            ("a JPEG of 60000x60000", "--max-pixels", jpeg(claimed=60000)),
            ("a JPEG of 14000x14000", "--max-memory", jpeg(claimed=14000)),
            ("a JPEG of 10,000 scans", "--max-scans", jpeg(extra_scans=10_000)),
        ]:
            self.refused(what, words, "infer", model="good", input=given)
        wide = self.model("segmenter", 192)
        self.admin.load("wide", wide)
        self.refused(
            "a trace", "--max-trace", "infer", model="wide", input=raw(wide.frame), trace=True
        )
        self.admin.call("model.unload", name="wide")

        with self.client() as client:
            arguments = {"token": TOKEN, "model": "mask", "input": raw(self.mask.frame), "core": 0}
            count, start = self.limits["max_in_flight"], time.monotonic()
            client.socket.sendall(msgpack.packb([0, 1, "infer", [arguments]]) * count)
            error = next(filter(None, (client.receive()[1] for _ in range(count))))
            self.report(f"{count} frames at once", error, "--max-queue", start)

    def load_until_refused(self, what, words, model, **arguments):
        for number in range(1000):
            start, meta = time.monotonic(), {"name": str(number)}
            name = f"extra{number}" if arguments.get("activate", True) else "extra"
            files = {"name": name, "net": model.net, "param": model.param, "meta": meta}
            error, _ = attempt(self.admin, "model.load", **files, **arguments)
            if error:
                break
        self.report(what, error, words, start)
        for each in self.admin.call("model.list")["models"]:
            if each["name"].startswith("extra"):
                self.admin.call("model.unload", name=each["name"])
                for version in each["versions"]:
                    self.admin.call("model.delete", name=each["name"], version=version)

    def models(self):
        for what, words, side in [
            ("a model of too much work", "--max-model-gmacs", 1280),
            ("a model of too much memory", "--max-model-memory", 768),
            ("one model more than fits", "--max-memory", 320),
        ]:
            self.load_until_refused(what, words, self.model("segmenter", side))
        self.load_until_refused("one version more", "--max-store", self.small, activate=False)

    def connections(self):
        with contextlib.ExitStack() as stack:
            wait_until(lambda: self.admin.call("info")["connections"] == 2)
            for _ in range(self.limits["max_connections"] - 2):
                client = stack.enter_context(self.client())
                client.call("model.list")
                client.socket.sendall(start_of_call(MB) + bytes(4000))
            self.refused("one connection more, all in mid-call", "--max-connections", "info")
        wait_until(lambda: self.admin.call("info")["connections"] == 2)

    def everything_at_once(self):
        """Each within the limits: uploads, pictures to decode, and clients that never read."""
        side = int((self.budget / 3 / 3) ** 0.5)
        picture = {"format": "jpeg", "data": file_of(Image.new("RGB", (side, side)), "JPEG")}
        upload = start_of_call(self.budget // 3) + bytes(self.budget // 3)
        traced = {"token": TOKEN, "model": "mask", "input": raw(self.mask.frame), "trace": True}

        def press(kind):
            with self.client() as client:
                for _ in range(3):
                    if kind == "upload":
                        client.socket.sendall(upload)
                    else:
                        client.send("infer", model="good", input=picture)
                    error = client.receive()[1]
                    assert not error or error["code"] in ("busy", "invalid_argument"), error

        with contextlib.ExitStack() as stack, ThreadPoolExecutor(6) as pool:
            pressing = [pool.submit(press, kind) for kind in ("upload", "picture") * 3]
            for _ in range(6):
                deaf = stack.enter_context(self.client())
                deaf.socket.settimeout(0.2)
                with contextlib.suppress(TimeoutError):
                    deaf.socket.sendall(msgpack.packb([0, 1, "infer", [traced]]) * 600)
            for each in pressing:
                each.result()
        print("3 uploads, 3 large pictures and 6 deaf clients at once: no allocation failed")


def stream(client, frame, stop):
    """The good client: a hundred frames a second, each of which must be right."""
    expected, times = client.infer("good", frame)["outputs"], []
    while not stop.wait(0.01):
        start = time.monotonic()
        assert client.infer("good", frame)["outputs"] == expected
        times.append(time.monotonic() - start)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("megabytes", nargs="?", type=int, default=256)
    parser.add_argument("--within", type=float, default=1, help="seconds for each refusal")
    options = parser.parse_args()
    cap, stop = options.megabytes * MB, threading.Event()
    allow_many_files()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "tokens").write_text(f"admin {TOKEN}\n")
        daemon = Daemon(
            folder / "tidld.log",
            *("--tokens", folder / "tokens", "--store", folder / "store", "--pace"),
            *LOWERED.format(options.megabytes // 8).split(),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)),
        )
        try:
            siege = Siege(daemon, folder, options.within)
            with ThreadPoolExecutor(1) as pool:
                good = pool.submit(stream, daemon.connect(TOKEN), siege.small.frame, stop)
                try:
                    for part in (Siege.calls, Siege.frames, Siege.models, Siege.connections):
                        part(siege)
                        assert not good.done(), good.result()
                    siege.everything_at_once()
                finally:
                    stop.set()
            status = Path(f"/proc/{daemon.process.pid}/status").read_text()
        finally:
            daemon.stop()
    times = good.result()
    size, resident = (int(re.search(rf"{key}:\s*(\d+)", status)[1]) for key in ("VmPeak", "VmHWM"))
    print(f"the good client: {len(times)} frames, all right, the slowest {max(times) * 1e3:.0f} ms")
    print(f"peak: {size >> 10} MB of address space, {resident >> 10} MB resident")


if __name__ == "__main__":
    main()
