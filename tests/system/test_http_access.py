"""Who may use each HTTP route, and what no client may make the daemon hold."""

import gzip
import re
import select
import signal
import socket

import pytest
from harness import ADMIN, ROOT, USER, run, wait_until
from rpc import PATIENCE
from web import Web, encoded, head, picture, read_reply, start_web

INFER = "/v2/models/m/infer"


def is_closed(bare):
    try:
        return bare.recv(1) == b""
    except ConnectionError:
        return True


def requests(model):
    """Every route and method, and every argument that raises the role: (role, verb, path, body)."""
    m = {"name": "m"}
    frame = {"model": "m", "input": {"format": "raw", "data": encoded(model.frame)}}
    files = {"net": encoded(model.net), "param": encoded(model.param)}
    package = {"parameters": {f"file:1/{name}.bin": text for name, text in files.items()}}
    open_to_all = ["/", "/dashboard/main.js", "/v2/health/live", "/v2/health/ready"]
    of_model = ["", "/config", "/ready", "/stats", "/versions/1"]
    reading = ["/v2", "/metrics", "/v2/models/stats", *(f"/v2/models/m{end}" for end in of_model)]
    return [
        *(("none", "GET", path, None) for path in open_to_all),
        *(("infer", "GET", path, None) for path in reading),
        ("none", "POST", "/rpc/ping", {}),
        ("infer", "POST", INFER, picture()),
        ("infer", "POST", "/v2/repository/index", None),
        ("infer", "POST", "/rpc/info", None),
        ("infer", "POST", "/rpc/model.list", None),
        ("infer", "POST", "/rpc/model.get", m),
        ("infer", "POST", "/rpc/infer", frame),
        ("infer", "POST", "/rpc/stats", {"model": "m"}),
        ("admin", "POST", "/rpc/infer", {**frame, "trace": True}),
        ("admin", "POST", "/rpc/stats", {"model": "m", "reset": True}),
        ("admin", "POST", "/v2/repository/models/m/unload", None),
        ("admin", "POST", "/v2/repository/models/m/load", None),
        ("admin", "POST", "/v2/repository/models/m/load", package),
        ("admin", "POST", "/rpc/model.load", {**m, **files, "range": "frame"}),
        ("admin", "POST", "/rpc/model.rollback", m),
        ("admin", "POST", "/rpc/model.activate", {**m, "version": 2}),
        ("admin", "POST", "/rpc/model.delete", {**m, "version": 1}),
        ("admin", "POST", "/rpc/model.unload", m),
    ]


def test_every_route_with_no_token_a_wrong_one_and_each_role(start_daemon, tokens, make_model):
    web = start_web(start_daemon, "--tokens", tokens, "--log-level", "debug")
    admin, model = web.daemon.connect(ADMIN), make_model()
    admin.load("m", model)
    paths = [path for _, _, path, _ in requests(model)]
    table = (ROOT / "daemon/http/routes/routes.c").read_text()
    routes = re.findall(r'\{"(?:GET|POST)", "([^"]+)"', table)
    methods = admin.refusal("?").message.partition("the methods are:")[2].split()
    assert routes
    for route in [*routes, *(f"/rpc/{method}" for method in methods)]:
        assert any(re.fullmatch(re.sub("[*@]", "[^/]+", route), path) for path in paths), route

    for role, verb, path, body in requests(model):
        before = admin.call("model.list")
        for web.token in (None, "", "s3cret-wrong", ADMIN[:-1], ADMIN.upper()):
            reply = web.request(verb, path, body, status=200 if role == "none" else 401)
            assert role == "none" or reply.headers["WWW-Authenticate"] == "Bearer"
            assert b"s3cret" not in reply.body
        web.token = USER
        web.request(verb, path, body, status=403 if role == "admin" else 200)
        assert admin.call("model.list") == before
        web.token = ADMIN
        web.request(verb, path, body)
    web.token = None
    web.post("/rpc/info", {"token": ADMIN}, status=401)
    assert "s3cret" not in web.daemon.log


