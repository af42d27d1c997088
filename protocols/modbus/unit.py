"""One Modbus unit: runs its read plans, and tells a dead unit from a read that it will not answer."""

import asyncio
from collections.abc import Sequence
from itertools import cycle
from typing import Any

from fieldhand.config.devices import Value
from fieldhand.protocols.driver import Fault, Reading, Session
from fieldhand.protocols.modbus import pdu
from fieldhand.protocols.modbus.link import POLL, SPARE, URGENT, Link
from fieldhand.protocols.modbus.pdu import ExceptionReply, LinkDown, LinkLost, Malformed, ModbusError, NoReply
from fieldhand.protocols.modbus.planner import Block, Limits, Plan, plan_blocks
from fieldhand.protocols.modbus.points import item_for
from fieldhand.protocols.modbus.settings import ModbusDevice
from fieldhand.protocols.modbus.writing import write_point

# A probe of a dead unit takes a timeout from its neighbours. This leaves them nine tenths of the bus.
LONGEST_PROBE_WAIT_IN_TIMEOUTS = 10
FIRST_MISSING_RETRY, LONGEST_MISSING_RETRY = 1.0, 60.0
FORGET_HOLES_AFTER = 3600.0
_FACTOR_MOVED = Fault("scale_factor", "the scale factor changed while the value was read")


class _Offline(Exception):
    """Neither this read nor any other is answered."""


class _Failed(Exception):
    """The unit is there, and this read gave nothing. With `too_much`, a smaller one might."""

    def __init__(self, fault: Fault, *, too_much: bool = False) -> None:
        self.fault = fault
        self.too_much = too_much


def plans_for(device: ModbusDevice) -> list[Plan]:
    limits = Limits.of(device.config)
    return [
        Plan(
            plan_blocks([item_for(device.points[i], at) for at, i in enumerate(group.indexes)], limits),
            limits,
        )
        for group in device.scan_groups()
    ]


