"""A capture's bytes: unpacked if need be, limited in size, and with progress reported."""

import gzip
import io
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO

from fieldhand.config.errors import Invalid

LARGEST_CAPTURE = 2 << 30
# Polling is repetitive, but its times and sequence numbers keep gzip well below this.
_MOST_EXPANSION = 200
_SMALL = 16 << 20
BLOCK = 1 << 18


class Content(io.RawIOBase):
    """Ends early, with `damage` set, where compressed data is cut off or corrupt."""

    def __init__(self, file: BinaryIO, progress: Callable[[float], None] | None) -> None:
        self._file, self._progress = file, progress
        self._start = file.tell()
        self._size = file.seek(0, io.SEEK_END) - self._start
        self._given = self._reported = 0
        self.limit(LARGEST_CAPTURE, "a capture")
        file.seek(self._start)
        packed = file.read(2) == b"\x1f\x8b"
        file.seek(self._start)
        # `read1` hands over what was unpacked before an error, which `read` would drop.
        self._read = gzip.GzipFile(fileobj=file, mode="rb").read1 if packed else file.read
        self.damage = ""

    def limit(self, size: int, kind: str) -> None:
        """Holds for the file and for what it unpacks to."""
        self._limit, self._kind = size, kind
        self._check_size()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data, wanted = b"", min(len(buffer), BLOCK)
        try:
            while not self.damage and len(data) < wanted and (more := self._read(wanted - len(data))):
                data += more
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self.damage = "the compressed data is cut off or damaged; what came before that is used"
        buffer[: len(data)] = data
        self._given += len(data)
        taken = self._file.tell() - self._start
        self._check_size()
        if self._given > max(_SMALL, _MOST_EXPANSION * taken):
            raise Invalid(f"it unpacks to over {_MOST_EXPANSION} times its size, which no capture does")
        if self._progress and self._given - self._reported >= BLOCK:
            self._reported = self._given
            self._progress(min(taken / self._size, 1.0))
        return len(data)

    def _check_size(self) -> None:
        if max(self._size, self._given) > self._limit:
            raise Invalid(
                f"it is larger than {self._limit >> 20:,} MB, the limit for {self._kind}; "
                "a few minutes of traffic are enough"
            )
