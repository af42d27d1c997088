"""Names the protocols that are not decoded, where their first bytes leave no doubt."""

import re
from collections.abc import Callable
from typing import NamedTuple

from fieldhand.protocols.tapping.layers import TCP, UDP


class Signature(NamedTuple):
    name: str
    transport: int
    pattern: bytes
    # The length that the message states for itself, which must be the payload's.
    length: Callable[[bytes], int] | None = None
    # Its customary port, which tells the server from the client.
    port: int = 0
    industrial: bool = True


def _big_endian_at_2(data: bytes) -> int:
    return int.from_bytes(data[2:4])


def _encapsulated(data: bytes) -> int:
    return 24 + int.from_bytes(data[2:4], "little")


_ENCAPSULATION = rb"[\x04\x63-\x66\x6f\x70]\x00.{6}\x00{4}.{8}\x00{4}"
_SIGNATURES = (
    Signature("s7", TCP, rb"\x03\x00..\x02\xf0\x80\x32[\x01-\x03\x07]", _big_endian_at_2, 102),
    Signature("s7comm-plus", TCP, rb"\x03\x00..\x02\xf0[\x00\x80]\x72[\x01-\x03\xff]", _big_endian_at_2, 102),
    Signature("ethernet-ip", TCP, _ENCAPSULATION, _encapsulated, 44818),
    Signature("ethernet-ip", UDP, _ENCAPSULATION, _encapsulated, 44818),
    Signature("bacnet-ip", UDP, rb"\x81(\x04.{8}|[\x09-\x0b]..)\x01", _big_endian_at_2, 47808),
    Signature(
        "opc-ua", TCP, rb"(HEL|ACK|OPN|MSG)F.{4}", lambda data: int.from_bytes(data[4:8], "little"), 4840
    ),
    Signature("fins", TCP, rb"FINS.{4}", lambda data: 8 + int.from_bytes(data[4:8]), 9600),
    Signature("modbus-ascii", TCP, rb":([0-9A-F]{2}){3,}\r\n"),
    Signature("mqtt", TCP, rb"\x10.{1,2}\x00\x04MQTT", port=1883, industrial=False),
    Signature("http", TCP, rb"([A-Z]{3,7} \S+ )?HTTP/1\.[01]\s", port=80, industrial=False),
    Signature("tls", TCP, rb"\x16\x03[\x00-\x04]..[\x01\x02]\x00", port=443, industrial=False),
    Signature("ssh", TCP, rb"SSH-2\.0-", port=22, industrial=False),
)
ETHER_TYPES = {0x8892: "profinet", 0x88A4: "ethercat", 0x88B8: "goose", 0x88AB: "powerlink"}
INDUSTRIAL = frozenset((*(one.name for one in _SIGNATURES if one.industrial), *ETHER_TYPES.values()))


def recognise(transport: int, payload: bytes) -> Signature | None:
    for signature in _SIGNATURES:
        if (
            signature.transport == transport
            and re.match(signature.pattern, payload, re.DOTALL)
            and (signature.length is None or signature.length(payload) == len(payload))
        ):
            return signature
    return None
