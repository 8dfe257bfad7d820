"""Who may use each HTTP route, and what no client may make the daemon hold."""

import gzip
import re
import signal
import socket
from pathlib import Path

import pytest
from harness import ADMIN, ROOT, USER, process_status, run, wait_until
from web import INFER, Web, chunk, encoded, head, is_closed, picture, read_reply, start_web

pytestmark = pytest.mark.http


def requests(model):
    """Every route and method, and every argument that raises the role: (role, verb, path, body)."""
    m = {"name": "m"}
    frame = {"model": "m", "input": {"format": "raw", "data": encoded(model.frame)}}
    files = {"net": encoded(model.net), "param": encoded(model.param)}
    package = {"parameters": {f"file:1/{name}.bin": text for name, text in files.items()}}
    open_to_all = ["/", "/dashboard/main.js", "/v2/health/live", "/v2/health/ready"]
    of_model = ["", "/config", "/ready", "/stats", "/versions/1"]
    read_only = ["/v2", "/metrics", "/v2/models/stats", *(f"/v2/models/m{end}" for end in of_model)]
    return [
        *(("none", "GET", path, None) for path in open_to_all),
        *(("infer", "GET", path, None) for path in read_only),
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
        ("admin", "POST", "/rpc/model.load", {**m, **files, "range": "stored"}),
        ("admin", "POST", "/rpc/model.rollback", m),
        ("admin", "POST", "/rpc/model.shadow", {**m, "version": 2}),
        ("admin", "POST", "/rpc/camera.watch", {"model": "absent", "camera": "front"}),
        ("infer", "POST", "/rpc/memory.open", {"size": 1}),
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
    methods = admin.method_names()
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
        allowed = {"/rpc/camera.watch": 404, "/rpc/memory.open": 400}.get(path, 200)
        web.request(verb, path, body, status=403 if role == "admin" else allowed)
        assert admin.call("model.list") == before
        web.token = ADMIN
        web.request(verb, path, body, status=allowed)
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

    idle, descriptors = rpc.used_bytes(), web.daemon.descriptors()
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
    wait_until(lambda: rpc.used_bytes() > 14 << 20)
    assert web.post(INFER, picture() + bytes(4 << 20), status=503).json["code"] == "busy"
    web.post(INFER, picture())

    for client in web.daemon.clients:
        if client is not rpc:
            client.close()
    wait_until(
        lambda: (rpc.used_bytes(), web.daemon.descriptors()) == (idle, descriptors),
        "all to be freed",
    )


def test_connections_share_one_limit_and_anonymous_clients_make_way(start_daemon, tokens):
    web = start_web(start_daemon, "--tokens", tokens, "--max-connections", 2, token=USER)
    web.get("/v2")
    anonymous = web.socket(b"GET /v2 HT")

    def admitted():
        client = web.daemon.connect(USER)
        client.send("info")
        error = client.receive()[1]
        assert not error or error["code"] == "busy"
        return not error

    wait_until(admitted, "an RPC client to take the anonymous one's place")
    assert is_closed(anonymous)
    assert "--max-connections" in Web(web.daemon, USER).get("/v2", status=503).error
    web.get("/v2")


@pytest.mark.parametrize(("allowance", "most"), [("0", 128), ("4000K", 200)])
def test_anonymous_clients_connections_fit_in_their_allowance(
    start_daemon, tokens, allowance, most
):
    web = start_web(start_daemon, "--tokens", tokens, "--max-anonymous", allowance, token=USER)
    web.get("/v2")
    admin, ping = web.daemon.connect(ADMIN), head("/rpc/ping", 0)
    anonymous = [web.socket() for _ in range(most + 50)]
    assert all(is_closed(bare) for bare in anonymous[:50])
    for bare in anonymous[50:]:
        bare.sendall(ping)
        assert read_reply(bare).status == 200
    assert admin.call("info")["connections"] == most + 2
    web.get("/v2")
    Web(web.daemon, USER).get("/v2")


def test_a_refusal_does_not_wait_for_the_end_of_a_body(start_daemon):
    web = start_web(start_daemon, "--max-request", "3M", "--max-memory", "8M")
    endless = web.socket(head(INFER, None) + chunk(bytes(1 << 20)) * 12)
    assert "--max-request" in read_reply(endless).error
    assert is_closed(endless)

    rpc = web.daemon.connect()
    for _ in range(2):
        web.socket(head(INFER, 3 << 20) + bytes(2 << 20))
    wait_until(lambda: rpc.used_bytes() >= 6 << 20)
    refusal = read_reply(web.socket(head(INFER, 3 << 20) + bytes(2 << 20)))
    assert (refusal.status, refusal.json["code"]) == (503, "busy")
    assert "--max-memory" in refusal.error


def test_headers_of_any_size_get_an_answer(start_daemon):
    """Just short of its own limit, the library takes a request and has no room for the reply."""
    web = start_web(start_daemon)
    for sizes, lines in [
        (range(13_000, 17_000, 50), lambda n: [f"X: {'a' * n}"]),
        (range(150, 260, 2), lambda n: ["X: a"] * n),
        (range(150, 260, 2), lambda n: ["Cookie: " + "a=b;" * n]),
        (range(6000, 9000, 50), lambda n: [f"Cookie: a={'b' * n}"]),
    ]:
        replies = []
        for size in sizes:
            with web.socket(head("/rpc/ping", 0, *lines(size))) as bare:
                replies.append(read_reply(bare))
        assert {reply.status for reply in replies} == {200, 431}
        assert "the limit is 14" in next(reply for reply in replies if reply.status != 200).error
    assert "options" in web.get("/v2?" + "a&" * 1000, status=414).error
    assert "4096" in web.get("/v2?" + "a&" * 60 + "b" * 12000, status=414).error


def test_bodies_wait_to_be_parsed_within_the_queue_and_frames_pass_them(start_daemon, make_model):
    web = start_web(start_daemon, "--max-queue", 2, "--max-request", "32M")
    model, bomb = make_model(), gzip.compress(bytes(40 << 20), 1)
    web.daemon.connect().load("m", model)
    request = head(INFER, len(bomb), "Content-Encoding: gzip") + bomb

    def one_is_refused():
        waiting = [web.socket(request[:-1]) for _ in range(8)]
        for bare in waiting:
            bare.sendall(request[-1:])
        web.post(f"{INFER}?format=raw", model.frame)
        web.post(INFER, picture("JPEG", (640, 480)))
        return any("--max-queue" in error for error in [read_reply(b).error for b in waiting])

    wait_until(one_is_refused)


@pytest.mark.heavy
def test_a_client_without_a_token_holds_a_connection_and_no_more(start_daemon, tokens):
    web = start_web(start_daemon, "--tokens", tokens)
    admin, count = web.daemon.connect(ADMIN), 300

    def mapped():
        return process_status(web.daemon.process, "VmSize") * 1024

    before = mapped()
    for _ in range(count):
        assert web.socket(head("/rpc/ping", 256, "Expect: 100-continue")).recv(100)
    assert mapped() - before < count * 22 * 1024

    request = b"GET /dashboard/picture.js HTTP/1.1\r\nHost: localhost\r\n\r\n"
    unread = [web.socket(request * 1000) for _ in range(20)]
    ends = {(web.connection.port, bare.getsockname()[1]) for bare in unread}

    def unsent():
        """What the kernel holds for each client that does not read, once their windows are full."""
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
        queues = {(int(row[1][-4:], 16), int(row[2][-4:], 16)): row[4][:8] for row in rows}
        sizes = [int(queues.get(pair, "0"), 16) for pair in ends]
        return all(sizes) and sizes

    wait_until(unsent)
    for _ in range(2000):  # each turn of the loop lets the library send once more
        used = admin.used_bytes()
    assert max(wait_until(unsent)) < 256 * 1024
    assert used < 32 * 1024  # the call that asks
