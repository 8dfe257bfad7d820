"""Several daemons: frames are shared out and none is lost, and changes go board by board."""

import contextlib
import signal

import pytest
from feed import Feed, noise_frames, outputs_of
from fleet import HAPROXY, haproxy, server_options
from harness import wait_until

# With a timeout this long, only noticing the fault can bring the frames back in time.
STREAM = ("--timeout", 100000, "infer", "m", "--format", "raw")


@pytest.fixture
def model(make_model):
    return make_model("segmenter", side=16)


@pytest.fixture
def boards(start_daemon, model):
    daemons = [start_daemon("--cores", "eve=1,dsp=1") for _ in range(3)]
    for daemon in daemons:
        daemon.connect().load("m", model)
    yield daemons
    for daemon in daemons:
        daemon.process.send_signal(signal.SIGCONT)


def frames_done(daemon):
    with daemon.connect() as client:
        return client.call("stats", model="m")["frames"]


def active_versions(daemons):
    return [daemon.connect().call("model.list")["models"][0]["active"] for daemon in daemons]


class Stream:
    """Frames with known results, sent round and round."""

    def __init__(self, feed, frames):
        self.feed, self.frames, self.sent = feed, frames, 0

    def send(self, count):
        self.feed.send(self.frames[(self.sent + i) % len(self.frames)] for i in range(count))
        self.sent += count

    def run(self, count):
        self.send(count)
        self.feed.wait_for(self.sent)

    def run_until_served_by(self, daemon):
        before = frames_done(daemon)
        wait_until(lambda: self.run(6) or frames_done(daemon) > before, f"frames at {daemon.url}")


@contextlib.contextmanager
def checked_stream(boards, servers, model, folder):
    """At its end, every frame must have had its own result, once and in order."""
    frames = noise_frames(model, 7)
    expected = [outputs_of(boards[0].connect(), "m", [frame]) for frame in frames]
    assert len(set(expected)) == len(frames)
    with Feed(*server_options(servers), *STREAM, "--out", folder / "out") as feed:
        stream = Stream(feed, frames)
        yield stream
        feed.finish()
    assert [result["frame"] for result in feed.results] == list(range(stream.sent))
    wanted = b"".join(expected[i % len(frames)] for i in range(stream.sent))
    assert (folder / "out").read_bytes() == wanted


def break_mid_stream(stream, failing, fault):
    """Stopping it first makes sure that it holds frames when it dies."""
    failing.process.send_signal(signal.SIGSTOP)
    stream.send(9)
    if fault == "killed":
        failing.kill()
    stream.run(60)


@pytest.mark.parametrize("fault", ["killed", "frozen"])
def test_no_frame_is_lost_through_nanomsg(boards, model, tmp_path, fault):
    with checked_stream(boards, boards, model, tmp_path) as stream:
        for board in boards:
            stream.run_until_served_by(board)
        break_mid_stream(stream, boards[1], fault)


@pytest.mark.skipif(not HAPROXY, reason="haproxy is not installed")
@pytest.mark.parametrize("fault", ["killed", "frozen"])
def test_no_frame_is_lost_through_haproxy(boards, model, tmp_path, fault):
    with haproxy(tmp_path, boards) as url, checked_stream(boards, [url], model, tmp_path) as stream:
        before = [frames_done(board) for board in boards]
        stream.run(6)
        failing = max(boards, key=lambda board: frames_done(board) - before[boards.index(board)])
        break_mid_stream(stream, failing, fault)


def test_a_frozen_board_gets_no_more_frames_until_it_answers(boards, model, tmp_path):
    with checked_stream(boards, boards, model, tmp_path) as stream:
        failing = boards[2]
        stream.run_until_served_by(failing)
        before = frames_done(failing)
        break_mid_stream(stream, failing, "frozen")
        stream.run(150)
        failing.process.send_signal(signal.SIGCONT)
        assert frames_done(failing) - before <= 12  # at most the window that it froze in
        stream.run_until_served_by(failing)


def test_frames_avoid_a_board_that_is_down_or_lacks_the_model(boards, model, tmp_path):
    boards[1].kill()
    boards[2].connect().call("model.unload", name="m")
    with checked_stream(boards, boards, model, tmp_path) as stream:
        for _ in range(20):
            stream.run(2)


def test_a_model_is_rolled_out_and_back(tidlctl, boards, make_model):
    servers = server_options(boards)
    report = tidlctl.json(*servers, "load", "m", make_model("segmenter", seed=2, side=16).folder)
    assert [entry["server"] for entry in report["servers"]] == [board.url for board in boards]
    assert [entry["result"]["version"] for entry in report["servers"]] == [2, 2, 2]
    assert active_versions(boards) == [2, 2, 2]
    tidlctl(*servers, "rollback", "m")
    assert active_versions(boards) == [1, 1, 1]


def test_a_rollout_stops_at_the_first_failure(tidlctl, boards, make_model):
    first, broken, last = boards
    broken.kill()
    words = (*server_options(boards), "load", "m", make_model("segmenter", seed=2, side=16).folder)
    done = tidlctl(*words, status=1)
    rows = [line.split(maxsplit=1) for line in done.stdout.splitlines()[-3:]]
    assert rows == [[first.url, "changed"], [broken.url, "failed"], [last.url, "not tried"]]
    assert f"stopped at {broken.url}, with 1 of 3 servers changed" in done.stderr
    assert active_versions([first, last]) == [2, 1]

    report = tidlctl.json(*words, status=1)
    assert [entry["status"] for entry in report["servers"]] == ["done", "failed", "skipped"]
    assert report["error"]["code"] == "unavailable"


def test_a_mistyped_url_stops_a_rollout_before_it_starts(tidlctl, boards):
    tidlctl(*server_options([boards[0], "udp://127.0.0.1"]), "unload", "m", status=2)
    assert active_versions(boards[:1]) == [1]


def test_a_question_goes_to_every_board(tidlctl, boards):
    boards[0].connect().call("model.unload", name="m")
    servers = {"TIDLD_SERVER": ", ".join(board.url for board in boards)}
    report = tidlctl.json("stats", "m", env=servers, status=1)
    assert [entry["status"] for entry in report["servers"]] == ["failed", "done", "done"]
