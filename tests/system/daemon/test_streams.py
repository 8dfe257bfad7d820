"""Cameras on the wire: layouts, regions, several models for a frame, publishing and watching."""

import io
import json
import struct

import numpy as np
import pytest
from harness import ADMIN, USER, run, wait_until
from PIL import Image
from rpc import open_socket, reset
from tensors import PNG, grey, output_bytes
from web import labelled


def test_padded_planes_give_what_plain_ones_do(client, make_model):
    client.load("m", make_model())
    rng = np.random.default_rng(1)
    luma, chroma = (rng.integers(0, 256, (rows, 54), np.uint8) for rows in (40, 20))

    def padded(plane, stride):
        return np.pad(plane, ((0, 0), (0, stride - 54)), constant_values=77).tobytes()

    def infer(data, **more):
        frame = {"format": "nv12", "width": 54, "height": 40, "data": data, **more}
        return client.call("infer", model="m", input=frame, trace=[0])["trace"][0]["data"]

    plain = infer(luma.tobytes() + chroma.tobytes())
    assert infer(padded(luma, 64) + padded(chroma, 64), stride=64) == plain
    apart = bytes(5) + padded(luma, 56) + bytes(100) + padded(chroma, 60)
    assert infer(apart, strides=[56, 60], offsets=[5, 5 + 56 * 40 + 100]) == plain
    assert infer(luma.tobytes() + chroma.tobytes(), color={"matrix": "bt709"}) != plain
    assert "stride" in client.refusal("infer", model="m", input=PNG | {"stride": 4}).message


def test_a_frame_without_a_format_is_raw_if_it_has_a_raw_frames_size(client, make_model):
    model = make_model()
    client.load("m", model)
    frame = b"P5" + model.frame[2:]
    guessed = client.call("infer", model="m", input={"data": frame})
    assert output_bytes(guessed) == output_bytes(client.infer("m", frame))
    assert client.call("infer", model="m", input={"data": PNG["data"]})["picture"]["width"] == 192
    wrong = {"data": frame, "shape": [32, 32, 3]}
    assert "[3, 32, 32]" in client.refusal("infer", model="m", input=wrong).message


def cropped(left, top, right, bottom):
    part = Image.open(io.BytesIO(PNG["data"])).crop((left, top, right, bottom))
    return {"format": "rgb", "width": part.width, "height": part.height, "data": part.tobytes()}


def test_each_region_gives_what_its_crop_does(client, make_model):
    client.load("m", make_model())
    regions = [{"x": 7 * i, "y": 3 * i, "width": 40 + i, "height": 50} for i in range(20)]
    result = client.call("infer", model="m", input=PNG, regions=regions, latest=True)
    for at, found in zip(regions, result["regions"], strict=True):
        crop = cropped(at["x"], at["y"], at["x"] + at["width"], at["y"] + at["height"])
        assert output_bytes(found) == output_bytes(client.call("infer", model="m", input=crop))
    assert len({output_bytes(found)[0] for found in result["regions"]}) > 5
    assert client.call("infer", model="m", input=PNG, regions=[])["regions"] == []
    outside = [*regions, {"x": 500, "y": 0, "width": 9, "height": 9}]
    assert "regions[20]" in client.refusal("infer", model="m", input=PNG, regions=outside).message


def test_boxes_go_on_to_a_second_model(client, make_model):
    client.load("boxes", make_model("detector"), meta=labelled(kind="detector"))
    client.load("kinds", make_model(), meta=labelled())

    def boxes(**then):
        result = client.call("infer", model="boxes", input=PNG, then={"model": "kinds", **then})
        assert result["then"]["model"] == "kinds"
        return result["outputs"][0]["boxes"]

    passed = [box for box in boxes(top=2) if "outputs" in box]
    assert len(passed) > 1
    for box in passed:
        alone = client.call("infer", model="kinds", input=cropped(*box["pixels"]), top=2)
        assert box["outputs"][0]["classes"] == alone["outputs"][0]["classes"]
    assert sum("outputs" in box for box in boxes(max=1)) == 1
    label = passed[0]["label"]
    assert {box["label"] for box in boxes(classes=[label]) if "outputs" in box} == {label}
    for model, then, words in [
        ("boxes", {"model": "kinds", "classes": ["cat"]}, 'no class "cat"'),
        ("boxes", {"model": "absent"}, "absent"),
        ("kinds", {"model": "kinds"}, "needs a detector"),
    ]:
        assert words in client.refusal("infer", model=model, input=PNG, then=then).message


def test_one_frame_goes_to_several_models_and_each_may_fail_alone(client, make_model):
    for kind in ("classifier", "segmenter"):
        client.load(kind, make_model(kind))
    models = ["segmenter", "absent", {"model": "classifier", "top": 1}]
    mask, absent, classes = client.call("infer", models=models, input=PNG)["results"]
    assert output_bytes(mask) == output_bytes(client.call("infer", model="segmenter", input=PNG))
    assert (absent["model"], absent["error"]["code"]) == ("absent", "not_found")
    assert len(classes["outputs"][0]["classes"]) == 1


