"""Answers invokes and status queries, and the retired V1 write command."""

from collections.abc import Awaitable, Callable

from msgspec import Raw, Struct, json

from fieldhand.actors.uplink.speaker import Route, Speaker, Unanswerable, read
from fieldhand.protocols.ean import messages, topics, v1
from fieldhand.protocols.ean.broker import Incoming, Outgoing, TooLarge
from fieldhand.protocols.ean.messages import (
    Code,
    Header,
    InvokeRequest,
    InvokeResponse,
    Malformed,
    Token,
    decode,
)

_Act = Callable[[Incoming, Header | None, bytes], Awaitable[InvokeResponse]]


class _Named(Struct):
    invoke_id: Token


_NAMED = json.Decoder(_Named)
_V1_WRITE = json.Decoder(v1.WriteCommand)


class Commands:
    def __init__(self, speaker: Speaker) -> None:
        self._speaker = speaker
        self._door = speaker.door

    def ean_routes(self) -> dict[str, Route]:
        return {
            topics.invoke(self._speaker.id): lambda incoming: self._serve(incoming, self._invoke),
            topics.invoke_status(self._speaker.id): lambda incoming: self._serve(
                incoming, self._query_status
            ),
        }

    def v1_routes(self) -> dict[str, Route]:
        return {self._speaker.v1.writes(): self._v1_write}

    async def _invoke(self, incoming: Incoming, header: Header | None, body: bytes) -> InvokeResponse:
        return await self._run(incoming, header, decode(body, messages.INVOKE_REQUEST))

    async def _query_status(self, incoming: Incoming, header: Header | None, body: bytes) -> InvokeResponse:
        return await self._door.status(self._speaker.caller(header), decode(body, _NAMED).invoke_id)

    async def _run(self, incoming: Incoming, header: Header | None, request: InvokeRequest) -> InvokeResponse:
        if incoming.retained:
            return self._error(request.invoke_id, Code.UNSUPPORTED, "a retained command is never run")
        age, most = self._speaker.note_time(header), self._speaker.settings.max_command_age
        capability = self._door.registry.find(request.capability or "")
        if capability and capability.is_change and 0 < most < age:
            why = f"expired: it is {age:.0f} s old, and max_command_age is {most:g} s; are both clocks right?"
            return self._error(request.invoke_id, Code.UNSUPPORTED, why)
        return await self._door.invoke(self._speaker.caller(header), request)

    async def _serve(self, incoming: Incoming, act: _Act) -> None:
        header, body = None, incoming.payload
        try:
            header, body = messages.unwrap(incoming.payload)
            # Nothing runs that cannot be answered.
            if header and header.source and not incoming.inbox and not topics.is_addressable(header.source):
                raise Unanswerable("its header.source cannot be part of a topic")
            response = await act(incoming, header, body)
        except Malformed as error:
            if not (header or incoming.inbox):
                raise Unanswerable(str(error)) from None
            response = self._door.malformed(error, _invoke_id_in(body))
        try:
            await self._speaker.answer(incoming, self._reply(incoming, header, response))
        except TooLarge as error:
            response = self._error(response.invoke_id, Code.FAILED, f"the reply is too large: {error}")
            await self._speaker.answer(incoming, self._reply(incoming, header, response))

    def _reply(self, incoming: Incoming, header: Header | None, response: InvokeResponse) -> Outgoing:
        """A native NATS request without an envelope gets a reply without one."""
        if incoming.inbox and not header:
            return Outgoing(incoming.inbox, messages.encode(response))
        topic = topics.reply((header and header.source) or self._speaker.id)
        return self._speaker.message(topic, "invoke_response", response, to=header)

    def _error(self, invoke_id: str | None, code: Code, message: str) -> InvokeResponse:
        return InvokeResponse.error(invoke_id or "", code, message, self._door.clock.now_ms())

    async def _v1_write(self, incoming: Incoming) -> None:
        header, command = read(incoming, _V1_WRITE)
        in_topic = self._speaker.v1.device_written(incoming.topic)
        # A node that is called `responses` hears every node's responses here.
        if in_topic is None or header.message_type == "write_response":
            raise Unanswerable("of the V1 commands, only a write is served")
        device = command.device_id or self._device_at(in_topic)
        arguments: dict[str, object] = {
            "device_id": device,
            "point_id": command.point_id,
            "value": command.value,
        }
        if command.points and not command.point_id:
            arguments = {
                "device_id": device,
                "writes": [{"point_id": p, "value": v} for p, v in command.points.items()],
            }
        # The same command comes by both transports, and its request id is what the copies share.
        shared_id = header.request_id or header.message_id
        request = InvokeRequest(
            shared_id and f"v1:{shared_id}", None, "write_points", Raw(messages.encode(arguments))
        )
        result = (await self._run(incoming, header, request)).result
        node = self._speaker.id
        data = {"request_id": header.request_id or "", "node_id": node, "device_id": device}
        data |= {"point_id": command.point_id, "value": command.value}
        body = v1.WriteResponse(node, result.success, result.error or "written", data)
        await self._speaker.send(
            self._speaker.message(self._speaker.v1.write_response(device), "write_response", body, to=header)
        )

    def _device_at(self, in_topic: str) -> str:
        """A topic may spell an id otherwise. One that fits several devices is taken as it stands."""
        wanted = topics.level(in_topic[:256])
        fitting = [station.id for station in self._speaker.stations() if topics.level(station.id) == wanted]
        return fitting[0] if len(fitting) == 1 else in_topic


def _invoke_id_in(body: bytes) -> str:
    try:
        return str(decode(body, _NAMED).invoke_id)
    except Malformed:
        return ""
