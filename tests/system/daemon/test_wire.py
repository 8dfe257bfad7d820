"""Both framings on both kinds of socket: what real clients send, and what broken ones do."""

import contextlib
import random
import shutil
import socket
import struct
import sys

import msgpack
import pytest
from harness import execute, output_of, wait_until
from manual import first_block
from PIL import Image
from rpc import SP_REQUEST_GREETING, SpClient, open_socket, raw

INFO = msgpack.packb([0, 7, "info", [{}]])


def read_to_end(connection):
    data = b""
    with contextlib.suppress(ConnectionResetError):
        while chunk := connection.recv(65536):
            data += chunk
    return data


@pytest.mark.skipif(not shutil.which("nanocat"), reason="nanocat is not installed")
def test_nanocat_gets_answers_over_tcp_and_ipc(start_daemon, ipc_url):
    daemon = start_daemon("--listen", "tcp://127.0.0.1:0", "--listen", ipc_url)
    for url in daemon.urls:
        command = ["nanocat", "--req", "--connect", url, "--file", "-", "--raw"]
        done = execute(*command, input=INFO, text=False)
        kind, number, error, result = msgpack.unpackb(done.stdout)
        assert (kind, number, error, result["protocol"]) == (1, 7, None, 1)


def test_the_manuals_python_client_classifies_a_picture(daemon, client, make_model, tmp_path):
    client.load("m", make_model())
    picture = tmp_path / "red.jpg"
    Image.new("RGB", (80, 60), "red").save(picture)
    script = first_block("docs/protocol.md", "python")
    assert len(script.splitlines()) <= 10
    script = script.replace("5729", daemon.url.rpartition(":")[2])
    printed = output_of(sys.executable, "-c", script, "m", picture)
    answer = client.call("infer", model="m", input={"format": "jpeg", "data": picture.read_bytes()})
    scores = answer["outputs"][0]["data"]
    assert printed == f"class {scores.index(max(scores))}\n"


@pytest.mark.concurrent
@pytest.mark.parametrize("scheme", ["tcp", "ipc"])
def test_pipelined_large_calls_and_answers_all_arrive(
    start_daemon, make_model, sp, scheme, ipc_url
):
    url = ipc_url if scheme == "ipc" else "tcp://127.0.0.1:0"
    client = start_daemon("--listen", url).connect(sp=sp)
    model = make_model("segmenter", side=96)
    client.load("m", model)
    frames = [model.noise(seed) for seed in range(3)]
    expected = [client.infer("m", frame, trace=True)["trace"] for frame in frames]
    sent = {
        client.send("infer", model="m", input=raw(frames[i % 3]), trace=True): i % 3
        for i in range(32)
    }
    for _ in range(32):
        number, error, result = client.receive()
        assert error is None
        assert result["trace"] == expected[sent.pop(number)]


def test_calls_may_arrive_in_any_pieces(daemon, make_model, sp):
    client, model = daemon.connect(sp=sp), make_model(side=64)
    client.load("m", model)
    expected = client.infer("m", model.frame)["outputs"]
    stream, real = [], client.socket
    client.socket = type("Recorder", (), {"sendall": staticmethod(stream.append)})
    for _ in range(10):
        client.send("ping")
        client.send("infer", input=raw(model.frame), model="m")
    client.socket, data, rng = real, b"".join(stream), random.Random(1)
    while data:
        size = rng.choice([1, 1, 2, 7, 100, 5000, 8192])
        real.sendall(data[:size])
        data = data[size:]
    results = [client.receive()[2] for _ in range(20)]
    assert [result["outputs"] for result in results if result] == [expected] * 10


def test_a_backtrace_through_devices_comes_back_unchanged(daemon):
    with SpClient(daemon.url, backtrace=b"\x4e\xea\x68\1" * 7 + b"\xb7\x44\xc6\xa7") as client:
        assert client.call("info")["protocol"] == 1


def test_a_message_with_too_many_hops_is_dropped_alone(daemon):
    client = daemon.connect(sp=True)
    message = b"\0\0\0\1" * 8 + b"\x80\0\0\1" + INFO
    client.socket.sendall(struct.pack(">Q", len(message)) + message)
    assert client.call("ping") == {}


@pytest.mark.parametrize(
    "message",
    [
        msgpack.packb([0, 2**32 - 1, "info", []]),
        msgpack.packb([0, 2**32 - 1, "info", [{"token": None}]]),
        msgpack.packb([0, 2**32 - 1, b"info", [[]]]),
        b"\xdc\0\4\xcc\0\xce\xff\xff\xff\xff\xd9\4info\xdd\0\0\0\1\xdf\0\0\0\0",
    ],
)
def test_every_spelling_of_a_call_is_answered(daemon, sp, message):
    client = daemon.connect(sp=sp)
    client.send_body(message)
    assert client.receive()[:2] == (2**32 - 1, None)


