"""Cameras on the wire: turns, priorities, regions, shared memory, publishing and shadows."""

import collections
import io
import json
import mmap
import os
import socket
import struct

import msgpack
import numpy as np
import pytest
from harness import ADMIN, USER, file_of, has_http, run, wait_until
from PIL import Image
from rpc import open_socket, raw
from web import labelled, picture

PNG = {"format": "png", "data": picture(size=(192, 128))}


def grey(width=64, height=48, seed=1):
    data = np.random.default_rng(seed).integers(0, 256, width * height, np.uint8).tobytes()
    return {"format": "gray", "width": width, "height": height, "data": data}


def tensors(result):
    return [output["data"] for output in result["outputs"]]


@pytest.fixture
def slow(start_daemon, make_model):
    """A client of one paced core, on which "m" takes tens of milliseconds."""
    client = start_daemon("--pace", "--cores", "dsp=1").connect()
    assert client.load("m", make_model(side=384), groups="auto")["estimated_board_us"] > 15000
    return client


def send_together(client, calls):
    """Sends `infer` calls in one write. Returns (arguments, error, result) as they are answered."""
    bodies = [
        [0, i, "infer", [{"model": "m", "input": grey(8, 8), **c}]] for i, c in enumerate(calls)
    ]
    client.socket.sendall(b"".join(map(msgpack.packb, bodies)))
    return [(calls[i], error, result) for i, error, result in (client.receive() for _ in calls)]


def test_cameras_take_turns_and_a_priority_goes_first(slow):
    calls = [{"camera": "flood"}] * 12 + [{"camera": "calm"}] * 3
    calls += [{"camera": "urgent", "priority": 1}] * 3
    order = [call["camera"] for call, _, _ in send_together(slow, calls)]
    assert order[:7].count("urgent") == 3  # after those that the core and the decoders had taken
    assert order[-5:] == ["flood"] * 5
    cameras = slow.call("stats", model="m")["cameras"]
    counts = [(camera["name"], camera["frames"], camera["priority"]) for camera in cameras]
    assert counts == [("calm", 3, 0), ("flood", 12, 0), ("urgent", 3, 1)]


def test_the_newest_frame_of_each_camera_wins_and_only_those_that_run_are_converted(slow):
    calls = [{"camera": name, "latest": True, "frame_id": i} for i in range(20) for name in "abcd"]
    answers = send_together(slow, calls)
    ran = [(result["camera"], result["frame_id"]) for _, _, result in answers if result]
    assert {(name, 19) for name in "abcd"} <= set(ran)
    assert {error["reason"] for _, error, _ in answers if error} == {"replaced"}
    stats = slow.call("stats", model="m")
    assert stats["decode"]["runs"] == stats["frames"] == len(ran) < 20
    assert {c["frames"] + c["dropped"]["replaced"] for c in stats["cameras"]} == {20}


def test_newest_wins_tells_versions_apart(slow, make_model):
    slow.load("m", make_model(side=384, seed=2), groups="auto")
    calls = [{}] * 6 + [{"latest": "a", "version": version} for version in (1, 2, None)]
    assert [error for _, error, _ in send_together(slow, calls)] == [None] * 9


def test_a_deadline_holds_while_a_picture_waits_to_be_decoded(slow):
    answers = send_together(slow, [{}] * 10 + [{"deadline_ms": 5}])
    (place,) = (i for i, (_, error, _) in enumerate(answers) if error)
    assert place < 5
    assert answers[place][1]["code"] == "deadline_exceeded"
    assert slow.call("stats", model="m")["decode"]["runs"] == 10


def test_a_batch_of_large_photos_leaves_a_decoder_to_others(daemon, make_model):
    batch, other = daemon.connect(), daemon.connect()
    batch.load("photos", make_model())
    other.load("small", make_model())
    photo = {"format": "jpeg", "data": picture("JPEG", (4000, 3000))}
    for _ in range(40):
        batch.send("infer", model="photos", input=photo)
    wait_until(lambda: other.call("info")["decoders"]["waiting"] > 20)
    other.call("infer", model="small", input=PNG)
    assert other.call("info")["decoders"]["waiting"] > 0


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
    assert tensors(guessed) == tensors(client.infer("m", frame))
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
        assert tensors(found) == tensors(client.call("infer", model="m", input=crop))
    assert len({tensors(found)[0] for found in result["regions"]}) > 5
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
    assert tensors(mask) == tensors(client.call("infer", model="segmenter", input=PNG))
    assert (absent["model"], absent["error"]["code"]) == ("absent", "not_found")
    assert len(classes["outputs"][0]["classes"]) == 1


def open_memory(client, size):
    client.send("memory.open", size=size)
    answer, (descriptor,), _, _ = socket.recv_fds(client.socket, 1000, 1)
    client.unpacker.feed(answer)
    return client.receive()[2]["id"], descriptor


