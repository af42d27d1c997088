"""Moves an outbox's batches over a connection, and reports each back once it is acknowledged."""

import asyncio
import logging
from collections.abc import Callable

from fieldhand.actors.kernel.message import ActorError, Ref
from fieldhand.actors.uplink.outbox import Confirm, OutboxMessage, Take
from fieldhand.protocols.ean.broker import Broker, BrokerError, NotKept, TooLarge

log = logging.getLogger(__name__)

# Whatever is unconfirmed stands before the next reply or heartbeat. So the window starts small, and grows
# only while the link clears it quickly.
SMALLEST_WINDOW, LARGEST_WINDOW = 4 << 10, 1 << 20
QUICK_CONFIRMATION = 0.25
CONFIRM_WITHIN = 5.0
# What even a bad cellular link manages, in bytes a second.
SLOWEST_LINK = 2000
# A round of confirmation costs as much as several messages, and only memory waits for it.
CONFIRM_PAUSE = 0.02
RETRY_STORAGE_AFTER = 2.0


class Pump:
    def __init__(self, outbox: Ref[OutboxMessage]) -> None:
        self.problem = ""
        # Set once a connection has sent all that was waiting.
        self.caught_up = asyncio.Event()
        self._outbox = outbox

    async def run(self, broker: Broker, typical_topic: str) -> None:
        """Ends only by `BrokerError`. A broker that cannot store keeps its connection, for commands."""
        self.caught_up.clear()
        while True:
            try:
                await broker.prepare_to_keep(typical_topic)
                flow = _Flow(broker, self._outbox, self.caught_up)
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(flow.send())
                    tasks.create_task(flow.confirm(self._solved))
            except* NotKept as refusals:
                if (problem := str(refusals.exceptions[0])) != self.problem:
                    log.error("messages stay in the outbox: %s", problem)
                self.problem = problem
            await asyncio.sleep(RETRY_STORAGE_AFTER)

    def _solved(self) -> None:
        self.problem = ""


class _Flow:
    """From the oldest unacknowledged batch on."""

    def __init__(self, broker: Broker, outbox: Ref[OutboxMessage], caught_up: asyncio.Event) -> None:
        self._broker = broker
        self._outbox = outbox
        self._caught_up = caught_up
        self._window = SMALLEST_WINDOW
        self._unconfirmed = self._published_up_to = self._too_large = 0
        self._published = asyncio.Event()
        self._room = asyncio.Event()
        self._quickest = float("inf")

    async def send(self) -> None:
        while True:
            try:
                batch = await self._outbox.ask(Take(self._published_up_to))
            except ActorError as error:  # its numbers start anew, and so must we
                raise BrokerError(str(error)) from None
            for message in batch.messages:
                while self._unconfirmed >= self._window:
                    self._published.set()
                    self._room.clear()
                    await self._room.wait()
                try:
                    await self._broker.publish_to_keep(message)
                except TooLarge as error:
                    self._too_large += 1
                    log.error("a message on %s is dropped: %s", message.topic, error)
                self._unconfirmed += len(message.payload)
            self._published_up_to = batch.number
            self._published.set()
            if batch.is_last:
                self._caught_up.set()

    async def confirm(self, on_success: Callable[[], None]) -> None:
        time = asyncio.get_running_loop().time
        while True:
            await self._published.wait()
            self._published.clear()
            up_to, size, began = self._published_up_to, self._unconfirmed, time()
            too_large, self._too_large = self._too_large, 0
            # A window that has grown was cleared quickly. Only a single large message can take long.
            allowed = CONFIRM_WITHIN + max(size - self._window, 0) / SLOWEST_LINK
            try:
                async with asyncio.timeout(allowed):
                    await self._broker.kept()
            except TimeoutError:
                raise BrokerError("the broker acknowledges nothing") from None
            self._outbox.tell(Confirm(up_to, too_large))
            on_success()
            self._adapt(size, time() - began)
            self._unconfirmed -= size
            self._room.set()
            if 8 * size < self._window:
                await asyncio.sleep(CONFIRM_PAUSE)

    def _adapt(self, size: int, took: float) -> None:
        self._quickest = min(self._quickest, took)
        if took - self._quickest > QUICK_CONFIRMATION:
            self._window = max(self._window // 2, SMALLEST_WINDOW)
        else:
            self._window = min(self._window + size, max(self._window, 16 * size), LARGEST_WINDOW)
