"""Several daemons at once, with or without HAProxy before them."""

import contextlib
import re
import shutil
import socket
import subprocess

from harness import ROOT
from rpc import Client, url_of

HAPROXY = shutil.which("haproxy") or shutil.which("haproxy", path="/usr/sbin")


def server_options(servers):
    """--server for each daemon or URL."""
    return [word for server in servers for word in ("--server", getattr(server, "url", server))]


@contextlib.contextmanager
def running_haproxy(folder, config, listeners):
    """The configuration may bind to these sockets as fd@N."""
    (folder / "haproxy.cfg").write_text(config)
    with open(folder / "haproxy.log", "wb") as log:
        process = subprocess.Popen(
            [HAPROXY, "-db", "-f", folder / "haproxy.cfg"],
            pass_fds=[listener.fileno() for listener in listeners],
            stdout=log,
            stderr=log,
        )
    try:
        yield
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def haproxy(folder, daemons):
    """Runs deploy/haproxy.cfg with these daemons as its boards, and gives its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        addresses = iter(daemon.url.removeprefix("tcp://") for daemon in daemons)
        config = (ROOT / "deploy" / "haproxy.cfg").read_text()
        config, boards = re.subn(r"192\.0\.2\.\d:5729", lambda _: next(addresses), config)
        config, binds = re.subn(r"bind \S+", f"bind fd@{listener.fileno()}", config)
        assert (boards, binds) == (len(daemons), 1)
        with running_haproxy(folder, config, [listener]):
            url = url_of(listener)
            with Client(url) as client:
                client.call("ping")  # waits until the proxy has started
            yield url
