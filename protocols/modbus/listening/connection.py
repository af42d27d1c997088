"""Keeps a tap open, and hands each exchange to its unit."""

import asyncio
import errno
import time
from typing import Any

from fieldhand.config.errors import Invalid
from fieldhand.protocols.driver import LISTENS_ONLY, Connection, DiscoveryFailed, Session
from fieldhand.protocols.modbus.listening.mirror_tap import MirrorTap
from fieldhand.protocols.modbus.listening.serial_tap import SerialTap
from fieldhand.protocols.modbus.listening.unit import OverheardUnit
from fieldhand.protocols.modbus.settings import LinkSettings, ModbusDevice, NetworkSettings, SerialSettings
from fieldhand.protocols.modbus.sniffing.pairing import Counts, Exchange
from fieldhand.protocols.tapping.listeners import Listener

REVIEW_EVERY = 1.0
# With no review for this long the process has stood still, and a serial port's backlog has no known age.
_STALLED_AFTER = 2 * REVIEW_EVERY
_QUIET_AFTER = 3.0


class ListeningConnection(Connection):
    def __init__(self, settings: LinkSettings) -> None:
        assert isinstance(settings, SerialSettings | NetworkSettings)
        self._tap = SerialTap(settings) if isinstance(settings, SerialSettings) else MirrorTap(settings)
        self._loop = asyncio.get_running_loop()
        self._units: list[OverheardUnit] = []
        self._listener: Listener | None = None
        self._opening = self._closed = False
        self._broken = ""
        self._answered = self._dropped = 0
        self._heard_at = float("-inf")
        self._awake_at = self._loop.time()
        self._open()
        self._schedule_review()

    def attach(self, device: ModbusDevice) -> Session:
        return OverheardUnit(device, self._units)

    async def discover(self, scope: str) -> list[dict[str, Any]]:
        raise DiscoveryFailed(f"a scan has to ask, but {LISTENS_ONLY}")

    def diagnostics(self) -> dict[str, Any]:
        counts = self._tap.counts()
        if self._listener:
            self._dropped += self._listener.dropped()
        return {
            "listening_on": self._tap.name,
            "open": self._listener is not None,
            "exchanges": self._answered,
            "dropped_packets": self._dropped,
        } | {name: sum(getattr(one, name) for one in counts) for name in Counts.__struct_fields__}

    def close(self) -> None:
        self._closed = True
        self._timer.cancel()
        self._release()

    def _open(self) -> None:
        self._opening = True
        self._loop.run_in_executor(None, self._tap.open).add_done_callback(self._opened)

    def _opened(self, opening: "asyncio.Future[Listener]") -> None:
        self._opening = False
        try:
            self._listener = opening.result()
        except (OSError, Invalid) as error:
            self._break(error)
            return
        self._loop.add_reader(self._listener.fileno(), self._read)
        if self._closed:
            self._release()

    def _release(self) -> None:
        listener, self._listener = self._listener, None
        if listener:
            self._loop.remove_reader(listener.fileno())
            listener.close()

    def _break(self, error: Exception) -> None:
        self._release()
        self._tap.forget()
        is_down = isinstance(error, OSError) and error.errno == errno.ENETDOWN
        self._broken = f"cannot listen on {self._tap.name}: the interface is down" if is_down else str(error)
        for unit in self._units:
            unit.review(self._broken, "")

    def _read(self) -> None:
        if not (listener := self._listener):
            return
        now = self._loop.time()
        stalled, self._awake_at = now - self._awake_at > _STALLED_AFTER, now
        try:
            if stalled and not self._tap.keeps_times:
                while listener.read():
                    pass
                self._tap.forget()
            heard = listener.read()
        except OSError as error:
            self._break(error)
            return
        date = time.time()
        for stamp, chunk in heard:
            self._heard_at, self._broken = now, ""
            self._deliver(self._tap.feed(now - max(date - stamp, 0) if self._tap.keeps_times else now, chunk))

    def _deliver(self, exchanges: list[Exchange]) -> None:
        for exchange in exchanges:
            self._answered += exchange.reply is not None
            for unit in self._units:
                if unit.id == exchange.unit:
                    unit.take(exchange)

    def _schedule_review(self) -> None:
        # On a grid, so that all wires share one wake-up.
        now = self._loop.time()
        self._timer = self._loop.call_at((round(now / REVIEW_EVERY) + 1) * REVIEW_EVERY, self._review)

    def _review(self) -> None:
        self._schedule_review()
        self._read()
        now = self._awake_at = self._loop.time()
        if self._listener:
            # Not on opening: an interface that is down opens, and fails at the first read.
            self._broken = ""
            self._deliver(self._tap.settle(now))
        elif not self._opening:
            self._open()
        for unit in self._units:
            unit.review(self._broken, self._why_quiet(now))

    def _why_quiet(self, now: float) -> str:
        if now - self._heard_at > _QUIET_AFTER:
            return f"nothing is heard on {self._tap.name}"
        if not self._answered:
            return (
                f"there is traffic on {self._tap.name}, but no request with its reply; {self._tap.noise_hint}"
            )
        return ""
