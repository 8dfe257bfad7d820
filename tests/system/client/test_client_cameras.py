"""Cameras through the clients: the manual's C product, memory, layouts, regions and shadows."""

import collections
import contextlib
import fcntl
import json
import os
import re
import select
import signal
import socket
import subprocess
import threading
import time
import tracemalloc
from pathlib import Path

import msgpack
import numpy as np
import pytest
import tidld
from feed import Feed
from harness import SANITIZER_REPORT, environment, sanitizers, wait_until
from manual import first_block
from PIL import Image
from products import BOX_CLASSES, MASK_CLASSES, compiled, label_all, yuv_planes
from rpc import WAIT_SECONDS

CAMERAS = ("front", "left", "right", "rear")
NV12_720P = np.random.default_rng(1).integers(0, 256, 1280 * 720 * 3 // 2, np.uint8).tobytes()
BLOCKS = np.random.default_rng(2).integers(30, 226, (2, 2, 3), np.uint8)
PICTURE = np.kron(BLOCKS, np.ones((96, 128, 1), np.uint8))


@pytest.fixture(params=["ipc", "tcp"])
def listen(request, socket_folder):
    return "--listen", f"ipc://{socket_folder}/s" if request.param == "ipc" else "tcp://127.0.0.1:0"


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


class Rig:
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

    def film(self, frames, period=0):
        start = time.monotonic()
        for count in range(1, frames + 1):
            for pipe in self.pipes:
                pipe.write(NV12_720P)
                pipe.flush()
            time.sleep(max(start + count * period - time.monotonic(), 0))

    def status(self, field):
        text = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s+(\d+)", text)[1])


def test_the_manuals_product_serves_four_cameras(start_daemon, make_model, product, listen):
    daemon = start_daemon(*listen)
    client = load_product_models(daemon, make_model)
    with Rig(product, daemon.url) as rig:
        rig.film(6, 0.03)
        assert rig.status("Threads") <= 2 + ("thread" in sanitizers())  # its own, and nanomsg's
    seen = collections.Counter(line.split(":")[0] for line in rig.lines)
    assert set(seen) == {f"{camera} {m}" for camera in CAMERAS for m in ("detector", "roads")}
    assert any(re.search(r"detector\d+ at \d+,\d+ is classifier\d;", line) for line in rig.lines)
    assert all(" mostly roads" in line for line in rig.lines if " roads:" in line)
    cameras = client.call("stats", model="roads")["cameras"]
    assert {c["name"]: (c["priority"], c["frames"]) for c in cameras} == {
        name: (name == "front", seen[f"{name} roads"]) for name in CAMERAS
    }


@pytest.mark.heavy
def test_a_stalled_daemon_costs_two_frames_a_camera(start_daemon, make_model, product, listen):
    daemon = start_daemon(*listen)
    client = load_product_models(daemon, make_model)
    with Rig(product, daemon.url) as rig:
        rig.film(1)
        wait_until(lambda: len(client.call("stats", model="roads")["cameras"]) == 4)
        before = rig.status("VmRSS")
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            rig.film(300)  # what ten seconds bring
            grown = rig.status("VmHWM") - before
        finally:
            daemon.process.send_signal(signal.SIGCONT)
    assert grown * 1024 <= 2 * len(CAMERAS) * len(NV12_720P) * 1.1
    assert {line.split()[0] for line in rig.lines[-16:]} <= set(CAMERAS)
    assert not [line for line in rig.lines if re.match(r"\w+: ", line)]


def test_a_stalled_daemon_costs_python_as_little(start_daemon, make_model, listen):
    daemon = start_daemon(*listen)
    daemon.connect().load("m", make_model(side=16))
    options = {"format": "nv12", "size": (1280, 720), "latest": True}
    with tidld.Client(daemon.url) as client, client.pipeline() as pipeline:
        pipeline.submit("m", NV12_720P, **options)
        assert isinstance(pipeline.take(None)[0][1], tidld.Result)
        daemon.process.send_signal(signal.SIGSTOP)
        tracemalloc.start()
        try:
            for number in range(100):
                pipeline.submit("m", bytearray(NV12_720P), tag=number, camera="front", **options)
                assert all(item.reason == "replaced" for _, item in pipeline.take())
            held = tracemalloc.get_traced_memory()[0]
            shared = Path("/proc/self/maps").read_text().count("memfd:")
        finally:
            tracemalloc.stop()
            daemon.process.send_signal(signal.SIGCONT)
        assert held < 2.2 * len(NV12_720P) and shared <= 2
        ended = {}
        while pipeline:
            select.select([pipeline], [], [], 0.25)
            ended.update(pipeline.take())
        assert ended[99].camera == "front"


def test_a_replaced_frame_leaves_its_turn_to_the_newer_one():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = tidld.Client(f"tcp://127.0.0.1:{listener.getsockname()[1]}")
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


# Sends a frame for each byte of its input, filled with that byte, and says whether it was answered.
FRAME_FOR_EACH_BYTE = """
#include <stdio.h>
#include <string.h>
#include <tidld.h>
static char pixels[256 * 256];
int main(int argc, char **argv)
{
    struct tidld_options options = {.timeout_ms = 1000};
    struct tidld *client = tidld_open(argv[argc - 1], &options, NULL);
    struct tidld_frame frame = {.model = "m", .data = pixels, .size = sizeof pixels,
                                .format = "gray", .width = 256, .height = 256};
    for (int byte; (byte = getchar()) != EOF; fflush(stdout)) {
        memset(pixels, byte, sizeof pixels);
        const struct tidld_result *result = tidld_infer(client, &frame, NULL);
        putchar(result ? 'y' : 'n');
        tidld_free(result);
    }
    tidld_close(client);
    return 0;
}
"""


@pytest.mark.parametrize("language", ["C", "Python"])
def test_a_frame_that_timed_out_is_not_overwritten_under_the_daemon(
    start_daemon, make_model, socket_folder, tmp_path, language
):
    daemon = start_daemon("--listen", f"ipc://{socket_folder}/s")
    daemon.connect().load("m", make_model(side=16))
    with contextlib.ExitStack() as stack:
        if language == "C":
            words = [compiled(FRAME_FOR_EACH_BYTE, tmp_path / "user"), daemon.url]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
            user = stack.enter_context(subprocess.Popen(words, env=environment(), **pipes))
        else:
            python = stack.enter_context(tidld.Client(daemon.url, timeout=1))

        def is_answered(byte):
            if language == "C":
                user.stdin.write(byte)
                return user.stdout.read(1) == b"y"
            with contextlib.suppress(tidld.Error):
                return bool(python.infer("m", byte * 256 * 256, format="gray", size=(256, 256)))
            return False

        def shared_frames():
            """The first byte of each block that the daemon has mapped."""
            maps = Path(f"/proc/{daemon.process.pid}/maps").read_text()
            with open(f"/proc/{daemon.process.pid}/mem", "rb", buffering=0) as memory:
                starts = re.findall(r"^(\w+)-.*memfd:", maps, re.MULTILINE)
                return {os.pread(memory.fileno(), 1, int(start, 16)) for start in starts}

        wait_until(lambda: is_answered(b"a") and b"a" in shared_frames(), "a shared frame")
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            assert not is_answered(b"b") and not is_answered(b"c")
            assert b"b" in shared_frames()
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        wait_until(lambda: is_answered(b"d") and b"d" in shared_frames(), "sharing again")


def bytes_through(process):
    return int(re.search(r"rchar: (\d+)", Path(f"/proc/{process.pid}/io").read_text())[1])


@pytest.mark.parametrize("language", ["C", "Python"])
def test_pixels_go_through_shared_memory_and_outlast_a_restart(
    start_daemon, make_model, socket_folder, language
):
    flags = ("--listen", f"ipc://{socket_folder}/s", "--store", socket_folder / "store")
    daemon = start_daemon(*flags)
    daemon.connect().load("m", make_model())
    frames = [np.roll(PICTURE, 40 * i, 1).tobytes() for i in range(4)]
    given = [{"format": "rgb", "width": 256, "height": 192, "data": frame} for frame in frames]
    wanted = [daemon.connect().call("infer", model="m", input=each, top=1) for each in given]
    wanted = [result["outputs"][0]["classes"][0]["score"] for result in wanted]
    words = ("-s", daemon.url, "infer", "m", "--format", "rgb", "--size", "256x192")
    with Feed(*words) as feed, tidld.Client(daemon.url) as python:

        def scores():
            if language == "Python":
                results = python.stream("m", frames, format="rgb", size=(256, 192))
                return [result.top(1)[0].score for result in results]
            feed.results.clear()
            feed.send(frames)
            feed.wait_for(len(frames))
            return [result["outputs"][0]["classes"][0]["score"] for result in feed.results]

        for _ in range(2):
            assert scores() == pytest.approx(wanted)
            before = bytes_through(daemon.process)
            assert scores() == pytest.approx(wanted)
            assert bytes_through(daemon.process) - before < len(frames[0])
            daemon.kill()
            daemon = start_daemon(*flags)


def y4m(planes, space, shifts, extra=""):
    y, *chroma = planes
    header = f"YUV4MPEG2 W{y.shape[1]} H{y.shape[0]} F30:1 Ip A1:1 C{space}{extra}\n".encode()
    body = y.tobytes() + b"".join(c[:: shifts[1], :: shifts[0]].tobytes() for c in chroma)
    return header + b"FRAME\n" + body + b"FRAME Xnote\n" + body


def padded_nv12(planes, stride):
    y, u, v = planes
    rows = np.vstack([y, np.dstack([u[::2, ::2], v[::2, ::2]]).reshape(-1, y.shape[1])])
    return np.pad(rows, ((0, 0), (0, stride - y.shape[1])), constant_values=255).tobytes()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (y4m(yuv_planes(PICTURE), "420jpeg", (2, 2)), ""),
        (y4m(yuv_planes(PICTURE, full=True), "422", (2, 1), " XCOLORRANGE=FULL"), ""),
        (y4m(yuv_planes(PICTURE, bt709=True), "444", (1, 1)), "--matrix bt709"),
        (
            padded_nv12(yuv_planes(PICTURE, bt709=True, full=True), 320) * 2,
            "--format nv12 --size 256x192 --stride 320 --matrix bt709 --color-range full",
        ),
    ],
    ids=["420", "422-full", "444-bt709", "padded-nv12"],
)
def test_video_keeps_its_colours(ctl, client, make_model, tmp_path, content, words):
    client.load("m", make_model(), meta={"preprocess": {"ti_type": 4}})
    ctl("infer", "m", *words.split(), "--trace", tmp_path, input=content, text=False)
    given = {"format": "rgb", "width": 256, "height": 192, "data": PICTURE.tobytes()}
    (wanted,) = client.call("infer", model="m", input=given, trace=[0])["trace"]
    for frame in ("000000", "000001"):
        (seen,) = (tmp_path / frame).glob(f"trace_dump_{wanted['id']}_*.bin")
        difference = np.fromfile(seen, np.uint8) - np.frombuffer(wanted["data"], np.uint8).astype(
            int
        )
        assert np.percentile(np.abs(difference), 80) <= 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"YUV4MPEG2 W16 H16 C420p10\nFRAME\n", "-pix_fmt yuv420p"),
        (b"YUV4MPEG2 W16 F30:1 Ip\nFRAME\n", "lacks the width or the height"),
        (b"YUV4MPEG2 W65535 H65535\nFRAME\n", "at most 256"),
        (b"YUV4MPEG2 W16 H16 Cmono\nFRAME\n" + bytes(256) + b"FRAME\n1", "cut short after 1"),
        (b"YUV4MPEG2 W16 H16 Cmono\nFRAME\n" + bytes(300) + b"\n", "damaged after 1"),
    ],
)
def test_a_bad_video_says_why(ctl, client, make_model, content, message):
    client.load("m", make_model())
    assert message in ctl("infer", "m", input=content, text=False, status=1).stderr.decode()


