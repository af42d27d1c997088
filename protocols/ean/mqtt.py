"""MQTT 3.1.1 with paho on the event loop.

paho would connect with blocking calls, make three system calls for each packet that it reads and one for
each that it writes, and take a packet of 256 MB into memory. So it is given an asyncio transport in the
shape of a socket.
"""

import asyncio
from collections import deque
from collections.abc import Iterable
from typing import Any, cast

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from fieldhand.config.gateway import Uplink
from fieldhand.protocols.ean.broker import (
    Broker,
    BrokerError,
    Handler,
    Incoming,
    Outgoing,
    login,
    tls_context,
)
from fieldhand.protocols.ean.messages import MOST_REQUEST_BYTES

KEEPALIVE = 10
# Room for the largest request with its topic. A longer packet is cut here, which leaves it still too long.
_LONGEST_PACKET = MOST_REQUEST_BYTES + (1 << 17)
_MOST_UNSENT_BYTES = 16 << 20


def _encode_length(length: int) -> bytes:
    return bytes((length,)) if length < 128 else bytes((length & 127 | 128,)) + _encode_length(length >> 7)


class _Socket(asyncio.Protocol):
    def __init__(self, owner: "MqttBroker") -> None:
        self._owner = owner
        self._loop = asyncio.get_running_loop()
        self.transport: asyncio.Transport | None = None
        self._arriving = bytearray()
        self._to_skip = 0
        self._packet = bytearray()
        self._leaving: list[bytes] = []

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._owner._lose(str(exc or "the broker closed the connection"))

    def data_received(self, data: bytes) -> None:
        self._arriving += data
        while not self._owner.lost.done() and self._next_packet():
            while self._packet and self._owner.read():
                pass

    def _next_packet(self) -> bool:
        arriving = self._arriving
        if skipped := min(self._to_skip, len(arriving)):
            self._to_skip -= skipped
            del arriving[:skipped]
        length = 0
        for at, byte in enumerate(arriving[1:5]):
            length |= (byte & 127) << 7 * at
            if byte < 128:
                break
        else:
            return False
        start, kept = at + 2, min(length, _LONGEST_PACKET)
        if len(arriving) < start + kept:
            return False
        self._packet = arriving[:1] + _encode_length(kept) + arriving[start : start + kept]
        self._to_skip = length - kept
        del arriving[: start + kept]
        return True

    def recv(self, size: int) -> bytes:
        if not (data := bytes(self._packet[:size])):
            raise BlockingIOError
        del self._packet[:size]
        return data

    def send(self, data: bytes) -> int:
        if not self._leaving:
            self._loop.call_soon(self._flush)
        self._leaving.append(data)
        return len(data)

    def _flush(self) -> None:
        leaving, self._leaving = self._leaving, []
        if self.transport and not self.transport.is_closing():
            self.transport.write(b"".join(leaving))
            if self.transport.get_write_buffer_size() > _MOST_UNSENT_BYTES:
                self._owner._lose("the broker takes no more data")

    def setblocking(self, flag: bool) -> None:
        pass

    def close(self) -> None:
        self._flush()
        if self.transport:
            self.transport.close()


class _Client(Client):
    stand_in: _Socket

    def _create_socket(self) -> Any:
        return self.stand_in


class MqttBroker(Broker):
    def __init__(self) -> None:
        super().__init__()
        self._loop = asyncio.get_running_loop()
        self._socket = _Socket(self)
        self._client: _Client
        self._answer: asyncio.Future[None] = self._loop.create_future()
        self._keepalive: asyncio.TimerHandle | None = None
        # Message ids in the order of sending, which is the order of acknowledgement.
        self._unacknowledged: dict[int, int] = {}
        self._published = 0
        self._confirmations: deque[tuple[int, asyncio.Future[None]]] = deque()

    async def open(self, settings: Uplink, client_id: str) -> None:
        address = settings.address
        self._client = client = _Client(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
        client.stand_in = self._socket
        client.max_inflight_messages_set(0)  # the caller limits what is unconfirmed
        username, password = login(settings)
        if username:
            client.username_pw_set(username, password or None)
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._answered([reason])
        client.on_subscribe = lambda _client, _data, _id, reasons, _properties: self._answered(reasons)
        client.on_publish = self._acknowledged
        try:
            context = tls_context(settings)
            await self._loop.create_connection(lambda: self._socket, address.host, address.port, ssl=context)
        except OSError as error:
            raise BrokerError(str(error)) from None
        client.connect(address.host, address.port, KEEPALIVE)
        await self._unless_lost(self._answer)
        self._keep_alive()

    async def subscribe(self, topics: Iterable[str], handler: Handler) -> None:
        def deliver(_client: Client, _data: None, message: MQTTMessage) -> None:
            handler(Incoming(message.topic, bytes(message.payload), message.retain))

        topics = list(topics)
        for topic in topics:
            self._client.message_callback_add(topic, deliver)
        self._answer = self._loop.create_future()
        self._client.subscribe([(topic, 1) for topic in topics])
        await self._unless_lost(self._answer)

    async def publish(self, message: Outgoing) -> None:
        sent = self._client.publish(message.topic, message.payload, message.qos, message.retain)
        if sent.rc != MQTTErrorCode.MQTT_ERR_SUCCESS:
            self._lose("the broker acknowledges nothing")
            raise BrokerError(self.lost.result())
        if message.qos:
            self._published += 1
            self._unacknowledged[sent.mid] = self._published

    async def confirmed(self) -> None:
        if self._unacknowledged:
            self._confirmations.append((self._published, done := self._loop.create_future()))
            await self._unless_lost(done)

    async def close(self, *, gracefully: bool = False) -> None:
        if self._keepalive:
            self._keepalive.cancel()
        if gracefully and not self.lost.done():
            self._client.disconnect()
        elif self._socket.transport:
            self._socket.transport.abort()
        self._lose("closed")

    def read(self) -> bool:
        if self._client.loop_read() != MQTTErrorCode.MQTT_ERR_SUCCESS:
            self._lose("the broker's reply is not MQTT 3.1.1")
        return not self.lost.done()

    def _answered(self, reasons: list[ReasonCode]) -> None:
        if refusal := next((reason for reason in reasons if reason.is_failure), None):
            self.refused = True
            self._lose(f"the broker refused: {refusal}")
        elif not self._answer.done():
            self._answer.set_result(None)

    def _acknowledged(self, _client: Client, _data: None, message_id: int, *_: object) -> None:
        unacknowledged, confirmations = self._unacknowledged, self._confirmations
        unacknowledged.pop(message_id, None)
        while confirmations and confirmations[0][0] < next(
            iter(unacknowledged.values()), self._published + 1
        ):
            if not (done := confirmations.popleft()[1]).done():
                done.set_result(None)

    def _keep_alive(self) -> None:
        if self._client.loop_misc() != MQTTErrorCode.MQTT_ERR_SUCCESS:
            self._lose("the broker stopped answering")
        self._keepalive = self._loop.call_later(KEEPALIVE / 4, self._keep_alive)
