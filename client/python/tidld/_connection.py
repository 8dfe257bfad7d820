"""msgpack-rpc on one socket. It reads while it writes, so neither side can block the other."""

from __future__ import annotations

import collections
import selectors
import socket
from collections.abc import Iterator, Sized
from typing import Any, Union

import msgpack

from . import _errors

_CHUNK = 1 << 18
# A byte on the wire can cost sixty in memory, so counts are bounded as well as bytes.
_MAX_VALUES = 1 << 21
_MAX_LIST = 1 << 17
_MAX_MAP = 1 << 12


Request = tuple[Union[bytes, memoryview], ...]  # the pieces of a message


def pack_call(number: int, method: str, arguments: dict[str, Any]) -> Request:
    """The bytes of an `input`, which come last, are not copied."""

    def plain(value: Any) -> Any:
        if hasattr(value, "tolist"):  # numpy's numbers and arrays
            return value.tolist()
        raise TypeError(f"{value!r:.60} has no form in msgpack")

    given = {key: value for key, value in arguments.items() if value is not None}
    last = given["input"] if next(reversed(given), None) == "input" else None
    data = last.get("data") if isinstance(last, dict) else None
    try:
        if not isinstance(data, memoryview):
            return (msgpack.packb([0, number, method, [given]], default=plain),)
        given["input"] = {**given["input"], "data": b""}
        head = msgpack.packb([0, number, method, [given]], default=plain)[:-2]
        return head + b"\xc6" + data.nbytes.to_bytes(4, "big"), data
    except (TypeError, ValueError, OverflowError) as fault:
        raise _errors.InvalidArgumentError(f"cannot send this {method} call: {fault}") from None


def _read_answer(message: Any) -> tuple[int, Any]:
    if not isinstance(message, list) or len(message) != 4 or message[0] != 1:
        raise _errors.malformed("it is not [1, id, error, result]")
    _, number, error, result = message
    if not isinstance(number, int) or not isinstance(result if error is None else error, dict):
        raise _errors.malformed("it needs an id, and a map as its error or result")
    return number, result if error is None else _errors.error_of(error)


class _ValueCounter:
    def __init__(self) -> None:
        self.count = 0

    def __call__(self, container: Sized) -> Sized:
        self.count += len(container)
        if self.count > _MAX_VALUES:
            raise ValueError(f"it has more than {_MAX_VALUES} values")
        return container


class Connection:
    def __init__(self, peer: socket.socket, max_reply_bytes: int) -> None:
        peer.setblocking(False)
        self.peer = peer
        self.pings: collections.deque[int] = collections.deque()  # the marks of the unanswered
        self._unsent: collections.deque[memoryview] = collections.deque()
        self._max_reply_bytes = max_reply_bytes
        self._received = self._answer_start = 0
        self._values = _ValueCounter()
        self._unpacker = msgpack.Unpacker(
            max_buffer_size=min(max_reply_bytes + 2 * _CHUNK, 2**31 - 1),
            max_array_len=_MAX_LIST,
            max_map_len=_MAX_MAP,
            list_hook=self._values,
            object_hook=self._values,
            unicode_errors="replace",
        )

    @property
    def sending(self) -> bool:
        return bool(self._unsent)

    @property
    def events(self) -> int:
        return selectors.EVENT_READ | (selectors.EVENT_WRITE if self._unsent else 0)

    def close(self) -> None:
        self.peer.close()

    def send(self, request: Request) -> None:
        self._unsent.extend(memoryview(piece) for piece in request if len(piece))
        self._write()

    def ping(self, mark: int) -> None:
        """Its answer has the id 0."""
        self.pings.append(mark)
        self.send(pack_call(0, "ping", {}))

    def exchange(self, wait: float) -> Iterator[tuple[int, Any]]:
        """Yields (id, result or Error) for what has come. Raises OSError if the peer is gone."""
        if wait > 0:
            # poll shares nothing with a forked child, as epoll would, and takes any socket.
            with getattr(selectors, "PollSelector", selectors.SelectSelector)() as selector:
                selector.register(self.peer, self.events)
                selector.select(wait)
        self._write()
        try:
            chunk = self.peer.recv(_CHUNK)
        except BlockingIOError:
            return
        if not chunk:
            raise ConnectionResetError("it closed the connection")
        yield from map(_read_answer, self._decode(chunk))

    def _write(self) -> None:
        try:
            while self._unsent:
                count = self.peer.send(self._unsent[0], getattr(socket, "MSG_NOSIGNAL", 0))
                self._unsent[0] = self._unsent[0][count:]
                if not self._unsent[0]:
                    self._unsent.popleft()
        except BlockingIOError:
            pass
        except ConnectionError:  # its last answers can still be read, and the read will tell
            self._unsent.clear()

    def _decode(self, chunk: bytes) -> Iterator[Any]:
        self._received += len(chunk)
        try:
            self._unpacker.feed(chunk)
            for message in self._unpacker:
                self._check_size(self._unpacker.tell())
                self._answer_start, self._values.count = self._unpacker.tell(), 0
                yield message
        except (ValueError, TypeError, msgpack.UnpackException) as fault:
            raise _errors.malformed(str(fault) or type(fault).__name__) from None
        self._check_size(self._received)

    def _check_size(self, end: int) -> None:
        if end - self._answer_start > self._max_reply_bytes:
            raise _errors.TooLargeError(
                f"the answer has more than {self._max_reply_bytes} bytes; raise max_reply_bytes"
            )