def test_a_region_gives_what_its_crop_gives(daemon, ctl, client, make_model, tmp_path):
    client.load("m", make_model())
    pixels = np.random.default_rng(3).integers(0, 256, (120, 160, 3), np.uint8)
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
    stream = {"input": PICTURE.tobytes() * 3, "text": False, "server": daemon}
    lines = tidlctl("infer", names[0], *words, "--json", **stream).stdout.splitlines()
    said = [(each["frame"], each["model"]) for each in map(json.loads, lines)]
    assert said == [(frame, name) for frame in range(3) for name in names]
    assert (
        b"nobody"
        in tidlctl("infer", "roads", *words, "--also", "nobody", status=1, **stream).stderr
    )
    with tidld.Client(daemon.url) as python:
        together = python.infer_all(names, PICTURE)
        assert [result.kind for result in together] == ["mask", "classes", "boxes"]
        assert together[1].top() == python.infer("classifier", PICTURE).top()
        with pytest.raises(tidld.NotFoundError):
            python.infer_all(["roads", "nobody"], PICTURE)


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
    start_daemon, make_model, product, socket_folder
):
    """The cores can do about two thirds of what the cameras ask for."""
    daemon = start_daemon(
        "--listen", f"ipc://{socket_folder}/s", "--cores", "eve=1,dsp=1", "--pace"
    )
    client = daemon.connect()
    models = {
        "detector": make_model("detector", side=320),
        "roads": make_model("segmenter", side=400),
    }
    period = sum(client.load(*each)["estimated_board_period_us"] for each in models.items()) / 1e6
    period += 20 * client.load("classifier", make_model(side=16))["estimated_board_period_us"] / 1e6
    frames = 80
    with Rig(product, daemon.url) as rig:
        rig.film(frames, 1.7 * period)
    seen = collections.Counter(line.split(":")[0] for line in rig.lines)
    for model in models:
        front, *others = (seen[f"{camera} {model}"] for camera in CAMERAS)
        assert front >= 0.95 * frames
        assert max(others) - min(others) <= 0.1 * max(others)
    assert sum(seen.values()) < 0.9 * frames * len(CAMERAS) * len(models)
