import asyncio
from collections import Counter

import pytest

from fieldhand.actors.scan.metronome import Metronome
from tests.support.modbus_bus import late, now, prompt
from tests.support.modbus_config import holding
from tests.support.plant import START_MS, channel, device, site


def times(plant, unit=1, start=0, port=502):
    """When a unit was asked for the registers from `start`, in seconds since the plant began."""
    asked = (a for a in plant.buses[port].asked_of(unit) if a.pdu[:3] == bytes((3, *start.to_bytes(2))))
    return [round(a.time - plant.started, 2) for a in asked]


async def scan_tasks(plant, device_id):
    return (await plant.result("system.diagnostics", device_id=device_id))["diagnostics"]["scan_tasks"]


async def test_polls_keep_their_grid_however_long_each_takes(plant):
    plant.bus.behaviour = late(0.3)
    await plant.start(site(device("meter", holding(0))))
    await asyncio.sleep(500)
    assert times(plant) == list(range(501))


async def test_each_scan_class_has_its_own_pace(plant):
    points = [*holding(0, scan_class="fast"), *holding(500), *holding(1000, scan_class="slow")]
    await plant.start(site(device("meter", points, interval="2s")))
    await asyncio.sleep(20)
    assert [len(times(plant, start=start)) for start in (0, 500, 1000)] == [203, 11, 3]


async def test_many_devices_poll_in_a_few_phases_well_apart(plant):
    channels = [channel(f"c{n}", device(f"d{n}", holding(0)), port=1000 + n) for n in range(100)]
    await plant.start({"channels": channels})
    await asyncio.sleep(3)
    phases = Counter(times(plant, port=1000 + n)[-1] % 1 for n in range(100))
    assert phases == {0: 34, 0.5: 34, 0.25: 32}


async def test_a_stalled_loop_counts_the_ticks_that_it_missed_and_keeps_the_grid():
    began, phase = now(), Metronome().join(1.0)
    asyncio.get_running_loop().now += 3.5
    await phase.next_tick()
    assert (phase.ticks, phase.next_at - began) == (3, 4)


async def test_l13_a_slow_bus_skips_polls_counts_them_and_builds_no_queue(plant):
    plant.bus.behaviour = late(0.5)
    await plant.start(site(device("meter", holding(0), interval="100ms")))
    await asyncio.sleep(10)
    [task] = await scan_tasks(plant, "meter")
    assert task["polls"] == 20
    assert task["overruns"] >= 80
    assert await plant.values("meter") == {"p0": 0}

    plant.bus.behaviour = prompt
    await asyncio.sleep(1)
    before = len(plant.bus.log)
    await asyncio.sleep(2)
    assert len(plant.bus.log) - before == 20


async def test_u6_a_step_of_the_date_moves_no_poll_and_corrects_early_stamps(plant):
    true_offset, plant.date_offset = plant.date_offset, -plant.started
    await plant.start(site(device("meter", holding(0), interval="10s")))
    assert plant.published[0]["clock_unset"]
    assert (await plant.result("system.status"))["problems"] == ["the system's date is not set"]

    plant.date_offset = true_offset
    point = (await plant.shadow("meter"))["p0"]
    assert (point["quality"], point["timestamp"]) == ("Good", START_MS)
    await asyncio.sleep(10)
    plant.date_offset -= 3600
    await asyncio.sleep(10)
    assert times(plant) == [0, 10, 20]


async def test_an_offline_device_with_a_long_interval_is_soon_tried_again(plant):
    plant.bus.reachable = False
    await plant.start(site(device("meter", holding(4), interval="1h")))
    await asyncio.sleep(25)
    plant.bus.reachable = True
    await asyncio.sleep(20)
    assert await plant.values("meter") == {"p0": 4}
    before = len(plant.bus.log)
    await asyncio.sleep(3000)
    assert len(plant.bus.log) == before


async def test_channels_that_name_one_address_share_one_connection(plant):
    channels = [channel(f"c{n}", device(f"d{n}", holding(n), slave_id=n)) for n in (1, 2)]
    await plant.start({"channels": channels, "scan": {"hosts": 4}})
    assert (await plant.values("d1"), await plant.values("d2")) == ({"p0": 1}, {"p0": 2})
    assert len(plant.bus.opened_at) == 1


@pytest.mark.parametrize("name", ["127.0.0.1:502", "scan:modbus-1", "shadow:meter"])
async def test_values_come_back_after_an_actor_is_killed(plant, name):
    await plant.start(site(device("meter", holding(0))))
    await plant.result("system.restart_actor", name=name)
    plant.unit().cells["holding", 0] = 9
    await asyncio.sleep(1)
    assert await plant.values("meter") == {"p0": 9}


@pytest.mark.parametrize("name", ["publisher", "dispatcher", "ledger", "shadow:meter"])
async def test_a_crash_downstream_moves_no_poll(plant, name):
    await plant.start(site(device("meter", holding(0))))
    for _ in range(10):
        assert await plant.gateway.supervisor.kill([name])
        await asyncio.sleep(0.5)
    assert times(plant) == list(range(6))


async def test_a_flood_of_live_reads_takes_only_spare_time(plant):
    async def pester():
        while now() < plant.started + 10:
            await plant.invoke("read_points", {"device_id": "other", "live": True})

    await plant.start(site(device("meter", holding(0)), device("other", holding(0), 2)))
    await asyncio.gather(*(pester() for _ in range(128)))
    assert times(plant)[:11] == pytest.approx(range(11), abs=0.05)


async def test_a_channel_that_keeps_crashing_is_parked_and_the_agent_is_degraded(plant):
    plant.buses[503].open = None
    good, bad = device("good", holding(0)), device("bad", holding(1))
    await plant.start({"channels": [channel("a", good), channel("b", bad, port=503)]})
    await asyncio.sleep(10)
    status = await plant.result("system.status")
    assert status["status"] == "degraded"
    assert status["problems"][0].startswith("127.0.0.1:503 is parked")
    assert times(plant) == list(range(11))


async def test_a_scan_finds_units_and_names_a_wrong_channel(plant):
    plant.unit(2).silent = plant.unit(4).silent = True
    plant.unit(3).holes = {0}
    await plant.start(site(device("meter", holding(0))))
    found = await plant.invoke("scan_devices", {"channel_id": "line", "network": "1-4"})
    assert [unit["slave_id"] for unit in found["result"]["values"]] == [1, 3]
    wrong = await plant.invoke("scan_devices", {"channel_id": "lime"})
    assert "did you mean 'line'" in wrong["result"]["error"]
