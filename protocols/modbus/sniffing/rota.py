"""Finds the one loss that leaves no mark on a bus: a reply and the next request, both gone.

What remains is a request followed by the reply to another. It shows only in the master's rota, where the
other request's turn is missing, and in how long the reply took.
"""

from collections import Counter, defaultdict
from itertools import pairwise, zip_longest
from statistics import median_low

from fieldhand.protocols.modbus.sniffing.pairing import Exchange
from fieldhand.protocols.modbus.sniffing.shapes import answers

_Turn = tuple[int, bytes]
_MOST_SKIPPED = 32


def before_skipped_turns(exchanges: list[Exchange]) -> list[Exchange]:
    """The exchanges whose reply fits a later request, which was skipped or could have been by then."""
    answered = [((one.unit, one.request), one) for one in exchanges if one.reply is not None]
    followers: defaultdict[_Turn, Counter[_Turn]] = defaultdict(Counter)
    midpoints: defaultdict[_Turn, list[float]] = defaultdict(list)
    for (turn, exchange), (following, later) in pairwise(answered):
        followers[turn][following] += 1
        midpoints[turn].append(exchange.delay + (later.time - exchange.time) / 2)
    usual = {turn: counts.most_common(1)[0][0] for turn, counts in followers.items()}
    # From a request to halfway between its reply and the next one.
    too_long = {turn: median_low(waits) for turn, waits in midpoints.items()}

    def skipped(turn: _Turn, exchange: Exchange, following: _Turn | None) -> list[_Turn]:
        if turn in usual and exchange.delay > too_long[turn]:
            return _between(turn, turn, usual)
        if following and followers[turn][usual[turn]] > followers[turn][following]:
            return _between(turn, following, usual)
        return []

    next_turns = (turn for turn, _ in answered[1:])
    return [
        exchange
        for (turn, exchange), following in zip_longest(answered, next_turns)
        if any(_fits(exchange, other) for other in skipped(turn, exchange, following))
    ]


def _between(turn: _Turn, following: _Turn, usual: dict[_Turn, _Turn]) -> list[_Turn]:
    skipped: list[_Turn] = []
    while (turn := usual.get(turn, following)) != following and len(skipped) < _MOST_SKIPPED:
        skipped.append(turn)
    return skipped


def _fits(exchange: Exchange, turn: _Turn) -> bool:
    unit, request = turn
    return unit == exchange.unit and request != exchange.request and answers(request, exchange.reply or b"")
