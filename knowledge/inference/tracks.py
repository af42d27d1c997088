"""The recorded replies as tables of cells, a row for each reply."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fieldhand.knowledge.inference.arrays import Cells, Floats, Indexes
from fieldhand.knowledge.inference.wire import holds_bits
from fieldhand.protocols.traffic import Series, Source

WIDEST = 4
# Memory grows with the cells that are studied, and a scan of a whole address space reads millions.
MOST_CELLS = 20_000


class Bank(NamedTuple):
    """One table of one device."""

    source: Source
    area: str


@dataclass(slots=True, eq=False)
class Track:
    """The replies to one read; or the cells on both sides of the seam between two reads."""

    bank: Bank
    start: int
    count: int
    times: Floats
    replies: NDArray[np.uint8]
    # How many of the cells come before the seam.
    seam: int = 0

    def cells(self, rows: Indexes) -> Cells:
        replies = self.replies[rows]
        if holds_bits(self.bank.area):
            return np.unpackbits(replies, axis=1, count=self.count, bitorder="little").astype(np.uint16)
        return replies.view(">u2").astype(np.uint16)

    def data(self, row: int, addresses: range) -> bytes:
        """Some cells of one reply, two bytes each."""
        cells = self.cells(np.array([row]))[0]
        return bytes(cells[addresses.start - self.start : addresses.stop - self.start].astype(">u2"))

    def rows_at(self, moments: Floats) -> Indexes:
        """The reply that a display was showing at each moment."""
        return np.maximum(np.searchsorted(self.times, moments, "right") - 1, 0)

    @property
    def period(self) -> float | None:
        gaps = np.sort(np.diff(self.times[:1000]))
        return float(gaps[len(gaps) // 2]) if len(gaps) else None


def tracks_of(all_series: list[Series]) -> list[Track]:
    """Least polled first, so that where reads overlap, the last is the best witness."""
    tracks = [_track(series) for series in all_series if series.times and series.count]
    tracks.sort(key=lambda track: len(track.times))
    return _seams(tracks) + tracks


def busiest(tracks: list[Track]) -> list[Track]:
    """As many of the most polled as can be studied."""
    cells = np.cumsum([track.count for track in reversed(tracks)])
    return tracks[-max(int(np.searchsorted(cells, MOST_CELLS, "right")), 1) :]


def _track(series: Series) -> Track:
    replies = np.frombuffer(series.data, np.uint8).reshape(-1, series.width)
    bank = Bank(series.source, series.area)
    return Track(bank, series.start, series.count, np.frombuffer(series.times), replies)


def _seams(tracks: list[Track]) -> list[Track]:
    """A master that cuts its reads by length alone may cut a value in two."""
    banks = defaultdict(list)
    for track in tracks:
        if not holds_bits(track.bank.area):
            banks[track.bank].append(track)
    seams = []
    for bank, reads in banks.items():
        starting = {track.start: track for track in reads}
        spanned = {edge for track in reads for edge in range(track.start + 1, track.start + track.count)}
        for edge, left in {track.start + track.count: track for track in reads}.items():
            if edge in starting and edge not in spanned:
                right = starting[edge]
                before, after = min(left.count, WIDEST - 1), min(right.count, WIDEST - 1)
                nearest = np.searchsorted((right.times[1:] + right.times[:-1]) / 2, left.times)
                replies = np.hstack([left.replies[:, -2 * before :], right.replies[nearest, : 2 * after]])
                seams.append(Track(bank, edge - before, before + after, left.times, replies, before))
    return seams
