"""One connection to a broker, the same for MQTT and NATS. It does not reconnect: its owner makes another."""

import asyncio
import ssl
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from fieldhand.config.gateway import Uplink


class Outgoing(NamedTuple):
    topic: str
    payload: bytes
    qos: int = 1
    retain: bool = False
    # The topic is a NATS subject already.
    verbatim: bool = False


class Incoming(NamedTuple):
    topic: str
    payload: bytes
    retained: bool = False
    # NATS's own reply subject.
    inbox: str = ""


Handler = Callable[[Incoming], None]


class BrokerError(Exception):
    """The connection could not be made, or is lost."""


class TooLarge(Exception):
    """The broker has said that it takes no message of this size."""


class Broker(ABC):
    def __init__(self) -> None:
        # It was reached, and turned us away.
        self.refused = False
        # Its result is the reason.
        self.lost: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    @abstractmethod
    async def open(self, settings: Uplink, client_id: str) -> None: ...

    @abstractmethod
    async def subscribe(self, topics: Iterable[str], handler: Handler) -> None:
        """Returns once the broker has taken the subscriptions."""

    @abstractmethod
    async def publish(self, message: Outgoing) -> None: ...

    @abstractmethod
    async def confirmed(self) -> None:
        """Returns once the broker has acknowledged all that was published before the call."""

    @abstractmethod
    async def close(self, *, gracefully: bool = False) -> None: ...

    def _lose(self, reason: str) -> None:
        if not self.lost.done():
            self.lost.set_result(reason)

    async def _unless_lost(self, future: "asyncio.Future[Any]") -> None:
        try:
            await asyncio.wait([future, self.lost], return_when=asyncio.FIRST_COMPLETED)
        finally:
            unfinished = future.cancel()
        if unfinished:
            raise BrokerError(self.lost.result())
        future.result()


def new_broker(settings: Uplink) -> Broker:
    """Imports only the client library that is needed."""
    if settings.address.transport == "mqtt":
        from fieldhand.protocols.ean.mqtt import MqttBroker

        return MqttBroker()
    from fieldhand.protocols.ean.nats import NatsBroker

    return NatsBroker()


def tls_context(settings: Uplink) -> ssl.SSLContext | None:
    if not settings.address.encrypted:
        return None
    return ssl.create_default_context(cafile=settings.ca_file or None)


def login(settings: Uplink) -> tuple[str, str]:
    return settings.username or settings.address.username, settings.password or settings.address.password
