"""An uplink's messages, kept in order until the broker has acknowledged them.

They are published from memory. Only what is still unacknowledged after half a second goes to disk, so a
healthy gateway writes nothing.
"""

import asyncio
import logging
from collections import deque
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from fieldhand.actors.kernel.actor import Later
from fieldhand.actors.kernel.blocking import BlockingActor
from fieldhand.actors.kernel.message import Message, Priority, Request
from fieldhand.actors.storage.spool import Spool
from fieldhand.actors.storage.store import StorageError
from fieldhand.protocols.ean.broker import Outgoing

log = logging.getLogger(__name__)

SPILL_AFTER = 0.5
BATCH_BYTES = 64 << 10
# For when the disk is full or slow.
MOST_MEMORY_BYTES = 16 << 20
FREE_SPACE_RESERVE = 32 << 20
DISK_RETRY_AFTER = 5.0
RATE_WINDOW = 60.0
LOSS_SHOWN_FOR = 600.0
_MESSAGE_OVERHEAD = 200
_FULL = "it is full, and the oldest messages are being dropped"


class Add(Message, gc=False):
    message: Outgoing

    def weight(self) -> int:
        return _MESSAGE_OVERHEAD + len(self.message.payload)


class Taken(NamedTuple):
    number: int
    messages: list[Outgoing]
    is_last: bool


class Take(Request[Taken]):
    """The first batch whose number is above `after`, as soon as there is one. It stays in the outbox."""

    # Behind the messages that are waiting to be added, so that they leave in one batch.
    lane = Priority.BULK
    after: int


class Confirm(Message):
    lane = Priority.COMMAND
    up_to: int
    # Messages that the broker would not take for their size.
    refused: int = 0


class Resize(Message):
    lane = Priority.COMMAND
    capacity: int


class OutboxStatus(Struct):
    messages: int
    disk_bytes: int
    memory_bytes: int
    capacity_bytes: int
    fill_percent: float
    # Until the oldest would be dropped, if nothing were sent. Null while nothing is coming in.
    hours_left: float | None
    sent: int
    dropped: int
    error: str


class DescribeOutbox(Request[OutboxStatus]):
    lane = Priority.BULK


OutboxMessage = Add | Take | Confirm | Resize | DescribeOutbox


class _Batch:
    __slots__ = ("born", "count", "disk", "key", "memory", "messages", "number")

    def __init__(self, born: float, key: int = 0, count: int = 0, disk: int = 0) -> None:
        self.born = born
        # Its place in this run's queue, and its place on disk once it is there.
        self.number = 0
        self.key = key
        self.count = count
        self.disk = disk
        self.memory = 0
        self.messages: list[Outgoing] = []


