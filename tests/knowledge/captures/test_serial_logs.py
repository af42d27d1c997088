import io
import random
from contextlib import suppress
from datetime import datetime

import pytest

from fieldhand.config.errors import Invalid
from fieldhand.knowledge.captures import read_capture, survey_capture
from tests.support.captures import mispaired, polls, read_reply, read_request, registers, rtu

# The last registers spell "AB12CD34", which looks like hex in a dump's column of characters.
VALUES = (0x0102, 0, 0x0A0D, 0x1234, 0x5678, 0x2027, 0x4142, 0x3132, 0x4344, 0x3334)
FRAMES = [rtu(pdu) for start in (0, 512, 4096) for pdu in (read_request(start, 10), read_reply(*VALUES))]
STREAM = b"".join(FRAMES)


def each(spell, frames=FRAMES):
    return "".join(spell(frame, ("TX", "RX")[index % 2]) + "\n" for index, frame in enumerate(frames))


def pieces(data, size):
    return [(at, data[at : at + size]) for at in range(0, len(data), size)]


def dump(data, layout):
    lines = (
        layout(at, row, "".join(chr(byte) if 32 <= byte < 127 else "." for byte in row))
        for at, row in pieces(data, 16)
    )
    return "\n".join(lines)


SPELLINGS = {
    "spaces": each(lambda frame, _: frame.hex(" ").upper()),
    "none": each(lambda frame, side: f"{'->' if side == 'TX' else '<-'}{frame.hex()}"),
    "dots": each(lambda frame, _: f">>> {frame.hex('.')} ({len(frame)})"),
    "colons": each(lambda frame, side: f"{side}: {frame.hex(':')}"),
    "dashes": each(lambda frame, side: f"{side} {frame.hex('-')}"),
    "0x and commas": each(lambda frame, _: "{" + ", ".join(f"0x{byte:02X}" for byte in frame) + "},"),
    "unpadded": each(lambda frame, side: f"DEBUG {side}: " + " ".join(map(hex, frame))),
    "suffix": each(lambda frame, _: " ".join(f"{byte:02X}H" for byte in frame)),
    "brackets": each(lambda frame, _: "".join(f"[{byte:02X}]" for byte in frame)),
    "escapes": each(lambda frame, _: "".join(f"\\x{byte:02x}" for byte in frame)),
    "python": each(lambda frame, side: f"{side} {frame!r}"),
    "fields": each(lambda frame, _: f"{frame[:2].hex(' ')} {frame[2:-2].hex(' ', 2)} {frame[-2:].hex()}"),
    "counter": each(lambda frame, side: f"{side.title()}:000127-{frame.hex(' ')}"),
    "csv": "No,Port,Data\n" + each(lambda frame, _: f"10,20270102,{frame.hex(' ')}"),
    "prose": each(
        lambda frame, _: f"On 12 May a bad cafe meter said `{frame.hex()}`, 10 of 2400.\nAdd 40 to be safe"
    ),
    "colours": each(lambda frame, _: f"\x1b[32m{frame.hex(' ')}\x1b[0m"),
    "one line": STREAM.hex(" "),
    "wrapped": "\n".join(row.hex(" ") for _, row in pieces(STREAM, 7)),
    "a byte a line": STREAM.hex("\n"),
    "wrapped with prefixes": "\n".join(
        f"COM3 read ({len(row)} bytes): {row.hex(' ')}" for _, row in pieces(STREAM, 11)
    ),
    "hexdump -C": dump(
        STREAM, lambda at, row, text: f"{at:08x}  {row[:8].hex(' ')}  {row[8:].hex(' '):24} |{text}|"
    ),
    "xxd": dump(STREAM, lambda at, row, text: f"{at:08x}: {row.hex(' ', -2):40} {text}"),
    "a dump of each frame": each(
        lambda frame, _: dump(frame, lambda at, row, text: f"{at:04x}  {row.hex(' '):49} {text}")
    ),
}


def read(text):
    return read_capture(io.BytesIO(text if isinstance(text, bytes) else text.encode()))


