"""An uplink's messages, kept in order until the broker has acknowledged them.

They are published from memory. Only what is still unacknowledged after half a second goes to disk, so a
healthy gateway writes nothing.
"""

import asyncio
import logging
import time
from collections import deque
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from fieldhand.actors.kernel.actor import Later
from fieldhand.actors.kernel.blocking import BlockingActor
from fieldhand.actors.kernel.message import Message, Priority, Request
from fieldhand.actors.storage.spool import Spool, Stored
from fieldhand.actors.storage.store import StorageError
from fieldhand.protocols.ean.broker import Outgoing

log = logging.getLogger(__name__)

SPILL_AFTER = 0.5
BATCH_BYTES = 64 << 10
# For when the disk is full or slow.
MOST_MEMORY_BYTES = 16 << 20
FREE_SPACE_RESERVE = 32 << 20
DISK_RETRY_AFTER = 5.0
# What is on a disk that cannot be read holds up everything newer, but only for so long.
UNREADABLE_FOR = 60.0
# Not at once, or a link that is merely slow would have the files made and deleted for every message.
DELETE_FILES_AFTER = 10.0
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


class Refused(Message):
    """The broker will never take so many of the messages, which are confirmed along with the others."""

    lane = Priority.COMMAND
    count: int
    reason: str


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


OutboxMessage = Add | Take | Confirm | Refused | Resize | DescribeOutbox


class _Batch:
    __slots__ = ("born", "count", "memory", "messages", "number", "stored")

    def __init__(self, born: float, stored: Stored | None = None) -> None:
        self.born = born
        # Its place in this run's queue, and its place on disk from the moment that a write is tried.
        self.number = 0
        self.stored = stored
        self.count = stored.messages if stored else 0
        self.memory = 0
        self.messages: list[Outgoing] = []


