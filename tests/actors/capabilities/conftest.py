import pytest

from tests.support.modbus_config import holding
from tests.support.plant import channel, device


@pytest.fixture
async def plant(plant):
    """Two devices, a and b, on wires of their own. They are hardly polled, so calls have the wires."""
    a, b = (device(name, holding(0, readwrite="RW"), interval="1h") for name in "ab")
    await plant.start({"agent": {"id": "gw1"}, "channels": [channel("line", a), channel("far", b, port=503)]})
    return plant


@pytest.fixture
def write(plant):
    def write(value, device_id="a", **request):
        return plant.invoke(
            "write_points", {"device_id": device_id, "point_id": "p0", "value": value}, **request
        )

    return write
