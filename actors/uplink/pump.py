"""Moves an outbox's batches over one connection, and reports each back once it is acknowledged."""

import asyncio
import logging

from fieldhand.actors.kernel.message import ActorError, Ref
from fieldhand.actors.uplink.outbox import Confirm, OutboxMessage, Take
from fieldhand.protocols.ean.broker import Broker, BrokerError, TooLarge

log = logging.getLogger(__name__)

# Whatever is unconfirmed stands before the next reply or heartbeat. So the window starts small, and grows
# only while the link clears it quickly.
SMALLEST_WINDOW, LARGEST_WINDOW = 4 << 10, 1 << 20
QUICK_CONFIRMATION = 0.25
CONFIRM_WITHIN = 5.0
# A round of confirmation costs as much as several messages, and only memory waits for it.
CONFIRM_PAUSE = 0.02


class Pump:
    def __init__(self, broker: Broker, outbox: Ref[OutboxMessage]) -> None:
        self.too_large = 0
        self._broker = broker
        self._outbox = outbox
        self._window = SMALLEST_WINDOW
        self._unconfirmed = 0
        self._published_up_to = 0
        self._published = asyncio.Event()
        self._room = asyncio.Event()
        self._quickest = float("inf")

    async def send(self) -> None:
        while True:
            try:
                number, messages = await self._outbox.ask(Take(self._published_up_to))
            except ActorError as error:  # its numbers start anew, and so must we
                raise BrokerError(str(error)) from None
            for message in messages:
                while self._unconfirmed >= self._window:
                    self._published.set()
                    self._room.clear()
                    await self._room.wait()
                try:
                    await self._broker.publish(message)
                except TooLarge as error:
                    self.too_large += 1
                    log.error("a message on %s is dropped: %s", message.topic, error)
                self._unconfirmed += len(message.payload)
            self._published_up_to = number
            self._published.set()

    async def confirm(self) -> None:
        time = asyncio.get_running_loop().time
        while True:
            await self._published.wait()
            self._published.clear()
            up_to, size, began = self._published_up_to, self._unconfirmed, time()
            try:
                async with asyncio.timeout(CONFIRM_WITHIN + size / SMALLEST_WINDOW / 100):
                    await self._broker.confirmed()
            except TimeoutError:
                raise BrokerError("the broker acknowledges nothing") from None
            self._outbox.tell(Confirm(up_to))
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
            self._window = min(max(self._window, 2 * size, self._window + size), LARGEST_WINDOW)