class Outbox(BlockingActor[OutboxMessage]):
    def __init__(self, folder: Path, capacity: int) -> None:
        super().__init__()
        self._spool = Spool(folder)
        self._capacity = capacity
        self._time = asyncio.get_running_loop().time
        self._batches: deque[_Batch] = deque()
        self._unstored: dict[_Batch, None] = {}
        self._filling: _Batch | None = None
        self._to_remove: dict[int, int] = {}
        self._last_number = 0
        self._arrived = asyncio.Event()
        self._untidy = asyncio.Event()
        self._spilling = asyncio.Lock()
        self._disk = self._memory = self._sent = self._dropped = 0
        self._error = ""
        # A loss is over at once, but stays on show for a while.
        self._trouble, self._troubled_until = "", 0.0
        # None until the disk has been read.
        self._last_key: int | None = None
        # For the estimate of hours left: bytes added since two marks in time, and how well they compress.
        self._added = 0
        self._marks = [(self._time(), 0)] * 2
        self._compression = 0.3

    async def start(self) -> None:
        await self._spill()
        self.spawn(self._keep_disk())

    async def receive(self, message: OutboxMessage) -> Any:
        if type(message) is Add:
            return self._add(message.message)
        match message:
            case Take():
                return Later(self._take(message.after))
            case Confirm():
                self._dropped += message.refused
                self._sent -= message.refused
                while self._batches and self._batches[0].number <= message.up_to:
                    self._sent += self._remove(self._batches[0])
            case Resize():
                self._capacity = message.capacity
                self._untidy.set()
            case DescribeOutbox():
                return self._status()
        return None

    async def finish(self) -> None:
        await self._spill()

    async def close(self) -> None:
        await self.blocking(self._spool.close)
        await super().close()

    def _add(self, message: Outgoing) -> None:
        if (batch := self._filling) is None or batch.memory >= BATCH_BYTES:
            self._filling = batch = _Batch(self._time())
            self._last_number = batch.number = self._last_number + 1
            self._unstored[batch] = None
            self._batches.append(batch)
            self._arrived.set()
            self._untidy.set()
            while self._memory > MOST_MEMORY_BYTES:
                self._drop(next(iter(self._unstored)), _FULL)
        size = _MESSAGE_OVERHEAD + len(message.payload)
        batch.messages.append(message)
        batch.count += 1
        batch.memory += size
        self._memory += size
        self._added += size

    async def _take(self, after: int) -> Taken:
        while True:
            batch = next((batch for batch in self._batches if batch.number > after), None)
            if batch is None:
                self._arrived.clear()
                await self._arrived.wait()
                continue
            if batch is self._filling:
                self._filling = None
            try:
                if batch.messages:
                    return Taken(batch.number, batch.messages, batch.number == self._last_number)
                if stored := await self.blocking(self._spool.load, batch.key):
                    return Taken(batch.number, stored, batch.number == self._last_number)
            except StorageError as error:
                self._complain(error)
                await asyncio.sleep(DISK_RETRY_AFTER)
                continue
            if batch in self._batches:
                self._drop(batch, self._spool.damage)

    def _remove(self, batch: _Batch) -> int:
        self._batches.remove(batch)
        if batch is self._filling:
            self._filling = None
        if batch in self._unstored:
            del self._unstored[batch]
            self._memory -= batch.memory
        else:
            self._disk -= batch.disk
            self._to_remove[batch.key] = batch.disk
            self._untidy.set()
        return batch.count

    async def _keep_disk(self) -> None:
        while True:
            await self._untidy.wait()
            self._untidy.clear()
            oldest = next(iter(self._unstored), None)
            await asyncio.sleep((oldest.born if oldest else self._time()) + SPILL_AFTER - self._time())
            overdue = oldest in self._unstored
            if not await self._spill(store=overdue):
                await asyncio.sleep(DISK_RETRY_AFTER)
            if self._unstored:
                self._untidy.set()
            if self._time() - self._marks[1][0] > RATE_WINDOW:
                self._marks = [self._marks[1], (self._time(), self._added)]

    async def _spill(self, *, store: bool = True) -> bool:
        async with self._spilling:
            try:
                if self._last_key is None:
                    await self._restore()
                if (
                    self._unstored
                    and store
                    and await self.blocking(self._spool.free_bytes) < FREE_SPACE_RESERVE
                ):
                    if not self._disk:
                        raise StorageError(f"the disk of {self._spool.folder} is nearly full")
                    self._evict(down_to=self._disk - self._memory)
                await self._write(list(self._unstored) if store else [])
                self._evict(down_to=self._capacity)
            except (StorageError, OSError) as error:
                self._complain(error)
                return False
            return True

    async def _restore(self) -> None:
        """Puts what an earlier run left before everything else, even if the disk has only now come back."""
        index = await self.blocking(self._spool.index)
        if self._spool.damage:
            self._note_loss(self._spool.damage)
        self._last_key, self._disk = max(index, default=0), sum(disk for _, disk in index.values())
        self._batches.extendleft(_Batch(0, key, *sizes) for key, sizes in reversed(index.items()))
        for batch in self._batches:
            self._last_number = batch.number = self._last_number + 1
        self._arrived.set()

    async def _write(self, batches: list[_Batch]) -> None:
        if not (batches or self._to_remove):
            return
        if batches:
            self._filling = None
        for batch in batches:
            self._last_key = batch.key = batch.key or (self._last_key or 0) + 1
        removals = dict(self._to_remove)
        sizes = await self.blocking(
            self._spool.update, {batch.key: batch.messages for batch in batches}, removals
        )
        self._error = ""
        for key in removals:
            del self._to_remove[key]
        for batch in batches:
            batch.disk = sizes[batch.key]
            self._compression += 0.1 * (batch.disk / batch.memory - self._compression)
            if batch in self._unstored:
                del self._unstored[batch]
                self._memory -= batch.memory
                self._disk += batch.disk
                batch.messages = []
            else:  # acknowledged while it was being written
                self._to_remove[batch.key] = batch.disk
                self._untidy.set()

    def _evict(self, down_to: int) -> None:
        while self._disk > max(down_to, 0):
            self._drop(self._batches[0], _FULL)

    def _drop(self, batch: _Batch, why: str) -> None:
        self._dropped += self._remove(batch)
        self._note_loss(why)

    def _note_loss(self, why: str) -> None:
        self._trouble, self._troubled_until = why, self._time() + LOSS_SHOWN_FOR

    def _complain(self, error: Exception) -> None:
        if not self._error:
            log.error("an outbox keeps to memory: %s", error)
        self._error = str(error)

    def _status(self) -> OutboxStatus:
        since, added_then = self._marks[0]
        trouble = self._trouble if self._time() < self._troubled_until else ""
        rate = (self._added - added_then) / max(self._time() - since, 1)
        if self._error:
            seconds_left = max(MOST_MEMORY_BYTES - self._memory, 0) / rate if rate else None
        else:
            seconds_left = max(self._capacity - self._disk, 0) / (rate * self._compression) if rate else None
        return OutboxStatus(
            messages=sum(batch.count for batch in self._batches),
            disk_bytes=self._disk,
            memory_bytes=self._memory,
            capacity_bytes=self._capacity,
            fill_percent=round(100 * self._disk / self._capacity, 1),
            hours_left=None if seconds_left is None else round(seconds_left / 3600, 2),
            sent=self._sent,
            dropped=self._dropped,
            error=self._error or trouble,
        )
