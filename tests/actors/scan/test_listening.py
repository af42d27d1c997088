"""Listen-only channels in a whole gateway, on scripted traffic."""

import asyncio
import os
import random
import time
from unittest.mock import patch

import pytest

from fieldhand.config.errors import ConfigError
from fieldhand.config.loading import build
from fieldhand.protocols.catalog import find_driver
from fieldhand.protocols.modbus.listening.mirror_tap import MirrorTap
from fieldhand.protocols.modbus.listening.serial_tap import SerialTap
from tests.support.captures import Connection, ethernet, mbap, read_reply, read_request, rtu
from tests.support.modbus_bus import now
from tests.support.modbus_config import holding, point
from tests.support.plant import channel, device

SERIAL = {"port": "/dev/ttyTEST", "listen": True}
MIRROR = {"host": "192.0.2.10", "interface": "mirror0", "listen": True}


class Air:
    """Stands in for a listener, and plays the master and the devices."""

    def __init__(self):
        self._readable, self._bell = os.pipe2(os.O_NONBLOCK)
        self._waiting, self.plugged = [], True

    def open(self):
        if not self.plugged:
            raise OSError("the device has gone")
        return self

    def fileno(self):
        return self._readable

    def read(self):
        waiting, self._waiting = self._waiting, []
        if waiting:
            os.read(self._readable, 4096)
        self.open()
        return [(time.time(), chunk) for chunk in waiting]

    def dropped(self):
        return 0

    def close(self):
        self._waiting.clear()

    async def say(self, chunk, then=0.02):
        if chunk:
            self._waiting.append(chunk)
            os.write(self._bell, b"!")
        await asyncio.sleep(then)

    async def exchange(self, request, reply, unit=1):
        await self.say(rtu(request, unit))
        await self.say(reply and rtu(reply, unit))

    async def rounds(self, count, *exchanges, every=1.0):
        for _ in range(count):
            began = now()
            for exchange in exchanges:
                await self.exchange(*exchange)
            await asyncio.sleep(began + every - now())


@pytest.fixture
def air():
    air = Air()
    with patch.object(SerialTap, "open", air.open), patch.object(MirrorTap, "open", air.open):
        yield air
    os.close(air._readable)
    os.close(air._bell)


def listening(*devices, protocol="modbus-rtu", **config):
    config = (SERIAL if protocol == "modbus-rtu" else MIRROR) | config
    return {"channels": [{"id": "bus", "protocol": protocol, "config": config, "devices": list(devices)}]}


def read(start, *registers):
    return read_request(start, len(registers)), read_reply(*registers)


async def reasons(plant):
    return [entry.get("reason", "") for entry in (await plant.shadow("meter")).values()]


async def states(plant):
    found = (await plant.result("system.diagnostics"))["diagnostics"]["devices"]
    return [(one["state"], one.get("reason", "")) for one in found]


async def test_points_are_decoded_from_within_the_masters_reads(plant, air):
    points = [
        point("holding:11", "float32"),
        point("holding:13", "int16", scale_factor="holding:10"),
        point("holding:14", sentinels=[0xFFFF]),
        point("coil:12", "bool"),
        point("coil:13", "bool"),
    ]
    await plant.start(listening(device("meter", points)))
    coils = read_request(3, 16, function=1), bytes((1, 2, 0, 0b10))
    await air.rounds(3, read(9, 0, 0xFFFF, 0x4366, 0x199A, 68, 0xFFFF, 0), coils)
    assert list((await plant.values("meter")).values()) == [230.1, 6.8, None, True, False]
    assert (await reasons(plant))[2].startswith("sentinel")


async def test_each_block_keeps_and_is_published_with_the_time_it_was_overheard(plant, air):
    await plant.start(listening(device("meter", holding(0, 50, report_mode="cycle"))))
    await air.rounds(3, read(0, 1), read(50, 2, 2))
    plant.take_published()
    heard = []
    for exchange in read(0, 1), read(50, 2, 2):
        heard.append(round(1000 * (now() + 0.02 + plant.date_offset)))
        await air.rounds(1, exchange, every=0.7)
    times = [entry["timestamp"] for entry in (await plant.shadow("meter")).values()]
    assert times == pytest.approx(heard, abs=2)
    assert [list(message["points"]) for message in plant.published] == [["p0"], ["p1"]]


async def test_a_point_says_why_it_has_no_value(plant, air):
    points = [*holding(7, 20, 40), point("holding:1", "uint32"), point("holding:0", scale_factor="holding:3")]
    await plant.start(listening(device("meter", points)))
    steady = read(0, 1, 2), read(2, 3, 4, 5), (read_request(20, 1), b"\x83\x02")
    await air.rounds(3, *steady, read(40, 1, 1, 1, 1))
    assert (await plant.values("meter"))["p2"] == 1
    await air.rounds(5, *steady)
    assert await reasons(plant) == [
        "unread: the master has not been heard to read this point",
        "refused: exception 02 (illegal data address)",
        "stale: the master has stopped reading this point",
        "unread: the master reads only part of this value at a time, and parts are never joined",
        "scale_factor: the master does not read the value and its scale factor together",
    ]
    assert await states(plant) == [("online", "")]


