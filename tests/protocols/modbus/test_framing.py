"""Stray bytes, echoes and malformed replies, as a session meets them."""

import asyncio
import random

import pytest

from fieldhand.protocols.driver import OutcomeUnknown
from tests.support.modbus_bus import LATENCY, TIMEOUT, Bus, bytewise, lost, now, poll_for, with_crc
from tests.support.modbus_config import holding, point

ECHOES = {
    "whole": lambda frame: [(0.001, frame)],
    "bytewise": bytewise,
    "between zeros": lambda frame: bytewise(b"\0" + frame + b"\0"),
}


async def test_the_request_is_the_one_printed_in_the_specification(bus):
    sent = []
    bus.echo = lambda frame: sent.append(frame) or []
    await bus.attach(holding(0x6B, 0x6D), slave_id=0x11).poll(0)
    assert sent[0].hex(" ").endswith("11 03 00 6b 00 03" + (" 76 87" if bus.framing == "rtu" else ""))


async def test_a_reply_may_be_split_anywhere(bus):
    session = bus.attach(holding(1, 2, 3), max_retries=0)
    for cut in range(1, 15):
        bus.script.append(lambda asked, cut=cut: [(0, asked.frame()[:cut]), (0.3, asked.frame()[cut:])])
        assert (await session.poll(0)).values == [1, 2, 3]
    assert len(bus.log) == 14


@pytest.mark.parametrize("chunks", [bytewise, lambda data: [(LATENCY, data)]], ids=["bytewise", "whole"])
async def test_l7_stray_bytes_before_between_and_after_frames_cost_no_request(bus, chunks):
    rng, session = random.Random(1), bus.attach(holding(1, 2, 300, 301), max_retries=0)
    strays = [b"\0", b"\xff", b"\x01", b"\x01\x03", b"\x01\x83", b"\x01\x03\x04", b"\x01\x03\xff", bytes(600)]
    for stray in strays + [rng.randbytes(size) for size in range(1, 30)]:
        bus.behaviour = lambda asked, stray=stray: chunks(stray + asked.frame() + stray)
        bus.log.clear()
        bus.deliver(stray)
        assert (await session.poll(0)).values == [1, 2, 300, 301]
        assert len(bus.log) == 2


async def test_a_reply_that_breaks_off_and_starts_again_is_read_from_its_second_start(bus):
    session = bus.attach(holding(1, 2, 3), max_retries=0)
    for cut in range(1, 11 if bus.framing == "rtu" else 15):
        bus.script.append(lambda asked, cut=cut: [(0, asked.frame()[:cut] + asked.frame())])
        assert (await session.poll(0)).values == [1, 2, 3]


async def test_a_reply_sent_twice_is_not_the_next_reads(bus):
    bus.behaviour = lambda asked: [(LATENCY, asked.frame()), (0.001, asked.frame())]
    assert (await bus.attach(holding(100, 300, 500)).poll(0)).values == [100, 300, 500]


async def test_l8_another_units_reply_is_passed_over(bus):
    bus.behaviour = lambda asked: [(0.1, asked.frame(b"\x03\x02\x00\x63", unit=2)), (0.8, asked.frame())]
    assert (await bus.attach(holding(7)).poll(0)).values == [7]
    assert len(bus.log) == 1


async def test_l8_other_units_replies_do_not_move_the_deadline(bus):
    session = bus.attach(holding(7, readwrite="RW"), write_function="multiple")
    bus.behaviour = lambda asked: [(0.3, asked.frame(unit=2))] * 10
    with pytest.raises(OutcomeUnknown, match="only bytes that are not its answer"):
        await session.write(0, 1, now() + 1)
    assert now() - bus.log[0].time == pytest.approx(TIMEOUT, abs=0.002)


async def test_registers_that_spell_an_exception_frame_are_data(rtu):
    rtu.units[1].store(0, with_crc(b"\x01\x83\x02") + b"\0")
    rtu.behaviour = lambda asked: bytewise(asked.frame())
    assert (await rtu.attach(holding(0, 1, 2)).poll(0)).values == [0x0183, 0x02C0, 0xF100]


MALFORMED = {
    "too long": lambda asked: asked.frame(bytes((3, asked.reply[1] + 2)) + asked.reply[2:] + b"\0\0"),
    "odd": lambda asked: asked.frame(bytes((3, asked.reply[1] - 1)) + asked.reply[2:-1]),
    "count too high": lambda asked: asked.frame(bytes((3, asked.reply[1] + 2)) + asked.reply[2:]),
    "count too low": lambda asked: asked.frame(bytes((3, asked.reply[1] - 2)) + asked.reply[2:]),
    "data short of its count": lambda asked: asked.frame(asked.reply[:-1]),
    "no data": lambda asked: asked.frame(b"\x03\x00"),
    "function alone": lambda asked: asked.frame(b"\x03"),
    "empty": lambda asked: asked.frame(b""),
    "other function": lambda asked: asked.frame(b"\x04" + asked.reply[1:]),
    "other function's exception": lambda asked: asked.frame(b"\x84\x02"),
    "exception without a code": lambda asked: asked.frame(b"\x83"),
    "exception 00": lambda asked: asked.frame(b"\x83\x00"),
    "cut off": lambda asked: asked.frame()[:-1],
}


