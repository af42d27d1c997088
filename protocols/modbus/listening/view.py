"""One of the master's reads: which of a device's points it holds, and how often it comes."""

from collections import deque
from collections.abc import Sequence

from fieldhand.protocols.driver import Fault, Part, Reading, lifetime
from fieldhand.protocols.modbus.address import BIT_TABLES, Table
from fieldhand.protocols.modbus.planner import Block
from fieldhand.protocols.modbus.points import Item

# A longer pause is an operator who has left the screen, and no pace.
SLOWEST_PACE = 120.0
_PAUSES_KEPT = 6
_IN_PARTS = Fault("unread", "the master reads only part of this value at a time, and parts are never joined")
_FACTOR_APART = Fault("scale_factor", "the master does not read the value and its scale factor together")


class Piece:
    """The points of one scan group that a read holds whole."""

    def __init__(self, group: int, items: list[Item], read_start: int) -> None:
        self.group = group
        self._block = block = Block(items)
        self.positions = block.decoder.positions
        self._skipped = block.start - read_start
        self._size = block.end - block.start

    def decode(self, data: bytes, good_for: float) -> Reading:
        block = self._block
        if block.table in BIT_TABLES:
            block.accept((int.from_bytes(data, "little") >> self._skipped).to_bytes(len(data), "little"))
        else:
            block.accept(data[2 * self._skipped : 2 * (self._skipped + self._size)])
        places = enumerate(self.positions) if block.faults else ()
        faults = {place: block.faults[position] for place, position in places if position in block.faults}
        return Reading(block.values, faults, part=Part(self.positions, good_for))


class View:
    def __init__(self, groups: Sequence[Sequence[Item]], table: Table, start: int, count: int) -> None:
        self.name = f"{table}:{start}-{start + count - 1}"
        self.pieces: list[Piece] = []
        # By group and position, the points that it touches and cannot give.
        self.unusable: dict[tuple[int, int], Fault] = {}
        self.heard_at = float("-inf")
        self.pace = 0.0
        self.refused = False
        self._pauses: deque[float] = deque(maxlen=_PAUSES_KEPT)
        end = start + count
        for group, items in enumerate(groups):
            whole = []
            for item in items:
                if item.table != table or item.end <= start or end <= item.start:
                    continue
                if item.start < start or end < item.end:
                    self.unusable[group, item.position] = _IN_PARTS
                elif item.factor and not (item.factor.table == table and start <= item.factor.offset < end):
                    self.unusable[group, item.position] = _FACTOR_APART
                else:
                    whole.append(item)
            if whole:
                self.pieces.append(Piece(group, whole, start))

    def note(self, at: float, *, refused: bool) -> None:
        if 0 < (pause := at - self.heard_at) <= SLOWEST_PACE:
            self._pauses.append(pause)
            # The second longest: reads can come in bursts, and one outage is no pace.
            self.pace = sorted(self._pauses)[-2] if len(self._pauses) > 1 else 0.0
        self.heard_at, self.refused = max(at, self.heard_at), refused

    def good_for(self, interval: float, stale_after: float | None) -> float:
        return lifetime(max(interval, self.pace), stale_after)
