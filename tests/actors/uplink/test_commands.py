import asyncio

import pytest

from tests.actors.uplink.network import MOMENT, gateway, meter, reply

HOUR = 3600


def write(edgeos, age, **options):
    arguments = {"device_id": "meter", "point_id": "p1", "value": 9}
    stamp = round(1000 * (edgeos.clock() - age))
    return edgeos.invoke_regardless("modbus_tcp.write_point", arguments, timestamp=stamp, **options)


@pytest.mark.parametrize(
    ("settings", "age", "runs"),
    [
        ({}, 29, True),
        ({}, 31, False),
        ({"max_command_age": 5}, 6, False),
        ({"max_command_age": 0}, HOUR, True),
    ],
)
async def test_w5_a_write_expires(plant, edgeos, settings, age, runs):
    await plant.start(gateway(**settings))
    response = await reply(edgeos, write(edgeos, age))
    assert (response["status"], bool(plant.bus.writes)) == ("completed" if runs else "rejected", runs)


async def test_w5_an_old_read_is_still_answered(plant, edgeos):
    await plant.start(gateway())
    response = await reply(edgeos, edgeos.invoke_regardless("system.diagnostics", timestamp=1))
    assert response["status"] == "completed"


@pytest.mark.parametrize("behind", [HOUR, -HOUR])
async def test_w5_a_senders_wrong_clock_is_learned_and_its_late_writes_still_expire(plant, edgeos, behind):
    await plant.start(gateway())
    for _ in range(2):
        edgeos.send("$edgeos/discovery/query", {}, timestamp=round(1000 * (edgeos.clock() - behind)))
        await asyncio.sleep(30)
    found = [(await reply(edgeos, write(edgeos, behind + delay)))["status"] for delay in (0, 60, 0)]
    assert found == ["completed", "rejected", "completed"]


async def test_w5_a_released_backlog_does_not_pass_for_a_wrong_clock(plant, edgeos):
    await plant.start(gateway())
    for age in range(600, 40, -1):
        write(edgeos, age)
        await asyncio.sleep(0.05)
    assert (len(edgeos.replies), plant.bus.writes) == (560, [])


async def test_w5_a_retained_or_expired_v1_write_is_refused(plant, edgeos):
    topic, body = "edgeCore/cmd/gw1/meter/write", {"point_id": "p1", "value": 9}
    edgeos.send(topic, body, retain=True)
    await asyncio.sleep(MOMENT)
    await plant.start(gateway(v1_command_enabled=True))
    edgeos.send(topic, body, timestamp=round(1000 * (edgeos.clock() - 60)))
    await asyncio.sleep(MOMENT)
    retained, expired = (body["message"] for body in edgeos.bodies("edgeCore/cmd/responses/#"))
    assert ("retained" in retained, "expired" in expired, plant.bus.writes) == (True, True, [])


async def test_the_retired_planes_are_off_unless_asked_for(plant, edgeos):
    await plant.start(gateway())
    edgeos.v1_write("meter", point_id="p1", value=9)
    await asyncio.sleep(40)
    assert (edgeos.heard("edgeCore/nodes/#"), plant.bus.writes) == ([], [])


async def test_the_node_plane_beats_and_unregisters(plant, edgeos):
    await plant.start(gateway(v1_command_enabled=True))
    await asyncio.sleep(61)
    beats = edgeos.bodies("edgeCore/nodes/gw1/heartbeat")
    assert [(beat["sequence"], beat["uptime_seconds"]) for beat in beats] == [(1, 0), (2, 30), (3, 60)]
    assert list(edgeos.nodes) == ["gw1"]
    await plant.stop()
    assert edgeos.nodes == {}


@pytest.mark.parametrize("level", ["hall/1.a", "hall_1_a"])
async def test_a_v1_write_may_name_its_device_only_in_the_topic(plant, edgeos, level):
    await plant.start(gateway(meter("hall/1.a"), v1_command_enabled=True))
    request = edgeos.v1_write(level, points={"p1": 9})
    await asyncio.sleep(MOMENT)
    assert (edgeos.v1_response(request)["success"], plant.unit().get("holding", 1)) == (True, 9)


async def test_a_node_called_responses_does_not_answer_its_own_responses(plant, network, edgeos):
    await plant.start(gateway(agent={"id": "responses"}, v1_command_enabled=True))
    network.hub.subscriptions[:] = network.hub.subscriptions[len(edgeos.subscriptions) :]
    edgeos.send("edgeCore/cmd/responses/write/write", {"point_id": "p1", "value": 9})
    await asyncio.sleep(1)
    assert len([topic for topic, _ in network.hub.log if "/cmd/" in topic]) == 2
