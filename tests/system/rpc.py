"""A small client of the daemon's wire, which shares no code with the real clients."""

import socket
import struct

import msgpack

WAIT_SECONDS = 240  # only a hang should reach it, however loaded the machine
SP_REQUEST_GREETING = b"\0SP\0\0\x30\0\0"
SP_REPLY_GREETING = b"\0SP\0\0\x31\0\0"


class RpcError(Exception):
    def __init__(self, code, message, reason=None):
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message
        self.reason = reason


def open_socket(url):
    scheme, _, address = url.partition("://")
    if scheme == "ipc":
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(WAIT_SECONDS)
        try:
            connection.connect(address)
        except OSError:
            connection.close()
            raise
        return connection
    host, _, port = address.rpartition(":")
    connection = socket.create_connection((host.strip("[]"), int(port)), WAIT_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def url_of(listener):
    return f"tcp://127.0.0.1:{listener.getsockname()[1]}"


def reset(connection):
    """Closes a socket as a crash or a lost link would."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def packed_call(method, number=1, /, **arguments):
    return msgpack.packb([0, number, method, [arguments]])


def raw(frame):
    """The `input` argument for a raw frame."""
    return {"format": "raw", "data": frame}


class Client:
    """Bare msgpack-rpc. `call` waits for its answer; `send` and `receive` pipeline."""

    def __init__(self, url, token=None):
        self.socket = open_socket(url)
        self.token = token
        self.last_id = 0
        self.unpacker = msgpack.Unpacker(max_buffer_size=1 << 30)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.socket.close()

    def framed(self, body):
        return body

    def send_body(self, body):
        self.socket.sendall(self.framed(body))

    def send(self, method, /, **arguments):
        """Returns the call's id."""
        if self.token is not None:
            arguments = {"token": self.token, **arguments}
        self.last_id += 1
        self.send_body(packed_call(method, self.last_id, **arguments))
        return self.last_id

    def receive(self):
        """The next answer as (id, error, result). Raises ConnectionError once closed."""
        while True:
            for kind, *answer in self.unpacker:
                assert kind == 1
                return tuple(answer)
            self.unpacker.feed(self.read_some())

    def read_some(self, limit=1 << 20):
        data = self.socket.recv(limit)
        if not data:
            raise ConnectionError("the daemon closed the connection")
        return data

    def call(self, method, /, **arguments):
        sent = self.send(method, **arguments)
        answered, error, result = self.receive()
        assert answered == sent
        if error is not None:
            assert result is None
            raise RpcError(error["code"], error["message"], error.get("reason"))
        return result

    def attempt(self, method, /, **arguments):
        """A call's (error, result), or None if the connection was closed instead."""
        try:
            self.send(method, **arguments)
            return self.receive()[1:]
        except ConnectionError:
            return None

    def refusal(self, method, /, **arguments):
        """The RpcError of a call that must fail."""
        try:
            self.call(method, **arguments)
        except RpcError as error:
            return error
        raise AssertionError(f"{method} succeeded")

    def load(self, name, model, **arguments):
        return self.call("model.load", name=name, net=model.net, param=model.param, **arguments)

    def infer(self, name, frame, **arguments):
        return self.call("infer", model=name, input=raw(frame), **arguments)

    def infer_together(self, calls):
        """The results for (name, frame) pairs that are all in flight at once. None may fail."""
        ids = [self.send("infer", model=name, input=raw(frame)) for name, frame in calls]
        answers = {number: rest for number, *rest in (self.receive() for _ in ids)}
        assert [error for error, _ in answers.values() if error] == []
        return [answers[number][1] for number in ids]

    def load_on(self, kind, name, model, **arguments):
        """With every layer on that kind of core. A first load, which stays, counts the layers."""
        layers = self.load(name, model, activate=False)["layers"]
        groups = f"{layers[0]['index']}-{layers[-1]['index']}:{kind}"
        return self.load(name, model, groups=groups, **arguments)

    def versions(self):
        """{name: (active version, all versions)}"""
        return {m["name"]: (m["active"], m["versions"]) for m in self.call("model.list")["models"]}

    def unload_all(self):
        for name in self.versions():
            self.call("model.unload", name=name)

    def used_bytes(self):
        return self.call("info")["memory"]["used_bytes"]

    def method_names(self):
        """Those that the daemon serves."""
        return self.refusal("?").message.partition("the methods are:")[2].split()


class SpClient(Client):
    """The same inside nanomsg's framing."""

    def __init__(self, url, token=None, backtrace=b"\x80\0\0\1"):
        super().__init__(url, token)
        self.kind = b"\1" if url.startswith("ipc:") else b""
        self.backtrace = backtrace
        self.socket.sendall(SP_REQUEST_GREETING)
        assert self.read_exactly(8) == SP_REPLY_GREETING

    def read_exactly(self, size):
        data = bytearray()
        while len(data) < size:
            data += self.read_some(min(size - len(data), 1 << 20))
        return bytes(data)

    def framed(self, body):
        length = struct.pack(">Q", len(self.backtrace) + len(body))
        return self.kind + length + self.backtrace + body

    def receive(self):
        assert self.read_exactly(len(self.kind)) == self.kind
        message = self.read_exactly(*struct.unpack(">Q", self.read_exactly(8)))
        assert message.startswith(self.backtrace)
        kind, *answer = msgpack.unpackb(message[len(self.backtrace) :])
        assert kind == 1
        return tuple(answer)