def subscribe(daemon):
    connection = open_socket(daemon.wait_for_log(r"publishing on (.*)")[1])
    daemon.clients.append(connection)
    connection.sendall(b"\0SP\0\0\x21\0\0")
    stream = connection.makefile("rb")
    daemon.clients.append(stream)
    assert stream.read(8) == b"\0SP\0\0\x20\0\0"
    daemon.connect().call("ping")
    return stream


def test_results_are_published_and_a_stalled_subscriber_holds_nothing_up(start_daemon, make_model):
    daemon = start_daemon("--publish", "tcp://127.0.0.1:0")
    client, _, subscriber = daemon.connect(), subscribe(daemon), subscribe(daemon)
    client.load("m", make_model("detector"), meta=labelled(["x" * 1000], "detector"))
    used = client.used_bytes()
    client.call("infer", model="m", input=PNG)  # no camera's, so not published
    expected = client.call("infer", model="m", input=PNG, labelled=True)["outputs"][0]["boxes"]
    for number in range(600):
        answer = client.call("infer", model="m", input=PNG, camera="front door", frame_id=number)
        assert "boxes" not in answer["outputs"][0]
        topic, _, text = subscriber.read(*struct.unpack(">Q", subscriber.read(8))).partition(b" ")
        result = json.loads(text)
        assert (topic, result["frame_id"]) == (b"front_door/m", number)
    assert [box["pixels"] for box in result["outputs"][0]["boxes"]] == [
        box["pixels"] for box in expected
    ]
    assert client.used_bytes() < used + 200_000


def test_publishing_follows_the_rules_of_access(start_daemon, tokens, socket_folder):
    for flags, words in [
        (("--publish", "tcp://*:0"), "--insecure"),
        (("--publish", "tcp://127.0.0.1:0", "--tokens", tokens), "ipc://"),
    ]:
        assert words in run("tidld", "--listen", "tcp://127.0.0.1:0", *flags, status=2).stderr
    start_daemon("--publish", f"ipc://{socket_folder}/p", "--tokens", tokens, "--ipc-mode", "600")
    assert (socket_folder / "p").stat().st_mode & 0o777 == 0o600


def test_an_admin_can_watch_a_camera(start_daemon, tokens, make_model):
    daemon = start_daemon("--tokens", tokens)
    admin, camera = daemon.connect(ADMIN), daemon.connect(USER)
    admin.load("m", make_model("segmenter"))
    admin.send("camera.watch", camera="a", model="m")
    admin.call("ping")
    camera.call("infer", model="m", input=grey(), camera="b")
    flat = grey() | {"data": bytes([90]) * (64 * 48)}
    sent = camera.call("infer", model="m", input=flat, camera="a")
    seen = admin.receive()[2]
    assert seen["outputs"][0]["mask"] == output_bytes(sent)[0]
    assert seen["preview"]["data"] == bytes([90]) * (32 * 32 * 3)
    assert admin.refusal("camera.watch", camera="a", model="m").code == "deadline_exceeded"


@pytest.mark.concurrent
def test_everything_at_once_while_clients_leave_and_models_change(start_daemon, make_model):
    daemon = start_daemon("--publish", "tcp://127.0.0.1:0", "--max-standby", 0)
    admin, _ = daemon.connect(), subscribe(daemon)
    for name, kind in (("boxes", "detector"), ("kinds", "classifier")):
        for seed in (1, 2):
            admin.load(name, make_model(kind, seed))
    regions = [{"x": x, "y": 0, "width": 20, "height": 20} for x in range(20)]
    calls = [
        {"model": "boxes", "then": {"model": "kinds", "version": 1}, "latest": "a"},
        {"models": ["kinds", {"model": "boxes", "then": {"model": "kinds"}}], "camera": "b"},
        {"model": "kinds", "regions": regions, "latest": "c", "draw": True},
    ]
    for turn in range(12):
        leaving, staying = daemon.connect(), daemon.connect()
        for client in (leaving, staying):
            watch = client.send("camera.watch", camera="b", model="boxes")
            for call in calls * 4:
                client.send("infer", input=PNG, **call)
        name = ("boxes", "kinds")[turn % 2]
        model = admin.call("model.rollback", name=name)
        admin.call("model.shadow", name=name, version=model["previous"])
        reset(leaving.socket)
        errors = dict(staying.receive()[:2] for _ in range(13))
        # A watch ends after two seconds, which the frames before it can take under a sanitizer.
        assert (errors.pop(watch) or {}).get("code") in (None, "deadline_exceeded")
        assert all(error.get("reason") == "replaced" for error in errors.values() if error), errors
    for name in ("boxes", "kinds"):
        admin.call("model.unload", name=name)
        for version in (1, 2):
            admin.call("model.delete", name=name, version=version)
    wait_until(lambda: admin.used_bytes() < 200_000)


def test_the_rows_of_many_regions_are_budgeted(start_daemon, make_model):
    client = start_daemon("--max-memory", "64M").connect()
    client.load("m", make_model(), meta={"labels": [letter * 20000 for letter in "abcdefghij"]})
    regions = [{"x": 0, "y": 0, "width": 9, "height": 9}] * 500
    call = {"model": "m", "input": grey(), "regions": regions}
    assert client.refusal("infer", **call, top=10).code == "too_large"  # 100 MB of labels
    assert len(client.call("infer", **call)["regions"]) == 500
