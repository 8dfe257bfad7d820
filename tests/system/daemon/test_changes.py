"""Changes to models: each takes effect once, goes by content, and keeps the kind of result."""

import pytest


@pytest.mark.parametrize("restarts", [False, True], ids=["running", "restarted"])
@pytest.mark.parametrize("method", ["load", "activate", "no-op", "rollback", "unload", "shadow"])
def test_a_resent_change_does_not_undo_a_later_one(
    start_daemon, make_model, tmp_path, method, restarts
):
    daemon = start_daemon("--store", tmp_path)
    client = daemon.connect()
    for seed in (1, 2, 3):
        client.load("m", make_model(seed=seed))
    method, arguments = {
        "load": ("load", make_model(seed=4).files),
        "activate": ("activate", {"version": 2}),
        "no-op": ("activate", {"version": 3}),
        "shadow": ("shadow", {"version": 1}),
    }.get(method, (method, {}))
    first = client.call(f"model.{method}", name="m", change_id="mine", **arguments)
    assert first["repeated"] is False
    client.call("model.activate", name="m", version=1, change_id="another admin's")
    later = client.call("model.list")
    if restarts:
        daemon.kill()
        client = start_daemon("--store", tmp_path).connect()

    again = client.call(f"model.{method}", name="m", change_id="mine", **arguments)
    assert (again["repeated"], again["active"]) == (True, 1)
    assert again.get("version") == first.get("version")
    assert client.call("model.list") == later


def test_a_failed_change_is_not_remembered_and_the_oldest_is_forgotten(client, make_model):
    client.load("m", make_model())
    assert client.refusal("model.activate", name="m", version=2, change_id="a").code == "not_found"
    client.load("m", make_model(seed=2), activate=False)
    assert client.call("model.activate", name="m", version=2, change_id="a")["active"] == 2
    for number in range(64):
        assert client.call("model.activate", name="m", version=2, change_id="a")["repeated"]
        client.call("model.activate", name="m", version=1, change_id=str(number))
    assert not client.call("model.activate", name="m", version=2, change_id="a")["repeated"]


def test_an_identity_names_the_same_content_on_every_daemon(start_daemon, make_model):
    good, bad = make_model(), make_model(seed=2)
    a, b = start_daemon().connect(), start_daemon().connect()
    assert a.call("info")["id"] == a.call("info")["id"] != b.call("info")["id"]
    for client, order in ((a, (bad, good)), (b, (good, bad))):
        for model in order:
            client.load("m", model)
    wrong, right = a.call("model.list")["models"][0]["identities"]
    assert b.call("model.activate", name="m", version=right)["active"] == 1
    for client, left in ((a, [2]), (b, [1])):
        assert client.call("model.delete", name="m", version=wrong[:8].upper())["versions"] == left
        assert client.infer("m", good.frame, version=right)["identity"] == right
        assert client.refusal("model.get", name="m", version=wrong).code == "not_found"
    stored = a.load("m", good, range="stored")
    assert stored["identity"] != right
    assert stored["digest"] == b.call("model.get", name="m")["digest"]
    assert a.refusal("model.get", name="m", version="1").code == "invalid_argument"


def test_another_kind_of_result_must_be_forced(client, make_model):
    detector, classifier = make_model("detector"), make_model()
    assert client.load("m", detector)["changes"] == []
    for more in ({}, {"shadow": True}):
        error = client.refusal("model.load", name="m", **classifier.files, **more)
        assert (error.code, error.reason) == ("invalid_argument", "result_kind")
        assert "gives boxes" in error.message
    assert client.versions() == {"m": (1, [1])}
    assert client.load("m", classifier, activate=False)["kind"] == "classes"
    assert client.refusal("model.activate", name="m", version=2).reason == "result_kind"
    changes = {c.pop("what"): c for c in client.load("m", classifier, force=True)["changes"]}
    assert changes["kind"] == {"from": "boxes", "to": "classes"}
    assert client.call("model.rollback", name="m")["active"] == 1


@pytest.mark.parametrize("state_before", ["unloaded", "unloaded and restarted", "cannot run"])
def test_the_kind_is_kept_while_no_version_runs(start_daemon, make_model, tmp_path, state_before):
    daemon = start_daemon("--store", tmp_path)
    client = daemon.connect()
    layers = client.load("m", make_model("detector"), activate=False)["layers"]
    groups = f"{layers[0]['index']}-{layers[-1]['index']}:dsp"
    client.load("m", make_model("detector"), groups=groups)
    if state_before != "cannot run":
        client.call("model.unload", name="m")
    if state_before != "unloaded":
        daemon.stop()
        client = start_daemon("--store", tmp_path, "--cores", "eve=1,cpu=1").connect()
    (listed,) = client.call("model.list")["models"]
    assert bool(listed["problem"]) == (state_before == "cannot run")
    error = client.refusal("model.load", name="m", **make_model().files)
    assert error.reason == "result_kind"
    assert 'version 2 of "m" gives boxes' in error.message
    assert client.load("m", make_model("detector", seed=2), groups="auto")["kind"] == "boxes"


def test_a_load_tells_of_one_changed_label_and_of_random_weights(client, make_model):
    names = list("abcdefghij")
    client.load("m", make_model(), meta={"labels": names})
    loaded = client.load("m", make_model(), meta={"labels": [*names[:-1], "z"]}, range="stored")
    assert [change["what"] for change in loaded["changes"]] == ["labels", "range"]
    assert loaded["labels"][-1] == "z"
    made_up = client.load("m", make_model(), meta={"source": {"random_seed": 1}})
    assert "random" in made_up["warnings"][0]


def test_range_auto_trusts_only_our_own_calibration(client, make_model, demo_package):
    assert client.load("bare", make_model())["range"] == "frame"
    assert client.infer("bare", make_model().frame)["range"] == "frame"
    for source in ("TI's model zoo", {"mean": 128}):
        assert client.load("bare", make_model(), meta={"source": source})["range"] == "frame"
    net, param, meta = (
        (demo_package / name).read_bytes() for name in ("net.bin", "param.bin", "model.json")
    )
    loaded = client.call("model.load", name="ours", net=net, param=param, meta=meta, range="auto")
    assert loaded["range"] == "stored"
    mixed = bytes([param[0] ^ 1]) + param[1:]
    refused = client.refusal("model.load", name="ours", net=net, param=mixed, meta=meta)
    assert refused.code == "invalid_model"


def test_versions_that_take_turns_all_stay_prepared(client, make_model):
    frame = make_model().frame
    for seed in range(1, 7):
        client.load("m", make_model(seed=seed))
    for _ in range(3):
        for version in range(1, 7):
            client.infer("m", frame, version=version)
    assert [client.call("stats", model="m", version=v)["frames"] for v in range(1, 7)] == [3] * 6
