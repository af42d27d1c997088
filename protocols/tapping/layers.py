"""From a captured frame down to its TCP or UDP payload.

dpkt's classes would take half of the time that a packet is allowed, so the few fields are read directly.
"""

import struct
from ipaddress import ip_address
from typing import NamedTuple

ETHERNET, LINUX_COOKED, LINUX_COOKED_2, RAW_IP, FIRST_USER_LINK, RTAC_SERIAL = 1, 113, 276, 101, 147, 250
LONGEST_FRAME = 1 << 18
TCP, UDP = 6, 17
FIN, SYN, ACK = 0x01, 0x02, 0x10
# Where each link type has its EtherType, and where its payload begins.
_TYPED_LINKS = {ETHERNET: (12, 14), LINUX_COOKED: (14, 16), LINUX_COOKED_2: (0, 20)}
# BSD loopback and the several numbers of raw IP: where the packet begins.
_BARE_LINKS = {0: 4, 108: 4, 12: 0, 14: 0, RAW_IP: 0, 228: 0, 229: 0}
NETWORK_LINKS = frozenset((*_TYPED_LINKS, *_BARE_LINKS))
# Serial bytes behind a header of this length.
SERIAL_LINKS = {**dict.fromkeys(range(FIRST_USER_LINK, FIRST_USER_LINK + 16), 0), RTAC_SERIAL: 12}
_VLAN_TAGS = frozenset((0x8100, 0x88A8, 0x9100))
_IP_TYPES = frozenset((0x0800, 0x86DD))
_IPV6_OPTIONS = frozenset((0, 43, 60))
_IPV4 = struct.Struct(">2xH2xHxB2x8s")
_TCP = struct.Struct(">4sIIBB")

# The transport, both addresses and both ports as on the wire, the sequence and acknowledgement numbers,
# the flags, the payload, and how many bytes of it the capture left out.
Segment = tuple[int, bytes, int, int, int, bytes, int]


class Endpoint(NamedTuple):
    address: bytes
    port: int

    @property
    def host(self) -> str:
        return str(ip_address(self.address))


def endpoints(key: bytes) -> tuple[Endpoint, Endpoint]:
    """The sender and the receiver in a segment's addresses and ports."""
    size = len(key) // 2 - 2
    return Endpoint(key[:size], int.from_bytes(key[-4:-2])), Endpoint(key[size:-4], int.from_bytes(key[-2:]))


def dissect(link: int, frame: bytes) -> Segment | int:
    """A frame with no TCP or UDP in it gives its EtherType, or 0."""
    try:
        if typed := _TYPED_LINKS.get(link):
            type_at, at = typed
            ether_type = frame[type_at] << 8 | frame[type_at + 1]
            while ether_type in _VLAN_TAGS:
                ether_type, at = frame[at + 2] << 8 | frame[at + 3], at + 4
            if ether_type not in _IP_TYPES:
                return ether_type
        else:
            at = _BARE_LINKS[link]
        version = frame[at]
        # A length of zero is left by a card that segments packets itself.
        if 0x45 <= version <= 0x4F:
            length, fragment, transport, addresses = _IPV4.unpack_from(frame, at)
            if fragment & 0x1FFF:
                return 0
            end = at + length if length else len(frame)
            at += (version & 0x0F) * 4
        elif version >> 4 == 6:
            length, transport, addresses = (
                frame[at + 4] << 8 | frame[at + 5],
                frame[at + 6],
                frame[at + 8 : at + 40],
            )
            at += 40
            end = at + length if length else len(frame)
            while transport in _IPV6_OPTIONS:
                transport, at = frame[at], at + 8 + 8 * frame[at + 1]
        else:
            return 0
        if transport == TCP:
            ports, sequence, acknowledged, words, flags = _TCP.unpack_from(frame, at)
            at += (words >> 4) * 4
        elif transport == UDP and len(frame) >= at + 8:
            ports, sequence, acknowledged, flags = frame[at : at + 4], 0, 0, 0
            at += 8
        else:
            return 0
    except (IndexError, struct.error):
        return 0
    if end < at:
        return 0
    payload = frame[at:end]
    return transport, addresses + ports, sequence, acknowledged, flags, payload, end - at - len(payload)
