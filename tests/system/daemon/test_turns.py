"""Which waiting frame runs next: turns among cameras, priorities, deadlines, and newest wins."""

import signal

import pytest
from boards import Emulator
from harness import Daemon, file_of, wait_until
from PIL import Image
from rpc import WAIT_SECONDS, raw
from tensors import PNG, grey
from web import picture


class Backlog:
    """A client of a daemon with one emulated core, which stands still while calls are queued."""

    def __init__(self, emulator, client):
        self.emulator, self.client = emulator, client

    def run(self, calls, early=0):
        """(arguments, error, result) for each `infer` call, in the order of the answers.

        The core goes on once the daemon has taken every call, and has answered `early` of them.
        """
        assert self.emulator.signal("dsp0", signal.SIGSTOP)
        frame = {"model": "m", "input": grey(8, 8)}
        sent = {self.client.send("infer", **frame | call): call for call in calls}
        ping, answers = self.client.send("ping"), []
        while len(answers) <= early or ping not in (number for number, _, _ in answers):
            answers.append(self.client.receive())
        self.emulator.signal("dsp0", signal.SIGCONT)
        answers += [self.client.receive() for _ in range(len(calls) + 1 - len(answers))]
        return [(sent[number], *rest) for number, *rest in answers if number != ping]

    def stats(self):
        return self.client.call("stats", model="m")


@pytest.fixture
def backlog(make_model, tmp_path):
    with Emulator(tmp_path / "board", "--cores", "dsp=1") as emulator:
        flags = (*emulator.flags, "--cores", "dsp=1", "--core-timeout-ms", WAIT_SECONDS * 1000)
        with Daemon(tmp_path / "tidld.log", *flags) as daemon:
            client = daemon.connect()
            client.load("m", make_model(side=64), groups="auto")
            yield Backlog(emulator, client)


def test_cameras_take_turns_and_a_priority_goes_first(backlog):
    calls = [{"camera": "flood"}] * 12 + [{"camera": "calm"}] * 3
    calls += [{"camera": "urgent", "priority": 1}] * 3
    # Pictures would pass through two decoders, where one can overtake another.
    frame = {"input": raw(bytes(3 * 64 * 64))}
    order = [call["camera"] for call, _, _ in backlog.run([call | frame for call in calls])]
    assert order[:5].count("urgent") == 3  # after the two that were under way
    assert order[-5:] == ["flood"] * 5
    cameras = backlog.stats()["cameras"]
    counts = [(camera["name"], camera["frames"], camera["priority"]) for camera in cameras]
    assert counts == [("calm", 3, 0), ("flood", 12, 0), ("urgent", 3, 1)]


def test_the_newest_frame_of_each_camera_wins_and_only_those_that_run_are_converted(backlog):
    calls = [{"camera": name, "latest": True, "frame_id": i} for i in range(20) for name in "abcd"]
    answers = backlog.run(calls)
    ran = [(result["camera"], result["frame_id"]) for _, _, result in answers if result]
    assert {(name, 19) for name in "abcd"} <= set(ran)
    assert {error["reason"] for _, error, _ in answers if error} == {"replaced"}
    stats = backlog.stats()
    assert stats["decode"]["runs"] == stats["frames"] == len(ran) < 20
    assert {c["frames"] + c["dropped"]["replaced"] for c in stats["cameras"]} == {20}


def test_newest_wins_tells_versions_apart(backlog, make_model):
    backlog.client.load("m", make_model(side=64, seed=2), groups="auto")
    calls = [{}] * 6 + [{"latest": "a", "version": version} for version in (1, 2, None)]
    assert [error for _, error, _ in backlog.run(calls)] == [None] * 9


def test_a_model_named_twice_in_a_call_does_not_replace_its_own_frame(backlog):
    twice = {"model": None, "models": ["m", {"model": "m", "top": 1}], "latest": "a"}
    answers = backlog.run([{}] * 6 + [{**twice, "frame_id": i} for i in range(3)])
    (newest,) = (result for call, _, result in answers if call.get("frame_id") == 2)
    assert [result.get("frame_id") for result in newest["results"]] == [2, 2]
    assert backlog.stats()["dropped"]["replaced"] > 0


def test_a_deadline_holds_while_a_picture_waits_to_be_decoded(backlog):
    answers = backlog.run([{}] * 10 + [{"deadline_ms": 5}], early=1)
    assert [error and error["code"] for _, error, _ in answers] == [
        "deadline_exceeded",
        *[None] * 10,
    ]
    assert backlog.stats()["decode"]["runs"] == 10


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


@pytest.mark.heavy
def test_photos_that_wait_for_a_slower_model_do_not_fill_the_memory(start_daemon, make_model):
    client = start_daemon("--pace", "--cores", "dsp=1,cpu=1", "--max-memory", "256M").connect()
    for name, side, core in (("slow", 768, "dsp"), ("fast", 16, "cpu")):
        client.load_on(core, name, make_model(side=side))
    photo = {"format": "jpeg", "data": file_of(Image.new("RGB", (3000, 3000), "red"), "JPEG")}
    for _ in range(14):
        client.send("infer", models=["fast", "slow"], input=photo, deadline_ms=60000)
    for _, error, answer in [client.receive() for _ in range(14)]:
        assert [error, *(result.get("error") for result in answer["results"])] == [None] * 3