def assert_whole(traffic):
    assert (traffic.protocol, traffic.confidence, traffic.servers) == ("modbus-rtu", 0.99, [])
    assert {one.start: registers(one) for one in traffic.series} == dict.fromkeys((0, 512, 4096), [VALUES])  # noqa: RUF024


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_series(name):
    assert_whole(traffic := read(SPELLINGS[name]))
    assert not traffic.has_times
    assert traffic.series[0].times[0] < traffic.series[1].times[0] < traffic.series[2].times[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "gb18030"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_encodings_and_line_ends_make_no_difference(encoding, line_end):
    text = each(lambda frame, side: f"{'发送' if side == 'TX' else '接收'}→{frame.hex(' ')}")
    assert_whole(read(text.replace("\n", line_end).encode(encoding)))


def test_a_raw_dump_may_begin_and_end_within_a_frame():
    assert_whole(read(STREAM[-9:] + STREAM + STREAM[:5]))


LOCAL = datetime(2027, 1, 22, 13, 4, 5).timestamp()


@pytest.mark.parametrize(
    ("stamp", "time"),
    [
        ("2027-01-22 13:04:05.250 ", LOCAL + 0.25),
        ("2027-01-22 13:04:05,250 DEBUG ", LOCAL + 0.25),
        ("2027/1/22 1:04:05 PM\t", LOCAL),
        ("22.01.2027 13:04:05;", LOCAL),
        ("> 2027/01/22 13:04:05.5  length=25 from=10 to=34\n ", LOCAL + 0.5),
        ("2027-01-22T13:04:05+08:00 ", 1800594245),
        ("1800594245.125 ", 1800594245.125),
        ("1800594245125,", 1800594245.125),
        ("[13:04:05:250]", 47045.25),
        ("01/02/2027 13:04:05 ", 47045),
        ("[  12.500] ", 12.5),
    ],
)
def test_times_are_read_and_not_taken_for_hex(stamp, time):
    assert_whole(traffic := read(each(lambda frame, _: stamp + frame.hex(" "))))
    assert (traffic.has_times, traffic.series[0].times[0]) == (True, pytest.approx(time, abs=1e-4))
    assert any("no dates" in warning for warning in traffic.warnings) == (time < 1e9)


def test_times_of_day_run_on_past_midnight():
    stamps = iter(["23:59:58", "23:59:58", "23:59:59", "00:00:00", "00:00:01", "00:00:01"])
    traffic = read(each(lambda frame, _: f"{next(stamps)} {frame.hex(' ')}"))
    assert [series.times[0] for series in traffic.series] == [86398, 86400, 86401]


def test_the_legible_registers_of_a_masked_reply_are_kept():
    request, reply = FRAMES[2].hex(), FRAMES[3].hex()
    traffic = read(f"{request}\n{reply[:14]}3x3x3x{reply[20:-4]}xxxx\n")
    assert {one.start: registers(one) for one in traffic.series} == {512: [VALUES[:2]], 516: [VALUES[4:]]}
    assert [(one.start, one.count, one.answered) for one in traffic.reads] == [(512, 10, 0)]
    assert "masked" in traffic.warnings[0]


def test_a_masked_reply_of_another_length_or_in_doubt_is_not_used():
    reply = FRAMES[3].hex()[:-4]
    assert read(f"{FRAMES[2].hex()}\n{reply[:14]}xxxx{reply[22:]}xxxx\n").series == []
    assert read(f"{FRAMES[0].hex()}\n{FRAMES[2].hex()}\n{reply}xxxx\n").series == []


def test_replies_alone_give_units_and_no_reads():
    traffic = read(each(lambda frame, _: frame.hex(" "), FRAMES[1::2]))
    assert ([source.unit for source in traffic.sources], traffic.reads) == ([1], [])
    assert "no request for them was seen: 3" in traffic.warnings[0]


@pytest.mark.parametrize("seed", range(10))
def test_no_reply_is_mispaired_when_frames_are_lost_or_damaged(seed):
    rng, frames = random.Random(seed), [rtu(pdu) for pair in polls(150) for pdu in pair]
    for _ in range(10):
        at = rng.randrange(len(frames))
        frames[at] = bytes(byte ^ 0x40 * (rng.random() < 0.3) for byte in frames[at])
        at = rng.randrange(len(frames))
        del frames[at : at + rng.randint(1, 4)]
    traffic = read(each(lambda frame, _: frame.hex(" "), frames))
    assert mispaired(traffic) == []
    assert traffic.exchanges > 340


def test_a_reply_that_took_a_whole_turn_is_dropped_though_the_rota_looks_whole():
    lines = [
        f"{at / 20:.3f} {rtu(pdu).hex()}" for at, pdu in enumerate(pdu for pair in polls(9) for pdu in pair)
    ]
    # What is left reads as the request for 100, a reply, and then the request for 200.
    traffic = read("\n".join(lines[:19] + lines[21:22] + lines[26:]))
    assert (mispaired(traffic), traffic.exchanges) == ([], 23)


def test_mangled_logs_never_yield_other_values():
    rng, series = random.Random(7), []
    for _ in range(250):
        text = list(
            "2027-01-22 13:04:05.250+08:00 " * rng.randrange(2) + rng.choice(list(SPELLINGS.values()))
        )
        for _ in range(rng.choice([1, 4])):
            text[rng.randrange(rng.choice([30, len(text)]))] = rng.choice("09afx\\'.:- \n\0é٣")
        with suppress(Invalid):
            series += survey_capture(io.BytesIO("".join(text).encode())).series
    assert len(series) > 300
    assert {value for one in series for row in registers(one) for value in row} == set(VALUES)
