"""Assembles the actors into a gateway, and applies a configuration to it as a difference."""

import asyncio
from pathlib import Path
from typing import Literal

from msgspec import Struct

from fieldhand.actors.capabilities.capability import Call, Capability, NoArguments
from fieldhand.actors.capabilities.dispatcher import Dispatcher
from fieldhand.actors.capabilities.door import Door
from fieldhand.actors.capabilities.registry import Registry
from fieldhand.actors.capabilities.system import System
from fieldhand.actors.clock import EARLIEST_TRUE_MS, WallClock
from fieldhand.actors.kernel.mailbox import Overflow
from fieldhand.actors.kernel.process import ChildProcess, Placement
from fieldhand.actors.kernel.supervisor import Supervisor
from fieldhand.actors.scan.capabilities import scan_capabilities
from fieldhand.actors.scan.scanners import Scanners
from fieldhand.actors.shadow.capabilities import point_capabilities
from fieldhand.actors.shadow.points import Points
from fieldhand.actors.shadow.reading import Reading
from fieldhand.actors.shadow.shadows import Shadows
from fieldhand.actors.shadow.writing import Writing
from fieldhand.actors.site import Site
from fieldhand.actors.storage.ledger import Ledger
from fieldhand.actors.uplink.publisher import Publisher
from fieldhand.actors.uplink.uplinks import Uplinks, UplinkStatus
from fieldhand.config import VERSION
from fieldhand.config.gateway import Configuration
from fieldhand.protocols.catalog import find_driver, siblings

REPORT_BACKLOG_BYTES = 16 << 20
INVOKES_WAITING = 1024


class AgentStatus(Struct):
    id: str
    name: str
    kind: str
    version: str
    software_version: str
    status: Literal["online", "degraded"]
    problems: list[str]
    uptime_sec: int
    capability_count: int
    channels: int
    devices: int
    points: int
    uplinks: list[UplinkStatus]


class Gateway:
    def __init__(
        self, data: Path, placement: Placement = ChildProcess, clock: WallClock | None = None
    ) -> None:
        self.configuration = Configuration()
        self.site = Site()
        # Not why: the cause quotes the file, which holds secrets, and any uplink may read the status.
        self.reload_refused = False
        self.supervisor = supervisor = Supervisor()
        self.door = door = Door(Registry(), clock or WallClock())
        self._started = asyncio.get_running_loop().time()
        self._applying = asyncio.Lock()

        self._ledger = supervisor.spawn(
            "ledger", lambda: Ledger(data / "ledger"), INVOKES_WAITING, Overflow.WAIT
        )
        self._uplinks = Uplinks(supervisor, door, data / "outbox")
        self._publisher = supervisor.spawn(
            "publisher",
            lambda: Publisher(lambda: door.agent, lambda: self._uplinks.outlets, door.clock),
            REPORT_BACKLOG_BYTES,
            Overflow.DROP_OLDEST,
        )
        self._shadows = Shadows(supervisor, self._publisher)
        self._scanners = Scanners(supervisor, placement, self._shadows)
        points = Points(lambda: self.site, self._shadows, self._scanners, door.clock)
        self.reading, self._writing = Reading(points), Writing(points)
        self.system = System(
            lambda: self.site, supervisor, self._shadows, self._scanners, self._ledger, door.clock
        )

    async def start(self, configuration: Configuration) -> None:
        await self.apply(configuration)
        # Only now, because it begins by reading back the writes that the last run left open.
        self._dispatcher = self.supervisor.spawn(
            "dispatcher", lambda: Dispatcher(self.door, self._ledger), INVOKES_WAITING
        )
        self.door.dispatcher = self._dispatcher

    async def apply(self, configuration: Configuration) -> None:
        async with self._applying:
            site = Site(configuration.channels, before=self.site)
            self.configuration, self.door.agent = configuration, configuration.agent
            await self._shadows.configure(site)
            self.site = site
            self._register()
            await self._scanners.configure(site, configuration.scan.hosts)
            await self._uplinks.configure(configuration.uplinks)

    async def stop(self) -> None:
        """From the sources down, so that each actor can hand on what it holds."""
        async with self._applying:
            await self.supervisor.stop(self._dispatcher)
            await self._scanners.stop()
            await self._shadows.configure(Site())
            await self.supervisor.stop(self._publisher)
            await self._uplinks.configure(())
            await self.supervisor.stop_all()

    async def status(self) -> AgentStatus:
        actors = [actor for root in await self.supervisor.report() for _, actor in root.walk()]
        uplinks = await self._uplinks.status()
        problems = [
            f"{actor.name} is parked: {actor.last_error}" for actor in actors if actor.state == "parked"
        ]
        problems += [f"outbox {u.id}: {u.outbox.error}" for u in uplinks if u.outbox and u.outbox.error]
        notes = ["the last reload was refused; the log says why"] if self.reload_refused else []
        if self.door.clock.now_ms() < EARLIEST_TRUE_MS:
            notes.append("the system's date is not set")
        agent = self.configuration.agent
        return AgentStatus(
            id=agent.id,
            name=agent.name or agent.id,
            kind="device",
            version="2.0.0",
            software_version=VERSION,
            status="degraded" if problems else "online",
            problems=problems + notes,
            uptime_sec=int(asyncio.get_running_loop().time() - self._started),
            capability_count=len(self.door.registry),
            channels=len(self.site.channels),
            devices=len(self.site.stations),
            points=sum(len(station.device.points) for station in self.site.stations.values()),
            uplinks=uplinks,
        )

    def _register(self) -> None:
        async def status(call: Call, arguments: NoArguments) -> AgentStatus:
            return await self.status()

        protocols = dict.fromkeys(channel.protocol for channel in self.site.channels.values())
        drivers = list(dict.fromkeys(d for protocol in protocols for d in siblings(find_driver(protocol))))
        self.door.registry.replace(
            [
                *point_capabilities(self.reading, self._writing, drivers),
                *scan_capabilities(lambda: self.site, self._scanners, drivers),
                *self.system.capabilities(),
                Capability(
                    id="system.status",
                    description="The agent's health, its uplinks and their outboxes.",
                    category="system",
                    permission="read",
                    arguments=NoArguments,
                    result=AgentStatus,
                    handler=status,
                ),
            ]
        )
