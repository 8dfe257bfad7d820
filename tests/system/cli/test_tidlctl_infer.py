"""tidlctl infer."""

import functools
import io
import json
import random
import re
import signal
import struct

import numpy as np
import pytest
import tidld
from feed import Feed, noise_frames, outputs_of
from harness import file_of
from onnx_net import save_text
from PIL import Image

WIDTH, HEIGHT = 96, 64


@pytest.fixture
def infer(ctl):
    return functools.partial(ctl, "infer", "m")


@pytest.fixture
def segmenter(client, make_model):
    model = make_model("segmenter", side=16)
    client.load("m", model)
    return model


def picture(seed, kind="JPEG", mode="RGB"):
    blocks = Image.frombytes("RGB", (12, 8), random.Random(seed).randbytes(12 * 8 * 3))
    return file_of(blocks.resize((WIDTH, HEIGHT)).convert(mode), kind)


def saved(path, content):
    path.write_bytes(content)
    return path


def lines_of(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def output_for(client, kind, content, **size):
    given = {"format": kind, "data": content, **size}
    return client.call("infer", model="m", input=given)["outputs"][0]["data"]


def test_classes_come_with_index_label_and_score(infer, client, make_model):
    model = make_model()
    client.load("m", model, meta={"labels": [f"名前{i}\x1b[2J" for i in range(10)]})
    (output,) = client.infer("m", model.frame)["outputs"]
    best = sorted(range(10), key=lambda i: -output["data"][i])[:3]

    classes = lines_of(infer(model.folder / "frame.y", "--top", 3, "--json"))[0]["outputs"][0]
    assert [(c["index"], c["label"]) for c in classes["classes"]] == [
        (i, f"名前{i}\x1b[2J") for i in best
    ]
    assert classes["classes"][0]["score"] == pytest.approx(
        output["data"][best[0]] * output["scale"]
    )

    text = infer(model.folder / "frame.y", "--top", 3).stdout
    assert "\x1b" not in text
    _, titles, *rows = text.splitlines()
    assert [row.split()[:2] for row in rows] == [[str(i), f"名前{i}\\x1b[2J"] for i in best]
    assert {row.index("%") + 2 for row in rows} == {len(titles) - 1}  # two wide characters


def test_boxes_are_given_in_the_pictures_pixels(infer, client, make_model, tmp_path):
    client.load("m", make_model("detector"), meta={"preprocess": {"ti_type": 4}})
    path = saved(tmp_path / "a.png", picture(1, "PNG"))
    rows = struct.iter_unpack("<7f", output_for(client, "png", path.read_bytes()))
    rows = [row for row in rows if row[0] >= 0]
    assert rows

    boxes = lines_of(infer(path, "--json", "--threshold", 0))[0]["outputs"][0]["boxes"]
    assert [box["index"] for box in boxes] == [row[1] for row in rows]
    for box, row in zip(boxes, rows, strict=True):
        assert box["box"] == pytest.approx(row[3:])
        edges = np.clip(row[3:], 0, 1) * [WIDTH, HEIGHT, WIDTH, HEIGHT]
        assert box["pixels"] == pytest.approx(edges, abs=0.51)
    strong = lines_of(infer(path, "--json", "--threshold", 1))[0]["outputs"][0]["boxes"]
    assert len(strong) == sum(row[2] >= 1 for row in rows)
    assert len(re.findall("%", infer(path, "--threshold", 0).stdout)) == len(rows)

    infer(path, "--threshold", 0, "--draw", tmp_path / "boxes.png")
    original, drawn = (np.array(Image.open(tmp_path / name)) for name in ("a.png", "boxes.png"))
    assert drawn.shape == original.shape
    assert (drawn != original).any()


def test_a_mask_gives_each_classs_share(infer, client, segmenter):
    mask = outputs_of(client, "m", [segmenter.frame])
    shares = lines_of(infer(segmenter.folder / "frame.y", "--json"))[0]["outputs"][0]["shares"]
    assert {s["index"]: s["share"] for s in shares} == pytest.approx(
        {index: mask.count(index) / len(mask) for index in set(mask)}
    )
    assert [s["share"] for s in shares] == sorted((s["share"] for s in shares), reverse=True)


@pytest.mark.parametrize("kind", ["every-layer", "random"])
def test_any_network_can_be_shown_and_drawn(infer, client, make_model, tmp_path, kind):
    model = make_model(kind)
    client.load("m", model)
    frame = model.folder / "frame.y"
    assert infer(frame, "--out", tmp_path / "out", "--draw", tmp_path / "a.png").stdout
    assert (tmp_path / "out").read_bytes() == outputs_of(client, "m", [model.frame])
    assert Image.open(tmp_path / "a.png").mode == "RGB"


def test_a_folder_runs_in_order_and_bad_files_lose_nothing(infer, client, segmenter, tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    good = {
        "frame1.JPG": ("jpeg", picture(1)),
        "frame2.png": ("png", picture(2, "PNG")),
        "frame10.ppm": ("pnm", picture(3, "PPM")),
        "frame11.pgm": ("pnm", picture(4, "PPM", "L")),
        "frame12.jpg": ("png", picture(5, "PNG")),
    }
    bad = {"frame3.jpg": picture(6)[:700], "frame4.png": b"", "frame5.y": b"short"}
    for name, content in ({n: c for n, (_, c) in good.items()} | bad | {"notes.txt": b"x"}).items():
        saved(folder / name, content)

    done = infer(folder, tmp_path / "gone.jpg", "--json", "--out", tmp_path / "out", status=1)
    results = lines_of(done)
    numbers = [re.findall(r"frame(\d+)\.|gone", r["file"])[-1] for r in results]
    assert numbers == ["1", "2", "3", "4", "5", "10", "11", "12", ""]
    assert [i for i, result in enumerate(results) if "error" in result] == [2, 3, 4, 8]
    assert all(name in done.stderr for name in [*bad, "gone.jpg"])
    assert re.search(r"5 frames in .* 4 failed", done.stderr)
    wanted = b"".join(output_for(client, *given) for given in good.values())
    assert (tmp_path / "out").read_bytes() == wanted


def test_a_y_file_holds_several_frames(infer, client, segmenter, tmp_path):
    frames = noise_frames(segmenter, 40)
    path = saved(tmp_path / "many.y", b"".join(frames) + b"rest")
    done = infer(path, "--out", tmp_path / "out", status=1)
    assert [line.split(":")[0] for line in done.stdout.splitlines()] == [
        f"{path}[{i}]" for i in range(40)
    ]
    assert f"4 bytes, and a frame has {len(frames[0])}" in done.stderr
    assert (tmp_path / "out").read_bytes() == outputs_of(client, "m", frames)
    assert len(lines_of(infer(path, "--frames", 3, "--json"))) == 3


@pytest.mark.parametrize("between", [b"", b"\r\n--frame\r\nContent-Type: image/jpeg\r\n\r\n"])
def test_mjpeg_on_standard_input(infer, client, segmenter, between):
    jpegs = [picture(seed) for seed in range(12)]
    stream = b"".join(between + jpeg for jpeg in jpegs) + between
    done = infer("--out", "-", input=stream, text=False)
    assert done.stdout == b"".join(output_for(client, "jpeg", jpeg) for jpeg in jpegs)
    cut = infer("-", "--json", input=stream + jpegs[0][:700], text=False, status=1)
    assert ["error" in result for result in lines_of(cut)] == [False] * 12 + [True]


def test_a_photo_on_standard_input_is_one_frame_whatever_it_carries(infer, client, segmenter):
    def with_segment(jpeg, body):
        return jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(body) + 2) + body + jpeg[2:]

    def box(name, body):
        return struct.pack(">I", len(body) + 8) + name + body

    images = [Image.open(io.BytesIO(picture(seed))) for seed in (1, 2)]
    extra = file_of(images[1].resize((24, 16)), "JPEG")
    with_gain_map = file_of(images[0], "MPO", save_all=True, append_images=[images[1]])
    directory = b'http://ns.adobe.com/xap/1.0/\0<Container:Item Item:Length="%d"/>' % len(extra)
    photos = [
        with_segment(picture(3), b"Exif\0\0" + extra),
        with_gain_map,
        with_gain_map[: with_gain_map.rindex(b"\xff\xd8\xff")],  # as an editor may leave it
        with_segment(picture(4, mode="L"), directory) + extra,
        picture(5) + box(b"ftyp", b"mp42") + box(b"mdat", bytes(99) + extra[:300]),
        picture(6),
    ]
    for some in (*([photo] for photo in photos), photos):
        done = infer("--out", "-", input=b"".join(some), text=False)
        assert done.stdout == b"".join(output_for(client, "jpeg", photo) for photo in some)


@pytest.mark.parametrize(
    ("kind", "depth"),
    [
        ("nv12", 1.5),
        ("nv21", 1.5),
        ("i420", 1.5),
        ("yuyv", 2),
        ("uyvy", 2),
        ("bgr", 3),
        ("rgb", 3),
        ("gray", 1),
    ],
)
def test_camera_frames_on_standard_input(infer, client, segmenter, kind, depth):
    frames = [random.Random(seed).randbytes(int(20 * 18 * depth)) for seed in range(4)]
    done = infer(
        "--format", kind, "--size", "20x18", "--out", "-", input=b"".join(frames), text=False
    )
    assert done.stdout == b"".join(output_for(client, kind, f, width=20, height=18) for f in frames)


@pytest.mark.usefixtures("segmenter")
def test_a_stream_that_cannot_be_divided_says_how_to_send_it(infer):
    for stream in (bytes(range(256)) * 9, picture(1, "PNG") * 2):
        assert b"--format and --size" in infer(input=stream, text=False, status=1).stderr


@pytest.mark.usefixtures("segmenter")
def test_drawings_are_named_for_their_frames(infer, tmp_path):
    inputs = [saved(tmp_path / f"{name}.jpg", picture(1)) for name in "ab"]
    out = tmp_path / "out"
    infer(*inputs, "--draw", f"{out}/")
    infer(*inputs, "--draw", out / "many.png")
    infer("--draw", out / "one.png", input=picture(1), text=False)
    names = ["000000-a.jpg", "000001-b.jpg", "many-000000.png", "many-000001.png", "one.png"]
    assert sorted(path.name for path in out.iterdir()) == names
    assert {Image.open(path).size for path in out.iterdir()} == {(WIDTH, HEIGHT)}
    assert infer(*inputs, "--draw", "-", text=False).stdout.count(b"\xff\xd8\xff") == 2


@pytest.mark.usefixtures("segmenter")
def test_files_are_not_lost_to_a_mistake(infer, tmp_path):
    path = saved(tmp_path / "a.jpg", picture(1))
    for option in ("--draw", "--out"):
        assert "would overwrite an input" in infer(tmp_path, option, path, status=2).stderr
    other = saved(tmp_path / "b.jpg", picture(2))
    for option in ("--draw", "--out"):  # as `--out *.jpg` expands
        assert "looks like an input" in infer(option, path, other, status=2).stderr
    frames = [saved(tmp_path / f"{name}.y", b"frame") for name in "ab"]
    infer("--out", *frames, status=2)
    infer(tmp_path / "gone.jpg", "--out", saved(tmp_path / "out", b"earlier"), status=1)
    assert (path.read_bytes(), (tmp_path / "out").read_bytes()) == (picture(1), b"earlier")

    for _ in range(2):
        infer(path, "--draw", tmp_path / "drawn.png", "--out", tmp_path / "out")
        infer(path, other, "--draw", f"{tmp_path}/drawn/")
    assert (
        "would overwrite an input"
        in infer(tmp_path / "drawn", "--draw", tmp_path / "drawn", status=2).stderr
    )
    photo = saved(tmp_path / "many-000001.jpg", picture(3))
    infer(path, other, "--draw", tmp_path / "many.jpg", status=1)
    assert photo.read_bytes() == picture(3)


def test_a_folder_skips_no_picture_in_silence(infer, client, segmenter, tmp_path):
    kinds = {"cover.png": "PNG", "nameless": "PNG", "a/1.bmp": "BMP", "a/2.TIF": "TIFF"}
    kinds |= {"a/b/c/d/e/3.webp": "WEBP", "z/moving.gif": "GIF"}
    ignored = ["a/._1.bmp", "a/@eaDir/1.bmp/thumb.jpg", "__MACOSX/a/4.png", "Thumbs.db", "a.txt"]
    for name in (*kinds, *ignored):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        saved(tmp_path / "in" / name, picture(1, kinds[name]) if name in kinds else b"BMW")
    (tmp_path / "in/a/loop").symlink_to(tmp_path / "in")
    done = infer(tmp_path / "in", "--json", "--out", tmp_path / "out", status=1)
    assert [result["file"] for result in lines_of(done)] == [
        f"{tmp_path}/in/{name}" for name in kinds
    ]
    assert re.search(r"moving.gif: this is a GIF(?s:.*)5 frames in .* 1 failed", done.stderr)
    assert (
        (tmp_path / "out").read_bytes().startswith(output_for(client, "png", picture(1, "PNG")) * 4)
    )


def test_several_inputs_take_a_named_picture_each(tidlctl, daemon, infer, tmp_path):
    text = """g (float[1,3,8,8] left, float[1,3,8,8] right) => (float[1,6,8,8] both) {
        both = Concat<axis=1>(left, right) }"""
    source = save_text(tmp_path / "a.onnx", text)
    for name, level in (("dark", 20), ("light", 200)):
        Image.new("RGB", (8, 8), (level,) * 3).save(tmp_path / f"{name}.png")
    pictures = ("--calibrate", f"left={tmp_path}", f"right={tmp_path}")
    tidlctl("import", source, "-o", tmp_path / "net", "--scale", "1", *pictures)
    tidlctl("load", "m", tmp_path / "net", "--range", "frame", server=daemon)
    pair = ("--input", f"right={tmp_path}/light.png", "--input", f"left={tmp_path}/dark.png")
    infer(*pair, "--out", tmp_path / "out")
    with tidld.Client(daemon.url) as python:
        (output,) = python.infer(
            "m", {"left": tmp_path / "dark.png", "right": tmp_path / "light.png"}
        ).outputs
    assert (tmp_path / "out").read_bytes() == output.data.tobytes()
    assert output.values.reshape(2, -1).mean(1) == pytest.approx([20, 200], abs=2)
    uneven = ("--input", f"left={tmp_path}", "--input", f"right={tmp_path}/dark.png")
    assert "give each input as many" in infer(*uneven, status=1).stderr


def test_a_trace_has_tis_names_and_npy(infer, client, segmenter, tmp_path):
    infer(segmenter.folder / "frame.y", "--trace", tmp_path / "trace")
    traced = client.infer("m", segmenter.frame, trace=True)["trace"]
    assert traced
    for tensor in traced:
        _, height, width = tensor["shape"]
        stem = tmp_path / "trace" / f"trace_dump_{tensor['id']}_{width}x{height}"
        assert stem.with_suffix(".bin").read_bytes() == tensor["data"]
        assert f"dataQ: {tensor['q']}" in stem.with_suffix(".info").read_text()
        assert list(np.load(stem.with_suffix(".npy")).shape) == tensor["shape"]


def test_busy_is_met_by_trying_again(tidlctl, start_daemon, make_model, tmp_path):
    daemon = start_daemon("--cores", "eve=1,dsp=1", "--max-queue", 1, "--pace")
    client, model = daemon.connect(), make_model("segmenter", side=16)
    client.load("m", model)
    frames = noise_frames(model, 40)
    path = saved(tmp_path / "a.y", b"".join(frames))
    tidlctl("infer", "m", path, "--in-flight", 40, "--out", tmp_path / "out", server=daemon)
    assert client.call("stats", model="m")["dropped"]["refused"] > 0
    assert (tmp_path / "out").read_bytes() == outputs_of(client, "m", frames)


@pytest.fixture
def slow_stream(tidlctl, start_daemon, make_model, tmp_path):
    """Runs 60 frames that come much faster than the daemon works."""
    daemon, model = start_daemon("--cores", "eve=1,dsp=1", "--pace"), make_model(side=96)
    daemon.connect().load("m", model)
    path = saved(tmp_path / "a.y", model.frame * 60)
    return lambda *words, **options: tidlctl(
        "infer", "m", path, "--json", *words, server=daemon, **options
    )


def test_a_live_camera_skips_frames_but_not_the_newest(slow_stream):
    done = slow_stream("--live")
    numbers = [result["frame"] for result in lines_of(done)]
    assert numbers == sorted(numbers)
    assert numbers[-1] == 59
    assert f"{60 - len(numbers)} skipped" in done.stderr


def test_frames_past_their_deadline_fail_one_by_one(slow_stream):
    results = lines_of(slow_stream("--deadline", 1, "--in-flight", 16, status=1))
    assert len(results) == 60
    assert "deadline_exceeded" in {r["error"]["code"] for r in results if "error" in r}


def test_a_stream_follows_a_swap_and_ends_on_ctrl_c(daemon, client, make_model):
    model = make_model()
    client.load("m", model, meta={"labels": [f"old{i}" for i in range(10)]})
    with Feed("-s", daemon.url, "infer", "m", "--format", "raw") as feed:
        feed.send([model.frame])
        feed.wait_for(1)
        client.load("m", model, meta={"labels": [f"new{i}" for i in range(10)]})
        feed.send([model.frame])
        feed.wait_for(2)
        feed.process.send_signal(signal.SIGINT)
        feed.reader.join()
        assert "2 frames in" in feed.finish()
    seen = [(r["version"], r["outputs"][0]["classes"][0]["label"][:3]) for r in feed.results]
    assert seen == [(1, "old"), (2, "new")]


def test_the_cat_is_tis_tabby(tidlctl, daemon, infer, data):
    vectors = data / "tidl/test/testvecs"
    config, labels = (
        vectors / "config/infer/tidl_config_j11_v2.txt",
        data / "tidl/labels/imagenet.txt",
    )
    tidlctl("load", "m", config, "--labels", labels, server=daemon)
    text = infer(vectors / "input/objects/cat-pet-animal-domestic-104827.jpeg", "--top", 3).stdout
    assert re.findall(r"^ +(\d+)  ", text, re.M) == ["281", "285", "282"]
    assert "tabby" in text


def test_mnists_frames_may_be_short_or_padded(tidlctl, daemon, infer, data, tmp_path):
    vectors = data / "tidl/test/testvecs"
    tidlctl("load", "m", vectors / "config/infer/tidl_config_mnist_lenet.txt", server=daemon)
    short = vectors / "input/digits10_images_28x28.y"
    digits = np.fromfile(short, np.uint8).reshape(10, 784)
    padded = saved(tmp_path / "padded.y", np.pad(digits, ((0, 0), (0, 784))).tobytes())
    truth = list((vectors / "input/digits10_labels_10x1.y").read_bytes())
    for path in (short, padded):
        results = lines_of(infer(path, "--json"))
        assert [result["outputs"][0]["classes"][0]["index"] for result in results] == truth
    for path in (short, padded):
        done = infer("--format", "raw", "--frames", 1, input=path.read_bytes(), text=False)
        assert (b"ignores all but the first 784" in done.stderr) == (path == short)
