"""What a southbound protocol gives the gateway: a `Driver`, its `Connection`s and their `Session`s."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from fieldhand.config.devices import (
    AnyDevice,
    ChannelT,
    Descriptor,
    Device,
    DeviceT,
    PointT,
    Value,
)

FaultCode = Literal[
    "unread",  # nothing has been heard yet
    "stale",  # the last sample is too old
    "offline",  # the device or its link does not answer
    "refused",  # the device answers, but not with this point
    "malformed",  # the reply breaks the protocol
    "sentinel",  # the device says that it has no value
    "invalid",  # the bytes are no value of this type
    "scale_factor",  # the point's scale factor is unusable
]
# The read itself worked, though it gave no value.
VALUE_FAULTS: frozenset[FaultCode] = frozenset(("sentinel", "invalid", "scale_factor"))


class Fault(Struct, frozen=True, array_like=True):
    code: FaultCode
    detail: str

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"


class Reading(Struct, array_like=True, gc=False):
    """Some points as columns. A value is None exactly where `faults` has its position.

    Nobody changes the list or the dict afterwards, so an unchanged reading is passed on as it is.
    """

    values: list[Value | None]
    faults: dict[int, Fault]
    offline: str = ""

    @classmethod
    def unreachable(cls, count: int, reason: str) -> "Reading":
        return cls([None] * count, dict.fromkeys(range(count), Fault("offline", reason)), reason)


class NotWritten(Exception):
    """The device certainly did not take the value: it was never sent, or the device refused it."""


class Expired(NotWritten):
    """The deadline passed before the write's turn came, so it was discarded."""


class OutcomeUnknown(Exception):
    """The write was sent and not acknowledged. It may have taken effect, and must not be sent again."""


class DiscoveryFailed(Exception):
    """The search could not be made, as opposed to finding nothing."""


class Session(ABC):
    """One device on a connection. Points are named by their index in `device.points`."""

    @abstractmethod
    async def poll(self, group: int) -> Reading:
        """Reads one of `device.scan_groups()`. A fault of the device is part of the result."""

    @abstractmethod
    async def read(self, indexes: Sequence[int], *, urgent: bool = False) -> Reading:
        """Reads now, in spare bus time unless `urgent`."""

    @abstractmethod
    async def write(self, index: int, value: Value, deadline: float) -> None:
        """Sends at most once, and not after `deadline` on the loop's clock."""

    @abstractmethod
    def diagnostics(self) -> dict[str, Any]: ...

    @abstractmethod
    def close(self) -> None: ...


class Connection(ABC):
    """One wire. It connects when first needed, and again whenever it is lost."""

    @abstractmethod
    def attach(self, device: AnyDevice) -> Session: ...

    @abstractmethod
    def diagnostics(self) -> dict[str, Any]: ...

    @abstractmethod
    def close(self) -> None: ...

    async def discover(self, scope: str) -> list[dict[str, Any]]:
        """The devices that answer. `scope` narrows the search, in the driver's own terms."""
        raise DiscoveryFailed("this protocol cannot search for devices")


class Driver(Descriptor[ChannelT, DeviceT, PointT]):
    # Protocols of one family share a scan host.
    family: str
    can_discover = False
    # Such a line takes one master only.
    ends_in_serial_line = False

    @property
    def shown_as(self) -> str:
        """The protocol's name for EdgeOS."""
        return self.protocol

    def why_offline(self, settings: ChannelT) -> str:
        """Not empty for a channel that is only a placeholder, and must not be connected."""
        return ""

    def may_be(self, device: Device[DeviceT, PointT], found: dict[str, Any]) -> bool:
        """Whether something that `discover` found on this device's wire could be this device."""
        return True

    @abstractmethod
    def standard_address(self, text: str) -> str | None:
        """An address as `check_point` would spell it, or None if it is none."""

    @abstractmethod
    def read_plan(self, device: Device[DeviceT, PointT]) -> list[str]:
        """The requests of one round of polls, a line each, for people."""

    @abstractmethod
    def connect(self, settings: ChannelT) -> Connection: ...


AnyDriver = Driver[Any, Any, Any]
