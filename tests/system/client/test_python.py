"""The Python package against real daemons."""

import asyncio
import io
import itertools
import os
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tidld
from boards import BACKENDS
from feed import noise_frames, outputs_of
from harness import ADMIN, DEMO, file_of
from PIL import Image
from tensors import noise

SAMPLES = DEMO / "samples"
LETTERS = list("abcdefghij")
PIXELS = noise((48, 80, 3))


@pytest.fixture
def python(daemon):
    with tidld.Client(daemon.url, token="", timeout=None) as client:
        yield client


def encoded(pixels, format):
    return file_of(Image.fromarray(pixels), format)


class TorchTensor:
    """The part of torch.Tensor that the package uses, since the tests do not install torch."""

    def __init__(self, array):
        self.numpy = lambda: array
        self.is_floating_point = lambda: array.dtype.kind == "f"
        self.detach = self.cpu = self.float = lambda: self


def joined(results):
    return b"".join(output.data.tobytes() for result in results for output in result.outputs)


def test_every_method(python, make_model):
    first, second = make_model(), make_model(seed=2)
    python.ping()
    assert [core.kind for core in python.info().cores].count("eve") == 2
    model = python.load("m", first.folder, labels=LETTERS)
    assert (model.version, model.labels, model.label(15)) == (1, tuple(LETTERS), "class 15")
    assert model == python.model("m")
    assert python.load("m", first.net, first.param, labels=LETTERS).version == 1
    everything = [tidld.LayerRange(1, model.layers[-1].index, "cpu")]
    pair = (second.folder / "net.bin", str(second.folder / "param.bin"))
    added = python.load("m", *pair, groups=everything, range="frame", activate=False)
    assert (added.version, added.active, added.range) == (2, 1, "frame")
    assert {layer.core for layer in added.layers} == {"cpu"}

    assert python.activate("m", np.int64(2)) == tidld.Versions("m", 2, 1, (1, 2))
    assert python.infer("m", first.frame, format="raw", version=1).version == 1
    assert python.rollback("m").active == 1
    stats = python.stats("m", reset=True, timeline=True)
    assert (stats.frames, len(stats.timeline)) == (1, len(stats.groups))
    assert stats.layers[0].time_us.mean > 0
    assert python.stats("m").total_us.mean is None
    assert python.unload("m").active is None
    assert python.rollback("m").active == 1
    python.delete("m", 2)
    assert [(each.name, each.versions) for each in python.models()] == [("m", (1,))]


@pytest.mark.parametrize("backend", BACKENDS)
def test_what_a_backend_cannot_measure_is_none(backend, make_model, tmp_path):
    model = make_model()
    with BACKENDS[backend](tmp_path) as daemon, tidld.Client(daemon.url) as client:
        client.load("m", model.folder, groups="auto")
        assert len(client.infer("m", PIXELS).top(2)) == 2
        first = client.stats("m", timeline=True).layers[0]
        assert (first.time_us is not None) == client.info().capabilities["layer_samples"]


def test_a_package_loads_as_it_does_with_tidlctl(python, daemon, tidlctl, demo_package, tmp_path):
    tidlctl("load", "m", demo_package, server=daemon)
    copy = shutil.copytree(demo_package, tmp_path / "copy")
    text = (copy / "model.json").read_text()
    (copy / "model.json").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert python.load("m", copy).version == 1
    assert python.load("m", copy / "net.bin", copy / "param.bin").version == 1
    assert python.load("m", copy, meta={"labels": python.model("m").labels}).version == 1
    result = pickle.loads(pickle.dumps(python.infer("m", SAMPLES / "trouser.png")))
    assert result.top(1)[0].label == "trouser"
    assert result.outputs[0].values.sum() == pytest.approx(1, abs=0.05)

    (copy / "model.json").write_text("{\n,")
    with pytest.raises(tidld.InvalidModelError, match=r"model\.json.*line 2"):
        python.load("m", copy)


