"""What the daemon adds around the engine: round trips, start-up, memory, swaps and many clients.

    tests/bench/serving.py [--pair NET PARAM --pair NET PARAM] [--seconds S] [PART...]

Without --pair it uses two sample networks. The client is Python, on the same machine.
"""

import argparse
import contextlib
import itertools
import json
import multiprocessing
import random
import selectors
import socket
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgpack

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import Daemon, Model, allow_many_files, has_http, http_flags, wait_until
from rpc import Client, open_socket, packed_call, raw, url_of
from web import Web, head, post_bytes

MB = 2**20


def serving(folder, *flags, **options):
    return Daemon(folder / "tidld.log", *flags, **options)


def frame_for(loaded):
    return random.Random(1).randbytes(loaded["frame_bytes"])


def p99(values):
    return statistics.quantiles(values, n=100)[98]


def sink(listener, size):
    """The other end of a bare exchange: reads `size` bytes, answers 100."""
    connection, buffer = listener.accept()[0], bytearray(size)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while connection.recv_into(buffer, size, socket.MSG_WAITALL) == size:
        connection.sendall(bytes(100))


def exchange(connection, message):
    """Microseconds until a small answer, and the answer."""
    start = time.perf_counter()
    connection.sendall(message)
    answer = connection.recv(65536)
    return (time.perf_counter() - start) * 1e6, answer


def round_trip(folder, _models, options):
    """A raw frame's round trip less its time on the cores, against a bare TCP exchange."""
    with serving(folder) as daemon:
        client = daemon.connect()
        for side in (16, 224):
            model = Model.make(folder / f"side{side}", side=side)
            client.load_on("cpu", "m", model)
            call = packed_call("infer", model="m", input=raw(model.frame))
            with socket.create_server(("127.0.0.1", 0)) as listener:
                peer = multiprocessing.Process(target=sink, args=(listener, len(call)), daemon=True)
                peer.start()
                bare = open_socket(url_of(listener))
            ours, waits, theirs, end = [], [], [], time.monotonic() + options.seconds / 2
            while time.monotonic() < end:
                elapsed, answer = exchange(client.socket, call)
                timing = msgpack.unpackb(answer)[3]["timing"]
                ours.append(elapsed - timing["run_us"])
                waits.append(timing["queue_us"])
                theirs.append(exchange(bare, call)[0])
            bare.close()
            peer.join()
            ours, waits, theirs = map(statistics.median, (ours, waits, theirs))
            print(
                f"{len(call)} bytes: {ours:.0f} us around the run, of which {waits:.0f} us waiting "
                f"for the core; bare TCP {theirs:.0f} us: {ours / theirs:.2f}x"
            )


def start_up(folder, models, _options):
    """From starting the process to the first frame's answer, with a stored model."""
    flags = ("--store", folder / "store")
    with serving(folder, *flags) as daemon:
        frame = frame_for(daemon.connect().load("m", models[0]))
    times = []
    for _ in range(5):
        start = time.perf_counter()
        with serving(folder, *flags) as daemon:
            client = daemon.connect()
            client.infer("m", frame)
            times.append(time.perf_counter() - start)
            for _ in range(20):
                client.infer("m", frame)
            resident = daemon.resident_bytes()
    print(f"first answer after {statistics.median(times) * 1e3:.0f} ms")
    print(f"resident {resident / MB:.1f} MB")


@contextlib.contextmanager
def streaming(daemon, models):
    """Eight clients that check every answer. Gives the list that their latencies go to."""
    admin, expected, latencies, stop = daemon.connect(), {}, [], threading.Event()
    for model in models:
        loaded = admin.load("m", model)
        frame = frame_for(loaded)
        expected[loaded["version"]] = admin.infer("m", frame)["outputs"]
    assert expected[1] != expected[2]

    def stream(client):
        while not stop.is_set():
            start = time.perf_counter()
            answer = client.infer("m", frame)
            latencies.append(time.perf_counter() - start)
            assert answer["outputs"] == expected[answer["version"]]

    with ThreadPoolExecutor(8) as pool:
        streams = [pool.submit(stream, daemon.connect()) for _ in range(8)]
        try:
            yield latencies
        finally:
            stop.set()
    for finished in streams:
        finished.result()


def swap_latency(folder, models, options):
    """p99 with five loads a second, each prepared anew, over p99 without, in alternate seconds."""
    with serving(folder, "--max-standby", 0) as daemon, streaming(daemon, models) as latencies:
        admin, turns, samples, swaps = daemon.connect(), itertools.cycle(models), ([], []), 0
        for second in range(2 * options.seconds):
            first, start = len(latencies), time.monotonic()
            for step in range(1, 6):
                if second % 2 and time.monotonic() < start + 1:
                    admin.load("m", next(turns))
                    swaps += 1
                time.sleep(max(0, start + step / 5 - time.monotonic()))
            samples[second % 2].extend(latencies[first:])
    calm, swapping = map(p99, samples)
    print(f"p99 {calm * 1e3:.1f} ms calm, {swapping * 1e3:.1f} ms swapping: {swapping / calm:.2f}x")
    print(f"{swaps} swaps in {options.seconds} s, {len(latencies)} frames, none failed or wrong")


def swap_memory(folder, models, options):
    """Resident memory after 50 swaps and at the end, with versions prepared anew or kept ready."""
    for standby in (0, 2):
        flags = ("--max-standby", standby)
        with serving(folder, *flags) as daemon, streaming(daemon, models) as latencies:
            admin, resident = daemon.connect(), []
            for swap in range(options.swaps):
                admin.load("m", models[swap % 2])
                resident.append(daemon.resident_bytes() / MB)
        # A version is freed just after its swap, so single samples catch one version or two.
        early, late = statistics.median(resident[40:60]), statistics.median(resident[-20:])
        print(
            f"standby {standby}: {early:.1f} MB after 50 swaps, {late:.1f} MB after "
            f"{options.swaps} ({late / early - 1:+.1%}); {len(latencies)} frames, all right"
        )


