"""The retired V1 node plane: registration and heartbeats, for an EdgeOS with `v1_command_enabled`."""

import asyncio
from collections.abc import Callable
from itertools import count

from fieldhand.actors.uplink.speaker import Route, Speaker, read
from fieldhand.config import VERSION
from fieldhand.protocols.ean.broker import Incoming, Outgoing


class NodePlane:
    def __init__(self, speaker: Speaker, resend_reports: Callable[[], None]) -> None:
        self._speaker = speaker
        self._resend_reports = resend_reports
        self._started = asyncio.get_running_loop().time()

    def routes(self) -> dict[str, Route]:
        return {self._speaker.v1.shared("cmd/nodes/register"): self._register_again}

    def unregistration(self) -> Outgoing:
        speaker = self._speaker
        return speaker.message(
            speaker.v1.shared("nodes/unregister"), "node_unregister", {"node_id": speaker.id}
        )

    async def register(self) -> None:
        speaker = self._speaker
        body = {
            "node_id": speaker.id,
            "node_name": speaker.door.agent.name or speaker.id,
            "model": "fieldhand",
            "version": VERSION,
            "api_version": "v1",
            "capabilities": ["data", *(["write"] if speaker.caller(None).may("write") else [])],
            "protocol": speaker.settings.address.transport,
            # EdgeOS wants both as text. It never calls them, and our HTTP is normally on loopback.
            "endpoint": {"host": "", "port": ""},
        }
        await speaker.send(speaker.message(speaker.v1.shared("nodes/register"), "node_register", body))

    async def keep_beating(self) -> None:
        speaker = self._speaker
        for sequence in count(1):
            body = {
                "node_id": speaker.id,
                "status": speaker.around.status,
                "timestamp": speaker.door.clock.now_ms(),
                "sequence": sequence,
                "uptime_seconds": int(asyncio.get_running_loop().time() - self._started),
                "version": VERSION,
            }
            await speaker.send(speaker.message(speaker.v1.heartbeat(), "heartbeat", body, qos=0))
            await asyncio.sleep(speaker.door.agent.heartbeat_interval)

    async def _register_again(self, incoming: Incoming) -> None:
        read(incoming)
        await self.register()
        self._resend_reports()
