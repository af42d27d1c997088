import asyncio

import pytest

from tests.support.modbus_bus import now
from tests.support.modbus_config import holding, point
from tests.support.plant import device, site

POINTS = [
    point("40011", id="limit", name="Power limit"),
    point("holding:1", id="a", name="Twin"),
    point("holding:2", id="b", name="Twin"),
    point("holding:3", id="reset", readwrite="W"),
]


@pytest.fixture
async def read(plant):
    await plant.start(site(device("meter", POINTS, name="Main meter", aliases=["Feeder 2"])))
    return lambda **arguments: plant.invoke("modbus_tcp.read_point", {"device_id": "meter"} | arguments)


def found(response, *fields):
    return [tuple(entry[field] for field in fields) for entry in response["result"]["values"]["values"]]


@pytest.mark.parametrize("name", ["limit", "holding:10", "holding:0xA", "40011", 400011, "POWER LIMIT"])
async def test_a_point_is_found_by_id_address_or_name_and_the_callers_words_are_echoed(read, name):
    assert found(await read(address=name), "point_id", "address", "value") == [("limit", str(name), 10)]


@pytest.mark.parametrize("name", ["METER", "main meter", "feeder 2"])
async def test_a_device_is_found_by_name_or_alias(read, name):
    assert (await read(device_id=name))["result"]["values"]["device_id"] == "meter"


@pytest.mark.parametrize(
    ("name", "says"), [("limt", "did you mean 'limit'"), ("twin", "ids a, b"), ("reset", "write-only")]
)
async def test_a_point_that_cannot_be_read_is_the_callers_mistake(read, name, says):
    result = (await read(point_id=name))["result"]
    assert says in result["error"]
    assert result["bad_request"]


async def test_with_no_point_named_all_that_are_readable_are_read(read):
    assert found(await read(), "point_id") == [("limit",), ("a",), ("b",)]


async def test_a_fresh_shadow_answers_and_live_asks_the_device_and_updates_the_shadow(plant, read):
    plant.unit().cells["holding", 1] = 8
    assert found(await read(point_id="a"), "value", "source") == [(1, "shadow")]
    assert found(await read(point_id="a", live=True, prefer_shadow=True), "value") == [(1,)]
    assert found(await read(point_id="a", live=True), "value", "source") == [(8, "driver")]
    assert found(await read(point_ids=["a", "a"]), "value", "source") == [(8, "shadow")] * 2
    assert (plant.gateway.reading.shadow_hits, plant.gateway.reading.shadow_misses) == (3, 0)


async def test_reading_an_offline_device_fails_and_shows_no_old_value(plant, read):
    plant.unit().silent = True
    await asyncio.sleep(5)
    response = await read(point_id="a")
    assert (response["status"], found(response, "value", "quality")) == ("failed", [(None, "Bad")])


async def test_a_live_read_ends_at_its_deadline(plant, read):
    plant.unit().silent, began = True, now()
    response = await plant.invoke(
        "read_points", {"device_id": "meter", "live": True}, options={"timeout_sec": 0.3}
    )
    assert (response["status"], now() - began) == ("timeout", pytest.approx(0.3))


async def test_the_list_has_definitions_values_and_rfc_3339_times(plant):
    await plant.start(site(device("meter", holding(7, unit="V", scale=0.5))))
    [listed] = (await plant.result("modbus_tcp.list_points", device_id="meter"))["points"]
    expected = {"id": "p0", "value": 3.5, "unit": "V", "slave_id": 1, "timestamp": "2027-01-15T08:00:00.000Z"}
    assert listed.items() >= expected.items()
