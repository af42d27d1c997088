import asyncio
import random
from collections import Counter, defaultdict
from itertools import pairwise

import pytest

from fieldhand.actors.uplink import event_log
from tests.actors.uplink.network import MOMENT, gateway, meter
from tests.support.modbus_config import holding
from tests.support.plant import device


def changes_by_point(edgeos):
    """Each value in the data stream that differs from the one before."""
    found = defaultdict(list)
    for body in edgeos.bodies("edgeCore/data/+/+"):
        for point_id, value in body["points"].items():
            if found[body["device_id"], point_id][-1:] != [value]:
                found[body["device_id"], point_id].append(value)
    return found


@pytest.mark.parametrize("seed", range(6))
async def test_the_budget_is_held_and_every_change_is_told_or_counted(plant, edgeos, seed):
    chance = random.Random(seed)
    budget, sizes = chance.choice([3, 20, 200]), [chance.randint(1, 40) for _ in range(3)]
    devices = [
        device(f"d{n}", holding(*range(size)), n + 1, interval="200ms") for n, size in enumerate(sizes)
    ]
    await plant.start(gateway(*devices, agent={"event_budget": budget}))
    invokes = 0
    for _ in range(60):
        for n, size in enumerate(sizes):
            for at in chance.sample(range(size), chance.randint(0, size)):
                plant.unit(n + 1).cells["holding", at] = chance.randrange(3)
        invokes += bool(await plant.result("system.diagnostics"))
        await asyncio.sleep(chance.choice([0.05, 0.2, 0.5]))
    await asyncio.sleep(sum(sizes) / budget + 2)

    times = [m.at for m in edgeos.heard("$edgeos/event/gw1") if m.body.get("point_id")]
    # A second's worth may come at once. The margin is for the way to EdgeOS.
    ahead = [number - budget * at for number, at in enumerate(times)]
    assert all(ahead[n] - min(ahead[: n + 1]) <= 1.05 * budget for n in range(len(ahead)))
    assert len(edgeos.events("capability.invoked")) == invokes

    changes, told = changes_by_point(edgeos), defaultdict(list)
    for event in edgeos.events(".changed"):
        told[event["device_id"], event["point_id"]].append(event)
    assert {key: events[-1]["value"] for key, events in told.items()} == {
        k: v[-1] for k, v in changes.items()
    }
    for events in told.values():
        assert "previous_value" not in events[0]
        assert all(a["value"] == b["previous_value"] != b["value"] for a, b in pairwise(events))
    merged = (await plant.result("system.status"))["events"]["merged"]
    assert merged == sum(map(len, changes.values())) - len(times)


async def test_a_noisy_device_starves_neither_a_quiet_one_nor_its_own_last_point(plant, edgeos):
    noisy = device("noisy", holding(*range(40)), interval="100ms")
    await plant.start(gateway(noisy, meter("quiet", 2), agent={"event_budget": 10}))
    for tick in range(100):
        plant.unit().store(0, (1000 + tick).to_bytes(2) * 40)
        if tick == 50:
            plant.unit(2).cells["holding", 0] = 77
        if tick == 65:
            assert [e for e in edgeos.events(".changed") if e["device_id"] == "quiet"][-1]["value"] == 77
        await asyncio.sleep(0.1)
    turns = Counter(e["point_id"] for e in edgeos.events(".changed") if e["device_id"] == "noisy")
    assert len(turns) == 40
    assert max(turns.values()) <= 3  # the budget allows each point under three turns


async def test_a_change_within_its_deadband_or_a_repeat_is_no_event(plant, edgeos):
    points = [*holding(0, deadband=5), *holding(1, report_mode="cycle")]
    await plant.start(gateway(device("meter", points)))
    for value in (3, 9):
        plant.unit().cells["holding", 0] = value
        await asyncio.sleep(2)
    found = [(e["point_id"], e["value"], e.get("previous_value")) for e in edgeos.events(".changed")]
    assert found == [("p0", 0, None), ("p1", 1, None), ("p0", 9, 0)]


async def test_a_point_that_goes_bad_is_told_without_a_value(plant, edgeos):
    await plant.start(gateway(device("meter", holding(5))))
    plant.unit().refuses = 4
    await asyncio.sleep(3)
    event = edgeos.events(".changed")[-1]
    assert (event.get("value"), event["previous_value"], event["metadata"]["quality"]) == (None, 5, "Bad")


async def test_point_changes_do_not_push_other_events_out_of_the_history(plant, network):
    await plant.start(gateway(device("wide", holding(*range(1200))), agent={"event_budget": 5000}))
    await asyncio.sleep(MOMENT)
    events = (await plant.result("events.history", limit=3000))["events"]
    assert (len(events), events[0]["point_id"], events[-1]["event_type"]) == (1001, "p1199", "device.online")


async def test_a_slow_follower_loses_the_oldest_and_is_told_how_many(plant, monkeypatch):
    monkeypatch.setattr(event_log, "MOST_UNREAD", 3)
    await plant.start(gateway() | {"uplinks": []})
    with plant.gateway.events.follow() as follower:
        for number in range(10):
            await plant.invoke("system.actors", invoke_id=str(number))
        await asyncio.sleep(MOMENT)
        lost, events = await follower.take()
    assert (lost, [event.metadata["invoke_id"] for event in events]) == (7, ["7", "8", "9"])
