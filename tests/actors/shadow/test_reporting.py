import asyncio

import pytest

from tests.support.modbus_bus import now
from tests.support.modbus_config import holding
from tests.support.plant import START_MS, device, site


async def published_for(plant, raws):
    """What is published while register 0 takes each value for one poll."""
    plant.take_published()
    for raw in raws:
        plant.unit().cells["holding", 0] = raw
        await asyncio.sleep(1)
    return [message["points"] for message in plant.published]


async def test_a_deadband_counts_from_the_last_published_value_and_spares_the_shadow(plant):
    await plant.start(site(device("meter", holding(0, scale=0.1, deadband=0.3))))
    assert await published_for(plant, [1, 2, 3, 4, 6, 5]) == [{"p0": 0.3}, {"p0": 0.6}]
    assert await plant.values("meter") == {"p0": 0.5}


async def test_a_cycle_point_is_in_every_poll_and_its_neighbour_is_not(plant):
    await plant.start(site(device("meter", [*holding(0), *holding(1, report_mode="cycle")])))
    assert await published_for(plant, [0, 4]) == [{"p1": 1}, {"p0": 4, "p1": 1}]


@pytest.mark.parametrize(("heartbeat", "seconds"), [("3s", [0, 3, 6]), ("1s", range(8)), ("0", [0])])
async def test_the_heartbeat_resends_everything_on_time_though_polls_jitter(plant, heartbeat, seconds):
    await plant.start(site(device("meter", holding(0, 1, deadband=9), heartbeat=heartbeat)))
    for second in range(1, 8):
        await asyncio.sleep(plant.started + second - 0.001 - now())
        asyncio.get_running_loop().now += 0.004 * (second % 2)
    await asyncio.sleep(0.1)
    assert [(m["timestamp"] - START_MS) // 1000 for m in plant.published] == list(seconds)
    assert all(m["is_full_snapshot"] for m in plant.published)


async def test_one_scan_class_of_several_is_no_full_snapshot(plant):
    await plant.start(site(device("meter", [*holding(0), *holding(1, scan_class="slow")])))
    assert [(m["points"], m["is_full_snapshot"]) for m in plant.published] == [
        ({"p0": 0}, False),
        ({"p1": 1}, False),
    ]
