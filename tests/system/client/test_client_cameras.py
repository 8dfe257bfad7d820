"""Cameras through the clients: the manual's C program, regions, several models and shadows."""

import collections
import contextlib
import fcntl
import json
import os
import re
import select
import socket
import subprocess
import threading
import tracemalloc
from pathlib import Path

import msgpack
import pytest
import tidld
from harness import SANITIZER_REPORT, process_status, sanitizers, wait_until
from manual import first_block
from PIL import Image
from products import BOX_CLASSES, COLOUR_BLOCKS, MASK_CLASSES, compiled, label_all
from rpc import WAIT_SECONDS, url_of
from tensors import noise

CAMERAS = ("front", "left", "right", "rear")
NV12_720P = noise(1280 * 720 * 3 // 2).tobytes()


@pytest.fixture(params=["ipc", "tcp"])
def listen(request, ipc_url):
    return "--listen", ipc_url if request.param == "ipc" else "tcp://127.0.0.1:0"


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    source = first_block("docs/cameras.md", "c")
    assert len(source.splitlines()) <= 85
    return compiled(source, tmp_path_factory.mktemp("product") / "product")


def load_product_models(daemon, make_model):
    client = daemon.connect()
    label_all(client, "detector", make_model("detector"), BOX_CLASSES)
    label_all(client, "roads", make_model("segmenter", side=16), MASK_CLASSES)
    label_all(client, "classifier", make_model(side=16), 10)
    return client


class CameraProgram:
    """The product, with a pipe for each camera."""

    def __init__(self, product, url):
        ends = [os.pipe() for _ in CAMERAS]
        self.pipes = [os.fdopen(end, "wb") for _, end in ends]
        self.process = subprocess.Popen(
            [product, url, *(f"/dev/fd/{end}" for end, _ in ends)],
            pass_fds=[end for end, _ in ends],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for end, _ in ends:
            fcntl.fcntl(end, fcntl.F_SETPIPE_SZ, 1 << 20)
            os.close(end)
        self.lines = []
        self.reader = threading.Thread(target=lambda: self.lines.extend(self.process.stdout))
        self.reader.start()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure:
            self.process.kill()
        for pipe in self.pipes:
            with contextlib.suppress(BrokenPipeError):
                pipe.close()
        status = self.process.wait(WAIT_SECONDS)
        self.reader.join()
        self.process.stdout.close()
        assert not SANITIZER_REPORT.search("".join(self.lines))
        assert failure or status == 0

    def send_frames(self, frames):
        for _ in range(frames):
            for pipe in self.pipes:
                pipe.write(NV12_720P)
                pipe.flush()


def test_the_manuals_product_serves_four_cameras(start_daemon, make_model, product, listen):
    daemon = start_daemon(*listen)
    client = load_product_models(daemon, make_model)
    with CameraProgram(product, daemon.url) as program:
        program.send_frames(6)
        assert process_status(program.process, "Threads") <= 2 + (
            "thread" in sanitizers()
        )  # its own, and nanomsg's
    seen = collections.Counter(line.split(":")[0] for line in program.lines)
    assert set(seen) == {f"{camera} {m}" for camera in CAMERAS for m in ("detector", "roads")}
    assert any(
        re.search(r"detector\d+ at \d+,\d+ is classifier\d;", line) for line in program.lines
    )
    assert all(" mostly roads" in line for line in program.lines if " roads:" in line)
    cameras = client.call("stats", model="roads")["cameras"]
    assert {c["name"]: (c["priority"], c["frames"]) for c in cameras} == {
        name: (name == "front", seen[f"{name} roads"]) for name in CAMERAS
    }


@pytest.mark.heavy
def test_a_stalled_daemon_costs_two_frames_a_camera(start_daemon, make_model, product, listen):
    daemon = start_daemon(*listen)
    client = load_product_models(daemon, make_model)
    with CameraProgram(product, daemon.url) as program:
        program.send_frames(1)
        wait_until(lambda: len(client.call("stats", model="roads")["cameras"]) == 4)
        before = process_status(program.process, "VmRSS")
        with daemon.frozen():
            program.send_frames(300)  # what ten seconds bring
            grown = process_status(program.process, "VmHWM") - before
    assert grown * 1024 <= 2 * len(CAMERAS) * len(NV12_720P) * 1.1
    assert {line.split()[0] for line in program.lines[-16:]} == set(CAMERAS)
    assert not [line for line in program.lines if re.match(r"\w+: ", line)]


def test_a_stalled_daemon_costs_python_as_little(start_daemon, make_model, listen):
    daemon = start_daemon(*listen)
    daemon.connect().load("m", make_model(side=16))
    options = {"format": "nv12", "size": (1280, 720), "latest": True}
    with tidld.Client(daemon.url) as client, client.pipeline() as pipeline:
        pipeline.submit("m", NV12_720P, **options)
        assert isinstance(pipeline.take(None)[0][1], tidld.Result)
        with daemon.frozen(), contextlib.ExitStack() as stack:
            tracemalloc.start()
            stack.callback(tracemalloc.stop)
            for number in range(100):
                pipeline.submit("m", bytearray(NV12_720P), tag=number, camera="front", **options)
                assert all(item.reason == "replaced" for _, item in pipeline.take())
            held = tracemalloc.get_traced_memory()[0]
            shared = Path("/proc/self/maps").read_text().count("memfd:")
        assert held < 2.2 * len(NV12_720P) and shared <= 2
        ended = {}
        while pipeline:
            select.select([pipeline], [], [], 0.25)
            ended.update(pipeline.take())
        assert ended[99].camera == "front"


def test_a_replaced_frame_leaves_its_turn_to_the_newer_one():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = tidld.Client(url_of(listener))
        with client.pipeline() as pipeline:
            pipeline.submit("m", bytes(16 << 20), format="raw", camera="fills the socket")
            for camera in ("fast", "slow", "fast"):
                pipeline.submit("m", b"1", format="raw", camera=camera, latest=True)
            calls, cameras = msgpack.Unpacker(), []
            with listener.accept()[0] as peer:
                peer.settimeout(WAIT_SECONDS)
                while len(cameras) < 3:
                    pipeline.take()
                    calls.feed(peer.recv(1 << 20))
                    cameras += [arguments["camera"] for *_, (arguments,) in calls]
    assert cameras[1:] == ["fast", "slow"]


def test_a_region_gives_what_its_crop_gives(daemon, ctl, client, make_model, tmp_path):
    client.load("m", make_model())
    pixels = noise((120, 160, 3))
    Image.fromarray(pixels).save(tmp_path / "a.png")
    regions = [(10, 20, 64, 48), (90, 0, 70, 100)]
    with tidld.Client(daemon.url) as python:
        crops = [python.infer("m", pixels[y : y + h, x : x + w]) for x, y, w, h in regions]
        parts = python.infer("m", pixels, regions=regions).regions
    assert [part.top() for part in parts] == [crop.top() for crop in crops]
    words = [word for each in regions for word in ("--region", ",".join(map(str, each)))]
    ctl("infer", "m", tmp_path / "a.png", *words, "--out", tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == b"".join(c.outputs[0].data.tobytes() for c in crops)


def test_one_frame_goes_to_several_models(start_daemon, tidlctl, make_model, listen):
    daemon = start_daemon(*listen)
    load_product_models(daemon, make_model)
    names = ["roads", "classifier", "detector"]
    words = ("--format", "rgb", "--size", "256x192", "--also", names[1], "--also", names[2])
    stream = {"input": COLOUR_BLOCKS.tobytes() * 3, "text": False, "server": daemon}
    lines = tidlctl("infer", names[0], *words, "--json", **stream).stdout.splitlines()
    said = [(each["frame"], each["model"]) for each in map(json.loads, lines)]
    assert said == [(frame, name) for frame in range(3) for name in names]
    assert (
        b"nobody"
        in tidlctl("infer", "roads", *words, "--also", "nobody", status=1, **stream).stderr
    )
    with tidld.Client(daemon.url) as python:
        together = python.infer_all(names, COLOUR_BLOCKS)
        assert [result.kind for result in together] == ["mask", "classes", "boxes"]
        assert together[1].top() == python.infer("classifier", COLOUR_BLOCKS).top()
        with pytest.raises(tidld.NotFoundError):
            python.infer_all(["roads", "nobody"], COLOUR_BLOCKS)


def test_a_full_daemon_loses_none_of_a_frames_models(start_daemon, tidlctl, make_model, tmp_path):
    daemon = start_daemon("--cores", "eve=1,dsp=1", "--max-queue", 2, "--pace")
    client, model = daemon.connect(), make_model(side=16)
    client.load("a", model)
    client.load("b", model)
    words = ("--also", "b", "--in-flight", 16, "--json", *[model.folder / "frame.y"] * 16)
    assert len(tidlctl("infer", "a", *words, server=daemon).stdout.splitlines()) == 32
    with tidld.Client(daemon.url) as python, python.pipeline() as pipeline:
        for _ in range(16):
            pipeline.submit(["a", "b"], model.frame, format="raw")
        while pipeline:
            assert all(isinstance(item, tidld.Result) for _, item in pipeline.take(None))
    assert sum(client.call("stats", model=name)["dropped"]["refused"] for name in "ab") > 0


def test_a_shadow_is_compared_and_then_activated(daemon, ctl, client, make_model):
    model = make_model()
    ctl("load", "m", model.folder, "--range", "stored")
    assert "version 2 is the shadow" in ctl("load", "m", model.folder, "--shadow").stdout

    def compared():
        ctl("infer", "m", model.folder / "frame.y", "--camera", "front", "--priority", 3)
        return client.call("stats", model="m")["shadow"]["frames"]

    wait_until(compared, "the shadow's first frame")
    text = ctl("stats", "m").stdout
    assert re.search(r"Shadow: version 2 agrees with version 1 on [\d.]+% of \d+ frame", text)
    assert re.search(r"^front +3 +\d+ ", text, re.M)
    with tidld.Client(daemon.url) as python:
        stats = python.stats("m")
        assert (stats.shadow.version, stats.cameras[0].priority) == (2, 3)
        assert python.shadow("m", None).shadow is None
    ctl("shadow", "m", 2, "--share", 0, status=2)  # it must not stand for all frames
    assert "version 2 is the shadow" in ctl("shadow", "m", 2, "--share", 0.5).stdout
    ctl("activate", "m", 2)
    assert "Shadow" not in ctl("stats", "m").stdout


@pytest.mark.heavy
def test_equal_cameras_share_paced_cores_and_priority_comes_first(
    start_daemon, make_model, product, ipc_url
):
    """All four cameras send a frame whenever the one with priority has had its results."""
    daemon = start_daemon("--listen", ipc_url, "--cores", "eve=1,dsp=1", "--pace")
    client, frames = daemon.connect(), 40
    models = {
        "detector": make_model("detector", side=320),
        "roads": make_model("segmenter", side=400),
    }
    for name, model in (*models.items(), ("classifier", make_model(side=16))):
        client.load(name, model)

    def results(model):
        return {c["name"]: c["frames"] for c in client.call("stats", model=model)["cameras"]}

    with CameraProgram(product, daemon.url) as program:
        for count in range(1, frames + 1):
            program.send_frames(1)
            wait_until(lambda count=count: all(results(m).get("front") == count for m in models))
    seen = collections.Counter(line.split(":")[0] for line in program.lines)
    for model in models:
        front, *others = (seen[f"{camera} {model}"] for camera in CAMERAS)
        assert front == frames
        assert max(others) - min(others) <= max(2, 0.1 * max(others))
    assert sum(seen.values()) < 0.95 * frames * len(CAMERAS) * len(models)
