"""A failed allocation at each allocation in turn, in the daemon and in libtidld."""

import errno
import itertools
import re
import signal
import subprocess

import pytest
from faults import ALLOCATE, Faults, attempt, listed
from harness import environment, file_of, program, run, wait_until
from PIL import Image
from rpc import PATIENCE, raw

META = {"labels": ["a label that outgrows a parser's first buffer", "b"]}

once_or_for_good = pytest.mark.parametrize("lasting", [False, True], ids=["once", "lasting"])


@pytest.fixture
def faults(tmp_path):
    return Faults(tmp_path)


def picture(kind, **options):
    image = Image.radial_gradient("L").resize((40, 30)).convert("RGB")
    return {"format": kind, "data": file_of(image, kind, **options)}


class Starver:
    """A daemon with "m" at version 2 of two, and the means to starve one call."""

    def __init__(self, daemon, faults, models):
        self.daemon, self.faults, self.models = daemon, faults, models
        self.admin = daemon.connect()
        for model in models[:2]:
            self.admin.load("m", model, meta=META)

    def settle(self):
        """Waits until the loader has freed what it was given, and other clients are gone."""
        wait_until(lambda: self.admin.call("info")["connections"] == 1)
        self.admin.call("model.activate", name="m", version=2)
        self.admin.call("model.activate", name="m", version=2)
        return self.admin.call("info")["memory"]["used_bytes"]

    def starve(self, method, arguments, essence, lasting, undo=lambda _result: None):
        """The call must give the same `essence` as ever, or `unavailable` and change nothing."""
        result = self.admin.call(method, **arguments)
        expected = essence(result)
        undo(result)
        before, used, blocks = listed(self.admin), self.settle(), self.faults.plan.blocks
        for passes in itertools.count():
            with self.daemon.connect(sp=passes % 2) as client:
                client.call("ping")
                with self.faults.failing(ALLOCATE, errno.ENOMEM, passes, lasting):
                    error, result = attempt(client, method, **arguments) or (None, None)
            where = f"allocation {passes}, in {self.faults.culprit}"
            assert not error or error["code"] == "unavailable", f"{where}: {error}"
            assert not result or essence(result) == expected, where
            if not self.faults.struck:
                assert result
            # With no memory for its answer, a change may have been made all the same.
            if listed(self.admin) != before:
                undo(result)
            assert listed(self.admin) == before, where
            if self.faults.culprit.startswith("libturbojpeg"):  # which leaks a handle half made
                assert self.settle() == used
                blocks = self.faults.plan.blocks
            if not self.faults.struck:
                break
        assert passes > 3
        assert self.settle() == used
        wait_until(lambda: self.faults.plan.blocks <= blocks, "leaked blocks to be freed")
        print(f"{method}: {passes} allocations")


@pytest.fixture
def starver(start_daemon, make_model, faults, tmp_path):
    flags = ("--store", tmp_path / "store", "--max-standby", 0)
    models = [make_model(seed=seed, side=16) for seed in (1, 2, 3)]
    return Starver(start_daemon(*flags, env=faults.env), faults, models)


@once_or_for_good
@pytest.mark.parametrize("kind", ["raw", "jpeg", "progressive", "png"])
def test_a_traced_frame(starver, kind, lasting):
    given = {
        "raw": raw(starver.models[0].frame),
        "jpeg": picture("jpeg"),
        "progressive": picture("jpeg", progressive=True),
        "png": picture("png"),
    }[kind]
    arguments = {"model": "m", "input": given, "trace": True, "latest": "front"}
    starver.starve("infer", arguments, lambda r: (r["outputs"], r["trace"]), lasting)


@once_or_for_good
def test_questions(starver, lasting):
    starver.admin.infer("m", starver.models[0].frame)
    starver.starve("stats", {"model": "m", "timeline": True}, lambda r: r["layers"], lasting)
    starver.starve("model.get", {"name": "m"}, lambda r: r, lasting)
    starver.starve("info", {}, lambda r: r["limits"], lasting)


