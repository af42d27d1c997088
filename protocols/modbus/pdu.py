"""Modbus requests as bytes, and what makes a reply the answer to one."""

import struct

from fieldhand.protocols.modbus.address import Table

READ_FUNCTIONS: dict[Table, int] = {"coil": 1, "discrete": 2, "holding": 3, "input": 4}
WRITE_COIL, WRITE_REGISTER, WRITE_COILS, WRITE_REGISTERS, MASK_WRITE = 5, 6, 15, 16, 22
REPORT_SERVER_ID, IDENTIFICATION = 17, 43
WRITE_FUNCTIONS = frozenset((WRITE_COIL, WRITE_REGISTER, WRITE_COILS, WRITE_REGISTERS, MASK_WRITE))
# Their acknowledgement is a copy of the request, and so looks like an adapter's echo.
REPEATED_AS_REPLY = frozenset((WRITE_COIL, WRITE_REGISTER, MASK_WRITE))
EXCEPTION_FLAG = 0x80

ILLEGAL_FUNCTION, ILLEGAL_ADDRESS, ILLEGAL_VALUE, DEVICE_FAILURE, ACKNOWLEDGE, BUSY = range(1, 7)
PATH_UNAVAILABLE, TARGET_SILENT = 0x0A, 0x0B
_EXCEPTION_NAMES = {
    ILLEGAL_FUNCTION: "illegal function",
    ILLEGAL_ADDRESS: "illegal data address",
    ILLEGAL_VALUE: "illegal data value",
    DEVICE_FAILURE: "device failure",
    ACKNOWLEDGE: "accepted, still working",
    BUSY: "device busy",
    8: "memory parity error",
    PATH_UNAVAILABLE: "the bridge has no path to this unit",
    TARGET_SILENT: "the unit behind the bridge did not answer",
}


class ModbusError(Exception):
    pass


class LinkDown(ModbusError):
    """The request was not sent. Compare `NoReply`."""


class NoReply(ModbusError):
    """The request was sent, and nothing that answers it came back."""


class LinkLost(NoReply):
    """The connection broke while the request was out, which says nothing about the unit."""


class Malformed(ModbusError):
    """The unit answered, in a form that does not fit the request."""


class ShortReply(Malformed):
    """A sound reply with less data than was asked for: how some devices cap the size of a read."""


class Corrupt(Malformed):
    """A reply of the right shape that fails its CRC."""


class ExceptionReply(ModbusError):
    """The unit, or a bridge before it, said no."""

    def __init__(self, code: int) -> None:
        super().__init__(f"exception {code:02X} ({_EXCEPTION_NAMES.get(code, 'not a standard code')})")
        self.code = code

    @property
    def from_bridge(self) -> bool:
        return self.code in (PATH_UNAVAILABLE, TARGET_SILENT)


class Request:
    """A PDU, with how its reply must begin (`head`) and how long it must be, where that is known."""

    __slots__ = ("function", "head", "pdu", "reply_size")

    def __init__(self, pdu: bytes, head: bytes, reply_size: int | None) -> None:
        self.pdu = pdu
        self.function = pdu[0]
        self.head = head
        self.reply_size = reply_size

    def fits(self, reply: bytes) -> bool:
        """Whether a whole reply could be the answer to this request, or its refusal."""
        return reply.startswith(self.head) or reply[0] == self.function | EXCEPTION_FLAG

    def data(self, reply: bytes) -> bytes:
        """What follows the head of a reply that answers this request. Anything else raises."""
        if reply.startswith(self.head) and self.reply_size in (len(reply), None):
            return reply[len(self.head) :]
        if len(reply) == 2 and reply[0] == self.function | EXCEPTION_FLAG:
            raise ExceptionReply(reply[1])
        raise self.misfit(reply)

    def misfit(self, reply: bytes) -> Malformed:
        if self.function in READ_FUNCTIONS.values() and 2 < len(reply) == 2 + reply[1] < 2 + self.head[1]:
            return ShortReply(f"asked for {self.head[1]} bytes and got {reply[1]}")
        return Malformed("the reply does not fit the request")


def read(table: Table, start: int, count: int) -> Request:
    function = READ_FUNCTIONS[table]
    size = (count + 7) // 8 if function < 3 else 2 * count
    return Request(struct.pack(">BHH", function, start, count), bytes((function, size)), 2 + size)


def write_coil(address: int, on: bool, *, multiple: bool) -> Request:
    if multiple:
        return _write(struct.pack(">BHHBB", WRITE_COILS, address, 1, 1, on), 5)
    return _write(struct.pack(">BHH", WRITE_COIL, address, 0xFF00 if on else 0), 5)


def write_registers(address: int, data: bytes, *, multiple: bool) -> Request:
    if multiple or len(data) > 2:
        return _write(struct.pack(">BHHB", WRITE_REGISTERS, address, len(data) // 2, len(data)) + data, 5)
    return _write(struct.pack(">BH", WRITE_REGISTER, address) + data, 5)


def mask_write(address: int, keep: int, data: bytes) -> Request:
    return _write(struct.pack(">BHH", MASK_WRITE, address, keep) + data, 7)


def _write(pdu: bytes, repeated: int) -> Request:
    return Request(pdu, pdu[:repeated], repeated)


def identification(level: int, first_object: int) -> Request:
    return Request(bytes((IDENTIFICATION, 0x0E, level, first_object)), bytes((IDENTIFICATION, 0x0E)), None)


def report_server_id() -> Request:
    return Request(bytes((REPORT_SERVER_ID,)), bytes((REPORT_SERVER_ID,)), None)


def reply_size(data: bytes, at: int) -> int | None:
    """The length of the reply PDU that starts at `at`, or None while too little has come to tell."""
    function = data[at]
    if function & EXCEPTION_FLAG:
        return 2
    if function in WRITE_FUNCTIONS:
        return 7 if function == MASK_WRITE else 5
    try:
        if function != IDENTIFICATION:
            return 2 + data[at + 1]
        size = 7
        for _ in range(data[at + 6]):
            size += 2 + data[at + size + 1]
    except IndexError:
        return None
    return size
