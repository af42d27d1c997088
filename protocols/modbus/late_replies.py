"""Keeps a late RTU reply from being taken for the answer to a later request.

An RTU reply names its unit, function and size, but not its request. A unit answers in order, though.
So each reply settles the oldest request that it fits, and all before that one. A reply that fits an
older request as well as the current one proves nothing, and is thrown away.

A lost request looks like a late one for ever. A reply of another shape clears it. Failing that, the
unit gets a rest, and what it has not answered after `patience` seconds of silence is forgotten.
"""

import math
from dataclasses import dataclass

from fieldhand.protocols.modbus.framing import LONGEST_FRAME, rtu_replies
from fieldhand.protocols.modbus.pdu import WRITE_FUNCTIONS, Request

# Bounds what a dead unit's probes leave behind.
_MOST_OWED = 16


@dataclass
class _Owed:
    request: Request
    forget_at: float


class LateReplies:
    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._by_unit: dict[int, list[_Owed]] = {}
        self._sent = self._heard = self._last_reply = b""

    def owed(self, unit: int, now: float) -> list[Request]:
        return [owed.request for owed in self._by_unit.get(unit, ()) if owed.forget_at > now]

    def sending(self, unit: int, request: Request, frame: bytes, now: float) -> None:
        earlier = [owed for owed in self._by_unit.get(unit, ()) if owed.forget_at > now]
        # A write cannot be asked again if its reply is in doubt, so the next one always waits.
        forget_at = now + self._patience if request.function in WRITE_FUNCTIONS else math.inf
        self._by_unit[unit] = [*earlier[-_MOST_OWED:], _Owed(request, forget_at)]
        self._sent, self._heard, self._last_reply = frame, b"", b""

    def settle(self, unit: int) -> None:
        self._by_unit.pop(unit, None)

    def rest(self, unit: int, now: float) -> None:
        for owed in self._by_unit.get(unit, ()):
            owed.forget_at = now + self._patience

    def is_resting(self, unit: int, function: int, now: float) -> bool:
        return any(
            owed.request.function == function and now < owed.forget_at < math.inf
            for owed in self._by_unit.get(unit, ())
        )

    def overhear(self, chunk: bytes, now: float) -> None:
        heard = self._heard[-LONGEST_FRAME:] + chunk
        replies = sorted(
            (at, frame)
            for unit, requests in self._by_unit.items()
            for function in {owed.request.function for owed in requests}
            for at, frame, sound in rtu_replies(heard, unit, function)
            if sound
        )
        self._heard = heard
        for at, frame in replies:
            self._heard = heard[at + len(frame) :]
            # What may be an echo or a duplicate settles nothing.
            if frame not in self._sent and frame != self._last_reply:
                self._take(frame[0], frame[1:-2], now)
            self._last_reply = frame

    def _take(self, unit: int, reply: bytes, now: float) -> None:
        requests = self._by_unit.pop(unit, [])
        oldest = next((n for n, owed in enumerate(requests) if owed.request.fits(reply)), -1)
        if left := requests[oldest + 1 :]:
            self._by_unit[unit] = left
        for owed in left:
            owed.forget_at = max(owed.forget_at, now + self._patience)
