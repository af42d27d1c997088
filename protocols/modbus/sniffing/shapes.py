"""How long a PDU must be, and which replies can answer a request that someone else made."""

from functools import lru_cache

from fieldhand.protocols.modbus import pdu

READ_AND_WRITE = 23
READS = frozenset((*pdu.READ_FUNCTIONS.values(), READ_AND_WRITE))
_STATUS, _DIAGNOSTICS, _EVENT_COUNTER, _EVENT_LOG, _READ_FILE, _WRITE_FILE = 7, 8, 11, 12, 20, 21
_REQUEST_SIZES = {
    **dict.fromkeys((*pdu.READ_FUNCTIONS.values(), pdu.WRITE_COIL, pdu.WRITE_REGISTER, _DIAGNOSTICS), 5),
    **dict.fromkeys((_STATUS, _EVENT_COUNTER, _EVENT_LOG, pdu.REPORT_SERVER_ID), 1),
    pdu.MASK_WRITE: 7,
    pdu.IDENTIFICATION: 4,
}
# Where the other requests say how many bytes follow.
_BYTE_COUNT_AT = {
    pdu.WRITE_COILS: 5,
    pdu.WRITE_REGISTERS: 5,
    READ_AND_WRITE: 9,
    _READ_FILE: 1,
    _WRITE_FILE: 1,
}
_DIAGNOSTIC_REPLY_SIZES = {_STATUS: 2, _DIAGNOSTICS: 5, _EVENT_COUNTER: 5}
REPEATED_AS_REPLY = pdu.REPEATED_AS_REPLY | {_DIAGNOSTICS}
FUNCTIONS = frozenset((*_REQUEST_SIZES, *_BYTE_COUNT_AT))
REPLY_FUNCTIONS = FUNCTIONS | {function | pdu.EXCEPTION_FLAG for function in FUNCTIONS}
# Longer than any PDU: the size of one that has not yet said how long it is.
UNTOLD = 254


def request_size(data: bytes, at: int) -> int:
    """The length of the request PDU that starts at `at`; 0 if no standard request starts so."""
    if size := _REQUEST_SIZES.get(data[at]):
        return size
    if not (count_at := _BYTE_COUNT_AT.get(data[at])):
        return 0
    return count_at + 1 + data[at + count_at] if at + count_at < len(data) else UNTOLD


def reply_size(data: bytes, at: int) -> int:
    """The same for a reply."""
    if data[at] not in REPLY_FUNCTIONS:
        return 0
    return _DIAGNOSTIC_REPLY_SIZES.get(data[at]) or pdu.reply_size(data, at) or UNTOLD


@lru_cache(maxsize=4096)
def expectation(request: bytes) -> tuple[bytes, int | None]:
    """How the reply to a whole request begins, and its length where the request settles that."""
    function = request[0]
    if function in READS:
        count = int.from_bytes(request[3:5])
        size = (count + 7) // 8 if function < 3 else 2 * count
        return bytes((function, min(size, 0xFF))), 2 + size
    if function in pdu.WRITE_FUNCTIONS:
        size = reply_size(request, 0)
        return request[:size], size
    return request[:1], None


def answers(request: bytes, reply: bytes) -> bool:
    """Whether a reply could be the answer to a request, or its refusal."""
    head, size = expectation(request)
    if reply.startswith(head):
        return size is None or size == len(reply)
    return len(reply) == 2 and reply[0] == request[0] | pdu.EXCEPTION_FLAG
