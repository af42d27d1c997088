"""What a client needs of a way to the agents."""

import os
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Literal, TypedDict

from fieldhand.config.errors import Invalid
from fieldhand.protocols.ean.messages import InvokeRequest
from fieldhand.protocols.ean.sdk.results import Agent, Event, Response

CONNECT_WITHIN = 10.0
DISCOVER_FOR = 1.0
EVERY_AGENT = "*"
# None stands for an event that could not be read.
Deliver = Callable[[Event | None], None]
# Inside it events are delivered. It gives a function that waits for the loss, and returns the reason.
Stream = AbstractAsyncContextManager[Callable[[], Awaitable[str]]]


class Access(TypedDict, total=False):
    """An empty one counts as not given."""

    token: str
    username: str
    password: str
    credentials_file: str
    ca_file: str
    cert_file: str
    key_file: str
    pinned_file: str
    caller: str
    subject_form: Literal["dots", "slash"]


class Transport(ABC):
    """Connects when first used and again after a loss, but sends no request twice."""

    # How long to wait for the reply to a call that has no timeout of its own.
    patience: float

    @abstractmethod
    async def default_target(self) -> str | None: ...

    @abstractmethod
    async def discover(self, target: str | None, wait: float) -> list[Agent]: ...

    @abstractmethod
    async def invoke(self, request: InvokeRequest, within: float) -> Response: ...

    @abstractmethod
    async def status(self, target: str | None, invoke_id: str, within: float) -> Response: ...

    @abstractmethod
    def stream(self, target: str | None, wanted: dict[str, str], deliver: Deliver) -> Stream:
        """It may deliver more than is `wanted`."""

    @abstractmethod
    async def close(self) -> None: ...


def new_transport(url: str, access: Access) -> Transport:
    """Imports only what this URL needs."""
    if unknown := access.keys() - Access.__optional_keys__:
        raise TypeError(f"unknown setting {min(unknown)!r}")
    given = {name: str(value) for name, value in access.items() if value}
    scheme = url.partition("://")[0].lower()
    if scheme in ("nats", "tls", "mqtt", "mqtts"):
        from fieldhand.protocols.ean.sdk.over_broker import OverBroker

        return OverBroker(url, given)
    from fieldhand.protocols.ean.sdk.over_http import OverHttp

    return OverHttp(url, given)


def refuse_settings(given: dict[str, str], names: tuple[str, ...], where: str) -> None:
    for name in names:
        if name in given:
            raise Invalid(f"{name} has no use with {where}; leave it out", name)


def random_id() -> str:
    """Not a serial number: forked processes would share those, and one's write pass for another's repeat."""
    return os.urandom(9).hex()
