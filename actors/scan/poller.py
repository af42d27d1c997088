"""Polls one scan group of one device, on time, and never waits for whoever takes the samples."""

import asyncio
from typing import Any

from fieldhand.actors.kernel.message import Ref
from fieldhand.actors.messages import Sample
from fieldhand.actors.scan.metronome import Metronome
from fieldhand.config.devices import ScanGroup
from fieldhand.protocols.driver import Session


class Poller:
    def __init__(self, device: str, revision: int, number: int, group: ScanGroup) -> None:
        self._source = device, revision, number
        self._group = group
        self.polls = self.failures = self.failures_in_a_row = self.overruns = 0
        self._took = 0.0

    async def run(self, session: Session, metronome: Metronome, samples: Ref[Sample]) -> None:
        time, interval = asyncio.get_running_loop().time, self._group.interval
        device, revision, number = self._source
        phase = metronome.join(interval)
        try:
            # The first poll is at once. The second joins the phase, but not hard on its heels.
            done_up_to = phase.ticks + (phase.next_at - time() < interval / 2)
            while True:
                at = time()
                reading = await session.poll(number)
                self._took = took = time() - at
                self.polls += 1
                samples.tell(Sample(device, revision, number, self.polls, at, took, reading))
                if reading.offline:
                    self.failures += 1
                    self.failures_in_a_row += 1
                else:
                    self.failures_in_a_row = 0
                # However many ticks a slow poll has missed, only one poll makes up for them.
                if phase.ticks > done_up_to and not reading.offline:
                    self.overruns += phase.ticks - done_up_to
                    await asyncio.sleep(0)
                else:
                    await phase.next_tick()
                    if phase.ticks <= done_up_to:
                        await phase.next_tick()
                done_up_to = phase.ticks
        finally:
            metronome.leave(interval, phase)

    def diagnostics(self) -> dict[str, Any]:
        return {
            "interval_ms": round(1000 * self._group.interval),
            "points": len(self._group.indexes),
            "polls": self.polls,
            "failures": self.failures,
            "overruns": self.overruns,
            "last_duration_ms": round(1000 * self._took),
        }
