"""Brokers in memory, and gateways and an EdgeOS on them, all on the virtual clock."""

import asyncio
from collections import defaultdict, deque

from fieldhand.protocols.ean.broker import Broker, BrokerError, Incoming, TooLarge
from tests.support.edgeos import EdgeOS, matches
from tests.support.modbus_bus import now
from tests.support.modbus_config import holding
from tests.support.plant import Plant, device, site

MQTT, NATS = "mqtt://127.0.0.1", "nats://127.0.0.1"
LATENCY = 0.001
# Long enough for a message and whatever answers it.
MOMENT = 0.1


def meter(device_id="meter", slave_id=1, **settings):
    return device(device_id, [*holding(0), *holding(1, readwrite="RW")], slave_id, **settings)


def gateway(*devices, agent=None, uplinks=None, port=502, **uplink):
    """`uplink` is the settings of the one uplink, unless there are `uplinks`."""
    document = site(*devices or [meter()], port=port)
    document["agent"] |= agent or {}
    return document | {"uplinks": uplinks or [{"id": "edgeos", "url": MQTT, "permission": "write", **uplink}]}


class Hub:
    def __init__(self):
        self.up = True
        self.most_bytes = 1 << 20
        self.connections = []
        # Each is a pattern, and a function of topic, payload and whether it was retained.
        self.subscriptions = []
        self.retained = {}
        self.log = []
        self._under_way = deque()

    def publish(self, topic, payload, retain=False):
        self.log.append((topic, payload))
        if retain:
            self.retained[topic] = payload
        self._under_way.append((topic, payload))
        asyncio.get_running_loop().call_later(LATENCY, self._deliver)

    def subscribe(self, pattern, deliver):
        self.subscriptions.append((pattern, deliver))
        for topic, payload in self.retained.items():
            if matches(pattern, topic):
                deliver(topic, payload, True)

    def cut(self):
        self.up = False
        for connection in list(self.connections):
            connection.drop()

    def _deliver(self):
        topic, payload = self._under_way.popleft()
        for pattern, deliver in list(self.subscriptions):
            if matches(pattern, topic):
                deliver(topic, payload, False)


class HubConnection(Broker):
    def __init__(self, settings, address, hub):
        super().__init__(settings, address)
        self._hub, self._will = hub, None

    async def open(self, client_id, will=None):
        await asyncio.sleep(LATENCY)
        if not self._hub.up:
            raise BrokerError("refused")
        self._will = will if self.address.transport == "mqtt" else None
        self._hub.connections.append(self)

    async def subscribe(self, handlers):
        for pattern, handler in handlers.items():
            self._hub.subscribe(pattern, lambda *m, take=handler: self.lost.done() or take(Incoming(*m)))

    async def publish(self, message):
        if self.lost.done():
            raise BrokerError("closed")
        if len(message.payload) > self._hub.most_bytes:
            raise TooLarge("over the limit")
        self._hub.publish(message.topic, message.payload, message.retain and self.address.transport == "mqtt")

    async def confirmed(self):
        await self._unless_lost(asyncio.ensure_future(asyncio.sleep(2 * LATENCY)))

    async def close(self, *, gracefully=False):
        if gracefully:
            self._will = None
        self.drop()

    def drop(self, will_after=0.0):
        if self in self._hub.connections:
            self._hub.connections.remove(self)
            if will := self._will:
                asyncio.get_running_loop().call_later(will_after, self._hub.publish, will.topic, will.payload)
        self._lose("closed")


class Network:
    def __init__(self, plant):
        self.plant = plant
        self.hubs = defaultdict(Hub)
        self.hub = self.hubs["mqtt"]
        self.listeners, self.neighbours = [], []

    def connect(self, settings, address):
        return HubConnection(settings, address, self.hubs[address.transport])

    def start_edgeos(self, *transports, **options):
        edgeos = EdgeOS(clock=lambda: now() + self.plant.date_offset, **options)
        for hub in (self.hubs[transport] for transport in transports or ["mqtt"]):
            edgeos.links.append(hub)
            for pattern in edgeos.subscriptions:
                hub.subscribe(pattern, lambda topic, payload, _: edgeos.hear(topic, payload))
        self.listeners.append(edgeos)
        return edgeos

    async def start_neighbour(self, agent=None, **uplink):
        """`gw2`, whose `meter` is `plant.unit(port=503)`."""
        self.neighbours.append(neighbour := Plant(self.plant.data / "neighbour"))
        neighbour.date_offset = self.plant.date_offset
        await neighbour.start(gateway(agent={"id": "gw2"} | (agent or {}), port=503, **uplink))
        return neighbour


async def reply(edgeos, invoke_id):
    await asyncio.sleep(MOMENT)
    return edgeos.replies[invoke_id]
