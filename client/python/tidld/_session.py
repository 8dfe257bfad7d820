"""Gets calls answered: connects, sends again after a break or a `busy`, and keeps the time."""

from __future__ import annotations

import heapq
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ._address import Address
from ._connection import Connection, Request, pack_call
from ._errors import (
    BusyError,
    DeadlineExceededError,
    Error,
    UnavailableError,
    error_of,
    malformed,
    replaced,
)
from ._shared import Block, SharedMemory

_MAX_BREAKS = 4  # so that a call that kills the daemon is not sent for ever
_FIRST_PAUSE, _LONGEST_PAUSE, _CONNECT_PAUSE = 0.002, 0.1, 0.05
TICK = 0.25  # the longest wait in one step


@dataclass(frozen=True)
class Settings:
    address: Address
    token: str | None
    timeout: float
    connect_timeout: float
    max_reply_bytes: int


@dataclass(eq=False)
class Call:
    request: Request = ()
    answer: dict[str, Any] | Error | None = None
    is_fatal: bool = False  # the error is the connection's, and not this call's
    retry_until: float = math.inf  # when a `busy` becomes final
    refusal: Error | None = None  # the latest that it was sent again after
    place: int = 0  # in the line of unsent calls
    order: int = 0  # of its sending; 0 while it is unsent
    on_answer: Callable[[], None] | None = None

    # Of a frame.
    priority: int = 0
    stream: object = None  # of a live camera's: only the newest with this key need be sent
    is_replaced: bool = False
    block: Block | None = None  # the shared memory that `request` names
    by_socket: Request = ()  # the same request with the bytes

    def result(self) -> dict[str, Any]:
        if isinstance(self.answer, Error):
            raise self.answer
        assert self.answer is not None
        return self.answer


def _refusals(answer: dict[str, Any] | Error) -> list[Error]:
    """The call's error, or those of its models."""
    if isinstance(answer, Error):
        return [answer]
    parts = answer.get("results")
    parts = parts if isinstance(parts, list) else []
    return [error_of(each["error"]) for each in parts if isinstance(each, dict) and "error" in each]


