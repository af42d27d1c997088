import asyncio
import json

import pytest

from fieldhand.protocols.ean.broker import BrokerError
from tests.actors.uplink.network import MOMENT, MQTT, NATS, HubConnection, gateway, reply
from tests.support.modbus_bus import now
from tests.support.plant import OPERATOR, VIEWER

WRITE = {"device_id": "meter", "point_id": "p1", "value": 9}


@pytest.fixture
async def neighbour(plant, network):
    await plant.start(gateway())
    neighbour = await network.start_neighbour()
    await asyncio.sleep(3)
    return neighbour


async def statuses(plant):
    return {agent["id"]: agent["status"] for agent in (await plant.result("network.agents"))["agents"]}


def announce(edgeos, agent_id, retain=False, **capability):
    """As the Go gateway does."""
    agent = {"id": agent_id, "kind": "device", "version": "2.0.0", "status": "online", "transport": "mqtt"}
    agent["heartbeat_interval_sec"] = 60
    offer = {"id": "s7.write_point", "agent_id": agent_id, "description": "", "category": "device"}
    offer |= {"input_schema": {}, "output_schema": {}, "timeout_sec": 5, "permission": "write", **capability}
    for name, body in (("agent", {"agent": agent}), ("capability", {"capabilities": [offer]})):
        edgeos.send(f"$edgeos/discovery/{name}", body, retain=retain, source=agent_id, message_type=name)


async def test_two_gateways_see_each_other_until_one_says_goodbye(plant, neighbour):
    assert (await statuses(plant), await statuses(neighbour)) == ({"gw2": "online"}, {"gw1": "online"})
    offers = (await plant.result("network.capabilities", agent_id="gw2"))["capabilities"]
    assert "modbus_tcp.write_point" in {offer["id"] for offer in offers}
    await neighbour.stop()
    await asyncio.sleep(MOMENT)
    assert await statuses(plant) == {}


async def test_a_neighbours_goodbye_does_not_leave_edgeos_without_our_capabilities(edgeos, neighbour):
    await neighbour.stop()
    await asyncio.sleep(3)
    assert edgeos.capabilities["modbus_tcp.read_point"]["agent_id"] == "gw1"


async def test_a_write_to_another_agent_needs_rights_runs_once_and_is_audited(plant, network, neighbour):
    def write(caller, invoke_id):
        return plant.invoke("modbus_tcp.write_point", WRITE, target="gw2", caller=caller, invoke_id=invoke_id)

    assert (await write(VIEWER, "refused"))["result"]["error_code"] == "E006"
    responses = [
        *await asyncio.gather(write(OPERATOR, "w"), write(OPERATOR, "w")),
        await write(OPERATOR, "w"),
    ]
    assert [response["result"]["values"]["value"] for response in responses] == [9, 9, 9]
    assert (len(plant.buses[503].writes), plant.bus.writes) == (1, [])
    assert len([topic for topic, _ in network.hub.log if topic == "$edgeos/invoke/gw2"]) == 1
    ours, theirs = [(await side.result("system.audit"))["records"][0] for side in (plant, neighbour)]
    assert (ours["caller"], ours["capability"]) == ("operator", "gw2/modbus_tcp.write_point")
    assert (theirs["caller"], theirs["invoke_id"]) == ("uplink:edgeos (gw1)", "w")


async def test_another_agents_answer_comes_back_as_it_was_given(plant, neighbour):
    for arguments in ({"device_id": "nobody"}, {"device_id": "meter", "point_id": "nothing"}):
        ours = (await plant.invoke("read_points", arguments, target="gw2"))["result"]
        theirs = (await neighbour.invoke("read_points", arguments))["result"]
        assert ours | {"timestamp": 0} == theirs | {"timestamp": 0}
    assert (await plant.invoke("nothing", target="gw2"))["result"]["error_code"] == "E009"
    assert (await plant.invoke("read_points", target="gw3"))["result"]["error_code"] == "E010"


async def test_what_came_over_the_network_is_not_passed_on(plant, edgeos, neighbour):
    request = {"invoke_id": "c", "target": "gw2", "capability": "modbus_tcp.write_point", "arguments": WRITE}
    edgeos.send("$edgeos/invoke/gw1", request)
    assert ((await reply(edgeos, "c"))["result"]["error_code"], plant.buses[503].writes) == ("E010", [])


