"""Each feature through each interface, on a small and a large picture.

    tests/bench/interfaces.py [--seconds S] [FEATURE...]

A figure is the processor time of a frame in milliseconds, the client's and the daemon's together,
and the least of three rounds. "Network" is the networks' own part of it. "Peer" is a plain program
in one process: OpenCV on one thread, plus that time. "Worst" is the slowest interface over the
peer. The models are the small sample networks, so that nothing hides behind them.
"""

import argparse
import base64
import contextlib
import functools
import io
import itertools
import json
import math
import mmap
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import cv2
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "client/python"))
import tidld
from harness import BUILD, Daemon, Model, has_http, program
from products import gst_command
from web import Web

SIZES = {"small": (640, 480), "large": (3840, 2160)}
ROUNDS = 3
# As tidlctl writes it: quality 92 and full chroma.
PILLOW_JPEG = {"quality": 92, "subsampling": 0}
OPENCV_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 92, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, 0x111111]
SIDE = 224  # of the networks' inputs
MODELS = ("classifier", "detector", "segmenter")
REGIONS = [(16 * i, 8 * i, 200, 200) for i in range(16)]


@dataclass(frozen=True)
class Feature:
    format: str
    model: str = "detector"
    transport: str = "ipc"
    also: str = ""
    then: str = ""
    regions: int = 0
    draw: str = ""  # the drawing's format
    versions: int = 1  # that the frames take turns over
    base64: bool = False
    camera: str = ""  # its results go to a subscriber too


FEATURES = {
    "jpeg": Feature("jpeg"),
    "png": Feature("png"),
    "nv12": Feature("nv12"),
    "nv12-tcp": Feature("nv12", transport="tcp"),
    "base64": Feature("nv12", base64=True),
    "yuyv": Feature("yuyv"),
    "rgb": Feature("rgb"),
    "y4m": Feature("i420"),
    "mask": Feature("nv12", "segmenter"),
    "also": Feature("nv12", also="segmenter"),
    "then": Feature("nv12", then="classifier"),
    "regions": Feature("nv12", "classifier", regions=len(REGIONS)),
    "draw": Feature("nv12", "segmenter", draw="jpg"),
    "draw-png": Feature("nv12", draw="png"),
    "publish": Feature("nv12", camera="front"),
    "versions": Feature("nv12", versions=4),
}


def photo(size):
    """Smooth shapes under a little noise, which compresses about as a photograph does."""
    rng = np.random.default_rng(size)
    shapes = cv2.resize(rng.integers(0, 240, (24, 32, 3), np.uint8), size, None, 0, 0, 2)
    return cv2.add(shapes, rng.integers(0, 12, shapes.shape, np.uint8))


