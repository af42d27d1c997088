import asyncio

import pytest

from tests.support.modbus_bus import late, lost
from tests.support.modbus_config import point
from tests.support.plant import device, site

POINTS = [
    point("holding:0", id="limit", readwrite="RW", scale=0.1, min=0, max=100),
    point("holding:1", id="mode", readwrite="RW", enum={"1": "Auto", "2": "Hand"}),
    point("coil:0", "bool", id="run", readwrite="RW"),
    point("holding:2", id="energy"),
    point("holding:3", id="reset", readwrite="W"),
    point("holding:10", "float64", id="gain", readwrite="RW"),
    point("holding:6", "string", id="tag", readwrite="RW", registers=2),
]


@pytest.fixture
async def write(plant):
    await plant.start(site(device("drive", POINTS)))
    return lambda **arguments: plant.invoke("modbus_tcp.write_point", {"device_id": "drive"} | arguments)


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        ("limit", 5.1, 5.1),
        ("limit", " 5.1", 5.1),
        ("limit", 0, 0),
        ("mode", "hand", 2),
        ("run", "on", True),
        ("run", False, False),
        ("gain", 10**25, 1e25),
        ("tag", "007", "007"),
    ],
)
async def test_a_value_is_sent_once_read_back_and_in_the_shadow_at_once(plant, write, name, given, value):
    report = (await write(address=name, value=given))["result"]["values"]
    assert (report["outcome"], report["value"], report["read_back"]["value"]) == ("written", value, value)
    assert (len(plant.bus.writes), (await plant.values("drive"))[name]) == (1, value)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"point_id": "limit", "value": 100.1}, "above the maximum"),
        ({"point_id": "limit", "value": -1}, "below the minimum"),
        ({"point_id": "limit", "value": "nan"}, "not a number"),
        ({"point_id": "limit", "value": "5,1"}, "decimals with a point"),
        ({"point_id": "gain", "value": 10**400}, "not a number"),
        ({"point_id": "reset", "value": 2**64}, "65535"),
        ({"point_id": "mode", "value": 3}, "1 (Auto), 2 (Hand)"),
        ({"point_id": "run", "value": 2}, "true or false"),
        ({"point_id": "tag", "value": 7}, "takes text"),
        ({"point_id": "energy", "value": 1}, "read-only"),
        ({"point_id": "limit", "address": "holding:1", "value": 1}, "different points"),
        ({"value": 1}, "name a point"),
        ({"point_id": "limit"}, "`value`"),
        ({"point_id": "limit", "writes": [{"point_id": "mode", "value": 1}]}, "`writes`"),
    ],
)
async def test_a_wrong_write_says_why_and_sends_nothing(plant, write, arguments, says):
    assert says in (await write(**arguments))["result"]["error"]
    assert plant.bus.writes == []


async def test_a_write_only_point_is_not_read_back(plant, write):
    assert "read_back" not in (await write(point_id="reset", value=9))["result"]["values"]
    assert plant.unit().get("holding", 3) == 9


async def test_a_batch_with_a_failed_entry_is_not_completed(write):
    response = await write(writes=[{"point_id": name, "value": 1} for name in ("limit", "energy", "run")])
    report = response["result"]["values"]
    assert (response["status"], report["outcome"], report["success_count"]) == ("failed", "partly_written", 2)
    assert [entry["success"] for entry in report["results"]] == [True, False, True]


async def test_a_long_batch_of_wrong_names_gets_hints_for_the_first_few_only(write):
    response = await write(writes=[{"point_id": "limt", "value": 1}] * 1000)
    assert sum("did you mean" in entry["error"] for entry in response["result"]["values"]["results"]) == 10


async def test_w4_a_lost_reply_is_unknown_read_back_and_never_resent(plant, write):
    plant.bus.script.append(lost)
    response = await write(point_id="mode", value=2)
    report = response["result"]["values"]
    assert (response["status"], report["outcome"], report["read_back"]["value"]) == ("timeout", "unknown", 2)
    await asyncio.sleep(30)
    assert len(plant.bus.writes) == 1


async def test_a_write_whose_channel_crashes_under_it_is_unknown(plant, write):
    plant.bus.script.append(late(0.5))
    writing = asyncio.create_task(write(point_id="mode", value=2))
    await asyncio.sleep(0.1)
    await plant.result("system.restart_actor", name="127.0.0.1:502")
    assert (await writing)["result"]["values"]["outcome"] == "unknown"
    await asyncio.sleep(30)
    assert len(plant.bus.writes) == 1


async def test_a_write_whose_deadline_passes_before_its_turn_is_discarded(plant, write):
    plant.bus.script.append(late(0.9))
    await asyncio.sleep(0.8)
    arguments = {"device_id": "drive", "point_id": "mode", "value": 2}
    await plant.invoke("write_points", arguments, invoke_id="w", options={"timeout_sec": 0.2})
    await asyncio.sleep(5)
    response = await plant.status("w")
    assert (response["status"], response["result"]["values"]["outcome"]) == ("timeout", "not_written")
    assert plant.bus.writes == []
