"""NATS with nats-py."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from fieldhand.config.gateway import Uplink
from fieldhand.protocols.ean.broker import (
    Broker,
    BrokerError,
    Handler,
    Incoming,
    Outgoing,
    TooLarge,
    login,
    tls_context,
)
from fieldhand.protocols.ean.topics import subject

log = logging.getLogger(__name__)

PING_EVERY = 5
_FAILURES = (nats.errors.Error, OSError, RuntimeError)  # uvloop raises the last on a closed transport
_FOR_EVER = 86400  # the caller sets the deadlines


class NatsBroker(Broker):
    def __init__(self) -> None:
        super().__init__()
        self._client = Client()
        self._last_error: Exception | None = None

    async def open(self, settings: Uplink, client_id: str) -> None:
        username, password = login(settings)
        try:
            await self._client.connect(
                repr(settings.address),
                name=client_id,
                user=username if password else None,
                password=password or None,
                token=None if password else username or None,
                tls=tls_context(settings),
                allow_reconnect=False,
                # Even without reconnection the client tries its first connection this often, and once more.
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=_FOR_EVER,
                ping_interval=PING_EVERY,
                error_cb=self._note,
                closed_cb=self._closed,
            )
        except (*_FAILURES, ValueError) as error:
            self.refused = "authorization" in str(error).lower()
            raise BrokerError(str(self._last_error or error)) from None

    async def subscribe(self, topics: Iterable[str], handler: Handler) -> None:
        async def deliver(message: Msg) -> None:
            handler(Incoming(message.subject.replace(".", "/"), message.data, False, message.reply))

        try:
            for topic in topics:
                await self._client.subscribe(
                    subject(topic), cb=deliver, pending_msgs_limit=8192, pending_bytes_limit=8 << 20
                )
        except _FAILURES as error:
            raise BrokerError(str(error)) from None
        await self.confirmed()

    async def publish(self, message: Outgoing) -> None:
        to, payload = message.topic if message.verbatim else subject(message.topic), message.payload
        try:
            await self._client.publish(to, payload)
        except nats.errors.MaxPayloadError:
            raise TooLarge(f"{len(payload)} bytes are over the server's {self._client.max_payload}") from None
        except _FAILURES as error:
            raise BrokerError(str(error)) from None

    async def confirmed(self) -> None:
        await self._unless_lost(asyncio.ensure_future(self._flush()))

    async def _flush(self) -> None:
        try:
            # A flush's PING overtakes what the client has not yet written, and then proves nothing about it.
            if self._client.pending_data_size:
                await self._client.flush(_FOR_EVER)
            await self._client.flush(_FOR_EVER)
        except _FAILURES as error:
            raise BrokerError(str(error)) from None

    async def close(self, *, gracefully: bool = False) -> None:
        # The client's own close waits for a frozen server to take what is left in the buffer.
        writer = getattr(self._client._transport, "_io_writer", None)
        if writer and not gracefully:
            writer.transport.abort()
        with suppress(*_FAILURES, AssertionError):
            async with asyncio.timeout(1):
                await self._client.close()
        self._lose("closed")

    async def _note(self, error: Exception) -> None:
        if self._client.is_connected and str(error) != str(self._last_error):
            log.warning("%s", error)
        self._last_error = error

    async def _closed(self) -> None:
        self._lose(str(self._client.last_error or "the server closed the connection"))