def encoded(bgr, format):
    if format in ("jpeg", "png"):
        return cv2.imencode(f".{format}", bgr)[1].tobytes()
    if format == "rgb":
        return bgr[..., ::-1].tobytes()
    planes = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420).ravel()
    luma = bgr[..., 0].size
    chroma = planes[luma:].reshape(2, -1)
    if format == "yuyv":
        pairs = chroma.T.reshape(len(bgr) // 2, -1).repeat(2, axis=0)
        return np.stack([planes[:luma], pairs.ravel()], axis=1).tobytes()
    return planes[:luma].tobytes() + (chroma.T if format == "nv12" else chroma).tobytes()


def child_seconds(words, stream=b"", head=b"", count=0, env=None):
    """The processor time of a program that is given `stream` `count` times."""
    process = subprocess.Popen(
        list(map(str, words)), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=env
    )
    with process.stdin:
        for part in [head, *[stream] * count]:
            process.stdin.write(part)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0, words
    return usage.ru_utime + usage.ru_stime


def own_seconds(step, count):
    start = time.process_time()
    for _ in range(count):
        step()
    return time.process_time() - start


class Case:
    """One feature at one size. Each interface runs `count` frames, and returns the client's
    processor time, or None if it lacks the feature."""

    def __init__(self, daemon, folder, feature, size):
        self.daemon, self.feature, self.size = daemon, feature, size
        self.url = next(url for url in daemon.urls if url.startswith(feature.transport))
        self.is_file = feature.format in ("jpeg", "png")
        self.data = encoded(photo(size), feature.format)
        self.path = folder / f"frame-{size[0]}.{feature.format}"
        self.path.write_bytes(self.data)

    def cli(self, count):
        feature, (width, height) = self.feature, self.size
        words = [program("tidlctl"), "-s", self.url, "infer", feature.model]
        if feature.base64 or feature.versions > 1:
            return None
        drawing = {"jpg": "-", "png": self.path.with_name("drawn.png")}.get(feature.draw)
        words += ["--draw", drawing, "--quiet"] if drawing else ["--json"]
        words += ["--camera", feature.camera] if feature.camera else []
        words += ["--also", feature.also] if feature.also else []
        words += ["--then", feature.then] if feature.then else []
        for region in REGIONS[: feature.regions]:
            words += ["--region", ",".join(map(str, region))]
        words = ["sh", "-c", 'exec "$@" 2>/dev/null', "-", *words]
        if feature.format == "png":
            return child_seconds(words + [self.path] * count)
        if feature.format == "i420":
            head = f"YUV4MPEG2 W{width} H{height}\n".encode()
            return child_seconds(words, b"FRAME\n" + self.data, head, count)
        words += [] if self.is_file else ["--format", feature.format, "--size", f"{width}x{height}"]
        return child_seconds(words, self.data, count=count)

    def c(self, count):
        feature, size = self.feature, (0, 0) if self.is_file else self.size
        words = [program("bench_client"), self.url, count, self.path, feature.format, *size]
        words.append(feature.model)
        words += ["also", feature.also] if feature.also else []
        words += ["then", feature.then] if feature.then else []
        words += ["regions", feature.regions] if feature.regions else []
        words += ["camera", feature.camera] if feature.camera else []
        words += ["versions", feature.versions] if feature.versions > 1 else []
        return None if feature.draw or feature.base64 else child_seconds(words)

    def versions(self):
        return itertools.cycle(range(1, self.feature.versions + 1))

    def python(self, count):
        feature, versions = self.feature, self.versions()
        layout = {} if self.is_file else {"format": feature.format, "size": self.size}
        options = {"then": feature.then or None, "regions": REGIONS if feature.regions else None}
        options |= {"camera": feature.camera or None, "threshold": 0.25, **layout}
        models = [feature.model, feature.also] if feature.also else [feature.model]

        def step():
            results = client.infer_all(models, self.data, version=next(versions), **options)
            for result in results[0].regions or results:
                {"classes": result.top, "boxes": result.boxes, "mask": result.mask}[result.kind]()
            if feature.draw:
                result.draw(self.data, **layout).save(io.BytesIO(), "jpeg", **PILLOW_JPEG)

        with tidld.Client(self.url) as client:
            return None if feature.base64 or feature.draw == "png" else own_seconds(step, count)

    def http(self, count):
        feature, versions = self.feature, self.versions()
        if not has_http() or feature.draw or feature.transport == "tcp":
            return None
        given = {"format": feature.format, "width": self.size[0], "height": self.size[1]}
        query = {} if self.is_file else dict(given)
        query |= {key: getattr(feature, key) for key in ("then", "camera") if getattr(feature, key)}
        if feature.regions:
            query["regions"] = ",".join(str(edge) for region in REGIONS for edge in region)
        path, body = f"/v2/models/{feature.model}/versions/{{}}/infer?{urlencode(query)}", self.data
        if feature.base64 or feature.also:
            call = {"models": [feature.model, *filter(None, [feature.also])], "tensors": False}
            call |= {"labelled": True, "input": given | {"data": "DATA"}}
            path = "/rpc/infer"
            body = json.dumps(call).encode().replace(b"DATA", base64.b64encode(body))
        web = Web(self.daemon)
        with contextlib.closing(web.connection):
            return own_seconds(lambda: web.post(path.format(next(versions)), body).json, count)

    def gstreamer(self, count):
        feature, (width, height) = self.feature, self.size
        lacks = self.is_file or feature.regions or feature.base64 or feature.versions > 1
        if lacks or feature.draw == "png" or not (BUILD / "lib/libgsttidld.so").exists():
            return None
        source = f"filesrc location={self.path} blocksize={len(self.data)}"
        format = feature.format.replace("yuyv", "yuy2")
        parser = f"rawvideoparse format={format} width={width} height={height}"
        element = f"tidldinfer server={self.url} draw={bool(feature.draw)} model={feature.model}"
        element += f",{feature.also}" if feature.also else ""
        element += f" then={feature.then}" if feature.then else ""
        element += f" camera={feature.camera}" if feature.camera else ""
        command = gst_command(
            f"{source} ! {parser} ! imagefreeze num-buffers={count} ! {element} ! fakesink"
        )
        return child_seconds([word for word in command["args"] if word != "-m"], env=command["env"])

    def peer(self, count, crops):
        """Makes each network's input, and for `draw` the drawing's file."""
        feature, (width, height) = self.feature, self.size
        data = np.frombuffer(self.data, np.uint8)
        codes = {"nv12": cv2.COLOR_YUV2BGR_NV12, "i420": cv2.COLOR_YUV2BGR_I420}

        def step():
            if self.is_file:
                image = cv2.imdecode(data, cv2.IMREAD_COLOR)
            elif feature.format == "rgb":
                image = data.reshape(height, width, 3)
            elif feature.format == "yuyv":
                image = cv2.cvtColor(data.reshape(height, width, 2), cv2.COLOR_YUV2BGR_YUYV)
            else:
                image = cv2.cvtColor(data.reshape(-1, width), codes[feature.format])
            wholes = [image] * (not feature.regions) * (2 if feature.also else 1)
            for part in wholes + [image[y : y + h, x : x + w] for x, y, w, h in crops]:
                small = cv2.resize(part, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
                np.ascontiguousarray(small.transpose(2, 0, 1))
            if feature.draw and feature.model == "segmenter":
                tint = cv2.resize(small, self.size, interpolation=cv2.INTER_NEAREST)
                image = cv2.addWeighted(image, 0.6, tint, 0.4, 0)
            if feature.draw:
                cv2.imencode(f".{feature.draw}", image, OPENCV_JPEG * (feature.draw == "jpg"))

        return own_seconds(step, count)

    def daemon_seconds(self):
        tasks = Path(f"/proc/{self.daemon.process.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9

    def measure(self, interfaces, count, with_daemon=True):
        """Each one's milliseconds for one more frame, so that starting up does not count. They
        take turns, so that other work on the machine delays all alike."""
        few = max(count // 4, 2)
        least = {(each, frames): math.inf for each in interfaces for frames in (few, few + count)}
        for interface, frames in [*least] * ROUNDS:
            before = self.daemon_seconds()
            if (seconds := interface(frames)) is not None:
                seconds += with_daemon * (self.daemon_seconds() - before)
                least[interface, frames] = min(least[interface, frames], seconds)
        return [(least[each, few + count] - least[each, few]) / count * 1000 for each in interfaces]

    def networks(self):
        """The least time that the networks take on this picture, and the parts that they see."""
        feature = self.feature
        layout = {} if self.is_file else {"format": feature.format, "size": self.size}
        with tidld.Client(self.url) as client:

            def least_ms(model, regions=None):
                options = {"regions": regions, **layout}
                runs = [client.infer(model, self.data, **options) for _ in range(5)]
                return min(run.timing.run_us for run in runs) / 1000

            crops = REGIONS[: feature.regions]
            if feature.then:
                found = client.infer(feature.model, self.data, then=feature.then, **layout)
                boxes = [box.pixels for box in found.boxes() if box.then]
                crops = [(x, y, right - x, bottom - y) for x, y, right, bottom in boxes]
            wholes = [] if feature.regions else filter(None, [feature.model, feature.also])
            parts = [least_ms("classifier", crops[:1]) * len(crops)] if crops else []
            return sum([*map(least_ms, wholes), *parts]), crops


def report(case, name, size_name, seconds):
    network, crops = case.networks()
    count = int(
        np.clip(seconds / (min(case.peer(1, crops) for _ in "ab") + network / 1000), 3, 200)
    )
    interfaces = (case.cli, case.c, case.python, case.http, case.gstreamer)
    peer, *times = case.measure([functools.partial(case.peer, crops=crops), *interfaces], count)
    peer += network
    worst = np.nanmax(times) / peer
    cells = "".join(f"{each:10.2f}" for each in [network, peer, *times]).replace("nan", "  -")
    print(f"{name:9}{size_name:6}{cells}{worst:9.2f}x", flush=True)


def report_pipe(daemon, folder):
    """tidlctl's own time to read a frame from a pipe and send it."""
    for name in ("jpeg", "nv12"):
        cases = [Case(daemon, folder, FEATURES[name], s) for s in ((1920, 1080), SIZES["large"])]
        small, large = (case.measure([case.cli], 10, with_daemon=False)[0] for case in cases)
        print(f"tidlctl reads a {name} frame in {small:.2f} ms at 1080p, and {large:.2f} at 4K")


def report_copies(daemon, folder, count=100):
    """What a large frame costs beyond a small one, in copies of its bytes. The network looks at a
    corner alone, so converting it costs the same in both."""
    corner = Feature("nv12", "classifier", regions=1)
    cases = [Case(daemon, folder, corner, size) for size in SIZES.values()]
    frame, target = cases[1].data, mmap.mmap(-1, len(cases[1].data))
    copy_ms = 0
    with tidld.Client(daemon.url) as client:
        for _ in range(count):  # between frames, since a tight loop would keep it all in the cache
            client.infer("classifier", cases[0].data, format="nv12", size=cases[0].size)
            copy_ms += own_seconds(lambda: target.write(frame), 1) / count * 1000
            target.seek(0)
    copy_ms *= 1 - len(cases[0].data) / len(cases[1].data)
    small, large = (case.measure([case.c], count)[0] for case in cases)
    print(f"Copies of a frame over ipc://, in C and the daemon: {(large - small) / copy_ms:.2f}")


def main():
    others = {"pipe": report_pipe, "copies": report_copies}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=0.15, help="of the peer in each round")
    parser.add_argument("features", nargs="*", metavar="FEATURE", help=", ".join(FEATURES | others))
    options = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        flags = ["--listen", f"ipc://{folder}/s", "--listen", "tcp://127.0.0.1:0"]
        flags += ["--store", "none", "--publish", f"ipc://{folder}/results"]
        daemon = Daemon(folder / "log", *flags, *(["--http", "127.0.0.1:0"] if has_http() else []))
        stack.callback(daemon.stop)
        words = ["nanocat", "--sub", "--connect", f"ipc://{folder}/results", "--raw"]
        subscriber = stack.enter_context(subprocess.Popen(words, stdout=subprocess.DEVNULL))
        stack.callback(subscriber.terminate)
        client = stack.enter_context(tidld.Client(daemon.url))
        for kind in MODELS:
            package = Model.make(folder / kind, kind, side=SIDE).folder
            for version in range(4):
                meta = {"name": str(version), "preprocess": {"ti_type": 4}}
                client.load(kind, package, meta=meta, activate=version == 0)
        titles = ("Network", "Peer", "tidlctl", "C", "Python", "HTTP", "GStreamer", "Worst")
        print(f"{'Feature':15}" + "".join(f"{title:>10}" for title in titles))
        for name in options.features or FEATURES | others:
            if name in others:
                others[name](daemon, folder)
                continue
            for size_name, size in SIZES.items():
                report(Case(daemon, folder, FEATURES[name], size), name, size_name, options.seconds)


if __name__ == "__main__":
    main()
