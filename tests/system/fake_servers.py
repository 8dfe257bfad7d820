"""Servers on loopback that stand where a client expects a daemon."""

import contextlib
import socket
import threading

from rpc import open_socket, url_of


@contextlib.contextmanager
def fake_server(converse):
    """Calls converse(connection) for each client, in a thread of its own. Gives its URL."""

    def serve(connection):
        with connection, contextlib.suppress(OSError):
            converse(connection)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield url_of(listener)
        finally:
            listener.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def lossy_proxy(daemon, word, meanwhile):
    """Loses the first answer to a call that holds `word`. It then runs `meanwhile`, which says
    whether to cut the connection or to stay silent."""
    losses = [meanwhile]

    def relay(near):
        with open_socket(daemon.url) as far:
            loses_answer = threading.Event()

            def forward():
                with contextlib.suppress(OSError):
                    while data := near.recv(1 << 16):
                        if word in data and losses:
                            loses_answer.set()
                        far.sendall(data)
                    far.shutdown(socket.SHUT_WR)

            threading.Thread(target=forward, daemon=True).start()
            while data := far.recv(1 << 16):
                if not loses_answer.is_set():
                    near.sendall(data)
                elif losses and losses.pop()() == "cut":
                    near.shutdown(socket.SHUT_RDWR)
                    return

    with fake_server(relay) as url:
        yield url
    assert not losses
