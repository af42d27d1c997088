"""The exchanges on a serial line."""

from fieldhand.protocols.modbus.listening.tap import SETTLED_AFTER, Tap
from fieldhand.protocols.modbus.listening.vetting import Vetting
from fieldhand.protocols.modbus.ports import stable_name
from fieldhand.protocols.modbus.settings import SerialSettings
from fieldhand.protocols.modbus.sniffing.pairing import Counts, Exchange
from fieldhand.protocols.modbus.sniffing.rtu import RtuSniffer
from fieldhand.protocols.tapping.listeners import Listener, SerialListener


class SerialTap(Tap):
    noise_hint = "check baud_rate, parity and the wiring"
    keeps_times = False

    def __init__(self, settings: SerialSettings) -> None:
        self._settings = settings
        self._path = self.name = settings.port
        self._sniffer = RtuSniffer()
        self._vetting = Vetting(self._sniffer.counts)
        self._heard_at = 0.0

    def open(self) -> Listener:
        settings = self._settings
        listener = SerialListener(
            self._path,
            settings.baud_rate,
            settings.parity,
            settings.stop_bits,
            rts_sends_high=settings.rts_active == "high",
        )
        if self._path == settings.port:
            self._path = stable_name(settings.port)
        return listener

    def feed(self, at: float, heard: bytes) -> list[Exchange]:
        self._heard_at = at
        return self._vetting.take(self._sniffer.feed(at, heard))

    def settle(self, now: float) -> list[Exchange]:
        freed = self._sniffer.pause() if now - self._heard_at >= SETTLED_AFTER else []
        return self._vetting.take(freed) + self._vetting.release(now)

    def forget(self) -> None:
        self._sniffer.gap()

    def counts(self) -> list[Counts]:
        return [self._sniffer.counts]
