"""One unit that another master polls: turns its exchanges into readings, and its silence into reasons."""

import asyncio
from collections.abc import Iterator
from typing import Any

from fieldhand.protocols.driver import Fault, Hear, Part, PassiveSession, Reading, lifetime
from fieldhand.protocols.modbus.listening.view import Piece, View
from fieldhand.protocols.modbus.pdu import EXCEPTION_FLAG, ExceptionReply
from fieldhand.protocols.modbus.points import item_for
from fieldhand.protocols.modbus.settings import ModbusDevice
from fieldhand.protocols.modbus.sniffing.pairing import Exchange
from fieldhand.protocols.modbus.sniffing.recording import range_read

OFFLINE_AFTER_UNANSWERED = 3
_MOST_VIEWS = 512
_NEVER_READ = Fault("unread", "the master has not been heard to read this point")
_NO_LONGER_READ = Fault("stale", "the master has stopped reading this point")


class OverheardUnit(PassiveSession):
    def __init__(self, device: ModbusDevice, on_wire: list["OverheardUnit"]) -> None:
        self.id = device.config.slave_id
        self._device, self._on_wire = device, on_wire
        self._groups = device.scan_groups()
        self._items = [
            [item_for(device.points[index], at) for at, index in enumerate(group.indexes)]
            for group in self._groups
        ]
        self._time = asyncio.get_running_loop().time
        self._views: dict[tuple[str, int, int], View] = {}
        # For each group, why a point has no value while no current read holds it.
        self._excuses = [dict.fromkeys(range(len(items)), _NEVER_READ) for items in self._items]
        self._answered_at: float | None = None
        self._alive_until = self._time() + lifetime(device.interval, device.stale_after)
        self._unanswered = 0
        self._bridge_says = ""
        self._hear: Hear

    def follow(self, hear: Hear) -> None:
        self._hear = hear
        self._on_wire.append(self)

    def close(self) -> None:
        if self in self._on_wire:
            self._on_wire.remove(self)

    def diagnostics(self) -> dict[str, Any]:
        reads = [f"{view.name} every {view.pace:.3g} s" for view in self._views.values() if view.pace]
        return {"slave_id": self.id, "overheard_reads": reads}

    def take(self, exchange: Exchange) -> None:
        at, reply = exchange.time, exchange.reply
        refusal = ExceptionReply(reply[1]) if reply and reply[0] & EXCEPTION_FLAG else None
        if reply is None or (refusal and refusal.from_bridge):
            self._unanswered += at > (self._answered_at or 0)
            if refusal:
                self._bridge_says = str(refusal)
                if self._is_alive() and self._answered_at and (view := self._view_of(exchange.request)):
                    view.note(at, refused=True)
                    self._refuse(view, at, Fault("refused", str(refusal)))
            return
        self._answered_at, self._unanswered, self._bridge_says = at, 0, ""
        if not (view := self._view_of(exchange.request)):
            self._live_on(at + lifetime(self._device.interval, self._device.stale_after))
            return
        view.note(at, refused=bool(refusal))
        self._live_on(at + view.good_for(self._device.interval, self._device.stale_after))
        if refusal:
            self._refuse(view, at, Fault("refused", str(refusal)))
            return
        for piece in view.pieces:
            good_for = self._good_for(view, piece)
            self._live_on(at + good_for)
            if at + good_for > self._time():
                self._hear(piece.group, at, piece.decode(reply[2:], good_for))

    def review(self, broken: str, quiet: str) -> None:
        """Says what is missing. `broken` is why the wire cannot be heard; `quiet`, why no unit is."""
        now = self._time()
        if broken or not self._is_alive():
            self._alive_until = 0.0
            reason = broken or self._bridge_says or quiet or f"no reply from unit {self.id} is overheard"
            for group, items in enumerate(self._items):
                self._hear(group, now, Reading.unreachable(len(items), reason))
        elif self._answered_at:
            missing = [excuses.copy() for excuses in self._excuses]
            for _, piece in self._current(now):
                for position in piece.positions:
                    missing[piece.group].pop(position, None)
            for group, faults in enumerate(missing):
                self._tell_faults(group, now, faults)

    def _is_alive(self) -> bool:
        # A master that asks in a burst for what is missing is still answered in between.
        silent_for = self._time() - (self._answered_at or 0)
        is_ignored = self._unanswered >= OFFLINE_AFTER_UNANSWERED and silent_for > self._briefest_life()
        return self._time() < self._alive_until and not is_ignored

    def _briefest_life(self) -> float:
        lives = (view.good_for(self._device.interval, None) for view in self._views.values() if view.pace)
        return min(lives, default=0.0)

    def _live_on(self, until: float) -> None:
        self._alive_until = max(self._alive_until, until)

    def _good_for(self, view: View, piece: Piece) -> float:
        return view.good_for(self._groups[piece.group].interval, self._device.stale_after)

    def _current(self, now: float) -> Iterator[tuple[View, Piece]]:
        for view in self._views.values():
            for piece in view.pieces:
                if now < view.heard_at + self._good_for(view, piece):
                    yield view, piece

    def _view_of(self, request: bytes) -> View | None:
        if not (read := range_read(request)):
            return None
        if not (view := self._views.get(read)):
            if len(self._views) >= _MOST_VIEWS:
                del self._views[min(self._views, key=lambda key: self._views[key].heard_at)]
            self._views[read] = view = View(self._items, *read)
            for (group, position), fault in view.unusable.items():
                if self._excuses[group][position] is _NEVER_READ:
                    self._excuses[group][position] = fault
            for piece in view.pieces:
                self._excuses[piece.group] |= dict.fromkeys(piece.positions, _NO_LONGER_READ)
        return view

    def _refuse(self, view: View, at: float, fault: Fault) -> None:
        """A master that is refused a large read may be getting the same points in smaller ones."""
        given = {
            (piece.group, position)
            for other, piece in self._current(at)
            if not other.refused
            for position in piece.positions
        }
        for piece in view.pieces:
            lost = (position for position in piece.positions if (piece.group, position) not in given)
            self._tell_faults(piece.group, at, dict.fromkeys(lost, fault))

    def _tell_faults(self, group: int, at: float, faults: dict[int, Fault]) -> None:
        if faults:
            by_place = dict(enumerate(faults.values()))
            self._hear(group, at, Reading([None] * len(faults), by_place, part=Part(list(faults), 0.0)))
