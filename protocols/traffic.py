"""What a capture decoder finds in recorded traffic, in terms that suit any protocol."""

from array import array
from typing import Any

from msgspec import Struct, field


class Source(Struct, frozen=True, order=True):
    """One device. On a serial line `host` is empty and `port` is 0."""

    protocol: str
    host: str
    port: int
    unit: int


class Series(Struct):
    """The replies to one distinct read, oldest first.

    `start` and `count` are in the area's own cells, such as registers or coils. `data` holds the replies end
    to end, each `width` bytes long and exactly as on the wire.
    """

    source: Source
    area: str
    start: int
    count: int
    width: int
    # Unix seconds. If the recording has no times, they only give the order.
    times: "array[float]" = field(default_factory=lambda: array("d"))
    data: bytearray = field(default_factory=bytearray)


class Read(Struct):
    """A distinct read request, answered or not."""

    source: Source
    area: str
    start: int
    count: int
    asked: int = 0
    answered: int = 0
    # The device's last refusal, as its protocol numbers them.
    refusal: int | None = None


class Write(Struct):
    """A distinct place that was written, with the last data sent to it."""

    source: Source
    area: str
    start: int
    count: int
    data: bytes
    times_seen: int = 0


class Traffic(Struct):
    # The protocol with the most traffic, and how sure that is.
    protocol: str
    confidence: float
    has_times: bool = True
    exchanges: int = 0
    servers: list[str] = []
    masters: list[str] = []
    other_protocols: list[str] = []
    series: list[Series] = []
    reads: list[Read] = []
    writes: list[Write] = []
    # What a device said of itself, such as its vendor and product code.
    identities: dict[Source, dict[str, Any]] = {}
    warnings: list[str] = []
    # Every device that was addressed, even if only with a write or a diagnostic.
    sources: list[Source] = []
