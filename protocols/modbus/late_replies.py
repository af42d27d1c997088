"""Keeps a late RTU reply from being taken for the answer to a later request.

An RTU reply names its unit and function, but not its request. So once a unit has left a request
unanswered, its next reply with that function proves nothing. That reply is thrown away, and the unit
is left alone until it has been silent for longer than a timeout. Other units go on meanwhile.
"""

from fieldhand.protocols.modbus.framing import LONGEST_FRAME, rtu_replies


class LateReplies:
    def __init__(self, timeout: float) -> None:
        self._silence = 1.25 * timeout
        # By unit: the functions of its unanswered requests.
        self.owed: dict[int, set[int]] = {}
        # By unit: until when it is left alone, and the function whose replies prolong that.
        self.resting: dict[int, tuple[float, int]] = {}
        self._recent = b""

    def unanswered(self, unit: int, function: int) -> None:
        self.owed.setdefault(unit, set()).add(function)

    def is_owed(self, unit: int, function: int) -> bool:
        return function in self.owed.get(unit, ())

    def answered(self, unit: int) -> None:
        """A unit answers in order, so nothing older will come now."""
        self.owed.pop(unit, None)

    def rest(self, unit: int, function: int, now: float) -> None:
        self.owed[unit].discard(function)
        self.resting[unit] = (now + self._silence, function)
        self._recent = b""

    def rest_left(self, unit: int, now: float) -> float:
        until, _ = self.resting.get(unit, (now, 0))
        if until <= now:
            self.resting.pop(unit, None)
        return max(until - now, 0)

    def overhear(self, chunk: bytes, now: float) -> None:
        self._recent = self._recent[-LONGEST_FRAME:] + chunk
        for unit, (_, function) in self.resting.items():
            if any(sound for _, sound in rtu_replies(self._recent, unit, function)):
                self.resting[unit] = (now + self._silence, function)
                self._recent = b""
