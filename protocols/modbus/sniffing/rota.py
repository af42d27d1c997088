"""Finds the one loss that leaves no mark on a bus: a reply and the next request, both gone.

What remains is a request followed by the reply to another. It shows only in the master's rota, where the
other request's turn is missing.
"""

from collections import Counter, defaultdict
from itertools import pairwise

from fieldhand.protocols.modbus.sniffing.pairing import Exchange
from fieldhand.protocols.modbus.sniffing.shapes import answers

_Turn = tuple[int, bytes]
# A turn is out of the rota if the usual one is this many times as common.
_RARITY = 3
_MOST_SKIPPED = 32


def before_skipped_turns(exchanges: list[Exchange]) -> list[Exchange]:
    """The exchanges whose reply fits a request that should have come next and did not."""
    answered = [((one.unit, one.request), one) for one in exchanges if one.reply is not None]
    followers: defaultdict[_Turn, Counter[_Turn]] = defaultdict(Counter)
    for (turn, _), (following, _) in pairwise(answered):
        followers[turn][following] += 1
    usual = {turn: counts.most_common(1)[0][0] for turn, counts in followers.items()}
    return [
        exchange
        for (turn, exchange), (following, _) in pairwise(answered)
        if followers[turn][usual[turn]] >= _RARITY * followers[turn][following]
        and any(_fits(exchange, skipped) for skipped in _between(turn, following, usual))
    ]


def _between(turn: _Turn, following: _Turn, usual: dict[_Turn, _Turn]) -> list[_Turn]:
    skipped: list[_Turn] = []
    while (turn := usual.get(turn, following)) != following and len(skipped) < _MOST_SKIPPED:
        skipped.append(turn)
    return skipped


def _fits(exchange: Exchange, turn: _Turn) -> bool:
    unit, request = turn
    return unit == exchange.unit and request != exchange.request and answers(request, exchange.reply or b"")
