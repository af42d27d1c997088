"""Events, and the state of a device."""

from typing import Any, Literal

from msgspec import Struct

from fieldhand.config.devices import Value
from fieldhand.protocols.ean.messages import Token

Severity = Literal["info", "warning", "error", "critical"]


class Event(Struct, omit_defaults=True):
    event_id: str
    event_type: str
    agent_id: str
    timestamp: int
    severity: Severity
    device_id: str | None = None
    point_id: str | None = None
    value: Value | None = None
    previous_value: Value | None = None
    metadata: dict[str, Any] | None = None
    # Of a device's going online or offline.
    device_name: str | None = None
    reason: str | None = None


class PointState(Struct, gc=False):
    """`timestamp` is the sample's time. It need not rise, so states apply in the order of their arrival."""

    value: Value | None
    timestamp: int
    quality: str
    source: str = "driver"


class DeviceShadow(Struct):
    agent_id: str
    device_id: str
    device_status: str
    last_updated: int
    points: dict[str, PointState]


class State(Struct, omit_defaults=True):
    """The body of a full state and of a delta. A large device's comes in several parts."""

    shadow: DeviceShadow
    part: int = 1
    parts: int = 1


class StateQuery(Struct):
    device_id: Token | None = None
