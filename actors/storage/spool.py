"""An outbox's batches on disk. Every call blocks."""

import logging
import shutil
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec
from msgspec import msgpack

from fieldhand.actors.storage.store import LAST_NUMBER, Damaged, StorageError, Store, number_of, numbered
from fieldhand.protocols.ean.broker import Outgoing

log = logging.getLogger(__name__)

FORMAT = 1
# LevelDB frees deleted data only when it compacts.
COMPACT_AFTER_BYTES = 4 << 20

# Keys: a batch's messages, and apart from them its count and size, so that opening reads little.
_BATCH, _INDEX = b"b", b"i"
_decode_batch = msgpack.Decoder(list[Outgoing]).decode
_decode_index = msgpack.Decoder(tuple[int, int]).decode


class Spool:
    """Makes no file until there is something to keep."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.damage = ""
        self._store: Store | None = None
        self._freed = 0

    def index(self) -> dict[int, tuple[int, int]]:
        """Each batch's count of messages and bytes on disk, by number."""
        if not self.folder.exists():
            return {}
        try:
            return self._read_index()
        except Damaged as error:
            self.damage = f"{error}; what could be read is kept"
        self.close()
        try:
            Store.repair(self.folder)
            return self._read_index()
        except StorageError as error:
            self.close()
            aside = self.folder.with_name(self.folder.name + ".damaged")
            shutil.rmtree(aside, ignore_errors=True)
            self.folder.rename(aside)
            self.damage = f"{error}; it is set aside as {aside.name}"
            return {}

    def load(self, number: int) -> list[Outgoing] | None:
        """None if it is damaged."""
        try:
            return _decode_batch(zlib.decompress(self._open().get(numbered(_BATCH, number)) or b""))
        except (Damaged, zlib.error, msgspec.DecodeError) as error:
            self.damage = f"a stored batch could not be read: {error}"
            return None

    def update(self, add: Mapping[int, list[Outgoing]], remove: Mapping[int, int]) -> dict[int, int]:
        """`remove` and the result give bytes on disk by number."""
        changes: dict[bytes, bytes | None] = dict.fromkeys(_keys(remove))
        sizes = {}
        for number, messages in add.items():
            changes[numbered(_BATCH, number)] = packed = zlib.compress(msgpack.encode(messages), 1)
            sizes[number] = len(packed) + 64
            changes[numbered(_INDEX, number)] = msgpack.encode((len(messages), sizes[number]))
        try:
            store = self._open()
            store.write(changes, sync=bool(add))
        except StorageError:
            self.close()
            raise
        self._freed += sum(remove.values())
        if remove and self._freed > COMPACT_AFTER_BYTES:
            self._freed = 0
            store.compact(_BATCH, numbered(_BATCH, max(remove)))
        return sizes

    def free_bytes(self) -> int:
        return shutil.disk_usage(
            next(path for path in (self.folder, *self.folder.parents) if path.exists())
        ).free

    def close(self) -> None:
        store, self._store = self._store, None
        if store:
            store.close()

    def _open(self) -> Store:
        self._store = self._store or Store(self.folder, FORMAT)
        return self._store

    def _read_index(self) -> dict[int, tuple[int, int]]:
        entries = self._open().scan(_INDEX, numbered(_INDEX, LAST_NUMBER))
        return {number_of(key): _decode_index(value) for key, value in entries}


def _keys(numbers: Iterable[int]) -> Iterable[bytes]:
    return (numbered(prefix, number) for number in numbers for prefix in (_BATCH, _INDEX))
