import random
import struct

import pytest

from fieldhand.protocols.modbus.sniffing.rtu import RtuSniffer
from fieldhand.protocols.modbus.sniffing.tcp import TcpSniffer
from tests.support.captures import mbap, polls, read_reply, read_request, rtu

A, B, WIDE = read_request(100, 1), read_request(200, 1), read_request(300, 2)
REPLY_A, REPLY_B, REPLY_WIDE = read_reply(100), read_reply(200), read_reply(300, 301)
EVERY_FUNCTION = [
    (bytes.fromhex(request), bytes.fromhex(reply))
    for request, reply in [
        ("01 0300 0013", "01 03 cd6b05"),  # request and reply both look like either
        ("02 00c4 0016", "02 03 acdb35"),
        ("03 006b 0003", "03 06 022b 0000 0064"),
        ("04 0400 0001", "84 02"),
        ("05 00ac ff00", "05 00ac ff00"),
        ("06 0001 0003", "06 0001 0003"),
        ("07", "07 6d"),
        ("08 0000 a537", "08 0000 a537"),
        ("0b", "0b ffff 0108"),
        ("0f 0013 000a 02 cd01", "0f 0013 000a"),
        ("10 0001 0002 04 000a 0102", "10 0001 0002"),
        ("11", "11 03 4142ff"),
        ("16 0004 00f2 0025", "16 0004 00f2 0025"),
        ("17 0003 0001 000e 0001 02 00ff", "17 02 00fe"),
        ("2b 0e 01 00", "2b 0e 01 01 00 00 01 00 03 414243"),
    ]
]


def hear(sniffer, chunks, step=0.05):
    """Chunks are bytes, or (from_master, bytes)."""
    found = []
    for index, chunk in enumerate(chunks):
        arguments = chunk[::-1] if isinstance(chunk, tuple) else (chunk,)
        found += sniffer.feed(index * step, *arguments)
    return found + sniffer.finish()


def pairs(exchanges):
    return [(one.request, one.reply) for one in exchanges if one.reply is not None]


def on_bus(*frames):
    return pairs(hear(RtuSniffer(), frames))


@pytest.mark.parametrize("size", [1, 3, 1000])
def test_a_bus_is_decoded_however_its_bytes_arrive(size):
    data = b"".join(rtu(request) + rtu(reply) for request, reply in EVERY_FUNCTION)
    chunks = [data[at : at + size] for at in range(0, len(data), size)]
    assert pairs(hear(RtuSniffer(), chunks, step=0.001)) == EVERY_FUNCTION


@pytest.mark.parametrize("size", [1, 3, 1000])
def test_a_connection_is_decoded_however_its_bytes_arrive(size):
    chunks = [
        (from_master, frame[at : at + size])
        for number, pair in enumerate(EVERY_FUNCTION)
        for from_master, frame in ((True, mbap(number, pair[0])), (False, mbap(number, pair[1])))
        for at in range(0, len(frame), size)
    ]
    assert pairs(hear(TcpSniffer(), chunks, step=0.001)) == EVERY_FUNCTION


def test_an_exchange_comes_out_with_the_last_byte_of_its_reply():
    sniffer = RtuSniffer()
    assert sniffer.feed(1.0, rtu(A, 7)) == sniffer.feed(1.1, rtu(REPLY_A, 7)[:-1]) == []
    (exchange,) = sniffer.feed(1.2, rtu(REPLY_A, 7)[-1:])
    assert (exchange.time, exchange.unit, exchange.request, exchange.reply) == (1.2, 7, A, REPLY_A)


def test_pipelined_replies_are_paired_by_number_in_any_order():
    chunks = [(True, mbap(1, A) + mbap(2, B)), (False, mbap(2, REPLY_B) + mbap(1, REPLY_A))]
    assert pairs(hear(TcpSniffer(), chunks)) == [(B, REPLY_B), (A, REPLY_A)]


def test_a_reply_that_breaks_off_is_not_completed_with_the_next():
    chunks = [
        (True, mbap(1, WIDE)),
        (False, mbap(1, REPLY_WIDE)[:-2]),
        (True, mbap(2, B)),
        (False, mbap(2, REPLY_B)),
    ]
    assert pairs(hear(TcpSniffer(), chunks)) == [(B, REPLY_B)]


