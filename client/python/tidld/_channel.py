"""Gets calls answered: connects, sends again after a break or a `busy`, and keeps the time."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ._address import Address
from ._connection import Connection, pack_call
from ._errors import BusyError, DeadlineExceededError, Error, UnavailableError, malformed

_MAX_BREAKS = 4  # so that a call that kills the daemon is not sent for ever
_STOPPING = "the daemon is stopping"  # the one wording that the protocol fixes
_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 0.1


@dataclass(frozen=True)
class Settings:
    address: Address
    token: str | None
    timeout: float
    connect_timeout: float
    max_reply_bytes: int


@dataclass
class Call:
    request: bytes = b""
    outcome: dict[str, Any] | Error | None = None
    retry_until: float = math.inf  # when a `busy` becomes final
    sent: bool = False
    refusal: Error | None = None  # the latest that it was sent again after

    def result(self) -> dict[str, Any]:
        if isinstance(self.outcome, Error):
            raise self.outcome
        assert self.outcome is not None
        return self.outcome


class Channel:
    """Serves one thread. It makes progress only inside `run_until` and `poll`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._connection: Connection | None = None
        self._calls: dict[int, Call] = {}  # the unanswered, oldest first
        self._number = 0
        self._window = math.inf  # how many of them the daemon has room for
        self._pause = _FIRST_PAUSE
        self._resume_at = 0.0
        self._breaks = 0
        self._interrupted = False  # an exception left the connection in an unknown state

    @property
    def unanswered(self) -> int:
        return len(self._calls)

    @property
    def sending(self) -> bool:
        return self._connection is not None and self._connection.sending

    @property
    def reusable(self) -> bool:
        return not (self._calls or self.sending or self._interrupted)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def submit(self, method: str, arguments: dict[str, Any], patience: float = math.inf) -> Call:
        """Copies the arguments. `patience` bounds the seconds spent on a busy daemon."""
        self._number = self._number % 0xFFFFFFFF + 1
        # The daemon wants to see the token before it takes much else.
        request = pack_call(self._number, method, {"token": self._settings.token, **arguments})
        self._calls[self._number] = Call(request, retry_until=time.monotonic() + patience)
        return self._calls[self._number]

    def ask(self, method: str, arguments: dict[str, Any]) -> dict[str, Any]:
        call = self.submit(method, arguments)
        self.run_until(lambda: call.outcome is not None)
        return call.result()

    def poll(self) -> None:
        """Does what can be done without waiting for an answer."""
        if self._calls:
            self._step(time.monotonic() + self._settings.timeout, patience=0)

    def run_until(self, done: Callable[[], bool]) -> None:
        """After an exception, the channel is good only for closing."""
        give_up_at = time.monotonic() + self._settings.timeout
        while not done():
            remaining = give_up_at - time.monotonic()
            if remaining <= 0:
                raise self._timed_out()
            self._step(give_up_at, min(remaining, 3600))

    def _timed_out(self) -> Error:
        refusal = next((call.refusal for call in self._calls.values()), None)
        return refusal or DeadlineExceededError(
            f"{self._settings.address.url} did not answer within {self._settings.timeout:g} s; "
            "raise the Client's timeout if it needs longer"
        )

    def _step(self, give_up_at: float, patience: float) -> None:
        pause = self._resume_at - time.monotonic()
        if pause > 0:
            patience = min(patience, pause)
        if self._connection is None:
            if pause > 0:
                time.sleep(patience)
                return
            self._connection = self._connect(give_up_at)
            patience = 0  # some of it is spent
        if pause <= 0:
            self._send(self._connection)
        self._interrupted = True
        try:
            self._take_answers(self._connection, patience)
        except OSError as fault:
            self._start_over(fault)
        self._interrupted = False

    def _connect(self, give_up_at: float) -> Connection:
        address = self._settings.address
        give_up_at = min(give_up_at, time.monotonic() + self._settings.connect_timeout)
        while True:
            try:
                peer = address.connect(min(max(give_up_at - time.monotonic(), 0.25), 3600))
                return Connection(peer, self._settings.max_reply_bytes)
            except OSError as fault:
                if isinstance(fault, PermissionError) or time.monotonic() >= give_up_at:
                    raise UnavailableError(
                        f"cannot connect to {address.url}: {fault.strerror or fault}; "
                        "check that tidld runs and that this user may reach it there"
                    ) from None
            time.sleep(0.05)

    def _send(self, connection: Connection) -> None:
        room = self._window - sum(call.sent for call in self._calls.values())
        for call in self._calls.values():
            if not call.sent and room >= 1:
                connection.send(call.request)
                call.sent = True
                room -= 1

    def _take_answers(self, connection: Connection, patience: float) -> None:
        for number, outcome in connection.exchange(patience):
            call = self._calls.get(number)
            if call is None or not call.sent:
                raise outcome if isinstance(outcome, Error) else malformed("no call has its id")
            self._breaks = 0
            if _passes(outcome, call):
                self._back_off(call, outcome)
                continue
            call.outcome, call.request = outcome, b""
            del self._calls[number]
            self._window += 1 / self._window
            self._pause = _FIRST_PAUSE

    def _back_off(self, call: Call, refusal: Error) -> None:
        call.sent, call.refusal = False, refusal
        accepted = sum(other.sent for other in self._calls.values())
        self._window = max(accepted, 1)
        if not accepted:  # others fill the daemon, so no answer will signal room
            self._resume_at = time.monotonic() + self._pause
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def _start_over(self, fault: OSError) -> None:
        self.close()
        for call in self._calls.values():
            call.sent = False
        self._breaks += 1
        if self._breaks >= _MAX_BREAKS:
            raise UnavailableError(
                f"lost {self._settings.address.url} {_MAX_BREAKS} times without an answer "
                f"({fault.strerror or fault}); look at the daemon's log"
            ) from None
        # A proxy accepts connections even while its daemon restarts.
        pause = (self._breaks - 1) * self._settings.connect_timeout / 3
        self._resume_at = max(self._resume_at, time.monotonic() + pause)


def _passes(outcome: object, call: Call) -> bool:
    """Whether a refusal is worth another try."""
    if isinstance(outcome, UnavailableError):
        return str(outcome).startswith(_STOPPING)
    return isinstance(outcome, BusyError) and time.monotonic() < call.retry_until
