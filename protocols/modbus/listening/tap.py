"""What a serial line and a mirrored interface have in common."""

from abc import ABC, abstractmethod

from fieldhand.protocols.modbus.sniffing.pairing import Counts, Exchange
from fieldhand.protocols.tapping.listeners import Listener

# Seconds of silence after which no frame goes on, and no missing segment will come.
SETTLED_AFTER = 0.25


class Tap(ABC):
    """Times are on the loop's clock."""

    name: str
    # What to check when bytes come and none of them make an exchange.
    noise_hint: str
    # Whether what waits to be read keeps the time at which it came.
    keeps_times: bool

    @abstractmethod
    def open(self) -> Listener:
        """May block. Raises OSError or `Invalid`."""

    @abstractmethod
    def feed(self, at: float, heard: bytes) -> list[Exchange]: ...

    @abstractmethod
    def settle(self, now: float) -> list[Exchange]:
        """The exchanges that have waited long enough for what might follow them."""

    @abstractmethod
    def forget(self) -> None:
        """An unknown amount went unheard."""

    @abstractmethod
    def counts(self) -> list[Counts]: ...
