import asyncio

from tests.support.modbus_config import holding
from tests.support.plant import START_MS, device, site


async def test_a_polled_value_reaches_the_shadow_and_the_data_stream(plant):
    await plant.start(site(device("meter", holding(0, 1))))
    plant.unit().cells["holding", 0] = 7
    await asyncio.sleep(1)
    assert await plant.values("meter") == {"p0": 7, "p1": 1}
    assert [(m["timestamp"] - START_MS, m["points"]) for m in plant.published] == [
        (0, {"p0": 0, "p1": 1}),
        (1000, {"p0": 7}),
    ]
