"""Listens to the other agents on one uplink: who they are, and their replies to our invokes."""

import asyncio
from collections.abc import Callable

from msgspec import Struct, json

from fieldhand.actors.uplink.speaker import Route, Speaker, Unanswerable, read
from fieldhand.protocols.ean import topics
from fieldhand.protocols.ean.broker import Incoming
from fieldhand.protocols.ean.discovery import Announcement, CapabilityDescriptor, Heartbeat, Offline
from fieldhand.protocols.ean.messages import Header, InvokeRequest, RemoteResponse, is_our_id

MOST_AGENTS_IN_A_MESSAGE = 32


class _OfNode(Struct):
    node_id: str = ""


_ANNOUNCEMENT = json.Decoder(Announcement)
_HEARTBEAT = json.Decoder(Heartbeat)
_OFFLINE = json.Decoder(Offline)
_RESPONSE = json.Decoder(RemoteResponse)
_OF_NODE = json.Decoder(_OfNode)


class NetworkListener:
    def __init__(
        self, speaker: Speaker, announce_again: Callable[[], None], report_again: Callable[[], None]
    ) -> None:
        self._speaker = speaker
        self._peers = speaker.around.peers
        self._uplink = speaker.settings.id
        self._announce_again = announce_again
        self._report_again = report_again
        self._awaited: dict[tuple[str, str], asyncio.Future[RemoteResponse]] = {}

    def ean_routes(self) -> dict[str, Route]:
        return {
            topics.AGENT: self._announcement,
            topics.CAPABILITY: self._announcement,
            topics.RESPONSE: self._announcement,
            topics.heartbeat("+"): self._heartbeat,
            topics.OFFLINE: self._offline,
            topics.reply(self._speaker.id): self._reply,
        }

    def v1_routes(self) -> dict[str, Route]:
        """A Go gateway with EAN switched off shows its id only here."""
        return {self._speaker.v1.shared("devices/report"): self._device_report}

    async def invoke(self, request: InvokeRequest) -> RemoteResponse:
        speaker, key = self._speaker, (request.target or "", request.invoke_id or "")
        reply: asyncio.Future[RemoteResponse] = asyncio.get_running_loop().create_future()
        self._awaited[key] = reply
        try:
            to = Header(source=key[0], correlation_id=key[1])
            # QoS 1 lets a broker deliver twice, and the Go gateway would then write twice.
            message = speaker.message(topics.invoke(key[0]), "invoke_capability", request, qos=0, to=to)
            await speaker.send(message)
            return await reply
        finally:
            self._awaited.pop(key, None)

    async def _reply(self, incoming: Incoming) -> None:
        header, response = read(incoming, _RESPONSE)
        try:
            incoming.payload.decode()  # its values are passed on unparsed
        except UnicodeDecodeError as error:
            raise Unanswerable(str(error)) from None
        reply = self._awaited.get((header.source, response.invoke_id or header.correlation_id or ""))
        if not reply or reply.done() or incoming.retained:
            raise Unanswerable("no call is waiting for this reply")
        if response.status not in ("queued", "running"):
            reply.set_result(response)

    async def _announcement(self, incoming: Incoming) -> None:
        header, found = read(incoming, _ANNOUNCEMENT)
        if found.agent and self._is_peer(found.agent.id, header, incoming):
            self._peers.described(self._uplink, found.agent, live=not incoming.retained)
        # An answer to somebody's query may hold only the capabilities that were asked for.
        if found.capabilities is not None and (
            incoming.topic == topics.CAPABILITY or header.destination == self._speaker.id
        ):
            by_agent: dict[str, list[CapabilityDescriptor]] = (
                {} if found.capabilities else {header.source: []}
            )
            for capability in found.capabilities:
                by_agent.setdefault(capability.agent_id or header.source, []).append(capability)
            if len(by_agent) > MOST_AGENTS_IN_A_MESSAGE:
                raise Unanswerable("it speaks for too many agents")
            for agent_id, capabilities in by_agent.items():
                if self._is_peer(agent_id, header, incoming):
                    self._peers.offered(agent_id, capabilities)

    async def _heartbeat(self, incoming: Incoming) -> None:
        header, beat = read(incoming, _HEARTBEAT)
        if self._is_peer(beat.agent_id, header, incoming) and not incoming.retained:
            self._peers.heard(self._uplink, beat.agent_id, beat.status)

    async def _offline(self, incoming: Incoming) -> None:
        _, notice = read(incoming, _OFFLINE)
        if not incoming.retained:
            self._peers.left(self._uplink, notice.agent_id, notice.reason)
        # If it names another, EdgeOS has just deleted the capability ids that we share with it.
        self._announce_again()
        if notice.agent_id == self._speaker.id:  # the will of an old connection, or a twin's goodbye
            self._report_again()

    async def _device_report(self, incoming: Incoming) -> None:
        header, report = read(incoming, _OF_NODE)
        if report.node_id == self._speaker.id:
            self._is_peer(report.node_id, header, incoming)

    def _is_peer(self, agent_id: str, header: Header, incoming: Incoming) -> bool:
        if not topics.is_addressable(agent_id):
            raise Unanswerable("the agent's id cannot be part of a topic")
        if agent_id == self._speaker.id and not incoming.retained and not is_our_id(header.message_id):
            self._peers.twin_heard(self._uplink)
        return agent_id != self._speaker.id