async def test_a_write_with_no_final_reply_times_out_as_unknown(plant, edgeos):
    await plant.start(gateway())
    announce(edgeos, "go")
    await asyncio.sleep(MOMENT)
    began, call = (
        now(),
        asyncio.create_task(plant.invoke("s7.write_point", WRITE, target="go", invoke_id="w")),
    )
    await asyncio.sleep(1)
    edgeos.send("$edgeos/reply/gw1", {"invoke_id": "w", "status": "running"}, source="go")
    edgeos.send("$edgeos/reply/gw1", {"invoke_id": "w", "status": "completed"}, source="another")
    not_text = b'{"invoke_id": "w", "status": "completed", "result": {"values": "\xff"}}'
    edgeos.links[0].publish("$edgeos/reply/gw1", b'{"header": {"source": "go"}, "body": %s}' % not_text)
    response = await call
    assert (response["status"], response["result"]["values"]) == ("timeout", {"outcome": "unknown"})
    assert round(now() - began) == 6


async def test_a_write_whose_sending_fails_is_unknown_and_tries_no_other_uplink(plant, network, monkeypatch):
    publish, sent = HubConnection.publish, []

    async def hang_up_after_an_invoke(connection, message):
        await publish(connection, message)
        if message.topic == "$edgeos/invoke/go":
            sent.append(message)
            raise BrokerError("closed before it was acknowledged")

    monkeypatch.setattr(HubConnection, "publish", hang_up_after_an_invoke)
    await plant.start(gateway(uplinks=[{"id": "mqtt", "url": MQTT}, {"id": "nats", "url": NATS}]))
    for transport in ("mqtt", "nats"):
        announce(network.start_edgeos(transport), "go")
    await asyncio.sleep(MOMENT)
    response = await plant.invoke("s7.write_point", WRITE, target="go")
    assert [message.qos for message in sent] == [0]
    assert (response["status"], response["result"]["values"]) == ("timeout", {"outcome": "unknown"})


@pytest.mark.parametrize(("agent", "silence"), [({}, 180), ({"offline_timeout": 20}, 20)])
async def test_a_silent_agent_is_offline_and_is_not_called(plant, edgeos, agent, silence):
    await plant.start(gateway(agent=agent))
    announce(edgeos, "go")
    await asyncio.sleep(silence - 1)
    assert await statuses(plant) == {"go": "online"}
    await asyncio.sleep(2)
    assert await statuses(plant) == {"go": "offline"}
    assert (await plant.invoke("s7.write_point", target="go"))["result"]["error_code"] == "E010"


async def test_a_retained_descriptor_is_no_sign_of_life_and_our_own_is_no_twin(plant, edgeos):
    announce(edgeos, "go", retain=True)
    await asyncio.sleep(MOMENT)
    await plant.start(gateway())
    assert await statuses(plant) == {"go": "offline"}
    await plant.restart()
    assert (await plant.result("system.status"))["problems"] == []


@pytest.mark.parametrize("stop", [False, True], ids=["twin-leaves", "we-stop"])
async def test_a_twin_raises_an_alert_that_ends(plant, edgeos, stop):
    await plant.start(gateway())
    announce(edgeos, "gw1")
    await asyncio.sleep(4)
    assert "uses the id gw1" in edgeos.alerts["gw1:twin:edgeos"]["message"]
    await (plant.stop() if stop else asyncio.sleep(160))
    await asyncio.sleep(MOMENT)
    assert edgeos.active_alerts() == []


async def test_a_schema_nested_to_any_depth_can_be_listed(plant, network):
    await plant.start(gateway())
    for depth in (10, *range(850, 1000), 1400, 9000):
        offer = json.dumps({"capabilities": [{"id": "x", "agent_id": "go", "input_schema": {"a": "?"}}]})
        payload = offer.replace('"?"', "[" * depth + "]" * depth).encode()
        network.hub.publish("$edgeos/discovery/capability", payload)
        await asyncio.sleep(0.01)
        assert (await plant.result("network.capabilities", agent_id="go"))["capabilities"][0]["id"] == "x"


async def test_one_message_cannot_fill_the_view_with_agents(plant, network, neighbour):
    offers = [{"id": "x", "agent_id": str(number)} for number in range(2000)]
    network.hub.publish("$edgeos/discovery/capability", json.dumps({"capabilities": offers}).encode())
    await asyncio.sleep(MOMENT)
    assert await statuses(plant) == {"gw2": "online"}