def test_a_token_is_checked_again_when_the_body_has_come(start_daemon, tokens):
    web = start_web(start_daemon, "--tokens", tokens)
    bare = web.socket(
        head("/rpc/info", 2, f"authorization: bearer  {USER}", "Expect: 100-continue")
    )
    assert bare.recv(100).startswith(b"HTTP/1.1 100")
    tokens.write_text(f"admin {ADMIN}\n")
    web.daemon.process.send_signal(signal.SIGHUP)
    web.daemon.wait_for_log("tokens reloaded")
    bare.sendall(b"{}")
    assert read_reply(bare).status == 401


def test_addresses(start_daemon):
    def refusal(address):
        return run("tidld", "--listen", "tcp://127.0.0.1:0", "--http", address, status=2).stderr

    assert "--tokens" in refusal("0.0.0.0:0")
    assert "--tokens" in refusal("*:0")
    for wrong in ("localhost", "ipc:///tmp/socket:1", "https://localhost:1", "localhost:80/x"):
        assert "HOST:PORT" in refusal(wrong)
    for spelling in ("0", ":0", "http://127.0.0.1:0/"):
        web = Web(start_daemon("--http", spelling))
        assert web.address.startswith("127.0.0.1:")
        assert web.request("HEAD", "/").body == b""


def test_other_sites_cannot_drive_it(start_daemon, make_model):
    web = start_web(start_daemon, "--http-name", "board.example")
    rpc, port = web.daemon.connect(), web.connection.port
    rpc.load("m", make_model())
    for headers in [
        {"Origin": "http://site.example"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": f"site.example:{port}", "Origin": f"http://site.example:{port}"},
        {"Host": "127.0.0.1.site.example"},
        {"Host": "localhost.site.example", "Sec-Fetch-Site": "same-origin"},
    ]:
        web.post("/v2/repository/models/m/unload", headers=headers, status=403)
        reply = web.get("/metrics", headers=headers, status=403)
        assert "Access-Control-Allow-Origin" not in reply.headers
    assert rpc.call("model.get", name="m")["active"] == 1

    for host in (
        web.address,
        f"LOCALHOST:{port}",
        "[::1]:80",
        "board.example.",
        socket.gethostname(),
    ):
        web.post("/rpc/info", headers={"Host": host, "Origin": f"http://{host}"})
    web.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}, status=403)
    linked = web.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert "frame-ancestors 'none'" in linked.headers["Content-Security-Policy"]


def test_a_refusal_comes_before_the_body_and_survives_it(start_daemon, tokens):
    web = start_web(start_daemon, "--tokens", tokens, "--max-request", "1M")
    bearer = f"Authorization: Bearer {ADMIN}"
    assert read_reply(web.socket(head(INFER, 1000))).status == 401
    assert read_reply(web.socket(head("/rpc/ping", 100_000))).status == 401
    assert "--max-request" in read_reply(web.socket(head(INFER, 1 << 40, bearer))).error
    web.post(INFER, bytes(20 << 20), status=401)
    web.token = ADMIN
    assert "--max-request" in web.post(INFER, bytes(20 << 20), status=413).error
    assert "--max-request" in web.post(INFER, iter([bytes(1 << 19)] * 5), status=413).error
    bomb = gzip.compress(bytes(5 << 20))
    assert (
        "--max-request"
        in web.post(INFER, bomb, headers={"Content-Encoding": "gzip"}, status=413).error
    )


