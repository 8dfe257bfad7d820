"""A daemon's URL, and connecting to it."""

from __future__ import annotations

import re
import socket

from ._errors import InvalidArgumentError

DEFAULT_PORT = 5729
DEFAULT_URL = f"tcp://127.0.0.1:{DEFAULT_PORT}"

_IPC = re.compile(r"ipc://(?P<path>[^\0]+)", re.IGNORECASE)
_TCP = re.compile(
    r"(tcp://)?(\[(?P<ipv6>[\w:.%-]+)\]|(?P<host>[\w.-]+))(:(?P<port>\d{1,5}))?/?",
    re.IGNORECASE | re.ASCII,
)


class Address:
    def __init__(self, url: str) -> None:
        self._target: str | tuple[str, int]
        text = url.strip()
        if "," in text:
            raise InvalidArgumentError(
                f"{url!r} names several daemons; make a Client for each, or put HAProxy in front"
            )
        if ipc := _IPC.fullmatch(text):
            self._target = ipc["path"]
            self.url = f"ipc://{self._target}"
        elif (tcp := _TCP.fullmatch(text)) and 0 < (
            port := int(tcp["port"] or DEFAULT_PORT)
        ) < 65536:
            self._target = (tcp["ipv6"] or tcp["host"], port)
            self.url = f"tcp://{tcp['host'] or '[' + tcp['ipv6'] + ']'}:{port}"
        else:
            raise InvalidArgumentError(
                f"{url!r} is no daemon's URL; write tcp://HOST:PORT, tcp://[IPV6]:PORT or ipc://PATH"
            )

    def connect(self, timeout: float) -> socket.socket:
        """Raises OSError."""
        if isinstance(self._target, tuple):
            host, port = self._target
            # As bytes, an odd name fails in the resolver like any unknown one, not in a codec.
            peer = socket.create_connection((host.encode(), port), timeout)  # type: ignore[arg-type]
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return peer
        peer = socket.socket(socket.AF_UNIX)
        try:
            peer.settimeout(timeout)
            peer.connect(self._target)
        except BaseException:
            peer.close()
            raise
        return peer
