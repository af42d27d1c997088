"""The steps of inference, in order."""

from collections.abc import Callable, Sequence

from fieldhand.knowledge.inference import wire
from fieldhand.knowledge.inference.devices import Devices
from fieldhand.knowledge.inference.drafts import drafts, from_precedent
from fieldhand.knowledge.inference.findings import report
from fieldhand.knowledge.inference.labels import labels_of
from fieldhand.knowledge.inference.layout import Layout
from fieldhand.knowledge.inference.photos import photos_of
from fieldhand.knowledge.inference.precedents import Precedent, locate
from fieldhand.knowledge.inference.solving import solve
from fieldhand.knowledge.inference.tracks import tracks_of
from fieldhand.knowledge.observations import Observation
from fieldhand.knowledge.proposal import Proposal, ProtocolModel, Unmatched
from fieldhand.protocols.traffic import Traffic


def infer(
    traffic: Traffic,
    observations: Sequence[Observation],
    precedents: Sequence[Precedent] = (),
    progress: Callable[[float], None] | None = None,
) -> Proposal:
    """The same input gives the same proposal. `progress` is told the share that is done, and may raise to cancel."""
    advance = progress or (lambda _: None)
    tracks = tracks_of([series for series in traffic.series if wire.is_supported(series.source.protocol)])
    devices = Devices(traffic, tracks)
    proposal = Proposal(ProtocolModel(traffic.protocol, traffic.confidence), devices.parameters())
    proposal.warnings = [*traffic.warnings, *devices.warnings()]
    span = (
        (min(t.times[0] for t in tracks), max(t.times[-1] for t in tracks))
        if tracks and traffic.has_times
        else None
    )
    photo_sets = photos_of(observations, span)
    labels = labels_of(photo_sets[0])
    if tracks:
        layout = Layout(tracks, with_flags=any(label.is_binary for label in labels))
        advance(0.3)
        known = [locate(precedent, layout) for precedent in precedents]
        if labels:
            solved = solve(
                photo_sets, layout, [point for points in known for point in points], timed=traffic.has_times
            )
            advance(0.8)
            for match, verdict in solved:
                report(match, verdict, layout, devices, proposal, timed=traffic.has_times)
        for points in sorted(filter(None, known), key=lambda points: -points[0].precedent.confidence):
            proposal.points += from_precedent(points, devices)
        proposal.points += drafts(layout, devices)
    else:
        proposal.warnings.append("the capture holds no answered read, so there are no values to map")
    _add_the_unseen(observations, proposal)
    advance(1)
    return proposal


def _add_the_unseen(observations: Sequence[Observation], proposal: Proposal) -> None:
    done = {point.name for point in proposal.points} | {
        entry.label for entry in proposal.unmatched_observations
    }
    for reading in observations:
        if reading.label not in done:
            done.add(reading.label)
            reason = "the capture holds no values from the time of this reading"
            proposal.unmatched_observations.append(
                Unmatched(reading.label, reading.text, reading.unit, reason)
            )
