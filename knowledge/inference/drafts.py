"""Points for the cells that no reading explains: from precedents, and else typed from the bytes alone."""

import re
from collections.abc import Iterator

import numpy as np
from msgspec import structs

from fieldhand.knowledge.inference import wire
from fieldhand.knowledge.inference.decodings import DECODINGS, SHARES
from fieldhand.knowledge.inference.devices import Devices
from fieldhand.knowledge.inference.findings import mapping_at
from fieldhand.knowledge.inference.layout import Layout
from fieldhand.knowledge.inference.precedents import Known, same_name
from fieldhand.knowledge.inference.tracks import Track
from fieldhand.knowledge.proposal import Mapping, ProposedPoint

# A draft has no name and no scale, so even a sure type stays unticked.
_SUREST_DRAFT = 0.5
# Four registers of the characters of names and serial numbers, and their padding.
_TEXT = re.compile(rb"(?:[0-9A-Za-z ._/-]{2}){4,}(?:[0-9A-Za-z]\0)?")


def from_precedent(known: list[Known], devices: Devices, observed: list[str]) -> list[ProposedPoint]:
    """`observed` names this device's labels. One that has a known point's name and not its place refutes it.

    A model is trusted less for each of its points that the bytes or the readings speak against.
    """
    free = [point for point in known if devices.is_free(point.track.bank, point.cells, point.mask)]
    kept = [point for point in free if not any(same_name(label, point.mapping.name) for label in observed)]
    trust = min(1.0, 1.15 * float(np.mean([point.fit for point in known]))) ** 2 * 0.7 ** (
        len(free) - len(kept)
    )
    points = []
    for point in kept:
        confidence = point.precedent.confidence * point.mapping.confidence * point.fit * trust
        model = point.precedent.model or "a device of the same model"
        verdict = "bear it out" if point.fit == 1 else "do not look like such a value"
        evidence = f"confirmed on {model}; the bytes here {verdict}"
        mapping = structs.replace(
            point.mapping, confidence=round(min(confidence, 0.99), 3), evidence=evidence
        )
        if point.fit > 0.2:
            points.append(devices.point(point.track.bank, mapping, mapping.name, mapping.unit, mapping.id))
    return points


def drafts(layout: Layout, devices: Devices) -> list[ProposedPoint]:
    """In the order of their addresses."""
    found = []

    def add(track: Track, cells: range, mapping: Mapping) -> None:
        point = devices.point(track.bank, mapping, f"{track.bank.area} {cells.start}")
        found.append((track.bank, cells.start, point))

    for track in reversed(layout.tracks):
        for cells, mapping in _texts(track):
            if devices.is_free(track.bank, cells):
                add(track, cells, mapping)
    columns = layout.columns[SHARES[layout.columns["decoding"]] == 1]
    likeliest = columns[np.argsort(-columns["prior"], kind="stable")]
    # Past the likely ones, only single registers: they fill the gaps that are left.
    likeliest = likeliest[(likeliest["prior"] > 0.05) | (likeliest["decoding"] == 0)]
    for number, address, shape, low, high, rising, prior in likeliest[
        ["track", "address", "decoding", "low", "high", "rising", "prior"]
    ].tolist():
        track, decoding = layout.tracks[number], DECODINGS[shape]
        if devices.is_free(track.bank, cells := range(address, address + decoding.words)):
            if decoding.family == "int" and low >= 0:
                decoding = decoding._replace(family="uint")
            digits = 7 if decoding.family == "float" else 19
            seen = (
                f"always {low:.{digits}g}"
                if low == high
                else f"{'rises' if rising else 'varies'} from {low:.{digits}g} to {high:.{digits}g}"
            )
            add(
                track,
                cells,
                mapping_at(
                    track, address, decoding, round(min(prior, 1) * _SUREST_DRAFT, 3), f"not observed; {seen}"
                ),
            )
    return [point for _, _, point in sorted(found, key=lambda entry: entry[:2])]


def _texts(track: Track) -> Iterator[tuple[range, Mapping]]:
    if wire.holds_bits(track.bank.area):
        return
    first, last = track.replies[0].tobytes(), track.replies[-1].tobytes()
    for match in _TEXT.finditer(first):
        start, end = (match.start() + 1) // 2, min(match.end() // 2, match.start() // 2 + 123)
        if last[match.start() : match.end()] == match[0]:
            text = first[2 * start : 2 * end].rstrip(b"\0 ").decode()
            yield (
                range(track.start + start, track.start + end),
                Mapping(
                    address=wire.spell(track.bank.area, track.start + start),
                    datatype="string",
                    settings={"registers": end - start},
                    confidence=0.8 * _SUREST_DRAFT,
                    evidence=f"not observed; always {text!r}",
                ),
            )
