"""What this gateway has heard of the other agents, on all its uplinks."""

import asyncio
import zlib
from collections.abc import Callable
from typing import Any

from msgspec import Struct, json

from fieldhand.actors.clock import WallClock
from fieldhand.config.gateway import Agent
from fieldhand.protocols.ean.discovery import GRACEFUL_SHUTDOWN, AgentDescriptor, CapabilityDescriptor

MOST_AGENTS = 1000
MOST_CAPABILITIES = 1000
MOST_PACKED_BYTES = 32 << 10
# Far short of what a JSON library can follow, however deep the stack from which it is called.
DEEPEST_SCHEMA = 40
MISSED_HEARTBEATS = 3
UNDECLARED_HEARTBEAT = 10
# Long enough for the twin's next announcement.
TWIN_REMEMBERED = 150.0


class PeerView(Struct):
    id: str
    name: str
    kind: str
    version: str
    status: str
    transport: str | list[str] | None
    uplinks: list[str]
    capability_count: int
    last_seen: int


class Peer:
    def __init__(self, agent_id: str) -> None:
        self.descriptor = AgentDescriptor(agent_id)
        self.name = agent_id
        # By uplink: when it was last heard there.
        self.heard: dict[str, float] = {}
        self.last_seen = 0.0
        # By capability: its permission and timeout. The full descriptors are seldom wanted, so kept packed.
        self.offers: dict[str, tuple[str, int]] = {}
        self._packed = zlib.compress(b"[]")

    def capabilities(self) -> list[CapabilityDescriptor]:
        return json.decode(zlib.decompress(self._packed), type=list[CapabilityDescriptor])

    def offer(self, capabilities: list[CapabilityDescriptor]) -> None:
        capabilities = capabilities[:MOST_CAPABILITIES]
        self.offers = {
            capability.id: (capability.permission, capability.timeout_sec) for capability in capabilities
        }
        if _is_shallow([[c.input_schema, c.output_schema, c.metadata] for c in capabilities]):
            self._packed = zlib.compress(json.encode(capabilities), 1)
            if len(self._packed) <= MOST_PACKED_BYTES:
                return
        bare = [CapabilityDescriptor(c.id, c.agent_id, permission=c.permission) for c in capabilities]
        self._packed = zlib.compress(json.encode(bare), 1)


def _is_shallow(level: list[Any]) -> bool:
    for _ in range(DEEPEST_SCHEMA):
        inner = (value for outer in level for value in (outer.values() if type(outer) is dict else outer))
        level = [value for value in inner if type(value) in (dict, list)]
    return not level


class Peers:
    def __init__(self, agent: Callable[[], Agent], clock: WallClock) -> None:
        self._agent = agent
        self._clock = clock
        self._time = asyncio.get_running_loop().time
        self._peers: dict[str, Peer] = {}
        self._twins: dict[str, float] = {}

    def find(self, agent_id: str) -> Peer | None:
        return self._peers.get(agent_id)

    def described(self, uplink: str, descriptor: AgentDescriptor, *, live: bool) -> None:
        """A descriptor that the broker retained may be that of an agent long gone."""
        peer = self._peer(descriptor.id)
        if live or not peer.heard:
            peer.name = str((descriptor.metadata or {}).get("node_name") or descriptor.id)[:256]
            descriptor.metadata = None
            peer.descriptor = descriptor
        if live:
            self.heard(uplink, descriptor.id, descriptor.status)

    def offered(self, agent_id: str, capabilities: list[CapabilityDescriptor]) -> None:
        self._peer(agent_id).offer(capabilities)

    def heard(self, uplink: str, agent_id: str, status: str) -> None:
        peer = self._peer(agent_id)
        peer.heard[uplink] = peer.last_seen = self._time()
        peer.descriptor.status = status

    def left(self, uplink: str, agent_id: str, reason: str | None) -> None:
        if peer := self._peers.get(agent_id):
            peer.heard.pop(uplink, None)
            if reason == GRACEFUL_SHUTDOWN and not self.routes_to(peer):
                del self._peers[agent_id]

    def routes_to(self, peer: Peer) -> list[str]:
        """The uplinks on which it is alive, the one that heard it last first."""
        silence = self._agent().offline_timeout
        silence = silence or MISSED_HEARTBEATS * (
            peer.descriptor.heartbeat_interval_sec or UNDECLARED_HEARTBEAT
        )
        alive = [uplink for uplink, at in peer.heard.items() if self._time() - at < silence]
        return sorted(alive, key=lambda uplink: -peer.heard[uplink])

    def views(self) -> list[PeerView]:
        views = []
        for peer in sorted(self._peers.values(), key=lambda peer: peer.descriptor.id):
            agent, routes = peer.descriptor, self.routes_to(peer)
            status, seen = (
                agent.status if routes else "offline",
                self._clock.ms(peer.last_seen) if peer.last_seen else 0,
            )
            views.append(
                PeerView(
                    agent.id,
                    peer.name,
                    agent.kind,
                    agent.version,
                    status,
                    agent.transport,
                    routes,
                    len(peer.offers),
                    seen,
                )
            )
        return views

    def twin_heard(self, uplink: str) -> None:
        self._twins[uplink] = self._time()

    def twins(self) -> list[str]:
        """The uplinks on which another agent is using our id."""
        return [uplink for uplink, at in self._twins.items() if self._time() - at < TWIN_REMEMBERED]

    def _peer(self, agent_id: str) -> Peer:
        if agent_id not in self._peers:
            if len(self._peers) >= MOST_AGENTS:
                del self._peers[min(self._peers, key=lambda known: self._peers[known].last_seen)]
            self._peers[agent_id] = Peer(agent_id)
        return self._peers[agent_id]