def test_pixels_in_shared_memory(start_daemon, make_model, socket_folder):
    daemon = start_daemon("--listen", f"ipc://{socket_folder}/s", "--listen", "tcp://127.0.0.1:0")
    owner, client, frame = daemon.connect(), daemon.connect(sp=True), grey()
    client.load("m", make_model())
    used, descriptors = client.call("info")["memory"]["used_bytes"], daemon.descriptors()
    key, descriptor = open_memory(owner, 1 << 20)
    assert client.call("info")["memory"]["used_bytes"] >= used + (1 << 20)
    assert daemon.descriptors() == descriptors
    with pytest.raises(PermissionError):
        os.ftruncate(descriptor, 0)
    with mmap.mmap(descriptor, 1 << 20) as memory:
        memory[100 : 100 + len(frame["data"])] = frame["data"]
    os.close(descriptor)

    def shared(**changes):
        span = {"id": key, "offset": 100, "size": len(frame["data"])} | changes
        return {"model": "m", "input": frame | {"data": None, "memory": span}}

    expected = tensors(client.call("infer", model="m", input=frame))
    assert tensors(client.call("infer", **shared())) == expected
    assert client.refusal("infer", **shared(offset=(1 << 20) - 1)).code == "invalid_argument"
    assert client.refusal("infer", **shared(id="0" * 32)).reason == "unknown_memory"
    assert daemon.connect(url=daemon.urls[1]).refusal("infer", **shared()).code == "unsupported"
    as_file = {"format": "png", "memory": {"id": key, "size": 100}}
    assert "file" in client.refusal("infer", model="m", input=as_file).message
    owner.close()
    wait_until(lambda: client.call("info")["memory"]["used_bytes"] < used + (1 << 19))
    assert client.refusal("infer", **shared()).reason == "unknown_memory"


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
    client, _, reading = daemon.connect(), subscribe(daemon), subscribe(daemon)
    client.load("m", make_model("detector"), meta=labelled(["x" * 1000], "detector"))
    used = client.call("info")["memory"]["used_bytes"]
    client.call("infer", model="m", input=PNG)  # no camera's, so not published
    expected = client.call("infer", model="m", input=PNG, labelled=True)["outputs"][0]["boxes"]
    for number in range(600):
        answer = client.call("infer", model="m", input=PNG, camera="front door", frame_id=number)
        assert "boxes" not in answer["outputs"][0]
        topic, _, text = reading.read(*struct.unpack(">Q", reading.read(8))).partition(b" ")
        result = json.loads(text)
        assert (topic, result["frame_id"]) == (b"front_door/m", number)
    assert [box["pixels"] for box in result["outputs"][0]["boxes"]] == [
        box["pixels"] for box in expected
    ]
    assert client.call("info")["memory"]["used_bytes"] < used + 200_000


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
    assert seen["outputs"][0]["mask"] == tensors(sent)[0]
    assert seen["preview"]["data"] == bytes([90]) * (32 * 32 * 3)
    assert admin.refusal("camera.watch", camera="a", model="m").code == "deadline_exceeded"