@once_or_for_good
def test_a_load(starver, lasting):
    admin, model = starver.admin, starver.models[2]

    def undo(_):
        admin.call("model.activate", name="m", version=2)
        admin.call("model.delete", name="m", version=listed(admin)["m"][1][-1])

    arguments = {"name": "m", "net": model.net, "param": model.param, "meta": META}
    arguments |= {"groups": "auto", "range": "frame"}
    keys = ("digest", "meta", "layers", "groups", "warnings")
    starver.starve("model.load", arguments, lambda r: [r[key] for key in keys], lasting, undo)
    assert admin.call("info")["store"]["damaged"] == 0


@once_or_for_good
def test_a_swap_to_a_version_on_the_disk(starver, lasting):
    def undo(_):
        assert starver.admin.infer("m", starver.models[0].frame)["outputs"] == expected
        starver.admin.call("model.activate", name="m", version=2)

    expected = starver.admin.infer("m", starver.models[0].frame, version=1)["outputs"]
    starver.starve("model.activate", {"name": "m", "version": 1}, lambda r: r, lasting, undo)
    assert starver.admin.call("info")["store"]["damaged"] == 0


def test_a_connection_is_accepted_once_there_is_memory(start_daemon, faults):
    daemon = start_daemon(env=faults.env)
    with faults.failing(ALLOCATE, errno.ENOMEM):
        client = daemon.connect()
        wait_until(lambda: faults.struck)
    assert client.call("ping") == {}


def test_many_connections_need_no_memory_in_the_event_loop(start_daemon, faults):
    daemon = start_daemon(env=faults.env)
    faults.plan.spared = bytes(program("tidld"))
    with faults.failing(ALLOCATE, errno.ENOMEM):
        for _ in range(140):
            daemon.connect(sp=True)
    assert not faults.struck


def test_an_answer_that_has_to_wait_for_the_socket(start_daemon, make_model, faults, socket_folder):
    daemon = start_daemon("--listen", f"ipc://{socket_folder}/s", env=faults.env)
    model = make_model("segmenter", side=128)
    daemon.connect().load("m", model)
    for passes in itertools.count():
        client = daemon.connect()
        client.call("ping")
        with client, faults.failing(ALLOCATE, errno.ENOMEM, passes, lasting=False):
            answer = attempt(client, "infer", model="m", input=raw(model.frame), trace=True)
        if not faults.struck:
            break
    assert sum(len(tensor["data"]) for tensor in answer[1]["trace"]) > 400_000
    daemon.stop()


@pytest.mark.heavy
def test_starting_and_stopping(start_daemon, make_model, faults, tmp_path, tokens):
    """It starts or says why not. Either way, no stored version is taken for damaged."""
    store = tmp_path / "store"
    daemon = start_daemon("--store", store, env=faults.env)
    daemon.connect().load("m", make_model(side=16), meta=META)
    daemon.stop()
    (tmp_path / "config").write_text(f"store = {store}\ntokens = {tokens}\n")
    files, aborts = sorted(store.rglob("*")), []
    command = [program("tidld"), "--config", tmp_path / "config", "--listen", "tcp://127.0.0.1:0"]

    for passes in itertools.count():
        with faults.failing(ALLOCATE, errno.ENOMEM, passes, lasting=False):
            process = subprocess.Popen(
                command, stderr=subprocess.PIPE, text=True, env=environment(faults.env)
            )
            log = process.stderr.readline()
            if not log.startswith("tidld: error"):  # the signal now waits until it is ready
                process.terminate()
            log += process.communicate(timeout=PATIENCE)[1]
        where = f"allocation {passes}, in {faults.culprit}:\n{log}"
        if process.returncode == -signal.SIGABRT and faults.culprit.startswith("libuv"):
            aborts.append(passes)
        else:
            explained = re.search("error: .*([Mm]emory|cannot start the)", log)
            assert process.returncode == 0 or (process.returncode == 1 and explained), where
        assert sorted(store.rglob("*")) == files, where
        if not faults.struck:
            break
    print(f"start-up: {passes} allocations, of which libuv aborts at {aborts}")


def test_libtidld(start_daemon, make_model, faults, tmp_path):
    """nanomsg aborts when one of its own allocations fails, so those are spared."""
    (tmp_path / "a.png").write_bytes(picture("png")["data"])
    faults.plan.spared = b"libnanomsg"
    words = (start_daemon().url, make_model(side=16).folder, tmp_path / "a.png")
    print(run("starved-library", *words, env=faults.env).stdout)