def hold_connections(url, web, idle, connected):
    """Holds idle connections, and a twentieth as many that each send ten bytes a second."""
    call = packed_call("infer", input=raw(bytes(MB)))[:100]
    sockets, tricklers = [], []
    for number in range(idle + max(idle // 20, 1)):
        by_http = web and number % 2
        sockets.append(web.connect() if by_http else open_socket(url))
        exchange(sockets[-1], head("/rpc/ping", 0) if by_http else packed_call("ping"))
        if number >= idle:
            sockets[-1].sendall(head("/rpc/infer", MB) if by_http else call)
            tricklers.append(sockets[-1])
    connected.set()
    for trickler in itertools.cycle(tricklers):
        trickler.sendall(b"\0")
        time.sleep(0.1 / len(tricklers))


@contextlib.contextmanager
def idle_connections(daemon, client, web, idle):
    connected, before = multiprocessing.Event(), client.call("info")["connections"]
    process = multiprocessing.Process(
        target=hold_connections, args=(daemon.url, web, idle, connected)
    )
    process.start()
    try:
        wait_until(lambda: connected.is_set() or not process.is_alive())
        yield
        assert client.call("info")["connections"] > idle + before
    finally:
        process.terminate()
        process.join()
    wait_until(lambda: client.call("info")["connections"] == before)


def idle_load(folder, _models, options):
    """A client's p99 amid idle and trickling RPC and HTTP connections, over its p99 alone."""
    with serving(folder, *http_flags()) as daemon:
        client, web, calls = daemon.connect(), has_http() and Web(daemon), {}
        http_socket = web and web.socket()
        for side in (16, 224):
            name, model = f"side{side}", Model.make(folder / f"side{side}", side=side)
            client.load(name, model)
            call = packed_call("infer", model=name, input=raw(model.frame))
            calls[f"{side}x{side} by RPC"] = client.socket, call
            if web:
                request = post_bytes(f"/v2/models/{name}/infer?format=raw", model.frame)
                calls[f"{side}x{side} by HTTP"] = http_socket, request

        def measure(connection, call):
            times, end = [], time.monotonic() + 0.25
            while time.monotonic() < end or len(times) < 2:
                elapsed, answer = exchange(connection, call)
                if connection is http_socket:
                    assert json.loads(answer.partition(b"\r\n\r\n")[2])["outputs"]
                else:
                    assert msgpack.unpackb(answer)[2] is None
                times.append(elapsed)
            return times

        alone, beside = ({kind: [] for kind in calls} for _ in range(2))
        for _ in range(options.seconds):
            for kind, call in calls.items():
                alone[kind] += measure(*call)
            with idle_connections(daemon, client, web, options.connections):
                # On a busy processor the scheduler first takes back what the connecting cost.
                measure(*calls["16x16 by RPC"])
                for kind, call in calls.items():
                    beside[kind] += measure(*call)
    for kind in calls:
        calm, busy = p99(alone[kind]), p99(beside[kind])
        print(
            f"{kind}: p99 {calm:.0f} us alone, {busy:.0f} us beside idle connections: "
            f"{busy / calm:.2f}x of {len(beside[kind])} frames"
        )


def frames_a_second(daemon, count, call):
    """With one frame in flight on each of `count` connections."""
    with contextlib.ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        for _ in range(count):
            client = stack.enter_context(Client(daemon.url))
            client.call("ping")
            selector.register(client.socket, selectors.EVENT_READ, client)
        start, frames = time.monotonic(), 0
        for key in selector.get_map().values():
            key.data.send_body(call)
        while selector.get_map():
            for key, _ in selector.select():
                assert key.data.receive()[1] is None
                frames += 1
                if time.monotonic() < start + 0.5:
                    key.data.send_body(call)
                else:
                    selector.unregister(key.fileobj)
        return frames / (time.monotonic() - start)


def connections(folder, models, options):
    """Throughput with a frame in flight on each of many connections, over that on 8, by turns."""
    many = options.connections
    with serving(folder, "--max-queue", max(many, 8)) as daemon:
        frame = frame_for(daemon.connect().load("m", models[0]))
        call = packed_call("infer", model="m", input=raw(frame))
        rounds = [
            [frames_a_second(daemon, count, call) for count in (8, many)]
            for _ in range(options.seconds)
        ]
    few_rate, many_rate = map(statistics.median, zip(*rounds))
    ratios = sorted(after / before for before, after in rounds)
    print(
        f"{few_rate:.0f} frames/s on 8, {many_rate:.0f} on {many}: "
        f"{statistics.median(ratios):.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    )


PARTS = {
    part.__name__: part
    for part in (round_trip, start_up, swap_latency, swap_memory, idle_load, connections)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--pair", nargs=2, action="append", type=Path, metavar=("NET", "PARAM"))
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--swaps", type=int, default=1000)
    parser.add_argument("--connections", type=int, default=1000)
    options = parser.parse_args()
    allow_many_files()
    if set(options.parts) - set(PARTS) or len(options.pair or "..") != 2 or options.swaps < 60:
        parser.error("name known parts, no or two pairs with the same input, and 60 swaps or more")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        models = [
            Model(net.parent, net.read_bytes(), param.read_bytes(), b"")
            for net, param in options.pair or []
        ] or [Model.make(folder / f"seed{seed}", seed=seed, side=128) for seed in (1, 2)]
        for name in options.parts or PARTS:
            print(f"{name}: {PARTS[name].__doc__}")
            PARTS[name](folder, models, options)


if __name__ == "__main__":
    main()
