import asyncio
import json

import pytest

from fieldhand.config.errors import ConfigError
from fieldhand.config.loading import build
from fieldhand.protocols.catalog import find_driver

POINTS = [
    {"id": "speed", "address": "DB1.DBD0", "datatype": "float32", "readwrite": "RW"},
    {"id": "hours", "address": "DB1.DBD4", "datatype": "uint32", "scan_class": "slow"},
]


def site(protocol="placeholder:s7"):
    devices = [{"id": "press", "points": POINTS}, {"id": "empty"}]
    return {"channels": [{"id": "hall", "protocol": protocol, "devices": devices}]}


async def devices(plant):
    found = (await plant.result("system.diagnostics"))["diagnostics"]
    assert found["channels"][0]["protocol"] == "s7"
    return {device["device_id"]: (device["state"], device.get("reason")) for device in found["devices"]}


async def test_a_placeholder_is_offline_and_says_why_to_every_caller(plant):
    await plant.start(site())
    why = "this is a placeholder: there is no driver for s7"
    assert await devices(plant) == {"press": ("offline", why), "empty": ("offline", why)}
    assert {entry["reason"] for entry in (await plant.shadow("press")).values()} == {f"offline: {why}"}
    read = await plant.invoke("read_points", {"device_id": "press"})
    write = await plant.invoke("write_points", {"device_id": "press", "point_id": "speed", "value": 1})
    assert why in read["result"]["error"] and why in write["result"]["error"]
    assert write["result"]["values"]["outcome"] == "not_written"


async def test_it_has_no_scan_host_and_no_capability_and_is_published_once(plant):
    await plant.start(site())
    assert "scan:" not in json.dumps(await plant.result("system.actors"))
    for capability in ("s7.read_point", "placeholder:s7.read_point"):
        assert (await plant.invoke(capability, {"device_id": "press"}))["status"] == "rejected"
    plant.take_published()
    await asyncio.sleep(200)
    assert plant.published == []


async def test_a_restarted_shadow_learns_it_again(plant):
    await plant.start(site())
    await plant.result("system.restart_actor", name="shadow:press")
    await asyncio.sleep(31)
    assert (await devices(plant))["press"][0] == "offline"


@pytest.mark.parametrize("protocol", ["s7x", "modbus-tpc", "placeholder", "placeholder:"])
def test_a_mistyped_protocol_is_still_an_error(protocol):
    with pytest.raises(ConfigError, match=r"channels\[0\].protocol"):
        build(site(protocol), find_driver)
