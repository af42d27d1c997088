"""Tells a command that was held up on its way from one whose sender's clock merely differs from ours.

Two messages that arrive well apart and show the same difference were not held up: a replay or a released
backlog shows a different one each time. Until that has been seen, the two clocks are taken to agree.
"""

from typing import NamedTuple

EVIDENCE_APART = 10.0
SAME_WITHIN = 2.0
MOST_SENDERS = 256
# A timestamp below this counts seconds.
_EARLIEST_MS = 10**11


class _Clock(NamedTuple):
    """An offset is the sender's time less our monotonic time, which no step of our date disturbs."""

    seen_at: float
    seen_offset: float
    proven_offset: float | None = None


class SenderClocks:
    def __init__(self) -> None:
        self._clocks: dict[str, _Clock] = {}

    def observe(self, sender: str, timestamp: float, now: float) -> None:
        offset, clock = _seconds(timestamp) - now, self._clocks.pop(sender, None)
        if clock is None or abs(offset - clock.seen_offset) > SAME_WITHIN:
            clock = _Clock(now, offset, clock and clock.proven_offset)
        elif now - clock.seen_at >= EVIDENCE_APART:
            clock = _Clock(now, offset, offset)
        self._clocks[sender] = clock
        if len(self._clocks) > MOST_SENDERS:
            del self._clocks[next(iter(self._clocks))]

    def age(self, sender: str, timestamp: float, now: float, date_ms: int) -> float:
        by_date = date_ms / 1000 - _seconds(timestamp)
        proven = self._clocks[sender].proven_offset if sender in self._clocks else None
        return by_date if proven is None else min(abs(by_date), now + proven - _seconds(timestamp))


def _seconds(timestamp: float) -> float:
    return timestamp / 1000 if timestamp > _EARLIEST_MS else timestamp
