"""Turns what a person confirmed into a known map, and folds it into what is known."""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from msgspec import structs

from fieldhand.knowledge.base.maps import IDENTITY_KEYS, MOST_READS, KnownMap, KnownPoint
from fieldhand.knowledge.production.cases import cases_by_point
from fieldhand.knowledge.production.points import point_document
from fieldhand.knowledge.production.quantities import quantity_of
from fieldhand.knowledge.production.validator import TickedDevice, TickedPoint
from fieldhand.knowledge.proposal import Proposal, ValidationCase

# Those that belong to the model. Limits, deadbands, groups and descriptions belong to a site.
_MODEL_SETTINGS = ("bits", "registers", "enum", "string_layout", "encoding", "sentinels", "scale_factor")
_LONGEST_TEXT = 256


def identity_of(said: Mapping[str, object]) -> dict[str, str]:
    return {key: str(said[key]).strip()[:_LONGEST_TEXT] for key in IDENTITY_KEYS if said.get(key)}


def learn(proposal: Proposal, device: TickedDevice, model: str | None) -> KnownMap:
    cases, identity = cases_by_point(proposal), identity_of(device.recorded.identity)
    return KnownMap(
        (model or " ".join(dict.fromkeys(identity.values())))[:_LONGEST_TEXT],
        device.family.nominal_protocol,
        [_known(point, cases.get((device.recorded.name, point.proposed.id), [])) for point in device.points],
        sorted(read for read in device.recorded.reads if len(read[0]) <= _LONGEST_TEXT)[:MOST_READS],
        identity,
    )


def _known(point: TickedPoint, cases: Sequence[ValidationCase]) -> KnownPoint:
    checked, document = point.checked, point_document(point.proposed)
    shown = (value for case in cases for value in (case.expected_value, *(case.seen_range or ())))
    values = [value for value in shown if not isinstance(value, bool | str) and math.isfinite(value)]
    size = median(map(abs, values)) if values else 0
    return KnownPoint(
        checked.id,
        point.proposed.name[:_LONGEST_TEXT],
        checked.address,
        checked.datatype,
        getattr(checked, "byte_order", None) or "ABCD",
        checked.scale,
        checked.offset,
        checked.unit[:_LONGEST_TEXT],
        {key: document[key] for key in _MODEL_SETTINGS if key in document},
        quantity_of(checked.name or checked.id, checked.unit, values),
        math.floor(math.log10(size)) if size else None,
    )


def same_model(new: KnownMap, known: Iterable[KnownMap]) -> KnownMap | None:
    """One with the same points, or with more or fewer of them under the same names."""

    def named(one: KnownMap) -> set[object]:
        return {(point.name, point.meaning) for point in one.points}

    ours, our_id, found = named(new), new.id, None
    for other in known:
        if other.id == our_id:
            return other
        told_apart = any(
            a and b and a != b for a, b in ((new.model, other.model), (new.identity, other.identity))
        )
        if not found and not told_apart and (ours <= (theirs := named(other)) or theirs <= ours):
            found = other
    return found


def merged(old: KnownMap, new: KnownMap, confirmations: int) -> KnownMap:
    """A device that was recognised has no readings of its own, and must not erase what the first taught."""
    points = {point.meaning: point for point in old.points}
    for point in new.points:
        if (before := points.get(point.meaning)) and point.magnitude is None:
            point = structs.replace(point, quantity=before.quantity, magnitude=before.magnitude)
        points[point.meaning] = point
    reads = list(dict.fromkeys([*old.reads, *new.reads]))[:MOST_READS]
    model, identity = new.model or old.model, new.identity or old.identity
    return KnownMap(model, old.protocol, list(points.values()), reads, identity, confirmations)
