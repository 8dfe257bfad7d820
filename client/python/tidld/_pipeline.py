"""Frames in flight on one connection, whose results are taken as they finish or in order."""

from __future__ import annotations

import collections
import functools
import math
import selectors
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._errors import BusyError, Error, InvalidArgumentError, error_of, malformed
from ._frames import Frames, Source, encode, is_one_frame
from ._options import Options, Prepared, prepare
from ._records import Model
from ._results import Result, read_result
from ._session import TICK, Call, Session
from ._typed import read

if TYPE_CHECKING:
    from typing_extensions import Unpack

_MAX_DESCRIPTIONS = 64


@dataclass(eq=False)
class Pending:
    """One model's run on one frame."""

    call: Call
    tag: Any
    index: int = 0
    source: Source | None = None
    threshold: float | None = None
    part: int | None = None  # its position in a call for several models
    description: Call | None = None  # of the version that ran, for its labels

    def answer(self) -> dict[str, Any] | Error | None:
        whole = self.call.answer
        if self.part is None or not isinstance(whole, dict):
            return whole
        parts = whole.get("results")
        if not isinstance(parts, list) or len(parts) <= self.part:
            return malformed("it lacks a model's result")
        own = parts[self.part]
        if not isinstance(own, dict):
            return malformed("a model's result is no map")
        return error_of(own["error"]) if own.get("error") else own