def test_every_form_of_a_picture_gives_the_same_input(python, make_model, tmp_path):
    python.load("m", make_model().folder)

    def seen(frame, **options):
        return python.infer("m", frame, trace=[0], **options).trace[0].data

    (tmp_path / "misnamed.jpg").write_bytes(encoded(PIXELS, "png"))
    planes = seen(PIXELS)
    exif = Image.Exif()
    exif[0x0112] = 6
    turned = file_of(Image.fromarray(np.rot90(PIXELS)), "png", exif=exif)
    planes.tofile(tmp_path / "frame.y")
    for frame, options in [
        (tmp_path / "misnamed.jpg", {}),
        (bytearray(encoded(PIXELS, "ppm")), {}),
        (PIXELS[:, :, ::-1], {"format": "bgr"}),
        (np.asfortranarray(PIXELS), {}),
        (PIXELS[None], {}),
        (Image.fromarray(PIXELS).convert("RGBA"), {}),
        (Image.open(io.BytesIO(turned)), {}),
        (encoded(PIXELS, "bmp"), {}),
        (TorchTensor(PIXELS), {}),
        (TorchTensor(PIXELS.transpose(2, 0, 1)[None]), {}),
        (TorchTensor(PIXELS.transpose(2, 0, 1).astype(np.float32) / 255), {}),
        (TorchTensor(planes[None]), {"format": "raw"}),
        (np.pad(PIXELS, ((0, 0), (0, 5), (0, 0))), {"size": (80, 48), "stride": 255}),
        ({python.model("m").inputs[0].name: PIXELS}, {}),
        (PIXELS.tobytes(), {"format": "rgb", "size": (80, 48)}),
        (planes, {}),
        (planes.tobytes(), {"format": "raw"}),
        (str(tmp_path / "frame.y"), {}),
    ]:
        assert np.array_equal(seen(frame, **options), planes)
    grey = PIXELS[:, :, 0]
    assert np.array_equal(seen(grey), seen(encoded(grey, "png")))
    assert np.array_equal(
        seen(grey, format="nv12"), seen(grey.ravel(), format="nv12", size=(80, 32))
    )
    assert python.infer("m", encoded(PIXELS, "jpeg")).picture.width == 80


def test_a_result_gives_more_than_the_daemon_listed_or_says_why_not(python, make_model):
    python.load("m", make_model().folder, labels=LETTERS)
    assert python.infer("m", PIXELS).top(20) == python.infer("m", PIXELS, top=20).top(20)
    with pytest.raises(tidld.InvalidArgumentError, match="there is no"):
        python.infer("m", PIXELS).mask()
    python.load("boxes", make_model("detector").folder)
    strong = python.infer("boxes", PIXELS, threshold=0.3)
    assert strong.boxes() == python.infer("boxes", PIXELS).boxes(0.3) != []
    with pytest.raises(tidld.InvalidArgumentError, match=r"below 0\.01"):
        python.infer("boxes", PIXELS, threshold=0.01).boxes(0.001)
    with pytest.raises(tidld.InvalidArgumentError, match=r"threshold=0\.1"):
        strong.boxes(0.1)


def test_a_notebook_shows_a_result_as_its_picture(python, make_model, monkeypatch):
    python.load("m", make_model("segmenter").folder)
    assert python.infer("m", PIXELS)._repr_png_() is None
    monkeypatch.setitem(sys.modules, "ipykernel", object())
    pixels = PIXELS.copy()
    result = python.infer("m", pixels)
    pixels[:] = 0
    shown = Image.open(io.BytesIO(result._repr_png_()))
    assert np.array_equal(shown, result.draw(PIXELS)) and not np.array_equal(shown, PIXELS)


@pytest.mark.parametrize(
    ("format", "size", "layout"),
    [
        ("nv12", 120 * 91 + 120 * 46, {}),
        ("nv21", 30_000, {"strides": [130, 140], "offsets": [7, 20_001]}),
        ("i420", 128 * 91 + 128 * 46, {"stride": 128, "color": {"matrix": "bt709"}}),
        ("yuyv", 240 * 91, {"color": {"matrix": "bt709", "range": "full"}}),
        ("uyvy", 250 * 91, {"stride": 250, "color": {"range": "full"}}),
    ],
)
def test_a_yuv_frame_is_drawn_in_the_colours_that_the_network_saw(
    python, make_model, format, size, layout
):
    python.load("m", make_model().folder, meta={"preprocess": {"order": "rgb"}})
    frame = np.resize(np.uint8([150, 90, 150, 200] if format == "yuyv" else [90, 170]), size)
    luma = {"nv12": 120 * 91, "nv21": 20_000, "i420": 128 * 91}.get(format, 0)
    frame[:luma] = 150
    if format == "i420":
        frame[luma:] = np.repeat([90, 200], 64 * 46)
    layout = {"format": format, "size": (120, 91), **layout}
    result = python.infer("m", frame, trace=[0], **layout)
    seen = result.trace[0].data.view(np.uint8)[:, -1, -1]
    drawn = result.draw(frame, **layout).getpixel((119, 90))
    assert np.ptp(seen) > 40 and np.allclose(drawn, seen, atol=2)
    with pytest.raises(tidld.InvalidArgumentError, match="too few"):
        result.draw(frame[:1000], **layout)


