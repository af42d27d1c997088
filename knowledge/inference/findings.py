"""Puts a verdict into words: a point with its evidence, rivals and validation cases, or why there is none."""

from typing import Any

import numpy as np
from msgspec import structs

from fieldhand.config.devices import Number, Value
from fieldhand.knowledge.inference import wire
from fieldhand.knowledge.inference.arrays import spread_out
from fieldhand.knowledge.inference.decodings import Decoding
from fieldhand.knowledge.inference.devices import Devices
from fieldhand.knowledge.inference.layout import Layout
from fieldhand.knowledge.inference.matching import Match
from fieldhand.knowledge.inference.snapshots import values_at
from fieldhand.knowledge.inference.tracks import Track
from fieldhand.knowledge.inference.verdicts import Choice, Verdict
from fieldhand.knowledge.proposal import (
    Alternative,
    FrameEvidence,
    Mapping,
    Proposal,
    Unmatched,
    ValidationCase,
)

_PROBABLY_ABSENT = 0.65
_HOPELESS = 0.03
_SETTLED = 0.9
_MOST_CASES = 3
_RANGE_REPLIES = 20_000


def mapping_at(
    track: Track, address: int, decoding: Decoding, confidence: float, evidence: str = ""
) -> Mapping:
    place = wire.spell(track.bank.area, address, decoding.bit)
    return Mapping(
        address=place,
        datatype=decoding.datatype,
        byte_order=decoding.order,
        confidence=confidence,
        evidence=evidence,
    )


class Finding:
    """One choice for a label, checked against the readings with the driver's own codec."""

    def __init__(self, match: Match, choice: Choice, layout: Layout, *, timed: bool) -> None:
        self._match, self._layout, self._index, self._timed = match, layout, choice.candidate, timed
        self.column = layout.columns[match.found.column[choice.candidate]]
        self.track = layout.tracks[self.column["track"]]
        self.mapping = mapping_at(self.track, int(self.column["address"]), choice.decoding, choice.confidence)
        self._scale, self._offset = (
            float(part[choice.candidate]) for part in (match.found.scale, match.found.offset)
        )
        self._raw = match.found.wanted[choice.candidate]
        if match.label.states:
            self.mapping.settings = self._state_names()
        else:
            self.mapping.scale, self.mapping.offset = _plain(self._scale), _plain(self._offset)
        self._item = wire.checked(self.mapping)
        self._checks = [self._check(reading) for reading in range(len(self._raw))]
        self.agreeing = [index for index, (_, miss, allowed) in enumerate(self._checks) if miss <= allowed]
        self.mapping.evidence = self._evidence()

    def cases(self, channel: str, point_id: str) -> list[ValidationCase]:
        label = self._match.label
        moments = self.track.times[
            spread_out(len(self.track.times), min(len(self.track.times), _RANGE_REPLIES))
        ]
        raw = values_at(self._layout, self._match.found.column[[self._index]], moments)
        raw = np.append(raw[np.abs(raw) < 1e20], [self.column["low"], self.column["high"]])
        low, high = sorted(
            float(f"{end * self.mapping.scale + self.mapping.offset:.9g}") for end in (raw.min(), raw.max())
        )
        return [
            ValidationCase(
                channel,
                point_id,
                self._expected(index),
                self._checks[index][2],
                self._checks[index][0],
                label.readings[index].time_text or None,
                (low, high),
            )
            for index in self.agreeing[:_MOST_CASES]
        ]

    def _state_names(self) -> dict[str, Any]:
        readings = self._match.label.readings
        return {"enum": {int(code): reading.text for code, reading in zip(self._raw, readings, strict=True)}}

    def _expected(self, reading: int) -> Value:
        if self.mapping.datatype == "bool":
            return bool(self._raw[reading])
        return (
            int(self._raw[reading]) if self._match.label.states else _plain(self._match.label.values[reading])
        )

    def _check(self, reading: int) -> tuple[FrameEvidence, float, float]:
        """The reply near the reading's moment that fits best, by how much it misses, and by how much it may."""
        match, item, expected = self._match, self._item, float(self._expected(reading))
        moment = match.moments[self._index, reading : reading + 1]
        centre = int(self.track.rows_at(moment)[0])
        frames = []
        for row in (centre, max(centre - 1, 0), min(centre + 1, len(self.track.times) - 1)):
            data = self.track.data(row, range(item.start, item.end))
            value = wire.decode(item, data)
            time = float(self.track.times[row]) if self._timed else None
            miss = abs(value - expected) if isinstance(value, int | float) else np.inf
            frames.append((miss, FrameEvidence(self.mapping.address, data.hex(), value, time)))
            if miss <= match.label.resolution / 2:
                break
        miss, frame = min(frames, key=lambda entry: entry[0])
        if match.label.states or match.label.is_binary:
            return frame, miss, 0
        # A whole digit, since some displays cut off where others round.
        allowed = match.label.resolution + match.leeway[self._index, reading] * abs(self._scale)
        return frame, miss, float(f"{allowed + abs(expected) * 1e-15:.3g}")

    def _evidence(self) -> str:
        label, column = self._match.label, self.column
        first = self.agreeing[0] if self.agreeing else 0
        frame, shown = self._checks[first][0], f"{label.readings[first].text} {label.unit}".strip()
        decoded = f"{frame.decoded:.10g}" if isinstance(frame.decoded, float) else frame.decoded
        parts = [f"bytes {frame.raw_hex} read {decoded} where the display showed {shown}"]
        if len(label.readings) > 1:
            parts.append(f"{len(self.agreeing)} of {len(label.readings)} readings agree")
        replies = len(self.track.times)
        behaviour = "only rises" if column["rising"] else "varies" if column["step"] else "stands still"
        parts.append(f"it {behaviour} over {replies} replies" if replies > 1 else "it was read only once")
        if self.track.seam:
            parts.append("the master reads it in two parts")
        if self._match.found.lasting[self._index] < 1:
            parts.append("the scale is fitted to the readings, and may drift beyond them")
        return "; ".join(parts)