async def test_a_slow_masters_pace_is_learned(plant, air):
    await plant.start(listening(device("meter", holding(0))))
    await air.rounds(4, read(0, 5), every=30)
    assert await plant.values("meter") == {"p0": 5}
    await asyncio.sleep(63)
    assert await states(plant) == [("offline", "nothing is heard on /dev/ttyTEST")]


async def test_a_rare_read_among_frequent_ones_of_its_shape_is_shown(plant, air):
    await plant.start(listening(device("meter", holding(0, 10, 20))))
    for _ in range(4):
        await air.rounds(1, read(0, 1), read(10, 2), read(20, 3))
        await air.rounds(40, read(0, 1), read(10, 2))
    assert await plant.values("meter") == {"p0": 1, "p1": 2, "p2": 3}


async def test_a_silent_unit_goes_offline_alone_and_an_adapter_comes_back(plant, air):
    await plant.start(listening(device("meter", holding(0)), device("drive", holding(0), 2)))
    both = read(0, 5), (*read(0, 6), 2)
    await air.rounds(3, *both)
    await air.rounds(5, read(0, 5), (read_request(0, 1), None, 2))
    assert await states(plant) == [("online", ""), ("offline", "no reply from unit 2 is overheard")]
    air.plugged = False
    await asyncio.sleep(1)
    assert await reasons(plant) == ["offline: the device has gone"]
    air.plugged = True
    await air.rounds(7, *both)
    assert [await plant.values(name) for name in ("meter", "drive")] == [{"p0": 5}, {"p0": 6}]


async def test_noise_alone_points_at_the_line_settings(plant, air):
    await plant.start(listening(device("meter", holding(0))))
    for _ in range(6):
        await air.say(b"\xfe\x80\x00\xf8" * 4, then=1)
    assert "check baud_rate" in (await states(plant))[0][1]


async def test_what_would_send_is_refused_and_not_announced(plant, air):
    await plant.start(listening(device("meter", holding(0))))
    await air.rounds(3, read(0, 5))
    assert (await plant.result("read_points", device_id="meter"))["values"][0]["value"] == 5
    for capability, arguments in (
        ("read_points", {"device_id": "meter", "live": True}),
        ("write_points", {"device_id": "meter", "point_id": "p0", "value": 1}),
        ("scan_devices", {"channel_id": "bus"}),
    ):
        assert "only listens" in (await plant.invoke(capability, arguments))["result"]["error"]
    for capability in ("modbus_rtu.write_point", "modbus_rtu.scan_devices"):
        assert capability in (await plant.invoke(capability, {}))["result"]["error"]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (listening(device("meter", holding(0, readwrite="RW"))), "only listens"),
        (listening(protocol="modbus-tcp", interface=""), "name the interface"),
        (listening(protocol="modbus-tcp", host="meter.example"), "IP address"),
        (listening(protocol="modbus-tcp", listen=False), "add listen: true"),
        ({"channels": [channel("a"), channel("b", listen=True, interface="lo")]}, "another listen"),
    ],
)
def test_a_configuration_that_would_send_is_an_error(document, message):
    with pytest.raises(ConfigError, match=message):
        build(document, find_driver)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("medium", ["serial", "tcp", "unnumbered tcp", "rtu over tcp"])
async def test_no_wrong_value_is_good_amid_noise_loss_and_lateness(plant, air, medium, seed):
    """All reads have one shape. A reply holds its own address, and the time at which it was made."""
    chance, starts, tcp = random.Random(seed), (100, 200, 300), Connection()
    protocol = {"serial": "modbus-rtu", "rtu over tcp": "modbus-rtu-over-tcp"}.get(medium, "modbus-tcp")
    points = holding(*(start + offset for start in starts for offset in (0, 1)))
    await plant.start(listening(device("meter", points), protocol=protocol))

    def framed(number, pdu, from_master):
        frame = mbap(number * (medium == "tcp"), pdu) if protocol == "modbus-tcp" else rtu(pdu)
        return frame if medium == "serial" else ethernet(tcp.send(from_master, frame))

    async def carry(frame):
        luck = chance.random()
        if medium == "serial" and luck < 0.02:
            frame = chance.randbytes(chance.randint(1, 9)) + frame
        elif medium == "serial" and luck < 0.04:
            frame = frame[:4] + bytes((frame[4] ^ 0x10,)) + frame[5:]
        await air.say(None if luck > 0.94 else frame)

    good, late = 0, None
    for turn in range(450):
        start = starts[turn % 3]
        await carry(framed(turn, read_request(start, 2), True))
        if late:
            await carry(framed(*late, False))
        reply, late = (turn, read_reply(start, round(10 * (now() - plant.started)))), None
        if chance.random() < 0.02:
            late = reply
            await asyncio.sleep(0.2)
        else:
            await carry(framed(*reply, False))
        if turn % 3 == 2:
            await asyncio.sleep(0.8)
            shown = list((await plant.shadow("meter")).values())
            for start, address, made in zip(starts, shown[::2], shown[1::2], strict=True):
                if address["quality"] == "Good":
                    good += 1
                    at = made["timestamp"] / 1000 - plant.date_offset
                    assert (address["value"], address["timestamp"]) == (start, made["timestamp"])
                    assert at - plant.started == pytest.approx(made["value"] / 10, abs=1.2)
                    assert now() - at < 15
    assert good > 300
