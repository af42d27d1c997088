import asyncio
import math

import pytest

from fieldhand.protocols.driver import Expired, NotWritten, OutcomeUnknown
from tests.support.modbus_bus import LATENCY, Bus, late, lost, now, poll_for, prompt
from tests.support.modbus_config import holding, point


async def write(bus, entry, value, **device):
    await bus.attach([entry | {"readwrite": "RW"}], **device).write(0, value, now() + 5)


@pytest.mark.parametrize(
    ("entry", "device", "sent"),
    [
        (point("holding:1"), None, "06 00 01 00 01"),
        (point("holding:1"), "multiple", "10 00 01 00 01 02 00 01"),
        (point("holding:1", write_function="FC16"), None, "10 00 01 00 01 02 00 01"),
        (point("holding:1", write_function="FC06"), "multiple", "06 00 01 00 01"),
        (point("holding:1", "uint32"), "single", "10 00 01 00 02 04 00 00 00 01"),
        (point("coil:2", "bool"), None, "05 00 02 ff 00"),
        (point("coil:2", "bool"), "multiple", "0f 00 02 00 01 01 01"),
    ],
)
async def test_w1_the_function_is_chosen_by_device_and_point(bus, entry, device, sent):
    await write(bus, entry, 1, write_function=device)
    assert bus.writes == [sent]


@pytest.mark.parametrize(("value", "raw"), [(5.1, 51), (0.25, 3), (-0.25, -3), (0.04, 0), (-3276.8, -32768)])
async def test_w2_a_value_is_rounded_to_the_nearest_step(tcp, value, raw):
    await write(tcp, point("holding:1", "int16", scale=0.1), value)
    assert tcp.units[1].get("holding", 1) == raw & 0xFFFF


@pytest.mark.parametrize(
    ("entry", "value"),
    [
        (point("holding:1", scale=0.1), 6553.6),
        (point("holding:1"), -1),
        (point("holding:1", "int16"), 32768),
        (point("holding:1", "uint64"), 1 << 64),
        (point("holding:1", "bcd16"), 10000),
        (point("holding:1.4", bits=3), 8),
        (point("holding:1", "float32"), 1e39),
        (point("holding:1", "float32"), math.nan),
        (point("holding:1"), math.inf),
        (point("holding:1"), "five"),
        (point("holding:1", "bool"), 2),
        (point("coil:1", "bool"), "false"),
        (point("holding:1", "string", registers=2), "ABCDE"),
        (point("holding:1", "string", registers=2), "A\0B"),
        (point("holding:1", "string", registers=2, encoding="latin-1"), "电"),
    ],
)
async def test_w2_what_does_not_fit_is_refused_and_never_wrapped(tcp, entry, value):
    with pytest.raises(NotWritten):
        await write(tcp, entry, value)
    assert not tcp.writes


async def test_w2_a_write_uses_the_scale_factor_of_that_moment(bus):
    entry = point("holding:1", scale_factor="holding:900")
    with pytest.raises(NotWritten, match="scale-factor"):
        await write(bus, entry, 5.1)
    bus.units[1].cells["holding", 900] = 0xFFFE
    await write(bus, entry, 5.1)
    assert bus.writes == ["06 00 01 01 fe"]


async def test_w3_fc22_sets_one_bit(bus):
    await write(bus, point("holding:0xF0.0", "bool"), True, mask_write=True)
    assert (bus.writes, bus.units[1].get("holding", 0xF0)) == (["16 00 f0 ff fe 00 01"], 0xF1)


async def test_w3_bits_written_at_once_keep_each_other_and_what_the_device_changed(bus):
    session = bus.attach([point(f"holding:0.{bit}", "bool", readwrite="RW") for bit in range(4)])
    await session.poll(0)
    bus.units[1].cells["holding", 0] = 0xAB00
    bus.log.clear()
    await asyncio.gather(*(session.write(bit, True, now() + 5) for bit in range(4)), session.poll(0))
    assert bus.units[1].get("holding", 0) == 0xAB0F
    assert [asked.pdu[0] for asked in bus.log] == [3, 6] * 4 + [3]


async def test_w3_a_late_reply_is_not_the_register_that_is_modified(bus):
    session = bus.attach([point(f"holding:{at}.0", "bool", readwrite="RW") for at in (0x100, 0x200)])
    bus.script.append(late(1.5))
    with pytest.raises(NotWritten):
        await session.write(0, True, now() + 5)
    await session.write(1, True, now() + 5)
    assert bus.writes == ["06 02 00 02 01"]


DOUBTS = {
    "silence": lost,
    "late": late(1.5),
    "hang-up": lambda asked: [(LATENCY, None)],
    "another address": lambda asked: [(LATENCY, asked.frame(b"\x06\x00\x02\x00\x09"))],
    "another value": lambda asked: [(LATENCY, asked.frame(b"\x06\x00\x01\x00\x08"))],
    "device failure": lambda asked: [(LATENCY, asked.frame(b"\x86\x04"))],
    "silent behind a bridge": lambda asked: [(LATENCY, asked.frame(b"\x86\x0b"))],
}


@pytest.mark.parametrize("doubt", DOUBTS)
async def test_w4_an_unacknowledged_write_is_unknown_can_be_read_back_and_is_not_resent(bus, doubt):
    session = bus.attach(holding(1, readwrite="RW"), max_retries=5)
    bus.behaviour = lambda asked: DOUBTS[doubt](asked) if asked.pdu[0] == 6 else prompt(asked)
    with pytest.raises(OutcomeUnknown):
        await session.write(0, 9, now() + 60)
    assert (await session.read([0], urgent=True)).values == [9]
    await poll_for(session, 30)
    assert bus.writes == ["06 00 01 00 09"]


async def test_a_write_to_a_link_that_is_down_is_not_kept_for_later(bus):
    bus.reachable = False
    with pytest.raises(NotWritten, match="connection refused"):
        await write(bus, point("holding:1"), 9)
    bus.reachable = True
    await poll_for(bus.attach(holding(1)), 10)
    assert not bus.writes


async def test_a_write_whose_deadline_passes_in_the_queue_is_discarded(bus):
    session = bus.attach(holding(1, readwrite="RW"))
    bus.script.append(late(0.9))
    poll = asyncio.create_task(session.poll(0))
    await asyncio.sleep(0.1)
    with pytest.raises(Expired):
        await session.write(0, 9, now() + 0.5)
    assert ((await poll).values, bus.writes) == ([1], [])


async def test_a_write_whose_deadline_passes_in_the_pause_after_connecting_is_discarded(framing):
    bus = Bus(framing, connect_pause="6s")
    with pytest.raises(Expired):
        await write(bus, point("holding:1"), 9)
    assert not bus.log
