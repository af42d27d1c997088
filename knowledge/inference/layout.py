"""Where values begin and end, judged from the bytes alone.

A bank's cells are a sequence of values, each of a type drawn from the bank's style and in the bank's byte
order. One pass forwards and one backwards sum over every way to cut the cells, for every style at once.
"""

import numpy as np

from fieldhand.knowledge.inference.arrays import Floats, Indexes, from_logs, groups
from fieldhand.knowledge.inference.decodings import DECODINGS, IS_BOOL, SHARES, WORDS, Decoding
from fieldhand.knowledge.inference.survey import Columns, is_idle, survey
from fieldhand.knowledge.inference.tracks import WIDEST, Track

# How often each mix of types is met, and its shares of 16-, 32- and 64-bit integers, floats and doubles.
_MIXES = (
    (0.50, (0.84, 0.15, 0.004, 0.004, 0.0003)),
    (0.22, (0.01, 0.01, 0.002, 0.975, 0.003)),
    (0.13, (0.005, 0.965, 0.025, 0.003, 0.0003)),
    (0.15, (0.42, 0.22, 0.04, 0.28, 0.04)),
)
# How often each order is met: of wide values, and of single registers.
_ORDERS = (
    (0.52, "ABCD", "ABCD"),
    (0.36, "CDAB", "ABCD"),
    (0.04, "BADC", "ABCD"),
    (0.04, "DCBA", "ABCD"),
    (0.02, "BADC", "BADC"),
    (0.02, "DCBA", "BADC"),
)
_OUT_OF_ORDER = 0.002
_SPLIT_BY_READS = 0.08
_READ_ALONE = 5
# The model may be wrong about a value or a style, and then readings must be able to overrule it.
_DOUBT = 2e-3
_NEGLIGIBLE = 1e-6
# Most registers that are always zero are unused, and on no display.
IDLE_WEIGHT = 0.15
_PLAIN = DECODINGS.index(Decoding("int"))


def _frequency(decoding: Decoding, mix: tuple[float, ...], wide_order: str, word_order: str) -> float:
    share = mix[decoding.words.bit_length() - 1 + 2 * (decoding.family == "float")]
    return share * (
        1 if decoding.order == (word_order if decoding.words == 1 else wide_order) else _OUT_OF_ORDER
    )


_STYLE_PRIOR = np.array([often * also for often, _ in _MIXES for also, _, _ in _ORDERS])
_FREQUENCIES = np.array(
    [[_frequency(d, mix, wide, word) for _, mix in _MIXES for _, wide, word in _ORDERS] for d in DECODINGS]
)


