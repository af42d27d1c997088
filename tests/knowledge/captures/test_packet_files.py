"""Containers and link layers: one conversation gives the same series in any wrapping."""

import gzip
import io
import random
import struct
from contextlib import suppress

import pytest

from fieldhand.config.errors import Invalid
from fieldhand.knowledge.captures import read_capture, survey_capture
from tests.support.captures import (
    START,
    Connection,
    as_rtu,
    ether_type,
    ethernet,
    ethernet_pcap,
    pcap,
    pcapng,
    polls,
    registers,
    rtu,
)

PACKETS = list(Connection().exchange(polls(5)))
IPV6_PACKETS = list(Connection(("2001:db8::10", 502), ("2001:db8::1", 50123)).exchange(polls(5)))
FRAMES = [ethernet(packet) for packet in PACKETS]
VLAN = b"\x81\x00\x00\x05"
LINKS = {
    "ethernet": (1, ethernet),
    "frame check sequence": (1, lambda packet: ethernet(packet) + b"\xde\xad\xbe\xef"),
    "vlan": (1, lambda packet: ethernet(packet, VLAN)),
    "qinq": (1, lambda packet: ethernet(packet, b"\x88\xa8\x00\x07" + VLAN)),
    "cooked": (113, lambda packet: bytes(14) + ether_type(packet) + packet),
    "cooked 2": (276, lambda packet: ether_type(packet) + bytes(18) + packet),
    "loopback": (0, lambda packet: b"\x02\0\0\0" + packet),
    "raw": (101, bytes),
}
FILES = {
    "big-endian": pcap(FRAMES, order=">"),
    "nanoseconds": pcap(FRAMES, nanoseconds=True),
    "big-endian nanoseconds": pcap(FRAMES, order=">", nanoseconds=True),
    "pcapng": pcapng((0, frame) for frame in FRAMES),
    "big-endian pcapng": pcapng(((0, frame) for frame in FRAMES), order=">"),
    "three interfaces": pcapng(
        ((index % 3, (FRAMES, PACKETS, PACKETS)[index % 3][index]) for index in range(len(FRAMES))),
        interfaces=((1, 6), (101, 9), (101, 0x80 | 20)),
    ),
    "two sections": pcapng((0, frame) for frame in FRAMES[:6])
    + pcapng(((0, packet) for packet in PACKETS), interfaces=((101, 9),), order=">"),
    "gzip": gzip.compress(pcap(FRAMES)),
    "offloaded": ethernet_pcap(packet[:2] + bytes(2) + packet[4:] for packet in PACKETS),
    "serial": pcap((rtu(pdu) for pair in polls(5) for pdu in pair), link=147),
    "serial with a header": pcap((bytes(12) + rtu(pdu) for pair in polls(5) for pdu in pair), link=250),
}


def assert_whole(data):
    traffic = read_capture(io.BytesIO(data))
    assert [registers(series) for series in traffic.series] == [
        [(start, number) for number in range(5)] for start in (100, 200, 300)
    ]
    assert [time - START for time in traffic.series[0].times] == pytest.approx(
        [0.01, 0.07, 0.13, 0.19, 0.25], abs=1e-5
    )
    assert (traffic.exchanges, traffic.confidence, traffic.warnings) == (15, 0.99, [])
    return traffic


@pytest.mark.parametrize("name", FILES)
def test_every_container_gives_the_same_series(name):
    assert assert_whole(FILES[name]).has_times


@pytest.mark.parametrize("name", LINKS)
def test_every_link_layer_carries_ipv4_and_ipv6(name):
    link, wrap = LINKS[name]
    assert assert_whole(pcap(map(wrap, PACKETS), link=link)).servers == ["192.0.2.10:502"]
    assert assert_whole(pcap(map(wrap, IPV6_PACKETS), link=link)).servers == ["[2001:db8::10]:502"]


