"""Who may do what: tokens, roles, and where the daemon agrees to listen."""

import os
import signal
import socket
import stat

import msgpack
import pytest
from harness import ADMIN, USER, run, wait_until
from rpc import RpcError, packed_call, raw


@pytest.fixture
def guarded(start_daemon, tokens):
    daemon = start_daemon("--tokens", tokens, "--log-level", "debug")
    yield daemon
    assert "s3cret" not in daemon.log


def calls(model):
    """Every method, and every argument that raises the role: (role, method, arguments)."""
    frame, m = {"model": "m", "input": raw(model.frame)}, {"name": "m"}
    return [
        ("none", "ping", {}),
        ("infer", "info", {}),
        ("infer", "model.list", {}),
        ("infer", "model.get", m),
        ("infer", "infer", frame),
        ("infer", "infer", {**frame, "trace": False}),
        ("infer", "stats", {"model": "m", "reset": False, "timeline": True}),
        ("admin", "infer", {**frame, "trace": True}),
        ("admin", "infer", {**frame, "trace": [1]}),
        ("admin", "stats", {"model": "m", "reset": True}),
        ("admin", "model.load", {**m, **model.files, "range": "stored"}),
        ("admin", "model.rollback", m),
        ("admin", "model.shadow", {**m, "version": 2}),
        ("admin", "camera.watch", {"model": "absent", "camera": "front"}),
        ("infer", "memory.open", {"size": 1}),
        ("admin", "model.activate", {**m, "version": 2}),
        ("admin", "model.delete", {**m, "version": 1}),
        ("admin", "model.unload", m),
    ]


def test_every_method_with_no_token_a_wrong_one_and_each_role(guarded, make_model, sp):
    admin, model = guarded.connect(ADMIN, sp), make_model()
    admin.load("m", model)
    served = admin.method_names()
    assert {method for _, method, _ in calls(model)} == set(served)

    wrong = [None, "", "s3cret-wrong", ADMIN[:-1], ADMIN + "\0", ADMIN.upper(), "admin"]
    client = guarded.connect(sp=sp)  # one connection: a good token counts for its own call only
    for role, method, arguments in calls(model):
        before = admin.call("model.list"), admin.call("stats", model="m")["frames"]
        refused = {"none": [], "infer": wrong, "admin": [*wrong, USER]}[role]
        for token in refused:
            error = client.refusal(method, token=token, **arguments)
            assert error.code == "unauthorized", (method, token)
            assert "s3cret" not in error.message
        assert (admin.call("model.list"), admin.call("stats", model="m")["frames"]) == before
        client.send(method, token={"none": None, "infer": USER, "admin": ADMIN}[role], **arguments)
        error = client.receive()[1]
        later = {"camera.watch": "not_found", "memory.open": "unsupported"}
        assert (error and error["code"]) == later.get(method), method
    assert client.refusal("?").code == "unauthorized"


def test_a_notification_needs_the_token_too(guarded, make_model):
    admin, anonymous = guarded.connect(ADMIN), guarded.connect()
    admin.load("m", make_model())
    anonymous.send_body(msgpack.packb([2, "model.unload", [{"name": "m"}]]))
    anonymous.call("ping")
    assert admin.call("model.activate", name="m", version=1)["previous"] is None
    assert "unloaded" not in guarded.log


@pytest.mark.parametrize("token", ["s3cret", "s3cret=="])
def test_a_tokens_file_given_as_the_config_shows_no_token(tmp_path, token):
    (tmp_path / "tokens").write_text(f"admin {token}\n")
    refusal = run("tidld", "--config", tmp_path / "tokens", status=2).stderr
    assert "tokens:1: 'admin ...' is not of the form" in refusal
    assert "s3cret" not in refusal


def role_of(client):
    try:
        return client.call("info")["role"]
    except RpcError as error:
        return error.code


def test_sighup_reloads_tokens_and_a_bad_file_keeps_the_old(guarded, tokens):
    user, newcomer = guarded.connect(USER), guarded.connect("s3cret-new")
    assert (role_of(user), role_of(newcomer)) == ("infer", "unauthorized")
    tokens.write_text("admin s3cret-new\n")
    guarded.process.send_signal(signal.SIGHUP)
    guarded.wait_for_log("tokens reloaded")
    assert (role_of(user), role_of(newcomer)) == ("unauthorized", "admin")

    tokens.write_text(f"infer {USER}\ns3cret-backwards admin\n")
    guarded.process.send_signal(signal.SIGHUP)
    guarded.wait_for_log("the old tokens stay: .*line 2")
    assert (role_of(user), role_of(newcomer)) == ("unauthorized", "admin")


