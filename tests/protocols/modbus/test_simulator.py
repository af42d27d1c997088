import asyncio
from contextlib import closing

import pytest

from fieldhand.protocols.modbus.simulator import SimulatedUnit, serve
from tests.support.modbus_config import checked_device, connect, point

pytestmark = pytest.mark.real_time

POINTS = [
    point("holding:0", "float32", id="volts", byte_order="CDAB", readwrite="RW"),
    point("holding:2", id="limit", scale=0.1, readwrite="RW"),
    point("holding:3.1", "bool", id="alarm", readwrite="RW"),
    point("holding:3.4", id="mode", bits=3, readwrite="RW"),
    point("holding:4", "string", id="tag", registers=2, readwrite="RW"),
    point("coil:21", "bool", id="pump", readwrite="RW"),
    point("discrete:3", "bool", id="door"),
    point("input:9", "int16", id="factor"),
    point("input:5", id="power", scale_factor="input:9"),
]
WRITABLE = {"volts": 230.1, "limit": 5.1, "alarm": True, "mode": 5, "tag": "abc", "pump": True}
VALUES = WRITABLE | {"door": True, "factor": -2, "power": 12.34}


async def test_a_client_reads_what_was_set():
    device = checked_device(POINTS)
    unit = SimulatedUnit(device)
    async with serve([unit]) as port:
        for name, value in VALUES.items():
            unit.set(name, value)
        with closing(connect("modbus-tcp", port=port)) as connection:
            assert (await connection.attach(device).poll(0)).values == list(VALUES.values())
    assert {name: unit.get(name) for name in VALUES} == VALUES


@pytest.mark.parametrize("dialect", [{}, {"write_function": "multiple"}, {"mask_write": True}])
async def test_a_clients_writes_land_in_its_unit_alone(dialect):
    device = checked_device(POINTS, slave_id=2, **dialect)
    other, unit = SimulatedUnit(checked_device(POINTS)), SimulatedUnit(device)
    async with serve([other, unit]) as port:
        with closing(connect("modbus-tcp", port=port)) as connection:
            session = connection.attach(device)
            for index, value in enumerate(WRITABLE.values()):
                await session.write(index, value, asyncio.get_running_loop().time() + 5)
    assert {name: unit.get(name) for name in WRITABLE} == WRITABLE
    assert not any(other.get(name) for name in WRITABLE)


async def test_it_says_who_it_is():
    async with serve([SimulatedUnit(checked_device(POINTS, slave_id=3))]) as port:
        with closing(connect("modbus-tcp", port=port)) as connection:
            found = await connection.discover("2-4")
    assert [(unit["slave_id"], unit["vendor_name"]) for unit in found] == [(3, "Fieldhand")]


async def test_a_port_in_use_is_named():
    units = [SimulatedUnit(checked_device(POINTS))]
    async with serve(units) as port:
        with pytest.raises(OSError, match=str(port)):
            async with serve(units, port):
                pass
