"""Answers the requests that come over an uplink."""

from collections.abc import Awaitable, Callable

from msgspec import Struct, json

from fieldhand.actors.capabilities.capability import Caller
from fieldhand.actors.capabilities.door import Door
from fieldhand.config.gateway import Uplink
from fieldhand.protocols.ean import messages, topics
from fieldhand.protocols.ean.broker import Incoming, Outgoing, TooLarge
from fieldhand.protocols.ean.messages import Code, Header, InvokeResponse, Malformed, Token, decode

Send = Callable[[Outgoing], Awaitable[None]]


class _Named(Struct):
    invoke_id: Token


_NAMED = json.Decoder(_Named)


class Unanswerable(Exception):
    """The message says nothing of where a reply should go, so it is counted and dropped."""


class Commands:
    def __init__(self, settings: Uplink, door: Door, send: Send) -> None:
        self._settings = settings
        self._door = door
        self._send = send

    async def invoke(self, incoming: Incoming) -> None:
        await self._serve(incoming, self._invoke)

    async def query_status(self, incoming: Incoming) -> None:
        await self._serve(incoming, self._query_status)

    def caller(self, header: Header | None) -> Caller:
        settings = self._settings
        return Caller(f"uplink:{settings.id}", "edgeos", settings.permission, header.source if header else "")

    async def _invoke(self, incoming: Incoming, header: Header | None, body: bytes) -> InvokeResponse:
        request = decode(body, messages.INVOKE_REQUEST)
        if incoming.retained:
            refusal = "a retained command is never run, because it would run again at each connection"
            return InvokeResponse.error(
                request.invoke_id or "", Code.UNSUPPORTED, refusal, self._door.clock.now_ms()
            )
        return await self._door.invoke(self.caller(header), request)

    async def _query_status(self, incoming: Incoming, header: Header | None, body: bytes) -> InvokeResponse:
        return await self._door.status(self.caller(header), decode(body, _NAMED).invoke_id)

    async def _serve(
        self, incoming: Incoming, act: Callable[[Incoming, Header | None, bytes], Awaitable[InvokeResponse]]
    ) -> None:
        header, body = None, incoming.payload
        try:
            header, body = messages.unwrap(incoming.payload)
            self._reply_topic(incoming, header)  # nothing runs that cannot be answered
            response = await act(incoming, header, body)
        except Malformed as error:
            if not (header or incoming.inbox):
                raise Unanswerable(str(error)) from None
            response = self._door.malformed(error, _invoke_id_in(body))
        try:
            await self._reply(incoming, header, response)
        except TooLarge as error:
            message = f"the reply is too large for the broker: {error}"
            await self._reply(
                incoming,
                header,
                InvokeResponse.error(response.invoke_id, Code.FAILED, message, self._door.clock.now_ms()),
            )

    def _reply_topic(self, incoming: Incoming, header: Header | None) -> str:
        if not (topic := incoming.inbox or topics.reply((header and header.source) or self._door.agent.id)):
            raise Unanswerable("its header.source cannot be part of a topic")
        return topic

    async def _reply(self, incoming: Incoming, header: Header | None, response: InvokeResponse) -> None:
        """A native NATS request without an envelope gets a reply without one."""
        if incoming.inbox and not header:
            payload = messages.encode(response)
        else:
            payload = messages.wrap(
                self._door.agent.id, "invoke_response", response, self._door.clock.now_ms(), to=header
            )
        await self._send(
            Outgoing(self._reply_topic(incoming, header), payload, verbatim=bool(incoming.inbox))
        )


def _invoke_id_in(body: bytes) -> str:
    try:
        return str(decode(body, _NAMED).invoke_id)
    except Malformed:
        return ""