def test_a_shadow_answers_nobody_and_is_compared(start_daemon, make_model, tmp_path):
    daemon = start_daemon("--store", tmp_path)
    client, frames = daemon.connect(), [grey(4, 4, seed) for seed in range(12)]
    client.load("m", make_model("segmenter"))
    loaded = client.load("m", make_model("segmenter", seed=2), shadow=True)
    assert (loaded["active"], loaded["shadow"]) == (1, 2)
    daemon.stop()
    daemon = start_daemon("--store", tmp_path)
    client = daemon.connect()

    def shadow(version=None):
        return client.call("stats", model="m", version=version)["shadow"]

    for count, frame in enumerate(frames, 1):
        result = client.call("infer", model="m", input=frame)
        assert (result["version"], "shares" in result["outputs"][0]) == (1, False)
        wait_until(lambda count=count: shadow()["frames"] == count)
    compared = shadow()
    assert compared == shadow(2)
    cells = collections.Counter()
    for frame in frames:
        masks = (
            tensors(client.call("infer", model="m", input=frame, version=v))[0] for v in (1, 2)
        )
        cells.update(a == b for a, b in zip(*masks, strict=True))
    assert compared["agreement"] == pytest.approx(cells[True] / cells.total())
    assert 0 < compared["agreement"] < 1
    assert min(compared["run_us"], compared["active_run_us"]) > 0

    assert client.call("model.activate", name="m", version=2)["shadow"] is None
    assert shadow() is None
    assert "own shadow" in client.refusal("model.shadow", name="m", version=2).message
    # Shadows rest after running beside live frames, as above. A new daemon owes no such rest.
    daemon.stop()
    client = start_daemon("--store", tmp_path).connect()
    client.call("model.shadow", name="m", version=1, share=0.25)
    for count in range(8):
        client.call("infer", model="m", input=frames[0])
        wait_until(lambda count=count: shadow()["frames"] == count // 4 + 1)
    assert client.call("model.shadow", name="m")["shadow"] is None


def test_a_shadow_rests_while_live_frames_keep_the_core_busy(slow, make_model):
    model = make_model(side=384, seed=2)
    slow.load("m", model, groups="auto", shadow=True)
    for _ in range(20):
        slow.call("infer", model="m", input=raw(model.frame))
    assert 1 <= slow.call("stats", model="m")["shadow"]["frames"] <= 2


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
            client.send("camera.watch", camera="b", model="boxes")
            for call in calls * 4:
                client.send("infer", input=PNG, **call)
        name = ("boxes", "kinds")[turn % 2]
        model = admin.call("model.rollback", name=name)
        admin.call("model.shadow", name=name, version=model["previous"])
        leaving.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        leaving.close()
        errors = [staying.receive()[1] for _ in range(13)]
        assert {error.get("reason") for error in errors if error} <= {"replaced"}
    for name in ("boxes", "kinds"):
        admin.call("model.unload", name=name)
        for version in (1, 2):
            admin.call("model.delete", name=name, version=version)
    wait_until(lambda: admin.call("info")["memory"]["used_bytes"] < 200_000)


def test_a_stop_waits_for_a_shadows_frame(start_daemon, make_model):
    http = ("--http", "127.0.0.1:0") if has_http() else ()
    daemon = start_daemon("--pace", "--cores", "dsp=1", *http)
    client = daemon.connect()
    client.load("m", make_model(), groups="auto")
    client.load("m", make_model(side=512), groups="auto", shadow=True)
    client.call("infer", model="m", input=grey())
    client.close()
    daemon.process.terminate()
    assert daemon.process.wait(30) == 0


def test_a_model_named_twice_in_a_call_does_not_replace_its_own_frame(slow):
    twice = {"model": None, "models": ["m", {"model": "m", "top": 1}], "latest": "a"}
    answers = send_together(slow, [{}] * 6 + [{**twice, "frame_id": i} for i in range(3)])
    (newest,) = (result for call, _, result in answers if call.get("frame_id") == 2)
    assert [result.get("frame_id") for result in newest["results"]] == [2, 2]
    assert slow.call("stats", model="m")["dropped"]["replaced"] > 0


def test_shared_memory_counts_until_its_last_frame_has_run(start_daemon, make_model, socket_folder):
    flags = ("--pace", "--cores", "dsp=1", "--max-memory", "256M")
    daemon = start_daemon("--listen", f"ipc://{socket_folder}/s", *flags)
    owner, client, observer = daemon.connect(), daemon.connect(), daemon.connect()
    client.load("m", make_model(side=384), groups="auto")
    assert owner.refusal("memory.open", size=100 << 20).code == "too_large"  # it never would fit
    key, descriptor = open_memory(owner, 60 << 20)
    os.close(descriptor)
    assert owner.refusal("memory.open", size=10 << 20).code == "too_large"

    def used():
        return observer.call("info")["memory"]["used_bytes"]

    frame = grey() | {"data": None, "memory": {"id": key, "size": 64 * 48}}
    regions = [{"x": 0, "y": 0, "width": 9, "height": 9}] * 1024
    client.send("infer", model="m", input=frame, regions=regions, deadline_ms=60000)
    wait_until(lambda: observer.call("stats", model="m")["frames"])
    before = used()
    owner.close()
    wait_until(lambda: observer.call("info")["connections"] == 2)
    assert used() > before - (1 << 20)
    client.close()
    daemon.kill()


def test_the_rows_of_many_regions_are_budgeted(start_daemon, make_model):
    client = start_daemon("--max-memory", "64M").connect()
    client.load("m", make_model(), meta={"labels": [letter * 20000 for letter in "abcdefghij"]})
    regions = [{"x": 0, "y": 0, "width": 9, "height": 9}] * 500
    call = {"model": "m", "input": grey(), "regions": regions}
    assert client.refusal("infer", **call, top=10).code == "too_large"  # 100 MB of labels
    assert len(client.call("infer", **call)["regions"]) == 500


@pytest.mark.heavy
def test_photos_that_wait_for_a_slower_model_do_not_fill_the_memory(start_daemon, make_model):
    client = start_daemon("--pace", "--cores", "dsp=1,cpu=1", "--max-memory", "256M").connect()
    for name, side, core in (("slow", 768, "dsp"), ("fast", 16, "cpu")):
        last = client.load(name, make_model(side=side), groups="auto")["layers"][-1]["index"]
        client.load(name, make_model(side=side), groups=f"1-{last}:{core}")
    photo = {"format": "jpeg", "data": file_of(Image.new("RGB", (3000, 3000), "red"), "JPEG")}
    for _ in range(14):
        client.send("infer", models=["fast", "slow"], input=photo, deadline_ms=60000)
    for _, error, answer in [client.receive() for _ in range(14)]:
        assert [error, *(result.get("error") for result in answer["results"])] == [None] * 3