class Unit(Session):
    def __init__(self, link: Link, device: ModbusDevice, on_link: list["Unit"]) -> None:
        self.id = device.config.slave_id
        self._link = link
        self._device = device
        self._on_link = on_link
        self._retries = 1 if device.config.max_retries is None else device.config.max_retries
        self._groups = device.scan_groups()
        self._plans = plans_for(device)
        self._time = asyncio.get_running_loop().time
        self._forget_at = self._time() + FORGET_HOLES_AFTER
        self._last_answered: pdu.Request | None = None
        self._probe_points = cycle(point for point in device.points if point.readable)
        self._offline = ""
        self._probe_at = self._probe_wait = self._probed_at = 0.0
        on_link.append(self)

    async def poll(self, group: int) -> Reading:
        plan = self._plans[group]
        try:
            if self._offline:
                await self._come_back(POLL, self._probe_at)
            await self._run(plan, POLL)
            if plan.has_learned or plan.worth_joining:
                await self._rejoin(plan)
        except _Offline:
            return Reading.unreachable(len(self._groups[group].indexes), self._offline)
        return plan.reading()

    async def read(self, indexes: Sequence[int], *, urgent: bool = False) -> Reading:
        handicap, plan = URGENT if urgent else SPARE, self._plan_of(indexes)
        try:
            if self._offline:
                # A caller may hurry the next probe, but not fill a shared bus with timeouts.
                await self._come_back(handicap, min(self._probe_at, self._probed_at + 4 * self._link.timeout))
            await self._run(plan, handicap)
        except _Offline:
            return Reading.unreachable(len(indexes), self._offline)
        return plan.reading()

    async def write(self, index: int, value: Value, deadline: float) -> None:
        await write_point(self._link, self._device.config, self._device.points[index], value, deadline)
        self._probe_at = 0.0

    def diagnostics(self) -> dict[str, Any]:
        blocks = [block for plan in self._plans for block in plan.blocks]
        return {
            "slave_id": self.id,
            "reads": [str(block) for block in blocks if not block.retry_wait],
            "missing": [str(block) for block in blocks if block.retry_wait],
        }

    def close(self) -> None:
        self._on_link.remove(self)

    def _plan_of(self, indexes: Sequence[int]) -> Plan:
        """The polls' own blocks, cut down to these points, so that what they have learned holds."""
        positions = {index: position for position, index in enumerate(indexes)}
        blocks = []
        for group, plan in zip(self._groups, self._plans, strict=True):
            for block in plan.blocks:
                wanted = ((item, positions.get(group.indexes[item.position])) for item in block.items)
                if items := [item._replace(position=at) for item, at in wanted if at is not None]:
                    blocks.append(Block(items, block.far_factor))
        return Plan(blocks, Limits.of(self._device.config))

    async def _run(self, plan: Plan, handicap: float) -> None:
        pending = plan.blocks[::-1]
        while pending:
            block = pending.pop()
            if block.retry_wait and self._time() < block.retry_at:
                continue
            try:
                if block.far_factor:
                    block.accept(await self._read_with_far_factor(block, handicap))
                else:
                    block.accept(await self._read(block.request, handicap))
            except _Failed as failure:
                if failure.too_much and (parts := plan.split(block)):
                    pending += reversed(parts)
                    continue
                block.fail(failure.fault)
                if failure.too_much:
                    block.retry_wait = min(2 * block.retry_wait or FIRST_MISSING_RETRY, LONGEST_MISSING_RETRY)
                    block.retry_at = self._time() + block.retry_wait
            else:
                if block.retry_wait:
                    block.retry_wait = 0.0
                    plan.forgive(block)

    async def _rejoin(self, plan: Plan) -> None:
        if self._time() >= self._forget_at:
            self._forget_at = self._time() + FORGET_HOLES_AFTER
            for learned in self._plans:
                learned.forgive()
        while plan.worth_joining and (join := plan.next_join()):
            parts, joined = join
            try:
                read = (
                    self._read_with_far_factor(joined, POLL)
                    if joined.far_factor
                    else self._read(joined.request, POLL)
                )
                joined.accept(await read)
            except _Failed:
                plan.refuse(joined)
            else:
                plan.replace(parts, [joined])

    async def _read_with_far_factor(self, block: Block, handicap: float) -> bytes:
        assert block.far_factor
        read_factor = pdu.read(block.far_factor.table, block.far_factor.offset, 1)
        before = await self._read(read_factor, handicap)
        for _ in range(2):
            data = await self._read(block.request, handicap)
            after = await self._read(read_factor, handicap)
            if after == before:
                return data + after
            before = after
        raise _Failed(_FACTOR_MOVED)

    async def _read(self, request: pdu.Request, handicap: float) -> bytes:
        retries = self._retries
        while True:
            try:
                data = await self._link.request(self.id, request, handicap)
            except ModbusError as error:
                await self._judge(error, handicap, last_try=not retries)
                retries -= 1
            else:
                self._last_answered = request
                return data

    async def _judge(self, error: ModbusError, handicap: float, *, last_try: bool) -> None:
        """Returns if the read is worth another try."""
        match error:
            case LinkLost() if not last_try:
                return
            case LinkDown() | LinkLost() | ExceptionReply(from_bridge=True):
                raise self._gone(error)
            case NoReply():
                # Some devices meet a register that they lack with silence.
                await self._probe(handicap)
                failure = _Failed(
                    Fault("refused", "the device answers other reads, but not this"), too_much=True
                )
            case ExceptionReply(code=pdu.BUSY | pdu.ACKNOWLEDGE):
                failure = _Failed(Fault("refused", str(error)))
            case ExceptionReply():
                too_much = error.code in (pdu.ILLEGAL_ADDRESS, pdu.ILLEGAL_VALUE)
                raise _Failed(Fault("refused", str(error)), too_much=too_much)
            case _:
                failure = _Failed(Fault("malformed", str(error)), too_much=isinstance(error, pdu.ShortReply))
        if last_try:
            raise failure

    async def _come_back(self, handicap: float, not_before: float) -> None:
        if self._time() < not_before:
            raise _Offline
        # Holds off the unit's other scan groups: one probe is enough.
        self._probed_at = self._time()
        self._probe_at = self._probed_at + self._probe_wait
        await self._probe(handicap)
        self._offline, self._probe_wait = "", 0.0
        for plan in self._plans:
            for block in plan.blocks:
                block.retry_at = 0.0

    async def _probe(self, handicap: float) -> None:
        """Asks for what the unit last answered, or else for each of its points in turn."""
        request, self._last_answered = self._last_answered, None
        if request is None:
            item = item_for(next(self._probe_points), 0)
            request = pdu.read(item.table, item.start, item.end - item.start)
        try:
            await self._link.request(self.id, request, handicap)
        except ModbusError as error:
            answered = isinstance(error, Malformed) or (
                isinstance(error, ExceptionReply) and not error.from_bridge
            )
            if not answered:
                raise self._gone(error) from None
        self._last_answered = request

    def _gone(self, error: ModbusError) -> _Offline:
        self._offline = str(error)
        timeout = self._link.timeout
        if isinstance(error, LinkDown | LinkLost):  # the link paces its own reconnection
            self._probe_wait = 0.0
        elif any(unit.id != self.id for unit in self._on_link):
            self._probe_wait = min(2 * self._probe_wait or timeout, LONGEST_PROBE_WAIT_IN_TIMEOUTS * timeout)
        else:
            self._probe_wait = min(timeout, 1.0)
        self._probed_at = self._time()
        self._probe_at = self._probed_at + self._probe_wait
        return _Offline()
