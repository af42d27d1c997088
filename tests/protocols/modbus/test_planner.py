import random
from itertools import pairwise

import pytest

from fieldhand.protocols.catalog import find_driver
from fieldhand.protocols.modbus.codec import Layout
from fieldhand.protocols.modbus.planner import Limits, plan_blocks
from fieldhand.protocols.modbus.points import Item
from tests.support.modbus_config import checked_device, holding, point


def is_one_read(items, limits):
    used = sorted({at for item in items for at in range(item.start, item.end)})
    longest = max(limits.registers, *(item.end - item.start for item in items))
    return used[-1] - used[0] < longest and all(b - a - 1 <= limits.gap for a, b in pairwise(used))


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [[items[0]], *rest]
        for n in range(len(rest)):
            yield [*rest[:n], [items[0], *rest[n]], *rest[n + 1 :]]


def test_no_plan_has_fewer_reads():
    rng = random.Random(0)
    for _ in range(400):
        limits = Limits(registers=rng.randint(4, 10), gap=rng.choice([0, 1, 3, 125]))
        starts = [rng.randrange(20) for _ in range(rng.randint(1, 6))]
        items = [
            Item("holding", start, start + rng.choice([1, 2, 4]), n, Layout("uint16"), None)
            for n, start in enumerate(starts)
        ]
        blocks = plan_blocks(items, limits)
        assert sorted(item for block in blocks for item in block.items) == sorted(items)
        assert all(is_one_read(block.items, limits) for block in blocks)
        possible = (p for p in partitions(items) if all(is_one_read(part, limits) for part in p))
        assert len(blocks) == min(map(len, possible))


@pytest.mark.parametrize(
    ("protocol", "points", "reads"),
    [
        ("modbus-tcp", holding(0, 124, 125), ["holding:0-124", "holding:125"]),
        ("modbus-tcp", [*holding(0), point("holding:124", "uint32")], ["holding:0", "holding:124-125"]),
        ("modbus-tcp", [*holding(0), point("input:1")], ["holding:0", "input:1"]),
        ("modbus-tcp", [*holding(0), *holding(1, readwrite="W")], ["holding:0"]),
        ("modbus-tcp", holding(0, scale_factor="holding:9"), ["holding:0-9"]),
        ("modbus-tcp", holding(0, scale_factor="input:9"), ["holding:0, between two reads of input:9"]),
        ("modbus-rtu", holding(0, 17, 35), ["holding:0-17", "holding:35"]),
    ],
)
def test_the_plan_is_shown_read_by_read(protocol, points, reads):
    plan = find_driver(protocol).read_plan(checked_device(points, protocol))
    assert plan == [f"every 1s: {read}" for read in reads]
