"""Turns what happens in the gateway into messages, each encoded once for all the uplinks that want it."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any, Literal

from msgspec import Struct

from fieldhand.actors.clock import WallClock
from fieldhand.actors.kernel.actor import Actor
from fieldhand.actors.kernel.message import Message, Ref, Request
from fieldhand.actors.messages import Alerting, Happened, LinkChanged, Report, quality_of
from fieldhand.actors.site import Site
from fieldhand.actors.uplink import encoding
from fieldhand.actors.uplink.event_log import EventLog
from fieldhand.actors.uplink.outbox import Add, OutboxMessage
from fieldhand.actors.uplink.point_events import PointEvents
from fieldhand.actors.uplink.speaker import joins_ean
from fieldhand.config.gateway import Agent, Uplink
from fieldhand.protocols.ean import topics, v1
from fieldhand.protocols.ean.broker import Outgoing
from fieldhand.protocols.ean.events import Event, Severity
from fieldhand.protocols.ean.messages import new_id

# How often events that are over the budget get their turn.
CATCH_UP_EVERY = 0.1


class Outlet:
    def __init__(self, agent: Agent, settings: Uplink, outbox: Ref[OutboxMessage]) -> None:
        self.outbox = outbox
        self.v1 = topics.V1(settings.v1_prefix, agent.id)
        self.streams = (
            set(settings.streams) if joins_ean(agent, settings) else {"data"} & set(settings.streams)
        )
        if not agent.shadow_delta_publish:
            self.streams.discard("delta")
        self.devices = None if settings.devices is None else frozenset(settings.devices)


class Audience:
    """Who gets what, as configured now."""

    def __init__(self) -> None:
        self.agent = Agent()
        self.outlets: list[Outlet] = []

    def of(self, stream: str, device: str | None) -> list[Outlet]:
        return [
            outlet
            for outlet in self.outlets
            if stream in outlet.streams and (outlet.devices is None or not device or device in outlet.devices)
        ]


class SiteChanged(Message):
    site: Site


class EventCounts(Struct):
    published: int
    merged: int


class CountEvents(Request[EventCounts]):
    pass


PublisherMessage = Report | LinkChanged | Happened | Alerting | SiteChanged | CountEvents


class Publisher(Actor[PublisherMessage]):
    def __init__(self, audience: Audience, log: EventLog, clock: WallClock) -> None:
        self._audience = audience
        self._log = log
        self._clock = clock
        self._time = asyncio.get_running_loop().time
        self._point_events = PointEvents()
        self._behind = False
        self._events = 0
        self._offline: set[str] = set()

    async def receive(self, message: PublisherMessage) -> Any:
        if type(message) is Report:
            return self._report(message)
        match message:
            case Happened():
                self._event(message.event_type, message.at, message.severity, metadata=message.metadata)
            case LinkChanged():
                self._link_changed(message)
            case Alerting():
                self._alert(message)
            case SiteChanged():
                self._point_events.keep_only(message.site)
                for device in self._offline - message.site.stations.keys():
                    self._offline_alert(device, f"{device} is removed", self._time(), active=False)
            case CountEvents():
                return EventCounts(self._events, self._point_events.merged())
        return None

    def _report(self, report: Report) -> None:
        audience, device, timestamp = self._audience, report.station.id, self._clock.ms(report.at)
        agent = audience.agent.id
        if outlets := audience.of("data", device):
            for message_id, payload in encoding.data_messages(agent, report, timestamp):
                for outlet in outlets:
                    outlet.outbox.tell(Add(Outgoing(outlet.v1.data(device), payload, 1, message_id)))
        if outlets := audience.of("delta", device):
            for encoded in encoding.delta_messages(agent, report, timestamp):
                _deliver(outlets, lambda _: topics.state_delta(agent), encoded)
        # Going offline is one event, and not one for each point.
        if not any(fault.code == "offline" for fault in report.faults.values()):
            self._point_events.take(report)
            if not self._behind:
                self._tell_changes()
                if self._point_events.is_behind:
                    self._behind = True
                    self.spawn(self._catch_up())

    async def _catch_up(self) -> None:
        while self._point_events.is_behind:
            await asyncio.sleep(CATCH_UP_EVERY)
            self._tell_changes()
        self._behind = False

    def _tell_changes(self) -> None:
        for report, at, value, previous in self._point_events.due(
            self._audience.agent.event_budget, self._time()
        ):
            point, station = report.ids[at], report.station
            metadata = {
                "channel_id": station.channel.id,
                "quality": quality_of(report.faults.get(at) if value is None else None),
            }
            self._event(
                f"{point}.changed", report.at, "info", station.id, point, value, previous, metadata=metadata
            )

    def _link_changed(self, change: LinkChanged) -> None:
        station, online, timestamp = change.station, change.state == "online", self._clock.ms(change.at)
        word: Literal["online", "offline"] = "online" if online else "offline"
        reason = change.reason or (None if online else change.state)
        if not online:
            self._point_events.silence(station.revision)
        details = {"channel_id": station.channel.id, "protocol": station.driver.shown_as}
        times = (timestamp, None) if online else (None, timestamp)
        status = v1.DeviceStatus(
            self._audience.agent.id,
            station.id,
            station.device.name,
            word,
            details,
            times[0],
            times[1],
            reason,
        )
        self._v1(
            lambda outlet: outlet.v1.device_status(station.id, word),
            f"device_{word}",
            status,
            station.id,
            timestamp,
        )
        metadata = {"channel_id": station.channel.id, "device_name": station.device.name} | (
            {"reason": reason} if reason else {}
        )
        self._event(
            f"device.{word}", change.at, "info" if online else "warning", station.id, metadata=metadata
        )
        if (failing := not online and station.enabled) != (station.id in self._offline):
            self._offline_alert(
                station.id,
                f"{station.device.name} is {word}" + (f": {reason}" if reason else ""),
                change.at,
                active=failing,
            )

    def _offline_alert(self, device: str, text: str, at: float, *, active: bool) -> None:
        (self._offline.add if active else self._offline.discard)(device)
        self._alert(Alerting(f"offline:{device}", at, "major", "device_offline", text, active, device))

    def _alert(self, alerting: Alerting) -> None:
        agent, timestamp = self._audience.agent.id, self._clock.ms(alerting.at)
        alert = v1.Alert(
            node_id=agent,
            id=f"{agent}:{alerting.key}",
            device_id=alerting.device,
            point_id="",
            level=alerting.level,
            category=alerting.category,
            message=alerting.text,
            status="active" if alerting.active else "resolved",
            created_at=timestamp // 1000,
        )
        self._v1(lambda outlet: outlet.v1.shared("events/alert"), "alert", alert, alerting.device, timestamp)

    def _v1(
        self, topic: Callable[[Outlet], str], kind: str, body: object, device: str, timestamp: int
    ) -> None:
        if outlets := self._audience.of("data", device):
            _deliver(
                outlets,
                topic,
                encoding.enveloped(self._audience.agent.id, kind, v1.VERSION, body, timestamp),
                qos=2,
            )

    def _event(
        self,
        kind: str,
        at: float,
        severity: Severity,
        device: str | None = None,
        *change: Any,
        metadata: dict[str, Any],
    ) -> None:
        agent = self._audience.agent
        event = Event(new_id(), kind, agent.id, self._clock.ms(at), severity, device, *change)
        event.metadata = metadata
        self._events += 1
        self._log.add(event)
        if (agent.event_auto_publish or not device) and (outlets := self._audience.of("events", device)):
            encoded = encoding.enveloped(agent.id, "event", "2.0", event, event.timestamp)
            _deliver(outlets, lambda _: topics.event(agent.id), encoded)


def _deliver(
    outlets: Iterable[Outlet], topic: Callable[[Outlet], str], encoded: encoding.Encoded, qos: int = 1
) -> None:
    message_id, payload = encoded
    for outlet in outlets:
        outlet.outbox.tell(Add(Outgoing(topic(outlet), payload, qos, message_id)))
