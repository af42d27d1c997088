"""The ways in which cells may hold a number, decoded many at a time for the search."""

from typing import NamedTuple

import numpy as np

from fieldhand.knowledge.inference.arrays import Cells, Floats, Indexes

ORDERS = ("ABCD", "CDAB", "BADC", "DCBA")


class Decoding(NamedTuple):
    family: str
    words: int = 1
    order: str = "ABCD"
    # For a part of a register: its first bit and its length, and the share of registers that are used so.
    bit: int | None = None
    bits: int = 16
    share: float = 1

    @property
    def datatype(self) -> str:
        return "bool" if self.family == "bool" else f"{self.family}{self.bits * self.words}"

    @property
    def mask(self) -> int:
        return (1 << self.bits) - 1 << (self.bit or 0)

    def decode(self, cells: Cells, places: Indexes) -> Floats:
        """A row for each row of `cells`, and a column for each place. NaN where the bits are no number."""
        low_first = np.arange(self.words)[:: 1 if self.order in ("CDAB", "DCBA") else -1]
        parts = cells[:, places[:, None] + low_first]
        if self.order in ("BADC", "DCBA"):
            parts = parts.byteswap()
        if self.bit is not None:
            return ((parts[..., 0] & self.mask) >> self.bit).astype(np.float64)
        if self.family == "bcd":
            digits = parts >> np.array([0, 4, 8, 12], np.uint16) & 15
            return np.where(digits.max(-1) < 10, (digits * [1, 10, 100, 1000]).sum(-1), np.nan)
        code = {"float": "f", "int": "i"}.get(self.family, "u")
        packed = np.ascontiguousarray(parts, "<u2").view(f"<{code}{2 * self.words}")
        with np.errstate(invalid="ignore"):
            return packed[..., 0].astype(np.float64)


COIL = Decoding("bool")
DECODINGS = (
    *(Decoding(family, 1, order) for family in ("int", "uint") for order in ("ABCD", "BADC")),
    *(
        Decoding(family, words, order)
        for family in ("int", "uint", "float")
        for words in (2, 4)
        for order in ORDERS
    ),
    *(Decoding("uint", bit=bit, bits=8, share=0.01) for bit in (0, 8)),
    Decoding("bcd", share=0.005),
    *(Decoding("bool", bit=bit, bits=1, share=0.3) for bit in range(16)),
    COIL,
)
WORDS = np.array([decoding.words for decoding in DECODINGS])
MASKS = np.array([decoding.mask for decoding in DECODINGS], np.uint16)
SHARES = np.array([decoding.share for decoding in DECODINGS])
IS_FLOAT = np.array([decoding.family == "float" for decoding in DECODINGS])
IS_BOOL = np.array([decoding.family == "bool" for decoding in DECODINGS])
# Decodings that differ at most in their sign have one shape.
SHAPES = np.array(
    [
        DECODINGS.index(d._replace(family="int") if d.family == "uint" and d.bit is None else d)
        for d in DECODINGS
    ]
)