def test_a_late_reply_is_not_given_to_the_next_request():
    assert on_bus(rtu(A), rtu(B), rtu(REPLY_A), rtu(REPLY_B)) == []
    frames = [(True, A), (True, B), (False, REPLY_A), (False, REPLY_B)]
    assert pairs(hear(TcpSniffer(), [(side, mbap(0, pdu)) for side, pdu in frames])) == []


def test_replies_that_stay_one_behind_are_all_dropped():
    assert on_bus(*map(rtu, (A, B, REPLY_A, A, REPLY_B, B, REPLY_A, REPLY_B))) == []


def test_the_second_reply_to_a_retried_request_is_not_given_to_the_next():
    assert on_bus(*map(rtu, (A, A, REPLY_A, B, REPLY_A, REPLY_B))) == [(A, REPLY_A)]


def test_a_silent_unit_or_another_shape_casts_no_doubt():
    assert on_bus(rtu(A, 2), rtu(B), rtu(REPLY_B)) == [(B, REPLY_B)]
    assert on_bus(*map(rtu, (A, WIDE, REPLY_WIDE, B, REPLY_B))) == [(WIDE, REPLY_WIDE), (B, REPLY_B)]


def test_doubt_after_a_lost_reply_ends():
    frames = [rtu(pdu) for pair in polls(4) for pdu in pair]
    assert on_bus(frames[0], *frames[2:]) == list(polls(4))[4:]


def test_a_reply_behind_damaged_frames_is_dropped():
    assert on_bus(rtu(A), b"\xff" * 7, rtu(B)[:-1] + b"\xee", rtu(REPLY_B)) == []


def test_a_damaged_reply_costs_only_its_own_exchange():
    assert on_bus(rtu(A), rtu(REPLY_A)[:-1] + b"\xee", rtu(B), rtu(REPLY_B)) == [(B, REPLY_B)]


@pytest.mark.parametrize("glitch", [b"\x00", b"\xff", b"\x00\x00"])
def test_turnaround_glitches_are_passed_over(glitch):
    assert on_bus(*(rtu(pdu) + glitch for pdu in (A, REPLY_A, B, REPLY_B))) == [(A, REPLY_A), (B, REPLY_B)]


def test_an_echo_is_no_second_request():
    frames = [rtu(A) * 2, rtu(REPLY_A), rtu(B) * 2, rtu(REPLY_B)]
    assert len(hear(RtuSniffer(), frames)) == len(on_bus(*frames)) == 2


def test_a_pause_frees_frames_behind_a_false_beginning():
    sniffer = RtuSniffer()
    assert sniffer.feed(0, b"\x09\x03\xf0" + rtu(A) + rtu(REPLY_A)) == []
    assert pairs(sniffer.pause()) == [(A, REPLY_A)]


def test_a_reply_long_after_its_request_is_not_paired():
    assert pairs(hear(RtuSniffer(), [rtu(A), rtu(REPLY_B)], step=60)) == []


def test_unanswered_requests_do_not_pile_up():
    sniffer = TcpSniffer()
    given_up = sum(len(sniffer.feed(0, mbap(number, A), True)) for number in range(5000))
    left = len(sniffer.finish())
    assert left <= 64
    assert given_up + left == 5000


@pytest.mark.parametrize("kind", [RtuSniffer, TcpSniffer])
def test_mangled_traffic_yields_only_frames_of_the_right_shape(kind):
    rng, sniffer, found = random.Random(1), kind(), []
    for number in range(6000):
        for from_master, pdu in zip((True, False), rng.choice(EVERY_FUNCTION), strict=True):
            if rng.random() < 0.2:
                at = rng.randrange(len(pdu))
                pdu = pdu[:at] + rng.randbytes(rng.randrange(1, 3)) + pdu[at + rng.randrange(3) :]
            frame = mbap(number % 3, pdu) if kind is TcpSniffer else rtu(pdu)
            if rng.random() < 0.1:
                frame = frame[: rng.randrange(len(frame))] + rng.randbytes(rng.randrange(9))
            found += pairs(sniffer.feed(number / 10, frame, from_master))
    assert len(found) > 1500
    assert all(request[0] == reply[0] & 0x7F for request, reply in found)
    reads = [(struct.unpack(">3xH", request)[0], reply) for request, reply in found if reply[0] == 3]
    assert all(len(reply) == 2 + 2 * count for count, reply in reads)
