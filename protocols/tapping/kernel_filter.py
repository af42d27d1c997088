"""A classic BPF program, so that a mirror port's other traffic never leaves the kernel."""

import socket
import struct
from array import array

from fieldhand.protocols.tapping.layers import TCP, Endpoint

_ATTACH_FILTER = 26
_WORD, _HALF, _BYTE, _HALF_PAST_HEADER, _HEADER_SIZE = 0x20, 0x28, 0x30, 0x48, 0xB1
_EQUALS, _RETURN = 0x15, 0x06
# Linux's own offsets, which hold for any link layer and behind a VLAN tag.
_ETHER_TYPE, _IP = 0xFFFF_F000, 0xFFF0_0000
_INNER_TAG = 0x8100


def keep_only(listening: socket.socket, server: Endpoint) -> None:
    """Keeps the server's TCP traffic. IPv6 goes by address alone, and a doubly tagged frame passes."""
    tail = int.from_bytes(server.address[-4:])
    # A jump names its two targets; "" is the next step.
    steps = [(_HALF, _ETHER_TYPE, "", ""), (_EQUALS, _INNER_TAG, "keep", "")]
    if len(server.address) == 4:
        steps += [(_EQUALS, 0x0800, "", "drop"), (_BYTE, _IP + 9, "", ""), (_EQUALS, TCP, "", "drop")]
        steps += [(_HEADER_SIZE, _IP, "", "")]
        steps += [(_WORD, _IP + 12, "", ""), (_EQUALS, tail, "", "receiver")]
        steps += [(_HALF_PAST_HEADER, _IP, "", ""), (_EQUALS, server.port, "keep", "")]
        receiver = len(steps)
        steps += [(_WORD, _IP + 16, "", ""), (_EQUALS, tail, "", "drop")]
        steps += [(_HALF_PAST_HEADER, _IP + 2, "", ""), (_EQUALS, server.port, "keep", "drop")]
    else:
        steps += [(_EQUALS, 0x86DD, "", "drop"), (_WORD, _IP + 20, "", ""), (_EQUALS, tail, "keep", "")]
        receiver = len(steps)
        steps += [(_WORD, _IP + 36, "", ""), (_EQUALS, tail, "keep", "drop")]
    targets = {"receiver": receiver, "keep": len(steps), "drop": len(steps) + 1}
    steps += [(_RETURN, 0x7FFF_FFFF, "", ""), (_RETURN, 0, "", "")]
    program = array("B")
    for at, (code, operand, *jumps) in enumerate(steps):
        skips = (targets[jump] - at - 1 if jump else 0 for jump in jumps)
        program.frombytes(struct.pack("HBBI", code, *skips, operand))
    listening.setsockopt(
        socket.SOL_SOCKET, _ATTACH_FILTER, struct.pack("HP", len(steps), program.buffer_info()[0])
    )
