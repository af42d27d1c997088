"""Decodes one read's bytes into a column of values, with one `struct` call for each kind of point."""

import struct
from collections.abc import Sequence
from typing import Any

from fieldhand.protocols.driver import Fault
from fieldhand.protocols.modbus import float32
from fieldhand.protocols.modbus.codec import Column, Layout, codec_for, swap_bytes
from fieldhand.protocols.modbus.points import Item

Decoded = tuple[Column, dict[int, Fault]]
# SunSpec's range. Its "not implemented" value, 0x8000, falls outside.
FACTOR_RANGE = range(-10, 11)
BAD_FACTOR = Fault("scale_factor", "the scale-factor register is not between -10 and 10")


def factor_exponent(register: bytes, layout: Layout) -> int:
    return int.from_bytes(register, "little" if layout.byte_order in ("BADC", "DCBA") else "big", signed=True)


class BitDecoder:
    def __init__(self, items: Sequence[Item], start: int) -> None:
        self.positions = [item.position for item in items]
        self._places = [((item.start - start) // 8, 1 << (item.start - start) % 8) for item in items]

    def decode(self, data: bytes) -> Decoded:
        return [data[byte] & bit != 0 for byte, bit in self._places], {}


class _Lane:
    """Points of one layout and one scale factor that do not overlap."""

    def __init__(self, items: list[Item], start: int, factor_at: int | None) -> None:
        self.layout = items[0].layout
        self.codec = codec = codec_for(self.layout)
        self.positions = [item.position for item in items]
        self.factor_at = factor_at
        ends = [start, *(item.end for item in items)]
        fields = (f"{2 * (item.start - end)}x{codec.code}" for item, end in zip(items, ends, strict=False))
        pattern = codec.endian + "".join(fields)
        self.unpack = struct.Struct(pattern).unpack_from
        self.unpack_bits = struct.Struct(pattern.replace("f", "I")).unpack_from if codec.code == "f" else None


class RegisterDecoder:
    """A scale factor outside the `count` registers from `start` is expected right behind them."""

    def __init__(self, items: Sequence[Item], start: int, count: int, *, factor_behind: bool = False) -> None:
        lanes: dict[tuple[Any, ...], list[list[Item]]] = {}
        for item in sorted(items):
            alike = lanes.setdefault((item.layout, item.factor), [])
            if (lane := next((lane for lane in alike if lane[-1].end <= item.start), None)) is None:
                alike.append(lane := [])
            lane.append(item)
        self._lanes = [
            _Lane(lane, start, factor and 2 * (count if factor_behind else factor.offset - start))
            for (_, factor), alike in lanes.items()
            for lane in alike
        ]
        self._any_swapped = any(lane.codec.swapped for lane in self._lanes)
        self.positions = [position for lane in self._lanes for position in lane.positions]

    def decode(self, data: bytes) -> Decoded:
        """Values in the order of `positions`, and faults by position."""
        swapped = swap_bytes(data) if self._any_swapped else data
        values: Column = []
        faults: dict[int, Fault] = {}
        for lane in self._lanes:
            codec = lane.codec
            if (at := lane.factor_at) is not None:
                if (exponent := factor_exponent(data[at : at + 2], lane.layout)) not in FACTOR_RANGE:
                    values += [None] * len(lane.positions)
                    faults |= dict.fromkeys(lane.positions, BAD_FACTOR)
                    continue
                codec = codec_for(lane.layout, exponent)
            source = swapped if codec.swapped else data
            raws: Sequence[Any] = lane.unpack(source)
            if lane.unpack_bits:
                raws = float32.shortest(raws, lane.unpack_bits(source))
            column = codec.convert(raws)
            if codec.can_fail and None in column:
                for position, raw, value in zip(lane.positions, raws, column, strict=True):
                    if value is None:
                        faults[position] = codec.why_not(raw)
            values += column
        return values, faults
