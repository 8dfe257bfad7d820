"""Loading, switching and deleting versions, in memory and under load."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import wait_until
from rpc import raw


@pytest.fixture
def pair(make_model):
    return make_model(seed=1), make_model(seed=2)


def state(client):
    (model,) = client.call("model.list")["models"]
    return model["active"], model["previous"], model["versions"]


def test_content_and_options_decide_the_version(client, pair):
    a, b = pair
    first = client.load("m", a)
    last = first["layers"][-1]["index"]
    on_cpu = [{"first": 1, "last": last, "core": "cpu"}]
    labels = {"labels": list("abcdefghij"), "preprocess": {"ti_type": 4}}
    variants = [{}, {"range": "stored"}, {"groups": "auto"}, {"groups": on_cpu}, {"meta": labels}]
    for _ in range(2):
        assert [client.load("m", a, **v)["version"] for v in variants] == [1, 2, 3, 4, 5]
    assert client.load("m", a, range="frame", meta={}, groups=None)["version"] == 1
    assert client.load("m", a, groups=f"1-{last}:cpu")["groups"] == on_cpu
    assert client.load("m", a, meta=dict(reversed(labels.items())))["version"] == 5
    assert client.load("m", a, meta=client.call("model.get", name="m")["meta"])["version"] == 5
    assert client.load("other", a)["digest"] == first["digest"] != client.load("m", b)["digest"]
    assert client.call("model.get", name="m", version=1)["layers"] == first["layers"]


def test_a_failed_load_changes_nothing(client, pair, make_model):
    a, b = pair
    client.load("m", a)
    before = client.used_bytes()
    split = [{"first": i, "last": i, "core": c, "group": 1} for i, c in ((1, "eve"), (2, "dsp"))]
    for change, code in [
        ({"net": b.net[:-1]}, "invalid_model"),
        ({"param": b.param[:-1]}, "invalid_model"),
        ({"net": b.param, "param": b.net}, "invalid_model"),
        ({"param": make_model("segmenter").param}, "invalid_model"),
        ({"net": b"", "param": b""}, "invalid_model"),
        ({"net": None}, "invalid_argument"),
        ({"meta": {"layers": [{}]}}, "invalid_model"),
        ({"meta": "model.json"}, "invalid_model"),
        ({"meta": b'{"a": %b%b}' % (b"[" * 30, b"]" * 30)}, "too_large"),
        ({"meta": 1}, "invalid_argument"),
        ({"range": "float"}, "invalid_argument"),
        ({"activate": "no"}, "invalid_argument"),
        ({"groups": [{"first": 1, "last": 1, "core": "eve"}]}, "invalid_argument"),
        ({"groups": [{"first": 1, "last": 9, "core": "gpu"}]}, "invalid_argument"),
        ({"groups": split}, "invalid_argument"),
        ({"groups": []}, "invalid_argument"),
        ({"groups": 1}, "invalid_argument"),
    ]:
        for name in ("m", "new"):
            arguments = {"name": name, **b.files, **change}
            assert client.refusal("model.load", **arguments).code == code, change.keys()
    assert state(client) == (1, None, [1])
    assert client.used_bytes() == before
    assert client.load("m", b)["version"] == 2


@pytest.mark.parametrize(
    "name", ["", "..", "../up", "a/b", "-rf", "a b", "a\n", "é", "x" * 65, "stats"]
)
def test_a_name_cannot_be_a_path_or_hold_controls(start_daemon, pair, tmp_path, name):
    client = start_daemon("--store", tmp_path / "store").connect()
    error = client.refusal("model.load", name=name, **pair[0].files)
    assert error.code == "invalid_argument"
    assert [path.name for path in sorted(tmp_path.rglob("*"))] == ["store", "format", "models"]


def test_a_version_can_be_tried_before_it_is_active(client, pair):
    a, b = pair
    assert client.load("m", a, activate=False)["active"] is None
    assert "no active version" in client.refusal("infer", model="m", input=raw(a.frame)).message
    client.call("model.activate", name="m", version=1)
    client.load("m", b, activate=False)
    old, new = (
        client.infer("m", a.frame, trace=[1]),
        client.infer("m", a.frame, trace=[1], version=2),
    )
    assert (old["version"], new["version"]) == (1, 2)
    assert old["trace"] != new["trace"]
    for _ in range(2):
        assert client.call("model.activate", name="m", version=2)["active"] == 2
        assert state(client) == (2, 1, [1, 2])
    assert client.infer("m", a.frame, trace=[1])["trace"] == new["trace"]
    assert client.refusal("model.activate", name="m", version=3).code == "not_found"


def test_rollback_can_be_resent(client, pair, make_model):
    client.load("m", pair[0])
    assert client.refusal("model.rollback", name="m").code == "not_found"
    client.load("m", pair[1])
    for _ in range(2):
        assert client.call("model.rollback", name="m", **{"from": 2})["active"] == 1
    assert client.call("model.rollback", name="m")["active"] == 2
    client.load("m", make_model(seed=3))
    assert client.refusal("model.rollback", name="m", **{"from": 1}).code == "invalid_argument"
    assert state(client) == (3, 2, [1, 2, 3])


def test_unload_frees_memory_and_keeps_the_versions(client, pair):
    empty = client.used_bytes()
    prepared = sum(client.load("m", model)["memory_bytes"] for model in pair)
    loaded = client.used_bytes()
    for _ in range(2):
        assert client.call("model.unload", name="m")["active"] is None
        assert state(client) == (None, 2, [1, 2])
    assert client.call("model.get", name="m")["version"] == 2
    assert client.used_bytes() == loaded - prepared
    assert client.refusal("infer", model="m", input=raw(pair[0].frame)).code == "not_found"
    assert client.call("model.rollback", name="m")["active"] == 2
    assert client.infer("m", pair[0].frame)["version"] == 2

    client.call("model.unload", name="m")
    for version in (1, 2):
        client.call("model.delete", name="m", version=version)
    assert (client.call("model.list")["models"], client.used_bytes()) == ([], empty)


def test_a_deleted_number_is_never_used_again(client, pair):
    a, b = pair
    client.load("m", a)
    client.load("m", b)
    assert "is active" in client.refusal("model.delete", name="m", version=2).message
    client.call("model.rollback", name="m")
    for _ in range(2):
        assert client.call("model.delete", name="m", version=2)["active"] == 1
    assert client.refusal("model.delete", name="m", version=3).code == "not_found"
    assert client.refusal("infer", model="m", version=2, input=raw(a.frame)).code == "not_found"
    client.call("model.unload", name="m")
    client.call("model.delete", name="m", version=1)
    assert client.load("m", a, range="frame")["versions"] == [3]


@pytest.mark.concurrent
def test_frames_in_flight_outlive_their_versions_deletion(start_daemon, make_model):
    daemon = start_daemon("--pace", "--cores", "eve=1,dsp=1")
    admin, camera, model = daemon.connect(), daemon.connect(), make_model(side=64)
    admin.load("m", model)
    expected = camera.infer("m", model.frame)["outputs"]
    for _ in range(30):
        camera.send("infer", model="m", input=raw(model.frame))
    marker, answers = camera.send("ping"), []
    while marker not in [number for number, _, _ in answers]:
        answers.append(camera.receive())
    admin.call("model.unload", name="m")
    admin.call("model.delete", name="m", version=1)
    answers += [camera.receive() for _ in range(31 - len(answers))]
    assert [result["outputs"] for number, _, result in answers if number != marker] == [
        expected
    ] * 30
    wait_until(lambda: admin.used_bytes() < 100_000)


@pytest.mark.concurrent
@pytest.mark.parametrize("standby", [0, 2], ids=["prepared-anew", "kept-ready"])
def test_swapping_under_load_loses_no_frame(start_daemon, make_model, standby):
    daemon = start_daemon("--max-standby", standby)
    models = [make_model(seed=seed, side=16) for seed in (1, 2)]
    admin, frame, expected = daemon.connect(), models[0].frame, {}
    for model in models:
        version = admin.load("m", model)["version"]
        expected[version] = admin.infer("m", frame, trace=[1])["trace"]
    assert expected[1] != expected[2]
    stop, seen = threading.Event(), set()

    def stream(client):
        while not stop.wait(0.002):
            answer = client.infer("m", frame, trace=[1])
            assert answer["trace"] == expected[answer["version"]]
            seen.add(answer["version"])

    with ThreadPoolExecutor(8) as pool:
        streams = [pool.submit(stream, daemon.connect(sp=i % 2)) for i in range(8)]
        try:
            for swap in range(60):
                version = swap % 2 + 1
                if swap % 3:
                    admin.call("model.activate", name="m", version=version)
                else:
                    assert admin.load("m", models[version - 1])["version"] == version
                assert admin.infer("m", frame)["version"] == version
        finally:
            stop.set()
    for finished in streams:
        finished.result()
    assert seen == {1, 2}
