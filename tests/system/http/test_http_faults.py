"""HTTP clients that stall, vanish or never read, no descriptors left, and SIGTERM."""

import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from faults import no_descriptors_left
from harness import process_status, wait_until
from rpc import WAIT_SECONDS, reset
from web import INFER, Web, head, is_closed, picture, read_reply, start_web

pytestmark = pytest.mark.http

NO_TIME_LIMITS = ("--slow-seconds", 2**31 - 1, "--idle-seconds", 0, "--drain-seconds", 2**31 - 1)


def raw_request(model):
    return head(f"{INFER}?format=raw", len(model.frame)) + model.frame


def test_slow_and_idle_clients_are_closed(start_daemon):
    web = start_web(start_daemon, "--slow-seconds", 1, "--idle-seconds", 2, "--log-level", "debug")
    silent, halfway = web.socket(), web.socket(b"GET / HTTP/1.1\r\nHo")
    idle = web.socket(head("/rpc/ping", 0))
    assert read_reply(idle).status == 200
    trickling = web.socket(head(INFER, 16000))
    while not select.select([trickling], [], [], 0.05)[0]:
        trickling.send(b"x")
    refusal = read_reply(trickling)
    assert (refusal.status, "--slow-seconds" in refusal.error) == (408, True)
    assert all(is_closed(bare) for bare in (trickling, silent, halfway, idle))
    assert "--idle-seconds" in web.daemon.log


def test_a_client_that_never_reads_or_stalls_in_later_headers_is_closed(start_daemon):
    web = start_web(start_daemon, "--slow-seconds", 1, "--idle-seconds", 0)
    web.get("/v2")  # an older connection, which stays
    descriptors = web.daemon.descriptors()
    stalled = web.socket(head("/rpc/ping", 0) + b"GET / HTTP/1.1\r\nHo")
    unread = web.socket(b"GET /dashboard/style.css HTTP/1.1\r\nHost: localhost\r\n\r\n" * 2000)
    assert all(select.select([bare], [], [], WAIT_SECONDS)[0] for bare in (stalled, unread))
    wait_until(lambda: web.daemon.descriptors() == descriptors, "the connections to be closed")
    web.get("/v2")


def test_a_request_that_jams_the_library_lets_the_loop_sleep(start_daemon):
    web = start_web(start_daemon, *NO_TIME_LIMITS)
    jammed = web.socket(head("/rpc/info", None) + b"2;" + b"a" * 20000)
    for _ in range(100):  # each turn of the loop lets the library read once more
        web.get("/v2/health/live")

    def sleeps():
        return process_status(web.daemon.process, "voluntary_ctxt_switches")

    before = sleeps()
    wait_until(lambda: sleeps() > before + 20, "the loop to sleep")
    reset(jammed)


@pytest.mark.concurrent
def test_a_client_may_vanish_at_any_byte(start_daemon, make_model):
    web, model = start_web(start_daemon, *NO_TIME_LIMITS), make_model(side=64)
    rpc = web.daemon.connect()
    rpc.load("m", model)

    def held():
        return rpc.used_bytes(), web.daemon.descriptors()

    before, request = held(), raw_request(model)
    for cut in [*range(len(request) - len(model.frame) + 2), 8192, len(request) - 1, len(request)]:
        for first in (b"", head("/rpc/ping", 0), request):
            web.socket(first + request[:cut]).close()
            reset(web.socket(first + request[:cut]))
        web.socket(request[:cut]).shutdown(socket.SHUT_WR)
    wait_until(lambda: held() == before, "all to be freed")
    web.post(INFER, picture())


def test_without_descriptors_new_clients_are_turned_away_and_frames_flow(start_daemon, make_model):
    web = start_web(start_daemon)
    web.daemon.connect().load("m", make_model())
    expected = web.post(INFER, picture()).json["outputs"]
    other = Web(web.daemon)
    other.get("/v2")
    with no_descriptors_left(web.daemon):
        assert all(is_closed(web.socket()) for _ in range(3))
        assert web.post(INFER, picture()).json["outputs"] == expected
        web.get("/metrics")
        other.post("/nowhere", b"a body", status=404)
    assert Web(web.daemon).post(INFER, picture()).json["outputs"] == expected


def queue_frames(start_daemon, make_model, count):
    """Connections whose frames wait for one core that takes its time."""
    web = start_web(start_daemon, "--pace", "--cores", "dsp=1", *NO_TIME_LIMITS)
    rpc, model = web.daemon.connect(), make_model(side=256)
    rpc.load("m", model, groups="auto")
    return web, rpc, [web.socket(raw_request(model)) for _ in range(count)]


@pytest.mark.concurrent
def test_frames_of_clients_that_left_are_dropped(start_daemon, make_model):
    web, rpc, waiting = queue_frames(start_daemon, make_model, 100)
    for bare in waiting:
        bare.close()
    wait_until(lambda: rpc.call("info")["connections"] == 1)
    web.post(INFER, picture())
    assert rpc.call("stats", model="m")["frames"] < len(waiting)


@pytest.mark.concurrent
def test_sigterm_answers_every_request_and_waits_for_no_upload(start_daemon, make_model):
    web, rpc, waiting = queue_frames(start_daemon, make_model, 12)
    unfinished = web.socket(head(INFER, 1000, "Expect: 100-continue"))
    assert unfinished.recv(100).startswith(b"HTTP/1.1 100")

    def accepted():
        done = rpc.call("stats", model="m")["frames"]
        return done + rpc.call("info")["cores"][0]["waiting"] >= len(waiting) - 1  # one runs

    wait_until(accepted)
    web.daemon.process.terminate()
    statuses = sorted(read_reply(bare).status for bare in waiting)
    assert statuses[:-1] == [200] * (len(waiting) - 1)
    with unfinished:
        assert read_reply(unfinished).json["code"] == "unavailable"
    assert web.daemon.process.wait(WAIT_SECONDS) == 0


@pytest.mark.concurrent
def test_sigterm_amid_streams_and_a_client_that_never_reads(start_daemon, make_model):
    """Each stream ends in a refusal or a closed connection, with no wrong answer before it."""
    web, model = start_web(start_daemon, "--drain-seconds", 0), make_model(side=32)
    web.daemon.connect().load("m", model)
    tensor = web.get("/v2/models/m").json["inputs"][0] | {"data": [1] * len(model.frame)}
    web.socket(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n" * 500)
    under_way = threading.Semaphore(0)

    def stream(client, body):
        expected = client.post(INFER, body).json["outputs"]
        under_way.release()
        try:
            while (reply := client.post(INFER, body, status=None)).status == 200:
                assert reply.json["outputs"] == expected
        except ConnectionError:
            return
        assert reply.json["code"] == "unavailable"

    with ThreadPoolExecutor(6) as pool:
        bodies = [picture(), {"inputs": [tensor]}] * 3
        streams = [pool.submit(stream, Web(web.daemon), body) for body in bodies]
        ready = all(under_way.acquire(timeout=WAIT_SECONDS) for _ in streams)
        web.daemon.process.terminate()
    assert (ready, web.daemon.process.wait(WAIT_SECONDS)) == (True, 0)
    for each in streams:
        each.result()