@pytest.mark.parametrize("kind", MALFORMED)
async def test_a_malformed_reply_gives_no_value_and_does_no_lasting_harm(bus, kind):
    session = bus.attach(holding(1, 2))
    bus.behaviour = lambda asked: [(LATENCY, MALFORMED[kind](asked))]
    reading = await session.poll(0)
    assert (reading.values, set(reading.faults)) == ([None, None], {0, 1})
    bus.behaviour = lambda asked: [(LATENCY, asked.frame())]
    assert (await poll_for(session, 30))[-1][1].values == [1, 2]
    assert session.diagnostics()["reads"] == ["holding:1-2"]


async def test_no_flipped_bit_is_believed(bus):
    """Modbus TCP has no check on its data, so there only the header's bits are flipped."""
    session = bus.attach(holding(1, 2))
    for bit in range(8 * 9):

        def flipped(asked, bit=bit):
            frame = bytearray(asked.frame())
            frame[bit // 8] ^= 1 << bit % 8
            return [(LATENCY, bytes(frame))]

        bus.log.clear()
        bus.script.append(flipped)
        assert (await session.poll(0)).values == [1, 2]
        assert len(bus.log) > 1


async def test_a_bad_crc_does_not_hold_the_bus_for_a_timeout(rtu):
    rtu.script.append(lambda asked: [(LATENCY, asked.frame()[:-2] + b"\0\0")])
    start = now()
    assert (await rtu.attach(holding(1, 2)).poll(0)).values == [1, 2]
    assert now() - start < 0.3


async def test_l2_noise_shaped_like_a_reply_does_not_put_the_true_one_behind(rtu):
    rtu.script.append(lambda asked: [(LATENCY, asked.frame()[:-2] + b"\0\0"), (0.3, asked.frame())])
    assert (await rtu.attach(holding(100, 300, 500)).poll(0)).values == [100, 300, 500]


async def test_a_line_that_is_never_silent_says_so(rtu):
    session = rtu.attach(holding(1))
    for tick in range(300):
        asyncio.get_running_loop().call_later(tick / 100, rtu.deliver, b"\x55")
    assert "never silent" in (await session.poll(0)).offline
    assert not rtu.log


@pytest.mark.parametrize("setting", [True, None])
@pytest.mark.parametrize("echo", ECHOES)
@pytest.mark.parametrize("dialect", [{}, {"write_function": "multiple"}, {"mask_write": True}])
async def test_l7_an_echo_is_no_acknowledgement(setting, echo, dialect):
    bus = Bus("rtu", echo=setting)
    bus.echo = ECHOES[echo]
    points = [point("holding:1"), point("coil:2", "bool"), point("holding:4.0")]
    session = bus.attach([entry | {"readwrite": "RW"} for entry in points], **dialect)
    answer = bus.behaviour
    for index in range(3):
        bus.behaviour = lambda asked: answer(asked) if asked.pdu[0] < 5 else []
        with pytest.raises(OutcomeUnknown):
            await session.write(index, 1, now() + 10)
        bus.behaviour = answer
        await session.write(index, 1, now() + 10)
    assert (await session.poll(0)).values == [1, True, 1]
    assert len(bus.writes) == 6


@pytest.mark.parametrize("setting", [False, None])
async def test_l7_without_an_echo_the_first_copy_is_the_acknowledgement(setting):
    bus = Bus("rtu", echo=setting)
    await bus.attach(holding(1, readwrite="W")).write(0, 5, now() + 1)
    assert [asked.pdu[0] for asked in bus.log] == ([6] if setting is False else [3, 6])


async def test_l7_a_unit_that_ignores_reads_still_takes_writes(rtu):
    rtu.script.append(lost)
    await rtu.attach(holding(1, readwrite="W")).write(0, 5, now() + 5)
    assert rtu.writes == ["06 00 01 00 05"]


async def test_l7_a_garbled_echo_does_not_show_that_there_is_none(rtu):
    session = rtu.attach(holding(1, readwrite="RW"))
    rtu.echo = lambda frame: [(0.001, frame[::-1])]
    assert (await session.poll(0)).values == [1]
    rtu.echo, rtu.units[1].silent = ECHOES["whole"], True
    with pytest.raises(OutcomeUnknown):
        await session.write(0, 5, now() + 5)


@pytest.mark.parametrize("setting", [True, None])
async def test_l7_an_echo_that_is_a_sound_reply_is_still_an_echo(setting):
    """The request for 24 coils from 0x0300 reads as a reply with three bytes of data."""
    bus = Bus("rtu", echo=setting)
    bus.echo = bytewise
    session = bus.attach([point(f"coil:{0x300 + n}", "bool") for n in range(24)])
    assert (await session.poll(0)).values == [False, True] * 12


async def test_l7_a_reply_that_begins_like_its_request_is_no_echo(rtu):
    session = rtu.attach([point("holding:0x400", "uint32")], max_retries=0)
    await session.poll(0)
    data = with_crc(bytes.fromhex("01 03 04 00 00 02"))[3:7]
    rtu.units[1].store(0x400, data)
    assert (await session.poll(0)).values == [int.from_bytes(data)]