def test_asyncio_runs_frames_at_once_and_outlasts_a_restart(
    start_daemon, make_model, socket_folder, ipc_url
):
    flags = ("--listen", ipc_url, "--store", socket_folder / "store")
    daemon, model = start_daemon(*flags), make_model("segmenter", side=128)
    frames = noise_frames(model, 20)

    async def camera():
        for frame in frames:
            yield frame
            await asyncio.sleep(0)

    async def main():
        async with tidld.AsyncClient(daemon.url, connect_timeout=60) as client:
            await client.load("m", model.folder)
            wanted = outputs_of(daemon.connect(), "m", frames)
            streamed = [result async for result in client.stream("m", camera(), format="raw")]
            assert (joined(streamed), [each.index for each in streamed]) == (wanted, [*range(20)])
            with pytest.raises(tidld.NotFoundError):
                await client.infer("other", PIXELS)
            daemon.kill()
            together = asyncio.gather(*(client.infer("m", each, format="raw") for each in frames))
            await asyncio.to_thread(start_daemon, *flags)
            assert joined(await together) == wanted

    asyncio.run(main())


def test_mistakes_name_their_cause_and_leave_the_client_usable(python, make_model, tmp_path):
    model = make_model()
    wanted = python.load("m", model.folder).inputs[0]
    planes = np.zeros(wanted.shape, wanted.dtype)
    (tmp_path / "cut.png").write_bytes(encoded(PIXELS, "png")[:100])
    for frame, options, message in [
        (PIXELS / 255, {}, "float64"),
        (np.zeros((8, 8, 4), np.uint8), {}, "alpha"),
        (TorchTensor(PIXELS / 128 - 1), {}, "float64"),
        (PIXELS, {"format": "gray"}, "shape"),
        (planes.transpose(1, 2, 0), {"format": "raw"}, "shape"),
        (model.frame, {}, "give a format"),
        (model.frame, {"format": "nv12"}, "size="),
        (None, {}, "NoneType"),
        (tmp_path / "cut.png", {}, r"cut\.png"),
        (PIXELS, {"version": object()}, "msgpack"),
    ]:
        with pytest.raises(tidld.InvalidArgumentError, match=message):
            python.infer("m", frame, **options)
    for kind, mistake in [
        (tidld.NotFoundError, lambda: python.infer("other", PIXELS)),
        (tidld.NotFoundError, lambda: python.rollback("other")),
        (tidld.NotFoundError, lambda: python.load("m", tmp_path)),
        (tidld.InvalidModelError, lambda: python.load("m", model.param, model.net)),
        (tidld.InvalidArgumentError, lambda: python.load("m", model.net)),
        (tidld.InvalidArgumentError, lambda: python.load("m", model.folder, labels="a.txt")),
        (tidld.InvalidArgumentError, lambda: next(python.stream("m", "folder"))),
        (tidld.InvalidArgumentError, lambda: next(python.stream("m", PIXELS))),
        (tidld.InvalidArgumentError, lambda: next(python.stream("m", PIXELS[:, :, 0]))),
        (tidld.InvalidArgumentError, lambda: next(python.stream("m", Image.fromarray(PIXELS)))),
        (TypeError, lambda: python.infer("m", PIXELS, fromat="bgr")),
        (tidld.UnsupportedError, lambda: python.call("dance")),
    ]:
        with pytest.raises(kind):
            mistake()
    assert python.infer("m", planes).version == 1


def test_the_environment_gives_the_server_and_token(
    start_daemon, make_model, monkeypatch, ipc_url, tokens
):
    flags = ("--tokens", tokens, "--max-anonymous", "64K", "--max-request", "1M")
    daemon = start_daemon("--listen", ipc_url, *flags)
    monkeypatch.setenv("TIDLD_SERVER", daemon.url)
    monkeypatch.setenv("TIDLD_TOKEN", ADMIN)
    tidld.Client().load("m", make_model().folder)
    with pytest.raises(tidld.UnauthorizedError):
        tidld.Client(token="wrong").info()
    with tidld.Client() as client:
        with pytest.raises(tidld.TooLargeError, match="--max-request"):
            client.infer("m", encoded(np.zeros((2000, 2000), np.uint8), "ppm"))
        assert client.infer("m", PIXELS).version == 1


