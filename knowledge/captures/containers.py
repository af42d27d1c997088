"""The packets in a pcap or pcapng file."""

import struct
from collections.abc import Iterator
from typing import IO, BinaryIO

import dpkt
from dpkt import pcap, pcapng

from fieldhand.config.errors import Invalid
from fieldhand.protocols.tapping.layers import LONGEST_FRAME

# Unix seconds, the link type and the bytes.
Packet = tuple[float, int, bytes]

_PCAP_MAGICS = {
    magic.to_bytes(4, order)
    for magic in (pcap.TCPDUMP_MAGIC, pcap.TCPDUMP_MAGIC_NANO, pcap.MODPCAP_MAGIC)
    for order in ("big", "little")
}
_SECTION = pcapng.PCAPNG_BT_SHB.to_bytes(4)
_BYTE_ORDERS = {pcapng.BYTE_ORDER_MAGIC.to_bytes(4): ">", pcapng.BYTE_ORDER_MAGIC.to_bytes(4, "little"): "<"}
_LONGEST_RECORD = 4 << 20
_MOST_INTERFACES = 4096
# The upper bits of a pcap's link type say whether frames end in a checksum.
_LINK_TYPE_MASK = 0xFFFF


class Broken(Exception):
    """The file cannot be followed past this point. The packets before it stand."""


def is_container(head: bytes) -> bool:
    return head[:4] in _PCAP_MAGICS or (head[:4] == _SECTION and head[8:12] in _BYTE_ORDERS)


def packets(stream: BinaryIO, head: bytes) -> Iterator[Packet]:
    """`head` is how the stream begins. Raises `Broken`."""
    return (_pcapng if head[:4] == _SECTION else _pcap)(_Records(stream))


class PcapWriter:
    HEADER_BYTES, RECORD_BYTES = 24, 16

    def __init__(self, file: IO[bytes], link: int) -> None:
        self._writer = pcap.Writer(file, snaplen=LONGEST_FRAME, linktype=link)

    def write(self, time: float, frame: bytes) -> None:
        # dpkt rounds the fraction by itself, and can write a million microseconds.
        self._writer.writepkt_time(frame, round(time, 6))


class _Records:
    """dpkt believes any length that a file states, and takes a cut-off record for a whole one."""

    def __init__(self, stream: BinaryIO) -> None:
        self._read = stream.read

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LONGEST_RECORD:
            raise Broken("is damaged")
        data = self._read(size)
        if 0 < len(data) < size:
            raise Broken("is cut off")
        return data


def _pcap(records: _Records) -> Iterator[Packet]:
    try:
        reader = pcap.Reader(records)
    except (Broken, ValueError, dpkt.Error):
        raise Invalid("it begins like a pcap file, but ends within the header") from None
    link = reader.datalink() & _LINK_TYPE_MASK
    frame = b"none yet"
    for time, frame in reader:
        yield float(time), link, frame
    if not frame:
        raise Broken("is cut off")


def _pcapng(records: _Records) -> Iterator[Packet]:
    """dpkt's own reader would give every packet the first interface's link type and clock."""
    order, time = "<", 0.0
    interfaces: list[tuple[int, int, int]] = []
    while head := records.read(12):
        if head[:4] == _SECTION:
            order, interfaces = _BYTE_ORDERS.get(head[8:], order), []
        kind, size, first = struct.unpack(order + "III", head)
        body = records.read(size - 12)
        if len(body) < size - 12:
            raise Broken("is cut off")
        if (body or head)[-4:] != head[4:8]:
            raise Broken("is damaged")
        try:
            if kind in (pcapng.PCAPNG_BT_EPB, pcapng.PCAPNG_BT_PB):
                index = first if kind == pcapng.PCAPNG_BT_EPB else struct.unpack_from(order + "H", head, 8)[0]
                link, ticks_a_second, offset = interfaces[index]
                high, low, captured = struct.unpack_from(order + "III", body)
                time = offset + (high << 32 | low) / ticks_a_second
                yield time, link, body[16 : 16 + captured]
            elif kind == pcapng.PCAPNG_BT_SPB:
                yield time, interfaces[0][0], body[: min(first, len(body) - 4)]
            elif kind == pcapng.PCAPNG_BT_IDB and len(interfaces) < _MOST_INTERFACES:
                interfaces.append(_interface(head + body, order))
        except (IndexError, ValueError, struct.error, dpkt.Error):
            raise Broken("is damaged") from None


def _interface(block: bytes, order: str) -> tuple[int, int, int]:
    """Its link type, its clock's ticks in a second, and the seconds to add."""
    parsed = (pcapng.InterfaceDescriptionBlockLE if order == "<" else pcapng.InterfaceDescriptionBlock)(block)
    options = {option.code: option.data for option in parsed.opts}
    resolution = options.get(pcapng.PCAPNG_OPT_IF_TSRESOL, b"\x06")[0]
    (offset,) = struct.unpack(order + "q", options.get(pcapng.PCAPNG_OPT_IF_TSOFFSET, bytes(8)))
    return parsed.linktype, (2 if resolution & 0x80 else 10) ** (resolution & 0x7F), offset
