"""The TLS set-up of docs/operations.md, with both of HAProxy's ends on loopback."""

import contextlib
import socket
import ssl

import pytest
from fleet import HAPROXY, running_haproxy
from harness import ADMIN, ROOT, execute
from manual import blocks
from rpc import Client

pytestmark = pytest.mark.skipif(not HAPROXY, reason="needs haproxy")


def make_certificate(folder):
    (commands,) = (code for _, code in blocks("docs/operations.md") if code.startswith("umask"))
    folder.mkdir()
    execute("sh", "-ec", commands, cwd=folder)
    return folder


@contextlib.contextmanager
def tunnel(daemon, keys, trusted):
    """Gives the URLs of the board's end and of the client's."""
    with contextlib.ExitStack() as stack:
        board, near = (stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in "ab")
        addresses = [f"127.0.0.1:{end.getsockname()[1]}" for end in (board, near)]
        config = (ROOT / "deploy/haproxy-tls.cfg").read_text()
        for old, new in {
            "bind :5730": f"bind fd@{board.fileno()}",
            "bind 127.0.0.1:5731": f"bind fd@{near.fileno()}",
            "127.0.0.1:5729": daemon.url.removeprefix("tcp://"),
            "192.0.2.1:5730": addresses[0],
            "/etc/tidld/board.pem": str(keys / "board.pem"),
            "/etc/tidld/board.crt": str(trusted / "board.crt"),
        }.items():
            assert config.count(old) == 1
            config = config.replace(old, new)
        stack.enter_context(running_haproxy(keys, config, [board, near]))
        yield [f"tcp://{address}" for address in addresses]


@pytest.fixture
def keys(tmp_path):
    return make_certificate(tmp_path / "keys")


@pytest.fixture
def guarded(start_daemon, tokens):
    return start_daemon("--tokens", tokens)


def test_tidlctl_works_through_the_tunnel(guarded, keys, tidlctl, make_model):
    folder, token = make_model(side=16).folder, {"TIDLD_TOKEN": ADMIN}
    with tunnel(guarded, keys, keys) as (_, url):
        assert tidlctl.json("list", server=url, status=1)["error"]["code"] == "unauthorized"
        tidlctl("load", "m", folder, server=url, env=token)
        tidlctl("infer", "m", folder / "frame.y", server=url, env=token)
    assert guarded.connect(ADMIN).call("stats", model="m")["frames"] == 1


def test_the_boards_port_speaks_only_tls(guarded, keys):
    with tunnel(guarded, keys, keys) as (url, _):
        with Client(url) as plain:
            plain.send("ping")
            plain.socket.shutdown(socket.SHUT_WR)
            with contextlib.suppress(ConnectionError):
                assert plain.socket.recv(1) in (b"", b"\x15")  # the end, or a TLS alert
        with Client(url, ADMIN) as client:
            context = ssl.create_default_context(cafile=keys / "board.crt")
            client.socket = context.wrap_socket(client.socket, server_hostname="board")
            assert client.call("info")["role"] == "admin"
            assert client.socket.version() == "TLSv1.3"


def test_a_board_with_another_certificate_gets_no_call(guarded, keys, tmp_path):
    other = make_certificate(tmp_path / "other")
    with tunnel(guarded, keys, other) as (_, url), Client(url, ADMIN) as client:
        assert client.attempt("info") is None
