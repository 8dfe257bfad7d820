"""The client: a method for each of the daemon's."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import os
import weakref
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, overload

from ._address import DEFAULT_URL, Address
from ._channel import Channel, Settings
from ._errors import BusyError, Error, InvalidArgumentError, NotFoundError
from ._files import Content
from ._frames import Format, Frame
from ._package import open_model
from ._reading import read
from ._records import Info, LayerRange, Listing, Model, Stats, Versions
from ._results import Answer, Result
from ._stream import Stream

_MAX_DESCRIPTIONS = 64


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
        self._idle: list[Channel] = []
        self._process = os.getpid()
        self._descriptions: dict[tuple[str, int, str], Model] = {}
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
        with self._channel() as channel:
            return channel.ask(method, arguments)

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
        range: Literal["stored", "frame"] = "stored",
        groups: str | Sequence[LayerRange] | None = None,
        activate: bool = True,
    ) -> Model:
        """Adds a version to `name`, from a package's folder or from a net.bin and its `param`.

        `labels` and the keys of `meta` replace the package's. `groups` is "auto", a text such as
        "1-11:eve,12-14:dsp", or ranges. The same files and options give the same version again.
        """
        if isinstance(labels, (str, os.PathLike)):
            raise InvalidArgumentError("labels is a list of names, such as a file's splitlines()")
        net, weights, own_meta = open_model(model, param)
        merged = {**own_meta, **(meta or {}), **({} if labels is None else {"labels": [*labels]})}
        result = self.call(
            "model.load",
            name=name,
            range=range,
            groups=_groups_argument(groups),
            activate=activate,
            meta=merged or None,
            net=net,
            param=weights,
        )
        return read(Model, result)

    def models(self) -> list[Versions]:
        """Every name and its versions."""
        return list(read(Listing, self.call("model.list")).models)

    def model(self, name: str, version: int | None = None) -> Model:
        """Describes a version: by default the active one, or the newest if none is active."""
        return read(Model, self.call("model.get", name=name, version=version))

    def activate(self, name: str, version: int) -> Versions:
        """Serves that version. Frames in flight finish on the one they began with."""
        return read(Versions, self.call("model.activate", name=name, version=version))

    def rollback(self, name: str) -> Versions:
        """Serves the version before the present one, or before an unload."""
        with self._channel() as channel:
            # Naming the versions makes it safe to send again after a lost answer.
            listed = read(Listing, channel.ask("model.list", {})).models
            now = next((each for each in listed if each.name == name), None)
            if now and now.active is None and now.previous is not None:
                result = channel.ask("model.activate", {"name": name, "version": now.previous})
            else:
                result = channel.ask("model.rollback", {"name": name, "from": now and now.active})
        return read(Versions, result)

    def unload(self, name: str) -> Versions:
        """Serves nothing under the name and frees its memory. The versions stay listed."""
        return read(Versions, self.call("model.unload", name=name))

    def delete(self, name: str, version: int) -> Versions:
        """Removes a version that is not active."""
        return read(Versions, self.call("model.delete", name=name, version=version))

    def stats(
        self, model: str, version: int | None = None, *, reset: bool = False, timeline: bool = False
    ) -> Stats:
        """Times by layer, group and core. `reset` starts counting again after answering."""
        result = self.call("stats", model=model, version=version, reset=reset, timeline=timeline)
        return read(Stats, result)

    def infer(
        self,
        model: str,
        frame: Frame,
        *,
        format: Format | None = None,
        size: tuple[int, int] | None = None,
        version: int | None = None,
        deadline_ms: int | None = None,
        trace: bool | Sequence[int] = False,
        core: int | None = None,
    ) -> Result:
        """Runs a picture's path or bytes, or an array.

        An array of (height, width, 3) is RGB unless `format` is "bgr", one of (height, width) is
        grey, and one of (channels, height, width) is the network's own input. A camera's bytes need
        `format` and `size`, as (width, height). `trace` is True, or the indexes of layers.
        """
        (result,) = self.stream(
            model,
            [frame],
            format=format,
            size=size,
            version=version,
            deadline_ms=deadline_ms,
            trace=trace,
            core=core,
            in_flight=1,
        )
        return result

    @overload
    def stream(
        self,
        model: str,
        frames: Iterable[Frame],
        *,
        format: Format | None = ...,
        size: tuple[int, int] | None = ...,
        version: int | None = ...,
        deadline_ms: int | None = ...,
        trace: bool | Sequence[int] = ...,
        core: int | None = ...,
        in_flight: int | None = ...,
        latest: bool = ...,
        return_errors: Literal[False] = ...,
    ) -> Generator[Result, None, None]: ...

    @overload
    def stream(
        self,
        model: str,
        frames: Iterable[Frame],
        *,
        format: Format | None = ...,
        size: tuple[int, int] | None = ...,
        version: int | None = ...,
        deadline_ms: int | None = ...,
        trace: bool | Sequence[int] = ...,
        core: int | None = ...,
        in_flight: int | None = ...,
        latest: bool = ...,
        return_errors: bool,
    ) -> Generator[Result | Error, None, None]: ...

    def stream(
        self,
        model: str,
        frames: Iterable[Frame],
        *,
        format: Format | None = None,
        size: tuple[int, int] | None = None,
        version: int | None = None,
        deadline_ms: int | None = None,
        trace: bool | Sequence[int] = False,
        core: int | None = None,
        in_flight: int | None = None,
        latest: bool = False,
        return_errors: bool = False,
    ) -> Generator[Result | Error, None, None]:
        """Runs frames as `infer` does, `in_flight` at a time, and yields their results in order.

        By default two frames are in flight for each core. A frame that fails raises at its turn,
        or with `return_errors` yields its Error. With `latest`, a frame that still waits gives way
        to the next, and is left out unless `return_errors` is set.
        """
        if isinstance(frames, (str, os.PathLike, bytes)):
            raise InvalidArgumentError("stream() takes many frames, such as tidld.pictures(folder)")
        if in_flight is not None and in_flight < 1:
            raise InvalidArgumentError(f"in_flight is {in_flight} and must be at least 1")
        arguments = {
            "model": model,
            "version": version,
            "deadline_ms": deadline_ms,
            "trace": [*trace] if isinstance(trace, Iterable) else trace or None,
            "core": core,
            "latest": latest or None,
        }
        with self._channel() as channel:
            in_flight = in_flight or 2 * max(len(read(Info, channel.ask("info", {})).cores), 1)
            stream = Stream(channel, self._describe, arguments, format, size)
            for item in stream.run(frames, in_flight):
                if return_errors or not isinstance(item, Error):
                    yield item
                elif not (latest and isinstance(item, BusyError)):
                    raise item

    @contextlib.contextmanager
    def _channel(self) -> Iterator[Channel]:
        if self._process != os.getpid():  # after a fork, the connections are the parent's
            self.close()
            self._process = os.getpid()
        try:
            channel = self._idle.pop()
        except IndexError:
            channel = Channel(self._settings)
        try:
            yield channel
        finally:
            # Closing makes the daemon drop what still waits, and no late answer can be mistaken.
            if channel.reusable:
                self._idle.append(channel)
            else:
                channel.close()

    def _describe(self, channel: Channel, answer: Answer) -> Model | None:
        """The version that ran, for its labels. It is asked for once."""
        key = (answer.model, answer.version, answer.digest)
        if known := self._descriptions.get(key):
            return known
        try:
            asked = channel.ask("model.get", {"name": answer.model, "version": answer.version})
        except NotFoundError:
            return None
        model = read(Model, asked)
        if model.digest != answer.digest:
            return None
        if len(self._descriptions) >= _MAX_DESCRIPTIONS:
            self._descriptions.clear()
        self._descriptions[key] = model
        return model


def _close_all(channels: list[Channel]) -> None:
    with contextlib.suppress(IndexError):
        while True:
            channels.pop().close()


def _groups_argument(groups: str | Sequence[LayerRange] | None) -> object:
    if groups is None or isinstance(groups, str):
        return groups
    return [dataclasses.asdict(each) if isinstance(each, LayerRange) else each for each in groups]