class Outbox(BlockingActor[OutboxMessage]):
    """Its queue is the batches on disk, followed by those in memory."""

    def __init__(self, folder: Path, capacity: int) -> None:
        super().__init__()
        self._spool = Spool(folder)
        self._capacity = capacity
        self._time = asyncio.get_running_loop().time
        self._batches: deque[_Batch] = deque()
        self._unstored: dict[_Batch, None] = {}
        self._filling: _Batch | None = None
        self._to_remove: list[Stored] = []
        # Above every number of a crashed predecessor, whose confirmations may still come.
        self._last_number = self._taken_up_to = time.monotonic_ns()
        self._arrived = asyncio.Event()
        self._untidy = asyncio.Event()
        self._spilling = asyncio.Lock()
        self._disk = self._memory = self._sent = self._dropped = 0
        # Counted as dropped already, though their batch is still in the queue.
        self._written_off = 0
        self._error = ""
        # A loss is over at once, but stays on show for a while.
        self._trouble, self._troubled_until = "", 0.0
        self._is_restored = False
        self._last_key = 0
        # Its size when the free space ran down to the reserve, and which it keeps until there is more.
        self._disk_at_reserve = 0
        # None while there are no files.
        self._written_at: float | None = None
        # For the estimate of hours left: bytes added since two marks in time, how well they compress, and
        # the free space beyond the reserve.
        self._added = 0
        self._marks = [(self._time(), 0)] * 2
        self._compression, self._recently_written = 0.3, 0.0
        self._room, self._room_known_at = 0, float("-inf")

    async def start(self) -> None:
        await self._spill()
        self._untidy.set()
        self.spawn(self._keep_disk())

    async def receive(self, message: OutboxMessage) -> Any:
        if type(message) is Add:
            return self._add(message.message)
        match message:
            case Take():
                return Later(self._take(message.after))
            case Confirm():
                while self._batches and self._batches[0].number <= message.up_to:
                    self._sent += self._remove(self._batches[0])
            case Refused():
                count = min(message.count, self._waiting())
                self._written_off += count
                self._dropped += count
                self._note_loss(message.reason)
            case Resize():
                self._capacity = message.capacity
                self._untidy.set()
            case DescribeOutbox():
                return self._status()
        return None

    async def close(self) -> None:
        """After a crash too. This is the one write that may use the reserve."""
        try:
            if not await self._spill(reserve=0) and self._unstored:
                log.error("%d messages are lost: %s", sum(b.count for b in self._unstored), self._error)
        finally:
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
            if (number := batch.number) > self._taken_up_to:
                self._taken_up_to = number
            if messages := batch.messages or await self._load(batch):
                return Taken(number, messages, number == self._last_number)

    async def _load(self, batch: _Batch) -> list[Outgoing]:
        """As much of it as can be read. The rest is counted as dropped."""
        give_up_at = self._time() + UNREADABLE_FOR
        while batch.stored and batch in self._batches:
            try:
                messages = await self.blocking(self._spool.load, batch.stored)
            except StorageError as error:
                self._complain(error)
                while self._disk and self._time() >= give_up_at:
                    self._drop(self._batches[0], f"what it had stored could not be read: {error}")
                await asyncio.sleep(DISK_RETRY_AFTER)
                continue
            if batch not in self._batches:
                break
            if (lost := batch.count - len(messages)) > 0:
                batch.count -= lost
                self._dropped += lost
                self._note_loss(f"{self._spool.folder} is damaged, and some of its messages are lost")
            if not messages:
                self._remove(batch)
            return messages
        return []

    def _remove(self, batch: _Batch) -> int:
        """Returns how many of its messages are still to be counted."""
        self._batches.remove(batch)
        if batch is self._filling:
            self._filling = None
        if batch in self._unstored:
            del self._unstored[batch]
            self._memory -= batch.memory
        if batch.stored:
            self._disk -= batch.stored.size
            self._to_remove.append(batch.stored)
            self._untidy.set()
        if not self._written_off:
            return batch.count
        counted = min(self._written_off, batch.count)
        self._written_off -= counted
        return batch.count - counted

    async def _keep_disk(self) -> None:
        while True:
            await self._untidy.wait()
            self._untidy.clear()
            oldest = next(iter(self._unstored), None)
            await asyncio.sleep((oldest.born if oldest else self._time()) + SPILL_AFTER - self._time())
            if not await self._spill(store=oldest in self._unstored):
                await asyncio.sleep(DISK_RETRY_AFTER)
            has_spent_files = self._written_at is not None and not self._disk
            if self._unstored or self._to_remove or self._error or has_spent_files:
                self._untidy.set()

    async def _spill(self, *, store: bool = True, reserve: int = FREE_SPACE_RESERVE) -> bool:
        async with self._spilling:
            try:
                if not self._is_restored:
                    await self._restore()
                await self._delete_spent_files()
                must_write = bool(self._error or (store and self._unstored))
                if must_write or self._time() > self._room_known_at + RATE_WINDOW:
                    self._room = await self.blocking(self._spool.free_bytes) - reserve
                    self._room_known_at = self._time()
                fits = not must_write or self._make_room()
                if (must_write and fits) or self._to_remove:
                    await self._write(list(self._unstored) if store and fits else [])
                self._evict(down_to=self._capacity)
                if not fits:
                    raise StorageError(f"the disk of {self._spool.folder} is nearly full")
            except StorageError as error:
                self._complain(error)
                return False
            finally:
                if damage := self._spool.take_damage():
                    self._note_loss(damage)
            self._error = ""
            return True

    async def _restore(self) -> None:
        """Puts what an earlier run left before everything else, even if the disk has only now come back."""
        found = await self.blocking(self._spool.index)
        self._is_restored = True
        if found is not None:
            self._written_at = self._time()
        if found:
            self._last_key, self._disk = found[-1].last, sum(stored.size for stored in found)
            self._batches.extendleft(_Batch(0, stored) for stored in reversed(found))
            for batch in self._batches:
                self._last_number = batch.number = self._last_number + 1
            self._arrived.set()

    async def _delete_spent_files(self) -> None:
        """Only this gives back every byte, and it works on a full disk, where LevelDB cannot delete."""
        if self._disk or self._written_at is None or self._time() < self._written_at + DELETE_FILES_AFTER:
            return
        await self.blocking(self._spool.clear)
        self._written_at = None
        self._to_remove.clear()

    def _make_room(self) -> bool:
        """At the reserve the oldest make way for the newest, unless memory would hold more than the disk."""
        needed = round(self._memory * self._compression)
        if self._room > needed:
            self._disk_at_reserve = 0
            return True
        if self._disk < MOST_MEMORY_BYTES * self._compression:
            self._disk_at_reserve = 0
            return False
        self._disk_at_reserve = self._disk_at_reserve or self._disk
        self._evict(down_to=self._disk_at_reserve - needed)
        return True

    async def _write(self, batches: list[_Batch]) -> None:
        records = {}
        for batch in batches:
            self._filling = None
            if not batch.stored:  # a write that fails may still have reached the disk
                self._last_key += 1
                batch.stored = Stored(self._last_key, self._last_key, batch.count, 0)
            records[batch.stored.first] = batch.messages
        removals = list(self._to_remove)
        self._written_at = self._written_at or self._time()
        written = await self.blocking(self._spool.update, records, removals, self._capacity // 8)
        self._written_at = self._time()
        del self._to_remove[: len(removals)]
        for batch, stored in zip(batches, written, strict=True):
            self._recently_written = 0.95 * self._recently_written + batch.memory
            self._compression += (stored.size - self._compression * batch.memory) / self._recently_written
            if batch in self._unstored:  # else it has left the queue meanwhile
                del self._unstored[batch]
                self._memory -= batch.memory
                self._disk += stored.size
                batch.stored, batch.messages = stored, []
                self._join_to_previous(batch, stored)

    def _join_to_previous(self, batch: _Batch, stored: Stored) -> None:
        """Or a trickle through weeks of outage would fill memory with one small batch for each write."""
        at = len(self._batches) - len(self._unstored) - 2
        if at < 0 or (previous := self._batches[at]).number <= self._taken_up_to:
            return
        if previous.stored and (joined := previous.stored.joined(stored)):
            batch.stored, batch.count = joined, joined.messages
            del self._batches[at]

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
        self._untidy.set()

    def _waiting(self) -> int:
        return sum(batch.count for batch in self._batches) - self._written_off

    def _hours_left(self) -> float | None:
        if self._time() - self._marks[1][0] > RATE_WINDOW:
            self._marks = [self._marks[1], (self._time(), self._added)]
        since, added_then = self._marks[0]
        if not (rate := (self._added - added_then) / max(self._time() - since, 1)):
            return None
        if self._error or (self._room <= 0 and not self._disk):
            left: float = MOST_MEMORY_BYTES - self._memory
        else:
            left = min(self._capacity - self._disk, self._room) / self._compression
        return round(max(left, 0) / rate / 3600, 2)

    def _status(self) -> OutboxStatus:
        return OutboxStatus(
            messages=self._waiting(),
            disk_bytes=self._disk,
            memory_bytes=self._memory,
            capacity_bytes=self._capacity,
            fill_percent=round(100 * self._disk / self._capacity, 1),
            hours_left=self._hours_left(),
            sent=self._sent,
            dropped=self._dropped,
            error=self._error or (self._trouble if self._time() < self._troubled_until else ""),
        )
