"""Puts both directions of a TCP connection back in the order in which things happened.

A segment is passed on once everything before it has been: the earlier bytes of its own direction, and the
bytes of the other direction that it acknowledges. The second rule is what shows that a request went unseen
before its reply is read.
"""

from typing import NamedTuple, Protocol

_MASK, _HALF = 0xFFFF_FFFF, 0x8000_0000
# A jump this long is another connection between the same ports.
_FAR = 1 << 22
# How long a missing segment is waited for.
_MOST_HELD, _MOST_HELD_BYTES, _LONGEST_HOLD = 24, 16_384, 3.0


class Receiver(Protocol):
    """A side is 0 or 1."""

    def data(self, time: float, side: int, chunk: bytes) -> None: ...

    def gap(self, side: int) -> None: ...


class _Held(NamedTuple):
    time: float
    side: int
    sequence: int
    acknowledged: int | None
    payload: bytes
    missing: int


def _ahead(number: int, expected: int) -> int:
    return (number - expected + _HALF & _MASK) - _HALF


class Reassembler:
    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._next: list[int | None] = [None, None]
        self._acknowledged: list[int | None] = [None, None]
        self._ends: list[int | None] = [None, None]
        self._held: list[_Held] = []

    def open(self, side: int, sequence: int) -> None:
        """Takes a SYN's number."""
        self._next[side] = sequence + 1 & _MASK

    def close(self, side: int, sequence: int) -> None:
        """Takes a FIN's number."""
        self._ends[side] = sequence & _MASK

    def add(
        self, time: float, side: int, sequence: int, acknowledged: int | None, payload: bytes, missing: int
    ) -> None:
        expected = self._next
        if sequence == expected[side] and acknowledged == expected[1 - side] and not (self._held or missing):
            expected[side] = sequence + len(payload) & _MASK
            self._receiver.data(time, side, payload)
            return
        if (own := expected[side]) is not None and abs(_ahead(sequence, own)) > _FAR:
            self.flush()
            self._receiver.gap(side)
            expected[:] = self._acknowledged[:] = None, None
        if expected[side] is None:
            # What was acknowledged before it was seen is older than all that has been passed on.
            past = self._acknowledged[side]
            expected[side] = past if past is not None and 0 < _ahead(past, sequence) < _FAR else sequence
        self._acknowledged[1 - side] = acknowledged
        held = self._held
        held.append(_Held(time, side, sequence, acknowledged, payload, missing))
        self._release()
        while held and (
            len(held) > _MOST_HELD
            or time - held[0].time > _LONGEST_HOLD
            or sum(len(one.payload) for one in held) > _MOST_HELD_BYTES
        ):
            self._stop_waiting()

    def flush(self) -> None:
        while self._held:
            self._stop_waiting()

    def _own_lack(self, segment: _Held) -> int:
        return _ahead(segment.sequence, self._next[segment.side] or 0)

    def _other_lack(self, segment: _Held) -> int:
        other = self._next[1 - segment.side]
        if other is None or segment.acknowledged is None:
            return 0
        lack = _ahead(segment.acknowledged, other)
        # A FIN takes one number and has no byte.
        allowed = 1 if other == self._ends[1 - segment.side] else 0
        return lack if allowed < lack < _FAR else 0

    def _release(self) -> None:
        while ready := next(
            (s for s in self._held if self._own_lack(s) <= 0 and not self._other_lack(s)), None
        ):
            self._deliver(ready)

    def _deliver(self, segment: _Held) -> None:
        self._held.remove(segment)
        seen, size = -self._own_lack(segment), len(segment.payload) + segment.missing
        if seen >= size:
            return
        self._next[segment.side] = segment.sequence + size & _MASK
        if fresh := segment.payload[seen:]:
            self._receiver.data(segment.time, segment.side, fresh)
        if segment.missing:
            self._receiver.gap(segment.side)

    def _stop_waiting(self) -> None:
        """Gives up on what the earliest held segment waits for."""
        side = self._held[0].side
        first = min((one for one in self._held if one.side == side), key=self._own_lack)
        rival = min((one for one in self._held if one.side != side), key=self._own_lack, default=None)
        if rival and self._own_lack(rival) < self._other_lack(first):
            first = rival
        if self._other_lack(first):
            self._next[1 - first.side] = first.acknowledged
            self._receiver.gap(1 - first.side)
        if self._own_lack(first) > 0:
            self._next[first.side] = first.sequence
            self._receiver.gap(first.side)
        self._deliver(first)
        self._release()
