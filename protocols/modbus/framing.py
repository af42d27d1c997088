"""Frames a request, and picks its reply out of whatever the wire brings. No socket, no clock.

Both framers search for the one reply that is awaited, and so pass over late replies, other units'
replies and stray bytes alike.
"""

import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache

from fieldhand.protocols.modbus import pdu
from fieldhand.protocols.modbus.pdu import EXCEPTION_FLAG, Request

LONGEST_FRAME = 260
_MBAP = struct.Struct(">HHHB")


class Framer(ABC):
    # Whether a reply says which request it answers.
    numbered: bool
    # Bytes that came while the current request was out, an echo aside.
    heard = 0
    # What was wrong with a reply that came and cannot be used.
    spoiled: pdu.ModbusError | None = None

    @abstractmethod
    def begin(self, unit: int, request: Request) -> bytes:
        """The frame to send. From now on `feed` looks for its reply."""

    @abstractmethod
    def feed(self, chunk: bytes) -> bytes | None:
        """The reply's PDU, once it is whole."""


class TcpFramer(Framer):
    numbered = True

    def __init__(self) -> None:
        # Far from the small numbers that registers tend to hold.
        self._transaction = 0x9E37
        self._buffer = self._mark = b""
        self._unit = self._function = 0

    def begin(self, unit: int, request: Request) -> bytes:
        self._transaction = transaction = self._transaction + 1 & 0xFFFF
        frame = _MBAP.pack(transaction, 0, len(request.pdu) + 1, unit) + request.pdu
        self._mark, self._unit, self._function = frame[:5], unit, request.function
        self._buffer, self.heard = b"", 0
        return frame

    def feed(self, chunk: bytes) -> bytes | None:
        data = self._buffer + chunk
        at = data.find(self._mark)
        while 0 <= at <= len(data) - 8:
            end = at + 6 + data[at + 5]
            if data[at + 6] == self._unit and data[at + 7] & ~EXCEPTION_FLAG == self._function:
                if end > len(data):
                    break
                return data[at + 7 : end]
            at = data.find(self._mark, at + 1)
        self._buffer = data[-LONGEST_FRAME:]
        self.heard += len(chunk)
        return None


class RtuFramer(Framer):
    """`echo` says whether the line returns what is sent. None means that the next read will show."""

    numbered = False

    def __init__(self, echo: bool | None) -> None:
        self.echo = echo
        self._learns_echo = echo is None
        self._buffer = self._awaited_echo = b""
        self._unit = 0
        self._request = pdu.report_server_id()

    def begin(self, unit: int, request: Request) -> bytes:
        frame = rtu_frame(unit, request.pdu)
        self._unit, self._request = unit, request
        self._buffer, self.heard, self.spoiled = b"", 0, None
        ambiguous = request.function in pdu.REPEATED_AS_REPLY
        self._awaited_echo = b"" if ambiguous and not self.echo else frame
        if self.echo is None and not ambiguous:
            self.echo = False
        return frame

    def feed(self, chunk: bytes) -> bytes | None:
        data = self._buffer + chunk
        self.heard += len(chunk)
        if (echo := self._awaited_echo) and (at := data.find(echo)) >= 0 and self._is_echo(data, at):
            data, self._awaited_echo = data[at + len(echo) :], b""
            self.heard = len(data)
            self.spoiled = None
            self.echo = self.echo or self._learns_echo
        self._buffer = data[-2 * LONGEST_FRAME :]
        request = self._request
        for reply, sound in rtu_replies(data, self._unit, request.function):
            fits = reply.startswith(request.head)
            if sound and (fits or reply[0] & EXCEPTION_FLAG):
                return reply
            if sound:
                try:
                    request.data(reply)
                except pdu.Malformed as error:
                    self.spoiled = error
            elif fits and request.reply_size and not self._awaited_echo.startswith(data[-len(reply) - 3 :]):
                self.spoiled = pdu.Corrupt("the reply fails its CRC; check the wiring and the termination")
        return None

    def _is_echo(self, data: bytes, at: int) -> bool:
        """A reply can begin with its own request's bytes. On a line known not to echo, it is a reply."""
        return bool(self.echo or self._learns_echo) or not data.startswith(self._request.head, at + 1)


def rtu_frame(unit: int, body: bytes) -> bytes:
    frame = bytes((unit,)) + body
    return frame + _crc()(frame).to_bytes(2)


def rtu_replies(data: bytes, unit: int, function: int) -> Iterator[tuple[bytes, bool]]:
    """Each stretch shaped like this unit's reply to this function, and whether its CRC holds."""
    at = data.find(unit)
    while 0 <= at < len(data) - 1:
        if data[at + 1] & ~EXCEPTION_FLAG == function and (size := pdu.reply_size(data, at + 1)):
            end = at + 1 + size
            if end + 2 <= len(data):
                yield data[at + 1 : end], _crc()(data[at:end]).to_bytes(2) == data[end : end + 2]
        at = data.find(unit, at + 1)


@cache
def _crc() -> Callable[[bytes], int]:
    # pymodbus takes 4 MB and 50 ms to import, which a site with only TCP need not pay.
    from pymodbus.framer import FramerRTU

    return FramerRTU.compute_CRC
