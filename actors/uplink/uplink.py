"""The actor that keeps one broker connected, for ever."""

import asyncio
import logging
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from msgspec import Struct

from fieldhand.actors.capabilities.door import Door
from fieldhand.actors.kernel.actor import Actor
from fieldhand.actors.kernel.message import ActorError, Ref, Request
from fieldhand.actors.uplink.commands import Commands, Unanswerable
from fieldhand.actors.uplink.outbox import DescribeOutbox, OutboxMessage
from fieldhand.actors.uplink.pump import Pump
from fieldhand.config.gateway import Uplink
from fieldhand.protocols.ean import topics
from fieldhand.protocols.ean.broker import Broker, BrokerError, Incoming, Outgoing, new_broker

log = logging.getLogger(__name__)

FIRST_RETRY, LONGEST_RETRY = 0.1, 0.5
# A broker that has said no will say it again, and may count the attempts.
RETRY_AFTER_REFUSAL = 5.0
QUICK_CONNECT, PATIENT_CONNECT = 1.2, 15.0
# A link that was quick may have become slow, so after this long some attempts get more time.
PATIENT_AFTER = 120.0
DRAIN_WITHIN = 1.5
MOST_REQUESTS_OPEN = 4096


class Connection(Struct):
    connected: bool = False
    error: str = ""
    connects: int = 0
    received: int = 0
    # Messages that could be neither understood nor answered.
    discarded: int = 0


class DescribeConnection(Request[Connection]):
    pass


class UplinkActor(Actor[DescribeConnection]):
    def __init__(self, settings: Uplink, door: Door, outbox: Ref[OutboxMessage]) -> None:
        self._settings = settings
        self._door = door
        self._outbox = outbox
        self._time = asyncio.get_running_loop().time
        self._state = Connection()
        self._broker: Broker | None = None
        self._open_requests = 0
        self._connect_took: float | None = None
        self._patient_at = 0.0
        # Unique, or two gateways given one id would throw each other off the broker without a word.
        self._client_id = f"{door.agent.id}-{settings.id}-{secrets.token_hex(3)}"
        commands = Commands(settings, door, self._send)
        self._routes: dict[str, Callable[[Incoming], Awaitable[None]]] = {
            topics.invoke(door.agent.id): commands.invoke,
            topics.invoke_status(door.agent.id): commands.query_status,
        }

    async def start(self) -> None:
        self.spawn(self._stay_connected())

    async def receive(self, message: DescribeConnection) -> Any:
        return self._state

    async def finish(self) -> None:
        with suppress(TimeoutError, BrokerError, ActorError):
            async with asyncio.timeout(DRAIN_WITHIN):
                while self._broker and (
                    self._open_requests or (await self._outbox.ask(DescribeOutbox())).messages
                ):
                    await asyncio.sleep(0.01)
        if broker := self._broker:
            self._broker = None
            await broker.close(gracefully=True)

    async def _stay_connected(self) -> None:
        wait = FIRST_RETRY
        while True:
            broker, began = new_broker(self._settings), self._time()
            try:
                await self._connect(broker)
                await self._run(broker)
            except* BrokerError as failures:
                self._note_down(str(failures.exceptions[0]))
            finally:
                self._broker = None
                await broker.close()
            wait = FIRST_RETRY if self._time() - began > PATIENT_CONNECT else min(2 * wait, LONGEST_RETRY)
            await asyncio.sleep(RETRY_AFTER_REFUSAL if broker.refused else wait)

    async def _connect(self, broker: Broker) -> None:
        """Gives up early on a link known to be quick, so that a broker's return is noticed at once."""
        began = self._time()
        if self._connect_took is None or began > self._patient_at:
            allowed, self._patient_at = PATIENT_CONNECT, began + PATIENT_AFTER
        else:
            allowed = min(max(QUICK_CONNECT, 3 * self._connect_took), PATIENT_CONNECT)
        try:
            async with asyncio.timeout(allowed):
                await broker.open(self._settings, self._client_id)
                self._broker = broker
                await broker.subscribe(self._routes, self._take)
        except TimeoutError:
            raise BrokerError("no answer") from None
        self._connect_took = self._time() - began

    async def _run(self, broker: Broker) -> None:
        log.info("uplink %s is connected to %r", self._settings.id, self._settings.address)
        self._state.connected, self._state.error = True, ""
        self._state.connects += 1
        pump = Pump(broker, self._outbox)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(pump.send())
                tasks.create_task(pump.confirm())
                raise BrokerError(await asyncio.shield(broker.lost))
        finally:
            self._patient_at = self._time() + PATIENT_AFTER

    def _note_down(self, reason: str) -> None:
        if reason != "closed" and (self._state.connected or not self._state.error):
            log.warning("uplink %s to %r is down: %s", self._settings.id, self._settings.address, reason)
        self._state.connected, self._state.error = False, reason

    def _take(self, incoming: Incoming) -> None:
        self._state.received += 1
        if self._open_requests < MOST_REQUESTS_OPEN and (route := self._routes.get(incoming.topic)):
            self._open_requests += 1
            self.spawn(self._serve(route, incoming))
        else:
            self._state.discarded += 1

    async def _serve(self, route: Callable[[Incoming], Awaitable[None]], incoming: Incoming) -> None:
        try:
            await route(incoming)
        except (Unanswerable, BrokerError) as error:
            self._state.discarded += 1
            log.debug("a message on %s is dropped: %s", incoming.topic, error)
        finally:
            self._open_requests -= 1

    async def _send(self, message: Outgoing) -> None:
        if self._broker is None:
            raise BrokerError("not connected")
        await self._broker.publish(message)
