"""What a session learns from a device that refuses some reads."""

import asyncio
import random

import pytest

from tests.support.modbus_bus import LATENCY, TIMEOUT, now, poll_for
from tests.support.modbus_config import holding, point

# An exception, silence, and a bridge's word for silence.
WAYS_TO_REFUSE = [2, 3, None, 0x0B]


async def requests_in_a_poll(bus, session):
    bus.log.clear()
    await session.poll(0)
    return len(bus.log)


@pytest.mark.parametrize("on_hole", WAYS_TO_REFUSE)
async def test_v1_a_hole_between_points_is_learned_and_loses_nothing(bus, on_hole):
    offsets = [*range(0, 20, 2), *range(24, 60, 3)]
    bus.units[1].holes, bus.units[1].on_hole = {21}, on_hole
    session = bus.attach(holding(*offsets))
    assert all(reading.values == offsets for _, reading in await poll_for(session, 40))
    assert session.diagnostics()["reads"] == ["holding:0-18", "holding:24-57"]
    assert await requests_in_a_poll(bus, session) == 2


@pytest.mark.parametrize("on_hole", WAYS_TO_REFUSE)
@pytest.mark.parametrize("holes", [{0}, {4}, {9}, {0, 1, 2, 7}])
async def test_v1_only_the_missing_points_go_bad(bus, on_hole, holes):
    bus.units[1].holes, bus.units[1].on_hole = holes, on_hole
    session = bus.attach(holding(*range(10)))
    _, reading = (await poll_for(session, 100))[-1]
    assert reading.values == [None if at in holes else at for at in range(10)]
    assert {at: fault.code for at, fault in reading.faults.items()} == dict.fromkeys(holes, "refused")
    assert session.diagnostics()["missing"] == [f"holding:{at}" for at in sorted(holes)]


async def test_v1_any_holes_end_in_one_read_for_each_unbroken_run(tcp):
    for unit in range(1, 30):
        holes = tcp.units[unit].holes = set(random.Random(unit).sample(range(40), unit % 7))
        session = tcp.attach(holding(*range(40)), slave_id=unit)
        assert (await session.poll(0)).values == [None if at in holes else at for at in range(40)]
        runs = sum(at not in holes and (at == 0 or at - 1 in holes) for at in range(40))
        assert len(session.diagnostics()["reads"]) == runs


async def test_v1_silent_holes_take_little_of_the_bus(bus):
    bus.units[1].holes, bus.units[1].on_hole = set(range(10, 30)), None
    session = bus.attach(holding(*range(30)))
    await poll_for(session, 400)
    before = bus.link.timeouts
    await poll_for(session, 600)
    assert 0 < (bus.link.timeouts - before) * TIMEOUT <= 60


async def test_v1_a_live_read_keeps_to_what_the_polls_have_learned(bus):
    bus.units[1].holes = {5}
    session = bus.attach(holding(0, 4, 6, 9))
    await session.poll(0)
    bus.log.clear()
    assert (await session.read([2, 1])).values == [6, 4]
    assert len(bus.log) == 2


async def test_a_live_read_gives_one_value_for_each_index_asked(bus):
    session = bus.attach([*holding(1), *holding(2, readwrite="W"), *holding(3, scan_class="slow")])
    reading = await session.read([2, 1, 0, 2])
    assert (reading.values, list(reading.faults)) == ([3, None, 1, 3], [1])
    assert (await session.read([])).values == []


async def test_v1_a_hole_that_has_closed_is_found_within_the_hour(bus):
    bus.units[1].holes = {5}
    session = bus.attach(holding(0, 9))
    await session.poll(0)
    bus.units[1].holes = set()
    await asyncio.sleep(3600)
    await session.poll(0)
    assert await requests_in_a_poll(bus, session) == 1


SLEEPERS = {
    "plain": holding(*range(0, 260, 2)),
    "with factors": [*holding(10, 11, 12, scale_factor="holding:0"), *holding(1, 20)],
    "with a far factor": [*holding(10, 11, 12, scale_factor="holding:500"), *holding(1, 20)],
}


@pytest.mark.parametrize("code", [2, 4, 6])
@pytest.mark.parametrize("points", SLEEPERS)
async def test_v1_a_device_that_refuses_everything_and_wakes_returns_to_the_fewest_reads(bus, code, points):
    bus.units[1].cells["holding", 500] = 0
    session = bus.attach(SLEEPERS[points])
    awake, plan = await session.poll(0), session.diagnostics()
    for nap in (1, 100):
        bus.units[1].refuses = code
        assert all(set(reading.values) == {None} for _, reading in await poll_for(session, nap, interval=10))
        bus.units[1].refuses = None
        assert (await poll_for(session, 75, interval=10))[-1][1] == awake
        assert session.diagnostics() == plan


async def test_v1_a_device_may_wake_in_the_middle_of_a_poll(tcp):
    for unit in range(1, 25):
        tcp.units[unit].refuses = 2
        session = tcp.attach(holding(*range(12)), slave_id=unit, batch_size=4)
        asyncio.get_running_loop().call_later(unit * LATENCY, setattr, tcp.units[unit], "refuses", None)
        await poll_for(session, 100, interval=10)
        assert len(session.diagnostics()["reads"]) == 3, unit


@pytest.mark.parametrize("on_too_many", WAYS_TO_REFUSE)
async def test_v2_a_cap_on_the_size_of_a_read_is_learned(bus, on_too_many):
    bus.units[1].most, bus.units[1].on_too_many = 16, on_too_many
    session = bus.attach(holding(*range(60)))
    assert (await session.poll(0)).values == list(range(60))
    assert await requests_in_a_poll(bus, session) == 4


async def test_v2_a_device_that_cuts_its_replies_short_is_asked_for_less(bus):
    bus.behaviour = lambda asked: [(0, asked.frame(bytes((3, min(asked.reply[1], 8))) + asked.reply[2:10]))]
    session = bus.attach(holding(*range(16)))
    assert (await session.poll(0)).values == list(range(16))
    assert await requests_in_a_poll(bus, session) == 4


async def test_v2_a_batch_size_of_one_reads_each_value_alone_and_whole(bus):
    session = bus.attach([point("holding:1"), point("holding:2", "uint64"), point("holding:6")], batch_size=1)
    assert (await session.poll(0)).values == [1, 0x0002_0003_0004_0005, 6]
    assert [asked.pdu.hex() for asked in bus.log] == ["0300010001", "0300020004", "0300060001"]


async def test_the_ends_of_the_address_space_are_read_and_written(bus):
    points = [*holding(0, 65535, readwrite="RW"), point("input:65534", "uint32")]
    session = bus.attach([*points, *(point(f"coil:{at}", "bool", readwrite="RW") for at in (0, 65535))])
    assert (await session.poll(0)).values == [0, 65535, 998 << 16 | 999, False, True]
    for index, value in {0: 65535, 1: 0, 3: True, 4: False}.items():
        await session.write(index, value, now() + 1)
    assert (await session.poll(0)).values == [65535, 0, 998 << 16 | 999, True, False]


async def test_the_largest_reads_fit(bus):
    session = bus.attach([*holding(*range(125)), *(point(f"coil:{at}", "bool") for at in range(1, 2001))])
    assert (await session.poll(0)).values == [*range(125), *[True, False] * 1000]
    assert len(bus.log) == 2
