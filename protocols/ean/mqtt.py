"""MQTT 3.1.1 with paho on the event loop."""

import asyncio
from collections import deque
from collections.abc import Mapping
from functools import partial
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from fieldhand.config.gateway import BrokerAddress, Uplink
from fieldhand.protocols.ean.broker import Broker, BrokerError, Handler, Incoming, Outgoing
from fieldhand.protocols.ean.mqtt_socket import StandInSocket

KEEPALIVE = 10
# mosquitto acknowledges and then discards whatever comes while 20 QoS 2 exchanges are open.
MOST_QOS2_OPEN = 8


class _Client(Client):
    stand_in: StandInSocket

    def _create_socket(self) -> Any:
        return self.stand_in


class MqttBroker(Broker):
    def __init__(self, settings: Uplink, address: BrokerAddress) -> None:
        super().__init__(settings, address)
        self._loop = asyncio.get_running_loop()
        self._socket = StandInSocket(self._read, self._lose)
        self._client: _Client
        self._answer: asyncio.Future[list[ReasonCode]] = self._loop.create_future()
        self._keepalive: asyncio.TimerHandle | None = None
        # By message id, oldest first: each message's place in the order of sending.
        self._unacknowledged: dict[int, int] = {}
        self._published = 0
        self._confirmations: deque[tuple[int, asyncio.Future[None]]] = deque()
        self._open_qos2: set[int] = set()
        self._has_taken_qos2 = False

    async def open(self, client_id: str, will: Outgoing | None = None) -> None:
        address = self.address
        self._client = client = _Client(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
        client.stand_in = self._socket
        client.max_inflight_messages_set(0)  # the caller limits what is unconfirmed
        username, password = self._login()
        if username:
            client.username_pw_set(username, password or None)
        if will:
            client.will_set(will.topic, will.payload, will.qos)
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._answered([reason])
        client.on_subscribe = lambda _client, _data, _id, reasons, _properties: self._answered(reasons)
        client.on_publish = self._acknowledged
        try:
            context = self._tls_context()
            await self._loop.create_connection(lambda: self._socket, address.host, address.port, ssl=context)
        except (OSError, UnicodeError) as error:
            raise BrokerError(str(error) or "the connection was reset") from None
        client.connect(address.host, address.port, KEEPALIVE)
        [reason] = await self._unless_lost(self._answer)
        if reason.is_failure:
            self.refused = True
            raise BrokerError(f"the broker refused: {reason}")
        self._keep_alive()

    async def subscribe(self, handlers: Mapping[str, Handler]) -> None:
        def deliver(handler: Handler, _client: Client, _data: None, message: MQTTMessage) -> None:
            handler(Incoming(message.topic, bytes(message.payload), message.retain))

        for topic, handler in handlers.items():
            self._client.message_callback_add(topic, partial(deliver, handler))
        if handlers:
            self._answer = self._loop.create_future()
            self._client.subscribe([(topic, 1) for topic in handlers])
            reasons = await self._unless_lost(self._answer)
            self.denied += [
                topic for topic, reason in zip(handlers, reasons, strict=False) if reason.is_failure
            ]

    async def publish(self, message: Outgoing) -> None:
        qos = min(message.qos, self.most_qos)
        while qos == 2 and len(self._open_qos2) >= MOST_QOS2_OPEN:
            await self.confirmed()
        sent = self._client.publish(message.topic, message.payload, qos, message.retain)
        if sent.rc != MQTTErrorCode.MQTT_ERR_SUCCESS:
            self._lose("the broker acknowledges nothing")
            raise BrokerError(self.lost.result())
        if qos:
            self._published += 1
            self._unacknowledged[sent.mid] = self._published
            if qos == 2:
                self._open_qos2.add(sent.mid)

    async def confirmed(self) -> None:
        if self._unacknowledged:
            self._confirmations.append((self._published, done := self._loop.create_future()))
            await self._unless_lost(done)

    async def close(self, *, gracefully: bool = False) -> None:
        if self._keepalive:
            self._keepalive.cancel()
        # Some brokers hang up on QoS 2, and would do so again at every replay.
        if self.lost.done() and self._open_qos2 and not self._has_taken_qos2:
            self.most_qos = 1
        if gracefully and not self.lost.done():
            self._client.disconnect()
        elif self._socket.transport:
            self._socket.transport.abort()
        self._lose("closed")

    def _read(self) -> bool:
        if not self.lost.done() and self._client.loop_read() != MQTTErrorCode.MQTT_ERR_SUCCESS:
            self._lose("the broker's reply is not MQTT 3.1.1")
        return not self.lost.done()

    def _answered(self, reasons: list[ReasonCode]) -> None:
        if not self._answer.done():
            self._answer.set_result(reasons)

    def _acknowledged(self, _client: Client, _data: None, message_id: int, *_: object) -> None:
        unacknowledged, confirmations = self._unacknowledged, self._confirmations
        unacknowledged.pop(message_id, None)
        if message_id in self._open_qos2:
            self._open_qos2.remove(message_id)
            self._has_taken_qos2 = True
        while confirmations and confirmations[0][0] < next(
            iter(unacknowledged.values()), self._published + 1
        ):
            if not (done := confirmations.popleft()[1]).done():
                done.set_result(None)

    def _keep_alive(self) -> None:
        if self._client.loop_misc() != MQTTErrorCode.MQTT_ERR_SUCCESS:
            self._lose("the broker stopped answering")
        self._keepalive = self._loop.call_later(KEEPALIVE / 4, self._keep_alive)
