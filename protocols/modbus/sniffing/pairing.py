"""Decides which request a reply answers, and drops the reply where that is in doubt.

A read's reply does not say what was read. All that ties it to a request is its address (the unit, and on
Modbus TCP the transaction number), its shape and the order of events. The rules:

- A reply is paired only if every open request that it could answer is the same request.
- A request that was open when something was lost is never paired, but still casts doubt.
- A reply in doubt may have been the older request's, which leaves the newer one open. So doubt is handed
  on, until a reply fits one request only, or several have come as promptly as usual.
"""

from msgspec import Struct

from fieldhand.protocols.modbus.pdu import ACKNOWLEDGE, EXCEPTION_FLAG
from fieldhand.protocols.modbus.sniffing.shapes import answers

# Seconds after which no master still waits.
PATIENCE = 10.0
_ROUNDS_OF_DOUBT = 3
_MOST_ADDRESSES, _MOST_AT_ONE_ADDRESS = 64, 4


class Exchange(Struct, gc=False):
    """Two PDUs. `reply` is None if none came or it is in doubt; `time` is then the request's, not its."""

    time: float
    unit: int
    request: bytes
    reply: bytes | None
    # Seconds from the request to the reply.
    delay: float = 0.0


class Counts(Struct):
    frames: int = 0
    # Bytes that belong to no frame.
    stray_bytes: int = 0
    # Replies that fit no open request, and those that fit one which may not be theirs.
    unasked: int = 0
    doubtful: int = 0


class _Open(Struct, gc=False):
    time: float
    request: bytes
    pairable: bool = True
    doubted: int = 0


class Pairing:
    """An address is a number whose lowest byte is the unit."""

    def __init__(self, counts: Counts) -> None:
        self._counts = counts
        self._open: dict[int, list[_Open]] = {}
        self._done: list[Exchange] = []
        self._unseen_request = False
        self._usual_delay = PATIENCE

    def take(self) -> list[Exchange]:
        done, self._done = self._done, []
        return done

    def request(self, time: float, address: int, request: bytes) -> None:
        if (waiting := self._open.get(address)) is None:
            if len(self._open) >= _MOST_ADDRESSES:
                self.abandon(next(iter(self._open)))
            self._open[address] = [_Open(time, request)]
            return
        waiting.append(_Open(time, request))
        if len(waiting) > _MOST_AT_ONE_ADDRESS:
            self._give_up(address, [waiting.pop(0)])
            self._unseen_request = True

    def reply(self, time: float, address: int, reply: bytes) -> None:
        unseen, self._unseen_request = self._unseen_request, False
        waiting = self._open.pop(address, [])
        fitting = [one for one in waiting if abs(time - one.time) <= PATIENCE and answers(one.request, reply)]
        if not fitting:
            self._counts.unasked += 1
            # It may be the answer to a request that was not seen, which then came after all of these.
            self._keep_as_doubt(address, waiting)
            return
        newest = fitting[-1]
        unrivalled = len(fitting) == 1 or all(one.request == newest.request for one in fitting)
        if sure := unrivalled and newest.pairable and not unseen:
            self._usual_delay = time - newest.time
            self._done.append(Exchange(time, address & 0xFF, newest.request, reply, self._usual_delay))
            # The real reply is still to come.
            if reply[0] & EXCEPTION_FLAG and reply[1] == ACKNOWLEDGE:
                self._unseen_request = True
            if len(waiting) == 1:
                return
        else:
            self._counts.doubtful += 1
        self._settle(time, address, waiting, fitting, sure=sure, unseen=unseen)

    def awaits(self, address: int) -> bytes | None:
        """The latest request to this address, if it is open."""
        waiting = self._open.get(address)
        return waiting[-1].request if waiting else None

    def lose(self, *, request: bool = False) -> None:
        """Something went unseen; with `request`, a request whose reply could pass for another's."""
        self._unseen_request |= request
        for waiting in self._open.values():
            for one in waiting:
                one.pairable = False

    def spoil(self, address: int) -> None:
        """A reply came from this address and could not be read."""
        if len(self._open.get(address, ())) == 1:
            self.abandon(address)

    def abandon(self, address: int) -> None:
        self._give_up(address, self._open.pop(address))

    def finish(self) -> None:
        for address in list(self._open):
            self.abandon(address)

    def _settle(
        self,
        time: float,
        address: int,
        waiting: list[_Open],
        fitting: list[_Open],
        *,
        sure: bool,
        unseen: bool,
    ) -> None:
        """Devices answer in order: what is older than the request that was answered will get no reply."""
        oldest, newest = fitting[0], fitting[-1]
        first = next(index for index, one in enumerate(waiting) if one is oldest)
        if sure:
            # Of two equal requests the later was given out, and the earlier stands for the reply still owed.
            closed, left = waiting[:first], [one for one in waiting[first:] if one is not newest]
        else:
            first += not unseen
            closed, left = waiting[:first], waiting[first:]
        rounds = oldest.doubted + (time - newest.time <= 3 * self._usual_delay + 0.05)
        for one in left:
            if any(one is other for other in fitting):
                one.pairable, one.doubted = False, rounds
        self._give_up(address, closed + [one for one in left if one.doubted >= _ROUNDS_OF_DOUBT])
        if left := [one for one in left if one.doubted < _ROUNDS_OF_DOUBT]:
            self._open[address] = left

    def _keep_as_doubt(self, address: int, waiting: list[_Open]) -> None:
        for one in waiting:
            one.pairable = False
        if waiting:
            self._open[address] = waiting

    def _give_up(self, address: int, requests: list[_Open]) -> None:
        self._done += (Exchange(one.time, address & 0xFF, one.request, None) for one in requests)