@pytest.mark.concurrent
def test_calls_are_served_while_the_tokens_file_is_slow(guarded, tokens, tmp_path):
    """A second SIGHUP, which comes while the first is still being read, is not lost."""
    user, newcomer = guarded.connect(USER), guarded.connect("s3cret-new")
    tokens.unlink()
    os.mkfifo(tokens, 0o600)
    guarded.process.send_signal(signal.SIGHUP)
    with open(tokens, "w") as slow:  # which returns once the daemon is reading
        assert role_of(user) == "infer"
        (tmp_path / "newer").write_text("admin s3cret-new\n")
        (tmp_path / "newer").replace(tokens)
        guarded.process.send_signal(signal.SIGHUP)
        assert (role_of(user), role_of(newcomer)) == ("infer", "unauthorized")
        slow.write(f"infer {USER}\ninfer s3cret-new\n")
    guarded.wait_for_log("(?s)tokens reloaded: there are 2.*tokens reloaded: there are 1")
    assert (role_of(user), role_of(newcomer)) == ("unauthorized", "admin")


def test_a_large_first_call_needs_its_token_in_front(start_daemon, tokens, make_model, sp):
    daemon, model = start_daemon("--tokens", tokens, "--max-anonymous", "100K"), make_model()
    late = daemon.connect(sp=sp)
    load = {"name": "m", **model.files, "token": ADMIN}
    error = late.refusal("model.load", **load)
    assert (error.code, "--max-anonymous" in error.message) == ("unauthorized", True)
    late.call("info", token=ADMIN)
    assert late.call("model.load", **load)["version"] == 1
    assert daemon.connect(ADMIN, sp).load("m", model)["version"] == 1


def test_clients_without_a_token_share_one_small_allowance(start_daemon, tokens, make_model):
    daemon = start_daemon("--tokens", tokens, "--max-anonymous", "1M")
    admin = daemon.connect(ADMIN)
    admin.load("m", make_model())
    before = admin.used_bytes()
    call = packed_call("infer", token="wrong", input=raw(bytes(800_000)))
    for _ in range(20):
        daemon.connect().socket.sendall(call[:-1])
    for _ in range(20):
        assert admin.used_bytes() - before < 1.1 * 2**20
    assert admin.infer("m", make_model().frame)["version"] == 1


def test_clients_without_a_token_cannot_hold_every_connection(start_daemon, tokens):
    daemon = start_daemon("--tokens", tokens, "--max-connections", 3, "--slow-seconds", 100000)
    first = daemon.connect(USER)
    first.call("info")
    for _ in range(2):
        daemon.connect().call("ping")

    def newcomer_is_served():
        with daemon.connect(USER) as newcomer:
            return role_of(newcomer) == "infer"

    wait_until(newcomer_is_served)
    assert role_of(first) == "infer"


@pytest.mark.parametrize("host", ["0.0.0.0", "*", "[::]"])
def test_listening_beyond_loopback_needs_tokens(host):
    refused = run("tidld", "--listen", f"tcp://{host}:0", status=2).stderr
    assert "--tokens" in refused
    assert "--insecure" in refused


def test_tokens_or_insecure_lift_the_rule(tokens):
    """No machine has this address, so the daemon gets as far as binding and never listens."""
    listen = ["--listen", "tcp://192.0.2.1:0"]
    assert "--tokens" in run("tidld", *listen, status=2).stderr
    for flags in (["--tokens", tokens], ["--insecure"]):
        assert "cannot bind" in run("tidld", *listen, *flags, status=1).stderr


def test_an_ipc_socket_has_its_mode_and_is_removed(start_daemon, socket_folder):
    path = socket_folder / "s"
    for flags, mode in [([], 0o660), (["--ipc-mode", "0600"], 0o600)]:
        daemon = start_daemon("--listen", f"ipc://{path}", *flags, umask=0)
        assert stat.S_IMODE(path.stat().st_mode) == mode
        daemon.stop()
        assert not path.exists()


def test_an_ipc_path_is_taken_over_only_from_a_dead_daemon(start_daemon, ipc_url):
    url = ipc_url
    first = start_daemon("--listen", url)
    assert "in use" in run("tidld", "--listen", url, status=1).stderr
    assert first.connect().call("ping") == {}
    first.kill()
    assert start_daemon("--listen", url).connect().call("ping") == {}


def test_a_file_in_the_sockets_place_is_kept(socket_folder, ipc_url):
    (socket_folder / "s").write_text("precious")
    assert "no socket" in run("tidld", "--listen", ipc_url, status=1).stderr
    assert (socket_folder / "s").read_text() == "precious"


def test_a_host_name_and_ipv6_loopback_need_no_tokens(start_daemon):
    daemon = start_daemon("--listen", "localhost:0")
    assert all(daemon.connect(url=url).call("ping") == {} for url in daemon.urls)
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    assert start_daemon("--listen", "tcp://[::1]:0").connect().call("ping") == {}
