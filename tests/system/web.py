"""An HTTP client for the tests, and packages with labels."""

import base64
import http.client
import json
import re
import socket
from dataclasses import dataclass

import numpy as np
from harness import file_of
from PIL import Image
from rpc import WAIT_SECONDS

INFER = "/v2/models/m/infer"
HTML_LABELS = ["<img src=x onerror=alert(1)>", '</span><script>alert("2")</script>', "a&amp;b \\ é"]


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @classmethod
    def of(cls, response):
        return cls(response.status, response.headers, response.read())

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def error(self):
        return self.json["error"]


class Web:
    """The HTTP side of a Daemon. Its requests share one connection while the daemon allows."""

    def __init__(self, daemon, token=None):
        self.daemon, self.token = daemon, token
        self.address = re.search(r"listening on http://(.*)/", daemon.log)[1]
        self.url = f"http://{self.address}"
        self.connection = http.client.HTTPConnection(self.address, timeout=WAIT_SECONDS)
        daemon.clients.append(self.connection)

    def request(self, verb, path, body=None, headers=None, status=200):
        """A dict as the body is sent as JSON. The status is checked, unless it is None."""
        bearer = {"Authorization": f"Bearer {self.token}"} if self.token is not None else {}
        body = json.dumps(body) if isinstance(body, dict) else body
        self.connection.request(verb, path, body, bearer | (headers or {}))
        reply = Reply.of(self.connection.getresponse())
        assert status in (None, reply.status), (verb, path, reply.status, reply.body[:500])
        return reply

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.request("POST", path, body, **options)

    def connect(self):
        """A bare connection, for the caller to close."""
        return socket.create_connection((self.connection.host, self.connection.port), WAIT_SECONDS)

    def socket(self, first_bytes=b""):
        """A bare connection, which is closed with the daemon."""
        bare = self.connect()
        self.daemon.clients.append(bare)
        bare.sendall(first_bytes)
        return bare


def start_web(start_daemon, *flags, token=None):
    return Web(start_daemon("--http", "127.0.0.1:0", *flags), token)


def head(path, length, *headers):
    """The bytes of a POST, up to its body. Without a length the body is chunked."""
    framing = "Transfer-Encoding: chunked" if length is None else f"Content-Length: {length}"
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", framing, *headers]
    return "\r\n".join([*lines, "", ""]).encode()


def post_bytes(path, body=b"", *headers):
    """A whole POST. A dict as the body is sent as JSON."""
    body = json.dumps(body).encode() if isinstance(body, dict) else body
    return head(path, len(body), *headers) + body


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def read_reply(bare):
    response = http.client.HTTPResponse(bare)
    response.begin()
    return Reply.of(response)


def is_closed(bare):
    try:
        return bare.recv(1) == b""
    except ConnectionError:
        return True


def encoded(data):
    return base64.b64encode(data).decode()


def picture(kind="PNG", size=(96, 64), seed=1):
    """The file of a picture of coloured blocks."""
    blocks = np.random.default_rng(seed).integers(0, 256, (4, 6, 3), np.uint8)
    return file_of(Image.fromarray(blocks).resize(size, Image.Resampling.NEAREST), kind)


def labelled(labels=None, kind="classifier"):
    """A meta that names the classes of one of make-model's networks."""
    labels = labels or ["thing"]
    count = 10 if kind == "classifier" else 4
    return {"labels": [f"{labels[i % len(labels)]} {i}" for i in range(count)]}
