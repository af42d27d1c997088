"""The ledger: for each change, its intent before it is made and its result after. Both are synced."""

import asyncio
import logging
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec import Struct, msgpack

from fieldhand.actors.kernel.actor import Later, T
from fieldhand.actors.kernel.blocking import BlockingActor
from fieldhand.actors.kernel.message import Message, Request
from fieldhand.actors.storage.store import LAST_NUMBER, Damaged, Store, number_of, numbered

log = logging.getLogger(__name__)

FORMAT = 1
MOST_BYTES = 64 << 20
# Refusals are capped apart, so that someone with no rights cannot push real records out.
MOST_REFUSAL_BYTES = 2 << 20
# Further refusals are not kept while this many records wait for a slow disk.
MOST_WAITING = 1024

# Keys: a record by its number, a refusal by its number, a record's number by its invoke id, the numbers of
# records with no result yet, and the bytes that each kind of record takes.
_RECORD, _REFUSAL, _BY_ID, _OPEN, _SIZE = b"r", b"x", b"i", b"o", b"s"


class Entry(Struct):
    invoke_id: str
    time_ms: int
    caller: str
    caller_kind: str
    capability: str
    # Both are JSON. There is no response until the change has ended.
    arguments: bytes
    response: bytes | None = None
    number: int = 0
    # Of the arguments as they came, if some are withheld above.
    digest: bytes = b""


class Record(Request[int]):
    """Stores a new entry, or the same one again with its response. Replies with its number."""

    entry: Entry


class RecordRefusal(Message):
    """Bulk, so that a flood of them takes no room from real records."""

    entry: Entry


class Find(Request[Entry | None]):
    invoke_id: str


class Unfinished(Request[list[Entry]]):
    pass


class Latest(Request[list[Entry]]):
    """Newest first."""

    limit: int
    before: int | None = None


LedgerMessage = Record | RecordRefusal | Find | Unfinished | Latest
_decode = msgpack.Decoder(Entry).decode
_Changes = dict[bytes, bytes | None]


class Ledger(BlockingActor[LedgerMessage]):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._book: _Book | None = None
        self._unsynced: list[tuple[Record | RecordRefusal, asyncio.Future[int]]] = []
        self._syncing: asyncio.Task[None] | None = None
        self._damaged = False

    async def start(self) -> None:
        await self._on_thread(self._open)

    async def receive(self, message: LedgerMessage) -> Any:
        assert self._book
        match message:
            case Find():
                return await self._on_thread(self._book.find, message.invoke_id)
            case Unfinished():
                return await self._on_thread(self._book.unfinished)
            case Latest():
                return await self._on_thread(self._book.latest, message.limit, message.before or LAST_NUMBER)
            case Record():
                return Later(asyncio.wait_for(self._store(message), None))
            case RecordRefusal() if len(self._unsynced) < MOST_WAITING:
                self._store(message)
        return None

    async def finish(self) -> None:
        if self._syncing:
            await self._syncing

    async def close(self) -> None:
        try:
            await self.blocking(self._shut)
        finally:
            await super().close()

    async def _on_thread(self, job: Callable[..., T], *arguments: Any) -> T:
        try:
            return await self.blocking(job, *arguments)
        except Damaged:
            self._damaged = True
            raise

    def _open(self) -> None:
        try:
            self._book = _Book(Store(self._folder, FORMAT))
        except Damaged as error:
            log.error("%s; keeping what can be read", error)
            Store.repair(self._folder)
            self._book = _Book(Store(self._folder, FORMAT))

    def _shut(self) -> None:
        if self._book:
            self._book.store.close()
        # Damage deep in a file does not show on opening, so the next start would meet it again.
        if self._damaged:
            Store.repair(self._folder)

    def _store(self, message: Record | RecordRefusal) -> "asyncio.Future[int]":
        synced: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._unsynced.append((message, synced))
        self._syncing = self._syncing or self.spawn(self._sync())
        return synced

    async def _sync(self) -> None:
        """Whatever arrives during one sync shares the next."""
        assert self._book
        while batch := self._unsynced:
            self._unsynced = []
            numbers = await self._on_thread(self._book.add, [message for message, _ in batch])
            for (_, synced), number in zip(batch, numbers, strict=True):
                synced.set_result(number)
        self._syncing = None


class _Book:
    """The ledger's layout. It runs on the ledger's thread."""

    def __init__(self, store: Store) -> None:
        self.store = store
        try:
            self._last = next((entry.number for entry in self.latest(1, LAST_NUMBER)), 0)
            self._sizes = {kind: int(store.get(_SIZE + kind) or 0) for kind in (_RECORD, _REFUSAL)}
        except Damaged:
            store.close()
            raise
        self._oldest = dict.fromkeys(self._sizes, 0)

    def find(self, invoke_id: str) -> Entry | None:
        if not (key := self.store.get(_BY_ID + invoke_id.encode())):
            return None
        entry = self._entry(number_of(key))
        # If damage took the record and left its id, the id is still spent.
        return entry if entry and entry.invoke_id == invoke_id else Entry(invoke_id, 0, "", "", "", b"null")

    def unfinished(self) -> list[Entry]:
        keys = self.store.scan(_OPEN, numbered(_OPEN, LAST_NUMBER))
        return [entry for key, _ in keys if (entry := self._entry(number_of(key)))]

    def latest(self, limit: int, before: int) -> list[Entry]:
        scans = (self.store.scan(kind, numbered(kind, before), reverse=True) for kind in (_RECORD, _REFUSAL))
        entries = [_decode(value) for scan in scans for _, value in islice(scan, limit)]
        return sorted(entries, key=lambda entry: -entry.number)[:limit]

    def add(self, messages: list[Record | RecordRefusal]) -> list[int]:
        changes: _Changes = {}
        self._evict(_RECORD, MOST_BYTES, changes)
        self._evict(_REFUSAL, MOST_REFUSAL_BYTES, changes)
        for message in messages:
            entry, kind = message.entry, _RECORD if isinstance(message, Record) else _REFUSAL
            if entry.number:
                self._sizes[kind] -= len(self.store.get(numbered(kind, entry.number)) or b"")
            else:
                self._last = entry.number = self._last + 1
            key = numbered(kind, entry.number)
            changes[key] = value = msgpack.encode(entry)
            self._sizes[kind] += len(value)
            changes[_SIZE + kind] = b"%d" % self._sizes[kind]
            if kind == _RECORD:
                changes[_BY_ID + entry.invoke_id.encode()] = key
                changes[numbered(_OPEN, entry.number)] = b"" if entry.response is None else None
        self.store.write(changes, sync=any(isinstance(message, Record) for message in messages))
        return [message.entry.number for message in messages]

    def _entry(self, number: int) -> Entry | None:
        value = self.store.get(numbered(_RECORD, number))
        return _decode(value) if value else None

    def _evict(self, kind: bytes, most: int, changes: _Changes) -> None:
        if self._sizes[kind] <= most:
            return
        first_kept = 0
        for key, value in self.store.scan(numbered(kind, self._oldest[kind]), numbered(kind, LAST_NUMBER)):
            if self._sizes[kind] <= 0.99 * most:
                break
            entry = _decode(value)
            if entry.response is None:  # its change may still be running
                first_kept = first_kept or entry.number
                continue
            changes[key] = None
            if kind == _RECORD:
                changes[_BY_ID + entry.invoke_id.encode()] = None
            self._sizes[kind] -= len(value)
            self._oldest[kind] = first_kept or entry.number
        changes[_SIZE + kind] = b"%d" % self._sizes[kind]
