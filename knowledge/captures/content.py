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


def too_large(what: str, limit: int) -> Invalid:
    return Invalid(
        f"larger than {limit >> 20:,} MB, the limit for {what}; a few minutes of traffic are enough"
    )


class Content(io.RawIOBase):
    """Ends early, with `damage` set, where compressed data is cut off or corrupt."""

    def __init__(self, file: BinaryIO, progress: Callable[[float], None] | None) -> None:
        self._file, self._progress = file, progress
        self._start = file.tell()
        self.size = file.seek(0, io.SEEK_END) - self._start
        file.seek(self._start)
        if self.size > LARGEST_CAPTURE:
            raise too_large("a capture", LARGEST_CAPTURE)
        packed = file.read(2) == b"\x1f\x8b"
        file.seek(self._start)
        # `read1` hands over what was unpacked before an error, which `read` would drop.
        self._read = gzip.GzipFile(fileobj=file, mode="rb").read1 if packed else file.read
        self._given = self._reported = 0
        self.damage = ""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = b"" if self.damage else self._read(min(len(buffer), BLOCK))
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self.damage = "the compressed data is cut off or damaged; what came before that is used"
            return 0
        buffer[: len(data)] = data
        self._given += len(data)
        taken = self._file.tell() - self._start
        if self._given > LARGEST_CAPTURE:
            raise too_large("an unpacked capture", LARGEST_CAPTURE)
        if self._given > max(_SMALL, _MOST_EXPANSION * taken):
            raise Invalid(f"it unpacks to over {_MOST_EXPANSION} times its size, which no capture does")
        if self._progress and self._given - self._reported >= BLOCK:
            self._reported = self._given
            self._progress(min(taken / self.size, 1.0))
        return len(data)
