"""What the decoders of both framings share."""

from abc import ABC, abstractmethod

from fieldhand.protocols.modbus.sniffing.pairing import Counts, Exchange, Pairing


class Sniffer(ABC):
    """Follows one connection or one bus. Every request comes out once, with its reply or without."""

    def __init__(self) -> None:
        self.counts = Counts()
        self._pairing = Pairing(self.counts)

    @abstractmethod
    def feed(self, time: float, chunk: bytes, from_master: bool) -> list[Exchange]:
        """The exchanges that these bytes complete."""

    @abstractmethod
    def gap(self, from_master: bool) -> None:
        """Bytes that this side sent are missing here."""

    def finish(self) -> list[Exchange]:
        """The requests that are still open."""
        self._pairing.finish()
        return self._pairing.take()
