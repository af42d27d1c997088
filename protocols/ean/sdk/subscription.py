"""A stream of events that outlives its connections, and tells of every gap with an event of its own."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from fieldhand.protocols.ean.event_filter import is_wanted
from fieldhand.protocols.ean.sdk.errors import CannotConnect, NoReply
from fieldhand.protocols.ean.sdk.results import Event
from fieldhand.protocols.ean.sdk.transport import EVERY_AGENT, Transport, random_id

FIRST_RETRY, LONGEST_RETRY = 0.1, 2.0
# These pass every filter.
NOTICES = ("stream.lost", "stream.resumed", "events.lost", "agent.offline")


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def notice(event_type: str, agent_id: str = "", **metadata: object) -> Event:
    return Event(event_type, random_id(), agent_id, now_ms(), "warning", metadata=metadata)


class AsyncSubscription:
    def __init__(self, transport: Transport, target: str | None, wanted: dict[str, str], buffer: int) -> None:
        self._target, self._wanted = target, wanted
        self._unread: deque[Event] = deque(maxlen=buffer)
        self._lost = 0
        self._news = asyncio.Event()
        # False from `stream.lost` until `stream.resumed`, and once it has ended.
        self.connected = False
        self._following = asyncio.create_task(self._follow(transport))
        self._following.add_done_callback(lambda _: self._news.set())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if event := await self.get():
            return event
        raise StopAsyncIteration

    async def get(self, timeout: float | None = None) -> Event | None:
        """None if the time is up or the subscription is closed. Raises `Refused` if it cannot resume."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._until(lambda: bool(self._lost or self._unread))
        if self._lost:
            count, self._lost = self._lost, 0
            return notice("events.lost", count=count)
        return self._unread.popleft() if self._unread else None

    async def close(self) -> None:
        self._following.cancel()
        await asyncio.gather(self._following, return_exceptions=True)

    async def opened(self) -> None:
        await self._until(lambda: self.connected or bool(self._unread))

    def when_ended(self, callback: Callable[[Self], None]) -> None:
        self._following.add_done_callback(lambda _: callback(self))

    async def _until(self, ready: Callable[[], bool]) -> None:
        while not (ready() or self._following.cancelled()):
            if self._following.done():
                self._following.result()
            self._news.clear()
            await self._news.wait()

    async def _follow(self, transport: Transport) -> None:
        resuming, pause = False, FIRST_RETRY
        while True:
            try:
                async with transport.stream(self._target, self._wanted, self._add) as until_lost:
                    if resuming:
                        self._add(notice("stream.resumed"))
                    self.connected, resuming, pause = True, True, FIRST_RETRY
                    self._news.set()
                    try:
                        self._add(notice("stream.lost", reason=await until_lost()))
                    finally:
                        self.connected = False
            except (CannotConnect, NoReply):
                if not resuming:
                    raise
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_RETRY)

    def _add(self, event: Event | None) -> None:
        if event is None:
            self._lost += 1
        elif self._passes(event):
            self._lost += len(self._unread) == self._unread.maxlen
            self._unread.append(event)
        self._news.set()

    def _passes(self, event: Event) -> bool:
        if event.event_type in NOTICES:
            return self._target in (None, EVERY_AGENT) or event.agent_id in ("", self._target)
        return is_wanted(event, **self._wanted)
