import asyncio
import random

import pytest

from tests.support.modbus_bus import late
from tests.support.modbus_config import holding
from tests.support.plant import channel, device, site

METER = device("meter", holding(0, readwrite="RW"))


async def test_u5_the_same_configuration_again_changes_nothing(plant):
    await plant.start(site(METER))
    actors, shadow = await plant.result("system.actors"), await plant.shadow("meter")
    await plant.apply(site(METER))
    await asyncio.sleep(0.1)
    assert (await plant.result("system.actors"), await plant.shadow("meter")) == (actors, shadow)
    assert (len(plant.bus.opened_at), len(plant.bus.log), len(plant.published)) == (1, 1, 1)


async def test_u5_adding_changing_and_removing_a_device_leaves_its_neighbour_polling(plant):
    await plant.start(site(METER))
    for others in ([device("other", holding(1), 2)], [device("other", holding(2), 2)], []):
        await plant.apply(site(METER, *others))
        await asyncio.sleep(1)
    assert [round(a.time - plant.started, 1) for a in plant.bus.asked_of(1)] == [0, 1, 2, 3]
    assert [m["points"] for m in plant.published] == [{"p0": 0}, {"p0": 1}, {"p0": 2}]
    assert len(plant.bus.opened_at) == 1


@pytest.mark.parametrize(
    "changed", [site(METER, timeout="2s"), site(METER) | {"scan": {"hosts": 3}}], ids=["link", "hosts"]
)
async def test_a_wire_is_closed_before_it_is_opened_again(plant, changed):
    await plant.start(site(METER))
    await plant.apply(changed)
    await asyncio.sleep(0.1)
    assert [port.open for port in plant.bus.ports] == [False, True]
    assert await plant.values("meter") == {"p0": 0}


async def test_a_disabled_device_is_neither_polled_nor_written_nor_good(plant):
    await plant.start(site(METER))
    await plant.apply(site(METER | {"enable": False}))
    await asyncio.sleep(3)
    response = await plant.invoke("write_points", {"device_id": "meter", "point_id": "p0", "value": 1})
    assert response["result"]["error"] == "meter is disabled"
    assert (await plant.shadow("meter"))["p0"]["reason"] == "offline: the device is disabled"
    assert len(plant.bus.log) == 1


async def test_a_write_under_way_ends_before_its_wire_is_closed(plant):
    await plant.start(site(METER))
    plant.bus.behaviour = late(0.5)
    write = asyncio.create_task(plant.result("write_points", device_id="meter", point_id="p0", value=5))
    await asyncio.sleep(0.1)
    await plant.apply(site(METER, timeout="2s"))
    assert (await write)["outcome"] == "written"
    assert len(plant.bus.writes) == 1


async def test_no_value_read_by_one_definition_shows_under_another(plant):
    """Register n of the wire at port p holds 100 p + n, and each point's id says what it must read."""
    chance, ports = random.Random(7), (1, 2, 3)
    for port in ports:
        plant.buses[port].behaviour = lambda asked: late(chance.uniform(0.001, 0.08))(asked)
        plant.unit(1, port).cells = {("holding", n): 100 * port + n for n in range(8)}

    def shuffled():
        devices = {port: [] for port in ports}
        for name in "abc":
            port, offsets = chance.choice(ports), chance.sample(range(8), chance.randint(1, 3))
            points = [holding(n, id=str(100 * port + n))[0] for n in offsets]
            devices[port].append(device(name, points, interval="50ms"))
        # The pause outlasts a reply to the last connection, which these buses pass on to the next.
        return {
            "channels": [
                channel(f"c{p}", *devices[p], port=p, connect_pause=400) for p in ports if devices[p]
            ]
        }

    await plant.start(shuffled())
    reads = []
    for _ in range(250):
        reads.append(asyncio.create_task(plant.invoke("read_points", {"device_id": "a", "live": True})))
        await asyncio.sleep(chance.choice((0, 0.01, 0.1, 0.3)))
        await plant.apply(shuffled())
    await asyncio.sleep(5)

    shown = [pair for message in plant.published for pair in message["points"].items()]
    for response in await asyncio.gather(*reads):
        entries = (response["result"].get("values") or {"values": []})["values"]
        shown += [(entry["point_id"], entry["value"]) for entry in entries]
    assert len(shown) > 200
    assert [(point, value) for point, value in shown if value not in (None, int(point))] == []
    for name in "abc":
        assert None not in (await plant.values(name)).values()
    assert {r.restarts for root in await plant.gateway.supervisor.report() for _, r in root.walk()} == {0}
