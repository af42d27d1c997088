"""Holds a bus's replies against the master's habits, as they come.

When a reply and the next request are both lost, what remains looks like a sound exchange (see `rota`). So
does a late reply to a request that was lost. This matters only where two reads have replies of one shape.
"""

from collections import defaultdict, deque
from statistics import median_low

from fieldhand.protocols.modbus.sniffing.pairing import Counts, Exchange
from fieldhand.protocols.modbus.sniffing.recording import range_read
from fieldhand.protocols.modbus.sniffing.rota import before_skipped_turns
from fieldhand.protocols.modbus.sniffing.shapes import answers

# How long a reply waits for the unit's next one, which shows whether a turn was skipped.
_HOLD = 0.25
# Allows for the scheduler and for a USB adapter.
_JITTER = 0.004
_ROUNDS_KEPT, _MOST_EXCHANGES_KEPT, _MOST_READS = 8, 256, 256


class _Habit:
    """How long one read has lately taken, and which reads came before it."""

    def __init__(self) -> None:
        self.delays: deque[float] = deque(maxlen=_ROUNDS_KEPT)
        self.predecessors: deque[bytes] = deque(maxlen=_ROUNDS_KEPT)

    def is_broken(self) -> bool:
        """By the last time: it took long enough for two exchanges, or came after an unusual read."""
        before = self.predecessors
        is_slow = self.delays[-1] > 2 * median_low(self.delays) + _JITTER
        return is_slow or 2 * before.count(before[-1]) < max(map(before.count, before))


class _Unit:
    def __init__(self) -> None:
        self.habits: dict[bytes, _Habit] = {}
        self.recent: deque[Exchange] = deque()

    def note(self, exchange: Exchange) -> _Habit:
        habits, recent = self.habits, self.recent
        habits[exchange.request] = habit = habits.pop(exchange.request, None) or _Habit()
        if len(habits) > _MOST_READS:
            del habits[next(iter(habits))]
        habit.delays.append(exchange.delay)
        if recent:
            habit.predecessors.append(recent[-1].request)
        recent.append(exchange)
        if len(recent) > min(_ROUNDS_KEPT * len(habits), _MOST_EXCHANGES_KEPT):
            recent.popleft()
        return habit


class Vetting:
    def __init__(self, counts: Counts) -> None:
        self._counts = counts
        self._units: defaultdict[int, _Unit] = defaultdict(_Unit)
        # By unit, with the count of unasked replies before it.
        self._held: dict[int, tuple[Exchange, int]] = {}
        self._unasked = 0

    def take(self, exchanges: list[Exchange]) -> list[Exchange]:
        """Those that are beyond doubt by now."""
        passed = []
        for exchange in exchanges:
            if exchange.reply is None or not range_read(exchange.request):
                passed.append(exchange)
                continue
            unit = self._units[exchange.unit]
            habit = unit.note(exchange)
            passed += self._judge(exchange.unit)
            # Until a read has come round again, the reads that could be mistaken for it are not known.
            if len(habit.delays) == 1:
                continue
            if sum(answers(request, exchange.reply) for request in unit.habits) == 1:
                passed.append(exchange)
            elif habit.is_broken():
                self._counts.doubtful += 1
            else:
                self._held[exchange.unit] = exchange, self._unasked
        self._unasked = self._counts.unasked
        return passed

    def release(self, now: float) -> list[Exchange]:
        due = [unit for unit, (held, _) in self._held.items() if now - held.time >= _HOLD]
        return [exchange for unit in due for exchange in self._judge(unit)]

    def _judge(self, unit: int) -> list[Exchange]:
        if unit not in self._held:
            return []
        held, unasked = self._held.pop(unit)
        # After a reply too many, the held one may have been the late answer to another request.
        if self._counts.unasked > unasked or any(
            one is held for one in before_skipped_turns(list(self._units[unit].recent))
        ):
            self._counts.doubtful += 1
            return []
        return [held]
