"""libtidld.so as a C program uses it, and the client against daemons that misbehave."""

import fcntl
import re
import signal
import struct
import termios

import msgpack
import pytest
from fake_servers import fake_server
from feed import Feed, noise_frames, outputs_of
from harness import BUILD, ROOT, output_of, run, wait_until
from manual import first_block
from PIL import Image
from products import compiled
from rpc import SP_REPLY_GREETING

INCLUDE = ROOT / "client" / "lib" / "include"


def test_it_exports_its_header_and_nothing_else():
    header = (INCLUDE / "tidld.h").read_text()
    declared = set(re.findall(r"^TIDLD_API [^(]*?(tidld_\w+)\(", header, re.M))
    symbols = output_of("nm", "-D", "--defined-only", BUILD / "lib" / "libtidld.so.1")
    assert set(re.findall(r" [^A ] (\w+)", symbols)) == declared


def test_the_manuals_program_works(daemon, client, make_model, tmp_path):
    client.load("m", make_model(), meta={"labels": [f"kind{i}" for i in range(10)]})
    picture = tmp_path / "a.jpg"
    Image.radial_gradient("L").save(picture)
    given = {"format": "jpeg", "data": picture.read_bytes()}
    scores = client.call("infer", model="m", input=given)["outputs"][0]["data"]
    best = scores.index(max(scores))

    classify = compiled(first_block("docs/clients.md", "c"), tmp_path / "classify")
    first_line = output_of(classify, daemon.url, "m", picture).splitlines()[0]
    assert first_line.split()[:2] == [str(best), f"kind{best}"]


@pytest.mark.concurrent
def test_every_call_from_c(start_daemon, make_model):
    first, second = (start_daemon("--cores", "eve=1,dsp=1") for _ in range(2))
    run("library-user", first.url, second.url, make_model("segmenter", side=16).folder)


def test_frames_in_flight_survive_a_restart(start_daemon, make_model, tmp_path, ipc_url):
    flags = ("--listen", ipc_url, "--store", tmp_path / "store")
    daemon, model = start_daemon(*flags), make_model("segmenter", side=16)
    daemon.connect().load("m", model)
    frames = noise_frames(model, 12)
    expected = outputs_of(daemon.connect(), "m", frames)
    with Feed("-s", daemon.url, "infer", "m", "--format", "raw", "--out", tmp_path / "out") as feed:
        feed.send(frames[:4])
        feed.wait_for(4)
        daemon.process.send_signal(signal.SIGSTOP)
        feed.send(frames[4:])
        wait_until_read(feed.process.stdin)
        daemon.kill()
        start_daemon(*flags)
        feed.finish()
    assert (tmp_path / "out").read_bytes() == expected


def wait_until_read(pipe):
    wait_until(lambda: fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)) == bytes(4), "an empty pipe")


def test_a_frozen_daemon_times_out(daemon, client, make_model):
    model = make_model()
    client.load("m", model)
    with Feed("-s", daemon.url, "--timeout", 2, "infer", "m", "--format", "raw") as feed:
        feed.send([model.frame])
        feed.wait_for(1)
        with daemon.frozen():
            feed.send([model.frame])
            assert f"no answer came from {daemon.url} within 2 s" in feed.finish(status=1)


def framed(backtrace, body):
    return struct.pack(">Q", len(backtrace) + len(body)) + backtrace + body


def fake_daemon(respond):
    """A server that greets as tidld does, and then sends respond(backtrace, id) for each call."""

    def converse(connection):
        with connection.makefile("rb") as reader:
            connection.sendall(SP_REPLY_GREETING)
            reader.read(8)
            while len(prefix := reader.read(8)) == 8:
                message = reader.read(*struct.unpack(">Q", prefix))
                connection.sendall(respond(message[:4], msgpack.unpackb(message[4:])[1]))

    return fake_server(converse)


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"\xc1",
        b"\xdd\x7f\xff\xff\xff",
        b"\x91" * 5000,
        msgpack.packb([1, 1, None, 7]),
        msgpack.packb([1, 1, None, {"models": [{"name": 5, "versions": []}]}]),
        msgpack.packb([1, 1, None, {"models": [{"name": "m", "versions": [-1]}]}]),
    ],
    ids=["empty", "invalid", "claimed-count", "deep", "no-map", "wrong-type", "out-of-range"],
)
def test_a_senseless_answer_is_an_error(tidlctl, body):
    with fake_daemon(lambda backtrace, _: framed(backtrace, body)) as url:
        error = tidlctl.json("list", server=url, status=1)["error"]
    assert error["code"] == "internal"
    assert "the answer makes no sense" in error["message"]


def test_stray_answers_are_passed_over(tidlctl):
    def respond(backtrace, call):
        stray = msgpack.packb([1, call, None, {"models": [{"name": "stray", "versions": []}]}])
        real = msgpack.packb([1, call, None, {"models": [], "from_a_later_release": 1}])
        return framed(b"\x80\xff\xff\xff", stray) + framed(b"", b"\1") + framed(backtrace, real)

    with fake_daemon(respond) as url:
        assert tidlctl.json("list", server=url) == {"models": [], "from_a_later_release": 1}


def test_a_false_length_ends_the_call_after_a_few_tries(tidlctl):
    calls = []
    with fake_daemon(lambda _, call: calls.append(call) or struct.pack(">Q", 1 << 60)) as url:
        assert "the client's limit" in tidlctl("list", server=url, status=1).stderr
    assert len(calls) == 4


def test_a_daemons_error_stays_text(tidlctl):
    error = {"code": "from_a_later_release", "message": "a\x1b[2J\nb"}
    with fake_daemon(
        lambda backtrace, call: framed(backtrace, msgpack.packb([1, call, error, None]))
    ) as url:
        assert tidlctl("list", server=url, status=1).stderr == "tidlctl: error: a\\x1b[2J\\x0ab\n"
