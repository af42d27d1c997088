"""The drivers against a server that shares no code with them, over a real socket and a pty."""

import asyncio
from contextlib import closing
from functools import partial

import pytest

from fieldhand.protocols.driver import NotWritten
from tests.support.libmodbus import libmodbus_rtu, libmodbus_tcp, unused_port
from tests.support.modbus_config import checked_device, connect, holding, point

pytestmark = pytest.mark.real_time


def soon():
    return asyncio.get_running_loop().time() + 5


@pytest.fixture(params=["modbus-tcp", "modbus-rtu"])
async def attach(request):
    protocol = request.param
    with libmodbus_rtu() if protocol == "modbus-rtu" else libmodbus_tcp(unused_port()) as server:
        port = server.path if protocol == "modbus-rtu" else server.port
        with closing(connect(protocol, port=port)) as connection:
            check = partial(checked_device, protocol=protocol)
            yield lambda points, **settings: connection.attach(check(points, **settings))


async def test_all_four_tables_are_read(attach):
    bits = [point(f"{table}:{at}", "bool") for table in ("coil", "discrete") for at in (0, 9, 999)]
    session = attach([*holding(*range(300)), point("input:7"), point("input:1", "uint32"), *bits])
    expected = [*range(300), 1007, 1001 << 16 | 1002, *[False, True, True] * 2]
    assert (await session.poll(0)).values == expected


async def test_v1_only_the_points_past_the_end_of_the_map_go_bad(attach):
    reading = await attach(holding(998, 999, 1000, 1001)).poll(0)
    assert reading.values == [998, 999, None, None]
    assert str(reading.faults[2]) == "refused: exception 02 (illegal data address)"


@pytest.mark.parametrize("dialect", [{}, {"write_function": "multiple"}, {"mask_write": True}])
async def test_every_write_function_is_understood(attach, dialect):
    points = [
        point("coil:4", "bool"),
        point("holding:1"),
        point("holding:2", "float32"),
        point("holding:9.2"),
    ]
    session = attach([*(entry | {"readwrite": "RW"} for entry in points), *holding(9)], **dialect)
    for index, value in enumerate([True, 513, 230.1, 1]):
        await session.write(index, value, soon())
    assert (await session.poll(0)).values == [True, 513, 230.1, 1, 9 | 4]


async def test_a_refused_write_is_not_written(attach):
    with pytest.raises(NotWritten, match="illegal data address"):
        await attach(holding(1000, readwrite="RW")).write(0, 1, soon())


async def test_l9_polling_resumes_when_the_server_is_back():
    port = unused_port()
    with closing(connect("modbus-tcp", port=port)) as connection:
        session = connection.attach(checked_device(holding(7)))
        assert "connection refused" in (await session.poll(0)).offline
        for _ in range(2):
            with libmodbus_tcp(port):
                async with asyncio.timeout(5):
                    while (await session.poll(0)).values != [7]:
                        await asyncio.sleep(0.01)
            assert (await session.poll(0)).offline
