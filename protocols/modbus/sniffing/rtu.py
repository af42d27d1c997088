"""Modbus RTU, on a bus or carried over a network. Frames are found by their shape and CRC, not by pauses."""

import re
from functools import lru_cache

from fieldhand.protocols.modbus import pdu
from fieldhand.protocols.modbus.framing import rtu_frame
from fieldhand.protocols.modbus.sniffing import shapes
from fieldhand.protocols.modbus.sniffing.pairing import Exchange
from fieldhand.protocols.modbus.sniffing.sniffer import Sniffer

# The unit and the CRC.
_OVERHEAD = 3
# A driver that turns the line around can add a byte or two. More could be what is left of a frame.
_MOST_NOISE = 3
_ECHO_WITHIN = 0.02
_BEGINNING = re.compile(b".[%s]" % re.escape(bytes(sorted(shapes.REPLY_FUNCTIONS))), re.DOTALL)


class RtuSniffer(Sniffer):
    """`lossy` is for a medium that loses whole frames without a trace: a bus, a log or UDP, but not TCP."""

    def __init__(self, *, lossy: bool = True) -> None:
        super().__init__()
        self._lossy = lossy
        self._buffer = b""
        # For each chunk in the buffer, where it ends and when it came.
        self._arrivals: list[tuple[int, float]] = []
        self._from_master: bool | None = None
        self._noise = b""
        # The frame that the next one should answer.
        self._request, self._request_time = b"", 0.0
        self.units: set[int] = set()

    def feed(self, time: float, chunk: bytes, from_master: bool | None = None) -> list[Exchange]:
        """On a two-wire bus nobody knows who is talking: leave `from_master` out."""
        if from_master is not self._from_master:
            if self._buffer:
                self._scan(final=True)
            self._from_master, self._noise = from_master, b""
        self._buffer += chunk
        self._arrivals.append((len(self._buffer), time))
        self._scan(final=False)
        return self._pairing.take()

    def pause(self) -> list[Exchange]:
        """No frame goes on past this point. Frees those held up behind noise that looks like a beginning."""
        self._scan(final=True)
        return self._pairing.take()

    def gap(self, from_master: bool = True) -> None:
        self._scan(final=True)
        self._request = b""
        self._pairing.lose(request=from_master)

    def finish(self) -> list[Exchange]:
        self._scan(final=True)
        return super().finish()

    def _scan(self, *, final: bool) -> None:
        data, at = self._buffer, 0
        while len(data) - at > 1:
            size, is_request = self._frame_at(data, at, final)
            if size is None:
                break
            if size:
                time = next(time for end, time in self._arrivals if end >= at + size)
                self._take(time, data[at : at + size], is_request)
            else:
                found = _BEGINNING.search(data, at + 1)
                size = (found.start() if found else len(data) - 1) - at
                self._skip(data[at : at + size])
            at += size
        if final and at < len(data):
            self._skip(data[at:])
            at = len(data)
        self._buffer = data[at:]
        self._arrivals = [(end - at, time) for end, time in self._arrivals if end > at]

    def _frame_at(self, data: bytes, at: int, final: bool) -> tuple[int | None, bool]:
        """A frame's size and whether it is a request. The size is 0 for no frame and None for "too early".

        Both readings can pass the CRC, since a sound frame stays sound with a zero behind it. The reply
        that is awaited goes first, and otherwise the request.
        """
        readings: tuple[bool, ...]
        if self._from_master is not None:
            # A serial server can return the request as an echo.
            readings = (True,) if self._from_master else (False, True)
        elif self._is_awaited_reply(data, at):
            readings = (False, True)
        else:
            readings = (True, False)
        for is_request in readings:
            size = (shapes.request_size if is_request else shapes.reply_size)(data, at + 1)
            if not size or size > shapes.UNTOLD:
                continue
            size += _OVERHEAD
            if (
                is_request
                and self._from_master is False
                and not self._request.startswith(data[at : at + size])
            ):
                continue
            if at + size <= len(data):
                if _is_sound(data[at : at + size]):
                    return size, is_request
            elif not final:
                return None, is_request
        return 0, False

    def _is_awaited_reply(self, data: bytes, at: int) -> bool:
        request = self._pairing.awaits(data[at])
        if request is None:
            return False
        head, _ = shapes.expectation(request)
        if not head.startswith(data[at + 1 : at + 1 + len(head)]):
            return False
        repeats = bool(self._request) and data.startswith(self._request, at)
        return request[0] in shapes.REPEATED_AS_REPLY or not repeats

    def _take(self, time: float, frame: bytes, is_request: bool) -> None:
        self.counts.frames += 1
        self.units.add(frame[0])
        self._noise = b""
        if not is_request:
            if self._lossy and frame[:1] != self._request[:1]:
                self._pairing.lose()
            self._request = b""
            self._pairing.reply(time, frame[0], frame[1:-2])
        elif not self._is_echo(time, frame):
            if self._lossy:
                self._pairing.lose()
            self._request, self._request_time = frame, time
            self._pairing.request(time, frame[0], frame[1:-2])

    def _is_echo(self, time: float, frame: bytes) -> bool:
        if self._from_master is None:
            return frame == self._request and time - self._request_time < _ECHO_WITHIN
        return not self._from_master

    def _skip(self, stray: bytes) -> None:
        self.counts.stray_bytes += len(stray)
        self._noise = noise = (self._noise + stray)[: _MOST_NOISE + 1]
        if (request := self._request) and not self._from_master:
            head, _ = shapes.expectation(request[1:-2])
            refusal = bytes((request[0], request[1] | pdu.EXCEPTION_FLAG))
            if noise.startswith((request[:1] + head[:2], refusal)):
                self._pairing.spoil(request[0])
                self._request = b""
        if len(noise) > _MOST_NOISE:
            self._request = b""
            self._pairing.lose()


# Requests repeat, and so do the replies of a device at rest.
@lru_cache(maxsize=1024)
def _is_sound(frame: bytes) -> bool:
    return frame == rtu_frame(frame[0], frame[1:-2])
