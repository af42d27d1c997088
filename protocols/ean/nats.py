"""NATS with nats-py."""

import asyncio
import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

import nats.errors
from msgspec import structs
from nats.aio.client import Client
from nats.aio.msg import Msg

from fieldhand.config.gateway import BrokerAddress, Uplink
from fieldhand.protocols.ean import topics
from fieldhand.protocols.ean.broker import Broker, BrokerError, Handler, Incoming, NotKept, Outgoing, TooLarge
from fieldhand.protocols.extras import needs_extra

log = logging.getLogger(__name__)

PING_EVERY = 5
JETSTREAM_ANSWERS_WITHIN = 3.0
_FAILURES = (nats.errors.Error, OSError, RuntimeError)  # uvloop raises the last on a closed transport
_FOR_EVER = 86400  # the caller sets the deadlines
_DENIAL = re.compile(r'permissions violation for (publish|subscription) to "(.*?)"', re.IGNORECASE)


class NatsBroker(Broker):
    def __init__(self, settings: Uplink, address: BrokerAddress) -> None:
        super().__init__(settings, address)
        self._client = Client()
        self._jetstream = self._client.jetstream(timeout=JETSTREAM_ANSWERS_WITHIN)
        self._last_error: Exception | None = None
        self._stored_subjects: list[str] = []
        self._awaiting_storage: list[asyncio.Future[Any]] = []

    async def open(self, client_id: str, will: Outgoing | None = None) -> None:
        username, password = self._login()
        try:
            if self.settings.credentials_file:
                with needs_extra("nkeys", "a NATS credentials file"):
                    import_module("nkeys")
            await self._client.connect(
                repr(self.address),
                name=client_id,
                user=username if password else None,
                password=password or None,
                # nats://token@host is NATS's own spelling.
                token=self.settings.token or (None if password else username or None),
                user_credentials=self.settings.credentials_file or None,
                tls=self._tls_context(),
                allow_reconnect=False,
                # Even without reconnection the client tries its first connection this often, and once more.
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=_FOR_EVER,
                ping_interval=PING_EVERY,
                error_cb=self._note,
                closed_cb=self._closed,
            )
        except Exception as error:  # noqa: BLE001 (a bad credentials file or greeting raises many kinds)
            self.refused = "authorization" in str(error).lower()
            raise BrokerError(str(self._last_error or error) or repr(error)) from None

    async def subscribe(self, handlers: Mapping[str, Handler]) -> None:
        async def deliver(handler: Handler, other_form: bool, message: Msg) -> None:
            handler(
                Incoming(message.subject.replace(".", "/"), message.data, False, message.reply, other_form)
            )

        try:
            for topic, handler in handlers.items():
                for subject in topics.subjects(topic):
                    callback = partial(deliver, handler, subject != self._subject(topic))
                    await self._client.subscribe(
                        subject, cb=callback, pending_msgs_limit=8192, pending_bytes_limit=8 << 20
                    )
        except _FAILURES as error:
            raise BrokerError(str(error)) from None
        await self.confirmed()

    async def publish(self, message: Outgoing) -> None:
        try:
            await self._client.publish(
                message.topic if message.verbatim else self._subject(message.topic), message.payload
            )
        except _FAILURES as error:
            raise self._translated(error, message) from None

    async def prepare_to_keep(self, topic: str) -> None:
        self._awaiting_storage = []
        if not self.settings.jetstream:
            return
        self._stored_subjects, seen = [], 0
        try:
            while streams := await self._jetstream.streams_info(offset=seen):
                self._stored_subjects += [
                    subject for stream in streams for subject in stream.config.subjects or ()
                ]
                seen += len(streams)
        except _FAILURES as error:
            raise NotKept(f"JetStream does not answer: {error}") from None
        if not self._is_stored(self._subject(topic)):
            raise NotKept(f"no JetStream stream takes {self._subject(topic)}; create one")

    async def publish_to_keep(self, message: Outgoing) -> None:
        subject = self._subject(message.topic)
        try:
            if self._stored_subjects and self._is_stored(subject):
                stored = self._jetstream.publish_async(
                    subject, message.payload, headers={"Nats-Msg-Id": message.id}
                )
                self._awaiting_storage.append(await stored)
            else:
                await self._client.publish(subject, message.payload)
        except _FAILURES as error:
            raise self._translated(error, message) from None

    async def confirmed(self) -> None:
        await self._unless_lost(asyncio.ensure_future(self._flush()))

    async def kept(self) -> None:
        storing, self._awaiting_storage = self._awaiting_storage, []
        try:
            await self.confirmed()
            if storing:
                await self._unless_lost(
                    asyncio.ensure_future(asyncio.wait(storing, timeout=JETSTREAM_ANSWERS_WITHIN))
                )
        finally:
            failures = [
                error for done in storing if (error := "no answer" if done.cancel() else done.exception())
            ]
        if failures:
            raise NotKept(f"JetStream did not store a message: {failures[0]}")

    def cluster(self) -> list[BrokerAddress]:
        nodes = self._client.discovered_servers
        return [
            structs.replace(self.address, host=n.hostname, port=n.port)
            for n in nodes
            if n.hostname and n.port
        ]

    async def close(self, *, gracefully: bool = False) -> None:
        # The client's own close waits for a frozen server to take what is left in the buffer.
        writer = getattr(self._client._transport, "_io_writer", None)
        if writer and not gracefully:
            writer.transport.abort()
        with suppress(*_FAILURES, AssertionError):
            async with asyncio.timeout(1):
                await self._client.close()
        self._lose("closed")

    def _subject(self, topic: str) -> str:
        return topics.subject(topic, slash=self.settings.subject_form == "slash")

    def _is_stored(self, subject: str) -> bool:
        return any(topics.matches(pattern, subject) for pattern in self._stored_subjects)

    def _translated(self, error: Exception, message: Outgoing) -> Exception:
        if isinstance(error, nats.errors.MaxPayloadError):
            return TooLarge(f"{len(message.payload)} bytes are over the server's {self._client.max_payload}")
        return BrokerError(str(error))

    async def _flush(self) -> None:
        try:
            # A flush's PING overtakes what the client has not yet written, and then proves nothing about it.
            if self._client.pending_data_size:
                await self._client.flush(_FOR_EVER)
            await self._client.flush(_FOR_EVER)
        except _FAILURES as error:
            raise BrokerError(str(error)) from None

    async def _note(self, error: Exception) -> None:
        if denial := _DENIAL.search(str(error)):
            if denial[2] not in self.denied and len(self.denied) < 20:
                self.denied.append(denial[2])
        elif self._client.is_connected and str(error) != str(self._last_error):
            log.warning("%s", error)
        self._last_error = error

    async def _closed(self) -> None:
        self._lose(str(self._client.last_error or "the server closed the connection"))