def test_ethernet_padding_is_not_taken_for_payload():
    connection = Connection(("192.0.2.10", 4001))
    request, reply = (rtu(pdu) for pdu in next(polls(1)))
    parts = [(True, request), (False, reply[:2]), (False, reply[2:])]
    traffic = read_capture(io.BytesIO(ethernet_pcap(connection.send(*part) for part in parts)))
    assert registers(traffic.series[0]) == [(100, 0)]


def test_replies_cut_by_the_snap_length_leave_the_reads_and_a_warning():
    traffic = read_capture(io.BytesIO(pcap(FRAMES, snap=66)))
    assert ([read.asked for read in traffic.reads], traffic.series) == ([5, 5, 5], [])
    assert "cut them short: 15" in traffic.warnings[0]


@pytest.mark.parametrize("name", ["nanoseconds", "pcapng", "gzip"])
def test_a_truncated_file_gives_what_it_holds(name):
    traffic = read_capture(io.BytesIO(FILES[name][:-30]))
    assert 10 <= traffic.exchanges < 15
    assert "cut off" in traffic.warnings[0]


def test_an_absurd_record_length_ends_the_file():
    traffic = read_capture(io.BytesIO(pcap(FRAMES) + struct.pack("<4I", 0, 0, 2**32 - 1, 0) + bytes(99)))
    assert traffic.exchanges == 15
    assert "damaged after packet 30" in traffic.warnings[0]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"label,value\nUa,230.1\n", "not a capture"),
        (random.Random(0).randbytes(100_000), "not a capture"),
        (b"PK\x03\x04" + bytes(50), "archive"),
        (b"\x1f\x8bnot really", "compressed data is damaged"),
        (pcap([])[:10], "ends within the header"),
        (pcap([]), "no TCP, UDP or serial data in its 0 packets"),
        (pcap(FRAMES, link=105), "link type 105 is not read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_capture_is_refused_by_name(tmp_path, data, message):
    (path := tmp_path / "site.pcap").write_bytes(data)
    with pytest.raises(Invalid, match=rf"site\.pcap: .*{message}"):
        read_capture(path)


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(Invalid, match="No such file"):
        read_capture(tmp_path / "absent.pcap")
    with pytest.raises(Invalid, match="not a file"):
        read_capture(tmp_path)


@pytest.mark.parametrize(
    ("head", "size", "limit"),
    [(pcap(FRAMES), 3 << 30, "2,048 MB"), (FRAMES[0].hex().encode() * 999, 99 << 20, "64 MB")],
    ids=["pcap", "log"],
)
def test_too_large_a_file_is_refused_unread(tmp_path, head, size, limit):
    with (path := tmp_path / "huge").open("wb") as file:
        file.write(head)
        file.truncate(size)
    with pytest.raises(Invalid, match=limit):
        read_capture(path)


def test_a_gzip_bomb_is_refused():
    with pytest.raises(Invalid, match="unpacks to over"):
        read_capture(io.BytesIO(gzip.compress(pcap([bytes(60_000)] * 400))))


def test_progress_rises_to_one():
    seen = []
    read_capture(io.BytesIO(ethernet_pcap(Connection().exchange(polls(2000)))), progress=seen.append)
    assert seen == sorted(seen)
    assert seen[0] < 0.5 < seen[-1] == 1


def test_mangled_files_are_read_or_refused(monkeypatch):
    monkeypatch.setenv("PATH", "")
    rng, outcomes = random.Random(2), []
    seeds = [
        *FILES.values(),
        ethernet_pcap(IPV6_PACKETS),
        ethernet_pcap(Connection().exchange(polls(5), as_rtu)),
    ]
    for _ in range(1200):
        data = bytearray(rng.choice(seeds))
        for _ in range(rng.choice([1, 3, 30])):
            data[rng.randrange(12, rng.choice([120, len(data)]))] = rng.choice([0, 255, rng.randrange(256)])
        with suppress(Invalid):
            outcomes.append(survey_capture(io.BytesIO(data)))
    assert sum(traffic.exchanges > 5 for traffic in outcomes) > 300
    assert all(len(one.data) == len(one.times) * one.width for traffic in outcomes for one in traffic.series)