class Session:
    """Serves one thread. It makes progress only inside `step`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.shared = SharedMemory(settings.address, settings.token)
        self.connection: Connection | None = None
        self._calls: dict[int, Call] = {}  # the unanswered, oldest first
        self._sent: dict[int, Call] = {}  # those of them that are with the daemon
        self._line: list[tuple[int, int, int]] = []  # a heap of the others
        self._number = self._submissions = self._sendings = self._acknowledged = 0
        self._window = math.inf  # how many of them the daemon has room for
        self._pause = _FIRST_PAUSE
        self._resume_at = 0.0
        self._breaks = 0
        self._connect_until: float | None = None
        self._connect_fault = ""
        self._silence = 0.0  # seconds without an answer, but for long gaps between steps
        self._stepped_at = 0.0
        self._interrupted = False  # an exception left the connection in an unknown state

    @property
    def unanswered(self) -> int:
        return len(self._calls)

    @property
    def sending(self) -> bool:
        return self.connection is not None and self.connection.sending

    @property
    def reusable(self) -> bool:
        return not (self._calls or self.sending or self._interrupted)

    @property
    def pause(self) -> float:
        """Seconds until it may send or connect again."""
        return max(self._resume_at - time.monotonic(), 0)

    def close(self) -> None:
        """The daemon may still read an unanswered frame, so its memory is never used again."""
        if self.connection:
            self.connection.close()
        self.connection = None
        self.shared.close()

    def submit(self, method: str, arguments: dict[str, Any], call: Call | None = None) -> Call:
        """With `call.block`, the arguments' `input` has its bytes there."""
        call = call or Call()
        self._number = number = self._number % 0xFFFFFFFF + 1
        # The daemon wants to see the token before it takes much else.
        arguments = {"token": self.settings.token, **arguments}
        call.request = pack_call(number, method, arguments)
        if call.block:
            given = dict(arguments["input"])
            given["memory"] = {"id": call.block.id, "offset": 0, "size": len(given.pop("data"))}
            call.by_socket = call.request
            call.request = pack_call(number, method, {**arguments, "input": given})
            call.block.users += 1
        self._submissions = call.place = self._submissions + 1
        if call.stream is not None:
            self._replace_older(call)
        if not self._calls:
            self._silence, self._stepped_at = 0, time.monotonic()
        self._calls[number] = call
        self._unsend(number, call)
        return call

    def ask(self, method: str, arguments: dict[str, Any]) -> dict[str, Any]:
        call = self.submit(method, arguments)
        while call.answer is None:
            self.step(TICK)
        return call.result()

    def step(self, wait: float) -> None:
        """Does what can be done, waiting up to `wait` seconds for the daemon."""
        if not self._calls:
            return
        self._interrupted = True
        wait = min(wait, self.pause or wait, max(self.settings.timeout - self._silence, 0))
        if self.connection is None and not self.pause:
            self.connect()
            wait = 0
        try:
            if self.connection:
                self._exchange(self.connection, wait)
            else:
                time.sleep(wait)
        except OSError as fault:
            self._start_over(fault)
        except Error as error:
            self._fail_all(error)
        self._check_timeout(wait)
        self._interrupted = False

    def connect(self) -> None:
        """One try. It blocks only while a host is silent."""
        address, now = self.settings.address, time.monotonic()
        limit = min(self.settings.connect_timeout, self.settings.timeout)
        self._connect_until = self._connect_until or now + limit
        try:
            peer = address.connect(min(max(self._connect_until - now, 0.25), 3600))
            self.connection = Connection(peer, self.settings.max_reply_bytes)
            self._connect_until = None
        except PermissionError:
            self._connect_fault = (
                f"permission denied for {address.url}; join the group that owns the socket, or "
                "run as the daemon's user"
            )
            self._connect_until = now
        except OSError as fault:
            self._connect_fault = (
                f"cannot connect to {address.url}: {fault.strerror or fault}; check that tidld runs"
            )
            self._resume_at = time.monotonic() + _CONNECT_PAUSE

    def _check_timeout(self, waited: float) -> None:
        now = time.monotonic()
        self._silence += min(now - self._stepped_at, waited + 2 * TICK)
        self._stepped_at = now
        if self._connect_until is not None:
            if now >= self._connect_until:
                self._fail_all(UnavailableError(self._connect_fault))
        elif self._calls and self._silence >= self.settings.timeout:
            self._fail_all(
                next(iter(self._calls.values())).refusal
                or DeadlineExceededError(
                    f"{self.settings.address.url} did not answer within {self.settings.timeout:g} "
                    "s; raise the Client's timeout if it needs longer"
                )
            )

    def _finish(self, number: int, answer: dict[str, Any] | Error) -> None:
        call = self._calls.pop(number)
        self._sent.pop(number, None)
        if call.block:
            call.block.users -= 1
        call.answer, call.request, call.by_socket, call.block = answer, (), (), None
        if call.on_answer:
            call.on_answer()
            call.on_answer = None

    def _fail_all(self, error: Error) -> None:
        """Closing makes the daemon drop what still waits, and no late answer can be mistaken."""
        self.close()
        for number, call in list(self._calls.items()):
            call.is_fatal = True
            self._finish(number, error)
        self._line, self._breaks, self._connect_until, self._resume_at = [], 0, None, 0

    def _unsend(self, number: int, call: Call) -> None:
        call.order = 0
        self._sent.pop(number, None)
        if call.is_replaced:
            self._finish(number, replaced())
        else:
            heapq.heappush(self._line, (-call.priority, call.place, number))

    def _replace_older(self, newer: Call) -> None:
        """It takes an unsent frame's place, or the last camera would never get a turn."""
        for number, older in list(self._calls.items()):
            if older.stream == newer.stream:
                older.is_replaced, older.request, older.by_socket = True, (), ()
                if not older.order:
                    newer.place = older.place
                    self._line = [entry for entry in self._line if entry[2] != number]
                    heapq.heapify(self._line)
                    self._unsend(number, older)

    def _exchange(self, connection: Connection, wait: float) -> None:
        self._send(connection)
        for number, answer in connection.exchange(wait):
            if number == 0 and connection.pings:
                self._acknowledged = connection.pings.popleft()
                continue
            if not (call := self._sent.get(number)):
                raise answer if isinstance(answer, Error) else malformed("no call has its id")
            self._breaks = 0
            if not any(self._retry(number, call, each) for each in _refusals(answer)):
                self._finish(number, answer)
                self._window += 1 / self._window
                self._pause, self._silence = _FIRST_PAUSE, 0
        self._send(connection)

    def _send(self, connection: Connection) -> None:
        """Hands over one call at a time, so that a newer frame can still replace the others.

        A call that names shared memory is tiny, so a stalled daemon's socket would take thousands
        and each would pin a frame. A camera's next one waits until a ping shows that it was read.
        """
        held_back = []
        while self._line and len(self._sent) + 1 <= self._window:
            if connection.sending or self.pause:
                break
            entry = _, _, number = heapq.heappop(self._line)
            call = self._calls[number]
            is_pinned = call.block is not None and call.stream is not None
            if is_pinned and any(
                other.stream == call.stream and other.order > self._acknowledged
                for other in self._sent.values()
            ):
                held_back.append(entry)
                continue
            self._sendings = call.order = self._sendings + 1
            self._sent[number] = call
            connection.send(call.request)
            if is_pinned:
                connection.ping(call.order)
        for entry in held_back:
            heapq.heappush(self._line, entry)

    def _retry(self, number: int, call: Call, refusal: Error) -> bool:
        if refusal.reason == "unknown_memory" and call.block:
            call.block.users -= 1
            # The block may be used again at once, so the bytes are copied out of it.
            call.request, call.by_socket = tuple(map(bytes, call.by_socket)), ()
            call.block = None
            self._unsend(number, call)
            return True
        is_busy = isinstance(refusal, BusyError) and time.monotonic() < call.retry_until
        if not is_busy and refusal.reason != "stopping":
            return False
        call.refusal = refusal
        self._unsend(number, call)
        self._window = max(len(self._sent), 1)
        if not self._sent:  # others fill the daemon, so no answer will signal room
            self._resume_at = time.monotonic() + self._pause
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        return True

    def _start_over(self, fault: OSError) -> None:
        self.close()
        for number, call in list(self._sent.items()):
            self._unsend(number, call)
        self._breaks += 1
        # A proxy accepts connections even while its daemon restarts.
        pause = (self._breaks - 1) * self.settings.connect_timeout / 3
        self._resume_at = max(self._resume_at, time.monotonic() + pause)
        if self._breaks >= _MAX_BREAKS:
            self._fail_all(
                UnavailableError(
                    f"lost {self.settings.address.url} {_MAX_BREAKS} times without an answer "
                    f"({fault.strerror or fault}); look at the daemon's log"
                )
            )
