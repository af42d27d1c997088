import asyncio
from itertools import pairwise

import pytest

from tests.actors.uplink.network import MOMENT, MQTT, NATS, gateway, meter
from tests.support.modbus_config import holding
from tests.support.plant import device

AGENT, BEATS = "$edgeos/discovery/agent", "$edgeos/heartbeat/gw1"
BOTH = [{"id": "mqtt", "url": MQTT}, {"id": "nats", "url": NATS}]


def gaps(messages):
    return {round(later.at - earlier.at) for earlier, later in pairwise(messages)}


@pytest.mark.parametrize(("agent", "interval"), [({}, 30), ({"heartbeat_interval": 10}, 10)])
async def test_heartbeats_keep_their_interval_and_descriptors_come_each_minute(
    plant, edgeos, agent, interval
):
    await plant.start(gateway(agent=agent))
    await asyncio.sleep(190)
    beats = edgeos.heard(BEATS)
    assert [beat.body["sequence"] for beat in beats] == list(range(1, len(beats) + 1))
    assert (gaps(beats), edgeos.bodies(AGENT)[0]["agent"]["heartbeat_interval_sec"]) == ({interval}, interval)
    assert gaps(edgeos.heard(AGENT)) == gaps(edgeos.heard("$edgeos/discovery/capability")) == {60}
    assert edgeos.status() == "online"


async def test_a_longer_heartbeat_is_declared_before_it_is_used(plant, edgeos):
    await plant.start(gateway(agent={"heartbeat_interval": 5}))
    await plant.apply(gateway(agent={"heartbeat_interval": 300}))
    await asyncio.sleep(50)
    assert edgeos.status() == "online"


async def test_a_parked_actor_makes_the_agent_degraded_until_it_is_woken(plant, edgeos):
    await plant.start(gateway())
    while not (await plant.result("system.status"))["problems"]:
        await plant.gateway.supervisor.kill(["shadow:meter"])
        await asyncio.sleep(0.01)
    await asyncio.sleep(4)
    assert edgeos.bodies(AGENT)[-1]["agent"]["status"] == edgeos.bodies(BEATS)[-1]["status"] == "degraded"
    assert edgeos.active_alerts() == ["gw1:parked:shadow:meter"]

    await plant.result("system.restart_actor", name="shadow:meter")
    await asyncio.sleep(4)
    assert (edgeos.bodies(BEATS)[-1]["status"], edgeos.active_alerts()) == ("online", [])
    assert len(edgeos.events("agent.degraded")) == len(edgeos.events("agent.recovered")) == 1


async def test_a_late_edgeos_gets_the_values_that_do_not_change(plant, network):
    await plant.start(gateway())
    edgeos = network.start_edgeos()
    edgeos.query()
    await asyncio.sleep(1.5)
    assert (edgeos.status(), edgeos.device("meter").values) == ("online", {"p0": 0, "p1": 1})


async def test_a_new_devices_values_arrive_although_its_report_had_to_wait(plant, edgeos):
    await plant.start(gateway())
    edgeos.query()
    await asyncio.sleep(MOMENT)
    await plant.apply(gateway(meter(), meter("second", 2)))
    await asyncio.sleep(2)
    assert edgeos.device("second").values == {"p0": 0, "p1": 1}


async def test_a_flood_of_queries_gets_a_bounded_answer(plant, edgeos):
    await plant.start(gateway())
    for _ in range(500):
        edgeos.query()
    await asyncio.sleep(2)
    assert len(edgeos.heard("$edgeos/discovery/response")) == 20
    assert len(edgeos.heard("edgeCore/devices/report")) <= 3
    assert (await plant.result("system.status"))["uplinks"][0]["discarded"] == 480


async def test_the_will_of_an_old_connection_is_put_right(plant, network, edgeos):
    await plant.start(gateway())
    network.hub.connections[0].drop(will_after=15)
    await asyncio.sleep(18)
    assert edgeos.heard("$edgeos/discovery/agent/offline")
    assert (edgeos.status(), list(edgeos.devices["gw1"])) == ("online", ["meter"])


@pytest.mark.parametrize("will_after", [0, 15])
async def test_the_will_of_one_uplink_does_not_take_the_agent_off_the_other(plant, network, will_after):
    edgeos = network.start_edgeos("mqtt", "nats")
    await plant.start(gateway(uplinks=BOTH))
    network.hub.up = False
    network.hub.connections[0].drop(will_after)
    await asyncio.sleep(will_after + 6)
    assert edgeos.heard("$edgeos/discovery/agent/offline")
    assert (edgeos.status(), list(edgeos.devices["gw1"])) == ("online", ["meter"])


async def test_removing_one_uplink_does_not_delete_the_agent_on_the_other(plant, network):
    edgeos = network.start_edgeos("mqtt", "nats")
    await plant.start(gateway(uplinks=BOTH))
    await plant.apply(gateway(uplinks=BOTH[1:]))
    await asyncio.sleep(1)
    assert (edgeos.status(), list(edgeos.devices["gw1"])) == ("online", ["meter"])


async def test_new_uplink_settings_keep_the_agent_and_a_new_id_deletes_the_old_one(plant, edgeos):
    await plant.start(gateway())
    await plant.apply(gateway(permission="read"))
    await asyncio.sleep(1)
    assert [body["reason"] for body in edgeos.bodies("$edgeos/discovery/agent/offline")] == ["reconfigured"]
    assert (edgeos.status(), "modbus_tcp.write_point" in edgeos.capabilities) == ("online", False)

    await plant.apply(gateway(agent={"id": "gw9"}))
    await asyncio.sleep(2)
    assert (edgeos.status(), edgeos.status("gw9")) == (None, "online")
    assert edgeos.device("meter", "gw9").values == {"p0": 0, "p1": 1}


async def test_what_a_broker_finds_too_large_is_split_or_logged(plant, network, edgeos, caplog):
    network.hub.most_bytes = 4000
    await plant.start(gateway(device("wide", holding(*range(100))), streams=["data", "delta"]))
    await asyncio.sleep(5)
    reported = [p["point_id"] for body in edgeos.bodies("edgeCore/points/report") for p in body["points"]]
    assert set(reported) == {f"p{n}" for n in range(100)}
    assert "$edgeos/discovery/capability cannot be sent" in caplog.text
    assert (await plant.result("system.status"))["uplinks"][0]["connects"] == 1


@pytest.mark.parametrize("discovery", [True, False])
async def test_the_sdks_query_brings_no_reports(plant, edgeos, discovery):
    await plant.start(gateway(agent={"discovery_enabled": discovery}))
    await asyncio.sleep(2)
    asked = edgeos.query(answer_only=True)
    await asyncio.sleep(2)
    assert (len(edgeos.answers(asked)), len(edgeos.heard("edgeCore/devices/report"))) == (discovery, 1)
