"""The Python package against a stand-in daemon that misbehaves."""

import re
import time

import msgpack
import pytest
import tidld
from fake_servers import fake_server
from harness import ROOT
from rpc import raw


@pytest.fixture
def fake_daemon():
    """fake_daemon(answer) is a Client whose peer sends answer(id, method), or hangs up for None."""
    answers = []

    def converse(peer):
        with peer.makefile("rb", buffering=0) as file:
            for _, number, method, _ in msgpack.Unpacker(file):
                if (answer := answers[-1](number, method)) is None:
                    return
                peer.sendall(answer if isinstance(answer, bytes) else msgpack.packb(answer))

    def start(answer, **options):
        answers.append(answer)
        return tidld.Client(url, token="", connect_timeout=0, **options)

    with fake_server(converse) as url:
        yield start


def refusal(code, message="no", reason=None):
    return lambda number, _: [1, number, {"code": code, "message": message, "reason": reason}, None]


def test_each_code_has_its_own_exception(fake_daemon):
    table = (ROOT / "docs/protocol.md").read_text().partition("| Code |")[2].partition("\n\n")[0]
    codes = re.findall(r"^\| `(\w+)`", table, re.M)
    assert len(codes) == 10
    for code in codes:
        kind = getattr(tidld, code.title().replace("_", "") + "Error")
        with pytest.raises(kind) as raised:
            fake_daemon(refusal(code)).infer("m", b"", format="raw", deadline_ms=20)
        assert raised.value.code == code
    with pytest.raises(tidld.Error, match=r"a\\x1b\[2J") as raised:
        fake_daemon(refusal("novel", "a\x1b[2J")).ping()
    assert (type(raised.value), raised.value.code) == (tidld.Error, "novel")


@pytest.mark.parametrize(
    "answer",
    [
        b"HTTP/1.1 400 Bad Request\r\n",
        b"\xc1",
        b"\x91" * 5000,
        b"\xdd\x7f\xff\xff\xff",
        b"\x81\x90\x00",
        b"\xdc\xff\xff" + (b"\xdc\xff\xff" + b"\0" * 0xFFFF) * 40,
        [1, 99, None, {}],
        [1, [], None, {}],
        [1, 1, None, None],
        [1, 1, {"code": 5}, None],
    ],
    ids=lambda answer: repr(answer[:5]),
)
def test_a_malformed_answer_is_an_internal_error(fake_daemon, answer):
    with pytest.raises(tidld.InternalError, match="malformed"):
        fake_daemon(lambda *_: answer).ping()


def test_an_answer_is_bounded(fake_daemon):
    with pytest.raises(tidld.TooLargeError, match="max_reply_bytes"):
        fake_daemon(lambda n, _: [1, n, None, {"a": bytes(5000)}], max_reply_bytes=1000).ping()


def test_a_call_that_breaks_the_connection_is_not_sent_for_ever(fake_daemon):
    calls = []
    with pytest.raises(tidld.UnavailableError, match="4 times"):
        fake_daemon(lambda number, _: calls.append(number)).ping()
    assert len(calls) == 4


def test_a_proxy_that_hangs_up_gets_the_connect_timeout_to_recover():
    with fake_server(lambda _: None) as url:
        started = time.monotonic()
        with pytest.raises(tidld.UnavailableError):
            tidld.Client(url, connect_timeout=0.3).ping()
        assert time.monotonic() - started >= 0.29


def test_a_daemon_that_is_stopping_or_busy_is_asked_again(fake_daemon):
    answers = [refusal("unavailable", reason="stopping"), lambda *_: None, refusal("busy")]
    answers.append(lambda number, _: [1, number, None, {}])
    fake_daemon(lambda *call: answers.pop(0)(*call)).ping()
    assert not answers


def places(value):
    keys = value if isinstance(value, dict) else range(min(len(value), 1))
    for key in list(keys):
        yield value, key
        if isinstance(value[key], (dict, list)):
            yield from places(value[key])


def test_no_wrong_field_escapes_as_another_exception(fake_daemon, client, make_model):
    model = make_model("detector")
    results = {"model.get": client.load("m", model, meta={"labels": [*"abcd"]})}
    results["infer"] = client.call(
        "infer", model="m", input=raw(model.frame), draw=True, threshold=0
    )
    errors = 0
    for container, key in places(results):
        right = container[key]
        for container[key] in (None, -1, "text", [], float("nan")):
            try:
                with fake_daemon(
                    lambda number, method: [1, number, None, results[method]]
                ) as python:
                    python.infer("m", model.frame, format="raw").boxes(0)
            except tidld.Error:
                errors += 1
        container[key] = right
    assert errors > 100


def test_urls(socket_folder):
    assert tidld.Client("board").url == "tcp://board:5729"
    assert tidld.Client(" TCP://[::1]:80/").url == "tcp://[::1]:80"
    for wrong in ("", "http://board", "board:70000", "ipc://", "a,b", "::1"):
        with pytest.raises(tidld.InvalidArgumentError):
            tidld.Client(wrong)
    with pytest.raises(tidld.UnavailableError, match="nobody"):
        tidld.Client(f"ipc://{socket_folder}/nobody", connect_timeout=0).ping()