class Pipeline:
    """Frames of any cameras and models over one connection, for one thread. See Client.pipeline."""

    def __init__(self, session: Session, descriptions: dict[str, Model]) -> None:
        self._session = session
        self._descriptions = descriptions  # by identity
        self._asked: dict[str, Call] = {}
        self._pending: collections.OrderedDict[Pending, None] = collections.OrderedDict()
        self._answered: dict[Pending, None] = {}  # those of them whose call has its answer
        self._count = 0
        self._selector: selectors.BaseSelector | None = None
        self._watched: tuple[Any, int] | None = None

    def __len__(self) -> int:
        """How many results are still to be taken."""
        return len(self._pending)

    def submit(
        self,
        model: str | Sequence[str],
        frame: Frames,
        *,
        tag: Any = None,
        **options: Unpack[Options],
    ) -> None:
        """Copies a frame and sends it on its way. With several models it is sent once, and each
        gives a result; `version` and `then` are the first one's."""
        self._submit(model, frame, prepare(options), tag, may_borrow=False)
        self._step(0)

    def take(self, timeout: float | None = 0) -> list[tuple[Any, Result | Error]]:
        """The tag and the result or error of each frame that has ended, after waiting up to
        `timeout` seconds for one. None waits as long as any is in flight."""
        end = math.inf if timeout is None else time.monotonic() + timeout
        self._step(0)
        while not (done := [each for each in self._answered if self._is_done(each)]):
            if not self._pending or time.monotonic() >= end:
                break
            self._step(min(end - time.monotonic(), TICK))
        if self._asked:  # a description that was just asked for must be on its way
            self._step(0)
        return [(each.tag, self._finish(each)) for each in done]

    def fileno(self) -> int:
        """For the program's own select or poll, on Linux and macOS. Call `take` when it is
        readable, and at least every quarter of a second."""
        self._selector = self._selector or selectors.DefaultSelector()
        self._watch()
        return self._selector.fileno()  # type: ignore[attr-defined,no-any-return]

    def _close(self) -> None:
        if self._selector:
            self._selector.close()

    def _watch(self) -> None:
        connection = self._session.connection if self._session.unanswered else None
        wanted = (connection.peer, connection.events) if connection else None
        if self._selector is None or wanted == self._watched:
            return
        if self._watched:
            self._selector.unregister(self._watched[0])
        if wanted:
            self._selector.register(*wanted)
        self._watched = wanted

    def _step(self, wait: float) -> None:
        self._session.step(wait)
        self._watch()

    def _submit(
        self,
        model: str | Sequence[str],
        frame: Frames,
        options: Prepared,
        tag: Any,
        may_borrow: bool,
    ) -> list[Pending]:
        names = [model] if isinstance(model, str) else list(model)
        if not names:
            raise InvalidArgumentError("name at least one model")
        encoded = encode(frame, options.layout, self._session.shared, may_borrow)
        runs = [options.of_model(name, is_first=i == 0) for i, name in enumerate(names)]
        started: list[Pending] = []
        # Out of shared memory each model gets its own call, so that a slow one holds no other up.
        for group in [[run] for run in runs] if encoded.block else [runs]:
            call = Call(block=encoded.block, priority=options.common.get("priority") or 0)
            call.retry_until = time.monotonic() + options.retry_seconds
            if options.common.get("latest"):
                call.stream = (options.common.get("camera"), group)
            chosen = group[0] if len(group) == 1 else {"models": group}
            self._session.submit("infer", {**chosen, **options.common, **encoded.arguments}, call)
            own = [
                Pending(call, tag, self._count, encoded.source, options.threshold, part)
                for part in (range(len(group)) if len(group) > 1 else [None])
            ]
            call.on_answer = functools.partial(self._answered.update, dict.fromkeys(own))
            self._pending.update(dict.fromkeys(own))
            started += own
        self._count += 1
        return started

    def _is_done(self, pending: Pending) -> bool:
        """A version is described once, before its first result is given."""
        answer = pending.answer()
        if not isinstance(answer, dict) or not isinstance(identity := answer.get("identity"), str):
            return answer is not None
        if pending.description is None and identity not in self._descriptions:
            if identity not in self._asked:
                arguments = {"name": answer.get("model"), "version": identity}
                self._asked[identity] = self._session.submit("model.get", arguments)
            pending.description = self._asked[identity]
        return pending.description is None or pending.description.answer is not None

    def _describe(self, pending: Pending, identity: Any) -> Model | None:
        """None if the version was deleted before it could be described."""
        if pending.description and self._asked.pop(identity, None):
            if len(self._descriptions) >= _MAX_DESCRIPTIONS:
                self._descriptions.clear()
            if isinstance(pending.description.answer, dict):
                self._descriptions[identity] = read(Model, pending.description.answer)
        return self._descriptions.get(identity) if isinstance(identity, str) else None

    def _finish(self, pending: Pending) -> Result | Error:
        del self._pending[pending]
        self._answered.pop(pending, None)
        answer = pending.answer()
        assert answer is not None
        if isinstance(answer, Error):
            if pending.source and pending.source.path and not pending.call.is_fatal:
                answer.args = (f"{pending.source.path!r}: {answer}",)
            return answer
        try:
            model = self._describe(pending, answer.get("identity"))
            return read_result(answer, pending.index, model, pending.source, pending.threshold)
        except Error as error:
            pending.call.is_fatal = True
            return error

    def _next(self) -> Result | Error:
        """Waits for the oldest. It raises if the fault is not the frame's own."""
        pending = next(iter(self._pending))
        while not self._is_done(pending):
            self._step(TICK)
        item = self._finish(pending)
        if isinstance(item, Error) and pending.call.is_fatal:
            raise item
        return item

    def _stream(
        self, model: str, frames: Iterable[Frames], options: Prepared, in_flight: int
    ) -> Generator[Result | Error, None, None]:
        """An item for each frame, in order. It raises only if the daemon or `frames` fails."""

        def is_ready() -> bool:
            return bool(self._pending) and self._is_done(next(iter(self._pending)))

        def has_room() -> bool:
            # A replaced frame takes no room, or a camera would wait for the one that runs.
            taken = self._session.unanswered if options.common.get("latest") else len(self)
            return taken < in_flight and not self._session.sending

        failures: list[Exception] = []
        for frame in _until_failure(frames, failures):
            try:
                self._submit(model, frame, options, None, may_borrow=False)
            except Error as error:
                self._pending[Pending(Call(answer=error), None)] = None
                self._count += 1
            # The source may block, as a camera does, so first hand over whatever has come.
            self._step(0)
            while is_ready() or not has_room():
                if is_ready():
                    yield self._next()
                else:
                    self._step(TICK)
        while self._pending:
            yield self._next()
        if failures:  # the frames before it have still had their results
            raise failures[0]


def _until_failure(frames: Iterable[Frames], failures: list[Exception]) -> Iterator[Frames]:
    try:
        yield from frames
    except Exception as failure:
        failures.append(failure)


def check_stream(frames: object, in_flight: int | None) -> None:
    if is_one_frame(frames):
        raise InvalidArgumentError(
            "stream() takes many frames, such as tidld.pictures(folder); give one to infer()"
        )
    if in_flight is not None and in_flight < 1:
        raise InvalidArgumentError(f"in_flight is {in_flight} and must be at least 1")


def is_yielded(item: Result | Error, options: Options, return_errors: bool) -> bool:
    """Raises a frame's error, unless it is wanted or a live camera has just skipped the frame."""
    if return_errors or not isinstance(item, Error):
        return True
    if options.get("latest") and isinstance(item, BusyError):
        return False
    raise item
