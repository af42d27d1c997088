from fieldhand.actors.capabilities.capability import Caller
from tests.support.modbus_config import holding
from tests.support.plant import channel, device


async def test_a_scan_does_not_show_the_units_that_are_hidden_from_its_caller(plant):
    ours = channel("line", device("meter", holding(0)), device("off", holding(0), 2, enable=False))
    same_wire = channel("tenant", device("theirs", holding(0), 3))
    other_wire = channel("far", device("far", holding(0), 4), port=503)
    plant.unit(2).holes = plant.unit(3).holes = {0}
    plant.unit(173).silent = True
    await plant.start({"channels": [ours, same_wire, other_wire]})

    async def units(scope):
        caller = Caller("uplink:cloud", "edgeos", "read", scope=scope)
        found = await plant.invoke("scan_devices", {"channel_id": "line", "network": "1-4"}, caller=caller)
        return [unit["slave_id"] for unit in found["result"]["values"]]

    assert await units(None) == [1, 2, 3, 4]
    assert await units(frozenset({"meter"})) == [1, 4]
