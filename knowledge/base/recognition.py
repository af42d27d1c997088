"""Recognises a device as a known model, by what it says it is, how it is read, and what it answers.

The reads alone never suffice: they are the master's habit, and one master polls many models alike.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from fieldhand.config.errors import Invalid
from fieldhand.knowledge.base.learning import identity_of
from fieldhand.knowledge.base.maps import KnownMap, KnownPoint
from fieldhand.knowledge.base.plausibility import IMPOSSIBLE, evidence
from fieldhand.knowledge.production.family import family_of
from fieldhand.protocols.traffic import Series, Source, Traffic

_SAMPLES = 48
# A device starts at odds of 1 to this many, plus the number of known models, of being any one of them.
_UNKNOWN_MODELS = 30
# In bits.
_SAME_PRODUCT, _SAME_READS = 12.0, 4.0
_LEAST_FROM_VALUES, _LEAST_FOR_EACH_POINT = 3.0, 0.5
# The share of its points that may read impossibly, as from a broken sensor: more if it names itself.
_MOST_IMPOSSIBLE, _MOST_IMPOSSIBLE_IF_NAMED = 0.05, 0.34
_SUREST = 0.98


class Recognition(NamedTuple):
    source: Source
    known: KnownMap
    confidence: float
    evidence: str
    # The known points whose registers are in the traffic, and read plausibly.
    points: list[KnownPoint]


class _Match(NamedTuple):
    odds: float
    known: KnownMap
    evidence: str
    points: list[KnownPoint]


def recognise(traffic: Traffic, maps: Sequence[KnownMap]) -> Iterator[Recognition]:
    prior = 1 / (_UNKNOWN_MODELS + len(maps))
    by_source: dict[Source, list[Series]] = {}
    for series in traffic.series:
        by_source.setdefault(series.source, []).append(series)
    for source, its_series in by_source.items():
        identity = identity_of(traffic.identities.get(source, {}))
        matches: list[_Match] = []
        for known in maps:
            with suppress(Invalid):  # a protocol or a setting that this version lacks
                if family_of(known.protocol) is family_of(source.protocol):
                    matches += filter(None, [_match(known, its_series, identity, prior)])
        if matches and (best := max(matches, key=lambda match: match.odds)).odds > 1:
            rivals = sum(match.odds for match in matches if _disagree(match.points, best.points))
            confidence = min(best.odds / (1 + best.odds + rivals), _SUREST)
            yield Recognition(source, best.known, round(confidence, 3), best.evidence, best.points)


def _match(known: KnownMap, series: list[Series], identity: dict[str, str], prior: float) -> _Match | None:
    said = known.identity.keys() & identity.keys()
    if any(known.identity[key].casefold() != identity[key].casefold() for key in said):
        return None
    is_named = bool(said - {"vendor_name"})
    family, points, judged = family_of(known.protocol), [], []
    for point in known.points:
        if samples := family.recorded(point.checked(known.protocol), series, _SAMPLES):
            if (bits := evidence(point, [value for _, value in samples])) is not None:
                judged.append(bits)
            if bits is None or bits > IMPOSSIBLE:
                points.append(point)
    impossible = sum(bits <= IMPOSSIBLE for bits in judged)
    if not points or impossible > len(judged) * (_MOST_IMPOSSIBLE_IF_NAMED if is_named else _MOST_IMPOSSIBLE):
        return None
    if not is_named and sum(judged) < max(_LEAST_FROM_VALUES, _LEAST_FOR_EACH_POINT * len(judged)):
        return None
    reads = {(one.area, one.start, one.count) for one in series}
    same_reads = len(reads.intersection(known.reads))
    from_values = max(sum(judged), 0)
    total = from_values + _SAME_PRODUCT * is_named + _SAME_READS * same_reads / len(reads)
    reasons = [
        *(["it names itself so"] if is_named else []),
        *([f"{same_reads} of {len(reads)} reads are the same"] if same_reads else []),
        f"{len(points)} of its {len(known.points)} points read plausibly",
    ]
    return _Match(prior * 2 ** min(total, 200), known, ", ".join(reasons), points)


def _disagree(ours: list[KnownPoint], theirs: list[KnownPoint]) -> bool:
    meanings = {point.address: point.meaning for point in theirs}
    return any(meanings.get(point.address, point.meaning) != point.meaning for point in ours)
