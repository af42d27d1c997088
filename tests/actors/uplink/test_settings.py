"""Each of the agent's settings does what it says."""

import asyncio

import pytest

from tests.actors.uplink.network import MOMENT, MQTT, NATS, gateway, meter, reply
from tests.support.edgeos import mirror
from tests.support.modbus_bus import late, now
from tests.support.modbus_config import holding
from tests.support.plant import device

LIVE = {"device_id": "meter", "live": True}


async def test_kind_version_and_name_are_announced(plant, edgeos):
    await plant.start(gateway(agent={"agent_kind": "service", "agent_version": "3.10", "name": "锅炉房"}))
    agent = edgeos.bodies("$edgeos/discovery/agent")[0]["agent"]
    assert (agent["kind"], agent["version"], agent["metadata"]["node_name"]) == ("service", "3.10", "锅炉房")


async def test_transport_keeps_the_other_uplinks_to_v1(plant, network):
    uplinks = [{"id": "a", "url": MQTT}, {"id": "b", "url": NATS}]
    await plant.start(gateway(agent={"transport": "nats"}, uplinks=uplinks))
    planes = {name: {topic.split("/")[0] for topic, _ in hub.log} for name, hub in network.hubs.items()}
    assert planes == {"mqtt": {"edgeCore"}, "nats": {"edgeCore", "$edgeos"}}


async def test_without_discovery_the_agent_is_silent_and_can_still_be_invoked(plant, edgeos):
    await plant.start(gateway(agent={"discovery_enabled": False}))
    edgeos.query()
    assert (await reply(edgeos, edgeos.invoke_regardless("system.diagnostics")))["status"] == "completed"
    await plant.stop()
    assert edgeos.heard("$edgeos/discovery/#") == edgeos.heard("$edgeos/heartbeat/#") == []


async def test_without_discovery_a_late_edgeos_still_gets_the_reports(plant, network):
    await plant.start(gateway(agent={"discovery_enabled": False}))
    edgeos = network.start_edgeos()
    edgeos.query()
    await asyncio.sleep(MOMENT)
    assert list(edgeos.devices["gw1"]) == ["meter"]


@pytest.mark.parametrize("automatic", [True, False])
async def test_capability_auto_register_announces_a_new_protocol(plant, edgeos, automatic):
    document = gateway(agent={"capability_auto_register": automatic})
    await plant.start(document | {"channels": []})
    assert "modbus_tcp.read_point" not in edgeos.capabilities
    await plant.apply(document)
    await asyncio.sleep(MOMENT)
    assert ("modbus_tcp.read_point" in edgeos.capabilities) == automatic


async def test_without_event_auto_publish_device_events_stay_in_the_history(plant, edgeos):
    await plant.start(gateway(agent={"event_auto_publish": False}))
    assert (await plant.result("events.history", device_id="meter"))["count"] == 3
    await asyncio.sleep(MOMENT)
    assert [event["event_type"] for event in edgeos.events()] == ["capability.invoked"]


async def test_shadow_delta_publish_begins_with_a_full_state(plant, edgeos):
    await plant.start(gateway(agent={"shadow_delta_publish": False}, streams=["delta"]))
    await asyncio.sleep(2)
    assert edgeos.heard("$edgeos/state/#") == []
    await plant.apply(gateway(streams=["delta"]))
    plant.unit().cells["holding", 0] = 7
    await asyncio.sleep(2)
    assert mirror(edgeos) == {"meter": ("online", {"p0": (7, "Good"), "p1": (1, "Good")})}


@pytest.mark.parametrize(("agent", "limit"), [({}, 5), ({"invoke_default_timeout": 2}, 2)])
async def test_invoke_default_timeout_is_announced_and_kept(plant, edgeos, agent, limit):
    document = gateway(meter(interval="1h"), agent=agent)
    document["channels"][0]["config"]["timeout"] = "20s"
    await plant.start(document)
    plant.bus.behaviour, began = late(10), now()
    assert (await plant.invoke("read_points", LIVE))["status"] == "timeout"
    assert round(now() - began) == edgeos.capabilities["modbus_tcp.read_point"]["timeout_sec"] == limit


@pytest.mark.parametrize(("retries", "status"), [(0, "failed"), (1, "completed")])
async def test_invoke_default_retry_repeats_a_failed_read(plant, edgeos, retries, status):
    await plant.start(gateway(meter(interval="1h"), agent={"invoke_default_retry": retries}))
    plant.bus.script.append(lambda asked: [(0.01, asked.frame(b"\x83\x04"))])
    assert (await reply(edgeos, edgeos.invoke("modbus_tcp.read_point", LIVE)))["status"] == status


@pytest.mark.parametrize(("locked", "order"), [(True, [1, 1, 2, 2]), (False, [1, 2, 1, 2])])
async def test_resource_lock_enabled_keeps_two_batches_apart(plant, edgeos, locked, order):
    writable = device("meter", holding(0, 9, readwrite="RW"))
    await plant.start(gateway(writable, agent={"resource_lock_enabled": locked}))
    for value in (1, 2):
        writes = [{"point_id": point_id, "value": value} for point_id in ("p0", "p1")]
        edgeos.invoke("modbus_tcp.write_point", {"device_id": "meter", "writes": writes})
        await asyncio.sleep(0.005)
    await asyncio.sleep(1)
    assert [int(write[-2:]) for write in plant.bus.writes] == order