class Layout:
    """The columns worth a thought, each with its probability of being a value, and each bank's style."""

    def __init__(self, tracks: list[Track], *, with_flags: bool) -> None:
        self.tracks = tracks
        self.banks = sorted({track.bank for track in tracks})
        columns = survey(tracks, with_flags=with_flags)
        numbers = {bank: number for number, bank in enumerate(self.banks)}
        columns["bank"] = np.array([numbers[track.bank] for track in tracks])[columns["track"]]
        columns["address"] = np.array([track.start for track in tracks])[columns["track"]] + columns["place"]
        keys, columns["cell"] = np.unique(
            columns["bank"].astype(np.int64) << 32 | columns["address"], return_inverse=True
        )
        self.cells = len(keys)
        self._edges = np.searchsorted(keys >> 32, np.arange(len(self.banks) + 1))
        self._cut(columns)
        evidence = np.diff(self._before[self._edges], axis=0) + np.log(_STYLE_PRIOR)
        self.styles = (1 - _DOUBT) * from_logs(evidence) + _DOUBT * _STYLE_PRIOR
        for part in np.array_split(columns, len(columns) // 20_000 + 1):
            part["prior"] = (self._by_style(part) * self.styles[part["bank"]]).sum(1)
        # Overlapping reads show one value several times.
        slot = columns["cell"].astype(np.intp) * len(DECODINGS) + columns["decoding"]
        columns["prior"] /= np.bincount(slot)[slot]
        # The bits of a register that never rests are digits, not flags.
        restless = np.zeros(self.cells, bool)
        restless[columns["cell"][(columns["decoding"] == _PLAIN) & (columns["changes"] > 0.4)]] = True
        columns["prior"][
            (SHARES < 1)[columns["decoding"]] & IS_BOOL[columns["decoding"]] & restless[columns["cell"]]
        ] *= 0.03
        self.columns: Columns = columns[columns["prior"] > _NEGLIGIBLE]
        whole = self.columns[SHARES[self.columns["decoding"]] == 1]
        counted = whole["prior"] * np.where(is_idle(whole), IDLE_WEIGHT, 1)
        # The number of values in each bank.
        self.sizes: Floats = np.maximum(np.bincount(whole["bank"], counted, len(self.banks)), 1)

    def style_factors(self, indexes: Indexes) -> Floats:
        """How much likelier each style makes each column than it is on the whole."""
        columns = self.columns[indexes]
        by_style = self._by_style(columns)
        overall: Floats = (by_style * self.styles[columns["bank"]]).sum(1, keepdims=True)
        return by_style / overall

    def _cut(self, columns: Columns) -> None:
        self._scores = np.full((self.cells, len(DECODINGS)), -np.inf, np.float32)
        seams, counts = np.array([(track.seam, track.count) for track in self.tracks])[columns["track"]].T
        words = WORDS[columns["decoding"]]
        framing = np.where(
            seams > 0, _SPLIT_BY_READS, np.where((counts == words) & (words > 1), _READ_ALONE, 1)
        )
        self._scores[columns["cell"], columns["decoding"]] = columns["score"] + np.log(framing)
        fits = {}
        for width, alike in groups(np.where(SHARES == 1, WORDS, 0)):
            if width:
                scores = self._scores[:, alike].astype(float)
                top = np.maximum(scores.max(1, keepdims=True), -1e4)
                fits[width] = top + np.log(np.exp(scores - top) @ _FREQUENCIES[alike] + 1e-300)
        self._before = _sum_over_cuts(fits, self.cells)
        mirrored = {width: np.roll(fit[::-1], 1 - width, axis=0) for width, fit in fits.items()}
        self._after = _sum_over_cuts(mirrored, self.cells)[::-1]

    def _by_style(self, columns: Columns) -> Floats:
        share = SHARES[columns["decoding"]]
        # A part of a register is as likely as the register, whatever its own values.
        decoding = np.where(share < 1, _PLAIN, columns["decoding"])
        cell, frequency = columns["cell"], _FREQUENCIES[decoding]
        around = self._before[cell] + self._after[cell + WORDS[decoding]] - self._before[-1]
        fitted: Floats = np.exp(around + self._scores[cell, decoding][:, None]) * frequency
        size = np.maximum(-columns["low"], columns["high"])
        wild = (columns["step"] > 0.2 * size) & (size > 2000) | (size > 2**40)
        return np.asarray((fitted + _DOUBT * frequency * np.where(wild, 0.02, 1)[:, None]) * share[:, None])


def _sum_over_cuts(fits: dict[int, Floats], cells: int) -> Floats:
    """Row n is the log probability of the first n cells. `fits[width][n]` is that of a value from cell n."""
    sums = np.full((cells + WIDEST + 1, len(_STYLE_PRIOR)), -np.inf)
    sums[0] = 0
    ahead = np.stack(
        [fits.get(width, np.full_like(fits[1], -np.inf)) for width in range(1, WIDEST + 1)], axis=1
    )
    for cell in range(cells):
        ends = sums[cell + 1 : cell + WIDEST + 1]
        np.logaddexp(ends, sums[cell] + ahead[cell], out=ends)
    return sums[: cells + 1]
