"""Dates for times taken on the monotonic clock.

Everything is scheduled and stamped on the loop's clock, and gets its date only when it is shown or
sent. When NTP steps the system's date, the samples already taken are so corrected along with it.
"""

import asyncio
import time
from collections.abc import Callable

# No true date lies before this software existed (2026-01-01). A box that says so has not set its clock.
EARLIEST_TRUE_MS = 1_767_225_600_000
_STEP = 0.05


class WallClock:
    def __init__(self, system_time: Callable[[], float] = time.time) -> None:
        self._system_time = system_time
        self._loop_time = asyncio.get_running_loop().time
        self._offset = 0.0

    def ms(self, at: float) -> int:
        """Unix milliseconds for a time on the loop's clock. It stays the same until a step."""
        offset = self._system_time() - self._loop_time()
        if abs(offset - self._offset) > _STEP:
            self._offset = offset
        return round((at + self._offset) * 1000)

    def now_ms(self) -> int:
        return self.ms(self._loop_time())