def report(
    match: Match, verdict: Verdict, layout: Layout, devices: Devices, proposal: Proposal, *, timed: bool
) -> None:
    """Adds the label to the proposal, as a point or as unmatched."""
    label = match.label
    findings = [Finding(match, choice, layout, timed=timed) for choice in verdict.choices]
    findings = [finding for finding in findings if finding.agreeing]
    if not findings or verdict.absent > _PROBABLY_ABSENT or findings[0].mapping.confidence < _HOPELESS:
        reason = _why_unmatched(findings, verdict, devices)
        proposal.unmatched_observations.append(
            Unmatched(label.name, label.readings[0].text, label.unit, reason)
        )
        return
    best, *rivals = findings
    point = devices.point(best.track.bank, best.mapping, label.name, label.unit)
    for rival in rivals:
        source = rival.track.bank.source
        point.alternatives.append(
            Alternative(channel=devices.names[source], slave_id=source.unit, **structs.asdict(rival.mapping))
        )
    if point.confidence < _SETTLED:
        point.to_settle = _to_settle(label.name, best, rivals)
    proposal.points.append(point)
    proposal.validation_cases += best.cases(point.channel, point.id)
    proposal.warnings += [
        f"{label.name}: the reading {reading.text} {reading.time_text}".rstrip()
        + f" does not fit {point.address}; is it mistyped?"
        for index, reading in enumerate(label.readings)
        if index not in best.agreeing
    ]


def _why_unmatched(findings: list[Finding], verdict: Verdict, devices: Devices) -> str:
    if verdict.absent <= _PROBABLY_ABSENT:
        return "too many places hold this value; record again, and note it before and after it changes"
    if findings and (best := findings[0]).mapping.confidence >= _HOPELESS:
        place = f"{best.mapping.address} of {devices.describe(best.track.bank.source)}"
        return f"only {place} comes near, probably by chance; a second reading, with its time, would tell"
    return (
        "nothing in the capture holds this value; it may be mistyped, computed by the display, or not polled"
    )


def _to_settle(name: str, best: Finding, rivals: list[Finding]) -> str:
    mine = best.mapping
    if not rivals:
        return f"Note {name} once more, with the time, when it shows a clearly different value."
    rival, other = rivals[0], rivals[0].mapping
    if (
        rival.track.bank == best.track.bank
        and other.address == mine.address
        and other.datatype == mine.datatype
    ):
        return f"Note {name} once more when its value is far from this one: the scales then disagree."
    if (
        rival.track.bank == best.track.bank
        and rival.column["fingerprint"] == best.column["fingerprint"]
        and other.datatype != mine.datatype
    ):
        return f"Note {name} when it is much larger, or negative: {mine.datatype} and {other.datatype} then differ."
    places = f"{mine.address} and {other.address}" + f" of unit {rival.track.bank.source.unit}" * (
        rival.track.bank.source != best.track.bank.source
    )
    if not best.column["step"] and not rival.column["step"]:
        return f"Record again while {name} changes, and note its new value: {places} both stand still."
    return f"Note {name} once more during a recording, with the time, when {places} differ."


def _plain(number: float) -> Number:
    return int(number) if float(number).is_integer() and abs(number) < 2**53 else float(number)