def test_bytes_may_come_as_str(client, make_model):
    model = make_model()
    client.load("m", model)
    call = [0, 1, "infer", [{"model": "m", "input": raw(model.frame), "deadline_ms": 1e6}]]
    client.send_body(msgpack.packb(call, use_bin_type=False))
    assert client.receive()[2]["outputs"] == client.infer("m", model.frame)["outputs"]


def test_a_bare_notification_runs_and_is_not_answered(client, make_model):
    client.load("m", make_model())
    client.send_body(msgpack.packb([2, "nonsense", []]))
    client.send_body(msgpack.packb([2, "model.unload", [{"name": "m"}]]))
    wait_until(lambda: client.call("model.list")["models"][0]["active"] is None)


def test_a_notification_from_a_req_socket_is_answered_so_that_it_runs_once(daemon, make_model):
    client = daemon.connect(sp=True)
    client.load("m", make_model())
    client.send_body(msgpack.packb([2, "model.unload", [{"name": "m"}]]))
    answered, error, result = client.receive()
    assert (answered, error, result["active"]) == (2**32 - 1, None, None)


def test_a_client_that_closes_its_sending_side_gets_its_answers(client, make_model):
    model = make_model()
    client.load("m", model)
    for _ in range(5):
        client.send("infer", model="m", input=raw(model.frame))
    client.socket.shutdown(socket.SHUT_WR)
    assert [client.receive()[1] for _ in range(5)] == [None] * 5
    assert read_to_end(client.socket) == b""


def test_a_malformed_call_gets_an_error_and_the_next_one_works(daemon, sp):
    client = daemon.connect(sp=sp)
    for message, code, words in [
        ([0, 5, "frobnicate", []], "unsupported", "model.load"),
        ([0, 5, b"\xff\x1b\0x", []], "unsupported", "unknown method"),
        ([0, 5, 17, []], "invalid_argument", "not a string"),
        ([0, 5, "info", {}], "invalid_argument", "one map in an array"),
        ([0, 5, "infer", ["m", b"frame"]], "invalid_argument", "named arguments"),
        ([0, 5, "info"], "invalid_argument", "not a call"),
        ([1, 5, None, {}], "invalid_argument", "not a call"),
        ([0, 5, "info", [{"verbose": True}]], "invalid_argument", '"verbose"'),
        ([0, 5, "info", [{3: 4}]], "invalid_argument", "a key is an integer"),
        ([0, 5, "info", [{"token": 5}]], "invalid_argument", '"token"'),
        ([0, 5, "model.get", [{}]], "invalid_argument", '"name" is missing'),
        ([0, 5, "model.get", [{"name": "a\0b"}]], "invalid_argument", "NUL"),
        ([0, 5, "model.get", [{"name": "é" * 200}]], "not_found", "no model"),
    ]:
        client.send_body(msgpack.packb(message))
        number, error, result = client.receive()
        assert (number, error["code"], result) == (5, code, None)
        assert words in error["message"]
    assert client.call("ping") == {}


def test_garbage_inside_a_nanomsg_message_costs_only_that_message(daemon):
    client = daemon.connect(sp=True)
    for body in [b"", b"\xc1", b"ping", INFO[:-1], INFO + b"\0", b"\xdd\1\0\0\0", b"\x91" * 99]:
        client.send_body(body)
        assert client.receive()[1]["code"] in ("invalid_argument", "too_large")
    assert client.call("ping") == {}


@pytest.mark.parametrize(
    "garbage",
    [
        b"GET / HTTP/1.1\r\n\r\n",
        b"\x16\3\1\2\0\1",
        b"\x94\0\1\xc1",
        b"\xdd\1\0\0\0",
        b"\0SP\0\0\x10\0\0",
        b"\0" * 64,
        SP_REQUEST_GREETING + b"\xff" * 8,
        SP_REQUEST_GREETING + struct.pack(">Q", 2**32 + 12) + b"\x80\0\0\1" + INFO,
        SP_REQUEST_GREETING + struct.pack(">Q", 0),
        SP_REQUEST_GREETING + struct.pack(">Q", 6) + b"\0\0\0\1\0\0",
    ],
)
def test_garbage_that_cannot_be_framed_closes_the_connection(start_daemon, garbage):
    daemon = start_daemon("--slow-seconds", 100000)
    with open_socket(daemon.url) as connection:
        connection.sendall(garbage)
        read_to_end(connection)
    assert daemon.connect().call("ping") == {}


def test_an_ipc_message_of_another_type_closes_the_connection(start_daemon, ipc_url):
    client = start_daemon("--listen", ipc_url).connect(sp=True)
    client.kind = b"\2"
    with pytest.raises(ConnectionError):
        client.call("ping")
