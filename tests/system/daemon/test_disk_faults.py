"""The store on a disk that is full, read-only or failing, at each call in turn."""

import errno
import itertools
import os
import shutil
from pathlib import Path

import pytest
from faults import CHANGES, CREATE, READ, REMOVE, RENAME, SYNC, WRITE, Faults

# Kinds of call, their errno, and whether the fault lasts.
DISKS = {
    "full": (CREATE | WRITE | SYNC, errno.ENOSPC, True),
    "read-only": (CHANGES, errno.EROFS, True),
    "one-bad-fsync": (SYNC, errno.EIO, False),
    "one-bad-rename": (RENAME, errno.EIO, False),
}
BEFORE = {"m": (2, [1, 2])}
AFTER = {
    "model.load": {"m": (3, [1, 2, 3])},
    "model.activate": {"m": (1, [1, 2])},
    "model.delete": {"m": (2, [2])},
}


@pytest.fixture
def models(make_model):
    return {seed: make_model(seed=seed, side=16) for seed in (1, 2, 3, 4)}


@pytest.fixture
def store(tmp_path):
    return tmp_path.resolve() / "store"


@pytest.fixture
def faults(tmp_path, store):
    return Faults(tmp_path, store)


@pytest.fixture
def start(start_daemon, store, faults):
    return lambda: start_daemon("--store", store, env=faults.env)


@pytest.fixture
def reset(start, models, store, tmp_path):
    """Puts the store in the state BEFORE, now and whenever it is called."""
    daemon = start()
    for seed in (1, 2):
        daemon.connect().load("m", models[seed])
    daemon.stop()
    shutil.copytree(store, tmp_path / "copy")

    def reset():
        shutil.rmtree(store)
        shutil.copytree(tmp_path / "copy", store, copy_function=os.link)

    return reset


def arguments_of(method, models):
    if method == "model.load":
        return {"name": "m", **models[3].files}
    return {"name": "m", "version": 1}


@pytest.mark.parametrize("disk", DISKS)
@pytest.mark.parametrize("method", AFTER)
def test_a_change_is_whole_or_absent_whichever_call_fails(
    start, reset, faults, models, store, method, disk
):
    calls, number, lasting = DISKS[disk]
    for passes in itertools.count():
        reset()
        daemon = start()
        client = daemon.connect()
        with faults.failing(calls, number, passes, lasting):
            error, _ = client.attempt(method, **arguments_of(method, models))
            served = client.versions()
            assert served == (BEFORE if error else AFTER[method])
            assert client.infer("m", models[1].frame)["version"] == served["m"][0]
        if error:
            assert (error["code"], os.strerror(number) in error["message"]) == ("unavailable", True)
        daemon.kill()
        if not faults.has_failed:
            break

        # A disk that stays broken may keep a refused change from being undone.
        daemon = start()
        client = daemon.connect()
        active, versions = client.versions()["m"]
        allowed = [served["m"], AFTER[method]["m"]] if lasting else [served["m"]]
        assert active in [state[0] for state in allowed], passes
        assert versions in [state[1] for state in allowed], passes
        assert client.infer("m", models[1].frame)["version"] == active
        assert client.call("info")["store"]["damaged"] == 0
        assert not list(store.rglob(".*"))
        daemon.kill()
    assert passes > 0


@pytest.mark.parametrize("disk", ["full", "read-only"])
def test_what_is_answered_after_the_disk_recovers_holds(start, reset, faults, models, disk):
    """The last syncs of a load are the ones that leave the disk ahead of the daemon."""
    calls, number, _ = DISKS[disk]
    load = arguments_of("model.load", models)
    daemon = start()
    with faults.failing(calls, number, 1000):
        daemon.connect().call("model.load", **load)
    count = 1000 - faults.plan.passes
    daemon.kill()
    for passes in range(count - 6, count):
        reset()
        daemon = start()
        client = daemon.connect()
        with faults.failing(calls, number, passes):
            client.refusal("model.load", **load)
        assert client.call("model.activate", name="m", version=2)["active"] == 2
        other = client.load("m", models[4], activate=False)
        daemon.kill()
        daemon = start()
        client = daemon.connect()
        now = client.call("model.get", name="m", version=other["version"])
        assert (now["active"], now["digest"]) == (2, other["digest"])
        assert client.call("info")["store"]["damaged"] == 0
        daemon.kill()


def test_a_version_whose_deletion_was_refused_can_be_relied_on(start, reset, faults):
    daemon = start()
    client = daemon.connect()
    with faults.failing(SYNC | REMOVE, errno.EROFS, passes=1):
        client.refusal("model.delete", name="m", version=1)
    client.call("model.activate", name="m", version=1)
    daemon.kill()
    assert start().connect().versions() == {"m": (1, [1, 2])}


def test_a_read_only_store_is_served_even_with_damage(start, reset, faults, models, store):
    (store / "models/m/1/record").unlink()
    (store / "models/m/.draft.tmp").mkdir()
    with faults.failing(CHANGES, errno.EROFS):
        daemon = start()
        client = daemon.connect()
        assert client.infer("m", models[1].frame)["version"] == 2
        assert client.call("info")["store"]["damaged"] == 1
        assert client.refusal("model.unload", name="m").code == "unavailable"
        assert client.load("m", models[2])["version"] == 2
    assert "models/m/1 is damaged and is not used" in daemon.log


def test_a_full_disk_can_be_made_room_on(start, reset, faults, store):
    client = start().connect()
    with faults.failing(WRITE, errno.ENOSPC):
        client.refusal("model.activate", name="m", version=1)
        assert client.call("model.delete", name="m", version=1)["versions"] == [2]
    assert not (store / "models/m/1").exists()


@pytest.mark.parametrize(
    ("file", "left"),
    [
        ("format", (2, [1, 2])),
        ("models/m/state", (None, [1, 2])),
        ("models/m/1/record", (2, [2])),
        ("models/m/2/param.bin", (None, [1])),
    ],
)
def test_a_file_on_a_bad_block_is_set_aside(start, reset, faults, store, file, left):
    faults.plan.prefix = bytes(store / file)
    with faults.failing(READ, errno.EIO):
        daemon = start()
    client = daemon.connect()
    assert (client.versions()["m"], client.call("info")["store"]["damaged"]) == (left, 1)
    assert os.strerror(errno.EIO) in daemon.log


def unsynced(journal):
    """The files and folders whose changes a power cut could undo, after these calls."""
    dirty = set()
    for call, path, target in (line.split("\t") for line in journal.read_text().splitlines()):
        path = Path(path).resolve()
        if call == "sync":
            dirty.discard(path)
        elif call == "write":
            dirty.add(path)
        elif call == "create":
            dirty.add(path.parent)
        else:
            assert not any(each.is_relative_to(path) for each in dirty), f"{path} moved unsynced"
            dirty |= {path.parent, Path(target).parent}
    return dirty


def test_every_change_is_synced_before_it_is_answered(
    start, faults, models, store, tmp_path_factory
):
    journal = tmp_path_factory.mktemp("elsewhere") / "journal"
    faults.plan.prefix, faults.plan.journal = bytes(store.parent), bytes(journal)
    client = start().connect()
    for method, arguments in [
        ("model.load", {**models[1].files, "activate": False}),
        ("model.load", models[2].files),
        ("model.activate", {"version": 1}),
        ("model.rollback", {}),
        ("model.delete", {"version": 1}),
        ("model.unload", {}),
    ]:
        size = journal.stat().st_size
        client.call(method, name="m", **arguments)
        assert journal.stat().st_size > size
        assert unsynced(journal) == set(), method
