"""A client of any EAN agent, with the same calls over HTTP, NATS and MQTT. See docs/sdk.md."""

from fieldhand.protocols.ean.sdk.blocking import Client, Subscription
from fieldhand.protocols.ean.sdk.client import AsyncClient
from fieldhand.protocols.ean.sdk.errors import (
    CannotConnect,
    EanError,
    Failed,
    NoReply,
    NoTarget,
    OutcomeUnknown,
    Refused,
)
from fieldhand.protocols.ean.sdk.results import Agent, Event, PointValue, Reading, Response, Written
from fieldhand.protocols.ean.sdk.subscription import AsyncSubscription
from fieldhand.protocols.ean.sdk.transport import EVERY_AGENT, Access

__all__ = [
    "EVERY_AGENT",
    "Access",
    "Agent",
    "AsyncClient",
    "AsyncSubscription",
    "CannotConnect",
    "Client",
    "EanError",
    "Event",
    "Failed",
    "NoReply",
    "NoTarget",
    "OutcomeUnknown",
    "PointValue",
    "Reading",
    "Refused",
    "Response",
    "Subscription",
    "Written",
]
