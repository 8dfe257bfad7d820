"""--store: what survives a restart and damage. tests/reliability/kills.py covers kills."""

import resource
import shutil
import stat

import pytest
from harness import run
from rpc import raw

ANY_PORT = ("--listen", "tcp://127.0.0.1:0")


@pytest.fixture
def store(tmp_path):
    return tmp_path / "new folder" / "store"


@pytest.fixture
def filled(start_daemon, make_model, store):
    """A store with "m" at version 2 of two, and "other"."""
    daemon = start_daemon("--store", store)
    client = daemon.connect()
    for name, seed in [("m", 1), ("m", 2), ("other", 1)]:
        client.load(name, make_model(seed=seed))
    daemon.stop()
    return store


def test_everything_survives_a_restart(start_daemon, make_model, store):
    daemon = start_daemon("--store", store)
    client, model = daemon.connect(), make_model("detector")
    groups = client.load("m", model)["groups"]
    client.load("m", model, range="frame", groups=groups, meta={"labels": ["é", "<b>", "c"]})
    client.load("m", model, groups="auto", activate=False)
    client.load("idle", model)
    client.call("model.unload", name="idle")
    client.load("gone", model, activate=False)
    client.call("model.delete", name="gone", version=1)

    def everything(client):
        versions = [client.call("model.get", name="m", version=v) for v in (1, 2, 3)]
        for version in versions:
            del version["memory_bytes"]
        return client.call("model.list"), versions, client.infer("m", model.frame)["outputs"]

    before = everything(client)
    daemon.kill()
    client = start_daemon("--store", store).connect()
    assert everything(client) == before
    assert client.load("m", model, groups="auto", activate=False)["version"] == 3
    assert client.call("model.rollback", name="m")["active"] == 1
    assert client.load("gone", make_model())["version"] == 2
    assert (store / "models/m/1/param.bin").read_bytes() == model.param


def test_two_daemons_cannot_share_a_store(start_daemon, store):
    start_daemon("--store", store)
    assert "in use by another tidld" in run("tidld", "--store", store, *ANY_PORT, status=1).stderr


def test_a_store_of_a_later_format_is_left_alone(filled):
    (filled / "format").write_text("format = 2\n")
    before = sorted(filled.rglob("*"))
    assert "has format 2" in run("tidld", "--store", filled, *ANY_PORT, status=1).stderr
    assert sorted(filled.rglob("*")) == before


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


DAMAGE = {"flip": flip, "empty": lambda path: path.write_bytes(b""), "gone": lambda p: p.unlink()}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("file", ["net.bin", "param.bin", "model.json", "record"])
def test_a_damaged_version_is_set_aside_and_the_rest_served(
    start_daemon, make_model, filled, file, damage
):
    DAMAGE[damage](filled / "models/m/2" / file)
    daemon = start_daemon("--store", filled)
    assert "models/m/2 is damaged and was set aside" in daemon.log
    daemon.stop()
    client = start_daemon("--store", filled).connect()
    assert client.versions() == {"m": (None, [1]), "other": (1, [1])}
    assert client.call("info")["store"]["damaged"] == 1
    assert client.call("model.rollback", name="m")["active"] == 1
    assert client.load("m", make_model(seed=3))["version"] == 3


def test_damage_to_an_inactive_version_is_found_before_it_runs(start_daemon, make_model, filled):
    flip(filled / "models/m/1/param.bin")
    client = start_daemon("--store", filled).connect()
    error = client.refusal("model.rollback", name="m")
    assert (error.code, "set aside" in error.message) == ("invalid_model", True)
    assert client.versions()["m"] == (2, [2])
    assert client.infer("m", make_model().frame)["version"] == 2


def test_loading_a_version_again_mends_it(start_daemon, make_model, filled):
    flip(filled / "models/m/1/param.bin")
    assert start_daemon("--store", filled).connect().load("m", make_model(seed=1))["version"] == 1
    assert (filled / "models/m/1/param.bin").read_bytes() == make_model(seed=1).param


@pytest.mark.parametrize("content", [b"", b"active = 1", b"\xff\0\0\0", b"x = 1", b"activ = 1"])
def test_damaged_bookkeeping_loses_no_version(start_daemon, filled, content):
    (filled / "format").write_bytes(content)
    (filled / "models/m/state").write_bytes(content)
    (filled / "models/notes.txt").write_text("not a model")
    daemon = start_daemon("--store", filled)
    assert "--help" not in daemon.log and "did you mean" not in daemon.log
    client = daemon.connect()
    assert client.versions() == {"m": (None, [1, 2]), "other": (1, [1])}
    assert client.call("info")["store"]["damaged"] == 2


def test_a_model_that_cannot_run_today_is_kept(start_daemon, make_model, store):
    daemon, model = start_daemon("--store", store), make_model()
    daemon.connect().load_on("cpu", "m", model)
    assert daemon.connect().call("model.list")["models"][0]["problem"] is None
    daemon.stop()
    daemon = start_daemon("--store", store, "--cores", "dsp=1")
    assert "version 2 cannot run" in daemon.log
    assert "cpu" in daemon.connect().call("model.list")["models"][0]["problem"]
    assert "cpu" in daemon.connect().refusal("infer", model="m", input=raw(model.frame)).message
    daemon.stop()
    assert start_daemon("--store", store).connect().infer("m", model.frame)["version"] == 2


def test_a_load_that_cannot_be_written_changes_nothing(start_daemon, make_model, filled):
    daemon = start_daemon("--store", filled)
    client, model = daemon.connect(), make_model(seed=3)
    before = client.versions(), sorted(filled.rglob("*"))
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
    error = client.refusal("model.load", name="m", **model.files)
    assert (error.code, "cannot write" in error.message) == ("unavailable", True)
    assert (client.versions(), sorted(filled.rglob("*"))) == before


def test_the_default_store_is_private_and_belongs_to_the_address(
    start_daemon, make_model, socket_folder, state_home
):
    here, there = (f"ipc://{socket_folder}/{name}" for name in ("here", "there"))
    first = start_daemon("--listen", here)
    first.connect().load("m", make_model())
    assert start_daemon("--listen", there).connect().call("model.list")["models"] == []
    first.stop()
    again = start_daemon("--listen", here)
    assert again.connect().versions() == {"m": (1, [1])}
    stores = list((state_home / "tidld").iterdir())
    assert [stat.S_IMODE(store.stat().st_mode) for store in stores] == [0o700] * 2

    again.stop()
    shutil.rmtree(state_home / "tidld")
    for flags in ((), ("--listen", here, "--store", "none")):
        assert start_daemon(*flags).connect().call("info")["store"] is None
    assert not (state_home / "tidld").exists()
    nowhere = {"XDG_STATE_HOME": "/dev/null"}
    refused = run("tidld", "--listen", f"{here}2", env=nowhere, status=1)
    assert "--store none" in refused.stderr
