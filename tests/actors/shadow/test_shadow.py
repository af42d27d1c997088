import asyncio

from fieldhand.actors.shadow import shadows
from fieldhand.actors.shadow.shadow import Shadow
from tests.support.modbus_bus import late
from tests.support.modbus_config import holding, point
from tests.support.plant import START_MS, device, site


async def link_state(plant):
    [found] = (await plant.result("system.diagnostics"))["diagnostics"]["devices"]
    return found["state"]


async def test_a_polled_value_reaches_the_shadow_and_the_data_stream(plant):
    await plant.start(site(device("meter", holding(0, 1))))
    plant.unit().cells["holding", 0] = 7
    await asyncio.sleep(1)
    assert await plant.values("meter") == {"p0": 7, "p1": 1}
    assert [(m["timestamp"] - START_MS, m["points"]) for m in plant.published] == [
        (0, {"p0": 0, "p1": 1}),
        (1000, {"p0": 7}),
    ]


async def test_an_unchanged_poll_moves_the_time_and_keeps_the_previous_value(plant):
    await plant.start(site(device("pump", holding(1, enum={"1": "off", "2": "on"}))))
    plant.unit().cells["holding", 1] = 2
    await asyncio.sleep(3)
    assert (await plant.shadow("pump"))["p0"] == {
        "point_id": "p0",
        "address": "holding:1",
        "value": 2,
        "label": "on",
        "previous_value": 1,
        "quality": "Good",
        "timestamp": START_MS + 3000,
        "source": "shadow",
    }


async def test_v7_a_nan_is_null_and_bad_and_the_batch_survives(plant):
    plant.unit().store(0, bytes.fromhex("7fc00000"))
    await plant.start(site(device("meter", [point("holding:0", "float32"), *holding(2)])))
    [message] = plant.published
    assert (message["points"], message["quality"]) == ({"p0": None, "p1": 2}, "Bad")
    nan, other = (await plant.result("read_points", device_id="meter"))["values"]
    assert (nan["value"], nan["quality"], other["quality"]) == (None, "Bad", "Good")
    assert nan["reason"].startswith("invalid")


async def test_v10_going_offline_is_published_once_despite_the_deadband_and_keeps_the_sample_time(plant):
    await plant.start(site(device("meter", holding(5, deadband=100), heartbeat="2s")))
    plant.unit().silent = True
    await asyncio.sleep(30)
    found = (await plant.shadow("meter"))["p0"]
    assert (found["value"], found["previous_value"], found["timestamp"]) == (None, 5, START_MS)
    assert (found["quality"], await link_state(plant)) == ("Bad", "offline")
    assert [(m["points"], m["quality"]) for m in plant.take_published()] == [
        ({"p0": 5}, "Good"),
        ({"p0": None}, "Bad"),
    ]

    plant.unit().silent = False
    await asyncio.sleep(5)
    assert (plant.published[0]["points"], await link_state(plant)) == ({"p0": 5}, "online")


async def test_slow_points_go_bad_with_their_device_and_come_back_with_it(plant):
    await plant.start(site(device("meter", [*holding(1, scan_class="fast"), *holding(2)], interval="1h")))
    plant.unit().silent = True
    await asyncio.sleep(5)
    assert {found["quality"] for found in (await plant.shadow("meter")).values()} == {"Bad"}
    plant.unit().silent = False
    await asyncio.sleep(5)
    assert await plant.values("meter") == {"p0": 1, "p1": 2}


async def test_values_go_stale_by_the_shadows_own_clock(plant):
    await plant.start(site(device("meter", holding(5))))
    await plant.gateway.system.scanners.stop()
    await asyncio.sleep(3.7)
    assert len(plant.published) == 1
    await asyncio.sleep(0.1)
    assert (plant.published[1]["points"], plant.published[1]["quality"]) == ({"p0": None}, "Uncertain")
    found = (await plant.shadow("meter"))["p0"]
    assert found["reason"].startswith("stale")
    assert (found["timestamp"], await link_state(plant)) == (START_MS, "unknown")


async def test_a_backlog_of_samples_is_counted_and_does_not_stop_the_watch_on_age(plant, monkeypatch):
    monkeypatch.setattr(shadows, "SAMPLE_BACKLOG_BYTES", 1)
    receive, busy = Shadow.receive, [0, 10]

    async def stalling(shadow, message):
        await asyncio.sleep(busy.pop(0) if busy else 0)
        return await receive(shadow, message)

    monkeypatch.setattr(Shadow, "receive", stalling)
    await plant.start(site(device("meter", holding(5))))
    await asyncio.sleep(12)
    [found] = (await plant.result("system.diagnostics"))["diagnostics"]["devices"]
    assert found["lost_samples"] >= 8
    await plant.gateway.system.scanners.stop()
    await asyncio.sleep(5)
    assert plant.published[-1]["points"] == {"p0": None}


async def test_stale_after_sets_the_limit(plant):
    await plant.start(site(device("meter", holding(5), stale_after="1500ms")))
    await plant.gateway.system.scanners.stop()
    await asyncio.sleep(1.3)
    assert await plant.values("meter") == {"p0": None}


async def test_a_poll_that_began_before_a_write_does_not_undo_it(plant):
    await plant.start(site(device("meter", holding(0, 500, 1000, readwrite="RW"))))
    plant.bus.behaviour = late(0.2)
    await asyncio.sleep(0.8)
    await plant.result("write_points", device_id="meter", point_id="p0", value=9)
    await asyncio.sleep(0.6)
    assert (await plant.values("meter"))["p0"] == 9
    assert [m["points"] for m in plant.published[1:]] == [{"p0": 9}]


async def test_a_value_from_before_a_write_is_not_good_if_it_cannot_be_read_back(plant):
    await plant.start(site(device("meter", holding(0, readwrite="RW"), interval="1h")))
    plant.bus.behaviour = late(0.4)
    arguments = {"device_id": "meter", "point_id": "p0", "value": 9}
    response = await plant.invoke("write_points", arguments, options={"timeout_sec": 0.5})
    assert response["status"] == "completed"
    assert (await plant.shadow("meter"))["p0"]["quality"] == "Uncertain"
    assert (await plant.result("read_points", device_id="meter"))["values"][0]["value"] == 9
