"""Keeps several frames in flight on one channel, and gives their results in order."""

from __future__ import annotations

import collections
import math
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import Any

from ._channel import Call, Channel
from ._errors import Error
from ._frames import Frame, Origin, encode
from ._reading import read
from ._records import Model
from ._results import Answer, Result, unpack


@dataclass(frozen=True)
class Stream:
    channel: Channel
    describe: Callable[[Channel, Answer], Model | None]
    arguments: dict[str, Any]  # of `infer`, without the input
    format: str | None
    size: tuple[int, int] | None

    def run(self, frames: Iterable[Frame], in_flight: int) -> Generator[Result | Error, None, None]:
        """Yields one item for each frame. It raises only if the daemon or `frames` fails."""
        pending: collections.deque[tuple[int, Origin, Call]] = collections.deque()

        def ready() -> bool:
            return bool(pending) and pending[0][2].outcome is not None

        def has_room() -> bool:
            # A replaced frame takes no room, or a camera would wait for the one that runs.
            taken = self.channel.unanswered if self.arguments.get("latest") else len(pending)
            return taken < in_flight and not self.channel.sending

        failure = None
        source = enumerate(frames)
        while True:
            try:
                index, frame = next(source)
            except Exception as stop:  # the frames before it still get their results
                failure = None if isinstance(stop, StopIteration) else stop
                break
            pending.append((index, *self._submit(frame)))
            # The source may block, as a camera does, so first hand over whatever has come.
            self.channel.poll()
            while ready() or not has_room():
                self.channel.run_until(lambda: ready() or has_room())
                if ready():
                    yield self._finish(*pending.popleft())
        while pending:
            self.channel.run_until(ready)
            yield self._finish(*pending.popleft())
        if failure:
            raise failure

    def _submit(self, frame: Frame) -> tuple[Origin, Call]:
        deadline_ms = self.arguments.get("deadline_ms") or math.inf
        patience = 0 if self.arguments.get("latest") else deadline_ms / 1000
        try:
            given = encode(frame, self.format, self.size)
            call = self.channel.submit("infer", {**self.arguments, "input": given}, patience)
        except Error as error:
            return Origin(), Call(outcome=error)
        return Origin.of(frame, given["format"]), call

    def _finish(self, index: int, origin: Origin, call: Call) -> Result | Error:
        if isinstance(call.outcome, Error):
            if origin.path:
                call.outcome.args = (f"{origin.path!r}: {call.outcome}",)
            return call.outcome
        answer = read(Answer, call.outcome)
        outputs, trace = tuple(map(unpack, answer.outputs)), tuple(map(unpack, answer.trace))
        model = self.describe(self.channel, answer)
        try:
            if model:
                origin.check(model)
        except Error as error:
            return error
        return Result(
            index,
            answer.model,
            answer.version,
            answer.digest,
            outputs,
            trace,
            answer.timing,
            answer.picture,
            model,
        )
