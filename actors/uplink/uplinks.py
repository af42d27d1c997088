"""Keeps a connection and an outbox for each configured uplink."""

import asyncio
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from msgspec import structs

from fieldhand.actors.capabilities.door import Door
from fieldhand.actors.kernel.mailbox import Overflow
from fieldhand.actors.kernel.message import ActorError
from fieldhand.actors.kernel.supervisor import Cell, Supervisor
from fieldhand.actors.uplink.outbox import DescribeOutbox, Outbox, OutboxMessage, OutboxStatus, Resize
from fieldhand.actors.uplink.publisher import Outlet
from fieldhand.actors.uplink.uplink import Connection, DescribeConnection, UplinkActor
from fieldhand.config.gateway import Agent, Uplink

MESSAGE_BACKLOG_BYTES = 16 << 20


class UplinkStatus(Connection, kw_only=True):
    id: str
    url: str
    transport: str
    permission: str
    outbox: OutboxStatus | None


class _Running(NamedTuple):
    agent: Agent
    settings: Uplink
    cell: Cell[DescribeConnection]


class Uplinks:
    def __init__(self, supervisor: Supervisor, door: Door, folder: Path) -> None:
        self.outlets: list[Outlet] = []
        self._supervisor = supervisor
        self._door = door
        self._folder = folder
        self._wanted: dict[str, Uplink] = {}
        self._running: dict[str, _Running] = {}
        self._outboxes: dict[str, Cell[OutboxMessage]] = {}

    async def configure(self, uplinks: tuple[Uplink, ...]) -> None:
        """An uplink whose settings change connects anew, and keeps its outbox."""
        self._wanted = wanted = {uplink.id: uplink for uplink in uplinks if uplink.enable}
        for name, settings in wanted.items():
            if name not in self._outboxes:
                self._start_outbox(name)
            self._outboxes[name].tell(Resize(settings.outbox_size))
        self.outlets = [Outlet(settings, self._outboxes[name]) for name, settings in wanted.items()]
        changed = [
            n
            for n, was in self._running.items()
            if (was.agent, was.settings) != (self._door.agent, wanted.get(n))
        ]
        await self._supervisor.stop(*(self._running.pop(name).cell for name in changed))
        await self._supervisor.stop(
            *(self._outboxes.pop(name) for name in self._outboxes.keys() - wanted.keys())
        )
        for name, settings in wanted.items():
            if name not in self._running:
                self._connect(settings)

    async def status(self) -> list[UplinkStatus]:
        return await asyncio.gather(*map(self._status, self._running.values()))

    def _start_outbox(self, name: str) -> None:
        def create() -> Outbox:
            return Outbox(self._folder / quote(name, safe=""), self._wanted[name].outbox_size)

        self._outboxes[name] = self._supervisor.spawn(
            f"outbox:{name}", create, MESSAGE_BACKLOG_BYTES, Overflow.DROP_OLDEST
        )

    def _connect(self, settings: Uplink) -> None:
        outbox = self._outboxes[settings.id]
        cell = self._supervisor.spawn(
            f"uplink:{settings.id}", lambda: UplinkActor(settings, self._door, outbox)
        )
        self._running[settings.id] = _Running(self._door.agent, settings, cell)

    async def _status(self, running: _Running) -> UplinkStatus:
        settings, outbox = running.settings, self._outboxes[running.settings.id]
        try:
            connection, stored = (
                await running.cell.ask(DescribeConnection()),
                await outbox.ask(DescribeOutbox()),
            )
            stored.dropped += outbox.mailbox.dropped
        except ActorError as error:
            connection, stored = Connection(error=str(error)), None
        return UplinkStatus(
            *structs.astuple(connection),
            id=settings.id,
            url=repr(settings.address),
            transport=settings.address.transport,
            permission=settings.permission,
            outbox=stored,
        )
