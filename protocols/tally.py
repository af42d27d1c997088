"""Collects what capture decoders find into a `Traffic`, in bounded memory."""

from array import array
from itertools import pairwise

from msgspec import Struct

from fieldhand.protocols.traffic import Read, Series, Source, Traffic, Write

MOST_SAMPLE_BYTES = 48 << 20
MOST_PLACES = 20_000
_TIME_BYTES = 8
_Place = tuple[Source, str, int, int]


class Polled(Struct):
    """A read and its replies, of which every `stride`th is kept."""

    read: Read
    series: Series | None = None
    stride: int = 1
    offered: int = 0


class Tally:
    def __init__(self, most_sample_bytes: int = MOST_SAMPLE_BYTES) -> None:
        self.exchanges = 0
        self._most_sample_bytes = self._room = most_sample_bytes
        self._polled: dict[_Place, Polled] = {}
        self._writes: dict[_Place, Write] = {}
        self._identities: dict[Source, dict[str, str]] = {}
        self._overflowed = False

    def heard(self, source: Source) -> None:
        if source not in self._identities and self._has_room(len(self._identities)):
            self._identities[source] = {}

    def identify(self, source: Source, facts: dict[str, str]) -> None:
        self._identities.get(source, {}).update((name, text) for name, text in facts.items() if text)

    def polled(self, source: Source, area: str, start: int, count: int) -> Polled | None:
        """None once there are too many."""
        place = source, area, start, count
        if place not in self._polled and self._has_room(len(self._polled)):
            self._polled[place] = Polled(Read(*place))
        return self._polled.get(place)

    def write(self, source: Source, area: str, start: int, count: int, data: bytes) -> None:
        place = source, area, start, count
        if place in self._writes or self._has_room(len(self._writes)):
            write = self._writes.setdefault(place, Write(*place, data))
            write.data, write.times_seen = data, write.times_seen + 1

    def sample(self, polled: Polled, time: float, data: bytes) -> None:
        offered, polled.offered = polled.offered, polled.offered + 1
        if offered % polled.stride:
            return
        if (series := polled.series) is None:
            read = polled.read
            series = polled.series = Series(read.source, read.area, read.start, read.count, len(data))
        series.times.append(time)
        series.data += data
        self._room -= len(data) + _TIME_BYTES
        if self._room < 0:
            self._thin()

    def fill(self, traffic: Traffic) -> None:
        polled = [self._polled[place] for place in sorted(self._polled)]
        traffic.exchanges = self.exchanges
        traffic.sources = sorted(self._identities)
        traffic.reads = [one.read for one in polled if one.read.asked]
        traffic.series = [_in_order(one.series) for one in polled if one.series]
        traffic.writes = [self._writes[place] for place in sorted(self._writes)]
        traffic.identities = {source: facts for source, facts in self._identities.items() if facts}
        if (stride := max((one.stride for one in polled), default=1)) > 1:
            traffic.warnings.append(
                f"the replies hold over {self._most_sample_bytes / 2**20:g} MB of values, so the longest "
                f"series were thinned evenly, down to one reply in {stride}"
            )
        if self._overflowed:
            traffic.warnings.append(
                f"only the first {MOST_PLACES:,} distinct reads, writes and units are kept"
            )

    def _has_room(self, used: int) -> bool:
        self._overflowed |= used >= MOST_PLACES
        return used < MOST_PLACES

    def _thin(self) -> None:
        """Halves the series of more than average length, so that a rare read keeps its few replies."""
        kept = [(one, one.series) for one in self._polled.values() if one.series]
        average = sum(len(series.times) for _, series in kept) / len(kept)
        for one, series in kept:
            if len(series.times) >= max(average / 2, 2):
                before = len(series.times)
                _keep(series, range(0, before, 2))
                one.stride *= 2
                self._room += (before - len(series.times)) * (series.width + _TIME_BYTES)
        if self._room < 0:
            self._room = self._most_sample_bytes // 8


def _keep(series: Series, rows: range | list[int]) -> None:
    data, width = bytearray(), series.width
    for row in rows:
        data += series.data[row * width : (row + 1) * width]
    series.times, series.data = array("d", (series.times[row] for row in rows)), data


def _in_order(series: Series) -> Series:
    """Several masters can poll one range, and a connection that waits for a segment reports late."""
    if any(earlier > later for earlier, later in pairwise(series.times)):
        _keep(series, sorted(range(len(series.times)), key=series.times.__getitem__))
    return series
