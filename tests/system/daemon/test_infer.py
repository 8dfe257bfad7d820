"""infer and stats: inputs, traces, groups, and what happens when frames have to wait."""

import math
import random

import numpy as np
import pytest
from harness import file_of
from PIL import Image
from rpc import raw
from tensors import noise

PLAIN = {"preprocess": {"ti_type": 4}}


def noise_picture(width, height):
    return Image.fromarray(noise((height, width, 3)))


def test_an_answer_has_the_contracts_fields(client, make_model):
    model = make_model()
    loaded = client.load("m", model, range="stored")
    answer = client.infer("m", model.frame)
    assert (answer["model"], answer["version"], answer["trace"]) == ("m", 1, [])
    (output,) = answer["outputs"]
    assert len(output.pop("data")) == math.prod(output["shape"])
    assert [output] == loaded["outputs"]
    assert output["scale"] == 256 / output["q"]
    timing = answer["timing"]
    assert [g["core"] for g in timing["groups"]] == [g["core"] for g in loaded["groups"]]
    assert timing["run_us"] == pytest.approx(sum(g["run_us"] for g in timing["groups"]))
    assert timing["total_us"] >= timing["run_us"] + timing["queue_us"] > timing["decode_us"] == 0


def test_every_picture_format_reaches_the_networks_input(client, make_model):
    client.load("m", make_model(side=32), meta=PLAIN)
    picture = noise_picture(32, 32)
    planes = np.asarray(picture)[:, :, ::-1].transpose(2, 0, 1).tobytes()
    size, grey = {"width": 32, "height": 32}, bytes([130]) * 3072
    for given, expected in [
        ({"format": "png", "data": file_of(picture, "PNG")}, planes),
        ({"format": "pnm", "data": file_of(picture, "PPM")}, planes),
        ({"format": "rgb", "data": picture.tobytes(), **size}, planes),
        ({"format": "bgr", "data": picture.tobytes("raw", "BGR"), **size}, planes),
        ({"format": "gray", "data": planes[:1024], **size}, planes[:1024] * 3),
        ({"format": "nv12", "data": b"\x80" * 1536, **size}, grey),
        ({"format": "yuyv", "data": b"\x80" * 2048, **size}, grey),
        ({"format": "jpeg", "data": file_of(Image.new("L", (32, 32), 130), "JPEG")}, grey),
    ]:
        answer = client.call("infer", model="m", input=given, trace=[0])
        assert answer["trace"][0]["data"] == expected, given["format"]
        assert answer["outputs"] == client.infer("m", expected)["outputs"]
        assert answer["picture"] == {**size, "region": {"x": 0, "y": 0, **size}}
        assert answer["timing"]["decode_us"] > 0


def test_bad_frames_get_clear_errors_and_the_next_works(client, make_model):
    model = make_model(side=32)
    client.load("m", model)
    jpeg = file_of(noise_picture(64, 64), "JPEG")
    for arguments, code, words in [
        ({"input": raw(model.frame[1:])}, "invalid_argument", "3071 bytes"),
        ({"input": raw(b"")}, "invalid_argument", "3072 (3x32x32)"),
        ({"input": raw(list(model.frame))}, "invalid_argument", "must be bin, not an array"),
        ({"input": model.frame}, "invalid_argument", '"input" must be a map'),
        ({"input": {"format": "gif", "data": jpeg}}, "invalid_argument", "raw"),
        ({"input": {"format": "jpeg", "data": jpeg[:900]}}, "invalid_argument", "JPEG"),
        ({"input": {"format": "jpeg", "data": b""}}, "invalid_argument", "empty"),
        ({"input": {"format": "rgb", "data": b"abc"}}, "invalid_argument", '"width"'),
        (
            {"input": {"format": "rgb", "data": b"abc", "width": 2, "height": 1}},
            "invalid_argument",
            "6 bytes",
        ),
        ({"model": "other"}, "not_found", "one of: m"),
        ({"version": 2}, "not_found", "its versions: 1"),
        ({"version": "1"}, "invalid_argument", '"version"'),
        ({"trace": [200]}, "invalid_argument", "200"),
        ({"trace": "all"}, "invalid_argument", '"trace"'),
        ({"deadline_ms": -1}, "invalid_argument", "deadline_ms"),
        ({"deadline_ms": math.nan}, "invalid_argument", "deadline_ms"),
        ({"core": 5}, "invalid_argument", "0 to 4"),
    ]:
        error = client.refusal("infer", **{"model": "m", "input": raw(model.frame), **arguments})
        assert (error.code, words in error.message) == (code, True), error
        assert client.infer("m", model.frame)["outputs"]