def test_pictures_come_in_natural_order(tmp_path):
    names = ["1.pgm", "f2.png", "f3.webp", "f10.JPG", "more/a.bmp"]
    for name in (*names, "notes.txt", "._f2.png", "@eaDir/f2.png/thumb.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "more/loop").symlink_to(tmp_path)
    assert tidld.pictures(tmp_path) == [tmp_path / name for name in names]


@pytest.mark.parametrize("limit", ["--max-queue", "--max-in-flight"])
def test_a_stream_keeps_its_order_on_a_full_daemon(start_daemon, make_model, limit):
    daemon, model = start_daemon(limit, 1, "--pace"), make_model("segmenter", side=16)
    frames = noise_frames(model, 40)
    with tidld.Client(daemon.url) as client:
        client.load("m", model.folder)
        results = list(client.stream("m", frames, format="raw", in_flight=32))
        assert (client.stats("m").dropped["refused"] > 0) == (limit == "--max-queue")
    assert [result.index for result in results] == list(range(40))
    assert joined(results) == outputs_of(daemon.connect(), "m", frames)


def test_large_frames_and_answers_do_not_deadlock(start_daemon, make_model, ipc_url):
    flags = ("--max-unsent", "64K", "--max-in-flight", 2, "--listen", ipc_url)
    model = make_model("segmenter", side=320)
    with tidld.Client(start_daemon(*flags).url) as client:
        client.load("m", model.folder)
        results = client.stream("m", [model.frame] * 8, format="raw", trace=[0], in_flight=8)
        assert [result.trace[0].data.tobytes() for result in results] == [model.frame] * 8


def test_a_bad_frame_or_source_loses_no_other_frame(python, make_model):
    python.load("m", make_model().folder)
    frames = [PIXELS, "missing.jpg", b"\xff\xd8 damaged", PIXELS]
    kinds = [type(item) for item in python.stream("m", frames, return_errors=True)]
    assert kinds == [tidld.Result, tidld.NotFoundError, tidld.InvalidArgumentError, tidld.Result]
    stream = python.stream("m", frames)
    assert next(stream).index == 0
    with pytest.raises(tidld.NotFoundError):
        next(stream)

    stream = python.stream("m", ([PIXELS, PIXELS][i] for i in range(3)))
    assert [next(stream).index, next(stream).index] == [0, 1]
    with pytest.raises(IndexError):
        next(stream)


def test_labels_follow_a_swap_made_inside_the_loop(python, make_model):
    python.load("m", make_model().folder, labels=["old"] * 10)
    for result in python.stream("m", itertools.repeat(PIXELS)):
        assert result.label(0) == {1: "old", 2: "new"}[result.version]
        if result.version == 2:
            break
        python.load("m", make_model().folder, labels=["new"] * 10)
    assert python.infer("m", PIXELS).index == 0


def test_a_live_stream_skips_frames_but_not_the_last(start_daemon, make_model):
    model = make_model("segmenter", side=128)
    with tidld.Client(start_daemon("--cores", "eve=1,dsp=1", "--isa", "ref").url) as client:
        client.load("m", model.folder)
        results = client.stream("m", [model.frame] * 50, format="raw", latest=True, in_flight=50)
        indexes = [result.index for result in results]
        assert indexes == sorted(indexes) and indexes[-1] == 49
        assert len(indexes) + client.stats("m").dropped["replaced"] == 50


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_a_stream_outlasts_a_restart(start_daemon, make_model, socket_folder, ending, ipc_url):
    flags = ("--listen", ipc_url, "--store", socket_folder / "store", "--pace")
    daemon, model = start_daemon(*flags), make_model("segmenter", side=16)
    frames = noise_frames(model, 30)
    with tidld.Client(daemon.url, connect_timeout=60) as client, ThreadPoolExecutor() as pool:
        client.load("m", model.folder)
        stream = client.stream("m", frames, format="raw")
        results = [next(stream)]
        client.ping()  # leaves an idle connection to go stale
        getattr(daemon, ending)()
        rest = pool.submit(list, stream)
        daemon = start_daemon(*flags)
        assert joined(results + rest.result()) == outputs_of(daemon.connect(), "m", frames)
        assert client.model("m").version == 1


def test_a_frozen_daemon_times_out_and_its_late_answer_is_dropped(daemon):
    client = tidld.Client(daemon.url, timeout=0.1)
    with daemon.frozen(), pytest.raises(tidld.DeadlineExceededError, match="timeout"):
        client.info()
    while True:
        try:
            assert client.call("model.list") == {"models": []}
            break
        except tidld.DeadlineExceededError:  # a loaded machine
            continue


def test_threads_and_children_may_share_a_client(python, client, make_model):
    model = make_model("segmenter", side=16)
    python.load("m", model.folder)
    frames = noise_frames(model, 24)
    expected = outputs_of(client, "m", frames)

    def infer(frame):
        return python.infer("m", frame, format="raw")

    child = os.fork()
    if child == 0:
        try:
            os._exit(joined(map(infer, frames)) != expected)
        finally:
            os._exit(2)
    with ThreadPoolExecutor(4) as pool:
        assert joined(pool.map(infer, frames)) == expected
    assert os.waitpid(child, 0)[1] == 0
