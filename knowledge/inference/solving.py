"""Takes one set of photos through the search, the matching and the joint assignment."""

from typing import NamedTuple

import numpy as np

from fieldhand.knowledge.inference.arrays import Floats
from fieldhand.knowledge.inference.candidates import Candidates, Search
from fieldhand.knowledge.inference.fitting import unusual
from fieldhand.knowledge.inference.joint import assign
from fieldhand.knowledge.inference.labels import Label, labels_of
from fieldhand.knowledge.inference.layout import Layout
from fieldhand.knowledge.inference.matching import ABSENT, Match, Matcher
from fieldhand.knowledge.inference.photos import Photo
from fieldhand.knowledge.inference.precedents import Known, favoured
from fieldhand.knowledge.inference.verdicts import Verdict, verdict

# A label whose candidates weigh less than this, against its absence, is tried with unusual conversions.
_WELL_EXPLAINED = 300
# The mean log weight of a reading at which no other time zone needs trying.
_CONVINCING = 1.5


class _Attempt(NamedTuple):
    strength: float
    matches: list[Match]
    matcher: Matcher
    photos: list[Photo]


def solve(
    photo_sets: list[list[Photo]], layout: Layout, known: list[Known], *, timed: bool
) -> list[tuple[Match, Verdict]]:
    search = Search(layout)
    best = None
    for photos in photo_sets:
        matcher = Matcher(layout, search, photos, timed=timed)
        matches = [
            Match(
                label,
                search.customary(label) + favoured(label, known, layout),
                label.chances(search.crowding(label)),
            )
            for label in labels_of(photos)
        ]
        matcher.weigh(matches)
        gains = sum(np.log1p(match.weights.sum() / ABSENT) for match in matches)
        attempt = _Attempt(gains / sum(len(match.chances) for match in matches), matches, matcher, photos)
        if best is None or attempt.strength > best.strength:
            best = attempt
        if attempt.strength > _CONVINCING and matcher.sureness.mean() > 0.8:
            break
    assert best is not None
    _try_the_unusual(best, layout, search, timed=timed)
    probabilities = assign(best.matches, layout)
    return [
        (match, verdict(match, each, layout)) for match, each in zip(best.matches, probabilities, strict=True)
    ]


def _try_the_unusual(attempt: _Attempt, layout: Layout, search: Search, *, timed: bool) -> None:
    additions: list[tuple[Match, Candidates]] = []
    for match in attempt.matches:
        varied = len(set(match.label.values.tolist())) > 1
        if varied and match.weights.sum() < _WELL_EXPLAINED * ABSENT:
            more = unusual(match.label, layout, search, _alignments(match.label, attempt, timed=timed))
            additions += [(match, more)] * bool(len(more))
    for match, more in additions:
        match.found += more
    if additions:
        attempt.matcher.weigh(attempt.matches)


def _alignments(label: Label, attempt: _Attempt, *, timed: bool) -> Floats:
    """When the label's photos were taken, if the other labels tell; else every error that their clock may have."""
    matcher = attempt.matcher
    likeliest = matcher.taken[None, label.photos]
    noted = np.array([attempt.photos[photo][0].time for photo in label.photos], float)
    if not timed or np.isnan(noted).any() or matcher.sureness[label.photos].mean() > 0.8:
        return likeliest
    starts = matcher.all_moments[np.argsort(np.abs(matcher.all_moments - noted[0]), kind="stable")]
    return np.vstack([likeliest, starts[:, None] + noted - noted[0]])