def test_a_trace_has_the_layers_asked_for_by_their_names(client, make_model):
    model = make_model()
    count = len(client.load("m", model)["layers"]) + 2
    client.load("m", model, meta={"layers": [{"name": f"<{i}>\n"} for i in range(count)]})
    everything = {t["layer"]: t for t in client.infer("m", model.frame, trace=True)["trace"]}
    assert [t["name"] for t in everything.values()] == [f"<{i}>\n" for i in range(count - 1)]
    assert client.infer("m", model.frame, trace=[3, 1, 3])["trace"] == [
        everything[1],
        everything[3],
    ]
    assert client.infer("m", model.frame, trace=False)["trace"] == []


@pytest.mark.concurrent
@pytest.mark.parametrize("seed", range(6))
def test_random_cuts_of_branching_networks_give_the_uncut_bytes(client, make_model, seed):
    model, rng = make_model("random", seed), random.Random(seed)
    layers = [layer["index"] for layer in client.load("m", model)["layers"]]
    expected = client.infer("m", model.frame, trace=True)
    for _ in range(4):
        groups = [{"first": i, "last": i, "core": "cpu", "group": rng.randrange(4)} for i in layers]
        loaded = client.load("m", model, groups=groups)
        answer = client.infer("m", model.frame, trace=True)
        assert (answer["outputs"], answer["trace"]) == (expected["outputs"], expected["trace"])
        again = client.load("again", model, groups=loaded["groups"])["groups"]
        assert [{**g, "group": 0} for g in again] == [{**g, "group": 0} for g in loaded["groups"]]


def test_a_frame_can_be_pinned_to_a_core(client, make_model):
    model = make_model()
    client.load_on("dsp", "m", model)
    for core in client.call("info")["cores"]:
        if core["kind"] == "dsp":
            groups = client.infer("m", model.frame, core=core["id"])["timing"]["groups"]
            assert [group["core_id"] for group in groups] == [core["id"]]


@pytest.fixture
def slow(start_daemon, make_model):
    """A client of one paced EVE and DSP with a queue of four, and a frame that takes them long."""
    client = start_daemon("--pace", "--cores", "eve=1,dsp=1", "--max-queue", 4).connect()
    model = make_model(side=64)
    client.load("m", model)
    return client, model.frame


def test_a_paced_layer_takes_its_own_estimate(start_daemon, make_model):
    client = start_daemon("--pace", "--cores", "dsp=1").connect()
    model = make_model(side=128)
    client.load("m", model)

    def is_on_time():
        client.infer("m", model.frame)
        layers = client.call("stats", model="m", reset=True)["layers"]
        # A DSP is slow at pooling, which takes the host next to no time.
        pooling = next(layer for layer in layers if layer["type"] == "Pooling")
        return pooling["time_us"]["mean"] == pytest.approx(pooling["estimated_board_us"], rel=0.1)

    assert any(is_on_time() for _ in range(50))


def error_codes(client, count):
    answers = sorted(client.receive() for _ in range(count))
    return [error and error["code"] for _, error, _ in answers]


@pytest.mark.concurrent
def test_overload_is_refused_and_counted(slow):
    client, frame = slow
    for _ in range(200):
        client.send("infer", model="m", input=raw(frame))
    codes = error_codes(client, 200)
    assert set(codes) == {None, "busy"}
    stats = client.call("stats", model="m")
    assert (stats["frames"], stats["dropped"]["refused"]) == (
        codes.count(None),
        codes.count("busy"),
    )


