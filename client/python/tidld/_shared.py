"""Memory that a daemon on ipc:// shares, so that pixels need not pass through the socket."""

from __future__ import annotations

import mmap
import socket
import time
from dataclasses import dataclass

import msgpack

from ._address import Address
from ._connection import pack_call

_LEAST_BYTES = 32 << 10  # a smaller frame is as quick through the socket
_UNIT = 64 << 10
_MAX_BLOCKS = 64
_MAX_ANSWER = 4096
_ANSWER_WAIT, _REFUSAL_WAIT = 0.1, 5.0


@dataclass(eq=False)
class Block:
    """Room for one frame."""

    id: str
    memory: mmap.mmap
    users: int = 0


class SharedMemory:
    """The blocks come over a connection of their own, and last while it is open."""

    def __init__(self, address: Address, token: str | None) -> None:
        self._address, self._token = address, token
        self._peer: socket.socket | None = None
        self._blocks: list[Block] = []
        self._answer: msgpack.Unpacker | None = None  # that is due
        self._memory: mmap.mmap | None = None  # that came with its first bytes
        self._refused_until = 0.0

    def close(self) -> None:
        if self._peer:
            self._peer.close()
        self._peer, self._blocks, self._answer, self._memory = None, [], None, None

    def find(self, size: int) -> Block | None:
        """A block without users, or None if the frame must go through the socket."""
        if size < _LEAST_BYTES or not self._address.url.startswith("ipc://"):
            return None
        try:
            self._receive(0)
            if not self._free_block(size):
                self._ask(size)
        except (OSError, ValueError, TypeError, LookupError, msgpack.UnpackException):
            self.close()
        return self._free_block(size)

    def _free_block(self, size: int) -> Block | None:
        fitting = (each for each in self._blocks if not each.users and len(each.memory) >= size)
        return min(fitting, key=lambda each: len(each.memory), default=None)

    def _ask(self, size: int) -> None:
        if self._answer or time.monotonic() < self._refused_until:
            return
        if not any(each.users or len(each.memory) >= size for each in self._blocks):
            self.close()  # all are too small, and would hold the daemon's memory for nothing
        if len(self._blocks) < _MAX_BLOCKS:
            self._peer = self._peer or self._address.connect(_ANSWER_WAIT)
            arguments = {"token": self._token, "size": -(-size // _UNIT) * _UNIT}
            self._peer.sendall(
                b"".join(pack_call(1, "memory.open", arguments)), socket.MSG_NOSIGNAL
            )
            self._answer = msgpack.Unpacker(max_buffer_size=_MAX_ANSWER)
            self._receive(_ANSWER_WAIT)

    def _receive(self, wait: float) -> None:
        """Takes the answer that is due, or notices that the daemon has closed the connection."""
        while self._peer:
            self._peer.settimeout(wait)
            try:
                part, descriptors, _, _ = socket.recv_fds(self._peer, _MAX_ANSWER, 1)
            except (BlockingIOError, socket.timeout):
                return
            for descriptor in descriptors:
                with open(descriptor, "r+b", buffering=0):
                    self._memory = mmap.mmap(descriptor, 0)
            if not part or not self._answer:
                raise ConnectionResetError
            self._answer.feed(part)
            for _, _, _, result in self._answer:
                if result and self._memory:
                    self._blocks.append(Block(result["id"], self._memory))
                else:
                    self._refused_until = time.monotonic() + _REFUSAL_WAIT
                self._answer = self._memory = None
                return
