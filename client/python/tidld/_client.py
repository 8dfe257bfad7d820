"""The client: a method for each of the daemon's."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import os
import secrets
import weakref
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

from ._address import DEFAULT_URL, Address
from ._errors import DeadlineExceededError, Error, InvalidArgumentError, UnavailableError
from ._files import Content
from ._frames import Frames
from ._options import Options, prepare
from ._package import open_model
from ._pipeline import Pipeline, check_stream, is_yielded
from ._records import Info, LayerRange, Listing, Model, Stats, Versions
from ._results import Result
from ._session import Session, Settings
from ._typed import read

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Client:
    """Talks to one daemon. Threads may share it: each call or stream borrows its own connection.

    `url` and `token` default to $TIDLD_SERVER and $TIDLD_TOKEN. `timeout` is the wait for each
    answer, in seconds or None for no limit. `connect_timeout` is the wait for a daemon that is not
    there yet or is restarting. Nothing is opened before the first call.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        timeout: float | None = 60,
        connect_timeout: float = 5,
        max_reply_bytes: int = 256 << 20,
    ) -> None:
        if not ((timeout is None or timeout > 0) and connect_timeout >= 0 and max_reply_bytes > 0):
            raise InvalidArgumentError("timeouts and max_reply_bytes must be positive")
        self._settings = Settings(
            Address(os.environ.get("TIDLD_SERVER") or DEFAULT_URL if url is None else url),
            (os.environ.get("TIDLD_TOKEN") if token is None else token) or None,
            math.inf if timeout is None else timeout,
            connect_timeout,
            max_reply_bytes,
        )
        self._idle: list[Session] = []
        self._process = os.getpid()
        self._descriptions: dict[str, Model] = {}
        self._unanswered_rollbacks: dict[str, tuple[int | None, int]] = {}  # from and to
        weakref.finalize(self, _close_all, self._idle)

    @property
    def url(self) -> str:
        return self._settings.address.url

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connections that are not in use. A later call opens a new one."""
        _close_all(self._idle)

    def call(self, method: str, /, **arguments: Any) -> dict[str, Any]:
        """Any method of the protocol, with its result as it came."""
        with self._session() as session:
            return session.ask(method, arguments)

    def ping(self) -> None:
        """Returns if the daemon answers. It needs no token."""
        self.call("ping")

    def info(self) -> Info:
        """The daemon's backend, cores and limits."""
        return read(Info, self.call("info"))

    def load(
        self,
        name: str,
        model: Content,
        param: Content | None = None,
        *,
        labels: Sequence[str] | None = None,
        meta: Mapping[str, Any] | None = None,
        range: Literal["auto", "stored", "frame"] = "auto",
        groups: str | Sequence[LayerRange] | None = None,
        activate: bool = True,
        shadow: bool | float = False,
        force: bool = False,
    ) -> Model:
        """Adds a version to `name`, from a package's folder or from a net.bin and its `param`.

        `labels` and the keys of `meta` replace the package's. `groups` is "auto", a text such as
        "1-11:eve,12-14:dsp", or ranges. The same files and options give the same version again.
        With `shadow` it answers nobody, and runs on all or that share of the live frames. `force`
        lets it replace a version that gives another kind of result.
        """
        if isinstance(labels, (str, os.PathLike)):
            raise InvalidArgumentError("labels is a list of names, such as a file's splitlines()")
        changes = {**(meta or {}), **({} if labels is None else {"labels": [*labels]})}
        result = self._change(
            "load",
            name=name,
            range=range,
            groups=_groups_argument(groups),
            activate=None if activate else False,
            shadow=shadow or None,
            force=force or None,
            **open_model(model, param, changes),
        )
        return read(Model, result)

    def models(self) -> list[Versions]:
        """Every name and its versions."""
        return list(read(Listing, self.call("model.list")).models)

    def model(self, name: str, version: int | str | None = None) -> Model:
        """Describes a version: by default the active one, or the newest if none is active."""
        return read(Model, self.call("model.get", name=name, version=version))

    def activate(self, name: str, version: int | str, *, force: bool = False) -> Versions:
        """Serves that version, given by number or identity. Frames in flight keep theirs."""
        return read(Versions, self._change("activate", name=name, version=version, force=force))

    def rollback(self, name: str) -> Versions:
        """Serves the version before the present one, or before an unload.

        A rollback that got no answer may have happened, so the next one completes it instead of
        undoing it.
        """
        now = next((each for each in self.models() if each.name == name), None)
        noted = self._unanswered_rollbacks.pop(name, None)
        if now and now.active and noted in ((now.previous, now.active), (None, now.active)):
            return now
        try:
            if now and now.previous and not now.active:
                result = self._change("activate", name=name, version=now.previous)
            else:
                result = self._change("rollback", name=name, **{"from": now and now.active})
        except (DeadlineExceededError, UnavailableError, KeyboardInterrupt) as fault:
            if now and now.previous:
                self._unanswered_rollbacks[name] = (now.active, now.previous)
                way_out = f"to be sure, activate version {now.previous}"
                fault.args = (f"{fault}. The rollback may have happened; {way_out}",)
            raise
        return read(Versions, result)

    def shadow(self, name: str, version: int | str | None, share: float | None = None) -> Versions:
        """Runs that version beside the active one, for `stats` to compare. None ends it."""
        return read(Versions, self._change("shadow", name=name, version=version, share=share))

    def unload(self, name: str) -> Versions:
        """Serves nothing under the name and frees its memory. The versions stay listed."""
        return read(Versions, self._change("unload", name=name))

    def delete(self, name: str, version: int | str) -> Versions:
        """Removes a version that is not active."""
        return read(Versions, self._change("delete", name=name, version=version))

    def stats(
        self, model: str, version: int | None = None, *, reset: bool = False, timeline: bool = False
    ) -> Stats:
        """Times by layer, group and core. `reset` starts counting again after answering."""
        result = self.call("stats", model=model, version=version, reset=reset, timeline=timeline)
        return read(Stats, result)

    def infer(self, model: str, frame: Frames, **options: Unpack[Options]) -> Result:
        """Runs a picture's path or bytes, an array, a PIL image or a torch tensor; or a dict of
        them by the names of the model's inputs.

        An array of (height, width, 3) is RGB unless `format` is "bgr", one of (height, width) is
        grey, and one of (channels, height, width) is the network's own input. A camera's bytes need
        `format` and `size`, as (width, height). `trace` is True, or the indexes of layers.
        """
        return self.infer_all([model], frame, **options)[0]

    def infer_all(
        self, models: Sequence[str], frame: Frames, **options: Unpack[Options]
    ) -> list[Result]:
        """Sends a frame once, and gives each model's result."""
        with self.pipeline() as pipeline:
            pipeline._submit(models, frame, prepare(options), None, may_borrow=True)
            items = [pipeline._next() for _ in range(len(pipeline))]
        for item in items:
            if isinstance(item, Error):
                raise item
        return [item for item in items if isinstance(item, Result)]

    @overload
    def stream(
        self,
        model: str,
        frames: Iterable[Frames],
        *,
        in_flight: int | None = ...,
        return_errors: Literal[False] = ...,
        **options: Unpack[Options],
    ) -> Generator[Result, None, None]: ...

    @overload
    def stream(
        self,
        model: str,
        frames: Iterable[Frames],
        *,
        in_flight: int | None = ...,
        return_errors: bool,
        **options: Unpack[Options],
    ) -> Generator[Result | Error, None, None]: ...

    def stream(
        self,
        model: str,
        frames: Iterable[Frames],
        *,
        in_flight: int | None = None,
        return_errors: bool = False,
        **options: Unpack[Options],
    ) -> Generator[Result | Error, None, None]:
        """Runs frames as `infer` does, `in_flight` at a time, and yields their results in order.

        By default two frames are in flight for each core. A frame that fails raises at its turn,
        or with `return_errors` yields its Error. With `latest`, a frame that still waits gives way
        to the next, and is left out unless `return_errors` is set.
        """
        check_stream(frames, in_flight)
        in_flight = in_flight or self._usual_in_flight()
        with self.pipeline() as pipeline:
            for item in pipeline._stream(model, frames, prepare(options), in_flight):
                if is_yielded(item, options, return_errors):
                    yield item

    @contextlib.contextmanager
    def pipeline(self) -> Iterator[Pipeline]:
        """For several cameras in one thread: `submit` frames, and `take` results as they finish."""
        with self._session() as session:
            pipeline = Pipeline(session, self._descriptions)
            try:
                yield pipeline
            finally:
                pipeline._close()

    def _usual_in_flight(self) -> int:
        return 2 * max(len(self.info().cores), 1)

    def _change(self, action: str, /, **arguments: Any) -> dict[str, Any]:
        """The id makes it take effect once, however often it is sent again."""
        result = self.call(f"model.{action}", change_id=secrets.token_hex(16), **arguments)
        if action in ("activate", "unload"):
            self._unanswered_rollbacks.pop(arguments["name"], None)
        return result

    @contextlib.contextmanager
    def _session(self) -> Iterator[Session]:
        if self._process != os.getpid():  # after a fork, the connections are the parent's
            self.close()
            self._process = os.getpid()
        try:
            session = self._idle.pop()
        except IndexError:
            session = Session(self._settings)
        try:
            yield session
        finally:
            # Closing makes the daemon drop what still waits, and no late answer can be mistaken.
            if session.reusable:
                self._idle.append(session)
            else:
                session.close()


def _close_all(sessions: list[Session]) -> None:
    with contextlib.suppress(IndexError):
        while True:
            sessions.pop().close()


def _groups_argument(groups: str | Sequence[LayerRange] | None) -> object:
    if groups is None or isinstance(groups, str):
        return groups
    return [dataclasses.asdict(each) if isinstance(each, LayerRange) else each for each in groups]