def test_bodies_count_against_the_memory_and_give_it_back(start_daemon, make_model):
    web = start_web(start_daemon, "--max-memory", "16M", "--max-values", "100000")
    rpc = web.daemon.connect()
    rpc.load("m", make_model())

    def used():
        return rpc.call("info")["memory"]["used_bytes"]

    idle, descriptors = used(), web.daemon.descriptors()
    assert "--max-memory" in read_reply(web.socket(head(INFER, 9 << 20))).error
    assert "--max-memory" in web.post("/rpc/info", {"a": [[]] * 40_000}, status=413).error
    assert "--max-values" in web.post("/rpc/info", {"a": [0] * 100_000}, status=413).error
    bomb = gzip.compress(bytes(9 << 20))
    assert (
        "--max-memory"
        in web.post(INFER, bomb, headers={"Content-Encoding": "gzip"}, status=413).error
    )

    for _ in range(4):
        web.socket(head(INFER, 7 << 20) + b"only a claim")
    web.post(INFER, picture() + bytes(7 << 20))
    for _ in range(2):
        web.socket(head(INFER, 7 << 20) + bytes(6 << 20))
    wait_until(lambda: used() > 14 << 20)
    assert web.post(INFER, picture() + bytes(4 << 20), status=503).json["code"] == "busy"
    web.post(INFER, picture())

    for client in web.daemon.clients:
        if client is not rpc:
            client.close()
    wait_until(lambda: (used(), web.daemon.descriptors()) == (idle, descriptors), "all to be freed")


def test_connections_share_one_limit_and_strangers_make_way(start_daemon, tokens):
    web = start_web(start_daemon, "--tokens", tokens, "--max-connections", 2, token=USER)
    web.get("/v2")
    stranger = web.socket(b"GET /v2 HT")

    def admitted():
        client = web.daemon.connect(USER)
        client.send("info")
        error = client.receive()[1]
        assert not error or error["code"] == "busy"
        return not error

    wait_until(admitted, "an RPC client to take the stranger's place")
    assert is_closed(stranger)
    assert "--max-connections" in Web(web.daemon, USER).get("/v2", status=503).error
    web.get("/v2")


def test_slow_and_idle_clients_are_closed(start_daemon):
    web = start_web(start_daemon, "--slow-seconds", 1, "--idle-seconds", 2, "--log-level", "debug")
    silent, halfway = web.socket(), web.socket(b"GET / HTTP/1.1\r\nHo")
    idle = web.socket(head("/rpc/ping", 0))
    assert read_reply(idle).status == 200
    trickling = web.socket(head(INFER, 16000))
    while not select.select([trickling], [], [], 0.05)[0]:
        trickling.send(b"x")
    assert all(is_closed(bare) for bare in (trickling, silent, halfway, idle))
    assert "--idle-seconds" in web.daemon.log


def test_a_client_that_never_reads_is_closed(start_daemon):
    web = start_web(start_daemon, "--slow-seconds", 2)
    descriptors = web.daemon.descriptors()
    deaf = web.socket(b"GET /dashboard/style.css HTTP/1.1\r\nHost: localhost\r\n\r\n" * 2000)
    assert select.select([deaf], [], [], PATIENCE)[0]
    wait_until(lambda: web.daemon.descriptors() == descriptors, "the connection to be closed")


def queue_frames(start_daemon, make_model, count):
    """Connections whose frames wait for one core that takes its time."""
    web = start_web(start_daemon, "--pace", "--cores", "dsp=1")
    rpc, model = web.daemon.connect(), make_model(side=256)
    rpc.load("m", model, groups="auto")
    request = head(f"{INFER}?format=raw", len(model.frame)) + model.frame
    return web, rpc, [web.socket(request) for _ in range(count)]


@pytest.mark.concurrent
def test_sigterm_answers_every_request(start_daemon, make_model):
    web, rpc, waiting = queue_frames(start_daemon, make_model, 12)
    web.get("/v2/health/ready")

    def accepted():
        done = rpc.call("stats", model="m")["frames"]
        return done + rpc.call("info")["cores"][0]["waiting"] >= len(waiting) - 1  # one runs

    wait_until(accepted)
    web.daemon.process.send_signal(signal.SIGTERM)
    statuses = sorted(read_reply(bare).status for bare in waiting)
    assert statuses[:-1] == [200] * (len(waiting) - 1)
    assert web.daemon.process.wait(PATIENCE) == 0


@pytest.mark.concurrent
def test_frames_of_clients_that_left_are_dropped(start_daemon, make_model):
    web, rpc, waiting = queue_frames(start_daemon, make_model, 100)
    for bare in waiting:
        bare.close()
    wait_until(lambda: rpc.call("info")["connections"] == 1)
    web.post(INFER, picture())
    assert rpc.call("stats", model="m")["frames"] < len(waiting)
