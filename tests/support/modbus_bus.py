"""A scripted Modbus wire in memory. Its framing and CRC are its own, so that they check the driver's."""

import asyncio
import struct
from collections import defaultdict, deque
from typing import NamedTuple

from fieldhand.protocols.modbus.driver import ModbusConnection
from fieldhand.protocols.modbus.framing import RtuFramer, TcpFramer
from fieldhand.protocols.modbus.link import Link
from fieldhand.protocols.modbus.ports import Endpoint
from tests.support.modbus_config import checked_channel, checked_device

TIMEOUT = 1.0
LATENCY = 0.01
WRITES = (5, 6, 15, 16, 22)
TABLES = {1: "coil", 2: "discrete", 3: "holding", 4: "input"}


def now():
    return asyncio.get_running_loop().time()


def with_crc(data):
    crc = 0xFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return data + crc.to_bytes(2, "little")


class FakeUnit:
    """Until it is changed, holding register n holds n, and input register n holds n + 1000."""

    def __init__(self):
        self.cells = {}
        self.holes = set()
        self.most = 2000
        # An exception code, or None for silence.
        self.on_hole = 2
        self.on_too_many = 3
        self.refuses = None
        self.silent = False
        self.identity = {}

    def get(self, table, at):
        first = {"holding": at, "input": at + 1000 & 0xFFFF}.get(table, at % 2)
        return self.cells.get((table, at), first)

    def store(self, at, data):
        for n, (word,) in enumerate(struct.iter_unpack(">H", data)):
            self.cells["holding", at + n] = word

    def answer(self, pdu):
        if self.silent:
            return None
        reply = self.refuses or self._answer(pdu)
        return bytes((pdu[0] | 0x80, reply)) if isinstance(reply, int) else reply

    def _answer(self, pdu):
        function = pdu[0]
        if function in TABLES:
            return self._read(function, *struct.unpack(">HH", pdu[1:]))
        if function in WRITES:
            return self._write(pdu)
        return self.identity.get(pdu, 1)

    def _read(self, function, start, count):
        if count > min(self.most, 2000 if function < 3 else 125):
            return self.on_too_many
        if start + count > 0x10000 or not self.holes.isdisjoint(range(start, start + count)):
            return self.on_hole
        values = [self.get(TABLES[function], at) for at in range(start, start + count)]
        if function < 3:
            data = sum(bit << n for n, bit in enumerate(values)).to_bytes((count + 7) // 8, "little")
        else:
            data = struct.pack(f">{count}H", *values)
        return bytes((function, len(data))) + data

    def _write(self, pdu):
        function, at, word = struct.unpack_from(">BHH", pdu)
        if function in (5, 15):
            self.cells["coil", at] = int(word == 0xFF00) if function == 5 else pdu[6] & 1
        elif function == 22:
            self.cells["holding", at] = self.get("holding", at) & word | int.from_bytes(pdu[5:]) & ~word
        else:
            self.store(at, pdu[3:] if function == 6 else pdu[6:])
        return pdu if function == 22 else pdu[:5]


class Asked(NamedTuple):
    """One request. `reply` is the PDU that its unit would answer with."""

    time: float
    unit: int
    pdu: bytes
    reply: bytes | None
    transaction: bytes | None

    def frame(self, pdu=None, unit=None):
        body = bytes((self.unit if unit is None else unit,)) + (self.reply if pdu is None else pdu)
        if self.transaction is None:
            return with_crc(body)
        return self.transaction + struct.pack(">HH", 0, len(body)) + body


def prompt(asked):
    return [(LATENCY, asked.frame())] if asked.reply else []


def late(delay):
    return lambda asked: [(delay, asked.frame())] if asked.reply else []


def lost(asked):
    return []


def bytewise(data, pause=0.0005):
    return [(pause, data[n : n + 1]) for n in range(len(data))]


class _Port:
    def __init__(self, bus, receiver):
        self.receiver = receiver
        self.write = bus.take_request
        self.open = True

    def abort(self):
        self.open = False


class Bus(Endpoint):
    """Each request is met by the next of `script`, or else by `behaviour`.

    These give the chunks to send back, each with the pause before it. A unit works through its requests
    in order, and a chunk of None hangs up.
    """

    name = "the bus"

    def __init__(self, framing, **settings):
        self.framing = framing
        self.protocol = "modbus-tcp" if framing == "tcp" else "modbus-rtu-over-tcp"
        self.units = defaultdict(FakeUnit)
        self.script = deque()
        self.behaviour = prompt
        self.echo = None
        self.reachable = True
        self.log = []
        self.ports = []
        self.opened_at = []
        self._busy_until = defaultdict(float)
        config = checked_channel(self.protocol, **{"timeout": f"{TIMEOUT}s"} | settings).config
        self.link = Link(self, config, TcpFramer() if framing == "tcp" else RtuFramer(config.echo))
        self.connection = ModbusConnection(self.link)

    def attach(self, points, **settings):
        return self.connection.attach(checked_device(points, self.protocol, **settings))

    def asked_of(self, unit):
        return [asked for asked in self.log if asked.unit == unit]

    @property
    def writes(self):
        return [asked.pdu.hex(" ") for asked in self.log if asked.pdu[0] in WRITES]

    async def open(self, receiver):
        assert not any(port.open for port in self.ports), "a second connection"
        self.opened_at.append(now())
        await asyncio.sleep(0.001)
        if not self.reachable:
            raise ConnectionRefusedError(111, "refused")
        self.ports.append(_Port(self, receiver))
        return self.ports[-1]

    def take_request(self, frame):
        if self.framing == "tcp":
            assert frame[2:6] == (len(frame) - 6).to_bytes(4)
            transaction, unit, pdu = frame[:2], frame[6], frame[7:]
        else:
            assert frame == with_crc(frame[:-2])
            transaction, unit, pdu = None, frame[0], frame[1:-2]
        self.log.append(asked := Asked(now(), unit, pdu, self.units[unit].answer(pdu), transaction))
        if self.echo:
            self._send(now(), self.echo(frame))
        behaviour = self.script.popleft() if self.script else self.behaviour
        # Units on a line can talk over each other, but a TCP server never mixes two frames.
        sender = unit if self.framing == "rtu" else None
        self._busy_until[sender] = self._send(max(now(), self._busy_until[sender]), behaviour(asked))

    def _send(self, at, chunks):
        for pause, chunk in chunks:
            at += max(pause, 1e-6)
            asyncio.get_running_loop().call_at(at, self.deliver, chunk)
        return at

    def deliver(self, chunk):
        """To whichever connection is open now, as a serial server does."""
        if self.ports and (port := self.ports[-1]).open:
            if chunk is None:
                port.abort()
                port.receiver.connection_lost(None)
            elif chunk:
                port.receiver.data_received(chunk)


async def poll_for(session, seconds, interval=1.0):
    """Each reading, with its time."""
    readings, end = [], now() + seconds
    while (start := now()) < end:
        reading = await session.poll(0)
        readings.append((now(), reading))
        await asyncio.sleep(max(start + interval - now(), 0.001))
    return readings
