"""What the file declares belongs to the file, and what it displaces is kept."""

import pytest

from tests.support.modbus_config import holding, point
from tests.support.plant import channel, device, site


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("apply", {"document": {"agent": {"agent_id": "other"}}}),
        ("apply", {"document": {"agent": {"id": None}}}),
        ("apply", {"document": {"templates": {"meter": {}}}}),
        ("apply", {"document": {"channels": [channel("line", port=504)]}}),
        ("apply", {"document": {"channels": [channel("far", device("fixed", holding(0)), port=504)]}}),
        ("create_devices", {"channel_id": "line", "devices": [{"id": "fixed"}]}),
        ("create_points", {"device_id": "fixed", "points": [point("40002", id="new")]}),
        ("delete_points", {"device_id": "fixed", "point_ids": ["p0"]}),
        ("delete", {"channel_ids": ["line"]}),
        ("stop", {"device_id": "fixed"}),
    ],
    ids=str,
)
async def test_a_change_of_the_files_items_is_refused_naming_the_file(faults, name, arguments):
    assert "in the configuration file" in str(await faults(name, **arguments))


async def test_the_agents_settings_belong_to_the_file_key_by_key(plant, apply):
    changed = await apply(agent={"agent_id": "gw1", "heartbeat_interval": "10s", "name": "Hall"})
    assert changed["changes"] == ["~ agent.heartbeat_interval: unset -> 10", "~ agent.name: unset -> Hall"]
    await apply(agent={"name": None})
    agent = plant.gateway.door.agent
    assert (agent.id, agent.heartbeat_interval, agent.name) == ("gw1", 10, "")


@pytest.mark.parametrize(
    ("later", "cause"),
    [
        (site(device("m", holding(5))), "declares it too"),
        (site(), "no template 'meter'"),
        ({}, "its channel line is gone"),
    ],
)
async def test_a_displaced_device_is_reported_and_returns_with_the_old_file(
    plant, config, file, later, cause
):
    await config("create_devices", channel_id="line", devices=[{"id": "m", "template": "meter"}])
    await plant.apply(later)
    await plant.restart()
    status = await plant.result("system.status")
    assert status["status"] == "degraded"
    assert "device m" in status["problems"][0] and cause in status["problems"][0]

    await config("create_channels", channels=[channel("far", port=503)])
    for shown in await config("channels"):
        await config("update_channel", channel_id=shown["id"], channel=shown)
    assert (await config("get"))["set_aside"][0]["definition"] == {"id": "m", "template": "meter"}

    await plant.apply(file)
    assert list(await plant.values("m")) == ["p0", "p1"]
    assert (await plant.result("system.status"))["problems"] == []


async def test_a_channel_whose_wire_the_file_takes_is_set_aside_until_discarded(plant, config, apply):
    await apply(channels=[channel("far", device("pump", []), port=503)])
    await plant.apply(site(port=503, timeout="5s"))
    assert [entry["item"] for entry in (await config("get"))["set_aside"]] == ["channel far", "device pump"]
    assert len((await config("discard"))["changes"]) == 2
    assert (await plant.result("system.status"))["problems"] == []
    assert "channel far is set aside" in (await config("rollback", revision=1))["notes"][0]
