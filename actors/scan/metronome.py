"""When to poll. Waking up costs more than polling, so polls of one interval go in a few groups."""

import asyncio
from itertools import count

# Larger groups cost less CPU, but a group's last poll waits for all those before it.
POLLS_PER_PHASE = 34
MOST_PHASES = 16
# No closer than this, or the groups would run into each other and only add timers.
SHORTEST_PHASE_GAP = 0.02


class Phase:
    """Ticks on a fixed grid, so that lateness never adds up."""

    def __init__(self, interval: float, first: float) -> None:
        self.members = self.ticks = 0
        self.next_at = first
        self._interval = interval
        self._loop = asyncio.get_running_loop()
        self._waiting: list[asyncio.Future[bool]] = []
        self._timer = self._loop.call_at(first, self._tick)

    def next_tick(self) -> "asyncio.Future[bool]":
        """Its result is whether the wait was cut short."""
        self._waiting.append(tick := self._loop.create_future())
        return tick

    def cut_short(self, tick: "asyncio.Future[bool]") -> None:
        if not tick.done():
            self._waiting.remove(tick)
            tick.set_result(True)

    def cancel(self) -> None:
        self._timer.cancel()

    def _tick(self) -> None:
        passed = 1 + max(int((self._loop.time() - self.next_at) / self._interval), 0)
        self.ticks += passed
        self.next_at += passed * self._interval
        self._timer = self._loop.call_at(self.next_at, self._tick)
        waiting, self._waiting = self._waiting, []
        for tick in waiting:
            if not tick.done():
                tick.set_result(False)


class Metronome:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._start = self._loop.time()
        self._phases: dict[float, dict[int, Phase]] = {}

    def join(self, interval: float) -> Phase:
        phases = self._phases.setdefault(interval, {})
        phase = min(phases.values(), key=lambda phase: phase.members, default=None)
        most = min(MOST_PHASES, interval // SHORTEST_PHASE_GAP)
        if phase is None or (phase.members >= POLLS_PER_PHASE and len(phases) < most):
            slot = next(slot for slot in count() if slot not in phases)
            # The slot's bits, reversed: 0, 1/2, 1/4, 3/4, ... stay evenly spread however many there are.
            offset = int(f"{slot:04b}"[::-1], 2) / MOST_PHASES * interval
            now = self._loop.time()
            phases[slot] = phase = Phase(interval, now + interval - (now - self._start - offset) % interval)
        phase.members += 1
        return phase

    def leave(self, interval: float, phase: Phase) -> None:
        phase.members -= 1
        if not phase.members:
            phase.cancel()
            self._phases[interval] = {slot: p for slot, p in self._phases[interval].items() if p is not phase}
