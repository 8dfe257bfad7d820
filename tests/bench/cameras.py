"""How the daemon shares itself among cameras, photos and a shadow.

    tests/bench/cameras.py NET PARAM [--seconds S] [PART...]

The client is Python, on the same machine.
"""

import argparse
import collections
import os
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import Model
from rpc import raw
from serving import frame_for, serving
from web import picture

FPS = 30


def nv12(width, height):
    return {
        "format": "nv12",
        "width": width,
        "height": height,
        "data": os.urandom(width * height * 3 // 2),
    }


def closed_loop(client, seconds, **arguments):
    """The time of each call, in milliseconds."""
    times, end = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        client.call("infer", **arguments)
        times.append(1000 * (time.perf_counter() - start))
    return times


def fairness(folder, model, seconds):
    with serving(folder, "--pace", "--cores", "eve=2,dsp=1") as daemon:
        client, frame = daemon.connect(), nv12(1280, 720)
        client.load("m", model, groups="auto")
        priorities, ticks = {"front": 1, "left": 0, "right": 0, "rear": 0}, int(seconds * FPS)
        results = collections.Counter()

        def receive():
            for _ in range(ticks * len(priorities)):
                if result := client.receive()[2]:
                    results[result["camera"]] += 1

        receiver = threading.Thread(target=receive)
        receiver.start()
        start = time.perf_counter()
        for tick in range(ticks):
            time.sleep(max(start + tick / FPS - time.perf_counter(), 0))
            for camera, priority in priorities.items():
                client.send("infer", model="m", input=frame, latest=camera, priority=priority)
        receiver.join()
        stats = client.call("stats", model="m")
        print(f"Results of {ticks} frames each, front with priority: {dict(results)}")
        print(f"Conversions: {stats['decode']['runs']} for {stats['frames']} results")


def photos(folder, model, seconds):
    with serving(folder) as daemon:
        batch, client = daemon.connect(), daemon.connect()
        batch.load("photos", model)
        client.load("small", Model.make(folder / "small"))
        photo = {"format": "jpeg", "data": picture("JPEG", (4000, 3000))}
        one_ms = batch.call("infer", model="photos", input=photo)["timing"]["decode_us"] / 1000
        call = {"model": "small", "input": {"data": picture()}}
        alone = closed_loop(client, 0.3, **call)
        for _ in range(100):
            batch.send("infer", model="photos", input=photo)
        beside = closed_loop(client, min(seconds, 20 * one_ms / 1000), **call)
        assert client.call("info")["decoders"]["waiting"] > 0
        print(
            f"A small model alone: {statistics.median(alone):.2f} ms. Beside 12 MP photos of "
            f"{one_ms:.0f} ms: {statistics.median(beside):.2f} ms, and at most {max(beside):.1f}"
        )


def shadow(folder, model, seconds):
    """Two daemons at the same time, so that the machine's other work delays both alike."""

    def serve(has_shadow):
        (folder / str(has_shadow)).mkdir()
        with serving(folder / str(has_shadow), "--pace", "--cores", "eve=1,dsp=1") as daemon:
            client = daemon.connect()
            frame = frame_for(client.load("m", model, groups="auto"))
            if has_shadow:
                client.load("m", model, groups="auto", meta={"name": "newer"}, shadow=True)
            times = closed_loop(client, seconds, model="m", input=raw(frame))
            return statistics.mean(times), client.call("stats", model="m")

    with ThreadPoolExecutor() as pool:
        (alone, _), (beside, stats) = pool.map(serve, (False, True))
    print(
        f"A shadow costs {1 - alone / beside:.1%} of results, and ran "
        f"{stats['shadow']['frames']} of {stats['frames']} frames"
    )


def two_processors(folder, model, seconds):
    for wrapper in (("taskset", "-c", "0"), ()):
        with serving(folder, "--cores", "cpu=1", wrapper=wrapper) as daemon:
            client = daemon.connect()
            frame = frame_for(client.load("m", model, groups="auto", range="stored"))
            closed_loop(client, seconds, model="m", input=raw(frame))
            median = client.call("stats", model="m")["run_us"]["p50"]
            print(f"One cpu core, {'one processor' if wrapper else 'all'}: {median:.0f} µs")


def main():
    parts = {f.__name__: f for f in (fairness, photos, shadow, two_processors)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pair", nargs=2, type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--seconds", type=float, default=5)
    options = parser.parse_intermixed_args()
    model = Model(None, *(path.read_bytes() for path in options.pair), b"")
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory(prefix="tidld-") as folder:
            parts[name](Path(folder), model, options.seconds)


if __name__ == "__main__":
    main()
