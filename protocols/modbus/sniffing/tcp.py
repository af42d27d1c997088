"""Modbus TCP, from the two byte streams of one connection."""

import re

from fieldhand.protocols.modbus.sniffing.pairing import Exchange
from fieldhand.protocols.modbus.sniffing.shapes import UNTOLD, reply_size, request_size
from fieldhand.protocols.modbus.sniffing.sniffer import Sniffer

_HEADER = 7
_BEGINNING = re.compile(rb"..\x00\x00\x00[\x02-\xfe].[^\x00\x80]", re.DOTALL)


class TcpSniffer(Sniffer):
    def __init__(self) -> None:
        super().__init__()
        self._buffers = [b"", b""]
        self._last_number = -1
        # Some masters give every request the same transaction number.
        self._numbered = False

    def feed(self, time: float, chunk: bytes, from_master: bool) -> list[Exchange]:
        data = chunk
        if begun := self._buffers[from_master]:
            if self._is_fresh_frame(chunk, from_master):
                self.counts.stray_bytes += len(begun)
            else:
                data = begun + chunk
        size_of = request_size if from_master else reply_size
        at, length = 0, len(data)
        while length - at > _HEADER:
            if not _BEGINNING.match(data, at):
                found = _BEGINNING.search(data, at)
                at += self._skip((found.start() if found else length - _HEADER) - at, from_master)
                continue
            end = at + 6 + data[at + 5]
            size = size_of(data, at + _HEADER)
            # A vendor's own function has no known size, so it is believed only where a segment holds just it.
            if size != end - at - _HEADER and not (
                (size == UNTOLD and end > length) or (size == 0 and end - at == length)
            ):
                at += self._skip(1, from_master)
                continue
            if end > length:
                break
            self.counts.frames += 1
            number = data[at] << 8 | data[at + 1]
            if from_master:
                self._numbered, self._last_number = number != self._last_number >= 0, number
                self._pairing.request(time, number << 8 | data[at + 6], data[at + _HEADER : end])
            else:
                self._pairing.reply(time, number << 8 | data[at + 6], data[at + _HEADER : end])
            at = end
        self._buffers[from_master] = data[at:]
        return self._pairing.take()

    def gap(self, from_master: bool) -> None:
        self._skip(len(self._buffers[from_master]), from_master)
        self._buffers[from_master] = b""

    def _skip(self, size: int, from_master: bool) -> int:
        self.counts.stray_bytes += size
        self._pairing.lose(request=from_master and not self._numbered)
        return size

    def _is_fresh_frame(self, chunk: bytes, from_master: bool) -> bool:
        """A device can break a reply off. The next one must not be taken for the rest of it."""
        if from_master or not _BEGINNING.match(chunk):
            return False
        awaited = self._pairing.awaits(int.from_bytes(chunk[:2]) << 8 | chunk[6])
        return awaited is not None and reply_size(chunk, _HEADER) == chunk[5] - 1
