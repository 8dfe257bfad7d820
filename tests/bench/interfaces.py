"""Each feature through each interface, on a small and a large picture.

    tests/bench/interfaces.py [--frames N] [FEATURE...]

A figure is the processor time of a frame in milliseconds, the client's and the daemon's together,
which a busy machine disturbs less than it does a clock. "Network" is the networks' own part of it.
"Peer" is a plain program in one process: OpenCV on one thread, plus that time. "Worst" is the
slowest interface over the peer. The models are the small sample networks, so that nothing hides
behind them.
"""

import argparse
import contextlib
import mmap
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "client/python"))
import tidld
from harness import BUILD, Daemon, Model, has_http, program
from products import gst_command
from web import Web

SIZES = {"small": (640, 480), "large": (3840, 2160)}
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
    draw: bool = False


FEATURES = {
    "jpeg": Feature("jpeg"),
    "png": Feature("png"),
    "nv12": Feature("nv12"),
    "nv12-tcp": Feature("nv12", transport="tcp"),
    "rgb": Feature("rgb"),
    "y4m": Feature("i420"),
    "mask": Feature("nv12", "segmenter"),
    "also": Feature("nv12", also="segmenter"),
    "then": Feature("nv12", then="classifier"),
    "regions": Feature("nv12", "classifier", regions=len(REGIONS)),
    "draw": Feature("nv12", "segmenter", draw=True),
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
        self.path = folder / f"frame.{feature.format}"
        self.path.write_bytes(self.data)

    def cli(self, count):
        feature, (width, height) = self.feature, self.size
        words = [program("tidlctl"), "-s", self.url, "infer", feature.model]
        words += ["--draw", "-"] if feature.draw else ["--json"]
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
        return None if feature.draw else child_seconds(words)

    def python(self, count):
        feature = self.feature
        layout = {} if self.is_file else {"format": feature.format, "size": self.size}
        options = {"then": feature.then or None, "regions": REGIONS if feature.regions else None}
        models = [feature.model, feature.also] if feature.also else [feature.model]

        def step():
            self.results = client.infer_all(models, self.data, threshold=0.25, **layout, **options)
            for result in self.results[0].regions or self.results:
                {"classes": result.top, "boxes": result.boxes, "mask": result.mask}[result.kind]()
            if feature.draw:
                result.draw(self.data, **layout)

        with tidld.Client(self.url) as client:
            return own_seconds(step, count)

    def http(self, count):
        feature = self.feature
        if not has_http() or feature not in (Feature(feature.format, feature.model),):
            return None
        query = f"?format={feature.format}&width={self.size[0]}&height={self.size[1]}"
        path = f"/v2/models/{feature.model}/infer{'' if self.is_file else query}"
        web = Web(self.daemon)
        with contextlib.closing(web.connection):
            return own_seconds(lambda: web.post(path, self.data).json, count)

    def gstreamer(self, count):
        feature, (width, height) = self.feature, self.size
        if self.is_file or feature.regions or not (BUILD / "lib/libgsttidld.so").exists():
            return None
        source = f"filesrc location={self.path} blocksize={len(self.data)}"
        parser = f"rawvideoparse format={feature.format} width={width} height={height}"
        element = f"tidldinfer server={self.url} draw={feature.draw} model={feature.model}"
        element += f",{feature.also}" if feature.also else ""
        element += f" then={feature.then}" if feature.then else ""
        command = gst_command(
            f"{source} ! {parser} ! imagefreeze num-buffers={count} ! {element} ! fakesink"
        )
        return child_seconds([word for word in command["args"] if word != "-m"], env=command["env"])

    def peer(self, count, side, crops):
        """Makes each network's input, and for `draw` the tinted picture's JPEG."""
        feature, (width, height) = self.feature, self.size
        data = np.frombuffer(self.data, np.uint8)
        codes = {"nv12": cv2.COLOR_YUV2BGR_NV12, "i420": cv2.COLOR_YUV2BGR_I420}

        def step():
            if self.is_file:
                image = cv2.imdecode(data, cv2.IMREAD_COLOR)
            elif feature.format == "rgb":
                image = data.reshape(height, width, 3)
            else:
                image = cv2.cvtColor(data.reshape(-1, width), codes[feature.format])
            wholes = [image] * (not feature.regions) * (2 if feature.also else 1)
            for part in wholes + [image[y : y + h, x : x + w] for x, y, w, h in crops]:
                small = cv2.resize(part, (side, side), interpolation=cv2.INTER_AREA)
                np.ascontiguousarray(small.transpose(2, 0, 1))
            if feature.draw:
                tint = cv2.resize(small, self.size, interpolation=cv2.INTER_NEAREST)
                cv2.imencode(".jpg", cv2.addWeighted(image, 0.6, tint, 0.4, 0))

        return own_seconds(step, count)

    def daemon_seconds(self):
        tasks = Path(f"/proc/{self.daemon.process.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9

    def measure(self, interface, count):
        """Milliseconds for one more frame, so that starting up does not count."""
        totals = []
        for frames in (count // 4, count // 4 + count):
            before = self.daemon_seconds()
            if (seconds := interface(frames)) is None:
                return None
            totals.append(seconds + self.daemon_seconds() - before)
        return (totals[1] - totals[0]) / count * 1000


def network_ms(client):
    """The least time of each model on a raw frame."""
    times = {}
    for name in MODELS:
        frame = bytes(client.model(name).frame_bytes)
        times[name] = min(client.infer(name, frame, format="raw").timing.run_us for _ in range(20))
    return {name: microseconds / 1000 for name, microseconds in times.items()}


def report(case, name, size_name, count, networks, side):
    feature = case.feature
    interfaces = (case.cli, case.c, case.python, case.http, case.gstreamer)
    times = [case.measure(interface, count) for interface in interfaces]
    boxes = [box.pixels for box in case.results[0].boxes() if box.then] if feature.then else []
    crops = [(x, y, max(right - x, 1), max(bottom - y, 1)) for x, y, right, bottom in boxes]
    crops = REGIONS if feature.regions else crops
    network = networks.get(feature.also, 0) + networks["classifier"] * len(crops)
    network += 0 if feature.regions else networks[feature.model]
    peer = case.peer(count, side, crops) / count * 1000 + network
    figures = [network, peer, *times]
    worst = max(filter(None, times)) / peer
    cells = "".join(f"{figure:10.2f}" if figure else f"{'-':>10}" for figure in figures)
    print(f"{name:9}{size_name:6}{cells}{worst:9.2f}x", flush=True)


def report_copies(daemon, folder, count):
    """What a large frame costs beyond a small one, in copies of its bytes. The network looks at a
    corner alone, so converting it costs the same in both."""
    corner = Feature("nv12", "classifier", regions=1)
    cases = [Case(daemon, folder / name, corner, SIZES[name]) for name in SIZES]
    frame, target = cases[1].data, mmap.mmap(-1, len(cases[1].data))
    copy_ms = 0
    with tidld.Client(daemon.url) as client:
        for _ in range(count):  # between frames, since a tight loop would keep it all in the cache
            client.infer("classifier", cases[0].data, format="nv12", size=cases[0].size)
            copy_ms += own_seconds(lambda: target.write(frame), 1) / count * 1000
            target.seek(0)
    copy_ms *= 1 - len(cases[0].data) / len(cases[1].data)
    small, large = (case.measure(case.c, count) for case in cases)
    print(f"Copies of a frame over ipc://, in C and the daemon: {(large - small) / copy_ms:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--frames", type=int, default=16, help="of the large picture")
    parser.add_argument(
        "features", nargs="*", metavar="FEATURE", help=", ".join([*FEATURES, "copies"])
    )
    options = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        flags = [
            "--listen",
            f"ipc://{folder}/s",
            "--listen",
            "tcp://127.0.0.1:0",
            "--store",
            "none",
        ]
        daemon = Daemon(folder / "log", *flags, *(["--http", "127.0.0.1:0"] if has_http() else []))
        stack.callback(daemon.stop)
        client = stack.enter_context(tidld.Client(daemon.url))
        for kind in MODELS:
            meta = {"preprocess": {"ti_type": 4}}
            client.load(kind, Model.make(folder / kind, kind, side=224).folder, meta=meta)
        networks = network_ms(client)
        titles = ("Network", "Peer", "tidlctl", "C", "Python", "HTTP", "GStreamer", "Worst")
        print(f"{'Feature':15}" + "".join(f"{title:>10}" for title in titles))
        for size_name in SIZES:
            (folder / size_name).mkdir()
        for name in options.features or [*FEATURES, "copies"]:
            if name == "copies":
                report_copies(daemon, folder, 20 * options.frames)
                continue
            for size_name, size in SIZES.items():
                case = Case(daemon, folder / size_name, FEATURES[name], size)
                count = options.frames * (1 if size_name == "large" else 6)
                report(case, name, size_name, count, networks, 224)


if __name__ == "__main__":
    main()
