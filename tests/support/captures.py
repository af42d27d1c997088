"""Builds captures: Modbus frames, the packets around them, and the files around those."""

import struct
from ipaddress import ip_address

from fieldhand.protocols.modbus.framing import rtu_frame

START = 1_790_000_000.0
ETHERNET = 1
FIN, PSH_ACK, SYN, SYN_ACK = 0x01, 0x18, 0x02, 0x12


def read_request(start, count, function=3):
    return struct.pack(">BHH", function, start, count)


def read_reply(*registers, function=3):
    return struct.pack(f">BB{len(registers)}H", function, 2 * len(registers), *registers)


def mbap(number, pdu, unit=1):
    return struct.pack(">HHHB", number & 0xFFFF, 0, len(pdu) + 1, unit) + pdu


def rtu(pdu, unit=1):
    return rtu_frame(unit, pdu)


def polls(rounds, starts=(100, 200, 300), count=2):
    """Requests and replies that all have one shape. A reply begins with its address, then its round."""
    for number in range(rounds):
        for start in starts:
            yield read_request(start, count), read_reply(start, number & 0xFFFF, *[0xA5C3] * (count - 2))


def mispaired(traffic):
    """The samples of `polls` that were filed under another address than their own."""
    return [
        (series.start, row)
        for series in traffic.series
        for row in registers(series)
        if row[0] != series.start
    ]


def registers(series):
    return list(struct.iter_unpack(f">{series.count}H", series.data))


def ip_packet(source, target, transport, body):
    source, target = ip_address(source), ip_address(target)
    if source.version == 6:
        return struct.pack(">IHBB", 6 << 28, len(body), transport, 64) + source.packed + target.packed + body
    header = struct.pack(">BBHHHBBH", 0x45, 0, 20 + len(body), 0, 0x4000, 64, transport, 0)
    return header + source.packed + target.packed + body


def ether_type(packet):
    return b"\x86\xdd" if packet[0] >> 4 == 6 else b"\x08\x00"


def ethernet(packet, tags=b""):
    return (b"\x02" * 6 + b"\x04" * 6 + tags + ether_type(packet) + packet).ljust(60, b"\0")


class Connection:
    """Makes the IP packets of one TCP connection, or with `udp` of two ports."""

    def __init__(self, server=("192.0.2.10", 502), master=("192.0.2.1", 50123), first=1000, udp=False):
        self._ends, self._next, self._udp = (server, master), [first, first], udp

    def handshake(self):
        return [self.send(True, b"", SYN), self.send(False, b"", SYN_ACK)]

    def send(self, from_master, payload, flags=PSH_ACK):
        (source, source_port), (target, target_port) = self._ends[from_master], self._ends[not from_master]
        ports = struct.pack(">HH", source_port, target_port)
        if self._udp:
            return ip_packet(source, target, 17, ports + struct.pack(">HH", 8 + len(payload), 0) + payload)
        numbers = self._next[from_master] & 0xFFFFFFFF, self._next[not from_master] & 0xFFFFFFFF
        self._next[from_master] += len(payload) + bool(flags & (SYN | FIN))
        header = ports + struct.pack(">IIBBHHH", *numbers, 0x50, flags, 8192, 0, 0)
        return ip_packet(source, target, 6, header + payload)

    def exchange(self, pairs, frame=mbap):
        """`frame` takes a transaction number and a PDU."""
        for number, (request, reply) in enumerate(pairs):
            yield self.send(True, frame(number, request))
            yield self.send(False, frame(number, reply))


def as_rtu(_, pdu):
    return rtu(pdu)


def unnumbered(_, pdu):
    return mbap(0, pdu)


def pcap_records(frames, link=ETHERNET, order="<", nanoseconds=False, step=0.01, snap=None):
    yield struct.pack(f"{order}IHHiIII", 0xA1B23C4D if nanoseconds else 0xA1B2C3D4, 2, 4, 0, 0, 65535, link)
    for index, frame in enumerate(frames):
        seconds, micros = divmod(int(START) * 10**6 + round(index * step * 1e6), 10**6)
        kept = frame[:snap]
        yield (
            struct.pack(f"{order}IIII", seconds, micros * (1000 if nanoseconds else 1), len(kept), len(frame))
            + kept
        )


def pcap(frames, **options):
    return b"".join(pcap_records(frames, **options))


def ethernet_pcap(packets, **options):
    return pcap(map(ethernet, packets), **options)


def pcapng_blocks(packets, interfaces=((ETHERNET, 6),), order="<", step=0.01):
    """`packets` are (interface, frame), and `interfaces` (link type, if_tsresol)."""

    def block(kind, body):
        body += bytes(-len(body) % 4)
        return (
            struct.pack(f"{order}II", kind, len(body) + 12) + body + struct.pack(f"{order}I", len(body) + 12)
        )

    yield block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1))
    for link, resolution in interfaces:
        yield block(1, struct.pack(f"{order}HHIHHB3xI", link, 0, 0, 9, 1, resolution, 0))
    for index, (interface, frame) in enumerate(packets):
        resolution = interfaces[interface][1]
        rate = 2 ** (resolution & 0x7F) if resolution & 0x80 else 10**resolution
        ticks = divmod(int(START) * rate + round(index * step * rate), 1 << 32)
        yield block(6, struct.pack(f"{order}5I", interface, *ticks, len(frame), len(frame)) + frame)


def pcapng(packets, **options):
    return b"".join(pcapng_blocks(packets, **options))
