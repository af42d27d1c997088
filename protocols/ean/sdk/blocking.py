"""The same calls without `await`. A thread runs the loop, so connections stay alive between calls."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterator
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from fieldhand.protocols.ean.sdk.client import AsyncClient
from fieldhand.protocols.ean.sdk.results import Event
from fieldhand.protocols.ean.sdk.subscription import AsyncSubscription
from fieldhand.protocols.ean.sdk.transport import Access

P = ParamSpec("P")
T = TypeVar("T")
_Method = Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]]


class _LoopThread:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="fieldhand-sdk", daemon=True)
        self._thread.start()
        self.running = True

    def run(self, call: Coroutine[Any, Any, T]) -> T:
        if not self.running:
            call.close()
            raise RuntimeError("the client is closed")
        future = asyncio.run_coroutine_threadsafe(call, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C

    def stop(self) -> None:
        """Calls that other threads have in flight end first, since nothing else would wake them."""
        self.running = False
        asyncio.run_coroutine_threadsafe(_end_other_tasks(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


async def _end_other_tasks() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)


class Subscription:
    def __init__(self, inner: AsyncSubscription, thread: _LoopThread) -> None:
        self._inner, self._thread = inner, thread

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Event]:
        return iter(self.get, None)

    @property
    def connected(self) -> bool:
        return self._inner.connected

    def get(self, timeout: float | None = None) -> Event | None:
        return self._thread.run(self._inner.get(timeout)) if self._thread.running else None

    def close(self) -> None:
        if self._thread.running:
            self._thread.run(self._inner.close())


def _blocking(method: _Method[P, T]) -> Callable[Concatenate["Client", P], T]:
    @wraps(method)
    def call(client: "Client", /, *arguments: P.args, **options: P.kwargs) -> T:
        return client._thread.run(method(client._inner, *arguments, **options))

    return call


def _subscribing(method: _Method[P, AsyncSubscription]) -> Callable[Concatenate["Client", P], Subscription]:
    @wraps(method)
    def call(client: "Client", /, *arguments: P.args, **options: P.kwargs) -> Subscription:
        return Subscription(_blocking(method)(client, *arguments, **options), client._thread)

    return call


class Client:
    """`AsyncClient` for code that blocks. Several threads may share one."""

    def __init__(self, url: str, *, target: str | None = None, **access: Unpack[Access]) -> None:
        self._inner = AsyncClient(url, target=target, **access)
        self._thread = _LoopThread()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._thread.running:
            self._thread.run(self._inner.close())
            self._thread.stop()

    discover = _blocking(AsyncClient.discover)
    describe = _blocking(AsyncClient.describe)
    invoke = _blocking(AsyncClient.invoke)
    status = _blocking(AsyncClient.status)
    read = _blocking(AsyncClient.read)
    write = _blocking(AsyncClient.write)
    subscribe = _subscribing(AsyncClient.subscribe)
