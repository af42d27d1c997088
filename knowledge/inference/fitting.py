"""Candidates for a label that no customary scale explains: analog inputs, any straight line, named states."""

import math

import numpy as np

from fieldhand.knowledge.inference.arrays import Floats, Indexes
from fieldhand.knowledge.inference.candidates import Candidates, Search, candidates
from fieldhand.knowledge.inference.conversions import analog_conversions
from fieldhand.knowledge.inference.decodings import IS_FLOAT, WORDS
from fieldhand.knowledge.inference.labels import Label
from fieldhand.knowledge.inference.layout import Layout
from fieldhand.knowledge.inference.snapshots import values_at

_ANALOG, _ANY_LINE, _ANY_RATIO = 0.1, 0.02, 0.02
_MOST_FITS = 4
_MOST_VALUES = 4_000_000
_LARGEST_STATE = 255


def unusual(label: Label, layout: Layout, search: Search, alignments: Floats) -> Candidates:
    """`alignments` has a row for each guess at when the label's readings were taken."""
    columns = layout.columns
    plain = search.integers[(columns["prior"][search.integers] > 0.02)]
    if label.states:
        return _states(label, layout, plain, alignments)
    distinct = len(set(label.values.tolist()))
    numbers = np.concatenate([plain, search.floats[columns["prior"][search.floats] > 0.02]])
    moving = numbers[columns["step"][numbers] > 0]
    counts = moving[(WORDS[columns["decoding"][moving]] == 1) & (label.kind.analog and distinct > 1)]
    found = search.near(label, counts, analog_conversions() * [1, 1, _ANALOG])
    # A line through as many readings as it has unknowns proves nothing.
    for with_offset in (False, True):
        if distinct > 2 + with_offset:
            found += _lines(label, layout, moving, alignments, with_offset=with_offset)
    return found


def _raw(layout: Layout, among: Indexes, alignments: Floats) -> Floats:
    """By column, alignment and reading."""
    alignments = alignments[: max(_MOST_VALUES // max(len(among) * alignments.shape[1], 1), 1)]
    return values_at(layout, among, alignments.ravel()).reshape(len(among), *alignments.shape)


def _lines(
    label: Label, layout: Layout, among: Indexes, alignments: Floats, *, with_offset: bool
) -> Candidates:
    raw, shown, resolution = _raw(layout, among, alignments), label.values, label.resolution
    x = raw - raw.mean(-1, keepdims=True) * with_offset
    slope = (x * shown).sum(-1) / np.maximum((x * x).sum(-1), 1e-30)
    intercept = (shown.mean() - slope * raw.mean(-1)) * with_offset
    error = np.abs(raw * slope[..., None] + intercept[..., None] - shown).max(-1)
    error[slope == 0 if with_offset else slope <= 0] = np.inf
    best = error.argmin(1)
    least = error[np.arange(len(among)), best]
    chosen = np.argsort(least, kind="stable")[:_MOST_FITS]
    chosen = chosen[least[chosen] <= resolution * 0.75]
    # Each unknown costs the chance of guessing it as finely as the readings fix it.
    size = np.abs(shown).max()
    probability = (
        _ANY_LINE * resolution / (5 * size) * resolution / (11 * np.ptp(shown))
        if with_offset
        else _ANY_RATIO * resolution / (11 * size)
    )
    lines = [
        (*_roundest(raw[c, best[c]], shown, slope[c, best[c]], resolution, with_offset), probability)
        for c in chosen
    ]
    found = candidates(label, layout, among[chosen], np.array(lines).reshape(-1, 3))
    # A fitted line holds near its readings, and drifts away beyond them.
    found.lasting[:] = 0.9 if not with_offset else 0.75 if np.ptp(shown) > 50 * resolution else 0.5
    return found


def _roundest(
    raw: Floats, shown: Floats, slope: float, resolution: float, with_offset: bool
) -> tuple[float, float]:
    """The line with the fewest digits that still gives the readings."""
    for digits in range(1, 8):
        scale = float(f"{slope:.{digits}g}")
        gaps = shown - raw * scale
        offset = round((gaps.max() + gaps.min()) / 2, 2 - math.floor(math.log10(resolution))) * with_offset
        if np.abs(gaps - offset).max() <= resolution / 2:
            break
    return scale, float(offset)


def _states(label: Label, layout: Layout, among: Indexes, alignments: Floats) -> Candidates:
    """Registers that hold one small number for each word, and another for each other word."""
    columns = layout.columns[among]
    small = (columns["low"] >= 0) & (columns["high"] <= _LARGEST_STATE) & ~IS_FLOAT[columns["decoding"]]
    among = among[small & (columns["step"] > 0) & (len(label.states) > 1)]
    raw = _raw(layout, among, alignments[:1])[:, 0]
    words = np.array([label.states.index(reading.text) for reading in label.readings])
    agrees = ((raw[:, :, None] == raw[:, None, :]) == (words[:, None] == words)).all((1, 2))
    # Any codes would have done, so the first reading of each word tells nothing.
    lines = np.tile([1, 0, 0.3 ** len(label.states)], (np.count_nonzero(agrees), 1))
    found = candidates(label, layout, among[agrees], lines)
    found.wanted = raw[agrees]
    return found
