"""Turns what the shadows report into messages, each encoded once for all uplinks."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import orjson

from fieldhand.actors.clock import EARLIEST_TRUE_MS, WallClock
from fieldhand.actors.kernel.actor import Actor
from fieldhand.actors.kernel.message import Ref
from fieldhand.actors.messages import LinkChanged, Report
from fieldhand.actors.uplink.outbox import Add, OutboxMessage
from fieldhand.config.gateway import Agent, Uplink
from fieldhand.protocols.ean import topics
from fieldhand.protocols.ean.broker import Outgoing
from fieldhand.protocols.ean.messages import new_id

# Keeps a message under the 1 MB that NATS allows by default.
MOST_POINTS_IN_A_MESSAGE = 2500


class Outlet(NamedTuple):
    settings: Uplink
    outbox: Ref[OutboxMessage]


class Publisher(Actor[Report | LinkChanged]):
    def __init__(
        self, agent: Callable[[], Agent], outlets: Callable[[], list[Outlet]], clock: WallClock
    ) -> None:
        self._agent = agent
        self._outlets = outlets
        self._clock = clock

    async def receive(self, message: Report | LinkChanged) -> None:
        if isinstance(message, Report):
            outboxes = [outbox for settings, outbox in self._outlets() if "data" in settings.streams]
            for outgoing in self._data(message) if outboxes else ():
                for outbox in outboxes:
                    outbox.tell(Add(outgoing))

    def _data(self, report: Report) -> list[Outgoing]:
        if report.chosen is None and len(report.ids) <= MOST_POINTS_IN_A_MESSAGE:
            return [self._data_message(report, None)]
        chosen = range(len(report.ids)) if report.chosen is None else report.chosen
        starts = range(0, len(chosen), MOST_POINTS_IN_A_MESSAGE)
        return [self._data_message(report, chosen[at : at + MOST_POINTS_IN_A_MESSAGE]) for at in starts]

    def _data_message(self, report: Report, chosen: Sequence[int] | None) -> Outgoing:
        agent, ids, values = self._agent().id, report.ids, report.values
        timestamp = self._clock.ms(report.at)
        body: dict[str, Any] = {
            "node_id": agent,
            "device_id": report.station.id,
            "timestamp": timestamp,
            "quality": report.device_quality,
            "is_full_snapshot": chosen is None and report.whole_device,
            "points": dict(zip(ids, values, strict=False))
            if chosen is None
            else {ids[i]: values[i] for i in chosen},
        }
        if faults := report.faults:
            body["reasons"] = {ids[i]: faults[i].code for i in chosen or faults if i in faults}
        if timestamp < EARLIEST_TRUE_MS:
            body["clock_unset"] = True
        header = {
            "message_id": new_id(),
            "timestamp": timestamp,
            "source": agent,
            "message_type": "data",
            "version": "1.0",
        }
        return Outgoing(topics.data(agent, report.station.id), orjson.dumps({"header": header, "body": body}))
