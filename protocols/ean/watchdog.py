"""Tells a dead link from a slow one.

A fixed timeout cannot: on a slow link an answer waits behind all that was sent before it, and each new
connection would send the same again. So the link is dead only when nothing at all has come for longer than
the next thing to be answered could take to cross.
"""

import asyncio
from collections.abc import Callable
from typing import Protocol

MOST_SILENT_SECONDS = 4
PING_EVERY = 10
# What even a bad cellular link manages, in bytes a second.
SLOWEST_LINK = 2000


class Watched(Protocol):
    def progress(self) -> object:
        """Differs from its last value if anything has come from the broker."""

    def bytes_before_answer(self) -> int | None:
        """How much must reach the broker before it owes its next answer. None if none is awaited."""

    def ping(self) -> object: ...


class Watchdog:
    """Counts its own ticks, so that a pause of this process is not held against the broker."""

    def __init__(self, link: Watched, lost: "asyncio.Future[str]", give_up: Callable[[], None]) -> None:
        self._link = link
        self._lost = lost
        self._give_up = give_up
        self._progress: object = None
        self._ticks = self._silent = 0

    def tick(self) -> None:
        """The first call starts it, and it runs until the connection is lost."""
        if self._lost.done():
            return
        self._ticks += 1
        if self._ticks % PING_EVERY == 0:
            self._link.ping()
        before, self._progress = self._progress, self._link.progress()
        owed = self._link.bytes_before_answer()
        self._silent = 0 if owed is None or self._progress != before else self._silent + 1
        if self._silent > MOST_SILENT_SECONDS + (owed or 0) / SLOWEST_LINK:
            self._give_up()
        asyncio.get_running_loop().call_later(1, self.tick)
