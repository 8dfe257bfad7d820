"""The client for asyncio."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Coroutine, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from ._client import Client
from ._errors import Error
from ._frames import Frames
from ._options import Options, prepare
from ._pipeline import Pipeline, check_stream, is_yielded
from ._results import Result
from ._session import TICK, Session

if TYPE_CHECKING:
    from typing_extensions import Concatenate, ParamSpec, Unpack

    Arguments = ParamSpec("Arguments")

Returned = TypeVar("Returned")


def _in_thread(
    method: Callable[Concatenate[Client, Arguments], Returned],
) -> Callable[Concatenate[AsyncClient, Arguments], Coroutine[Any, Any, Returned]]:
    async def run(
        self: AsyncClient, /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Returned:
        return await asyncio.to_thread(method, self._client, *args, **kwargs)

    run.__name__, run.__doc__ = method.__name__, method.__doc__
    return run


class AsyncClient:
    """Client's methods as coroutines, with its arguments. It belongs to one event loop.

    All frames share one connection and need no thread. The other calls, which are rare and read
    files, run on the loop's executor.
    """

    def __init__(self, url: str | None = None, **settings: Any) -> None:
        self._client = Client(url, **settings)
        self._session = Session(self._client._settings)
        self._pipeline = Pipeline(self._session, self._client._descriptions)
        self._driver: asyncio.Task[None] | None = None
        self._wake: asyncio.Event | None = None

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Cancels the frames in flight. A later call connects again."""
        if self._driver:
            self._driver.cancel()
            await asyncio.wait([self._driver])
        for pending in self._pipeline._pending:
            pending.tag.cancel()
        self._pipeline._close()
        self._session.close()
        self._client.close()
        self._session = Session(self._client._settings)
        self._pipeline = Pipeline(self._session, self._client._descriptions)

    call = _in_thread(Client.call)
    ping = _in_thread(Client.ping)
    info = _in_thread(Client.info)
    load = _in_thread(Client.load)
    models = _in_thread(Client.models)
    model = _in_thread(Client.model)
    activate = _in_thread(Client.activate)
    rollback = _in_thread(Client.rollback)
    shadow = _in_thread(Client.shadow)
    unload = _in_thread(Client.unload)
    delete = _in_thread(Client.delete)
    stats = _in_thread(Client.stats)

    async def infer(self, model: str, frame: Frames, **options: Unpack[Options]) -> Result:
        """As Client.infer. Any number may run at once."""
        return (await self.infer_all([model], frame, **options))[0]

    async def infer_all(
        self, models: Sequence[str], frame: Frames, **options: Unpack[Options]
    ) -> list[Result]:
        """As Client.infer_all."""
        results = []
        for item in await asyncio.gather(*self._submit(models, frame, options)):
            if isinstance(item, Error):
                raise item
            results.append(item)
        return results

    async def stream(
        self,
        model: str,
        frames: Iterable[Frames] | AsyncIterable[Frames],
        *,
        in_flight: int | None = None,
        return_errors: bool = False,
        **options: Unpack[Options],
    ) -> AsyncGenerator[Result | Error, None]:
        """As Client.stream. Results also arrive while an asynchronous source waits."""
        check_stream(frames, in_flight)
        room = asyncio.Semaphore(
            in_flight or await asyncio.to_thread(self._client._usual_in_flight)
        )
        queue: asyncio.Queue[asyncio.Future[Result | Error] | None] = asyncio.Queue()
        is_live = options.get("latest")

        async def feed() -> None:
            try:
                async for frame in _each(frames):
                    future = self._start(model, frame, options)
                    if is_live:  # a replaced frame takes no room, though its turn has not come
                        future.add_done_callback(lambda _: room.release())
                    queue.put_nowait(future)
                    await room.acquire()
            finally:
                queue.put_nowait(None)

        await room.acquire()
        feeder = asyncio.ensure_future(feed())
        try:
            index = 0
            while future := await queue.get():
                item = await future
                if isinstance(item, Result):
                    object.__setattr__(item, "index", index)
                index += 1
                if not is_live:
                    room.release()
                if is_yielded(item, options, return_errors):
                    yield item
            await feeder
        finally:
            feeder.cancel()

    def _start(self, model: str, frame: Frames, options: Options) -> asyncio.Future[Result | Error]:
        try:
            return self._submit([model], frame, options)[0]
        except Error as error:
            failed: asyncio.Future[Result | Error] = asyncio.get_running_loop().create_future()
            failed.set_result(error)
            return failed

    def _submit(
        self, models: Sequence[str], frame: Frames, options: Options
    ) -> list[asyncio.Future[Result | Error]]:
        loop = asyncio.get_running_loop()
        started = self._pipeline._submit(models, frame, prepare(options), None, may_borrow=False)
        for pending in started:
            pending.tag = loop.create_future()
        if self._wake and self._driver and not self._driver.done():
            self._wake.set()
        else:
            self._wake = asyncio.Event()
            self._driver = loop.create_task(self._drive(self._wake))
        return [pending.tag for pending in started]

    async def _drive(self, wake: asyncio.Event) -> None:
        loop, descriptor = asyncio.get_running_loop(), self._pipeline.fileno()
        loop.add_reader(descriptor, wake.set)
        try:
            while True:
                wake.clear()
                if self._session.unanswered and not (
                    self._session.connection or self._session.pause
                ):
                    await asyncio.to_thread(self._session.connect)
                for future, item in self._pipeline.take():
                    if not future.done():
                        future.set_result(item)
                if not self._pipeline:
                    return
                timer = loop.call_later(self._session.pause or TICK, wake.set)
                await wake.wait()
                timer.cancel()
        finally:
            loop.remove_reader(descriptor)


async def _each(frames: Iterable[Frames] | AsyncIterable[Frames]) -> AsyncGenerator[Frames, None]:
    if isinstance(frames, AsyncIterable):
        async for frame in frames:
            yield frame
    else:
        for frame in frames:
            yield frame