def test_a_frame_past_its_deadline_does_not_run(slow):
    client, frame = slow
    for given in (raw(frame), {"format": "png", "data": file_of(noise_picture(8, 8), "PNG")}):
        error = client.refusal("infer", model="m", input=given, deadline_ms=0)
        assert error.code == "deadline_exceeded"
    stats = client.call("stats", model="m")
    assert stats["dropped"]["expired"] == 2
    assert sum(core["runs"] for core in stats["cores"]) == 0


@pytest.mark.concurrent
@pytest.mark.parametrize("latest", [True, "front camera"])
@pytest.mark.parametrize("kind", ["raw", "rgb"])
def test_a_live_camera_keeps_only_its_newest_frame_waiting(slow, latest, kind):
    client, frame = slow
    given = {"format": kind, "data": frame, "width": 64, "height": 64}
    for _ in range(200):
        client.send("infer", model="m", input=given, latest=latest)
    codes = error_codes(client, 200)
    assert codes[-1] is None
    dropped = client.call("stats", model="m")["dropped"]
    assert (dropped["refused"], dropped["replaced"]) == (0, codes.count("busy"))
    assert dropped["replaced"] > 0


def numbers_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [number for item in value for number in numbers_in(item)]
    return [value] if isinstance(value, int | float) else []


def test_statistics_cover_layers_groups_and_cores(client, make_model):
    model = make_model("detector")
    loaded = client.load("m", model)
    empty = client.call("stats", model="m")
    assert empty["frames"] == 0
    assert empty["layers"][0]["time_us"] == dict.fromkeys(["mean", "p50", "p99", "max"])
    for _ in range(5):
        client.infer("m", model.frame)

    stats = client.call("stats", model="m", timeline=True, reset=True)
    assert stats["frames"] == 5
    assert all(number >= 0 for number in numbers_in(stats))
    for row, layer in zip(stats["layers"], loaded["layers"], strict=True):
        assert row.keys() - layer.keys() == {"q", "saturated", "time_us"}
        assert all(row[key] == layer[key] for key in row.keys() & layer.keys())
        assert row["time_us"]["p50"] <= row["time_us"]["p99"] <= row["time_us"]["max"]
        ranges = stats["groups"][row["group"] - 1]["ranges"]
        assert any(part["first"] <= row["index"] <= part["last"] for part in ranges)
    runs = 5 * len(stats["groups"])
    assert sum(core["runs"] for core in stats["cores"]) == len(stats["timeline"]) == runs
    assert client.call("stats", model="m")["frames"] == 0


@pytest.mark.concurrent
@pytest.mark.parametrize("mode", ["stored", "frame"])
def test_a_frame_that_borrows_a_second_processor_gives_the_same_bytes(
    start_daemon, make_model, mode
):
    model, answers = make_model("segmenter", side=256), []
    for cores in ("dsp=1", "cpu=2"):
        client = start_daemon("--cores", cores).connect()
        client.load("m", model, groups="auto", range=mode)
        for at_once in (1, 1, 3, 1):
            answers += [r["outputs"] for r in client.infer_together([("m", model.frame)] * at_once)]
    assert answers == answers[:1] * 12


def test_stats_notice_a_winning_logit_that_clips(client, make_model):
    model = make_model()
    logits = client.load("m", model, range="stored")["layers"][-2]["index"]
    assert client.call("stats", model="m")["winner_saturated"] is None
    frames = [model.frame, bytes(len(model.frame)), *(bytes([n]) * 3072 for n in (128, 255))]
    clipped = []
    for frame in frames:
        (tensor,) = client.infer("m", frame, trace=[logits])["trace"]
        clipped.append((127 if tensor["dtype"] == "s8" else 255) in tensor["data"])
    assert 0 < sum(clipped) < len(frames)
    assert client.call("stats", model="m")["winner_saturated"] == sum(clipped) / len(frames)
